# shellcheck shell=bash
# Configures and builds in `build_dir`, with the environment that tools/environment.sh has entered.

: "${root:?}" "${cache:?}"
build_dir=$root/build
cmake_options=()

# A unity build hides the files from the tools that read compile_commands.json.
use_file_by_file_build() {
  build_dir=$root/build/file-by-file
  cmake_options=(-DCMAKE_UNITY_BUILD=OFF)
}

configure() {
  use_torch
  mkdir -p "$build_dir"
  with_lock "$build_dir/.lock" "build in $build_dir" configure_if_stale
}

# CMake remembers where it found each library, so a folder that was configured with another
# environment, or before the checkout was moved, has to start afresh.
configure_if_stale() {
  local stamp=$build_dir/.configured-with
  local arguments=(
    -S "$root" -B "$build_dir" -G Ninja
    -DCMAKE_CXX_COMPILER="${prefix:?}/bin/x86_64-conda-linux-gnu-g++"
    -DCMAKE_CXX_COMPILER_LAUNCHER="$root/tools/compile.sh;$prefix/bin/ccache"
    -DCMAKE_PREFIX_PATH="$prefix"
    -DCMAKE_BUILD_RPATH="$prefix/lib"
    -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG"
    -DCMAKE_UNITY_BUILD=ON
    -DJOBQ_PINNED_TORCH="${torch:?}"
    -DJOBQ_WERROR=ON
    "${cmake_options[@]}"
  )
  if [[ -e $stamp && -e $build_dir/build.ninja && $(<"$stamp") == "${arguments[*]}" ]]; then
    ninja -C "$build_dir" --quiet build.ninja >&2
  else
    rm -f "$stamp"
    # The author warnings are about the libraries' own CMake files.
    cmake --fresh --log-level=WARNING -Wno-author "${arguments[@]}" >&2
    echo "${arguments[*]}" >"$stamp"
  fi
}

# A compiler that reads LibTorch takes up to 2 GB.
parallel_compiles() {
  awk -v cores="$(env -u OMP_NUM_THREADS nproc)" '/^MemTotal:/ {
    fit = int($2 / 2000000)
    print (fit < 1 ? 1 : fit < cores ? fit : cores)
  }' /proc/meminfo
}

# One build at a time on a machine, since each is sized to fill it.
build() {
  configure
  with_lock "$build_dir/.lock" "build in $build_dir" with_lock "$cache/build.lock" build \
    ninja -C "$build_dir" -j "$(parallel_compiles)" "$@"
}
