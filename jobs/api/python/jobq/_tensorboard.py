"""Passes on the scalars that a task gives to TensorBoard's or tensorboardX's writer.

The worker could read them from the file, but only after the writer's flush, which a kill prevents.
"""

from __future__ import annotations

import contextlib
import functools
import os
import struct
from typing import Any

import jobq

# By TensorFlow's numbers for them: the format for struct, and the field of a tensor.
_TYPES = {1: ("<f", "float_val"), 2: ("<d", "double_val")}


def _scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    if value.metadata.plugin_data.plugin_name not in ("", "scalars") or tensor.dtype not in _TYPES:
        return None
    layout, field = _TYPES[tensor.dtype]
    numbers = getattr(tensor, field)
    if len(tensor.tensor_content) == struct.calcsize(layout):
        numbers = struct.unpack(layout, tensor.tensor_content)
    return float(numbers[0]) if len(numbers) == 1 else None


def _pass_on(writer: Any, event: dict[str, Any]) -> None:
    # Training matters more than its curves.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        if jobq.active():
            jobq._emit({"tensorboard": writer._jobq_file, **event})


def adapt(module: Any) -> None:
    writer_type = module.EventFileWriter
    create, add_event = writer_type.__init__, writer_type.add_event

    @functools.wraps(create)
    def create_and_announce(self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        with contextlib.suppress(AttributeError):
            file = os.path.realpath(getattr(self, "_ev_writer", self)._file_name)
            self._jobq_file = file.encode(errors="replace").decode()
        _pass_on(self, {})  # So that the worker does not read the file too.

    @functools.wraps(add_event)
    def add_and_pass_on(self: Any, event: Any) -> None:
        add_event(self, event)
        scalars = {value.tag: _scalar(value) for value in event.summary.value}
        metrics = {tag: scalar for tag, scalar in scalars.items() if scalar is not None}
        if metrics:
            _pass_on(self, {"metrics": metrics, "step": event.step})

    writer_type.__init__, writer_type.add_event = create_and_announce, add_and_pass_on
