"""Packs a finished tree."""

import platform
import tarfile
from pathlib import Path

from tools.install.commands import version_of


def pack_tarball(tree: Path, folder: Path, *, level: int) -> Path:
    """Returns the tarball, which unpacks into one folder of the same name."""
    name = f"jobq-{version_of(tree)}-linux-{platform.machine()}"
    aside = folder / f".{name}.part"
    try:
        with tarfile.open(aside, "w:gz", compresslevel=level) as archive:
            archive.add(tree, name, filter=_without_owner)
        return aside.replace(folder / f"{name}.tar.gz")
    finally:
        aside.unlink(missing_ok=True)


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Unpacked by root, the files would otherwise belong to whoever has the builder's id."""
    return member.replace(uid=0, gid=0, uname="root", gname="root", deep=False)
