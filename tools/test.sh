# shellcheck shell=bash
# Runs the test suites. In CI a skipped test fails its suite: a check that never ran proves nothing.

: "${root:?}" "${build_dir:?}"

run_unit_tests() {
  ctest --test-dir "$build_dir" --output-on-failure --no-tests=error --parallel 2 --timeout 600 "$@"
}

run_e2e_tests() {
  python -m pytest --config-file "$root/pyproject.toml" --numprocesses 2 "$@"
}

run_tests() {
  local status=0
  case ${1:-} in
    '')
      build
      run_unit_tests || status=$?
      run_e2e_tests "$root/tests/e2e" || status=$?
      ((status == 0)) || die "some tests failed; see above"
      ;;
    unit)
      build
      run_unit_tests "${@:2}"
      ;;
    e2e)
      build
      cd "$root" || exit
      run_e2e_tests "${@:2}"
      ;;
    *) misuse "test takes 'unit' or 'e2e' first, not '$1'" ;;
  esac
}
