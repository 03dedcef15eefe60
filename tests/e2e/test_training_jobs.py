"""What train and evaluate do for their user."""

import gzip
import json
import re

import pytest
from training_harness import Task, needs_fashion_mnist, needs_jq_job, write_csv, write_images

pytestmark = needs_jq_job


@pytest.fixture
def images(tmp_path):
    return write_images(tmp_path / "images", side=8)


@pytest.mark.slow
@needs_fashion_mnist
def test_the_cnn_learns_fashion_mnist_in_one_epoch(tmp_path):
    trained = Task(tmp_path, data="fashion-mnist").run(deadline=600)

    result = Task(tmp_path, "evaluate", after=[trained]).run().result

    assert trained.result["steps"] == 844
    assert result["examples"] == 10_000
    assert result["accuracy"] == trained.result["accuracy"] >= 0.87


def test_linear_finds_the_line(tmp_path):
    trained = Task(tmp_path, model="linear", data="line", steps=200, optimizer="sgd", lr=0.05).run()

    result = Task(tmp_path, "evaluate", after=[trained]).run().result

    assert result["weight"] == pytest.approx(3, abs=0.03)
    assert result["bias"] == pytest.approx(1, abs=0.03)
    assert result["loss"] == trained.result["loss"]


def test_it_runs_by_hand_outside_a_task(queue):
    queue.run("jq-job", "train", "--param", "data=line", "--param", "epochs=3", "--save", "fit")

    printed = queue.run("jq-job", "evaluate", "--param", "checkpoint=fit").stdout

    assert json.loads(printed.splitlines()[-1])["weight"] == pytest.approx(3, abs=0.03)
    assert "checkpoint_every (integer)" in queue.run("jq-job", "train", "--help").stdout
    assert "no parameter 'rate'" in queue.run("jq-job", "train", "--param", "rate=1", code=2).stderr


def test_progress_is_printed_reported_and_saved(tmp_path, images):
    task = Task(tmp_path, data=images, epochs=2, batch_size=8, log_every=4, checkpoint_every=7)
    task.env |= {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "1"}

    task.run()

    assert "on the CPU with 2 threads" in task.stdout
    assert re.search(r"epoch 2  step 8/10  loss [\d.]+  \d+ samples/s", task.stdout)
    assert [step for step, _ in task.series("loss")] == [4, 5, 7, 8, 10]
    assert [step for step, _ in task.series("val_loss")] == [5, 10]
    assert [event["progress"] for event in task.events("progress")] == [0.4, 0.5, 0.7, 0.8, 1]
    assert {event["step"]: sorted(event["metrics"]) for event in task.events("checkpoint")} == {
        5: ["accuracy", "loss", "val_accuracy", "val_loss"],
        7: ["loss"],
        10: ["accuracy", "loss", "val_accuracy", "val_loss"],
    }
    assert task.result["samples_per_second"] > 0


def test_the_seed_decides_the_run(tmp_path, images):
    a, b, c = (Task(tmp_path, data=images, seed=s).run().weights.read_bytes() for s in (5, 5, 6))

    assert a == b != c


def test_dry_run_and_fraction_shorten_a_run(tmp_path, images):
    dry = Task(tmp_path, data=images, epochs=50, dry_run=True, test_batch_size=3).run()
    part = Task(tmp_path, data=images, fraction=0.25, batch_size=2, validation=0).run()

    assert dry.result["steps"] == 1
    assert "validating on 3\n" in dry.stdout
    assert part.result["steps"] == 5


def test_profile_writes_a_chrome_trace_of_the_first_steps(tmp_path):
    task = Task(tmp_path, data="line", steps=50, profile=True).run()

    events = json.loads((task.output / "trace.json").read_text())["traceEvents"]

    assert [event.get("name") for event in events].count("aten::mse_loss") == 20
    assert task.result["steps"] == 50


def test_a_loss_that_is_not_finite_fails_the_task_at_its_step(tmp_path, images):
    task = Task(tmp_path, data=images, model="mlp", optimizer="sgd", lr=1e30, batch_size=4)

    assert "the loss became NaN at step 2; lower the parameter 'lr'" in task.error()
    assert task.checkpoint is None
    task.params["steps"] = 1
    assert "the validation loss became NaN at step 1" in task.error()


def test_gzipped_idx_files_give_the_same_result_unless_cut_off(tmp_path, images):
    plain = Task(tmp_path, data=images).run()
    file = images / "train-images-idx3-ubyte"
    whole = file.read_bytes()

    file.write_bytes(whole[:-1])
    assert f"{file}: it is cut off" in Task(tmp_path, data=images).error()
    file = file.rename(f"{file}.gz")
    file.write_bytes(gzip.compress(whole)[:-4])
    assert f"{file}: its gzip data is cut off" in Task(tmp_path, data=images).error()
    file.write_bytes(gzip.compress(whole))
    assert Task(tmp_path, data=images).run().weights.read_bytes() == plain.weights.read_bytes()


def test_a_new_table_is_read_with_the_columns_and_classes_of_training(tmp_path):
    rows = [(x / 10, 1, "high" if x > 0 else "low") for x in range(-50, 51) if x]
    data = write_csv(tmp_path / "old.csv", [("x", "one", "level"), *rows])
    trained = Task(tmp_path, data=data, target="level", epochs=20).run()
    new = write_csv(tmp_path / "new.csv", [("LEVEL", "one", "X"), *[("Low", 1, "-2,5")] * 3], ";")

    held_out = Task(tmp_path, "evaluate", after=[trained]).run().result
    fresh = Task(tmp_path, "evaluate", after=[trained], data=new).run().result

    assert "Features: 'x', 'one'\nClasses: 'high', 'low'\n" in trained.stdout
    assert (held_out["examples"], held_out["loss"]) == (20, trained.result["loss"])
    assert (fresh["examples"], fresh["accuracy"]) == (3, 1)


def test_evaluate_needs_to_know_which_weights(tmp_path):
    a, b = (Task(tmp_path, data="line", steps=steps).run() for steps in (1, 2))
    bare = tmp_path / "bare.pt"
    bare.write_bytes(b.weights.read_bytes())

    assert "no task that this one follows" in Task(tmp_path, "evaluate").error(code=2)
    assert "more than one task" in Task(tmp_path, "evaluate", after=[a, b]).error(code=2)
    assert "nothing says what" in Task(tmp_path, "evaluate", checkpoint=bare).error(code=2)
    for chosen in ({"start": b.checkpoint}, {"checkpoint": bare}):
        result = Task(tmp_path, "evaluate", after=[a], **chosen).run().result
        assert result["loss"] == b.result["loss"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"data": "/nowhere/mnst"}, "there is no data at /nowhere/mnst; give fashion-mnist"),
        ({"model": "/nowhere/vgg"}, "there is no model at /nowhere/vgg; give linear"),
        ({"model": __file__}, "is not a TorchScript file"),
        ({"model": "cnn"}, "the model cnn needs images"),
        ({"resize": 8}, "'resize' is for images"),
        ({"init": "/nowhere/w.pt"}, "there are no weights at /nowhere/w.pt"),
    ],
)
def test_a_set_up_that_cannot_work_is_explained(tmp_path, params, message):
    assert message in Task(tmp_path, **{"data": "line", **params}).error()


def test_an_allotted_gpu_that_cannot_be_used_is_the_hosts_fault(tmp_path):
    task = Task(tmp_path, data="line", env={"CUDA_VISIBLE_DEVICES": "GPU-absent"}).run(code=3)

    (fault,) = task.events("gpu_fault")
    assert task.stderr.endswith(f"jq-job: error: {fault['gpu_fault']}\n")
    assert "Model:" not in task.stdout
