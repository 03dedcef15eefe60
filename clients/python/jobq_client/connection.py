"""The two processes that stay open for a queue: one adds tasks, and one says when they end."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Callable, Dict

from jobq_client.errors import Error
from jobq_client.programs import Process, log

Row = Dict[str, Any]
OnEnd = Callable[["Row | Error"], None]

_CUT_OFF = 255
_SECONDS_BETWEEN_TRIES = 2


def is_remote(address: str) -> bool:
    return address.startswith("ssh://")


class Enqueuer:
    def __init__(self, address: str) -> None:
        self._address = address
        self._lock = threading.Lock()
        self.process: Process | None = None
        self._origin: object = None

    def enqueue(self, entries: bytes) -> list[int]:
        """Returns once the tasks are on disk."""
        try:
            return (
                self._enqueue_remotely(entries)
                if is_remote(self._address)
                else self._enqueue(entries)
            )
        except Error as error:
            raise Error(re.sub(r"^line 1(: |, )", "", str(error))) from None

    def _enqueue(self, entries: bytes) -> list[int]:
        with self._lock:
            # Its folder, variables and umask become the tasks', so they must be up to date.
            origin = os.getcwd(), _variables(), _umask()
            if self.process is None or origin != self._origin:
                self._close()
                self.process, self._origin = self._start("api", "enqueue"), origin
            try:
                self.process.send(entries)
                return list(self.process.receive())
            except BaseException:
                self._close()
                raise

    def _enqueue_remotely(self, entries: bytes) -> list[int]:
        """Only this command sends the files that the entries name."""
        with contextlib.closing(self._start("enqueue", "--from", "-")) as process:
            process.send(entries)
            process.end_input()
            ids = process.output.read().split()
            if process.wait() != 0:
                raise process.failure()
            process.pass_on_warnings()
            return list(map(int, ids))

    def _start(self, *words: str) -> Process:
        return Process(self._address, words, {**os.environ, "JQ_PYTHON": sys.executable})

    def _close(self) -> None:
        if self.process:
            self.process.close()
        self.process = None


def _variables() -> dict[bytes, bytes]:
    return dict(os.environb)


def _umask() -> bytes:
    """os.umask() could tell it only by changing it under other threads."""
    return Path("/proc/self/status").read_bytes().partition(b"Umask:")[2][:5]


class Watcher:
    """The callbacks run in a thread of its own."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._lock = threading.Lock()
        self._waiting: dict[int, list[OnEnd]] = {}
        self.process: Process | None = None

    def watch(self, callbacks: Mapping[int, OnEnd], linger: float | None = None) -> None:
        """With `linger`, a worker is started if the tasks need one."""
        with self._lock:
            for task, callback in callbacks.items():
                self._waiting.setdefault(task, []).append(callback)
            process = self.process or self._start()
        request = {"tasks": list(callbacks), **({} if linger is None else {"linger": linger})}
        process.send(json.dumps(request).encode())

    def _start(self) -> Process:
        # A worker that it starts would keep any other folder from being unmounted.
        self.process = Process(self._address, ["api", "watch"], cwd="/")
        # A callback that adds tasks may block on the process, so another thread must read from it.
        rows: SimpleQueue[Row | Error] = SimpleQueue()
        for work in (self._read, self._deliver):
            threading.Thread(
                target=work, args=[self.process, rows], name="jobq", daemon=True
            ).start()
        return self.process

    def _read(self, process: Process, rows: SimpleQueue[Row | Error]) -> None:
        try:
            while True:
                rows.put(process.receive())
        except Error as error:
            rows.put(error)

    def _deliver(self, process: Process, rows: SimpleQueue[Row | Error]) -> None:
        while not isinstance(row := rows.get(), Error):
            if "warning" in row:
                log.warning("jobq: %s", row["warning"])
            else:
                self._end(row["id"], row)
        self._recover(process, row)

    def _end(self, task: int, ending: Row | Error) -> None:
        with self._lock:
            callbacks = self._waiting.pop(task, [])
        for callback in callbacks:
            callback(ending)

    def _recover(self, process: Process, error: Error) -> None:
        """A cut line or a killed process says nothing about the tasks, which go on."""
        is_passing = process.wait() == _CUT_OFF or process.wait() < 0
        if is_passing and self._waiting:
            log.warning("jobq: %s; trying again", error)
            time.sleep(_SECONDS_BETWEEN_TRIES)
        with self._lock:
            tasks = list(self._waiting)
            self.process = successor = self._start() if is_passing and tasks else None
        process.close()
        if successor:
            successor.send(json.dumps({"tasks": tasks}).encode())
        else:
            for task in tasks:
                self._end(task, error)


class Connection:
    """Each queue has one in a process, however many Queue objects name it."""

    def __init__(self, address: str) -> None:
        self.enqueuer = Enqueuer(address)
        self.watcher = Watcher(address)


_connections: dict[str, Connection] = {}


def connect(address: str) -> Connection:
    return _connections.get(address) or _connections.setdefault(address, Connection(address))


def _leave_to_parent() -> None:
    for connection in _connections.values():
        for process in (connection.enqueuer.process, connection.watcher.process):
            if process:
                process.leave_to_parent()
    _connections.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
