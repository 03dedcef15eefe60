"""Builds the targets in tests/fuzz for libFuzzer, with ASan and UBSan, and runs them in turn."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.lint.files import ROOT
from tools.lint.units import clang_command, read_units, toolchain_flags

FUZZ = ROOT / "tests/fuzz"
TARGETS = sorted(source.stem for source in (FUZZ / "targets").glob("*.cpp"))

_SANITIZERS = ["-fsanitize=fuzzer,address,undefined,float-cast-overflow"]
_CODE = ["-O1", "-gline-tables-only", "-fno-sanitize-recover=all", "-D_GLIBCXX_ASSERTIONS"]
_LIBRARY_NAMES = ["crypto", "curl", "exif", "iconv", "jpeg", "png", "yaml-cpp", "z", "zip"]
_LIBRARIES = ["-Wl,--as-needed", *(f"-l{name}" for name in _LIBRARY_NAMES)]
# For headers whose sources have other names.
_SOURCES = {"image_decoders.hpp": ["jpeg.cpp", "png.cpp"]}
_LIMITS = ["-timeout=10", "-malloc_limit_mb=512", "-max_len=4096"]
_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


def sources_for(target: str) -> set[Path]:
    """The source beside each header that it reaches. Whole libraries would take far longer."""
    reached: set[Path] = set()
    ahead = [FUZZ / "entry.cpp", FUZZ / "targets" / f"{target}.cpp"]
    while ahead:
        file = ahead.pop()
        if file not in reached and file.exists():
            reached.add(file)
            ahead += [ROOT / header for header in _INCLUDE.findall(file.read_text())]
            ahead += map(file.with_name, _SOURCES.get(file.name, [f"{file.stem}.cpp"]))
    return {file for file in reached if file.suffix == ".cpp"}


class Fuzzers:
    """Keeps the programs, and the inputs that they have found so far, in BUILD/fuzz."""

    def __init__(self, build: Path, prefix: Path, clang: Path) -> None:
        self._folder = build / "fuzz"
        self._prefix = prefix
        self._clang = clang
        self._flags = {unit.source: unit.flags for unit in read_units(build, clang)}

    def build(self, targets: Sequence[str], jobs: int) -> None:
        sources = sorted(set[Path]().union(*map(sources_for, targets)))
        print(f"compiling {len(sources)} files")
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(self._compile, sources))
        for target in targets:
            self._link(target, map(self._object_of, sources_for(target)))

    def run(self, target: str, seconds: int) -> bool:
        """False if it found a fault."""
        corpus, finds = self._folder / "corpus" / target, self._folder / "finds" / target
        for folder in (corpus, finds):
            folder.mkdir(parents=True, exist_ok=True)
        options = [f"-max_total_time={seconds}", f"-artifact_prefix={finds}/", "-print_funcs=0"]
        done = subprocess.run(
            [self._folder / target, *options, *_LIMITS, corpus, FUZZ / "inputs" / target],
            env={**os.environ, "ASAN_SYMBOLIZER_PATH": str(self._symbolizer())},
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            check=False,
        )
        lines = done.stderr.splitlines()
        last = max((n for n, line in enumerate(lines) if re.match(r"#\d+\t", line)), default=0)
        print(f"{target}:", "\n".join(lines[last : None if done.returncode else last + 1]))
        return done.returncode == 0

    def _object_of(self, source: Path) -> Path:
        return self._folder / "objects" / source.relative_to(ROOT).with_suffix(".o")

    def _compile(self, source: Path) -> None:
        output = self._object_of(source)
        output.parent.mkdir(parents=True, exist_ok=True)
        self._run_clang(*self._flags[source], *_SANITIZERS, *_CODE, "-c", source, "-o", output)

    def _link(self, target: str, objects: Iterable[Path]) -> None:
        libraries = self._prefix / "lib"
        flags = toolchain_flags(self._prefix / "bin/x86_64-conda-linux-gnu-g++", self._clang)
        search = [f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
        self._run_clang(
            *flags, *_SANITIZERS, *objects, *search, *_LIBRARIES, "-o", self._folder / target
        )

    def _run_clang(self, *arguments: str | Path) -> None:
        compiler, environment = clang_command(self._clang)
        if subprocess.call(["ccache", compiler, *arguments], env=environment, cwd=ROOT):
            sys.exit(f"dev: error: cannot build {arguments[-1]}; see above")

    def _symbolizer(self) -> Path:
        """The sanitizers know it only by its short name."""
        link = self._folder / "addr2line"
        link.unlink(missing_ok=True)
        link.symlink_to(shutil.which("x86_64-conda-linux-gnu-addr2line") or "")
        return link


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    for option in ("--build", "--prefix", "--clang"):
        parser.add_argument(option, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("-j", "--jobs", type=int, required=True, help="compilers at once")
    parser.add_argument("--seconds", type=int, default=60, help="for each target (default: 60)")
    parser.add_argument(
        "targets", nargs="*", choices=TARGETS, metavar="TARGET", help=", ".join(TARGETS)
    )
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    targets = options.targets or TARGETS

    fuzzers = Fuzzers(options.build, options.prefix, options.clang)
    fuzzers.build(targets, options.jobs)
    if failed := [target for target in targets if not fuzzers.run(target, options.seconds)]:
        print(
            f"dev: error: found a fault in {', '.join(failed)}; mend it, and keep the input that"
            " is named above in tests/fuzz/inputs/TARGET/",
            file=sys.stderr,
        )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
