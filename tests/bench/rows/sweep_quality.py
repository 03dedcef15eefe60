"""How close TPE with halving gets to the best point for a budget of epochs. No clock runs."""

from statistics import median

from ..bench import Bench, Lines
from ..curves import PROBLEMS, RUNGS, closest
from ..sweeps import OPTUNA, DrivenSweep, run_peer
from ..table import Goal, Line, Unit


def measure(bench: Bench) -> Lines:
    seeds, budget = bench.size(30, 2), bench.size(1080, 270)
    for name, problem in PROBLEMS.items():
        ours = [
            closest(problem, DrivenSweep(bench.shell(), problem, seed, RUNGS), budget)
            for seed in range(seeds)
        ]
        theirs = run_peer(bench, "optuna_peer", "quality", name, seeds, budget)
        work = f"{name} curves, {budget:,} epochs: median distance from the best in {seeds} seeds"
        # The sides' seeds have nothing in common, so the medians are compared.
        yield Line(work, Unit(""), [median(ours)], OPTUNA, [median(theirs)], Goal(1.25, 0.8))
