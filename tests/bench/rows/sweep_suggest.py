"""The time to choose a trial's six parameters after many trials have succeeded."""

import json
import random
from statistics import median

from ..bench import Bench, Lines
from ..curves import PROBLEMS
from ..sweeps import OPTUNA, DrivenSweep, run_peer, space_of, start_sweep
from ..table import MILLISECONDS, Goal, Line

NAME = "Hartmann-6"
PROBLEM = PROBLEMS[NAME]
TRIAL = """echo '{"metrics": {"loss": '"$1"'}, "step": 1}' >> "$JQ_EVENTS"
"""


def measure(bench: Bench) -> Lines:
    trials, count = bench.size(2000, 50), bench.size(20, 3)
    draw = random.Random(1)
    history = [{name: round(draw.random(), 3) for name in PROBLEM.ranges()} for _ in range(trials)]
    history_file = bench.folder() / "history.json"
    history_file.write_text(json.dumps(history))

    def program() -> float:
        sweep, seconds = DrivenSweep(bench.shell(), PROBLEM, seed=1, rungs=[]), []
        for params in history:
            sweep.add(params)
            sweep.finish(PROBLEM.distance([*params.values()]))
        for _ in range(count):
            sweep.finish(PROBLEM.distance(sweep.begin()))
            seconds.append(sweep.seconds)
        return 1000 * median(seconds)

    def optuna() -> float:
        seconds: list[float] = run_peer(bench, "optuna_peer", "ask", NAME, history_file, count)
        return 1000 * median(seconds)

    def whole_wake() -> float:
        queue = bench.queue()
        (queue.folder / "trial.sh").write_text(TRIAL)
        options = ("--goal=loss:min", f"--trials={trials}", f"--parallel={trials}", "--seed=1")
        with queue.serving():
            sweep = start_sweep(queue, space_of(PROBLEM), *options, "sh", "trial.sh", "{x0}")
            queue.run("jq", "wait", sweep)
            queue.run(
                "jq", "edit", sweep, f"--param=trials={trials + count + 1}", "--param=parallel=1"
            )
            queue.run("jq", "wait", sweep)
        queue.require_succeeded(trials + count + 1, first=sweep + 1)
        gaps = queue.sql(
            """select (julianday(next.started_at) - julianday(last.finished_at)) * 86400000
            from tasks as last join tasks as next on next.id = last.id + 1 where last.id > ?""",
            sweep + trials,
        )
        return float(median(gap for (gap,) in gaps))

    ours, theirs, wakes = bench.alternate(program, optuna, whole_wake, rounds=3)
    work = f"One suggestion after {trials:,} trials: all of the process `jq-sweep`"
    yield Line(work, MILLISECONDS, ours, f"{OPTUNA}'s `ask`", theirs, Goal(1, 0.1))
    work = "The same in a queue, from one trial's end to the next one's start"
    yield Line(work, MILLISECONDS, wakes, f"{OPTUNA}'s `ask`", theirs)
