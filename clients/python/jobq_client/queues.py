"""A queue, as Python sees it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from jobq_client import tasks
from jobq_client.connection import connect
from jobq_client.entries import encode, entry_of, listed
from jobq_client.programs import ask
from jobq_client.tasks import Task

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


class Queue:
    """`address` is a path or `ssh://…`; by default it is the queue that `jq` uses.

    If tasks of the default pool have no worker, one is started on the queue's host. It leaves
    after `linger` idle seconds. With `linger=None`, or inside a task, none is started.
    """

    def __init__(
        self, address: str | os.PathLike[str] | None = None, *, linger: float | None = 60
    ) -> None:
        given = os.fspath(address or os.environ.get("JQ_QUEUE") or _default_path())
        is_address = ":" in given.partition("/")[0]
        self.address = given if is_address else os.path.realpath(os.path.expanduser(given))
        self.linger = linger

    def __repr__(self) -> str:
        return f"jobq.Queue({self.address!r})"

    @overload
    def enqueue(
        self, command: Sequence[object] | None = None, *, grid: Mapping[str, Any], **options: Any
    ) -> list[Task[Any]]: ...
    @overload
    def enqueue(
        self, command: Sequence[object] | None = None, *, array: str, **options: Any
    ) -> list[Task[Any]]: ...
    @overload
    def enqueue(self, command: Sequence[object] | None = None, **options: Any) -> Task[Any]: ...
    def enqueue(self, command: Sequence[object] | None = None, **options: Any) -> Any:
        """Adds a command, or a `job`, with the options of `jq enqueue`. A grid gives a list."""
        added = self.enqueue_many([{"command": command, **options}])
        return added if options.get("grid") or options.get("array") else added[0]

    def enqueue_many(self, entries: Iterable[Mapping[str, Any]]) -> list[Task[Any]]:
        """Adds all or none. Each entry has the arguments of `enqueue`."""
        return self.add([entry_of(entry) for entry in entries], are_functions=False)

    def add(self, entries: Sequence[Mapping[str, Any]], are_functions: bool) -> list[Task[Any]]:
        """For this package: the entries are in their final form."""
        if not entries:
            return []
        ids = connect(self.address).enqueuer.enqueue(encode(entries, self.address))
        return tasks.track(self.address, ids, are_functions, self._linger_here())

    def task(self, id: int | None = None, *, key: str | None = None) -> Task[Any]:
        """A task that any process has added, by its id or by its key."""
        if (id is None) == (key is None) or not str(id or 0).isdigit():
            raise TypeError("give a task's id, as in task(7), or its key, as in task(key='run')")
        request = ["task", id] if key is None else ["key", key]
        row = ask(self.address, "api", "--", *request)
        return tasks.look_up(self.address, row, self._linger_here())

    def table(self, *chosen: int | Task[Any], **selection: Any) -> list[dict[str, Any]]:
        """Rows for pandas.DataFrame. Select by `group`, `state`, `name` or `tags`."""
        words = [task.id_in(self.address) if isinstance(task, Task) else task for task in chosen]
        options = []
        for name, value in selection.items():
            is_pairs = isinstance(value, Mapping)
            for each in [f"{k}={v}" for k, v in value.items()] if is_pairs else listed(value):
                options.append(f"--{'tag' if name == 'tags' else name}={each}")
        return [
            {name: float(cell) if cell in _NOT_FINITE else cell for name, cell in row.items()}
            for row in ask(self.address, "table", "--json", *options, *words)
        ]

    def _linger_here(self) -> float | None:
        # A task's worker would have only the task's GPUs, and would be killed with it.
        return None if "JQ_TASK" in os.environ else self.linger


def _default_path() -> Path:
    state = os.environ.get("XDG_STATE_HOME", "")
    return Path(state if os.path.isabs(state) else "~/.local/state", "jobq/queue.db")
