# shellcheck shell=bash
# The fault suite at full length. docs/internals/faults.md describes it.

: "${root:?}" "${build_dir:?}"

# Each soak takes new seeds, unless JOBQ_SEED asks for earlier ones.
soak_simulation() {
  local seed=${JOBQ_SEED:-$((RANDOM * 10000))} scratch=${TMPDIR:-/tmp}
  [[ ! -w /dev/shm ]] || scratch=/dev/shm
  build simulation
  say "simulating $1 steps from seed $seed"
  TMPDIR=$scratch "$build_dir/tests/simulation" --seed "$seed" --steps "$1"
}

soak_processes() (
  build
  cd "$root" && JOBQ_SOAK=1 python -m pytest -s tests/e2e/faults "$@"
)

soak() {
  case ${1:-} in
    '')
      soak_simulation 1000000
      soak_processes
      ;;
    simulation) soak_simulation "${2:-1000000}" ;;
    processes) soak_processes "${@:2}" ;;
    *) misuse "soak takes 'simulation' or 'processes' first, not '$1'" ;;
  esac
}
