"""What evaluate says about each example and class."""

import csv
from collections import Counter

import pytest
import torch
from harness import ROOT
from training_harness import Task, needs_jq_job, write_csv, write_images
from training_ranks_harness import Ranks
from training_reference import Linear, read_images

pytestmark = needs_jq_job


def read(task, name):
    with open(task.output / name, newline="") as file:
        return list(csv.reader(file))


def test_predictions_and_confusion_are_pytorchs_on_any_number_of_ranks(tmp_path):
    images = write_images(tmp_path / "images", test=23, side=4)
    trained = Task(tmp_path, data=images, model="linear").run()
    params = {"after": [trained], "predictions": True, "test_batch_size": 5}

    alone = Task(tmp_path, "evaluate", **params).run()
    first, second = Ranks(2, tmp_path, "evaluate", **params).run()

    net = Linear(16, 10)
    net.load_state_dict(torch.load(trained.weights, weights_only=True))
    inputs, targets = read_images(images, "t10k", 4)
    best = net(inputs).softmax(1).max(1)
    header, *rows = read(alone, "predictions.csv")
    assert header == ["index", "target", "prediction", "probability"]
    pairs = list(zip(targets.tolist(), best.indices.tolist(), strict=True))
    assert [tuple(map(int, row[:3])) for row in rows] == [(i, *p) for i, p in enumerate(pairs)]
    assert [float(row[3]) for row in rows] == pytest.approx(best.values.tolist(), rel=1e-5)
    counts = Counter(pairs)
    assert [list(map(int, row[1:])) for row in read(alone, "confusion.csv")[1:]] == [
        [counts[target, predicted] for predicted in range(10)] for target in range(10)
    ]
    for name in "predictions.csv", "confusion.csv":
        assert read(first, name) == read(alone, name)
    assert list(second.output.iterdir()) == []


def test_a_tables_rows_are_named_and_need_no_target(tmp_path):
    rows = [(x / 10, "=high()" if x > 0 else '"low, very"') for x in range(-20, 21) if x]
    data = write_csv(tmp_path / "old.csv", [("A title",), ("x", "target"), *rows])
    trained = Task(tmp_path, data=data, model="linear", optimizer="adam", lr=1, epochs=20).run()
    partly = write_csv(tmp_path / "partly.csv", [("x", "target"), (2, ""), (), (2, "=high()")])
    bare = write_csv(tmp_path / "bare.csv", [("id", "x"), (1, -2)])

    held_out, some, none = (
        Task(tmp_path, "evaluate", after=[trained], predictions=True, **data).run()
        for data in ({}, {"data": partly}, {"data": bare})
    )

    high, low = "'=high()", "low, very"
    lines = read(held_out, "predictions.csv")[1:]
    assert [line[1] for line in lines] == [high if int(line[0]) > 22 else low for line in lines]
    assert len(lines) == held_out.result["examples"] == 8
    assert [line[:3] for line in read(some, "predictions.csv")] == [
        ["row", "target", "prediction"],
        ["2", "", high],
        ["4", high, high],
    ]
    assert read(some, "confusion.csv") == [["target", high, low], [high, "1", "0"], [low, "0", "0"]]
    assert read(none, "predictions.csv")[1][:3] == ["2", "", low]
    assert (some.result["examples"], none.result["examples"]) == (1, 0)
    assert "loss" not in none.result


def test_a_predicted_number_is_in_the_tables_units(tmp_path):
    rows = [(1000 + x, 5000 - 300 * x) for x in range(40)]
    data = write_csv(tmp_path / "t.csv", [("x", "target"), *rows])
    trained = Task(tmp_path, data=data, model="linear", optimizer="sgd", lr=0.4, steps=20).run()

    task = Task(tmp_path, "evaluate", after=[trained], predictions=True).run()

    lines = [list(map(float, line)) for line in read(task, "predictions.csv")[1:]]
    assert [line[2] for line in lines] == pytest.approx([line[1] for line in lines], abs=1)
    assert [file.name for file in task.output.iterdir()] == ["predictions.csv"]


def test_an_image_is_named_by_its_file(tmp_path):
    picture = (ROOT / "tests/fuzz/inputs/images/palette-png").read_bytes()
    files = [
        tmp_path / f"data/{part}/{name}/a, b.png"
        for part in ("train", "test")
        for name in ("cat", "dog")
    ]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_bytes(picture)
    trained = Task(tmp_path, data=tmp_path / "data", model="linear").run()

    task = Task(tmp_path, "evaluate", after=[trained], predictions=True).run()

    assert [line[:2] for line in read(task, "predictions.csv")] == [
        ["file", "target"],
        *([str(file), file.parent.name] for file in files[2:]),
    ]
