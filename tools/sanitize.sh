# shellcheck shell=bash
# Runs the tests of the queue, the workers and the provisioners under a sanitizer.

: "${root:?}"

# Sets `build_dir`, and what to build and run there: `programs`, `unit_suites` and `e2e_tests`.
# `borrowed` are the programs that come from the plain build.
use_sanitized_build() {
  # A pool sends it to its hosts, but it is a job like any other, and slow to compile.
  borrowed=(jq-workflow)
  programs=(jq jq-worker jq-probe jq-ssh jq-pool jq-web tests/e2e/{probed,protocol,warm}/all)
  e2e_tests=(worker short_tasks enqueue_from remote_worker pool_commands)
  local sanitizer=$1
  case $1 in
    short)
      sanitizer=address
      borrowed=() programs=() e2e_tests=()
      unit_suites=(tests/unit/{queue/store,workers/run})
      ;;
    address)
      programs+=(jq-top)
      e2e_tests+=(keeper top probes)
      mapfile -t unit_suites < <(cd "$root" &&
        find tests/unit -path tests/unit/jobs -prune -o -name CMakeLists.txt -printf '%h\n')
      ;;
    thread)
      unit_suites=(tests/unit/{clients/cli,queue/serve})
      borrowed+=(jq-keeper) # It has one thread, and TSan would turn its vfork into a fork.
      ;;
    *) misuse "sanitize takes 'short', 'address' or 'thread' first, not '$1'" ;;
  esac
  build_dir=$root/build-$sanitizer
  # shellcheck disable=SC2034 # tools/build.sh reads it.
  cmake_options=(
    -DJOBQ_SANITIZE="$sanitizer"
    -DCMAKE_CXX_FLAGS_RELEASE="-O0 -g1"
    -DJOBQ_PINNED_TORCH=
    -DCMAKE_DISABLE_FIND_PACKAGE_Torch=ON
  )
}

# with_reports COMMAND...: fails too if any process has written a report, since a test may not
# notice that a keeper died, or may have expected it to.
with_reports() {
  local status=0 reports=$build_dir/reports
  rm -rf "$reports"
  mkdir --mode=1777 "$reports" # Some tests run as other users.
  "$@" || status=$?
  if compgen -G "$reports/*" >/dev/null; then
    tail --verbose --lines=+1 "$reports"/* >&2
    die "the sanitizer has made the reports above, which stay in $reports"
  fi
  ((status == 0)) || die "some tests failed; see above"
}

run_sanitized_tests() {
  local status=0 suite files=("${e2e_tests[@]/#/tests/e2e/test_}")
  if (($# == 0)); then
    for suite in "${unit_suites[@]}"; do
      build_dir=$build_dir/$suite run_unit_tests || status=$?
    done
    set -- "${files[@]/%/.py}"
  fi
  (($# == 0)) || JOBQ_BUILD=$build_dir run_python_tests "$@" || status=$?
  return "$status"
}

sanitize() {
  local plain=$build_dir program
  (use_sanitized_build "${1:-}") || exit
  build jq-workflow jq-keeper
  use_sanitized_build "$1"
  build "${programs[@]}" "${unit_suites[@]/%//all}"
  for program in "${borrowed[@]}"; do
    cp --remove-destination "$plain/bin/$program" "$build_dir/bin"
  done
  with_reports run_sanitized_tests "${@:2}"
}
