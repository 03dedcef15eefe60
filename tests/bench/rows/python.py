"""The Python client. Each figure includes starting its connection to the queue, but not Python."""

import shutil
import sys
from pathlib import Path

from ..bench import Bench, Lines
from ..queues import TRUE, Queue, behind_a_task
from ..shell import require
from ..table import MILLISECONDS, PER_SECOND, Goal, Line

SCRIPT = Path(__file__).parents[1] / "python_user.py"


def measure(bench: Bench) -> Lines:
    def seconds_each(queue: Queue, work: str, count: int) -> float:
        shutil.copy(SCRIPT, queue.folder)
        return float(queue.run(sys.executable, SCRIPT.name, work, count).split()[-1])

    def round_trip() -> float:
        queue, count = bench.queue_for_python(), bench.size(100, 10)
        with queue.serving():
            seconds = seconds_each(queue, "jobq", count)
        queue.require_succeeded(count)
        return 1000 * seconds

    ours, theirs = bench.alternate(
        round_trip,
        lambda: 1000 * seconds_each(bench.queue_for_python(), "submitit", bench.size(3, 1)),
    )
    work = "`submit(...).result()` of a trivial function"
    yield Line(work, MILLISECONDS, ours, "submitit's local executor", theirs, Goal(50, 10, False))

    calls = bench.size(300, 50)  # As in the row `enqueue`. task-spooler slows as it fills.

    def enqueue() -> float:
        queue = bench.queue_for_python()
        return behind_a_task(queue, calls, lambda: 1000 * seconds_each(queue, "enqueue", calls))

    def spooler() -> float:
        queue = bench.spooler()
        return behind_a_task(
            queue, calls, lambda: queue.milliseconds_each(calls, *queue.enqueue_words, TRUE)
        )

    work = "One `Queue.enqueue`, beside a busy worker"
    yield from bench.beside_spooler({work: enqueue}, spooler, MILLISECONDS, Goal(1.6, 0.5))

    items = bench.size(10_000, 500)

    def map_over() -> float:
        queue = bench.queue_for_python()
        seconds = seconds_each(queue, "map", items)
        require(queue.count() == items, "some items have no task")
        return 1 / seconds

    work = f"`map` over {items:,} items, to the last id"
    (rates,) = bench.alternate(map_over)
    yield Line(work, PER_SECOND, rates, goal=Goal(5000, 20_000, False))
