"""An epoch of `cnn` on part of Fashion-MNIST, with its test and its checkpoint."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean

from ..bench import Bench, Lines
from ..machine import has_bfloat16
from ..queues import SLOTS
from ..shell import require
from ..table import PER_SECOND, PERCENT, SECONDS, Goal, Line, Unit, Unmeasured
from ..training import PEER, job, peers_result, result_of, trains, unpack

WORK = "`cnn`, batch 64, float32: images"
WITH_AMP = "The same with `amp`"
EAGER = "eager PyTorch"
BATCH = 64


@dataclass(frozen=True)
class Epoch:
    speed: float
    accuracy: float
    seconds_in_all: float


@trains(WORK)
def measure(bench: Bench, data: Path) -> Lines:
    steps = bench.size(200, 40)
    part = unpack(data, bench.folder(), steps * BATCH)

    def jobq(seeds: Iterator[int], amp: str) -> Epoch:
        queue = bench.queue()
        setting = {"batch_size": BATCH, "validation": 0, "seed": next(seeds), "amp": amp}
        train = job("train", model="cnn", data=part, **setting)
        task = queue.enqueue("--cpus", SLOTS, *train)
        seconds = queue.drain()
        queue.require_succeeded(1)
        result = result_of(queue, task)
        require(result["steps"] == steps, f"it should have taken {steps} steps: {result}")
        return Epoch(result["samples_per_second"], 100 * result["accuracy"], seconds)

    def pytorch(seeds: Iterator[int]) -> Epoch:
        shell = bench.shell()
        shell.environment["OMP_NUM_THREADS"] = str(SLOTS)
        finished = shell.time(*PEER, "cnn", part, next(seeds))
        result = peers_result(finished)
        return Epoch(result["samples_per_second"], 100 * result["accuracy"], finished.seconds)

    def compare(work: str, ours: list[Epoch], goal: Goal) -> Lines:
        def line(work: str, field: str, unit: Unit, goal: Goal | None = None) -> Line:
            mine, peers = ([getattr(epoch, field) for epoch in side] for side in (ours, theirs))
            return Line(work, unit, mine, EAGER, peers, goal)

        accuracy = line("Its test accuracy", "accuracy", PERCENT)
        # So short a run differs by some points from seed to seed.
        require(mean(accuracy.ratios()) > 0.8, f"it learns less than PyTorch: {accuracy}")
        yield line(work, "speed", PER_SECOND, goal)
        yield accuracy
        yield line("Its whole run, start-up included", "seconds_in_all", SECONDS)

    amps = ["false", "true"] if has_bfloat16() else ["false"]
    theirs, plain, *mixed = bench.alternate(
        partial(pytorch, itertools.count(1)),
        *(partial(jobq, itertools.count(1), amp) for amp in amps),
        rounds=3,
    )
    yield from compare(WORK, plain, Goal(1.6, 3))
    if mixed:
        yield from compare(WITH_AMP, mixed[0], Goal(2.5, 5))
    else:
        yield Unmeasured(WITH_AMP, "needs a CPU with `avx512_bf16` or `amx_bf16`", Goal(2.5, 5))
