"""Moves the files that a framework has written into the task's checkpoints, and back."""

from __future__ import annotations

import contextlib
import fcntl
import filecmp
import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path


def staging() -> Path:
    """This rank's folder on the checkpoints' disk, which goes when the attempt ends."""
    folder = Path(os.environ["JQ_STAGING"]).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def files_in(folder: Path) -> dict[str, Path]:
    """By their names relative to the folder."""
    return {str(file.relative_to(folder)): file for file in folder.rglob("*") if file.is_file()}


def fill(folder: Path, files: Mapping[str, Path]) -> None:
    """Fills a new checkpoint. What the one before it also has becomes a hard link."""
    with open(staging() / "filling", "w") as lock:  # A task may run several trainings at once.
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        _fill(folder, files)


def _fill(folder: Path, files: Mapping[str, Path]) -> None:
    # The worker moves and removes checkpoints as it likes, so these links stand for the last one.
    last = staging() / "last"
    given = os.environ.get("JQ_CHECKPOINT")
    known = list(files_in(Path(given) if given and not last.exists() else last).values())
    for name, source in files.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        # The script's own files are never linked, since a later run would write into them.
        twin = source if staging() in source.parents else _twin(source, known)
        if not (twin and _link(twin, target)):
            shutil.copyfile(source, target)
        known.append(target)
    shutil.rmtree(last, ignore_errors=True)
    last.mkdir()
    for number, name in enumerate(files):
        _link(folder / name, last / str(number))


def put_back(source: Path, target: Path) -> None:
    """Several ranks may do this at once."""
    if not (target.exists() and is_same(source, target)):
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(uuid.uuid4().hex)
        shutil.copyfile(source, draft)
        draft.replace(target)


def is_same(one: Path, other: Path) -> bool:
    filecmp.clear_cache()  # It goes by times, which may be coarse.
    return filecmp.cmp(one, other, shallow=False)


def _twin(file: Path, known: list[Path]) -> Path | None:
    return next((other for other in known if is_same(file, other)), None)


def _link(source: Path, target: Path) -> bool:
    with contextlib.suppress(OSError):
        os.link(source, target)
        return True
    return False
