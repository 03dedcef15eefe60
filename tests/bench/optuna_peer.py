"""Optuna's TPE, with its defaults and its study in memory. Each form prints JSON.

python -m bench.optuna_peer quality PROBLEM SEEDS BUDGET | ask PROBLEM HISTORY_FILE COUNT
"""

import json
import sys
import time
from pathlib import Path

import optuna

from .curves import PROBLEMS, Problem, closest


class Search:
    def __init__(self, problem: Problem, seed: int) -> None:
        self.space = {
            name: optuna.distributions.FloatDistribution(*bounds)
            for name, bounds in problem.ranges().items()
        }
        self.study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
        )

    def begin(self) -> list[float]:
        self.trial = self.study.ask(self.space)
        return [self.trial.params[name] for name in self.space]

    def passes(self, epoch: int, loss: float) -> bool:
        self.trial.report(loss, epoch)
        if self.trial.should_prune():
            self.study.tell(self.trial, state=optuna.trial.TrialState.PRUNED)
            return False
        return True

    def finish(self, loss: float) -> None:
        self.study.tell(self.trial, loss)


def seconds_to_ask(problem: Problem, history: list[dict[str, float]], count: int) -> list[float]:
    search, seconds = Search(problem, seed=1), []
    search.study.add_trials(
        optuna.trial.create_trial(
            params=params, distributions=search.space, value=problem.distance([*params.values()])
        )
        for params in history
    )
    for _ in range(count):
        began = time.perf_counter()
        x = search.begin()
        seconds.append(time.perf_counter() - began)
        search.finish(problem.distance(x))
    return seconds


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    match sys.argv[1:]:
        case ["quality", name, seeds, budget]:
            searches = (Search(PROBLEMS[name], seed) for seed in range(int(seeds)))
            print(json.dumps([closest(PROBLEMS[name], each, int(budget)) for each in searches]))
        case ["ask", name, file, count]:
            points = json.loads(Path(file).read_text())
            print(json.dumps(seconds_to_ask(PROBLEMS[name], points, int(count))))
        case _:
            sys.exit(__doc__)
