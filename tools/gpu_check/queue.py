"""A real queue and worker, in a folder of their own."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BIN = Path(__file__).resolve().parents[2] / "bin"
PATIENCE = 180


class CheckError(Exception):
    pass


def require(is_true: object, complaint: str) -> None:
    if not is_true:
        raise CheckError(complaint)


def wait_until(condition: Callable[[], object], what: str) -> None:
    give_up = time.monotonic() + PATIENCE
    while not condition():
        require(time.monotonic() < give_up, f"timed out waiting until {what}")
        time.sleep(0.05)


class Queue:
    def __init__(self, folder: Path, libtorch: Path) -> None:
        self.folder = folder
        self.env = {
            **os.environ,
            "JQ_QUEUE": str(folder / "queue.db"),
            "JQ_LIBTORCH": str(libtorch),
        }
        self._worker: subprocess.Popen[bytes] | None = None

    def run(self, program: str, *words: object, check: bool = True) -> str:
        done = subprocess.run(
            [BIN / program, *map(str, words)],
            env=self.env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )
        require(not check or done.returncode == 0, f"{program} {words}: {done.stderr.strip()}")
        return done.stdout

    def json(self, *words: object) -> Any:
        return json.loads(self.run("jobq", *words, "--json", check=False))

    def host(self) -> Any:
        return json.loads(self.run("jq-worker", "--describe"))

    def enqueue(self, *words: object, **params: object) -> int:
        texts = {k: json.dumps(v) if isinstance(v, bool) else v for k, v in params.items()}
        options = [f"--param={name}={text}" for name, text in texts.items()]
        return int(self.run("jobq", "enqueue", *options, *words))

    def log(self, task: int) -> str:
        return self.run("jobq", "logs", task)

    def result(self, task: int) -> Any:
        """Waits for its success. One that has found its GPU unfit would wait for ever."""

        def has_ended() -> bool:
            (row,) = self.json("list", task)
            require(
                row["state"] == "running" or not row["error"] or "stopped" in row["error"],
                f"task {task}: {row['error']}",
            )
            return bool(row["state"] == "succeeded")

        wait_until(has_ended, f"task {task} has succeeded")
        return self.json("list", task)[0]["result"]

    def start_worker(self) -> None:
        command = [str(BIN / "jq-worker"), "--quiet", "--cpus", str(max(os.cpu_count() or 2, 2))]
        self._worker = subprocess.Popen(command, env=self.env, cwd=self.folder)

    def stop_worker(self) -> None:
        if self._worker:
            self._worker.terminate()
            self._worker.wait()
            self._worker = None
