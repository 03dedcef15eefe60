"""Python runs this as it starts, in every task."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

import jobq_import_hooks


def _allow_probes() -> None:
    """Lets `jq stack` and `jq flame` read this process."""
    import ctypes

    pr_set_ptracer = 0x59616D61
    worker = ctypes.c_ulong(int(os.environ["JQ_PTRACER"]))
    prctl = ctypes.CDLL(None).prctl
    prctl(pr_set_ptracer, worker)
    os.register_at_fork(after_in_child=lambda: prctl(pr_set_ptracer, worker))


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


class _UploadFinder:
    """Has imports find the task's copy, where they would find the folder that was uploaded."""

    def __init__(self, original: str, copy: str) -> None:
        self._original = original
        self._copy = copy
        self._redirected: list[str] = []

    def redirect_imports(self) -> None:
        sys.path[:] = map(self._redirect, sys.path)
        # An editable install by setuptools may leave sys.path alone, and map each package.
        for name, module in list(sys.modules.items()):
            if name.startswith("__editable__"):
                mapping = getattr(module, "MAPPING", {})
                mapping.update({key: self._redirect(path) for key, path in mapping.items()})
        if self._redirected:
            sys.meta_path.append(self)

    def _redirect(self, path: str) -> str:
        real = os.path.realpath(path)
        prefix = os.path.realpath(sys.prefix)
        is_installed = _is_within(prefix, self._original) and _is_within(real, prefix)
        twin = self._copy + real[len(self._original) :]
        if is_installed or not _is_within(real, self._original):
            return path
        if not os.path.exists(twin) and not os.path.exists(twin + ".py"):
            return path
        self._redirected.append(twin)
        return twin

    def find_spec(self, name: str, path: object = None, _: object = None) -> ModuleSpec | None:
        """The last resort, for the parts of a package that are built, and that git ignores."""
        originals = [
            self._original + folder[len(self._copy) :]
            for folder in (path if isinstance(path, list) else [])
            if any(_is_within(folder, twin) for twin in self._redirected)
        ]
        return PathFinder.find_spec(name, originals)


def follow_upload() -> None:
    if "JQ_UPLOAD" in os.environ and "JQ_UPLOADED_FROM" in os.environ:
        _UploadFinder(os.environ["JQ_UPLOADED_FROM"], os.environ["JQ_UPLOAD"]).redirect_imports()


def _run_the_one_that_this_hides() -> None:
    here = os.path.dirname(__file__)
    others = [folder for folder in sys.path if os.path.abspath(folder) != here]
    if PathFinder.find_spec(__name__, others):
        sys.path[:] = others
        del sys.modules[__name__]
        __import__(__name__)


try:
    if "JQ_PTRACER" in os.environ:
        _allow_probes()
except (AttributeError, ImportError, OSError, ValueError):  # Importing contextlib takes 3 ms.
    pass  # The task matters more than a look into it.
follow_upload()
if "JQ_WARM_START" in os.environ:  # Its tasks come later, when another module may have this name.
    sys.modules["jobq_startup"] = sys.modules[__name__]
jobq_import_hooks.install()
_run_the_one_that_this_hides()
