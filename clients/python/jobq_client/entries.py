"""Turns keyword options into entries of `jq enqueue --from`, which the queue then checks."""

from __future__ import annotations

import datetime
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jobq_client.errors import Error
from jobq_client.tasks import Task
from jobq_client.volumes import Volume


def entry_of(options: Mapping[str, Any]) -> dict[str, Any]:
    entry = {name: value for name, value in options.items() if value is not None}
    volumes = [*listed(entry.pop("volumes", ())), *listed(entry.pop("volume", ()))]
    for volume in volumes:
        key, name = (
            ("queue_volume", volume.name) if isinstance(volume, Volume) else ("volume", volume)
        )
        entry[key] = [*listed(entry.get(key, ())), name]
    if not isinstance(entry.get("env", {}), Mapping):
        entry["env"] = [
            f"{word}={os.environ[word]}" if word in os.environ else word
            for word in listed(entry["env"])
        ]
    return entry


def listed(value: Any) -> list[Any]:
    """An option that may be repeated takes one value too."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def encode(entries: Sequence[Mapping[str, Any]], address: str) -> bytes:
    def plain(value: Any) -> Any:
        if isinstance(value, Task):
            return value.id_in(address)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, datetime.timedelta):
            return f"{value // datetime.timedelta(milliseconds=1)}ms"
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Iterable) and not isinstance(value, bytes):
            return list(value)
        raise Error(f"an option cannot hold a {type(value).__name__}: {value!r}")

    return json.dumps(entries, default=plain, separators=(",", ":")).encode()
