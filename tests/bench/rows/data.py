"""A data set of very many small files, sent to a host that cannot see it, beside rsync."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..bench import Bench, Lines
from ..queues import TRUE, wait_until
from ..shell import require
from ..table import MEGABYTES, SECONDS, Goal, Line, Unmeasured

FILE_BYTES = 1000
IN_A_FOLDER = 1000
CHANGED_EVERY = 1000
OWN_MOUNTS = ("unshare", "--mount")


@contextlib.contextmanager
def ssh_server(folder: Path) -> Iterator[Any]:
    sys.path.append(str(Path(__file__).parents[2] / "e2e"))
    from sshd import Sshd  # type: ignore[import-not-found]

    with Sshd(folder) as server:
        yield server


def name_of(number: int) -> str:
    return f"{number // IN_A_FOLDER}/{number}.jpg"


def write_files(folder: Path, numbers: range) -> None:
    for number in numbers:
        path = folder / name_of(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(FILE_BYTES))


def peak_megabytes(pid: int) -> float:
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes[0]) / 1000


def measure(bench: Bench) -> Lines:
    if subprocess.run([*OWN_MOUNTS, TRUE], stderr=subprocess.DEVNULL).returncode:
        yield Unmeasured("`--data`", "needs root, to hide the folder from a worker")
        return
    count = bench.many_tasks()
    source, theirs = bench.folder(), bench.folder()
    queue = bench.queue()
    hide = ("sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"', source)
    stages = {
        f"`--data`, {count:,} files, first task": range(count),
        "The next task": range(0),
        "The next, after 0.1% have changed": range(0, count, CHANGED_EVERY),
    }
    with ssh_server(bench.folder()) as server:
        queue.environment |= server.env
        far = ("--queue", server.url(queue.path), "--storage", "/nowhere", "--folder", "far")
        rsync = ("rsync", "-a", "-e", f"ssh -F {server.config}")
        with queue.start(*OWN_MOUNTS, *hide, "jq-worker", *far) as worker:
            wait_until(lambda: queue.sql("select 1 from workers"), "the worker has joined")
            for work, changed in stages.items():
                write_files(source, changed)
                os.sync()
                began = time.perf_counter()
                task = queue.enqueue("--data", f"d={source}", "sh", "-c", "echo $JQ_DATA_D")
                subprocess.run(["jq", "wait", str(task)], env=queue.environment, check=True)
                ours = time.perf_counter() - began
                copy = Path(queue.run("jq", "logs", task).strip())
                require(copy != source, "the worker saw the folder itself")
                arrived = sum(len(files) for _, _, files in os.walk(copy))
                require(arrived == count, f"{arrived} of {count} files arrived")
                for name in map(name_of, range(0, count, CHANGED_EVERY)):
                    require((copy / name).read_bytes() == (source / name).read_bytes(), name)
                if not shutil.which("rsync"):
                    yield Line(work, SECONDS, [ours], "needs `rsync`")
                    continue
                began = time.perf_counter()
                subprocess.run([*rsync, f"{server.name}:{source}", theirs], check=True)
                os.sync()
                yield Line(work, SECONDS, [ours], "rsync and sync", [time.perf_counter() - began])
            memory = [peak_megabytes(worker.pid)]
            yield Line(
                "The worker's peak memory", MEGABYTES, memory, goal=Goal(100, relative=False)
            )
