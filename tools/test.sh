# shellcheck shell=bash
# Runs the test suites.

: "${root:?}" "${build_dir:?}"

run_unit_tests() {
  ctest --test-dir "$build_dir" --output-on-failure --no-tests=error --parallel 2 --timeout 600 \
    "$@" || return
  # ctest runs each GoogleTest program whole, and calls it passed whatever it skipped.
  if grep -a -A1 -E '^\[  SKIPPED \]|: Skipped$' "$build_dir/Testing/Temporary/LastTest.log" &&
    [[ -n ${CI:-} ]]; then
    say "error: CI allows no skipped test"
    return 1
  fi
}

# Many tests mostly wait, so it takes four to keep two cores busy.
run_python_tests() (
  cd "$root" && python -m pytest --numprocesses 4 --dist worksteal "$@"
)

run_tests() {
  local status=0
  case ${1:-} in
    '')
      build
      run_unit_tests || status=$?
      run_python_tests || status=$?
      ((status == 0)) || die "some tests failed; see above"
      ;;
    unit)
      build
      run_unit_tests "${@:2}"
      ;;
    e2e)
      build
      run_python_tests "${@:2}"
      ;;
    *) misuse "test takes 'unit' or 'e2e' first, not '$1'" ;;
  esac
}
