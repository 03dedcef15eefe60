"""Copies a run's folder, which a rented machine may have filled, into the sweep's."""

from __future__ import annotations

import os
import shutil
from pathlib import Path


def copy_run_folder(source: Path, target: Path) -> None:
    """Reads only in `source` and writes only in `target`. Links to elsewhere are left out."""
    if source.is_symlink() or not source.is_dir():
        return
    source = source.resolve()
    target.mkdir(parents=True, exist_ok=True)
    for folder, folders, files in os.walk(source):
        for name in folders + files:
            path = Path(folder, name)
            copy = target / path.relative_to(source)
            if copy.is_symlink() or copy.is_file():
                copy.unlink()
            if path.is_symlink():
                end = Path(os.path.realpath(path))
                if source in end.parents:
                    copy.symlink_to(os.path.relpath(end, folder))
            elif path.is_dir():
                copy.mkdir(exist_ok=True)
            else:
                shutil.copyfile(path, copy)
                shutil.copystat(path, copy)
