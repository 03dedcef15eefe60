# shellcheck shell=bash
# Fetches the compiler, libraries and tools into a cache that all clones share.
# Each folder there is named after the hash of the package list that it was made for.

: "${root:?the top folder of the checkout}"
cache=$(realpath -m "${JOBQ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jobq}")

micromamba_version=2.3.2-0
micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/$micromamba_version/micromamba-linux-64
micromamba_sha256=ffc3cb8d52d4d6b354bdbb979c407719c485392b74e462cbd50811aa88e58f85

say() { printf 'dev: %s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

misuse() {
  say "error: $*; see './dev help'"
  exit 2
}

without_comments() { sed -e 's/\r$//' -e 's/ *#.*//' -e '/^$/d' "$@"; }

short_hash() { sha256sum | cut -c1-12; }

# Under `flock FILE ./dev ...` the lock is inherited, and asking for it again would wait for ever.
has_open() {
  local descriptor
  for descriptor in /proc/self/fd/*; do
    [[ ! $descriptor -ef $1 ]] || return 0
  done
  return 1
}

# with_lock FILE ACTIVITY COMMAND...: the kernel drops the lock if its holder dies.
with_lock() (
  if ! has_open "$1"; then
    exec {lock}>>"$1"
    if ! flock -n "$lock"; then
      say "waiting for another $2 to finish"
      flock "$lock"
    fi
  fi
  "${@:3}"
)

# set_up_once FOLDER COMMAND...: runs `COMMAND... FOLDER` unless that has succeeded before.
set_up_once() {
  if [[ ! -e $1/.complete ]]; then
    mkdir -p "$cache" || die "cannot create $cache; set JOBQ_CACHE to a folder of yours"
    with_lock "$1.lock" set-up fill_unless_complete "$@"
  fi
}

# Environments hold their own path, so they cannot be made aside and renamed. A marker tells a
# whole one from the remains of an interrupted set-up.
fill_unless_complete() {
  if [[ ! -e $1/.complete ]]; then
    rm -rf "$1"
    "${@:2}" "$1"
    touch "$1/.complete"
  fi
}

fetch_micromamba() {
  local program=$1/micromamba found
  say "found no micromamba, mamba or conda; fetching micromamba $micromamba_version"
  mkdir "$1"
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 3 --output "$program" "$micromamba_url"
  else
    wget --no-verbose --output-document "$program" "$micromamba_url"
  fi || die "cannot download $micromamba_url; install micromamba, mamba or conda and try again"
  read -r found _ < <(sha256sum <"$program")
  if [[ $found != "$micromamba_sha256" ]]; then
    rm "$program"
    die "$micromamba_url has the checksum $found, not $micromamba_sha256, so it was not run;" \
      "install micromamba, mamba or conda and try again"
  fi
  chmod +x "$program"
}

# Sets `installer`. An initialised shell has these programs as functions, which a script does not
# inherit, and names them in MAMBA_EXE and CONDA_EXE.
find_installer() {
  local candidate
  for candidate in micromamba mamba "${MAMBA_EXE:-}" conda "${CONDA_EXE:-}"; do
    if installer=$(type -P "$candidate"); then
      return
    fi
  done
  set_up_once "$cache/micromamba-$micromamba_version" fetch_micromamba
  installer=$cache/micromamba-$micromamba_version/micromamba
  export MAMBA_ROOT_PREFIX=$cache/mamba
}

# from_conda create|install PACKAGE... FOLDER
from_conda() {
  local folder=${*: -1} quiet=()
  [[ -t 2 ]] || quiet=(--quiet)
  find_installer
  say "installing from conda-forge into $folder"
  "$installer" "$1" --yes "${quiet[@]}" --prefix "$folder" --override-channels \
    --channel conda-forge "${@:2:$#-2}" >&2 ||
    die "${installer##*/} could not install the packages; mend what it reports above and try again"
}

# fill_environment create|install PACKAGE... FOLDER
fill_environment() {
  from_conda "$@"
  printf '%s\n' "${@:2:$#-2}" >"${*: -1}/.packages"
}

# is_within LINES LINES: whether each of the first is among the second.
is_within() {
  local line
  while read -r line; do
    [[ $'\n'$2$'\n' == *$'\n'"$line"$'\n'* ]] || return 1
  done <<<"$1"
}

# Sets `prefix` to an environment with these packages. One that only lacks some is extended: its
# path is part of every compiler call, so a new one would make all cached results useless.
provide_environment() {
  local wanted list
  wanted=$(printf '%s\n' "$@")
  prefix=$cache/env-$(short_hash <<<"$wanted")
  for list in "$cache"/env-*/.packages; do
    [[ -e $list ]] || continue
    if is_within "$wanted" "$(<"$list")" || is_within "$(<"$list")" "$wanted"; then
      prefix=${list%/*}
      break
    fi
  done
  set_up_once "$prefix" fill_environment create "$@"
  if [[ ! -e $prefix/.packages ]] || ! is_within "$wanted" "$(<"$prefix/.packages")"; then
    with_lock "$prefix.lock" set-up fill_environment install "$@" "$prefix"
  fi
}

# Sets `prefix` to the environment with the packages listed on stdin, and puts it on PATH.
enter_environment() {
  local packages
  [[ $(uname -sm) == 'Linux x86_64' ]] ||
    die "the pinned packages are for x86-64 Linux; docs/internals/building.md shows plain CMake"
  [[ $cache != *[[:space:]]* ]] ||
    die "conda packages do not work under '$cache'; set JOBQ_CACHE to a path without spaces"
  mapfile -t packages
  provide_environment "${packages[@]}"

  # An activated conda environment would mix its own headers, libraries and flags into ours.
  unset CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH \
    LIBRARY_PATH CMAKE_PREFIX_PATH CONDA_PREFIX CONDA_BUILD_SYSROOT PYTHONHOME
  export PATH=$prefix/bin:$PATH PYTHONNOUSERSITE=1

  # Relative paths let clones in other folders share objects. Precompiled headers need the rest.
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

use_environment() {
  enter_environment < <(without_comments "$root/packages.txt")
}

# Sets `torch` to the folder of the pinned release, in the build that has NCCL's headers.
use_torch() {
  torch=$(JOBQ_CACHE=$cache sh "$root/jobs/training/libtorch.sh" cache cu130) || die "$torch"
}

pip_install() {
  say "installing tests/requirements.txt into $1"
  python -m pip install --quiet --no-deps --root-user-action=ignore --target "$1" \
    --requirement "$root/tests/requirements.txt" >&2 ||
    die "pip could not install tests/requirements.txt; mend what it reports above and try again"
}

use_test_packages() {
  local folder
  folder=$prefix-pip-$(without_comments "$root/tests/requirements.txt" | short_hash)
  set_up_once "$folder" pip_install
  # Debian 11's, which lists fewer ignored files than later ones.
  set_up_once "$cache/git-2.30" from_conda create git=2.30.2
  export JOBQ_OLD_GIT=$cache/git-2.30/bin
  # Debian 12's cannot serve S3.
  set_up_once "$cache/rclone-1.73" from_conda create rclone=1.73.3
  export JOBQ_NEW_RCLONE=$cache/rclone-1.73/bin/rclone
  # The oldest that the Python client supports.
  set_up_once "$cache/python-3.8" from_conda create python=3.8
  export JOBQ_OLD_PYTHON=$cache/python-3.8/bin/python
  use_torch
  export PYTHONPATH=$folder:${torch%/*}${PYTHONPATH:+:$PYTHONPATH}
}

clang_version() { without_comments "$root/packages.txt" | sed -n 's/^clang-tools=//p'; }

# Sets `clang_dir`. The clang-tools package lacks the compiler's own headers (stddef.h and the
# intrinsics), and the package that has them would bring a second toolchain along.
use_clang_headers() {
  local version
  version=$(clang_version)
  set_up_once "$cache/clang-$version" from_conda create --no-deps "clang-${version%%.*}=$version"
  clang_dir=$cache/clang-$version/lib/clang/${version%%.*}
}

# Sets `clang_dir` to a copy that also has libFuzzer and the sanitizers' libraries.
use_fuzzing_clang() {
  local version major
  version=$(clang_version)
  major=${version%%.*}
  set_up_once "$cache/libfuzzer-$version" from_conda create --no-deps \
    "clang-$major=$version" "compiler-rt${major}_linux-64=$version"
  # shellcheck disable=SC2034 # ./dev reads it.
  clang_dir=$cache/libfuzzer-$version/lib/clang/$major
}
