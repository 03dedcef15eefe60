"""Adds to what `cmake --install` gives, until it needs neither the checkout nor its environment."""

import os
import re
import shutil
import sys
from pathlib import Path

from tools.install.commands import ask, output_of
from tools.install.licences import write_licences
from tools.install.manual_pages import write_manual_pages

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = Path(sys.prefix)

# In lib/ itself, other programs would pick up our libstdc++ and OpenSSL.
LIBRARIES = "lib/jobq"
# In bin/, these would replace or hide the user's own.
HELPERS = ("bwrap", "py-spy", "uv")


def make_tree(build: Path, tree: Path) -> list[str]:
    """Returns the packages whose licences could not be found."""
    output_of("cmake", "--install", build, "--prefix", tree)
    borrowed = _add_libraries(build, tree)
    write_manual_pages(tree)
    _write_units(tree)
    # bash-completion looks for a file with the name of the command.
    (tree / "share/bash-completion/completions/jq").symlink_to("jobq")
    _copy_manual(tree / "share/doc/jobq")
    missing = write_licences(
        tree / "share/doc/jobq/licenses", ENVIRONMENT, borrowed, ROOT / "packages.txt"
    )
    open_to_all(tree)
    return missing


def _add_libraries(build: Path, tree: Path) -> list[Path]:
    """Returns the files that it took from the environment."""
    programs = [path for path in (tree / "bin").iterdir() if not path.is_symlink()]
    helpers = [ENVIRONMENT / "bin" / name for name in HELPERS]
    copies = tree / "copies"
    libraries = output_of(build / "tools/copy_programs", copies, *programs, *helpers).splitlines()

    (tree / LIBRARIES).parent.mkdir()
    (copies / "lib").rename(tree / LIBRARIES)
    # libstdc++ is nine tenths debugging information.
    originals = [path for path in (tree / LIBRARIES).iterdir() if not path.is_symlink()]
    output_of("x86_64-conda-linux-gnu-strip", "--strip-debug", *originals)
    for copy in (copies / "bin").iterdir():
        folder = "share/jobq" if copy.name in HELPERS else "bin"
        way = os.path.relpath(LIBRARIES, folder)
        # Unlike RUNPATH, RPATH outranks the LD_LIBRARY_PATH that a `module load` sets.
        output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{way}", copy)
        copy.replace(tree / folder / copy.name)
    shutil.rmtree(copies)
    for module in (tree / "share/jobq").glob("*.so"):
        output_of("patchelf", "--remove-rpath", module)  # jq-job has loaded all that it needs.
    return [*helpers, *map(Path, libraries)]


def _write_units(tree: Path) -> None:
    """Those of `jq service install`, for the default queue. %Y is the folder of the unit's file."""
    folder = tree / "share/systemd/user"
    folder.mkdir(parents=True)
    for name, options, command in (
        ("jq-worker", [], "jq-worker"),
        ("jq-pool", ["--pools"], "jobq pool run"),
    ):
        text = ask(tree, "jobq", "service", "install", "--print", *options)
        text = re.sub(r"(?m)^ExecStart=.*", f"ExecStart=%Y/../../../bin/{command}", text)
        (folder / f"{name}.service").write_text(text)


def _copy_manual(folder: Path) -> None:
    for name in ("docs", "examples"):
        leavings = shutil.ignore_patterns("build", "__pycache__")
        shutil.copytree(ROOT / name, folder / name, ignore=leavings)
    for name in ("CHANGELOG.md", "README.md"):
        shutil.copy(ROOT / name, folder)


def open_to_all(tree: Path) -> None:
    """Whatever the builder's umask is."""
    for path in (tree, *tree.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
