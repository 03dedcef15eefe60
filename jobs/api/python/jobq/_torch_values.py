"""Walks through batches, outputs and state dicts."""

from __future__ import annotations

import copy
from collections.abc import Callable, MutableMapping
from typing import Any


def map_values(change: Callable[[Any], Any], value: Any, whole: str = "") -> Any:
    """A copy of nested dicts, lists and tuples, with `change` applied to what they hold.

    One that has the method named `whole` goes to `change` in one piece.
    """
    if hasattr(value, whole) or not isinstance(value, (MutableMapping, list, tuple)):
        return change(value)
    if isinstance(value, MutableMapping):
        changed = copy.copy(value)  # A state dict has its layers' versions in an attribute.
        for key, item in value.items():
            changed[key] = map_values(change, item, whole)
        return changed
    items = [map_values(change, item, whole) for item in value]
    return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
