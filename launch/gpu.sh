#!/usr/bin/env bash
# Start, resume or rejoin a run on a Google Cloud GPU VM, and bring back its results.
#
#   launch/gpu.sh --name NAME --zone ZONE [OPTION]... -- --photos my-photos --out runs/car
#
#   --project ID     default: gcloud's
#   --type TYPE      default: g2-standard-8, which has one L4; with --cpu, n2-standard-16
#   --image P/F      an image project and family with an NVIDIA driver (default: Ubuntu 24.04)
#   --spot           a spot VM, which keeps its disk when pre-empted
#   --cpu            no GPU, for --until render
#   --flag FLAG      for `gcloud compute instances create`; may be repeated

# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"
type='' image=''

option() {
  case $1 in
    --type) type=$2 ;;
    --image) image=$2 ;;
    --cpu) jax=cpu ;;
    *) cloud_option "$@" ;;
  esac
}

create() {
  local kind=(--maintenance-policy=TERMINATE)
  if [[ $jax == cpu ]]; then
    : "${type:=n2-standard-16}" "${image:=ubuntu-os-cloud/ubuntu-2404-lts-amd64}"
  else
    : "${type:=g2-standard-8}"
    : "${image:=ubuntu-os-accelerator-images/ubuntu-accelerator-2404-amd64-with-nvidia-580}"
  fi
  if [[ $spot ]]; then kind+=(--provisioning-model=SPOT --instance-termination-action=STOP); fi
  act gcloud compute instances create "${vm[@]}" "--machine-type=$type" \
    "--image-project=${image%/*}" "--image-family=${image##*/}" --boot-disk-size=200GB \
    --scopes=default,storage-full "${kind[@]}" ${flags[@]+"${flags[@]}"}
}

provision() {
  settle gcloud compute instances describe "${vm[@]}" '--format=value(status)'
  case $state in
    '') create ;;
    RUNNING) ;;
    SUSPENDED) gcloud compute instances resume "${vm[@]}" ;;
    *) gcloud compute instances start "${vm[@]}" ;;
  esac
  connect 30
}

reach() { gcloud compute ssh "${vm[@]}" --ssh-flag=-oServerAliveInterval=30 "--command=$2"; }

farewell() { deletion gcloud compute instances delete "${vm[@]}"; }

parse "$@"
name_vm
launch
