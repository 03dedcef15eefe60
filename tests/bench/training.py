"""What the rows about training share: the data, the jobs' parameters and the PyTorch peer."""

import functools
import gzip
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .bench import Bench, Lines
from .queues import Queue
from .shell import Finished
from .table import Unmeasured

DATA = "fashion-mnist"
PEER = (sys.executable, Path(__file__).with_name("pytorch_peer.py"))


def find_data() -> Path | None:
    """Where `jq-job` finds it without a download."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jobq" / "data"
    folders = [*os.environ.get("JQ_DATA_PATH", "/usr/share/datasets").split(":"), str(cache)]
    found = (Path(folder, DATA).resolve() for folder in folders if folder)
    return next((folder for folder in found if any(folder.glob("train-images-*"))), None)


def trains(work: str) -> Callable[[Callable[[Bench, Path], Lines]], Callable[[Bench], Lines]]:
    """Gives a row the data's folder, or has it say what is missing."""

    def decorate(measure: Callable[[Bench, Path], Lines]) -> Callable[[Bench], Lines]:
        @functools.wraps(measure)
        def checked(bench: Bench) -> Lines:
            if not (bench.programs / "jq-job").exists():
                yield Unmeasured(work, "needs `jq-job` (`./dev build jq-job`)")
            elif data := find_data():
                yield from measure(bench, data)
            else:
                yield Unmeasured(work, "needs Fashion-MNIST (`./dev demo` fetches it)")

        return checked

    return decorate


def unpack(data: Path, folder: Path, train: int = 60_000) -> Path:
    """The first `train` images, and a sixth as many to test on, as in the whole set."""
    for part, count in ("train", train), ("t10k", train // 6):
        for name, header, size in ("images-idx3", 16, 28 * 28), ("labels-idx1", 8, 1):
            plain = data / f"{part}-{name}-ubyte"
            with plain.open("rb") if plain.exists() else gzip.open(f"{plain}.gz") as file:
                head, body = bytearray(file.read(header)), file.read(count * size)
            head[4:8] = count.to_bytes(4)
            (folder / plain.name).write_bytes(head + body)
    return folder


def validating_on_test_set(folder: Path) -> Path:
    """As the peers do. Nothing is then held out, so both sides train on the same images."""
    for name in "images-idx3-ubyte", "labels-idx1-ubyte":
        (folder / f"val-{name}").symlink_to(f"t10k-{name}")
    return folder


def queue_with(bench: Bench, data: Path) -> Queue:
    queue = bench.queue()
    queue.environment["JQ_DATA_PATH"] = str(data.parent)
    return queue


def job(name: str, **params: object) -> list[str]:
    return ["--job", name, *(f"--param={key}={value}" for key, value in params.items())]


def result_of(queue: Queue, task: int) -> Any:
    queue.run("jq", "wait", task)
    return json.loads(queue.run("jq", "result", task))


def peers_result(finished: Finished) -> Any:
    return json.loads(finished.stdout.read_text().splitlines()[-1])
