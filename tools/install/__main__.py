"""What `./dev install`, `dist` and `gpu-check` run once they have built the programs."""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.install.errors import InstallError
from tools.install.gpu_check import pack_gpu_check
from tools.install.prefix import has_another_jq, occupy
from tools.install.tarball import pack_tarball
from tools.install.tree import ENVIRONMENT, make_tree
from tools.install.wheel import pack_wheel


def say(text: str) -> None:
    print(f"dev: {text}", file=sys.stderr)


@contextlib.contextmanager
def place_for_tree(folder: Path) -> Iterator[Path]:
    """On the disk that it is meant for, since /tmp may be too small."""
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".jobq-", dir=folder) as scratch,
        tempfile.TemporaryDirectory(prefix="jobq-") as elsewhere,
    ):
        # By way of a link, since CMake takes a backslash in a path for a slash.
        link = Path(elsewhere) / "link"
        link.symlink_to(scratch)
        yield link / "tree"


def about_licences(packages: list[str]) -> str:
    return (
        f"the licences of {', '.join(packages)} have been cleaned out of the installer's cache; "
        f"to fetch them again, delete {ENVIRONMENT} and repeat this"
    )


def install(build: Path, prefix: Path) -> None:
    with place_for_tree(prefix) as tree:
        if missing := make_tree(build, tree):
            say(f"warning: {about_licences(missing)}")
        occupy(prefix, tree)
    say(f"installed; the programs are in {prefix / 'bin'}")
    if has_another_jq(prefix):
        say(f"{prefix} has another jq, which stays; type 'jobq' where the manual says 'jq'")


@contextlib.contextmanager
def tree_to_hand_on(build: Path, folder: Path) -> Iterator[Path]:
    with place_for_tree(folder) as tree:
        if missing := make_tree(build, tree):
            raise InstallError(about_licences(missing))
        yield tree


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools.install", description=__doc__)
    parser.add_argument("action", choices=["install", "dist", "gpu-check"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--level", type=int, default=6, help="gzip's, from 0 to 9")
    options = parser.parse_args()
    folder = options.folder.absolute()
    try:
        if options.action == "install":
            install(options.build, folder)
        elif options.action == "dist":
            with tree_to_hand_on(options.build, folder) as tree:
                print(pack_wheel(tree, folder, level=options.level))
                print(pack_tarball(tree, folder, level=options.level))
        else:
            with tree_to_hand_on(options.build, folder) as tree:
                print(pack_gpu_check(tree, folder))
    except InstallError as error:
        say(f"error: {error}")
        return 1
    except OSError as error:
        say(f"error: {error}; make room in {folder}, or name another folder of yours")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
