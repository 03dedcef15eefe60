"""jq table."""

import csv
import io
import json
import math
import shlex

from terminal import on_terminal, without_colour


def reporting(queue, *events, **params):
    lines = shlex.join(json.dumps(event) for event in events)
    options = [f"--param={name}={value}" for name, value in params.items()]
    return queue.shell(f'printf "%s\\n" {lines} >>"$JQ_EVENTS"', *options)


def test_each_value_has_a_column_of_its_own_in_json_and_csv(queue):
    assert queue.json("table") == []
    assert queue.jq("table", "--csv").stdout == "id,state\n"
    result = {"loss": -0.5, "val": {"f1": 0.25}, "val.f1": [1, 2], "=odd": '=1+1,"a"\nb'}
    first = reporting(
        queue,
        {"step": 2, "metrics": {"loss": 0.1 + 0.2, "gap": -math.inf}},
        {"step": 1, "metrics": {"loss": 9}},
        {"result": result},
        lr=0.1,
        id="mine",
    )
    queue.work()
    second = queue.enqueue("--param", "loss=mse", "true")

    full = {
        "id": first,
        "state": "succeeded",
        "lr": 0.1,
        "param.id": "mine",
        "loss": None,
        "result.loss": -0.5,
        "val.f1": 0.25,
        "result.val.f1": [1, 2],
        "=odd": result["=odd"],
        "gap": "-Infinity",
        "metric.loss": 0.1 + 0.2,
    }
    waiting = dict.fromkeys(full) | {"id": second, "state": "ready", "loss": "mse"}
    assert queue.json("table") == [full, waiting]
    assert queue.json("table", "--state", "ready") == [
        {"id": second, "state": "ready", "loss": "mse"}
    ]
    rows = list(csv.DictReader(io.StringIO(queue.jq("table", "--csv").stdout)))
    assert rows[0].pop("'=odd") == "'" + full.pop("=odd")
    texts = {name: str(value) for name, value in full.items()}
    assert rows[0] == texts | {"loss": "", "result.val.f1": "[1,2]"}
    assert "99" in queue.jq("table", 99, code=2).stderr


def test_it_sorts_by_a_column_and_a_terminal_gets_what_differs(queue):
    for lr, loss in (("1e-3", math.nan), ("0.1", 10), ("0.01", 2 / 3)):
        reporting(queue, {"metrics": {"loss": loss}}, lr=lr, epochs=5)
    queue.work()

    assert queue.jq("table", "--sort", "loss").stdout == (
        "id  state        lr  epochs      loss\n"
        " 3  succeeded  0.01       5  0.666667\n"
        " 2  succeeded   0.1       5        10\n"
        " 1  succeeded  1e-3       5       NaN\n"
    )
    assert [row["id"] for row in queue.json("table", "--sort", "loss", "--reverse")] == [2, 3, 1]
    assert "'loss'" in queue.jq("table", "--sort", "los", code=2).stderr
    shown = without_colour(on_terminal(queue, "table"))
    assert "id  state        lr      loss" in shown
    assert "leaving out 1 parameter" in shown


def test_a_terminal_gets_no_column_twice_and_always_the_one_that_sorts(queue):
    for value in 2, 1:
        scores = {"metrics": {"loss": value, "f1": 0}, "result": {"loss": value, "f1": value}}
        events = [{name: scores[name]} for name in scores]
        reporting(queue, *events, **{f"parameter_{n}": value for n in range(4)})
    queue.work()

    wide = without_colour(on_terminal(queue, "table", "--sort", "loss", width=120))
    assert wide.splitlines()[0].split()[-4:] == ["parameter_3", "loss", "f1", "metric.f1"]
    narrow = without_colour(on_terminal(queue, "table", "--sort", "loss", width=50))
    assert narrow.startswith("id  state      loss  parameter_0")
    assert "not all columns fit" in narrow
