"""result, metrics, output, checkpoint and best."""

import csv
import json
import math
import shlex
from pathlib import Path

from terminal import on_terminal


def reporting(queue, *events, options=(), exit_code=0):
    """Adds a task that emits these events."""
    lines = shlex.join(json.dumps(event) for event in events)
    return queue.shell(f'printf "%s\\n" {lines} >>"$JQ_EVENTS"; exit {exit_code}', *options)


def test_result_prints_json_and_strings_bare(queue):
    result = {"accuracy": 0.91, "model": "a b", "test": {"f1": 0.5}}
    task = reporting(queue, {"result": result})
    assert f"jq wait {task}" in queue.jq("result", task, code=1).stderr
    queue.work()
    assert json.loads(queue.jq("result", task).stdout) == result
    assert queue.jq("result", task, "accuracy").stdout == "0.91\n"
    assert queue.jq("result", task, "model").stdout == "a b\n"
    assert queue.json("result", task, "model") == "a b"
    assert queue.jq("result", task, "test.f1").stdout == "0.5\n"
    assert "it has accuracy, model, test" in queue.jq("result", task, "acc", code=1).stderr


def test_a_missing_result_is_an_error_and_that_of_a_failure_comes_with_a_warning(queue):
    silent = queue.enqueue("true")
    failed = reporting(queue, {"result": {"loss": 9}}, exit_code=1)
    queue.work()
    assert "reported no result" in queue.jq("result", silent, code=1).stderr
    done = queue.jq("result", failed, "--json")
    assert json.loads(done.stdout) == {"loss": 9}
    assert "has not succeeded" in done.stderr


def without_samples(points):
    return [point for point in points if not point["name"].startswith("sys/")]


def test_metrics_come_as_a_table_csv_json_and_a_curve(queue):
    odd = 'top "1", val'
    task = reporting(
        queue,
        {"step": 1, "metrics": {"loss": 0.1 + 0.2}},
        {"step": 2, "metrics": {"loss": math.nan, odd: 0.5}},
        {"step": 10, "metrics": {"loss": -math.inf}},
        {"step": 11, "metrics": {"loss": 0.125}},
    )
    queue.work()
    assert queue.jq("metrics", task).stdout == (
        'STEP       loss  top "1", val\n'
        "   1        0.3\n"
        "   2        NaN           0.5\n"
        "  10  -Infinity\n"
        "  11      0.125\n"
    )
    points = without_samples(queue.json("metrics", task))
    assert [point["value"] for point in points] == [0.1 + 0.2, "NaN", "-Infinity", 0.125, 0.5]
    assert points[0] == queue.sql("select * from metrics where name = 'loss' and step = 1")[0]
    rows = list(csv.DictReader(queue.jq("metrics", task, "--csv").stdout.splitlines()))
    assert without_samples(rows) == [
        {key: str(value) for key, value in point.items()} for point in points
    ]

    curve = queue.jq("metrics", task, "loss", "--plot").stdout.splitlines()
    assert curve[0] == "loss by step: last 0.125, 2 not finite"
    assert curve[1] == "  0.3 ┤⠁"
    assert curve[-1].split() == ["1", "11"]
    assert "it has loss, " in queue.jq("metrics", task, "los", code=1).stderr
    assert queue.json("metrics", task, "--rank", 1) == []


def test_metrics_without_steps_keep_their_order(queue):
    task = reporting(queue, *({"metrics": {"loss": value}} for value in (3, 1, 2)))
    queue.work()
    assert queue.jq("metrics", task).stdout.split() == ["loss", "3", "1", "2"]
    assert queue.jq("metrics", task, "-p").stdout.startswith("loss by report: last 2\n")


def test_output_is_the_folder_that_the_task_wrote_to(queue):
    task = queue.shell('echo hello >"$JQ_OUTPUT/greeting"')
    queue.work()
    assert (Path(queue.jq("output", task).stdout.strip()) / "greeting").read_text() == "hello\n"


def test_checkpoint_is_the_latest_or_the_best(queue):
    script = 'for n in 5 3 NaN 7; do echo $n >w; jq report --checkpoint w "loss=$n"; done'
    task = queue.shell(script, "--best", "loss:min")
    plain = queue.enqueue("true")
    queue.work()

    def weights(*options):
        return (Path(queue.jq("checkpoint", task, *options).stdout.strip()) / "w").read_text()

    assert (weights(), weights("--best"), weights("--by", "loss:max")) == ("7\n", "3\n", "7\n")
    assert queue.json("checkpoint", task, "--best")["metrics"] == {"loss": 3}
    assert "has a finite 'f1'" in queue.jq("checkpoint", task, "--by", "f1:max", code=1).stderr
    assert "has no checkpoint" in queue.jq("checkpoint", plain, code=1).stderr
    assert "--by loss:min" in queue.jq("checkpoint", plain, "--best", code=2).stderr


def test_best_counts_only_succeeded_tasks_with_a_finite_score(queue):
    group = ("--group", "g")
    diverged = reporting(queue, {"result": {"loss": math.nan}}, options=group)
    failed = reporting(queue, {"result": {"loss": 0.1}}, options=group, exit_code=1)
    by_result = reporting(queue, {"result": {"loss": 0.7}}, options=group)
    by_metric = reporting(queue, {"metrics": {"loss": 0.5}}, options=group)
    reporting(queue, {"result": {"loss": 0}})
    queue.work()
    queue.enqueue(*group, "true")

    done = queue.jq("best", *group, "loss:min")
    assert (done.stdout, done.stderr) == (f"{by_metric}\n", "jq: not counting 1 unfinished task\n")
    assert int(queue.jq("best", "loss:max", *group).stdout) == by_result
    assert int(queue.jq("best", "loss:min", *group, "--state", "failed").stdout) == failed
    top = queue.json("best", "loss:min", *group, "--top", 5)
    assert [(task["id"], task["score"]) for task in top] == [(by_metric, 0.5), (by_result, 0.7)]
    assert "has a finite 'loss'" in queue.jq("best", diverged, "loss:min", code=1).stderr
    assert "loss:min" in queue.jq("best", *group, "loss", code=2).stderr
    assert "no task matches" in queue.jq("best", "--group", "h", "loss:min", code=2).stderr


def test_metrics_beyond_the_terminals_edge_are_not_dropped_in_silence(queue):
    task = reporting(queue, {"metrics": {f"metric_{n}": n for n in range(10)}, "step": 1})
    queue.work()
    assert "not all 10 metrics fit" in on_terminal(queue, "metrics", task, width=80)
    assert "not all" not in on_terminal(queue, "metrics", task, width=120)


def test_metrics_of_a_selection_are_told_apart_and_drawn_together(queue):
    for lr, losses in (("0.1", (9, 9)), ("0.2", (1, 1))):
        events = [{"step": step, "metrics": {"loss": y}} for step, y in enumerate(losses)]
        options = ("--group", "g", "--param", f"lr={lr}", "--param", "epochs=2")
        reporting(queue, *events, options=options)
    reporting(queue, {"step": 1, "metrics": {"gap": 4, "2": 5}}, options=("--group", "g"))
    queue.work()

    assert queue.jq("metrics", "--group", "g", "gap", "loss").stdout == (
        "TASK  STEP  loss  gap\n"
        "   1     0     9\n"
        "   1     1     9\n"
        "   2     0     1\n"
        "   2     1     1\n"
        "   3     1          4\n"
    )
    points = queue.json("metrics", 1, 2, "loss")
    assert [(point["task"], point["value"]) for point in points] == [(1, 9), (1, 9), (2, 1), (2, 1)]
    rows = csv.DictReader(queue.jq("metrics", "1-3", "loss", "--csv").stdout.splitlines())
    assert [row["task"] for row in rows] == ["1", "1", "2", "2"]
    title, top, *_, bottom, _, _, first, second = queue.jq(
        "metrics", "1,2", "-p"
    ).stdout.splitlines()
    assert (title, top[0], top[-1], bottom[0], bottom[-1]) == ("loss by step", "9", "a", "1", "b")
    assert (first, second) == ("  a 1: lr=0.1 (last 9)", "  b 2: lr=0.2 (last 1)")

    assert [point["value"] for point in queue.json("metrics", 3, 2)] == [5]
    assert "they have 2, gap, loss" in queue.jq("metrics", "--all", "los", code=1).stderr
    assert "no tasks are selected" in queue.jq("metrics", "loss", code=2).stderr
    assert "99" in queue.jq("metrics", 1, 99, code=2).stderr


def test_a_chart_names_tasks_without_parameters_by_their_commands(queue):
    for loss in (1, 2):
        queue.enqueue("--", "jq", "report", f"loss={loss}")
    queue.work()
    drawn = queue.jq("metrics", "--all", "--plot").stdout
    assert drawn.endswith("  a 1: jq report loss=1 (last 1)\n  b 2: jq report loss=2 (last 2)\n")


def test_a_chart_of_many_tasks_says_which_it_leaves_out(queue):
    queue.jq("enqueue", "--array", "1-11", "--", "jq", "report", "loss={i}")
    queue.work()
    drawn = queue.jq("metrics", "--all", "--plot")
    assert drawn.stdout.endswith("  j 10: i=10 (last 10)\n")
    assert "drawing 10 of 11 tasks" in drawn.stderr
