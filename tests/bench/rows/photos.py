"""An epoch on a folder of JPEG files, with random crops and flips, validation and a checkpoint."""

import sys
from functools import partial
from pathlib import Path

from ..bench import Bench, Lines
from ..queues import SLOTS
from ..shell import require
from ..table import PER_SECOND, Goal, Line, Unmeasured
from ..training import job, result_of

PEER = (sys.executable, "-m", "bench.photos_peer")
BATCH = 32
WORKS = {
    "small": "A folder of photographs, and a model that costs less than they do: images",
    "resnet18": "The same with `resnet18`",
}


def jobq(bench: Bench, data: Path, model: str, steps: int) -> float:
    queue = bench.queue()
    file = data.parent / "small.pt"
    params = {"data": data, "model": file if model == "small" else model, "resize": 224}
    task = queue.enqueue("--cpus", SLOTS, *job("train", batch_size=BATCH, steps=steps, **params))
    queue.drain()
    queue.require_succeeded(1)
    result = result_of(queue, task)
    require(result["steps"] == steps, f"it should have taken {steps} steps: {result}")
    return float(result["samples_per_second"])


def run_peer(bench: Bench, *words: object) -> str:
    shell = bench.shell()
    paths = [str(Path(__file__).parents[2]), shell.environment.get("PYTHONPATH", "")]
    shell.environment["PYTHONPATH"] = ":".join(filter(None, paths))
    shell.environment["OMP_NUM_THREADS"] = str(SLOTS)
    return shell.run(*PEER, *words)


def pytorch(bench: Bench, data: Path, model: str, steps: int) -> float:
    return float(run_peer(bench, "train", data, model, BATCH, steps))


def measure(bench: Bench) -> Lines:
    if not (bench.programs / "jq-job").exists():
        yield Unmeasured(WORKS["small"], "needs `jq-job` (`./dev build jq-job`)")
        return
    lengths = {"small": bench.size(60, 4), "resnet18": bench.size(10, 1)}
    data = bench.folder() / "photos"
    run_peer(bench, "prepare", data, BATCH * lengths["small"], BATCH)
    for model, steps in lengths.items():
        ways = (partial(way, bench, data, model, steps) for way in (jobq, pytorch))
        ours, theirs = bench.alternate(*ways, rounds=3)
        peer = "a `DataLoader` with two workers"
        yield Line(WORKS[model], PER_SECOND, ours, peer, theirs, Goal(1.2, 2))
