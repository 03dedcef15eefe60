"""Tasks' metrics, as TensorBoard's own readers see them."""

import math
from pathlib import Path

from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator


def folder_of(queue, task):
    return Path(queue.task(task)["output"]) / "tensorboard"


def curves(queue, task):
    folder = str(folder_of(queue, task))
    scripts = event_accumulator.EventAccumulator(folder).Reload()
    dashboard = plugin_event_accumulator.EventAccumulator(folder).Reload()
    found = {}
    for name in scripts.Tags()["scalars"]:
        found[name] = [(point.step, point.value) for point in scripts.Scalars(name)]
        assert [point.step for point in dashboard.Tensors(name)] == [s for s, _ in found[name]]
    return found


def test_metrics_become_curves(queue):
    task = queue.shell("""
        jq report --step 0 loss=2 val/précision=0.25
        jq report --step 5000000000 loss=0.5
        jq report --step 1 diverged=nan""")
    queue.work()

    found = curves(queue, task)
    assert found["loss"] == [(0, 2), (5_000_000_000, 0.5)]
    assert found["val/précision"] == [(0, 0.25)]
    assert math.isnan(found["diverged"][0][1])


def test_after_a_resume_each_step_shows_once(queue):
    script = """
        if [ $JQ_ATTEMPT = 1 ]; then steps='1 2 3 4'; else steps='3 4 5'; fi
        for step in $steps; do jq report --step $step attempt=$JQ_ATTEMPT; done
        [ $JQ_ATTEMPT = 2 ]"""
    task = queue.shell(script, "--retries", 1, "--backoff", "0s")
    queue.work()

    assert curves(queue, task)["attempt"] == [(1, 1), (2, 1), (3, 2), (4, 2), (5, 2)]


def test_points_without_a_step_are_counted_across_attempts(queue):
    script = "jq report loss=$JQ_ATTEMPT; jq report lr=8; jq report loss=9; [ $JQ_ATTEMPT = 2 ]"
    task = queue.shell(script, "--retries", 1, "--backoff", "0s")
    queue.work()

    found = curves(queue, task)
    assert found["loss"] == [(0, 1), (1, 9), (2, 2), (3, 9)]
    assert found["lr"] == [(0, 8), (1, 8)]


def test_a_task_without_metrics_gets_no_event_file(queue):
    task = queue.shell("jq report --result answer=42")
    queue.work()

    assert queue.state(task) == "succeeded"
    assert not folder_of(queue, task).exists()
