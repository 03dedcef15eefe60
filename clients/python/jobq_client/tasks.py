"""A task of the queue, as a Future."""

from __future__ import annotations

import codecs
import contextlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Generic, TypeVar, cast

from jobq_client import values
from jobq_client.connection import Row, connect, is_remote
from jobq_client.errors import Error, TaskFailedError
from jobq_client.programs import Process, ask, run

T = TypeVar("T")

if TYPE_CHECKING:
    _Future = Future
else:  # Python 3.8 cannot subscript a Future.

    class _Future(Future, Generic[T]):
        pass


ENDED = ("succeeded", "failed", "cancelled", "skipped")
_IDS_IN_A_COMMAND = 10_000


class Task(_Future[T]):
    """Its value is a function's return value, or a command's result. It is loaded when asked for.

    It keeps the first ending that it sees. After `jq retry`, get a new one from `Queue.task`.
    """

    def __init__(self, address: str, task: int, is_function: bool) -> None:
        super().__init__()
        self.id = task
        self.is_function = is_function
        self._address = address
        self._ending: Row = {}
        self._values: dict[int, T] = {}
        self._settling = threading.Lock()
        self._loading = threading.Lock()
        self._linger: float | None = None

    def __repr__(self) -> str:
        return f"<jobq.Task {self.id}{' ' + self._ending['state'] if self._ending else ''}>"

    def __reduce__(self) -> Any:
        raise TypeError(f"task {self.id} can be an argument of another task; elsewhere use its id")

    @property
    def state(self) -> str:
        """As in `jq list`."""
        return str((self._ending or self._look())["state"])

    @property
    def output(self) -> Path:
        """Its output folder, on the queue's host."""
        folder = (self._ending if "output" in self._ending else self._look())["output"]
        if folder is None:
            raise Error(f"the files of task {self.id} were pruned")
        return Path(folder)

    def running(self) -> bool:
        return self.state == "running"

    def result(self, timeout: float | None = None) -> T:
        """With `ranks`, that of rank 0."""
        self._ask_for_worker()
        super().result(timeout)
        return self._value_of(0)

    def results(self, timeout: float | None = None) -> list[T]:
        """The value of each rank."""
        self.result(timeout)
        return [self._value_of(rank) for rank in range(self._ending["ranks"] or 1)]

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """What result() would raise, so it loads the value. asyncio counts on that."""
        self._ask_for_worker()
        if (failure := super().exception(timeout)) is not None:
            return failure
        try:
            self._value_of(0)
        except Exception as error:
            return error
        return None

    def cancel(self) -> bool:
        """Also stops it if it is running. It does not wait for its processes to end."""
        if not self.done():
            status, _ = run(self._address, "cancel", "--no-wait", self.id, statuses=(0, 1))
            self._settle({"state": "cancelled"} if status == 0 else self._look())
        return self.cancelled()

    def logs(self, rank: int = 0, attempt: int | None = None) -> str:
        """What it has printed so far, by default in its latest attempt."""
        options = [] if attempt is None else ["--attempt", attempt]
        _, text = run(self._address, "logs", self.id, "--rank", rank, *options)
        return text.decode(errors="replace")

    def metrics(self) -> list[dict[str, Any]]:
        """A row for each point that it has reported, with `name`, `step` and `value`."""
        rows = ask(self._address, "metrics", self.id, "--json")
        return [
            {**row, "value": float(row["value"])}
            for row in rows
            if not row["name"].startswith("sys/")
        ]

    def checkpoint(self, best: bool = False) -> Path | None:
        """The folder of its latest checkpoint, or its best, on the queue's host."""
        options = ["--best"] if best else []
        status, path = run(self._address, "checkpoint", self.id, *options, statuses=(0, 1))
        return Path(os.fsdecode(path[:-1])) if status == 0 else None

    def follow(self) -> None:
        """Prints its log until it has ended. This goes through sys.stdout, for a notebook."""
        self._ask_for_worker()
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with contextlib.closing(Process(self._address, ["logs", "-f", self.id])) as process:
            while text := os.read(process.output.fileno(), 1 << 16):
                sys.stdout.write(decoder.decode(text))
                sys.stdout.flush()

    def id_in(self, address: str) -> int:
        if address != self._address:
            raise Error(f"task {self.id} belongs to another queue, {self._address}")
        return self.id

    def _get_snapshot(self) -> tuple[bool, bool, T | None, BaseException | None]:
        """From Python 3.15 on, asyncio calls this in place of result()."""
        if not self.done() or self.cancelled():
            return self.done(), self.cancelled(), None, None
        error = self.exception()
        return True, False, self.result() if error is None else None, error

    def _look(self) -> Row:
        return cast(Row, ask(self._address, "api", "task", self.id))

    def _ask_for_worker(self) -> None:
        """One that was looked up starts a worker only once somebody waits for it."""
        linger, self._linger = self._linger, None
        if linger is not None and not self.done():
            connect(self._address).watcher.watch({self.id: self._settle}, linger)

    def _settle(self, ending: Row | Error) -> None:
        row = {"state": "unknown"} if isinstance(ending, Error) else {"state": "pruned", **ending}
        with self._settling:
            if self._ending or row["state"] not in (*ENDED, "unknown", "pruned"):
                return
            self._ending = row
        if isinstance(ending, Error):
            self.set_exception(ending)
        elif row["state"] == "cancelled":
            super().cancel()
            self.set_running_or_notify_cancel()  # Only that wakes wait() and as_completed().
        elif row["state"] == "succeeded":
            self.set_result(cast(T, None))
        else:
            self.set_exception(self._failure())

    def _failure(self) -> BaseException:
        row = self._ending
        if self.is_function and row["state"] == "failed":
            # There is none if it was killed, or never started.
            with contextlib.suppress(Exception), self._open(row["failed_rank"]) as (file, rented):
                return values.read_exception(file, self.id, row["attempts"], rented)
        how = "failed" if row["state"] == "failed" else f"was {row['state']}"
        why = f": {row['error']}" if row.get("error") else ""
        return TaskFailedError(f"task {self.id} {how}{why}")

    def _value_of(self, rank: int) -> T:
        if not self.is_function:
            return cast(T, self._ending["result"])
        with self._loading:
            if rank not in self._values:
                with self._open(rank) as (file, rented):
                    self._values[rank] = values.read_value(file, self.id, rented)
            return self._values[rank]

    @contextlib.contextmanager
    def _open(self, rank: int) -> Iterator[tuple[IO[bytes], bool]]:
        """Also says whether a rented machine may have written it, perhaps after `jq retry`."""
        if not is_remote(self._address):
            with values.open_value(self._ending["output"], self.id, rank) as file:
                is_later = os.fstat(file.fileno()).st_ctime * 1000 > self._ending["finished_at_ms"]
                yield file, (self._look() if is_later else self._ending)["rented"]
            return
        words = ["api", "read", self.id, values.file_name(rank)]
        with contextlib.closing(Process(self._address, words)) as process:
            row = process.receive()
            try:
                yield process.output, row["rented"]
            except Exception:
                process.output.read()
                if process.wait() != 0:
                    raise process.failure() from None
                raise


def track(
    address: str, ids: Iterable[int], are_functions: bool, linger: float | None
) -> list[Task[Any]]:
    """For tasks that have just been added. An id comes twice if two entries had one key."""
    ids = list(ids)
    tasks: dict[int, Task[Any]] = {task: Task(address, task, are_functions) for task in ids}
    connect(address).watcher.watch({task.id: task._settle for task in tasks.values()}, linger)
    return [tasks[task] for task in ids]


def look_up(address: str, row: Row, linger: float | None) -> Task[Any]:
    is_function = (row["command"] or [])[: len(values.COMMAND)] == values.COMMAND
    task: Task[Any] = Task(address, row["id"], is_function)
    task._linger = linger
    task._settle(row)
    if not task.done():
        connect(address).watcher.watch({task.id: task._settle})
    return task


def cancel_unstarted(address: str, tasks: Iterable[Task[Any]]) -> None:
    ids = [task.id for task in tasks if not task.done()]
    for start in range(0, len(ids), _IDS_IN_A_COMMAND):
        chosen = ids[start : start + _IDS_IN_A_COMMAND]
        run(
            address,
            "cancel",
            "--no-wait",
            "--state",
            "held,waiting,ready",
            *chosen,
            statuses=(0, 1),
        )
