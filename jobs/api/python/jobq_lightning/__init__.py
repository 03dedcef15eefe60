"""Connects every Lightning Trainer to the task that it runs in, through Lightning's entry points.

Lightning calls these two functions for each Trainer, also outside a task.
"""

from __future__ import annotations

from jobq._training import is_automatic
from jobq_lightning.callback import new_callback


def lightning_callbacks() -> list[object]:
    return _callbacks("lightning.pytorch")


def pytorch_lightning_callbacks() -> list[object]:
    return _callbacks("pytorch_lightning")


def _callbacks(package: str) -> list[object]:
    return [new_callback(package)] if is_automatic() else []
