#!/usr/bin/env bash
# Start, resume or rejoin a run on a Slurm cluster, and bring back its results.
#
#   launch/slurm.sh --login USER@HOST [OPTION]... -- --photos my-photos --out runs/car
#
#   --login HOST     the login node, for ssh; leave it out when you are on that node
#   --dir PATH       a folder there that every node sees (default: udapart, in your home)
#   --nodes N        default: 1
#   --gpus N         on each node (default: 1)
#   --time LIMIT     of one attempt, after which the job requeues itself (default: 4:00:00)
#   --cpu            no GPU, for --until render
#   --flag FLAG      for sbatch, such as --partition=gpu; may be repeated

# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
scheduler=slurm name='this machine' login='' nodes=1 gpus=1 time=4:00:00

option() {
  case $1 in
    --login) login=$2 name=$2 ;;
    --dir) folder=${2#\~/} ;;
    --nodes) nodes=$2 ;;
    --gpus) gpus=$2 ;;
    --time) time=$2 ;;
    --cpu) jax=cpu ;;
    *) return 1 ;;
  esac
}

provision() { connect 1; }

reach() {
  if [[ $login ]]; then
    # One connection for all steps, so that a password or second factor is asked for once.
    ssh -T -o ServerAliveInterval=30 -o ControlMaster=auto -o ControlPersist=120 \
      -o 'ControlPath=~/.ssh/udapart-%C' -- "$login" "$2"
  else
    (cd && sh -c "$2")
  fi
}

farewell() {
  say "On $name, these cancel the job and delete its files (with the run folder, if it is there):"
  printf '%s\n' "$(quote scancel "--name=$job")"
  [[ $folder == /* ]] || printf 'cd && '
  printf '%s\n' "$(quote rm -rf "$folder/$job")"
}

parse "$@"
[[ $folder ]] || refuse "--dir needs a value"
start_flags=("--nodes=$nodes" "--time=$time" --cpus-per-task=8 --mem=32G)
[[ $jax == cpu ]] || start_flags+=("--gpus-per-node=$gpus")
start_flags+=(${flags[@]+"${flags[@]}"})
launch
