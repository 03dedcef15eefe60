"""Nothing that a run reports or chooses by comes from the test set, or from rows it trained on."""

import json

import pytest
import torch
from fedavg_harness import clients, curve, enqueue, result, weights_file
from training_harness import Task, idx, needs_jq_job, write_csv, write_images

pytestmark = needs_jq_job


def relabel_test_set(folder, count=10):
    (folder / "t10k-labels-idx1-ubyte").write_bytes(idx((count,), [0] * count))
    return folder


def test_the_test_set_decides_only_the_result(tmp_path):
    folders = [write_images(tmp_path / name, side=4) for name in "ab"]
    relabel_test_set(folders[1])

    one, other = (Task(tmp_path, data=data, model="mlp", epochs=2).run() for data in folders)

    assert "Training on 36 examples and validating on 4\n" in one.stdout
    assert one.events("metrics") == other.events("metrics")
    assert one.series("val_accuracy") == one.series("accuracy")
    assert one.result["val_loss"] == one.series("val_loss")[-1][1]
    assert one.result["loss"] != other.result["loss"]


def test_validation_rows_are_never_trained_on_even_by_a_later_run(tmp_path):
    """Each row has an input of its own, so only memory can get its class right."""
    rows = [(*(int(i == j) for j in range(100)), i % 2) for i in range(100)]
    data = write_csv(tmp_path / "t.csv", [(*(f"x{j}" for j in range(100)), "target"), *rows])
    learning = {"optimizer": "adam", "lr": 0.3, "epochs": 30, "standardize": False}
    first = Task(tmp_path, data=data, model="linear", validation=0.3, **learning).run()

    later = Task(tmp_path, start=first.checkpoint, seed=7, **learning).run()
    wider = Task(tmp_path, start=first.checkpoint, validation=0.6, lr=0).run()

    assert "validating on 24\n" in later.stdout
    assert "Warning" not in later.stdout
    assert later.series("loss")[-1][1] < 0.01
    assert later.result["val_accuracy"] < 0.8
    assert "val_loss may flatter them" in wider.stdout


def test_a_run_without_validation_data_reports_no_score_but_has_a_result(tmp_path):
    images = write_images(tmp_path / "images", side=4)
    whole = Task(tmp_path, data=images, model="linear", validation=0).run()
    lone = write_csv(tmp_path / "two.csv", [("x", "target"), (1, 0.5), (2, 1.5)])

    for task in whole, Task(tmp_path, data=lone).run():
        assert [list(event["metrics"]) for event in task.events("metrics")] == [["loss"]]
        assert task.result["loss"] > 0
    assert "Training on 40 examples" in whole.stdout
    assert "lower the parameter 'validation'" in Task(tmp_path, data=images, validation=1).error()


@pytest.mark.parametrize("other_part", ["t10k", "val"])
def test_a_run_that_release_0_1_0_began_keeps_its_rows(tmp_path, other_part):
    """Its checkpoints differ from those of validation=0 only in lacking that parameter."""
    images = write_images(tmp_path / "images", side=4)
    params = {"data": images, "model": "linear", "epochs": 3, "batch_size": 8}
    if other_part == "val":  # That release did not read it.
        aside = [file.rename(tmp_path / file.name) for file in sorted(images.glob("t10k*"))]
    task = Task(tmp_path, validation=0, **params).run()
    if other_part == "val":
        for file in aside:
            file.rename(images / file.name.replace("t10k", "val"))
    undisturbed = task.weights.read_bytes()
    old = tmp_path / task.events("checkpoint")[0]["checkpoint"]
    record = json.loads((old / "jq-job.json").read_text())
    del record["setup"]["validation"], task.params["validation"]
    (old / "jq-job.json").write_text(json.dumps(record))

    task.run(checkpoint=old)
    task.run(checkpoint=task.events("checkpoint")[-2]["checkpoint"])

    assert task.weights.read_bytes() == undisturbed
    assert task.series("val_loss")[-1] == (task.result["steps"], task.result["loss"])
    assert task.result["steps"] == (15 if other_part == "t10k" else 12)
    # Its weights have seen every training row, so a new run from them has none to validate on.
    assert "There will be no val_loss" in Task(tmp_path, start=old).run().stdout


@pytest.mark.parametrize("holders", ["data", "client_data", "both"])
def test_the_test_set_decides_only_the_result_of_fedavg(queue, holders):
    folders = [write_images(queue.folder / name, side=4) for name in "ab"]
    relabel_test_set(folders[1])
    setting = {"model": "linear", "clients": 1, "rounds": 2}
    if holders == "client_data":
        setting["init"] = Task(queue.folder, data=folders[0], model="linear").run().weights
    names = ("data", "client_data") if holders == "both" else (holders,)
    one, other = (enqueue(queue, **dict.fromkeys(names, data), **setting) for data in folders)

    queue.work()

    assert json.loads(clients(queue, one)[0]["result"])["examples"] == 36
    assert [step for step, _ in curve(queue, one, "val_accuracy")] == [1, 2]
    assert curve(queue, one, "val_loss") == curve(queue, other, "val_loss")
    assert weights_file(queue, one).read_bytes() == weights_file(queue, other).read_bytes()
    tested = Task(queue.folder, "evaluate", checkpoint=weights_file(queue, one), data=folders[0])
    tested.params["model"] = "linear"
    assert result(queue, one)["loss"] == pytest.approx(tested.run().result["loss"])
    assert result(queue, one)["loss"] != result(queue, other)["loss"]


def test_a_server_with_the_users_clients_validates_on_rows_that_it_does_not_test_on(queue):
    """The weights stay 0, so a row's loss is its target squared, and a sum tells its rows."""
    rows = [(0, 2**i) for i in range(10)]
    data = write_csv(queue.folder / "test.csv", [("x", "target"), *rows])
    torch.save({"weight": torch.zeros(1, 1), "bias": torch.zeros(1)}, queue.folder / "zero.pt")
    setting = {"model": "linear", "init": "zero.pt", "clients": 1, "rounds": 1}
    task = enqueue(queue, data=data, client_command=["sh", "-c", 'cp "$2" "$4"', "sh"], **setting)

    queue.work()

    scores = result(queue, task)
    assert scores["val_loss"] in [target**2 for _, target in rows]
    assert scores["val_loss"] + 9 * scores["loss"] == pytest.approx(sum(y**2 for _, y in rows))


@pytest.mark.parametrize("job", ["train", "fedavg"])
def test_a_sweep_never_chooses_on_the_test_set(queue, job):
    data = write_images(queue.folder / "images", side=4)
    params = [f"data={data}", "model=linear", *(["rounds=1", "clients=1"] * (job == "fedavg"))]
    search = ("--goal=loss:min", "--space=lr=choice(0.1)", "--sampler=grid", f"--job={job}")
    queue.jq("sweep", *search, *(f"--param={param}" for param in params))

    queue.work()

    assert result(queue, 1)["score"] == result(queue, 2)["val_loss"] != result(queue, 2)["loss"]
    copy = queue.enqueue("--like=1", "--param=goal=accuracy:max")
    queue.jq("edit", 1, "--param=goal=accuracy:max")
    goals = [json.loads(queue.task(task)["params"])["goal"] for task in (1, copy)]
    assert goals == ["val_accuracy:max"] * 2
