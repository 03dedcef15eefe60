"""Adds to what `cmake --install` gives, until it needs neither the checkout nor its environment."""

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
    borrowed = _add_libraries(tree)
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


def _add_libraries(tree: Path) -> list[Path]:
    """Returns the files that it took from the environment."""
    programs = [path for path in (tree / "bin").iterdir() if not path.is_symlink()]
    helpers = [ENVIRONMENT / "bin" / name for name in HELPERS]
    names = set(re.findall(r"(?m)^\t(\S+) => ", output_of("ldd", *programs, *helpers)))
    libraries = [path for name in names if (path := ENVIRONMENT / "lib" / name).exists()]
    for library in libraries:
        # The tree already has those that the build has corrected.
        if not (copy := tree / LIBRARIES / library.name).exists():
            output_of("x86_64-conda-linux-gnu-strip", "--strip-debug", "-o", copy, library)

    for program in programs:
        _set_library_path(program, f"$ORIGIN/../{LIBRARIES}")
    for helper in helpers:
        copy = tree / "share/jobq" / helper.name
        copy.unlink(missing_ok=True)  # A link into the environment.
        shutil.copy(helper, copy)
        # The second is for a pool's hosts, which have it in bin/.
        _set_library_path(copy, f"$ORIGIN/../../{LIBRARIES}:$ORIGIN/../lib")
    for module in (tree / "share/jobq").glob("*.so"):
        output_of("patchelf", "--remove-rpath", module)  # jq-job has loaded all that it needs.
    return [*helpers, *libraries]


def _set_library_path(program: Path, folders: str) -> None:
    """Unlike RUNPATH, RPATH outranks the LD_LIBRARY_PATH that a `module load` sets."""
    output_of("patchelf", "--force-rpath", "--set-rpath", folders, program)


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
