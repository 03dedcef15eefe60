"""Adapts a few libraries to jobq when a task imports them, and loads nothing before that."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Importing typing would slow every start of Python.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

# The module whose `adapt` is called with each.
_ADAPTERS = {
    "accelerate.state": "jobq._accelerate",
    "tensorboard.summary.writer.event_file_writer": "jobq._tensorboard",
    "tensorboardX.event_file_writer": "jobq._tensorboard",
    "tensorflow.python.ops.gen_summary_ops": "jobq._tensorflow",
    "transformers.trainer": "jobq_transformers",
    "wandb": "jobq._wandb",
}


def _adapt(module: ModuleType) -> None:
    try:
        __import__(_ADAPTERS[module.__name__], fromlist=["adapt"]).adapt(module)
    except (AttributeError, ImportError, KeyError):
        return  # A release that differs must still work as it does without jobq.


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, _: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _ADAPTERS else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_adapt(module: ModuleType) -> None:
            execute(module)
            _adapt(module)

        spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
