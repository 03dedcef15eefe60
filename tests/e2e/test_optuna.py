"""The example that drives Optuna by ask and tell."""

import shutil

from harness import ROOT
from plugins_harness import run_far_lab

EXAMPLE = ROOT / "examples/functions/optuna_search.py"

# A good trial, one that diverges, and one that crawls.
CHOSEN_TRIALS = """
    import optuna
    import optuna_search

    optuna_search.train = optuna_search.train.options(pool="lab")
    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    for lr in (0.4, 2.5, 0.001):
        study.enqueue_trial({"lr": lr})
    optuna_search.search(study, trials=2, parallel=2, epoch_seconds=0)
    optuna_search.search(study, trials=1, parallel=2, epoch_seconds=1)
    print(*(trial.state.name for trial in study.trials), study.best_params["lr"])
"""


def test_the_example_runs_as_it_is(queue):
    printed = queue.python(EXAMPLE.read_text(), "--trials", 10, "--epoch-seconds", 0)

    rows = queue.json("table", "--group", "optuna")
    best = min((row for row in rows if row["state"] == "succeeded"), key=lambda row: row["value"])
    assert len(rows) == 10
    assert f"loss {best['value']:.3g}\n" in printed


def test_trials_on_another_host_complete_fail_and_are_pruned(queue, network):
    run_far_lab(queue, network, "gpu1")
    (queue.folder / "project").mkdir()
    shutil.copy(EXAMPLE, queue.folder / "project")

    printed = queue.python(CHOSEN_TRIALS, name="project/chosen.py")

    assert printed.startswith("task 2 failed: ArithmeticError")
    assert printed.endswith("\nCOMPLETE FAIL PRUNED 0.4\n")
    queue.await_state(3, "cancelled")
    assert queue.column("select state from tasks where id < 3") == ["succeeded", "failed"]
