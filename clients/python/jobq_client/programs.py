"""Runs the program `jobq`, which makes every decision about the queue."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, cast

from jobq_client.errors import Error

log = logging.getLogger("jobq")


@functools.lru_cache(maxsize=None)
def _program() -> str:
    """The one that was installed with this package, as its folder may not be on PATH."""
    folders = [str(folder / "bin") for folder in list(Path(__file__).parents)[1:5]]
    found = shutil.which("jobq", path=os.pathsep.join(folders)) or shutil.which("jobq")
    if found is None:
        raise Error("cannot find the program 'jobq'; install jobq's wheel, or add it to PATH")
    return os.path.abspath(found)


def _messages(stderr: bytes) -> str:
    return re.sub(r"(?m)^jobq: (error: |warning: )?", "", stderr.decode(errors="replace")).strip()


class Process:
    """A `jobq` with pipes to both its ends. Ctrl-C does not reach it; the end of its input does."""

    def __init__(
        self,
        address: str,
        words: Sequence[object],
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
    ) -> None:
        self._errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - close() does that.
        self._errors_read = 0
        self._process = subprocess.Popen(
            [_program(), "--queue", address, *map(str, words)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=env,
            cwd=cwd,
            start_new_session=True,
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self.output = cast(IO[bytes], self._process.stdout)

    def send(self, line: bytes) -> None:
        """If it has died, its reader finds out."""
        with contextlib.suppress(BrokenPipeError, ValueError):
            self._input.write(line + b"\n")
            self._input.flush()

    def receive(self) -> Any:
        """The next line of JSON. Raises Error with its last words if it has exited."""
        line = self.output.readline()
        if not line.endswith(b"\n"):
            raise self.failure()
        self.pass_on_warnings()
        return json.loads(line)

    def end_input(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._input.close()

    def wait(self) -> int:
        return self._process.wait()

    def failure(self) -> Error:
        status = self.wait()
        return Error(self._new_messages() or f"jobq exited with status {status}")

    def pass_on_warnings(self) -> None:
        if text := self._new_messages():
            log.warning("jobq: %s", text)

    def _new_messages(self) -> str:
        text = os.pread(self._errors.fileno(), 1 << 16, self._errors_read)
        self._errors_read += len(text)
        return _messages(text) if text else ""

    def leave_to_parent(self) -> None:
        """In a forked child, whose copies of the pipes would keep the process from ending."""
        for pipe in (self._input, self.output):
            cast(Any, pipe).raw.close()  # The buffer's lock may be held by a thread that is gone.

    def close(self) -> None:
        self._process.terminate()
        self.end_input()
        self.output.close()
        self._errors.close()
        self.wait()


def run(address: str, *words: object, statuses: Sequence[int] = (0,)) -> tuple[int, bytes]:
    """The exit status and the output of a command. Raises Error for any other status."""
    with contextlib.closing(Process(address, words)) as process:
        output = process.output.read()
        if process.wait() not in statuses:
            raise process.failure()
        return process.wait(), output


def ask(address: str, *words: object) -> Any:
    return json.loads(run(address, *words)[1])
