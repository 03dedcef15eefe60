"""jobq and task-spooler, with the same face where the rows treat them alike."""

import contextlib
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .shell import DEADLINE, Bell, Process, Shell, require

SLOTS = 2
TRUE = "/bin/true"


def wait_until[Value](condition: Callable[[], Value], what: str) -> Value:
    """It polls, so it is for use while no clock runs."""
    give_up = time.monotonic() + DEADLINE
    while not (value := condition()):
        require(time.monotonic() < give_up, f"timed out waiting until {what}")
        time.sleep(0.02)
    return value


class Queue(Shell):
    """A new jobq queue, with every setting at its default."""

    enqueue_words = ("jq", "enqueue", "--")

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self.path = folder / "state" / "queue.db"
        own = {"JQ_QUEUE": str(self.path), "JQ_LOCK_DIR": str(folder / "locks")}
        super().__init__(folder, {**environment, **own})
        self.run("jq", "init")

    def enqueue(self, *words: object) -> int:
        """The id of the last task that this adds."""
        return int(self.run("jq", "enqueue", *words).split()[-1])

    def drain(self) -> float:
        """Seconds from the start of a worker until it has exited for lack of work."""
        return self.time("jq-worker", "--cpus", SLOTS, "--until-idle").seconds

    @contextlib.contextmanager
    def serving(self, slots: int = SLOTS) -> Iterator[Process]:
        """A worker that has joined."""
        with self.start("jq-worker", "--cpus", slots) as worker:

            def joined() -> list[Any]:
                worker.require_running()
                return self.sql("select 1 from workers where pid = ?", worker.pid)

            wait_until(joined, "the worker has joined")
            yield worker

    def sql(self, query: str, *values: object) -> list[Any]:
        address = f"{self.path.as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=DEADLINE)) as database:
            return database.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        return self.sql(query, *values)[0][0]

    def settle(self) -> None:
        self.run("jq", "wait", "--all")

    def count(self) -> int:
        return int(self.value("select count(*) from tasks"))

    def newest(self) -> int:
        return int(self.value("select id from tasks order by id desc limit 1"))

    def require_succeeded(self, count: int, first: int = 1) -> None:
        """The tasks from `first` on are `count`, and each succeeded at its first attempt."""
        found = self.sql(
            "select state, attempts, count(*) from tasks where id >= ? group by 1, 2", first
        )
        require(found == [("succeeded", 1, count)], f"{count} tasks should have succeeded: {found}")


class Spooler(Shell):
    """A task-spooler of its own. Like jobq, it keeps each task's output in a file."""

    name = "task-spooler"
    missing = "needs `tsp` (`apt-get install task-spooler`)"
    enqueue_words = ("tsp",)

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        own = {"TS_SOCKET": "./socket", "TMPDIR": str(folder)}  # A socket's path must be short.
        super().__init__(folder, {**environment, **own})

    @staticmethod
    def installed() -> bool:
        return shutil.which("tsp") is not None

    @contextlib.contextmanager
    def serving(self, slots: int = SLOTS) -> Iterator[None]:
        self.run("tsp", "-S", slots)
        try:
            yield
        finally:
            self.run("tsp", "-K")

    def _tasks(self) -> list[list[str]]:
        """The id, state, output file and exit status of each, and more."""
        return [line.split() for line in self.run("tsp", "-l").splitlines()[1:]]

    def settle(self) -> None:
        wait_until(lambda: all(task[1] == "finished" for task in self._tasks()), "tsp is idle")

    def count(self) -> int:
        return len(self._tasks())

    def require_succeeded(self, count: int) -> None:
        found = sum(task[1] == "finished" and task[3] == "0" for task in self._tasks())
        require(found == count, f"{found} of task-spooler's {count} tasks succeeded")


@contextlib.contextmanager
def blocked(queue: Queue | Spooler) -> Iterator[Bell]:
    """Has the queue's first task run until the bell is rung, or closed."""
    with (
        contextlib.closing(Bell(queue.folder / "running")) as running,
        contextlib.closing(Bell(queue.folder / "go")) as go,
    ):
        queue.run(*queue.enqueue_words, "sh", "-c", f"{running.ring_script}; {go.wait_script}")
        running.wait()
        yield go


def behind_a_task(queue: Queue | Spooler, count: int, enqueue: Callable[[], float]) -> float:
    """Adds `count` tasks while the only slot is taken, and then lets them all run."""
    with queue.serving(slots=1), blocked(queue) as go:
        figure = enqueue()
        go.ring()
        queue.settle()
        queue.require_succeeded(1 + count)
    return figure
