"""Scripts for Lightning, Hugging Face, accelerate and Keras, against the real libraries.

Importing one takes most of a run's time, so a test's tasks are forked from one interpreter.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import BIN, DEADLINE, wait_until

SCRIPTS = Path(__file__).with_name("frameworks")
LIGHTNING = ("lightning.pytorch,torch._dynamo", "lit.py", "lightning.pytorch")
OLD_LIGHTNING = ("pytorch_lightning,torch._dynamo", "lit.py", "pytorch_lightning")
TRAINER = ("transformers.trainer,transformers.models.distilbert.modeling_distilbert", "hf.py")
KERAS = ("keras,torch._dynamo", "keras_fit.py")
ENV = {
    "HF_HUB_OFFLINE": "1",
    "KERAS_BACKEND": "torch",
    "KERAS_HOME": os.devnull,
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
}


@pytest.fixture(autouse=True)
def _scripts(queue):
    shutil.copytree(SCRIPTS, queue.folder / "code")


def enqueue(queue, script, *options, plan="", words=()):
    modules, *command = script
    variables = [word for pair in ENV.items() for word in ("--env", "=".join(pair))]
    retries = ["--retries", plan.count(":"), "--backoff", "0s", "--param", f"plan={plan}"]
    return queue.enqueue(
        *(*variables, *retries, "--upload", "code", "--preload", modules, *options),
        *("--", sys.executable, *command, *words),
    )


def read_summary(text):
    return json.loads(text.rpartition("\nsummary ")[2].splitlines()[0])


def summary(queue, task, rank=0):
    waited = queue.jq("wait", task, code=None, timeout=3 * DEADLINE)
    assert waited.returncode == 0, queue.jq("show", task).stdout + queue.log(task)
    return read_summary(queue.jq("logs", task, "--rank", rank).stdout)


def undisturbed(queue, script):
    """Outside a task, with jobq installed."""
    path = f"{ENV['PYTHONPATH']}:{BIN.parent}/share/jobq/python"
    env = {**ENV, "PYTHONPATH": path}
    done = queue.run(sys.executable, f"code/{script[1]}", *script[2:], env=env)
    assert "Jobq" not in done.stderr  # Lightning names the callbacks that it adds.
    return read_summary(done.stdout)


def weights(run):
    return run["last"], run.get("best")


def curve(queue, task, name):
    return queue.column(
        "select step from metrics where task = ? and name = ? order by step", task, name
    )


def checkpoints(queue, task):
    paths = queue.column("select path from checkpoints where task = ? order by step", task)
    return [Path(path) for path in paths]


def result(queue, task):
    return json.loads(queue.task(task)["result"])


def move_between_hosts(queue, far, script, plan):
    """The first host's worker is stopped when the script waits, and a second takes the task."""
    task = enqueue(queue, script, plan=plan)
    first = far.worker(host="a")
    wait_until(lambda: "waiting\n" in queue.log(task), "the script waits", 2 * DEADLINE)
    first.terminate()
    assert first.wait(DEADLINE) == 0
    second = far.worker(host="b")
    run = summary(queue, task)
    second.terminate()
    second.wait(DEADLINE)
    return task, run


def test_lightning(queue, far):
    expected = undisturbed(queue, LIGHTNING)
    assert expected["last"] != expected["best"]

    task, run = move_between_hosts(queue, far, LIGHTNING, "wait:8,kill:20")
    assert queue.outcomes(task) == ["stopped", "failed", "succeeded"]
    assert (weights(run), run["steps"]) == (weights(expected), list(range(18, 30)))

    # From outside: within the first epoch, at an epoch's end, and at the very last step.
    queue.worker("--cpus", 1)
    task = enqueue(queue, LIGHTNING, plan="stop:2,stop:11,kill:20,stop:29")
    run = summary(queue, task)
    codes = queue.column("select exit_code from attempts where task = ? order by attempt", task)
    assert codes == [143, 143, None, 143, 0]
    assert (weights(run), run["steps"]) == (weights(expected), [])
    assert run["val_loss"] == result(queue, task)["val_loss"] == expected["val_loss"]
    assert "test_loss" in result(queue, task)
    assert curve(queue, task, "loss") == list(range(30))
    assert curve(queue, task, "val_loss") == [5, 11, 17, 23, 29]
    [kept] = checkpoints(queue, task)
    assert sorted(file.name for file in kept.rglob("*.ckpt")) == [
        "epoch=0-step=6.ckpt",
        "last.ckpt",
    ]

    heir = enqueue(queue, LIGHTNING, "--from-checkpoint", task, "--keep", 2)
    run = summary(queue, heir)
    assert (run["first"], run["steps"]) == (expected["last"], list(range(30)))
    assert len(checkpoints(queue, heir)) == 2

    second_fit = enqueue(queue, LIGHTNING, "--param", "warm_up=true", plan="stop:8,kill:10")
    run = summary(queue, second_fit)
    assert (weights(run), run["steps"]) == (weights(expected), list(range(9, 30)))

    own = enqueue(queue, LIGHTNING, "--param", "own_checkpoints=true")
    summary(queue, own)
    assert [os.listdir(folder) for folder in checkpoints(queue, own)] == 5 * [["values.json"]]

    quiet = enqueue(queue, LIGHTNING, words=['{"logger": false}'])
    summary(queue, quiet)
    assert curve(queue, quiet, "val_loss") == [5, 11, 17, 23, 29]

    off = enqueue(queue, LIGHTNING, "--env", "JQ_AUTO=0", words=['{"logger": false}'])
    assert weights(summary(queue, off)) == weights(expected)
    assert (checkpoints(queue, off), curve(queue, off, "loss")) == ([], [])


def test_lightning_scripts_with_other_habits(queue):
    def run(case, plan=""):
        task = enqueue(queue, (LIGHTNING[0], "habits.py", case), plan=plan)
        return summary(queue, task)["steps"], len(checkpoints(queue, task))

    queue.worker("--cpus", 1)
    folds = [*range(10, 18), *range(20, 28)]
    assert run("skips_finished_folds", "kill:11") == (folds, 1)
    assert run("skips_finished_folds", "stop:15") == (folds, 1)
    assert run("fixed_folder", "stop:4,stop:5") == ([6, 7], 1)
    assert run("unpicklable") == (list(range(8)), 0)
    assert run("finder", "stop:5") == (list(range(8)), 0)


def test_hugging_face(queue, far):
    expected = undisturbed(queue, TRAINER)
    assert expected["last"] != expected["best"]

    task, run = move_between_hosts(queue, far, TRAINER, "wait:9,kill:22")
    assert queue.outcomes(task) == ["stopped", "failed", "succeeded"]
    assert (weights(run), run["steps"]) == (weights(expected), list(range(20, 28)))
    assert run["worse_evaluations"] == expected["worse_evaluations"] > 2

    # From outside: at an epoch's end, before an evaluation, and at the very last step.
    queue.worker("--cpus", 1)
    task = enqueue(queue, TRAINER, plan="stop:5,stop:11,kill:18,stop:27", words=["tensorboard"])
    run = summary(queue, task)
    assert (weights(run), run["steps"]) == (weights(expected), [])
    assert curve(queue, task, "train/loss") == list(range(1, 29))
    assert curve(queue, task, "loss") == []
    best = queue.column(
        "select min(value) from metrics where task = ? and name = 'eval/loss'", task
    )
    assert [result(queue, task)["eval_loss"]] == pytest.approx(best)
    before, last = (folder / "best/checkpoint-4" for folder in checkpoints(queue, task))
    assert (before / "model.safetensors").samefile(last / "model.safetensors")
    assert not (last / "optimizer.pt").exists()

    for words in ([], ["callback"]):
        heir = enqueue(queue, TRAINER, "--from-checkpoint", task, plan="stop:1", words=words)
        assert summary(queue, heir)["steps"] == list(range(2, 28))
        assert curve(queue, heir, "loss") == list(range(1, 29))
        assert len(checkpoints(queue, heir)) == 2
        fresh = enqueue(queue, TRAINER, "--from-checkpoint", task, words=words)
        run = summary(queue, fresh)
        assert (run["first"], run["steps"]) == (expected["last"], list(range(28)))
        assert weights(run) == weights(summary(queue, heir))


def test_keras(queue, far):
    expected = undisturbed(queue, KERAS)
    far.worker("--cpus", 1)

    task = enqueue(queue, KERAS, plan="kill:4,kill:10")
    run = summary(queue, task)
    assert (weights(run), run["steps"]) == (weights(expected), list(range(9, 15)))
    assert curve(queue, task, "loss") == [1, 2, 3, 4, 5]

    stopped = enqueue(queue, KERAS, plan="stop:7")
    run = summary(queue, stopped)
    assert (run["iterations"], run["steps"]) == (8, list(range(6, 15)))

    run = summary(queue, enqueue(queue, KERAS, "--from-checkpoint", task))
    assert (run["first"], run["iterations"], len(run["steps"])) == (expected["last"], 0, 15)


@pytest.fixture
def start_hosts(queue, network):
    def start(*cpus):
        queue.jq("init")
        address = network.queue_host().url(queue.path)
        for number, count in enumerate(cpus):
            network.add_host(f"gpu{number}").start("jq-worker", "--queue", address, "--cpus", count)

    return start


def assert_two_ranks_resume(queue, script, plan, steps):
    """Only the last rank gets the signals."""
    whole = enqueue(queue, script, "--ranks", 2)
    expected = summary(queue, whole)
    task = enqueue(queue, script, "--ranks", 2, plan=plan)
    first, second = (summary(queue, task, rank) for rank in (0, 1))

    assert (first["world"], first["steps"]) == (2, list(steps))
    assert weights(first) == weights(second) == weights(expected)
    assert len(set(queue.column("select host from attempts where task = ?", task))) == 2
    return task


def test_lightning_on_two_hosts(queue, start_hosts):
    start_hosts(1, 1)
    assert_two_ranks_resume(queue, OLD_LIGHTNING, "stop:4,kill:10", range(9, 15))

    one_device = '{"devices": 1, "num_nodes": 1}'
    alone = enqueue(queue, OLD_LIGHTNING, "--ranks", 2, words=[one_device])
    queue.await_state(alone, "failed")
    assert "would train alone" in queue.task(alone)["error"]


def test_hugging_face_on_two_hosts(queue, start_hosts):
    start_hosts(1, 1)
    task = assert_two_ranks_resume(queue, TRAINER, "stop:9,kill:22", range(20, 28))

    _, last = checkpoints(queue, task)
    assert len(list(last.glob("rng_state_[01].pth"))) == 2


def test_accelerate_on_hosts_with_unequal_shares(queue, start_hosts):
    start_hosts(2, 1)
    task = enqueue(queue, ("accelerate", "accelerated.py"), "--ranks", 3)

    first, *others = (summary(queue, task, rank) for rank in range(3))
    assert (first["world"], first["steps"]) == (3, [0, 1])
    assert others == [first, first]
