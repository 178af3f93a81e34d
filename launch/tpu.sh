#!/usr/bin/env bash
# Start, resume or rejoin a run on a Cloud TPU VM or pod slice, and bring back its results.
#
#   launch/tpu.sh --name NAME --zone ZONE [OPTION]... -- --photos my-photos --out runs/car
#
#   --project ID     default: gcloud's
#   --type TYPE      the accelerator type (default: v5litepod-4)
#   --version NAME   the TPU software version (default: the one for the type)
#   --spot           a spot TPU, which loses its disk when pre-empted
#   --flag FLAG      for `gcloud compute tpus tpu-vm create`; may be repeated

# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
jax=tpu type=v5litepod-4 version=''
tpu=(gcloud compute tpus tpu-vm)

option() {
  case $1 in
    --type) type=$2 ;;
    --version) version=$2 ;;
    *) cloud_option "$@" ;;
  esac
}

needs_shared_out() {
  elsewhere "$out" || refuse "$1: give --out gs://BUCKET/PATH, or remote:/PATH on a shared mount"
}

as_pod() {
  needs_shared_out "any host of a pod slice may be the one that writes"
  coordinator=auto
}

create() {
  case $type in
    v5litepod-*) : "${version:=v2-alpha-tpuv5-lite}" ;;
    v5p-*) : "${version:=v2-alpha-tpuv5}" ;;
    v6e-*) : "${version:=v2-alpha-tpuv6e}" ;;
    *) : "${version:=tpu-ubuntu2204-base}" ;;
  esac
  act "${tpu[@]}" create "${vm[@]}" "--accelerator-type=$type" "--version=$version" \
    ${spot:+--spot} ${flags[@]+"${flags[@]}"}
}

provision() {
  local addresses
  settle "${tpu[@]}" describe "${vm[@]}" '--format=value(state)'
  case $state in
    '') create ;;
    STOPPED) "${tpu[@]}" start "${vm[@]}" ;;
    PREEMPTED)
      say "$name was pre-empted and cannot be restarted; replacing it"
      "${tpu[@]}" delete "${vm[@]}" --quiet
      create
      ;;
  esac
  if [[ -z $dry_run ]]; then
    addresses=$("${tpu[@]}" describe "${vm[@]}" '--format=value(networkEndpoints[].ipAddress)')
    addresses=${addresses//[!;]/}
    workers=$((${#addresses} + 1)) coordinator=''
    if [[ $workers -gt 1 ]]; then as_pod; fi
  fi
  connect 3 # gcloud itself tries ten times
}

reach() {
  "${tpu[@]}" ssh "${vm[@]}" "--worker=$1" --ssh-flag=-oServerAliveInterval=30 "--command=$2"
}

farewell() { deletion "${tpu[@]}" delete "${vm[@]}"; }

parse "$@"
name_vm
[[ $type =~ -([0-9]+)$ ]] || refuse "--type $type: expected one such as v5litepod-4 or v4-32"
# In every generation, sizes up to 8 are one host.
if [[ ${BASH_REMATCH[1]} -gt 8 ]]; then as_pod; fi
if [[ $spot ]]; then needs_shared_out "a pre-empted TPU loses its disk"; fi
launch
