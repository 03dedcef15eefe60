"""Moves a finished tree into a folder that holds other software too, and perhaps an older jobq."""

import os
import shutil
from pathlib import Path

MANIFEST = Path("share/jobq/installed-files")
SHORT_NAMES = (Path("bin/jq"), Path("share/bash-completion/completions/jq"))


def has_another_jq(prefix: Path) -> bool:
    links = (prefix / name for name in SHORT_NAMES)
    return any(os.path.lexists(link) and not _is_our_link(link) for link in links)


def occupy(prefix: Path, tree: Path) -> None:
    """Files are replaced by renaming, which leaves running programs alone."""
    names = {p.relative_to(tree) for p in tree.rglob("*") if p.is_symlink() or not p.is_dir()}
    if has_another_jq(prefix):
        names.difference_update(SHORT_NAMES)
    names.add(MANIFEST)
    (tree / MANIFEST).write_text("".join(f"{name}\n" for name in sorted(names)))
    stale = _installed(prefix) - names

    # All arrive before any is put in place, so that a full disk leaves the old version whole.
    asides = {prefix / name.parent / f".{name.name}.jobq-new": name for name in names}
    try:
        for aside, name in asides.items():
            aside.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(tree / name, aside)
        for aside, name in asides.items():
            aside.replace(prefix / name)
    finally:
        for aside in filter(os.path.lexists, asides):
            aside.unlink()
    for name in stale:
        if name not in SHORT_NAMES or _is_our_link(prefix / name):
            (prefix / name).unlink(missing_ok=True)


def _is_our_link(path: Path) -> bool:
    return path.is_symlink() and path.readlink() == Path("jobq")


def _installed(prefix: Path) -> set[Path]:
    manifest = prefix / MANIFEST
    return set(map(Path, manifest.read_text().splitlines())) if manifest.exists() else set()
