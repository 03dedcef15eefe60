"""A task ends as any Python program does, except that what was preloaded is not taken apart.

With PyTorch, that would take longer than a short task, and would copy every shared page.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import io
import sys
import weakref
from types import TracebackType

from .keeper import libc

# The first takes back PyTorch's operators. The second would remove a folder that other tasks use.
_SHARED_FINALIZERS = ("torch.library", "tempfile")
_spared: dict[str, object] = {}


def register_last_handler() -> None:
    """Call it before any package can register an exit handler, so that this one runs last."""
    atexit.register(_let_go)


def spare_what_is_loaded() -> None:
    _spared.update(sys.modules)
    for name in ("__main__", "builtins", "sys"):
        del _spared[name]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_spared))
    for finalizer, info in vars(weakref.finalize)["_registry"].items():
        if getattr(info.func, "__module__", None) in _SHARED_FINALIZERS:
            finalizer.atexit = False
    # Handlers run in reverse, so only the destructors of the libraries loaded so far are left out.
    if hasattr(libc, "on_exit"):
        libc.on_exit(libc["_exit"], None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def prepare_to_end_with(error: BaseException) -> None:
    if isinstance(error, SystemExit):
        _Exit.set(error.code if isinstance(error.code, int) else int(error.code is not None))
        return
    hook = sys.excepthook

    def report(
        kind: type[BaseException], error: BaseException, frames: TracebackType | None
    ) -> None:
        frames = frames and frames.tb_next  # The first is the loader's.
        hook(kind, error.with_traceback(frames), frames)
        if not isinstance(error, KeyboardInterrupt):  # After that, Python dies of SIGINT.
            _Exit.set(1)

    sys.excepthook = report


class _Exit:
    """Python clears `sys` after all other modules. What it would do next only frees memory."""

    _exit = ctypes.PyDLL(None).exit

    def __init__(self, status: int) -> None:
        self._status = status

    @classmethod
    def set(cls, status: int) -> None:
        vars(sys)["_jobq_exit"] = cls(status & 0xFF)

    def __del__(self) -> None:
        gc.collect()
        for stream in (sys.stdout, sys.stderr):
            if stream and not stream.closed:
                stream.flush()
        self._exit(self._status)


def _let_go() -> None:
    # A file that a spared module holds would never be closed.
    for candidate in gc.get_objects():
        if issubclass(type(candidate), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            with contextlib.suppress(OSError, ValueError):
                candidate.flush()
    for name in _spared:
        sys.modules.pop(name, None)
