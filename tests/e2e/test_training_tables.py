"""Tables as they come: columns of any scale, and some that are not to be learnt from."""

import json
import random

import fedavg_harness as fedavg
import pytest
import torch
from training_harness import Task, needs_jq_job, write_csv
from training_reference import Mlp, score

pytestmark = needs_jq_job


def write_houses(path, count=200):
    noise = random.Random(count)
    houses = [(noise.randint(400, 4000), noise.randint(1920, 2020)) for _ in range(count)]
    rows = [(area, year, 1, 120 * area + 800 * (year - 1920)) for area, year in houses]
    return write_csv(path, [("area", "year", "one", "target"), *rows])


@pytest.fixture
def houses(tmp_path):
    return write_houses(tmp_path / "houses.csv")


def test_a_line_through_large_numbers_is_found_in_their_own_units(tmp_path, houses):
    trained = Task(tmp_path, data=houses, model="linear", optimizer="sgd", steps=200).run()

    result = Task(tmp_path, "evaluate", after=[trained]).run().result

    assert result["weight"][:2] == pytest.approx([120, 800], rel=1e-3)
    assert result["bias"] + result["weight"][2] == pytest.approx(-800 * 1920, rel=1e-3)


def test_a_small_column_is_not_drowned_by_a_large_one(tmp_path):
    noise = random.Random(0)
    rows = [(noise.uniform(2e4, 2e5), i / 2000, "low" if i < 100 else "high") for i in range(200)]
    data = write_csv(tmp_path / "loans.csv", [("income", "ratio", "target"), *rows])

    scaled = Task(tmp_path, data=data, epochs=20).run()
    raw = Task(tmp_path, data=data, epochs=20, standardize=False).run()

    assert scaled.result["accuracy"] >= 0.9
    assert raw.result["accuracy"] <= 0.7


def test_python_gets_the_reported_loss_from_the_raw_table(tmp_path, houses):
    trained = Task(tmp_path, data=houses, depth=1, holdout=0, steps=3).run()
    weights = torch.load(trained.weights, weights_only=True)
    lines = houses.read_text().splitlines()[1:]
    table = torch.tensor([[float(cell) for cell in line.split(",")] for line in lines])

    hidden = (table[:, :3] @ weights["fc1.weight"].T + weights["fc1.bias"]).relu()
    predicted = hidden @ weights["fc2.weight"][0] + weights["fc2.bias"]

    loss = (predicted - table[:, 3]).square().mean().item()
    assert trained.result["loss"] == pytest.approx(loss, rel=1e-3)


def test_a_standardized_run_resumes_exactly(tmp_path, houses):
    task = Task(tmp_path, data=houses, steps=5, checkpoint_every=2).run()
    undisturbed = task.weights.read_bytes()

    task.run(checkpoint=task.events("checkpoint")[0]["checkpoint"])

    assert "Resuming after step 2" in task.stdout
    assert task.weights.read_bytes() == undisturbed


def test_weights_keep_their_meaning_on_a_table_of_another_scale(tmp_path, houses):
    first = Task(tmp_path, data=houses, steps=20).run()
    other = {"data": write_houses(tmp_path / "other.csv", count=5), "holdout": 0}
    expected = Task(tmp_path, "evaluate", after=[first], **other).run().result["loss"]

    unmoved = Task(tmp_path, start=first.checkpoint, lr=0, **other).run()

    assert "Standardizing" in unmoved.stdout
    assert unmoved.result["loss"] == pytest.approx(expected, rel=1e-2)


def test_weights_from_elsewhere_are_trained_as_they_are_unless_asked(tmp_path, houses):
    torch.save(torch.nn.Linear(3, 1).state_dict(), tmp_path / "init.pt")
    params = {"data": houses, "model": "linear", "init": tmp_path / "init.pt", "lr": 0}

    plain = Task(tmp_path, **params).run()
    asked = Task(tmp_path, standardize=True, **params).run()

    assert "hinders training; set the parameter 'standardize'" in plain.stdout
    assert "Standardizing" in asked.stdout
    assert asked.result["loss"] == pytest.approx(plain.result["loss"], rel=1e-4)


def test_a_column_of_identifiers_is_pointed_out_and_can_be_excluded(tmp_path):
    rows = [(i, f"{i}%", i % 3, i % 2) for i in range(10)]
    data = write_csv(tmp_path / "table.csv", [("Id", "note", "x", "target"), *rows])

    warned = Task(tmp_path, data=data, exclude=["note"]).run()
    clean = Task(tmp_path, data=data, exclude="id,note").run()

    assert "name the column in the parameter 'exclude'" in Task(tmp_path, data=data).error()
    assert "Warning: learning from the column 'Id'" in warned.stdout
    assert "Features: 'x'\n" in clean.stdout
    assert "Warning" not in clean.stdout
    assert Task(tmp_path, "evaluate", after=[clean]).run().result["loss"] == clean.result["loss"]


def test_a_table_is_read_in_its_stated_encoding_and_no_other(tmp_path):
    text = "x,note,target\n" + "1,café,grün\n-1,x,weiß\n" * 10
    clean, excel, damaged = (tmp_path / f"{name}.csv" for name in ("clean", "excel", "damaged"))
    clean.write_text(text)
    excel.write_text(text, encoding="utf-16", newline="\r\n")
    damaged.write_bytes(text.encode() + b"1,caf\xe9,gr\xc3\xbcn\n")

    trained = Task(tmp_path, data=excel, exclude="note", encoding="utf-16").run()

    assert "Classes: 'grün', 'weiß'\n" in trained.stdout
    assert trained.result["loss"] == Task(tmp_path, data=clean, exclude="note").run().result["loss"]
    assert "line 22 is not UTF-8" in Task(tmp_path, data=damaged, exclude="note").error()
    # The encoding belongs to the file, so other data does not inherit it.
    for data in {}, {"data": clean, "holdout": 0.2}:
        evaluated = Task(tmp_path, "evaluate", after=[trained], **data).run()
        assert evaluated.result["loss"] == trained.result["loss"]


def write_passengers(path, count=200):
    """Whether one survives depends on a category and on a large number."""
    noise = random.Random(count)
    rows = [("name", "sex", "age", "fare", "target")]
    for i in range(count):
        sex, fare = noise.choice(["female", "male"]), noise.choice([2e4, 9e4]) + noise.randrange(99)
        age = noise.choice(["", "NA", *range(20, 30)])
        rows.append((f'"Doe, {i}"', sex, age, fare, "yes" if sex < "m" or fare > 5e4 else "no"))
    return write_csv(path, rows)


def test_evaluate_encodes_categories_and_gaps_as_training_did(tmp_path):
    trained = Task(tmp_path, data=write_passengers(tmp_path / "old.csv"), epochs=20).run()
    setup = json.loads((trained.checkpoint / "jq-job.json").read_text())["setup"]
    rows = [("Fare", "target", "Sex", "age"), (2e4, "no", "MALE", ""), ("?", "yes", "other", 80)]
    new = write_csv(tmp_path / "new.csv", rows)

    result = Task(tmp_path, "evaluate", after=[trained], data=new).run().result

    assert trained.result["accuracy"] == 1
    assert "whose text hardly repeats: 'name'" in trained.stdout
    assert setup["categories"] == {"sex": ["female", "male"]}
    net = Mlp(4, 128, 128, 2)
    net.load_state_dict(torch.load(trained.weights, weights_only=True))
    inputs = torch.tensor([[setup["fill"]["age"], 2e4, 0, 1], [80, setup["fill"]["fare"], 0, 0]])
    expected = score(net, inputs, torch.tensor([0, 1]))
    assert result == pytest.approx(expected, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("has_sites", [False, True])
def test_fedavg_scales_and_encodes_a_table_as_train_does(queue, has_sites):
    setting = {"data": write_passengers(queue.folder / "all.csv"), "clients": 2, "rounds": 2}
    if has_sites:
        lines = write_passengers(queue.folder / "site-0.csv", 150).read_text().splitlines(True)
        (queue.folder / "site-1.csv").write_text("".join(x for x in lines if ",female" not in x))
        setting["client_data"] = "site-{rank}.csv"
    task = fedavg.enqueue(queue, batch_size=8, local_epochs=3, lr=0.2, **setting)
    evaluate = queue.enqueue("--job", "evaluate", "--after", task)

    queue.work()

    assert fedavg.notes(queue, task) == []
    assert fedavg.result(queue, task)["accuracy"] == fedavg.result(queue, evaluate)["accuracy"] == 1
