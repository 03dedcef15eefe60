"""Checks that includes point one way, as docs/internals/architecture.md draws them."""

import re
from collections.abc import Iterator
from pathlib import PurePath

# For each part, the other parts that it may include. Tests may include anything.
MAY_INCLUDE = {
    "provisioners": {"workers", "queue", "base"},
    "workers": {"queue", "base"},
    "clients": {"queue", "base"},
    "queue": {"base"},
    "jobs": {"base"},
    "base": set[str](),
    "examples": set[str](),
}
# `jq` has the options of `jq pool` for help and completion, and leaves the rest to jq-pool.
_EXCEPTIONS = {
    (PurePath("clients/cli/commands/pool.cpp"), PurePath("provisioners/options/syntax.hpp"))
}
_PARTS = {*MAY_INCLUDE, "tests"}

# The layers of queue/, lowest first. Each may include those before it.
QUEUE_LAYERS = ["model", "storage", "protocol", "intake", "store", "serve"]

_INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def violations(path: PurePath, text: str) -> Iterator[str]:
    """One message for each include that the file at `path`, from the root, may not have."""
    for number, line in enumerate(text.splitlines(), start=1):
        if match := _INCLUDE.match(line):
            header = PurePath(match[1])
            if reason := _objection(path, header):
                yield f"{path}:{number}: error: includes {header}, but {reason}"


def _objection(path: PurePath, header: PurePath) -> str | None:
    part = path.parts[0]
    if part not in MAY_INCLUDE or (path, header) in _EXCEPTIONS:
        return None
    if ".." in header.parts:
        return "includes are written from the repository root"
    is_sqlite = header.parts[0] in ("SQLiteCpp", "sqlite3.h")
    if is_sqlite and not path.is_relative_to("queue/store"):
        return "only queue/store/ may use SQLite"
    # <queue> is the standard library's.
    other = header.parts[0] if len(header.parts) > 1 else None
    if other not in _PARTS:
        return None
    if other != part and other not in MAY_INCLUDE[part]:
        return f"{part}/ may not depend on {other}/"
    if part == other == "queue":
        return _objection_within_queue(path.parts[1], header.parts[1])
    return None


def _objection_within_queue(layer: str, other: str) -> str | None:
    if layer in QUEUE_LAYERS and other not in QUEUE_LAYERS[: QUEUE_LAYERS.index(layer) + 1]:
        return f"queue/{layer}/ may not depend on queue/{other}/"
    return None
