"""Has TensorFlow's native writer flush each scalar, and tells the worker which file to read."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
from typing import Any

import jobq


def _open_event_files() -> set[str]:
    files = set()
    for link in glob.glob("/proc/self/fd/*"):
        with contextlib.suppress(OSError):  # Another thread has closed it.
            files.add(os.readlink(link))
    return {file for file in files if "tfevents" in os.path.basename(file)}


def adapt(module: Any) -> None:
    create = module.create_summary_file_writer

    @functools.wraps(create)
    def create_and_announce(*args: Any, **options: Any) -> Any:
        folder: Any = options.get("logdir")
        if not jobq.active() or not hasattr(folder, "numpy") or b"://" in folder.numpy():
            return create(*args, **options)
        before = _open_event_files()
        made = create(*args, **{**options, "max_queue": 0})
        with contextlib.suppress(OSError, ValueError):
            for file in _open_event_files() - before:
                jobq._emit({"tensorboard": file, "read_to": 0})
        return made

    module.create_summary_file_writer = create_and_announce
