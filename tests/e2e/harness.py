"""Drives the built programs as a user's script would."""

import contextlib
import importlib.util
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("JOBQ_BUILD", ROOT / "build")) / "bin"

# Only a failing test waits this long.
DEADLINE = 90

# Bound and never listened on: it refuses every connection, and nothing else can take its port.
_closed_port = socket.socket()
_closed_port.bind(("127.0.0.1", 0))
NOWHERE = f"http://127.0.0.1:{_closed_port.getsockname()[1]}"

# No test can rent a real machine. These keys hide those in the developer's home folder too.
NO_CLOUDS = {
    "VAST_URL": NOWHERE,
    "VAST_API_KEY": "not-a-vast-key",
    "RUNPOD_URL": NOWHERE,
    "RUNPOD_API_KEY": "not-a-runpod-key",
}
# No test can reach a package index either. Most use the LibTorch that ./dev has fetched.
TORCH = Path(importlib.util.find_spec("torch").origin).parent
NO_INDEX = {"UV_DEFAULT_INDEX": NOWHERE, "PIP_INDEX_URL": NOWHERE, "UV_PYTHON_DOWNLOADS": "never"}
# A host that has these is sent neither.
OWN_LIBTORCH = {**NO_INDEX, "JQ_LIBTORCH": str(TORCH), "JQ_UV": str(BIN.parent / "share/jobq/uv")}
WITH_CLIENT = {"PYTHONPATH": f"{BIN.parent}/share/jobq/python:{os.environ.get('PYTHONPATH', '')}"}
_NOT_INHERITED = ("JQ_", "CUDA_", "OMP_", "VAST_", "RUNPOD_", "CONTAINER_")


def wait_until(condition, what, deadline=DEADLINE):
    """Returns the first true value of `condition()`."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < deadline, f"timed out waiting until {what}"
        # Looking takes CPU time from the tests beside this one, so a long wait looks less often.
        time.sleep(min(0.01 + waited / 20, 0.1))
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def until_exists(path):
    """A shell command that blocks until the test creates `path`."""
    return f"until [ -e '{path}' ]; do sleep 0.05; done"


class Queue:
    """A queue in a folder of its own, which is also where commands run."""

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "state" / "queue.db"
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)},
            **NO_CLOUDS,
            **OWN_LIBTORCH,
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "JQ_QUEUE": str(self.path),
            "JQ_LOCK_DIR": str(folder / "locks"),
            "XDG_CONFIG_HOME": str(folder / "config"),
            "GIT_CEILING_DIRECTORIES": str(folder.parent),
        }
        self._processes = []

    def run(self, *command, code=0, env=None, cwd=None, text=True, **options):
        """Runs a program to its end, and checks its exit status unless `code` is None."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            [str(word) for word in command],
            env={**self.env, **(env or {})},
            cwd=cwd or self.folder,
            capture_output=True,
            text=text,
            timeout=options.pop("timeout", DEADLINE),
            check=False,
            **options,
        )
        assert code is None or done.returncode == code, f"{command}: {done}"
        return done

    def start(self, *command, env=None, **options):
        """Starts a program that is killed, at the latest, when the test ends."""
        options.setdefault("stdin", subprocess.DEVNULL)
        process = subprocess.Popen(
            [str(word) for word in command],
            env={**self.env, **(env or {})},
            cwd=self.folder,
            **options,
        )
        self._processes.append(process)
        return process

    def jq(self, *args, **options):
        return self.run("jq", *args, **options)

    def json(self, *args):
        return json.loads(self.jq(*args, "--json").stdout)

    def enqueue(self, *args, **options):
        """The id of the one task that this adds."""
        return int(self.jq("enqueue", *args, **options).stdout)

    def shell(self, script, *args, **options):
        return self.enqueue(*args, "--", "sh", "-c", script, **options)

    def worker(self, *args, **options):
        """Starts a worker, and returns once the queue knows it."""
        process = self.start("jq-worker", *args, **options)

        def joined():
            with contextlib.suppress(sqlite3.OperationalError):  # The queue may not exist yet.
                return self.sql("select 1 from workers where pid = ?", process.pid)
            return False

        wait_until(lambda: joined() or process.poll() is not None, "the worker has joined")
        return process

    def work(self, *args, **options):
        """Runs a worker until it is idle."""
        return self.run("jq-worker", "--until-idle", *args, **options)

    def freeze(self, worker):
        """Stops a worker outside a transaction, where it would lock the queue for everyone."""
        with contextlib.closing(sqlite3.connect(self.path, timeout=DEADLINE)) as lock:
            lock.execute("begin immediate")
            worker.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, worker.pid, os.WSTOPPED)

    def sql(self, query, *values):
        address = f"{self.path.as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=DEADLINE)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(query, values)]

    def column(self, query, *values):
        return [next(iter(row.values())) for row in self.sql(query, *values)]

    def task(self, task):
        return self.sql("select * from tasks where id = ?", task)[0]

    def state(self, task):
        return self.task(task)["state"]

    def outcomes(self, task):
        return self.column("select outcome from attempts where task = ? order by attempt", task)

    def log(self, task):
        return self.jq("logs", task).stdout

    def await_state(self, task, state):
        wait_until(lambda: self.state(task) == state, f"task {task} is {state}")

    def await_file(self, name):
        """The text of a file in the test's folder, once it ends in a newline."""
        path = self.folder / name
        wait_until(lambda: path.exists() and path.read_text().endswith("\n"), f"{name} is written")
        return path.read_text().strip()

    def python(self, script, *args, name="script.py", **options):
        """Runs a user's script that imports jobq, and returns what it printed."""
        (self.folder / name).write_text(textwrap.dedent(script))
        env = {**WITH_CLIENT, **options.pop("env", {})}
        return self.run(sys.executable, name, *args, env=env, **options).stdout

    def close(self):
        self._stop_automatic_workers()
        for process in self._processes:
            process.send_signal(signal.SIGKILL)
            process.wait()
            for pipe in (process.stdin, process.stdout, process.stderr):
                if pipe:
                    pipe.close()

    def _stop_automatic_workers(self):
        """Those that the Python client has started for this queue."""
        if not Path(f"{self.path}.local/worker.lock").exists():
            return
        for pid in self.column("select pid from workers where state in ('live', 'draining')"):
            with contextlib.suppress(OSError):
                if (
                    os.fsencode(self.path) + b"\0--linger"
                    in Path(f"/proc/{pid}/cmdline").read_bytes()
                ):
                    os.kill(pid, signal.SIGKILL)
