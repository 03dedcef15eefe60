# shellcheck shell=bash
# ./dev install, dist and gpu-check. They check their arguments before the build, which may be long.

: "${root:?}" "${build_dir:?}"

# prepare_to_install FOLDER
prepare_to_install() {
  [[ $1 != -* ]] || misuse "unknown option '$1'"
  if ! mkdir -p "$1" || [[ ! -w $1 ]]; then
    die "cannot write to $1; name a folder of yours, such as ~/.local"
  fi
  use_environment
  build programs >&2
}

run_installer() {
  PYTHONPATH=$root python -P -m tools.install --build "$build_dir" "$@"
}

install_tree() {
  [[ $# == 1 && -n $1 || ${1:-} == -* ]] ||
    misuse "install needs one folder, as in './dev install ~/.local'"
  prepare_to_install "$1"
  run_installer install "$1"
}

# pack_into ACTION DEFAULT_FOLDER [FOLDER]
pack_into() {
  (($# <= 3)) || misuse "$1 takes one folder at most"
  prepare_to_install "${3:-$2}"
  run_installer "$1" "${3:-$2}"
}
