"""A task that imports PyTorch and takes one step, from its enqueue until its end is known."""

import sys
import time
from pathlib import Path
from statistics import median

from ..bench import Bench, Lines
from ..table import SECONDS, Goal, Line

STEP = (sys.executable, Path(__file__).parents[1] / "preload_peer.py")
PAUSE = 0.05  # The peer's too.
BESIDE_COLD = Goal(0.0666)  # A fifteenth.
BESIDE_FORKSERVER = Goal(None, 1.2)


def measure(bench: Bench) -> Lines:
    count = bench.size(15, 3)

    def commands(count: int, *options: str) -> list[float]:
        queue, seconds = bench.queue(), []
        with queue.serving():
            for _ in range(count):
                time.sleep(PAUSE)
                began = time.perf_counter()
                queue.run("jq", "wait", queue.enqueue(*options, "--", *STEP))
                seconds.append(time.perf_counter() - began)
        queue.require_succeeded(count)
        return seconds

    def forkserver() -> float:
        shell = bench.shell()
        shell.environment["OMP_NUM_THREADS"] = "1"  # As in a task.
        return float(shell.run(*STEP, "forkserver", count))

    def functions() -> float:
        queue = bench.queue_for_python()
        with queue.serving():
            seconds = float(queue.run(*STEP, "task", count))
        queue.require_succeeded(1 + count)
        return seconds

    command, function, cold, peer = bench.alternate(
        lambda: median(commands(1 + count, "--preload", "torch")[1:]),
        functions,
        lambda: commands(1)[0],
        forkserver,
        rounds=5,
    )
    for work, ours in (
        ("A `--preload torch` command that takes one step", command),
        ("A `@jobq.task` function that imports torch and takes one step", function),
    ):
        yield Line(work, SECONDS, ours, "a cold start", cold, BESIDE_COLD)
        yield Line("The same", SECONDS, ours, "a `forkserver`", peer, BESIDE_FORKSERVER)
