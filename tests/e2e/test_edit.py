"""`jq edit`."""

import json

import pytest


def test_only_what_is_named_changes_and_only_in_the_selection(queue):
    common = ["--retries", "2", "--param", "lr=1e-3", "--label", "a=1", "true"]
    chosen = queue.enqueue("--group", "sweep", *common)
    other = queue.enqueue(*common)
    before = {task: queue.task(task) for task in (chosen, other)}

    queue.jq("edit", "--group", "sweep", "--priority", "5", "--gpus", "1", "--param", "n=2")

    changes = {"priority": 5, "gpus": 1, "params": '{"lr":1e-3,"n":2}'}
    assert queue.task(chosen) == before[chosen] | changes
    assert queue.task(other) == before[other]


def test_name_and_tag_select_and_their_set_forms_set(queue):
    chosen = queue.enqueue("--name", "a", "--tag", "t=1", "--param", "lr=0.1", "true")
    other = queue.enqueue("--name", "b", "--tag", "t=1", "true")

    queue.jq("edit", "--name", "a", "--tag", "t=1", "--set-name", "a-{lr}", "--set-tag", "u=2")

    assert queue.task(chosen)["name"] == "a-0.1"
    assert json.loads(queue.task(chosen)["tags"]) == {"t": "1", "u": "2"}
    assert queue.task(other)["name"] == "b"


def test_a_task_that_no_worker_fits_runs_once_it_is_mended(queue):
    task = queue.shell(
        'echo "$A $B $(basename "$PWD")"',
        *("--label", "site=typo", "--gpus", "8", "--gpu-type", "H100", "--delay", "1d"),
        *("--env", "A=1", "--env", "B=2"),
    )
    (queue.folder / "sub").mkdir()

    queue.jq("edit", task, "--unset", "label=site", "--gpus", "0", "--delay", "0", "--cwd", "sub")
    queue.jq("edit", task, "--unset", "env=A", "--env", "B=3")
    queue.work()

    assert queue.log(task) == " 3 sub\n"


def test_the_command_is_replaced_by_words_or_by_a_script(queue):
    task = queue.enqueue("--param", "x=a b", "false")

    queue.jq("edit", task, "--command", '["echo", "a;b"]')
    assert queue.task(task)["command"] == '["echo","a;b"]'

    queue.jq("edit", task, "--shell", "--command", "printf '%s.' {x} | tr a A")
    queue.jq("edit", task, "--priority", "1")
    queue.work()
    assert queue.log(task) == "A b."


def test_a_task_that_has_succeeded_is_left_alone(queue):
    task = queue.enqueue("true")
    queue.work()

    assert "succeeded" in queue.jq("edit", task, "--priority", "5", code=1).stderr
    assert queue.task(task)["priority"] == 0


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--priority", "1"], "no tasks are selected"),
        (["1", "--name", "new"], "--set-name"),
        (["1", "99", "--priority", "1"], "99"),
        (["1", "--cpus", "0"], "--cpus: '0' is not a whole number"),
        (["1", "--unset", "priority"], "cannot unset 'priority'"),
        (["1", "--command", "echo hi"], "--shell"),
        (["1", "--shell"], "add --command"),
        (["--all", "--gpu-type", "A100"], "task 2: --gpu-type 'A100' asks for no GPU"),
    ],
)
def test_a_bad_edit_changes_no_task(queue, args, message):
    queue.enqueue("--gpus", "1", "true")
    queue.enqueue("true")
    before = queue.sql("select * from tasks")

    assert message in queue.jq("edit", *args, code=2).stderr
    assert queue.sql("select * from tasks") == before


def test_an_edit_that_does_not_do_what_was_meant_says_so(queue):
    queue.enqueue("true")
    task = queue.enqueue("--label", "site=a", "--env", "TOKEN=secret", "true")

    assert "JSON array" in queue.jq("edit", task, "--command", "[]", code=2).stderr
    assert "add --shell" in queue.jq("edit", task, "--command", '["echo hi"]').stderr
    assert "'label=stie' unset nothing" in queue.jq("edit", task, "--unset", "label=stie").stderr
    assert "'env=TOKEN' unset" in queue.jq("edit", task, "--unset", "env=TOKEN=secret").stderr
    assert "warning" not in queue.jq("edit", "--all", "--unset", "label=site").stderr


def test_a_placeholder_that_names_no_dependency_is_misuse(queue):
    task = queue.enqueue("true")

    done = queue.jq("edit", task, "--command", '["ls", "{jq.input.x.output}"]', code=2)

    assert "no dependency" in done.stderr
