"""`jq enqueue` on the command line."""

import json
import os
import pty
import subprocess

import pytest

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]


def command(queue, task):
    return json.loads(queue.task(task)["command"])


def stderr_on_a_terminal(queue, *args):
    reader, terminal = pty.openpty()
    with open(reader, "rb", buffering=0) as screen, open(terminal, "wb", buffering=0) as stderr:
        process = queue.start("jq", "enqueue", *args, stdout=subprocess.DEVNULL, stderr=stderr)
        assert process.wait() == 0
        stderr.write(b"end\n")
        text = b""
        while not text.endswith(b"end\r\n"):
            text += screen.read(4096)
    return text.decode().removesuffix("end\r\n")


@pytest.mark.parametrize(
    "option",
    [
        ["--param", "a=1"],
        ["--grid", "a=1"],
        ["--tag", "a=1"],
        ["--env", "A=1,2"],
        ["--label", "a=1"],
        ["--volume", "a"],
        ["--after", "1"],
        ["--after-group", "g"],
        ["--hold"],
    ],
)
def test_an_option_does_not_swallow_the_command(queue, option):
    queue.enqueue("--group", "g", "true")
    words = ["echo", "a b", "--gpus", "2", "--", "$X", "*", "'", "", "--help"]

    assert command(queue, queue.enqueue(*option, *words)) == words
    assert command(queue, queue.enqueue(*option, "--", *words)) == words


def test_options_show_in_the_view(queue):
    task = queue.enqueue(
        *("--name", "n", "--group", "g", "--tag", "a=007", "--priority", "-3", "--hold"),
        *("--cpus", "2", "--memory", "1G", "--gpus", "0.25", "--gpu-type", "4090"),
        *("--retries=2", "--timeout", "1m30s", "--cwd", "sub", "true"),
    )

    expected = {
        "name": "n",
        "group_name": "g",
        "tags": '{"a":"007"}',
        "priority": -3,
        "state": "held",
        "cpus": 2,
        "memory": 2**30,
        "gpus": 0.25,
        "gpu_type": "4090",
        "retries": 2,
        "timeout_seconds": 90,
        "cwd": str(queue.folder / "sub"),
    }
    assert {key: queue.task(task)[key] for key in expected} == expected


def test_a_grid_keeps_its_values_as_typed(queue):
    ids = queue.jq(
        *("enqueue", "--grid", "lr=1e-3,0.10", "--grid", "run=007,true", "--name", "{lr}/{run}"),
        *("--", "echo", "{lr}", "{run}"),
    ).stdout.split()

    queue.work()

    assert queue.column("select name from tasks") == [
        "1e-3/007",
        "1e-3/true",
        "0.10/007",
        "0.10/true",
    ]
    assert queue.task(ids[0])["params"] == '{"lr":1e-3,"run":"007"}'
    assert queue.log(ids[3]) == "0.10 true\n"


def test_enqueuing_a_keyed_sweep_again_adds_only_what_is_new(queue):
    first = queue.jq("enqueue", "--array", "1-2", "--key", "k{i}", "true").stdout
    again = queue.jq("enqueue", "--array", "1-3", "--key", "k{i}", "true").stdout

    assert (first, again) == ("1\n2\n", "1\n2\n3\n")


def test_the_printed_ids_of_a_sweep_can_follow_after(queue):
    ids = queue.jq("enqueue", "--array", "1-3", "true").stdout

    task = queue.enqueue("--after", ids, "true")

    assert queue.column("select depends_on from dependencies where task = ?", task) == [1, 2, 3]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "nothing to run"),
        ([""], "first word is empty"),
        (["--gpu", "1", "true"], "did you mean '--gpus'?"),
        (["--after", "", "true"], "--after: a task id is empty"),
        (["--after", "1", "2", "--", "true"], "looks like a task id"),
        (["--key", "", "true"], "--key: the value is empty"),
        (["--delay", "soon", "true"], "--delay: 'soon' is not a duration"),
        (["--param", "lr", "true"], "--param: 'lr' is not of the form KEY=VALUE"),
        (["--param", "a=1", "--grid", "a=2,3", "true"], "the parameter 'a' is given twice"),
        (["--array", "1-2", "--key", "k", "true"], "as in 'k-{i}'"),
        (["--array", "1-1000000000000", "true"], "limit of 2000000"),
        (["--name", os.fsdecode(b"caf\xe9"), "true"], r"'caf\xe9' is not UTF-8"),
        (["--shell", "x" * 70_000, "y" * 70_000], "over the limit of 128K"),
        (["--upload", "absent", "true"], "it is not a folder"),
        (["--from", "absent"], "cannot open 'absent'"),
        (["--from", "-", "--key", "k"], "exclude each other"),
    ],
)
def test_bad_input_is_refused_before_there_is_a_queue(queue, args, message):
    done = queue.jq("enqueue", *args, code=2)

    assert message in done.stderr
    assert done.stdout == ""
    assert not queue.path.parent.exists()


@pytest.mark.parametrize("args", [["hunter2"], ["A=hunter2", "--env", "A=hunter3"]])
def test_no_message_shows_what_may_be_a_secret(queue, args):
    stderr = queue.jq("enqueue", "--env", *args, "true", code=2).stderr

    assert "--env" in stderr
    assert "hunter" not in stderr


def test_the_largest_parameters_that_are_accepted_can_run(queue):
    most = 128 * 1024 - len('JQ_PARAMS={"a":""}\0')
    queue.jq("enqueue", "--param", "a=" + "x" * (most + 1), "true", code=2)
    task = queue.enqueue("--param", "a=" + "x" * most, "true")

    queue.work()

    assert queue.state(task) == "succeeded"


@pytest.mark.parametrize(
    ("words", "warning"),
    [(["echo", "{jq.ouput}"], "'{jq.ouput}' is no placeholder"), (["make all"], "add --shell")],
)
def test_a_likely_slip_is_added_with_a_warning(queue, words, warning):
    done = queue.jq("enqueue", *words)

    assert warning in done.stderr
    assert command(queue, int(done.stdout)) == words


def test_a_terminal_is_warned_when_no_worker_fits(queue):
    assert "no worker is running" in stderr_on_a_terminal(queue, "true")
    queue.worker("--cpus", "2", "--devices", "0")

    assert "needs 8 GPUs" in stderr_on_a_terminal(queue, "--gpus", "8", "true")
    assert stderr_on_a_terminal(queue, "--cpus", "2", "true") == ""
    assert queue.jq("enqueue", "--gpus", "8", "true").stderr == ""


def test_a_task_records_the_commit_and_whether_tracked_files_differ(queue):
    def git_state(**options):
        task = queue.task(queue.enqueue("true", cwd=queue.folder / "src", **options))
        return task["git_commit"], task["git_dirty"]

    (queue.folder / "src").mkdir()
    (queue.folder / "train.py").write_text("1")
    assert git_state() == (None, None)
    queue.run(*GIT, "init")
    assert git_state() == (None, None)
    queue.run(*GIT, "add", "train.py")
    queue.run(*GIT, "commit", "-m", "first")
    commit = queue.run(*GIT, "rev-parse", "HEAD").stdout.strip()

    assert git_state() == (commit, 0)
    (queue.folder / "train.py").write_text("22")
    assert git_state() == (commit, 1)
    assert git_state(env={"PATH": queue.env["PATH"].split(":")[0]}) == (None, None)
    (queue.folder / ".git/index").write_text("damaged")
    assert git_state() == (None, None)


def test_ids_that_cannot_be_printed_are_named_in_the_error(queue):
    done = queue.run("sh", "-c", "jq enqueue --array 1-3 true >/dev/full", code=1)

    assert "in the queue all the same: 1-3" in done.stderr
    assert queue.column("select id from tasks order by id") == [1, 2, 3]
