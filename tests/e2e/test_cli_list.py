"""list, show, why, workers and events, and how they look on a terminal."""

import json
import signal

import pytest
from harness import until_exists, wait_until
from terminal import columns, on_terminal, without_colour


def ids(queue, *selection):
    return [int(word) for word in queue.jq("list", "--ids", *selection).stdout.split()]


def test_json_has_the_rows_of_the_view_with_json_columns_embedded(queue):
    task = queue.shell("jq report --result loss=0.5", "--param", "lr=1e-3", "--tag", "a=b")
    queue.work()
    row = queue.task(task)
    for column in (
        "command",
        "params",
        "result",
        "tags",
        "labels",
        "data",
        "volumes",
        "queue_volumes",
    ):
        row[column] = json.loads(row[column])
    assert queue.json("show", task) == row
    assert queue.json("list") == [row]


def test_an_empty_queue_gives_empty_data_and_a_hint(queue):
    assert queue.json("list") == queue.json("workers") == queue.json("events") == []
    done = queue.jq("list")
    assert done.stdout == ""
    assert "jq enqueue" in done.stderr


def test_conditions_combine(queue):
    queue.jq("enqueue", "--group", "g", "--array", "1-4", "true")
    queue.enqueue("--group", "g", "--name", "o'brien; --", "--tag", "k=v", "true")
    queue.enqueue("--tag", "k=v", "true")
    queue.jq("hold", "2-3")
    assert ids(queue, "--group", "g", "--state", "ready") == [1, 4, 5]
    assert ids(queue, "1,2", "5-6", "--tag", "k=v") == [5, 6]
    assert ids(queue, "--name", "o'brien; --") == [5]
    assert "there is no task 7" in queue.jq("list", "6,7", code=2).stderr


def test_a_long_list_is_short_and_says_so_but_data_is_never_cut(queue):
    queue.jq("enqueue", "--array", "1-2500", "--", "echo", "{i}")
    queue.jq("cancel", "1200")
    done = queue.jq("list")
    lines = done.stdout.splitlines()
    assert len(lines) == 41
    assert lines[-1].split() == ["1200", "cancelled", "echo", "1200"]
    assert "showing 40 of 2500 tasks (2499 ready, 1 cancelled)" in done.stderr

    assert len(queue.jq("list", "--all").stdout.splitlines()) == 2501
    assert [task["id"] for task in queue.json("list")] == ids(queue) == list(range(1, 2501))
    assert "showing 3 of 2500" in queue.jq("list", "--json", "-n", 3).stderr


@pytest.mark.parametrize("width", [30, 60, 80, 200])
def test_the_table_fits_the_terminal(queue, width):
    queue.enqueue("--name", "評価" * 20, "--group", "sweep", "--", "python", "train.py", "x" * 300)
    lines = without_colour(on_terminal(queue, "list", width=width)).splitlines()
    assert len(lines) == 2
    assert "python train.py" in lines[1]
    assert columns(lines[1]) == width


def test_colour_appears_only_on_a_terminal_that_wants_it(queue):
    queue.jq("hold", queue.enqueue("true"))
    assert "\x1b[33mheld\x1b[0m" in on_terminal(queue, "list")
    assert "\x1b" not in on_terminal(queue, "list", env={"NO_COLOR": "1"})
    assert "\x1b" not in on_terminal(queue, "list", env={"TERM": "dumb"})
    assert "\x1b" not in queue.jq("list").stdout


def test_what_a_task_says_cannot_act_on_the_terminal(queue):
    nasty = "\x1b]0;owned\x07\x9b2J\u202e"
    events = json.dumps({"result": {"note": nasty, nasty: 1}})
    script = 'printf "%s\\n" "$1" >>"$JQ_EVENTS"; printf "%s\\377" "$0" >&2; exit 1'
    task = queue.enqueue("--retries", 1, "--backoff", "0s", "--", "sh", "-c", script, nasty, events)
    queue.work()
    for args in (
        ["list"],
        ["list", "--json"],
        ["show", task],
        ["why", task],
        ["events"],
        ["wait", task],
        ["result", task],
        ["result", task, "note"],
        ["result", task, "missing"],
        ["list", "--state", nasty],
    ):
        shown = on_terminal(queue, *args, width=300, env={"NO_COLOR": "1"})
        assert shown
        assert not set(shown) & set("\x1b\x07\x9b\u202e"), args
    assert queue.json("result", task)["note"] == nasty
    assert queue.jq("result", task, "note").stdout == nasty + "\n"


def test_names_and_parameters_cannot_act_on_the_terminal(queue):
    nasty = "\x1b]0;owned\x07\x9b2J\u202e"
    labels = ["--label", f"site={nasty}"]
    names = [f"--{option}={nasty}" for option in ("name", "group", "key")]
    pairs = [f"--{option}=note={nasty}" for option in ("param", "tag")]
    event = json.dumps({"metrics": {nasty: 1}, "step": 1})
    script = 'printf "%s\\n" "$0" >>"$JQ_EVENTS"; exec sleep 600'
    task = queue.enqueue(*names, *pairs, *labels, "--", "sh", "-c", script, event)
    unfit = queue.enqueue("--label", f"other={nasty}", "--gpus", 1, "--gpu-type", nasty, "true")
    queue.worker("--name", nasty, *labels)
    wait_until(lambda: queue.sql("select 1 from metrics where name = ?", nasty), "it has reported")
    for args in (
        ["list"],
        ["show", task],
        ["show", task, "--json"],
        ["why", task],
        ["why", unfit],
        ["metrics", task],
        ["metrics", task, "--plot"],
        ["metrics", task, "--csv"],
        ["metrics", task, "missing"],
        ["workers"],
        ["workers", "--json"],
    ):
        shown = on_terminal(queue, *args, width=300, env={"NO_COLOR": "1"})
        assert "owned" in shown, args
        assert not set(shown) & set("\x1b\x07\x9b\u202e"), args


def test_no_output_shows_the_environment(queue):
    task = queue.enqueue("--env", "TOKEN=hunter2", "false", env={"PASSWORD": "hunter2"})
    queue.work()
    for args in (["list"], ["show", task], ["why", task], ["events"], ["workers", "--all"]):
        for form in ([], ["--json"]):
            done = queue.jq(*args, *form)
            assert "hunter2" not in done.stdout + done.stderr


def test_show_tells_the_whole_story_of_a_failure(queue):
    first = queue.enqueue("true")
    script = "jq report --values --step 7 epoch=2; jq report loss=0.25; echo no luck >&2; exit 3"
    task = queue.shell(script, "--after", first, "--retries", 1, "--backoff", "0s")
    queue.work()
    lines = [" ".join(line.split()) for line in queue.jq("show", task).stdout.splitlines()]
    assert lines[0] == f"Task {task}: failed"
    assert {f"after {first}", "metrics loss=0.25", "Checkpoints"} <= set(lines)
    for start in ("1 failed 3 ", "2 failed 3 ", "7 1 ", "7 2 ", "error "):
        assert any(line.startswith(start) for line in lines), start
    assert any("no luck" in line for line in lines if not line.startswith("command"))
    assert any("requeued attempt 1 failed" in line for line in lines)


def test_why_names_the_shortfall_of_a_real_worker(queue):
    task = queue.enqueue("--gpus", 8, "true")
    assert "no worker is running" in queue.jq("why", task).stdout
    queue.worker("--devices", "0,1,2,3")
    detail = "it needs 8 GPUs; the largest worker has 4"
    assert queue.jq("why", task).stdout == f"Task {task}: ready\n  - {detail}\n"
    assert queue.json("why", task) == {
        "id": task,
        "state": "ready",
        "reasons": [{"kind": "no-fit", "detail": detail}],
    }


def test_workers_shows_what_is_in_use_and_notices_a_death(queue):
    worker = queue.worker("--cpus", 3, "--devices", "0,1", "--name", "box")
    task = queue.shell(until_exists("never"), "--cpus", 2, "--gpus", 0.5)
    queue.await_state(task, "running")
    row = queue.jq("workers").stdout.splitlines()[1].split()
    assert row[:6] == ["1", "box", "live", "default", "2/3", "0.5/2"]
    [described] = queue.json("workers")
    assert described["tasks"] == [task]
    assert set(described) == {*queue.sql("select * from workers")[0], "tasks"}

    worker.send_signal(signal.SIGKILL)
    worker.wait()
    assert queue.json("workers")[0]["state"] == "dead"
    assert "its worker has died" in queue.jq("why", task).stdout


def test_workers_that_left_are_listed_only_on_request(queue):
    queue.work()
    assert queue.json("workers") == []
    assert [worker["state"] for worker in queue.json("workers", "--all")] == ["stopped"]


def test_events_are_filtered_and_the_table_keeps_the_newest(queue):
    queue.jq("enqueue", "--array", "1-1200", "true")
    queue.jq("hold", "--all")
    queue.jq("release", 7)
    assert queue.json("events") == queue.sql("select * from events order by id")
    assert [event["kind"] for event in queue.json("events", 7)] == ["held", "released"]
    assert [event["task"] for event in queue.json("events", "--kind", "released")] == [7]
    done = queue.jq("events")
    assert len(done.stdout.splitlines()) == 41
    assert done.stdout.endswith("by jq release\n")
    assert "newest 40" in done.stderr
    assert len(queue.jq("events", "--all").stdout.splitlines()) == 1202


def test_why_does_not_advise_a_worker_that_has_just_left_the_task(queue):
    task = queue.enqueue("--cpus", 8, "true")
    assert "start one with 'jq-worker'" in queue.jq("why", task).stdout
    queue.work("--cpus", 2)
    assert "one like the last would not do: it needs 8 CPUs" in queue.jq("why", task).stdout


def test_the_list_hides_the_defaults_of_a_job_and_show_has_them(queue):
    params = {"lr": {"type": "number", "default": 0.1}, "seed": {"type": "integer", "default": 0}}
    (queue.folder / "fit.json").write_text(json.dumps({"command": ["true"], "params": params}))
    known = {"JQ_JOBS_PATH": "."}
    task = queue.enqueue("--job", "fit", "--param", "seed=3", env=known)

    assert queue.jq("list", env=known).stdout.endswith("  fit seed=3\n")
    assert "fit seed=3 lr=0.1\n" in queue.jq("show", task, env=known).stdout
    assert queue.jq("list").stdout.endswith("  fit seed=3 lr=0.1\n")
