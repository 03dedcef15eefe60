"""The search of the row `sweep-mlp`, with Optuna and eager PyTorch in two processes.

PyTorch is imported and the data is read once, before they are forked. Nothing is saved. It prints
the time of day at which a trial first ended with the target accuracy, or null.

    python -m bench.optuna_mlp_peer FOLDER SEED TARGET SECONDS
"""

import json
import multiprocessing
import sys
import time
from pathlib import Path

import optuna
import torch
from optuna.storages.journal import JournalFileBackend, JournalStorage
from torch import nn

from .pytorch_peer import Examples, accuracy, read, step
from .queues import SLOTS
from .rows.sweep_mlp import BATCH, DROPOUTS, EPOCHS, RATES, RUNGS, WEIGHT_DECAYS, WIDTHS


def objective(trial: optuna.Trial, train: Examples, test: Examples) -> float:
    width = trial.suggest_categorical("width", WIDTHS)
    dropout = trial.suggest_float("dropout", *DROPOUTS)
    torch.manual_seed(1)
    model = nn.Sequential(
        nn.Flatten(),
        *(nn.Linear(784, width), nn.ReLU(), nn.Dropout(dropout)),
        *(nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout)),
        nn.Linear(width, 10),
    )
    optimizer = torch.optim.AdamW(
        model.parameters(),
        lr=trial.suggest_float("lr", *RATES, log=True),
        weight_decay=trial.suggest_float("weight_decay", *WEIGHT_DECAYS, log=True),
        fused=True,  # As in `train`.
    )
    for epoch in range(1, EPOCHS + 1):
        for rows in torch.randperm(len(train[1])).split(BATCH):
            step(model, optimizer, train, rows)
        score = accuracy(model, test)
        if epoch in RUNGS:
            trial.report(score, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
    return score


def main(folder: Path, seed: int, target: float, seconds: float) -> float | None:
    train, test = read(folder, "train"), read(folder, "t10k")
    give_up = time.time() + seconds

    def open_study(process: int) -> optuna.Study:
        return optuna.create_study(
            study_name="mlp",
            direction="maximize",
            storage=JournalStorage(JournalFileBackend("study.log")),
            sampler=optuna.samplers.TPESampler(seed=seed * SLOTS + process),
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
            load_if_exists=True,
        )

    def reached(study: optuna.Study) -> list[float]:
        trials = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
        return [each.datetime_complete.timestamp() for each in trials if each.value >= target]

    def search(process: int) -> None:
        study = open_study(process)
        while time.time() < give_up and not reached(study):
            study.optimize(lambda trial: objective(trial, train, test), n_trials=1)

    study = open_study(0)
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=search, args=[number]) for number in range(SLOTS)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        sys.exit("a process of the search failed")
    return min(reached(study), default=None)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    match sys.argv[1:]:
        case [data, seed, target, seconds]:
            print(json.dumps(main(Path(data), int(seed), float(target), float(seconds))))
        case _:
            sys.exit(__doc__)
