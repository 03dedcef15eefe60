"""The time until a search of `mlp` on Fashion-MNIST is as accurate as a full grid's best."""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from ..bench import Bench, Lines
from ..queues import SLOTS
from ..shell import require
from ..sweeps import OPTUNA, run_peer, start_sweep
from ..table import SECONDS, Goal, Line
from ..training import job, result_of, trains, unpack, validating_on_test_set

LONGEST = 40  # Seconds, at which a search that has not got there is counted.
BATCH = 100
EPOCHS = 9
RUNGS = (1, 3)
RATES = (1e-5, 1e-1)
WEIGHT_DECAYS = (1e-3, 1.0)
DROPOUTS = (0.0, 0.6)
WIDTHS = (32, 64, 128, 256)

SPACE = {
    "lr": f"log{RATES}",
    "weight_decay": f"log{WEIGHT_DECAYS}",
    "dropout": f"uniform{DROPOUTS}",
    "width": f"choice{WIDTHS}",
}
GRID = {
    "lr": "choice(1e-5,1e-4,1e-3,1e-2,1e-1)",
    "weight_decay": "choice(0.01,0.1)",
    "dropout": "choice(0.15,0.45)",
    "width": SPACE["width"],
}


def seconds_since(began: float, reached: float | None) -> float:
    return LONGEST if reached is None else min(reached - began, LONGEST)


@trains("An `mlp` sweep to a full grid's best accuracy")
def measure(bench: Bench, data: Path) -> Lines:
    images = bench.size(12_000, 600)
    part = validating_on_test_set(unpack(data, bench.folder(), images))
    train = job("train", model="mlp", data=part, optimizer="adamw", epochs=EPOCHS, batch_size=BATCH)
    common = ("--goal=val_accuracy:max", f"--parallel={SLOTS}", *train)

    queue = bench.queue()
    grid = start_sweep(queue, GRID, "--sampler=grid", *common, *["--trials=12"] * bench.quick)
    grid_seconds = queue.drain()
    best = result_of(queue, grid)
    # Half an image less, so that rounding cannot hide a tie.
    target = best["score"] - 0.5 / (images // 6)

    def jobq(seeds: Iterator[int]) -> float:
        queue = bench.queue()
        rungs = ",".join(str(epoch * images // BATCH) for epoch in RUNGS)
        ending = (f"--target={target}", f"--time-budget={LONGEST}s")
        began = time.time()
        sweep = start_sweep(
            queue, SPACE, f"--rungs={rungs}", f"--seed={next(seeds)}", *ending, *common
        )
        queue.drain()
        queue.run("jq", "wait", sweep)
        reached = queue.value(
            """select (julianday(min(finished_at)) - julianday('1970-01-01')) * 86400 from tasks
            where state = 'succeeded' and json_extract(result, '$.val_accuracy') >= ?""",
            target,
        )
        return seconds_since(began, reached)

    def optuna(seeds: Iterator[int]) -> float:
        began = time.time()
        reached = run_peer(bench, "optuna_mlp_peer", part, next(seeds), target, LONGEST)
        return seconds_since(began, reached)

    ours, theirs = bench.alternate(
        partial(jobq, itertools.count(1)), partial(optuna, itertools.count(1)), rounds=5
    )
    require(median(ours) < LONGEST, f"most sweeps did not reach {target:.1%} in time: {ours}")
    work = f"An `mlp` sweep to an accuracy of {best['score']:.1%}, median of {len(ours)} seeds"
    # The sides' seeds have nothing in common, so the medians are compared.
    yield Line(work, SECONDS, [median(ours)], OPTUNA, [median(theirs)], Goal(1, 0.5))
    peer = f"a full grid of {best['trials']['added']}"
    yield Line("The same", SECONDS, [median(ours)], peer, [grid_seconds], Goal(1, 0.5))
    yield Line(f"Its spread; {LONGEST} s means never", SECONDS, ours, OPTUNA, theirs)
