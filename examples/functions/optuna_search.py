"""Optuna chooses the trials, and jobq runs them: python optuna_search.py --trials 40

The study lives in this process alone, so it needs no database, and the hosts need no Optuna.
"""

from __future__ import annotations

import argparse
import concurrent.futures
import time

import optuna
from optuna.trial import TrialState

import jobq

EPOCHS = 20


@jobq.task(group="optuna")  # Add gpus=1, or pool="lab".
def train(lr: float, epoch_seconds: float) -> float:
    """Gradient descent on (w - 3)², which diverges if `lr` is above 1."""
    weight = 0.0
    for epoch in range(EPOCHS):
        time.sleep(epoch_seconds)
        weight -= lr * 2 * (weight - 3)
        loss = (weight - 3) ** 2
        if loss > 100:
            raise ArithmeticError(f"the loss has diverged in epoch {epoch}")
        jobq.report({"loss": loss}, epoch)
    return loss


def report_progress(trial: optuna.Trial, task: jobq.Task[float], reported: set[int]) -> None:
    for point in task.metrics():
        if point["name"] == "loss" and point["step"] not in reported:
            reported.add(point["step"])
            trial.report(point["value"], point["step"])


def search(study: optuna.Study, trials: int, parallel: int, epoch_seconds: float) -> None:
    running: dict[jobq.Task[float], tuple[optuna.Trial, set[int]]] = {}
    try:
        while trials or running:
            while trials and len(running) < parallel:
                trial = study.ask()
                task = train.submit(trial.suggest_float("lr", 1e-3, 3, log=True), epoch_seconds)
                trial.set_user_attr("task", task.id)
                running[task] = trial, set()
                trials -= 1
            ended, _ = concurrent.futures.wait(running, 0.5, concurrent.futures.FIRST_COMPLETED)
            for task, (trial, reported) in list(running.items()):
                report_progress(trial, task, reported)
                if task in ended:
                    try:
                        study.tell(trial, task.result())
                    except Exception as error:
                        print(f"task {task.id} failed: {error!r}")
                        study.tell(trial, state=TrialState.FAIL)
                elif trial.should_prune() and task.cancel():
                    study.tell(trial, state=TrialState.PRUNED)
                else:
                    continue
                del running[task]
    finally:
        for task in running:  # Nobody is left to hear of them.
            task.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--parallel", type=int, default=4)
    parser.add_argument("--epoch-seconds", type=float, default=0.1, help="stands in for real work")
    arguments = parser.parse_args()
    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=2))
    search(study, arguments.trials, arguments.parallel, arguments.epoch_seconds)
    for trial in study.trials:
        print(f"task {trial.user_attrs['task']}: {trial.state.name}, lr {trial.params['lr']:.3g}")
    print(f"best: lr {study.best_params['lr']:.3g}, loss {study.best_value:.3g}")


if __name__ == "__main__":
    main()
