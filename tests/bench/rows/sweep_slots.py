"""How much of the slots' time a sweep gives to trials, and how soon it stops a hopeless one."""

import sys
import time
from functools import partial
from statistics import median

from ..bench import Bench, Lines
from ..queues import SLOTS
from ..shell import require
from ..sweeps import start_sweep
from ..table import MILLISECONDS, Goal, Line, Unit

SLEEPER = """sleep "$1" && echo '{"result": {"loss": '"$1"'}}' >> "$JQ_EVENTS"
"""

# Each is worse than those before it, so all but the first are stopped.
HOPELESS = """
import signal, sys, time
import jobq

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
began = time.perf_counter()
jobq.report({"loss": int(sys.argv[1])}, 1)
if sys.argv[1] != "0":
    signal.sigwait([signal.SIGTERM])
    with open("delays", "a") as delays:
        print(time.perf_counter() - began, file=delays)
    sys.exit(128 + signal.SIGTERM)
"""


def share_in_trials(bench: Bench, trials: int, parallel: int) -> float:
    """Only a trial's sleep counts, so the start of its processes is lost time too."""
    queue = bench.queue()
    (queue.folder / "trial.sh").write_text(SLEEPER)
    options = ("--goal=loss:min", f"--trials={trials}", f"--parallel={parallel}", "--seed=1")
    with queue.serving():
        began = time.perf_counter()
        sweep = start_sweep(queue, {"t": "uniform(0.9,1.1)"}, *options, "sh", "trial.sh", "{t}")
        queue.run("jq", "wait", sweep)
        seconds = time.perf_counter() - began
    queue.require_succeeded(trials, first=sweep + 1)
    slept = queue.value("select sum(json_extract(params, '$.t')) from tasks where id > ?", sweep)
    return float(100 * slept / (SLOTS * seconds))


def stop_delays(bench: Bench, count: int) -> list[float]:
    queue = bench.queue()
    (queue.folder / "trial.py").write_text(HOPELESS)
    options = ("--goal=loss:min", "--sampler=grid", "--rungs=1", "--parallel=1")
    with queue.serving():
        command = (sys.executable, "trial.py", "{n}")
        queue.run("jq", "wait", start_sweep(queue, {"n": f"int(0,{count})"}, *options, *command))
    delays = [1000 * float(line) for line in (queue.folder / "delays").read_text().split()]
    require(len(delays) == count, f"{len(delays)} of {count} hopeless trials were stopped")
    return delays


def measure(bench: Bench) -> Lines:
    trials, stops = bench.size(200, 4), bench.size(100, 3)
    # With no more trials unfinished than there are slots, a slot waits for each decision.
    parallels = (SLOTS, 2 * SLOTS)
    ways = (partial(share_in_trials, bench, trials, parallel) for parallel in parallels)
    for parallel, shares in zip(parallels, bench.alternate(*ways, rounds=1), strict=True):
        work = f"Slot time in {trials} trials of about a second, with `--parallel {parallel}`"
        yield Line(work, Unit("%", more_is_better=True), shares, goal=Goal(90, 98, relative=False))

    [rounds] = bench.alternate(partial(stop_delays, bench, stops), rounds=3)
    goal = Goal(100, relative=False)
    work = "From a hopeless report to its SIGTERM"
    yield Line(work, MILLISECONDS, [median(delays) for delays in rounds], goal=goal)
    yield Line(f"The slowest of {stops}", MILLISECONDS, [max(each) for each in rounds], goal=goal)
