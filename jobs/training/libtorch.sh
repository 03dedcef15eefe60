#!/bin/sh
# Finds the PyTorch release whose libraries jq-job loads, and prints its folder, or else the
# error. It looks at $JQ_LIBTORCH, at the PyTorch of python3, and in jobq's cache.
#
#   find [BUILD]     exits with 4 if it is not there
#   fetch [BUILD]    fills the cache if it is not there
#   cache BUILD      the same, and it looks nowhere but in the cache
#   choose           prints the name of the build that this host would fetch
#
# A BUILD is cpu, for which any will do, or such as cu130. Without one, it takes a build for the GPUs
# in CUDA_VISIBLE_DEVICES, and exits with 3 if there is none.
set -u
release=2.11.0
usual_build=cu130 # What the name `torch` gives on a package index.
action=$1
here=${0%/*} # Callers give an absolute path.
PATH=${PATH:+$PATH:}/usr/bin:/bin

say() { printf 'jq-job: %s\n' "$*" >&2; }

# STATUS MESSAGE...
fail() {
  status=$1
  shift
  printf '%s\n' "$*"
  exit "$status"
}

# Prints the driver's version, and the least and the greatest compute capability of the visible GPUs.
ask_driver() {
  command -v nvidia-smi >/dev/null || return 0
  timeout 60 nvidia-smi --query-gpu=index,uuid,driver_version,compute_cap --format=csv,noheader \
    2>/dev/null |
    awk -F ', *' -v visible=",${CUDA_VISIBLE_DEVICES:-}," '
      NF == 4 && $4 + 0 > 0 {
        driver = $3
        count(0)
        if (index(visible, "," $1 ",") || index(visible, "," $2 ",")) count(1)
      }
      function count(set) {
        if (!(set in least) || $4 + 0 < least[set]) least[set] = $4 + 0
        if ($4 + 0 > most[set]) most[set] = $4 + 0
      }
      END { set = (1 in least); if (driver) print driver, least[set], most[set] }'
}

# DRIVER LEAST MOST. Prints the builds that have kernels for such GPUs, the best first.
builds_for() {
  awk -v driver="${1%%.*}" -v least="$2" -v most="$3" 'BEGIN {
    if (driver >= 580 && least >= 7.5) printf "cu130 "
    if (driver >= 525 && least >= 7.5) printf "cu128 cu129 "
    if (driver >= 525 && least >= 5 && most <= 9) printf "cu126 "
  }'
}

# Sets `wanted` to the build to fetch. A host with a GPU gets one for it, whichever task comes first.
choose_build() {
  gpus=$(ask_driver)
  # shellcheck disable=SC2086 # Three words.
  suitable=${gpus:+$(builds_for $gpus)}
  wanted=${suitable%% *}
  wanted=${wanted:-cpu}
}

# Sets `usable` to the builds that will do, and `wanted` unless any will.
narrow_builds() {
  usable='cu130 cu129 cu128 cu126 cpu' wanted=${1:-}
  if [ -n "$wanted" ]; then
    [ "$wanted" = cpu ] || usable=$wanted
    return
  fi
  case ${CUDA_VISIBLE_DEVICES-unset} in '' | -1) return ;; esac
  choose_build
  if [ -n "$suitable" ]; then
    usable=$suitable
  elif [ -z "${CUDA_VISIBLE_DEVICES:-}" ]; then
    return
  elif [ -z "$gpus" ]; then
    usable=${usable% cpu} wanted=$usual_build # CUDA will say what is wrong, if anything is.
  else
    # shellcheck disable=SC2086
    set -- $gpus
    fail 3 "PyTorch $release has no build for the driver $1 with compute capability $2;" \
      "it needs a driver from 525 on, and a compute capability from 5.0 on"
  fi
}

# FOLDER. Prints nothing for another release, or for a build that is not from PyTorch's makers.
build_in() {
  [ ! -e "$1/lib/libtorch_cpu.so" ] ||
    sed -n "s/^__version__ = '$release+\([a-z0-9]*\)'\$/\1/p" "$1/version.py" 2>/dev/null
}

is_usable() {
  build=$(build_in "$1")
  case " $usable " in *" ${build:-none} "*) ;; *) return 1 ;; esac
}

finish_if_usable() {
  if is_usable "$1"; then
    echo "$1"
    exit 0
  fi
}

look_in_python() {
  # From /, or a folder named torch among the task's files would be taken for it.
  found=$(cd / && python3 -c 'import importlib.util as u; print(u.find_spec("torch").origin)' \
    2>/dev/null </dev/null) && finish_if_usable "${found%/*}"
}

look_in_cache() {
  for candidate in $usable; do
    finish_if_usable "$cache/$release-$candidate/torch"
  done
}

# Sets `installer`, and `has_own_index` if the user has named a package index.
choose_installer() {
  installer='' has_own_index=''
  # A pool may still be sending it, and jq-uv waits for that.
  [ -z "${JQ_UV:-}" ] || [ -x "$JQ_UV" ] || PATH='' "$here/../../bin/jq-uv" --version >/dev/null
  for uv in "${JQ_UV:-}" "$here/uv" uv; do
    if "$uv" pip install --help 2>/dev/null | grep -q torch-backend; then
      installer=uv
      break
    fi
  done
  config=${XDG_CONFIG_HOME:-${HOME:-}/.config}
  if [ -n "$installer" ] && { [ -n "${UV_DEFAULT_INDEX:-}${UV_INDEX:-}${UV_INDEX_URL:-}" ] ||
    grep -qs '^[^#]*index' "${UV_CONFIG_FILE:-$config/uv/uv.toml}" /etc/uv/uv.toml; }; then
    has_own_index=yes
  elif settings=$(cd / && python3 -m pip config list 2>/dev/null); then
    # uv reads none of pip's settings, and an index may come with certificates and passwords.
    case $settings in *.index-url=* | *.no-index=*) installer=pip has_own_index=yes ;; esac
    installer=${installer:-pip}
  elif [ -n "${PIP_INDEX_URL:-}" ]; then
    export UV_DEFAULT_INDEX="$PIP_INDEX_URL"
    has_own_index=yes
  fi
  [ -n "$installer" ] ||
    fail 1 "cannot fetch PyTorch $release without uv or pip; install one of them on this host"
}

# REQUIREMENT [OPTION...]. It runs in $work, whose downloads serve again after a cut.
run_installer() {
  if [ "$installer" = uv ]; then
    # Only torch.compile needs Triton, which is 600 MB.
    echo 'triton; sys_platform == "none"' >overrides.txt
    UV_PYTHON_INSTALL_DIR=$work/python UV_NATIVE_TLS=true UV_SYSTEM_CERTS=true "$uv" pip install \
      --override overrides.txt --cache-dir downloads --link-mode hardlink --color never \
      --target packages --python-version 3.13 --only-binary :all: "$@"
  else
    TMPDIR=$work/tmp PIP_USER=false PIP_REQUIRE_VIRTUALENV=false python3 -m pip install \
      --cache-dir downloads --no-compile --disable-pip-version-check --progress-bar off \
      --target packages --python-version 3.13 --only-binary :all: "$@"
  fi
}

show_progress() {
  seconds=0
  while [ ! -e status ] && kill -0 $$ 2>/dev/null; do
    sleep 1
    seconds=$((seconds + 1))
    [ $((seconds % 10)) != 0 ] || say "$(du -sm . 2>/dev/null | cut -f 1) MB after $seconds s"
  done
}

try() {
  rm -rf packages status tmp && mkdir tmp || return
  show_progress >&2 9>&- &
  { run_installer "$@" </dev/null 2>&1; echo $? >status; } | tee log >&2
  wait
  [ "$(cat status)" = 0 ] || return
  is_usable packages/torch && return
  echo "error: the index gave the build '$build', and this host needs one of: $usable" >log
  return 1
}

# The builds other than the usual one are on an index of PyTorch's own, which uv knows.
try_pytorchs_index() {
  [ "$installer" = uv ] && try "torch==$release" --torch-backend "$wanted"
}

download() {
  if [ "$wanted" = $usual_build ]; then
    try "torch==$release"
  elif [ "$wanted" = cpu ]; then
    { [ -z "$has_own_index" ] && try_pytorchs_index; } || try "torch==$release"
  elif [ -n "$has_own_index" ] || [ "$installer" = pip ]; then
    try "torch==$release+$wanted"
  else
    try_pytorchs_index
  fi
}

# One process at a time. A build gets its name only when it is whole and on the disk.
fill_cache() {
  work=$cache/$release.partial
  { mkdir -p "$cache" && true >>"$cache/lock"; } ||
    fail 1 "cannot write in $cache; set JOBQ_CACHE to a folder with 5 GB free"
  exec 9>>"$cache/lock"
  if ! flock -n 9; then
    say "waiting for another process, which is fetching PyTorch $release"
    flock 9 || fail 1 "cannot lock $cache/lock; set JOBQ_CACHE to a folder on a local disk"
  fi
  look_in_cache
  [ -n "$wanted" ] || choose_build
  choose_installer
  say "fetching PyTorch $release with $installer into $cache; a host does this once"
  mkdir -p "$work" && cd "$work" || exit 1
  download ||
    fail 1 "cannot fetch PyTorch $release ($wanted) with $installer:" \
      "$(sed -n '/[Ee]rror\|ERROR\|×/,$p' log | head -n 4 | tr -s ' \n' ' ' | cut -c 1-400);" \
      "mend that, set JQ_LIBTORCH to a copy of it, or add the pool with --send-jobs"
  place=$cache/$release-$build
  rm -rf "$place" && sync -f packages && mv packages "$place" && cd / && rm -rf "$work" || exit 1
  say "fetched PyTorch $release+$build"
  echo "$place/torch"
}

if [ "$action" = choose ]; then
  choose_build
  echo "$wanted"
  exit
fi
if [ "$action" != cache ] && [ -n "${JQ_LIBTORCH:-}" ]; then
  [ -e "$JQ_LIBTORCH/lib/libtorch_cpu.so" ] ||
    fail 1 "JQ_LIBTORCH names $JQ_LIBTORCH, which has no lib/libtorch_cpu.so;" \
      "give the folder of the package torch $release, or unset it"
  echo "$JQ_LIBTORCH"
  exit
fi
case ${XDG_CACHE_HOME:-} in /*) cache=$XDG_CACHE_HOME ;; *) cache=${HOME:-}/.cache ;; esac
cache=$(realpath -m "${JOBQ_CACHE:-$cache/jobq}")/libtorch
narrow_builds "${2:-}"
[ "$action" = cache ] || look_in_python
look_in_cache
[ "$action" != find ] || exit 4
fill_cache
