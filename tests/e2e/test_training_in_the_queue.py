"""The built-in jobs, with a real queue and worker around them."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import wait_until
from training_harness import needs_jq_job, write_images

pytestmark = needs_jq_job


def enqueue(queue, job, *options, **params):
    assignments = [word for item in params.items() for word in ("--param", "{}={}".format(*item))]
    return queue.enqueue("--job", job, *options, *assignments)


def weights(queue, task):
    return Path(queue.jq("checkpoint", task).stdout.strip(), "model.pt").read_bytes()


def curve(queue, task):
    query = "select name, step, value from metrics where task = ? and name not like 'sys/%'"
    return queue.sql(f"{query} order by name, step", task)


def test_evaluate_and_a_later_run_go_on_from_a_training(queue):
    train = enqueue(
        queue, "train", model="linear", data="line", steps=200, optimizer="sgd", lr=0.05
    )
    evaluate = enqueue(queue, "evaluate", "--after", train)
    later = enqueue(queue, "train", "--after", train, "--from-checkpoint", train, steps=1, lr=0)

    queue.work()

    result = json.loads(queue.task(evaluate)["result"])
    assert (result["weight"], result["bias"]) == pytest.approx((3, 1), abs=0.03)
    assert weights(queue, later) == weights(queue, train)


def test_a_failure_shows_its_cause_in_the_tasks_error(queue):
    (queue.folder / "table.csv").write_text("x,target\n1,2\noops,4\n")
    task = enqueue(queue, "train", data="table.csv")

    queue.work()

    assert "table.csv: row 3, column 'x': 'oops' is not a plain number" in queue.task(task)["error"]


@pytest.mark.parametrize("cpus", [1, 2])
def test_a_warm_start_changes_no_byte_and_each_task_draws_from_its_own_seed(queue, cpus):
    params = {"data": write_images(queue.folder / "images", side=12), "batch_size": 20}
    # The loader writes a file for each process that loads anything.
    traced = ("--env", "LD_DEBUG=files", "--env", f"LD_DEBUG_OUTPUT={queue.folder}/loaded")
    first, same, other = (
        enqueue(queue, "train", "--cpus", cpus, *traced, seed=seed, **params) for seed in (1, 1, 2)
    )
    plain = enqueue(queue, "train", "--cpus", cpus, "--env", "JQ_KEEP_WARM=0", seed=2, **params)

    queue.work("--cpus", cpus)

    assert sum("file=libc10.so" in file.read_text() for file in queue.folder.glob("loaded.*")) == 1
    assert weights(queue, first) == weights(queue, same) != weights(queue, other)
    assert weights(queue, other) == weights(queue, plain)
    assert curve(queue, other) == curve(queue, plain)
    assert f"with {cpus} thread" in queue.log(other)


@pytest.mark.parametrize("victim", ["worker", "task"])
def test_an_interrupted_run_has_the_weights_and_metrics_of_an_undisturbed_one(queue, victim):
    images = write_images(queue.folder / "images", train=100, side=8)
    params = {"data": images, "batch_size": 1, "log_every": 10, "checkpoint_every": 35}
    # It cannot finish before it is interrupted; it is given an end only then.
    task = enqueue(queue, "train", steps=10**9, **params)
    worker = queue.worker("--cpus", 1)
    wait_until(lambda: queue.sql("select 1 from checkpoints"), "it has saved a checkpoint")
    if victim == "task":
        os.kill(queue.column("select pid from attempts")[0], signal.SIGKILL)
        queue.await_state(task, "failed")
    worker.terminate()
    worker.wait()
    steps = max(point["step"] for point in curve(queue, task)) + 120
    if victim == "task":
        queue.jq("retry", task)
    queue.jq("edit", task, "--param", f"steps={steps}")
    undisturbed = enqueue(queue, "train", steps=steps, **params)

    queue.work("--cpus", 1)

    assert queue.outcomes(task) == ["stopped" if victim == "worker" else "failed", "succeeded"]
    assert "Resuming after step" in queue.log(task)
    assert weights(queue, task) == weights(queue, undisturbed)
    assert curve(queue, task) == curve(queue, undisturbed)
