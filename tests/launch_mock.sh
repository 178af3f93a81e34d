#!/usr/bin/env bash
# Every program that the launch scripts must not really call, chosen by the name it is linked as.
# Under $WORLD: hosts/N is a host's home, bucket/ is gs://, and single files hold other state.

set -euo pipefail
program=${0##*/}
[[ $program == sleep ]] || printf '%s\n' "$program $*" >>"$WORLD/calls"

value() {
  local word
  for word in "${@:2}"; do
    if [[ $word == "$1="* ]]; then printf %s "${word#*=}"; fi
  done
}

# As sshd does: a shell in the home folder, with none of the caller's environment.
on_host() {
  if [[ -f $WORLD/drop && $2 =~ $(<"$WORLD/drop") ]]; then exit 255; fi
  mkdir -p "$WORLD/hosts/$1"
  cd "$WORLD/hosts/$1"
  exec env -i HOME="$PWD" PATH="$PATH" WORLD="$WORLD" HOST="$1" sh -c "$2"
}

mock_gcloud() {
  local up=RUNNING worker
  [[ $2 != tpus ]] || up=READY
  case "$*" in
    'storage rsync --recursive '*) cp -R "$WORLD/bucket/${4#gs://}/." "$5" ;;
    'compute ssh '* | 'compute tpus tpu-vm ssh '*)
      [[ $(<"$WORLD/state") == "$up" ]] || exit 255
      worker=$(value --worker "$@")
      on_host "${worker:-0}" "$(value --command "$@")"
      ;;
    *' describe '*networkEndpoints*) cat "$WORLD/addresses" ;;
    *' describe '*) cat "$WORLD/state" ;;
    *' create '*) [[ ! -f $WORLD/state && ! -f $WORLD/no-quota ]] && echo $up >"$WORLD/state" ;;
    *' start '*) echo $up >"$WORLD/state" ;;
    *' delete '*) rm -rf "$WORLD/state" "$WORLD/hosts" ;;
    *) exit 64 ;;
  esac
}

mock_ssh() { on_host 0 "${*: -1}"; }

mock_sleep() { exec "$WORLD/real-sleep" 0.02; }

mock_nvidia-smi() { [[ ! -f $WORLD/no-driver ]]; }

mock_curl() {
  echo "mkdir -p \"\$UV_UNMANAGED_INSTALL\" && ln -s '$0' \"\$UV_UNMANAGED_INSTALL/uv\""
}

mock_uv() {
  if [[ $1 == venv ]]; then
    mkdir -p venv/bin
  else
    [[ -f code/pyproject.toml && -f code/README.md && -f code/udapart_jax/__init__.py ]]
    ln -sf "$0" venv/bin/udapart
  fi
}

# Adds a line to `steps` at each attempt, works while `hold` exists, and ends with `exit`.
mock_udapart() {
  local out=${*: -1} record=$WORLD/run.${SLURM_PROCID:-${HOST:-0}} status
  out=${out/#gs:\//$WORLD/bucket}
  trap 'echo saved on SIGTERM; exit 143' TERM
  if [[ $record == *.0 ]]; then
    mkdir -p "$out"
    echo '{}' >"$out/run.json"
    echo step >>"$out/steps"
  fi
  echo training
  printf '%s\0' "$@" >"$record.arguments"
  env -0 >"$record.environment"
  echo $$ >"$record.pid"
  while [[ -f $WORLD/hold && $SECONDS -lt 30 ]]; do sleep; done
  status=$(cat "$WORLD/exit" 2>/dev/null || echo 0)
  if [[ $status == 0 && $record == *.0 ]]; then echo weights >"$out/weights.safetensors"; fi
  exit "$status"
}

mock_sbatch() {
  local log
  SLURM_JOB_NUM_NODES=$(value --nodes "$@") log=$(value --output "$@")
  export SLURM_JOB_ID=77 SLURM_JOB_NODELIST='node[1-9]' SLURM_JOB_NUM_NODES
  value --job-name "$@" >"$WORLD/queue"
  while [[ $1 == --* ]]; do shift; done
  cp "$1" "$WORLD/spooled"
  (
    while :; do
      bash "$WORLD/spooled" "${@:2}" &
      echo $! >"$WORLD/batch.pid"
      wait $! || true
      rm "$WORLD/requeue" 2>/dev/null || break
    done
    rm "$WORLD/queue"
  ) >>"$log" 2>&1 </dev/null &
}

mock_squeue() {
  [[ ! -f $WORLD/no-controller ]]
  if [[ $(cat "$WORLD/queue" 2>/dev/null) == "$(value --name "$@")" ]]; then echo 77; fi
}

mock_srun() {
  local task tasks=() status=0
  while [[ $1 == --* ]]; do shift; done
  for ((task = 0; task < SLURM_JOB_NUM_NODES; task++)); do
    SLURM_PROCID=$task "$@" &
    tasks+=($!)
  done
  echo "${tasks[@]}" >"$WORLD/tasks"
  for task in "${tasks[@]}"; do wait "$task" || status=$?; done
  exit "$status"
}

mock_scancel() {
  local tasks
  read -ra tasks <"$WORLD/tasks"
  kill -s "$(value --signal "$@")" "${tasks[@]}"
}

mock_scontrol() {
  case "$*" in
    'show hostnames node[1-9]') printf 'node%s\n' 1 2 ;;
    'requeue 77') rm -f "$WORLD/hold" && touch "$WORLD/requeue" ;;
    *) exit 64 ;;
  esac
}

"mock_$program" "$@"
