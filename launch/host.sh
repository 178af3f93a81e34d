#!/usr/bin/env bash
# The host's side of every launch script, run in the job's folder: host.sh vm|slurm VERB ...
#
# The folder holds code/, venv/, inputs/ and their stamps/, the `settings` and `log` of the latest
# attempt, its exit `status` once it ends, and out/ unless the run folder is elsewhere.

set -euo pipefail
scheduler=$1 verb=$2
shift 2
job=${PWD##*/}
signature='' jax='' cache='' coordinator='' arguments=()
# shellcheck source=/dev/null
if [[ -f settings ]]; then source ./settings; fi

running() {
  local queued held=0
  if [[ $scheduler == slurm ]]; then
    # A controller that does not answer says nothing of the job.
    queued=$(squeue --noheader --user="$(id -un)" --name="$job" --format=%i) || exit
    [[ $queued ]]
  else
    flock --shared --nonblock lock true || held=$?
    [[ $held -le 1 ]] || exit "$held"
    [[ $held == 1 ]]
  fi
}

do_state() {
  if ! running; then
    echo idle
  elif [[ $1 == "$signature" ]]; then
    echo running
  else
    echo other
  fi
}

# An attempt that left no status was killed, or cancelled in the queue.
do_status() { if [[ -s status ]]; then cat status; else echo 137; fi; }

do_holds() { if [[ -f $1/run.json ]]; then echo yes; else echo no; fi; }

stamp_file() { printf 'stamps/%s' "$(printf %s "$1" | sha256sum | cut -c -32)"; }

do_stamp() { if [[ -e $1 ]]; then cat "$(stamp_file "$1")" 2>/dev/null || true; fi; }

# put file|folder PATH [STAMP]: replace PATH with standard input, once all of it has come.
do_put() {
  rm -rf incoming
  if [[ $1 == folder ]]; then
    mkdir incoming
    tar -xzf - -C incoming
    chmod -R u+w incoming
  else
    gzip -dc >incoming
  fi
  mkdir -p stamps "$(dirname "$2")"
  rm -rf "$(stamp_file "$2")" "$2"
  mv incoming "$2"
  echo "${3:-}" >"$(stamp_file "$2")"
}

do_get() {
  if [[ -d $1 ]]; then cd "$1" && tar -czf - .; else tar -czf - -T /dev/null; fi
}

# uv brings its own Python, as the image's is often too old.
do_prepare() {
  local package=./code
  signature=$1 jax=$2 cache=${3:-${UDAPART_CACHE:-${PWD%/*}/cache}} coordinator=$4
  arguments=("${@:5}")
  PATH=$PATH:${PWD%/*}/uv
  if ! command -v uv >/dev/null; then
    curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL=${PWD%/*}/uv sh >&2
  fi
  [[ $jax == cpu ]] || package="./code[$jax]"
  echo "installing $package" >&2
  uv venv --quiet --allow-existing --python 3.12 venv
  uv pip install --quiet --python venv/bin/python --editable "$package"
  {
    printf '%s=%q\n' signature "$signature" jax "$jax" cache "$cache" coordinator "$coordinator"
    printf 'arguments+=(%q)\n' "${arguments[@]}"
  } >settings.new
  sync settings.new # a VM may lose power at any time
  mv settings.new settings
}

# Any arguments are sbatch's.
do_start() {
  if running; then return 0; fi
  if [[ $scheduler == vm ]]; then
    exec 9>lock
    flock --wait 5 9 || return 0
  fi
  if [[ -f log ]]; then cat log >>earlier.log; fi
  : >log
  rm -f status
  if [[ $scheduler == slurm ]]; then
    sbatch "$@" --job-name="$job" --ntasks-per-node=1 --requeue --signal=B:USR1@180 \
      --output=log --open-mode=append host.sh slurm batch >&2
  else
    # Or systemd may remove the run's semaphores when the last login ends.
    loginctl enable-linger 2>/dev/null || true
    setsid nohup bash host.sh vm supervise >>log 2>&1 </dev/null &
  fi
}

do_follow() {
  local pause=2
  [[ $scheduler == vm ]] || pause=20
  touch log
  exec 3<log
  while running; do
    cat <&3
    sleep "$pause"
  done
  cat <&3
}

# Holds the lock while the run lives. A shutdown sends SIGTERM to the run as well.
do_supervise() {
  local status=0
  trap : TERM
  # Lets gs:// find the VM's service account.
  NO_GCE_CHECK=false bash host.sh vm task 9>&- || status=$?
  echo "$status" >status
}

# USR1 warns of the time limit. TERM is pre-emption, which Slurm requeues itself, or scancel.
do_batch() {
  local step status nodes warned='' signalled=1
  rm -f status
  if [[ $SLURM_JOB_NUM_NODES -gt 1 ]]; then
    nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
    export UDAPART_COORDINATOR=${nodes%%$'\n'*}:$((20000 + SLURM_JOB_ID % 10000))
  fi
  # Through scancel, because srun answers a SIGTERM of its own by killing the tasks outright.
  trap 'signalled=1 warned=1; scancel --signal=TERM "$SLURM_JOB_ID" || true' USR1
  trap 'signalled=1' TERM
  # The first task to end must not take down the one that is saving.
  srun --kill-on-bad-exit=0 --wait=0 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    bash host.sh slurm task &
  step=$!
  while [[ $signalled ]]; do # a signal ends `wait` early
    signalled='' status=0
    wait "$step" || status=$?
  done
  echo "$status" >status
  if [[ $warned && $status != 0 && $status != 2 ]]; then
    echo "the time limit is near; requeueing"
    scontrol requeue "$SLURM_JOB_ID"
  fi
  exit "$status"
}

do_task() {
  export UDAPART_CACHE=$cache PYTHONUNBUFFERED=1
  if [[ $coordinator ]]; then
    export UDAPART_COORDINATOR=$coordinator
  elif [[ $scheduler == slurm && $SLURM_JOB_NUM_NODES -gt 1 ]]; then
    export UDAPART_PROCESS=$SLURM_PROCID/$SLURM_JOB_NUM_NODES
  else
    unset UDAPART_COORDINATOR UDAPART_PROCESS
  fi
  # Left to itself, JAX falls back on the CPU of an expensive machine.
  case $jax in
    cpu) export JAX_PLATFORMS=cpu ;;
    tpu) export JAX_PLATFORMS=tpu,cpu ;;
    cuda)
      nvidia-smi -L || { echo "no NVIDIA GPU or driver here; for CPUs, use --cpu" && exit 2; }
      export JAX_PLATFORMS=cuda,cpu
      ;;
  esac
  exec venv/bin/udapart run "${arguments[@]}"
}

"do_$verb" "$@"
