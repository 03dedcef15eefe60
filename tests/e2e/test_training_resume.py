"""However a run is interrupted, it ends with the same bytes."""

import json
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from training_harness import Task, needs_jq_job, write_images

pytestmark = needs_jq_job


@pytest.fixture
def params(tmp_path):
    """A model with dropout, a short last batch, and a schedule. It trains on 50 images."""
    images = write_images(tmp_path / "images", train=56, side=8)
    return {"data": images, "model": "cnn", "batch_size": 16, "gamma": 0.9}


def outcome(task):
    """With a later point replacing an earlier one at the same step, as in the queue."""
    return {
        "weights": task.weights.read_bytes(),
        "result": {**task.result, "samples_per_second": None},
        **{name: dict(task.series(name)) for name in ("loss", "val_loss", "accuracy")},
    }


def interrupt(task, step, send):
    """Calls `send` soon after `step`: a pipe of one page holds the job back until it is read."""
    with task.popen(bufsize=0, pipesize=4096) as process:
        assert any(f" step {step}/".encode() in line for line in process.stdout)
        send(process)
        process.communicate()
    assert task.result is None
    return process.returncode


@pytest.mark.parametrize(
    "variant",
    [
        {"optimizer": "adadelta", "env": {"OMP_NUM_THREADS": "2"}},
        {"optimizer": "sgd", "momentum": 0.9, "lr": 0.01},
        {"optimizer": "adamw", "amp": True},
    ],
    ids=lambda variant: variant["optimizer"],
)
def test_resuming_from_any_step_changes_nothing(tmp_path, params, variant):
    task = Task(tmp_path, steps=6, checkpoint_every=1, **params, **variant).run()
    undisturbed = outcome(task)
    checkpoints = task.events("checkpoint")
    assert [event["step"] for event in checkpoints] == [1, 2, 3, 4, 5, 6]

    for event in checkpoints:
        task.run(checkpoint=event["checkpoint"])
        assert f"Resuming after step {event['step']}\n" in task.stdout
        assert outcome(task) == undisturbed


def test_sigterm_saves_at_once_and_reports_no_step_twice(tmp_path, params):
    params |= {"steps": 301, "log_every": 3, "batch_size": 1}
    undisturbed = Task(tmp_path, **params).run()
    task = Task(tmp_path, **params)

    assert interrupt(task, 6, subprocess.Popen.terminate) == 143
    task.run()

    assert outcome(task) == outcome(undisturbed)
    assert task.series("loss") == undisturbed.series("loss")
    assert task.series("accuracy") == undisturbed.series("accuracy")


def test_sigkill_loses_only_the_steps_since_the_last_checkpoint(tmp_path, params):
    params |= {"steps": 150, "log_every": 1, "batch_size": 1, "checkpoint_every": 7}
    task = Task(tmp_path, **params)

    # The checkpoint of step 14 has waited for that of step 7 to be written.
    assert interrupt(task, 15, subprocess.Popen.kill) == -signal.SIGKILL
    task.run()

    assert "Resuming after step" in task.stdout
    assert outcome(task) == outcome(Task(tmp_path, **params).run())


def test_a_stop_before_an_epochs_validation_does_not_skip_it(tmp_path, params):
    task = Task(tmp_path, epochs=2, **params).run()
    undisturbed = outcome(task)
    first = task.events("checkpoint")[0]["checkpoint"]
    record_file = tmp_path / first / "jq-job.json"
    record = json.loads(record_file.read_text())
    record["progress"] |= {"epoch": 0, "offset": 50, "score": None}
    record_file.write_text(json.dumps(record))

    task.run(checkpoint=first)

    assert [step for step, _ in task.series("accuracy")] == [4, 8, 4, 8]
    assert outcome(task) == undisturbed


def test_sigterm_from_a_wrapper_script_is_no_success(tmp_path):
    task = Task(tmp_path, data="line", steps=10**9)

    assert interrupt(task, 50, subprocess.Popen.terminate) == 143
    assert task.checkpoint


def test_a_save_that_does_not_fit_fails_cleanly_and_keeps_the_last_checkpoint(tmp_path, params):
    task = Task(tmp_path, epochs=1, **params).run()
    task.params["epochs"] = 2

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    task.run(code=1, preexec_fn=limit_file_size)
    assert task.stderr.endswith("model.pt': File too large\n")
    assert list((task.folder / "staging").iterdir()) == [task.checkpoint]

    assert outcome(task.run()) == outcome(Task(tmp_path, epochs=2, **params).run())


def test_a_save_that_fails_in_the_middle_of_a_run_ends_it(tmp_path):
    task = Task(tmp_path, data="line", steps=10**9, batch_size=1, log_every=10**9)
    (task.folder / "staging").write_text("not a folder")

    assert "staging" in task.error()
    assert task.checkpoint is None


def test_a_checkpoint_holds_its_own_step_though_training_has_gone_on(tmp_path, params):
    params |= {"batch_size": 1, "model": "2nn"}
    longer = Task(tmp_path, steps=40, checkpoint_every=5, **params).run()
    shorter = Task(tmp_path, steps=10, **params).run()

    saved = {event["step"]: Path(event["checkpoint"]) for event in longer.events("checkpoint")}

    assert list(saved) == list(range(5, 41, 5))
    for name in ("model.pt", "optimizer.pt"):
        assert (saved[10] / name).read_bytes() == (shorter.checkpoint / name).read_bytes()


def test_a_task_edited_to_another_optimizer_goes_on(tmp_path, params):
    task = Task(tmp_path, steps=2, **params).run()
    task.params |= {"steps": 3, "optimizer": "adam"}

    task.run()

    assert "The optimizer has changed" in task.stdout
    assert [step for step, _ in task.series("loss")] == [2, 3]


def test_another_tasks_checkpoint_gives_weights_and_model_but_a_whole_new_run(tmp_path, params):
    first = Task(tmp_path, **params | {"model": "mlp", "width": 7, "epochs": 2}).run()

    unmoved = Task(tmp_path, start=first.checkpoint, epochs=1, lr=0).run()
    moved = Task(tmp_path, start=first.checkpoint, epochs=1).run()

    assert unmoved.weights.read_bytes() == first.weights.read_bytes()
    assert moved.weights.read_bytes() != first.weights.read_bytes()
    assert moved.result["steps"] == 1
    both = Task(tmp_path, start=first.checkpoint, init=first.weights)
    assert "either --from-checkpoint or the parameter 'init'" in both.error(code=2)
