# shellcheck shell=bash
# The laptop's side of every launch script. Written for bash 3.2 and BSD tools, which macOS has.
#
# A script sources this file, calls `parse "$@"` and `launch`, and defines:
#   option NAME VALUE    take one of its own options, or fail
#   provision            bring the machine up, and set `workers` if it has several hosts
#   reach WORKER LINE    run a shell command in the home folder there
#   farewell             say how to stop paying

# shellcheck disable=SC2034  # some variables are for those scripts
set -euo pipefail
unset CDPATH
export COPYFILE_DISABLE=1 # or macOS's tar adds a `._` file beside every photo

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
name='' zone='' project='' spot='' dry_run='' cache='' out='' results=''
scheduler=vm jax=cuda folder=udapart workers=1 coordinator='' incoming='' safe=''
flags=() start_flags=() inputs=() arguments=() children=()

say() { printf '%s\n' "$*" >&2; }

refuse() {
  say "${0##*/}: $*"
  exit 2
}

# The words as one line that any POSIX shell reads back unchanged.
quote() {
  local word line='' tick="'" escaped="'\"'\"'"
  for word; do
    case $word in
      '' | =* | *[!A-Za-z0-9_./:=,@%+-]*) word=$tick${word//$tick/$escaped}$tick ;;
    esac
    line="$line $word"
  done
  printf '%s' "${line# }"
}

act() {
  if [[ $dry_run ]]; then printf '%s\n' "$(quote "$@")"; else "$@"; fi
}

checksum() { cksum | tr -s ' \t' -; }

# Of a file's content, or of a folder's names and contents.
fingerprint() {
  if [[ -d $1 ]]; then
    (cd "$1" && find -L . -type f ! -name .fetched ! -name .DS_Store -exec cksum {} +) |
      LC_ALL=C sort | checksum
  else
    checksum <"$1"
  fi
}

# A path need not exist, and gives the same answer once it does.
absolute() {
  local parent
  if [[ -d $1 ]]; then
    (cd -P -- "$1" && pwd -P)
  else
    parent=$(absolute "$(dirname -- "$1")")
    printf '%s\n' "${parent%/}/$(basename -- "$1")"
  fi
}

# ---- Arguments

usage() {
  sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
  cat <<'END'
  --cache PATH     UDAPART_CACHE there: gs://... or remote:/...
  --results DIR    where a gs:// or remote: run folder is copied (default: runs/ and its name)
  --send PATH      also send this file or folder; may be repeated
  --dry-run        print the commands and run none

Local inputs are sent. gs://BUCKET/PATH and remote:/PATH are used in place. See docs/launch.md.
END
}

parse() {
  local words=() word
  while [[ $# -gt 0 && $1 != -- ]]; do
    case $1 in
      -h | --help) usage && exit ;;
      --dry-run) dry_run=1 ;;
      --spot | --cpu) option "$1" '' || refuse "unknown option $1" ;;
      --spot=* | --cpu=* | --dry-run=*) refuse "${1%%=*} takes no value" ;;
      --*=*) launch_option "${1%%=*}" "${1#*=}" ;;
      --*)
        [[ $# -gt 1 && $2 != -- ]] || refuse "$1 needs a value"
        launch_option "$1" "$2"
        shift
        ;;
      *) refuse "unexpected $1; see --help" ;;
    esac
    shift
  done
  [[ $# -gt 1 ]] || refuse "give the options of \`udapart run\` after --; see --help"
  shift
  for word; do
    case $word in
      --*=*) words+=("${word%%=*}" "${word#*=}") ;;
      *) words+=("$word") ;;
    esac
  done
  run_options "${words[@]}"
  place_results
}

launch_option() {
  case $1 in
    --flag) flags+=("$2") ;;
    --results) results=$2 ;;
    --send) place "$1" "$2" ;;
    --cache)
      elsewhere "$2" || refuse "--cache $2: must be gs://BUCKET/PATH or remote:/PATH"
      cache=${2#remote:}
      ;;
    *) option "$1" "$2" || refuse "unknown option $1; those of \`udapart run\` go after --" ;;
  esac
}

run_options() {
  while [[ $# -gt 0 ]]; do
    case $1 in
      --out | --photos | --source | --eval | --labels | --init | --viewpoints | --models | \
        --config | --label-map | --set)
        [[ ${2:-} ]] || refuse "$1 needs a value"
        if [[ $1 == --out ]]; then
          out=$2
        else
          place "$1" "$2"
          arguments+=("$1" "$placed")
        fi
        shift
        ;;
      *) arguments+=("$1") ;;
    esac
    shift
  done
}

elsewhere() {
  case $1 in
    gs://?* | remote:/*) return 0 ;;
    remote:*) refuse "$1: the path after remote: must be absolute" ;;
  esac
  return 1
}

# Set `placed` to an option's value on the host, and note what must be sent. Inputs keep their
# whole paths under inputs/, so that one can still refer to another.
place() {
  local path=$2 before='' after='' beside
  placed=$2
  case $1 in
    --set)
      [[ $2 == weights.*=* ]] || return 0
      before=${2%%=*}= path=${2#*=}
      ;;
    --photos | --source | --eval | --labels)
      if [[ ! -e $2 && -e ${2%:*} && $2 != gs:* && $2 != remote:* ]]; then
        path=${2%:*} after=:${2##*:}
      fi
      ;;
  esac
  if elsewhere "$path"; then
    placed=$before${path#remote:}
  elif [[ -e $path ]]; then
    path=$(absolute "$path")
    placed=${before}inputs$path$after
    inputs+=("$path")
    if [[ $1 == --models && -f $path ]]; then
      for beside in "${path%.*}".* "${path%/*}/mapping.toml"; do
        if [[ -f $beside && $beside != "$path" ]]; then inputs+=("$beside"); fi
      done
    fi
  elif [[ $1 != --set && ($1 != --label-map || $path == *[./]*) ]]; then # not a name either
    refuse "$1 $2: no such file or folder (for one on the host, write remote:/PATH)"
  fi
}

place_results() {
  local label
  [[ $out ]] || refuse "give --out after --"
  if elsewhere "$out"; then
    out=${out%/}
    results=$(absolute "${results:-runs/${out##*/}}")
    host_out=${out#remote:}
  else
    [[ -z $results ]] || refuse "--results is for an --out on gs:// or remote:"
    out=$(absolute "$out")
    results=$out host_out=out
  fi
  if [[ -e $results && ! -f $results/run.json && $(ls "$results") ]]; then
    refuse "$results: is in use and is not a run folder; choose a new or empty one"
  fi
  arguments+=(--out "$host_out")
  label=$(printf %s "${out##*/}" | LC_ALL=C tr -c 'A-Za-z0-9_-' _)
  job=run-${label:0:40}-$(printf %s "$out" | checksum)
  signature=$(quote "$cache" "${arguments[@]}" | checksum)
}

# ---- Google Cloud

cloud_option() {
  case $1 in
    --name) name=$2 ;;
    --zone) zone=$2 ;;
    --project) project=$2 ;;
    --spot) spot=1 ;;
    *) return 1 ;;
  esac
}

# Set `vm` to the words that name the machine to gcloud.
name_vm() {
  [[ $name && $zone ]] || refuse "give --name and --zone; see --help"
  vm=("$name" "--zone=$zone")
  if [[ $project ]]; then vm+=("--project=$project"); fi
}

# Set `state` to the machine's once it has stopped changing, or to nothing if there is no machine.
settle() {
  local tries=60
  state=''
  [[ -z $dry_run ]] || return 0
  while ((tries--)); do
    state=$("$@" 2>/dev/null) || state=''
    [[ $state == *ING && $state != RUNNING ]] || return 0
    say "$name is $state; waiting"
    sleep 10
  done
}

deletion() {
  [[ $safe$dry_run ]] || say "No results were brought back: any on the VM's disk go with it."
  say "The VM is billed until you delete it:"
  printf '%s\n' "$(quote "$@")"
}

# ---- The host

remote() {
  if [[ $dry_run ]]; then printf 'on %s, host %s: %s\n' "$name" "$1" "$2"; else reach "$@"; fi
}

# host WORKER VERB ARGUMENT...: a step of host.sh.
host() {
  remote "$1" "$(quote cd "$folder/$job") && $(quote bash host.sh "$scheduler" "${@:2}")"
}

# The last line alone, as a login may print others.
ask() {
  if [[ -z $dry_run ]]; then host "$@" </dev/null | tail -n 1; fi
}

# Run a function for all workers at once.
each() {
  local worker child failed=0
  if [[ $workers == 1 || $dry_run ]]; then
    for ((worker = 0; worker < workers; worker++)); do "$1" "$worker"; done
    return
  fi
  for ((worker = 0; worker < workers; worker++)); do
    "$1" "$worker" &
    children+=($!)
  done
  for child in "${children[@]}"; do wait "$child" || failed=$?; done
  children=()
  return "$failed"
}

# Compressed even for photos: gzip's checksum is what shows a broken transfer.
pack() {
  [[ -z $dry_run ]] || return 0
  if [[ -d $1 ]]; then
    (cd "$1" && shift && tar --no-xattrs --exclude=__pycache__ -czhf - "$@")
  else
    gzip -c <"$1"
  fi
}

connect() {
  local tries=$1
  until remote 0 true; do
    ((--tries)) || { say "cannot reach $name" && exit 1; }
    sleep 10
  done
}

greet() {
  pack "$checkout/launch" host.sh |
    remote "$1" "$(quote mkdir -p "$folder/$job") && $(quote cd "$folder/$job") && tar -xzf -"
}

prepare() {
  local path stamp kind
  pack "$checkout" pyproject.toml README.md udapart_jax | host "$1" put folder code
  for path in ${inputs[@]+"${inputs[@]}"}; do
    stamp='' kind='file'
    [[ $dry_run ]] || stamp=$(fingerprint "$path")
    [[ $stamp && $(ask "$1" stamp "inputs$path") == "$stamp" ]] && continue
    [[ -f $path ]] || kind=folder
    say "sending $path"
    pack "$path" . | host "$1" put "$kind" "inputs$path" "$stamp"
  done
  # The host's own run folder, if it has one, is never replaced.
  if [[ $host_out == out && -f $results/run.json ]]; then
    kind=$(ask "$1" holds out)
    if [[ $kind != yes ]]; then
      say "sending $results, to continue it"
      pack "$results" . | host "$1" put folder out
      [[ $dry_run ]] || mark_fetched
    fi
  fi
  host "$1" prepare "$signature" "$jax" "$cache" "$coordinator" "${arguments[@]}" </dev/null
}

start() { host "$1" start ${start_flags[@]+"${start_flags[@]}"} </dev/null; }

follow() {
  local tries=3
  until host "$1" follow </dev/null; do
    if ! ((--tries)); then
      say "Lost $name. The same command again reattaches, or resumes after pre-emption."
      exit 1
    fi
    say "the connection dropped; trying again"
    sleep 10
  done
}

# ---- Results

# Where the local copy came from and what it held, to tell later whether it is only a copy.
provenance() { printf '%s\n' "$name $zone $project $folder $out $(fingerprint "$results")"; }

mark_fetched() { provenance >"$results/.fetched"; }

superseded_by() {
  [[ -f $results/.fetched && $(provenance) == "$(cat "$results/.fetched")" ]] &&
    cmp -s "$results/run.json" "$1/run.json" &&
    [[ -f $1/weights.safetensors || ! -f $results/weights.safetensors ]]
}

download() {
  if [[ $out == gs://* ]]; then
    act gcloud storage rsync --recursive "$out" "$1" ${project:+"--project=$project"}
  elif [[ $dry_run ]]; then
    host 0 get "$host_out"
  else
    host 0 get "$host_out" </dev/null | (cd "$1" && tar -xzf -)
  fi
}

# The local folder is touched only once the whole of the new one is here.
fetch() {
  local copy=1 disposable=''
  if [[ $dry_run ]]; then download "$results" && return; fi
  mkdir -p "${results%/*}/"
  incoming=$(mktemp -d "${results%/*}/.incoming.XXXXXX")
  mkdir "$incoming/run"
  if ! download "$incoming/run" || [[ ! -f $incoming/run/run.json ]]; then
    say "could not bring back a run folder"
    return 0
  fi
  while [[ -e $results.before-$copy ]]; do copy=$((copy + 1)); done
  if [[ -e $results ]] && ! rmdir "$results" 2>/dev/null; then
    if superseded_by "$incoming/run"; then disposable=1; fi
    mv "$results" "$results.before-$copy"
    [[ $disposable ]] || say "what $results held is now in $results.before-$copy"
  fi
  mv "$incoming/run" "$results"
  if [[ $disposable ]]; then rm -rf "$results.before-$copy"; fi
  mark_fetched
  safe=1
  say "The run folder is in $results"
}

end_tree() {
  local child below
  below=$(pgrep -P "$1") || true
  kill "$1" 2>/dev/null || true
  for child in $below; do end_tree "$child"; done
}

leave() {
  local child
  # Background jobs ignore Ctrl-C.
  for child in ${children[@]+"${children[@]}"}; do end_tree "$child"; done
  if [[ $incoming ]]; then rm -rf "$incoming"; fi
  farewell
}

launch() {
  local worker answer busy='' status=0
  trap leave EXIT
  trap 'say "A run that has started goes on. The same command again reattaches."; exit 130' INT TERM
  provision
  each greet
  for ((worker = 0; worker < workers; worker++)); do
    answer=$(ask "$worker" state "$signature")
    [[ $answer != other ]] || refuse "a run with other options is still at work on $out"
    [[ $answer != running ]] || busy=1
  done
  if [[ $busy ]]; then
    say "the run is still going; reattaching"
  else
    each prepare
    each start
  fi
  each follow
  for ((worker = 0; worker < workers && status == 0; worker++)); do
    answer=$(ask "$worker" status)
    status=${answer:-0}
  done
  fetch
  case $status in
    0) [[ $safe$dry_run ]] || status=1 ;;
    137 | 143) say "The run was stopped. The same command again resumes it." ;;
    *) say "The run failed with status $status." ;;
  esac
  return "$status"
}
