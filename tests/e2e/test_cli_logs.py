import shutil
import subprocess

import pytest
from harness import until_exists


def follow(queue, *args):
    return queue.start("jq", "logs", "-f", *args, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_the_bytes_are_unchanged(queue):
    task = queue.shell(r"printf 'a\033[1m\000\377\r\nno newline'")
    queue.work()
    assert queue.jq("logs", task, text=False).stdout == b"a\x1b[1m\0\xff\r\nno newline"


def test_it_shows_the_latest_attempt_unless_told_otherwise(queue):
    task = queue.shell('echo "try $JQ_ATTEMPT"; false', "--retries", 1, "--backoff", "0s")
    before = queue.jq("logs", task)
    assert before.stdout == ""
    assert "has not started" in before.stderr
    queue.work()
    assert queue.log(task) == "try 2\n"
    assert queue.jq("logs", task, "--attempt", 1, "--rank", 0, "-f").stdout == "try 1\n"
    assert "it has made 2 attempts" in queue.jq("logs", task, "--attempt", 3, code=2).stderr
    assert "has no rank 1" in queue.jq("logs", task, "--rank", 1, code=2).stderr


def test_following_goes_from_before_the_start_through_retries_to_the_end(queue):
    script = f'echo "try $JQ_ATTEMPT"; {until_exists("go")}; [ "$JQ_ATTEMPT" = 3 ] && echo done'
    task = queue.shell(script, "--retries", 2, "--backoff", "0s")
    logs = follow(queue, task)
    assert b"has not started" in logs.stderr.readline()
    queue.worker()
    assert logs.stdout.readline() == b"try 1\n"
    (queue.folder / "go").touch()
    assert logs.stdout.read() == b"try 2\ntry 3\ndone\n"
    assert logs.stderr.read() == b"jq: task 1, attempt 2:\njq: task 1, attempt 3:\n"
    assert logs.wait() == 0


def test_following_ends_when_a_task_that_never_ran_is_cancelled(queue):
    task = queue.enqueue("true")
    logs = follow(queue, task)
    logs.stderr.readline()
    queue.jq("cancel", task)
    assert logs.wait(timeout=60) == 0


def test_following_a_quiet_task_ends_when_the_reader_goes(queue):
    task = queue.shell(f"echo started; {until_exists('never')}")
    queue.worker()
    assert queue.run("sh", "-c", f"jq logs -f {task} | head -n 1").stdout == "started\n"


@pytest.mark.parametrize("ending", ["", "unfinished"])
def test_lines_gives_the_end_as_tail_would(queue, ending):
    task = queue.shell(f"seq 200000; printf '{ending}'")
    queue.work()
    lines = queue.log(task).splitlines(keepends=True)
    for count in (0, 1, 3, 100_000, 300_000):
        assert queue.jq("logs", task, "-n", count).stdout == "".join(lines[::-1][:count][::-1])


def test_what_the_size_limit_dropped_is_said_on_stderr(queue):
    task = queue.shell("seq 100000")
    queue.work("--log-limit", "8K")
    done = queue.jq("logs", task)
    assert done.stdout.startswith("1\n2\n")
    assert done.stdout.endswith("\n100000\n")
    assert "size limit dropped" in done.stderr


def test_a_missing_storage_is_not_taken_for_an_empty_log(queue):
    queue.jq("init", "--storage", "mount")
    task = queue.shell("echo hello")
    queue.work()
    shutil.rmtree(queue.folder / "mount")
    assert "is it mounted?" in queue.jq("logs", task, code=1).stderr
