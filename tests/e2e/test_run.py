"""`jq run`: enqueue, stream the output, exit as the task did."""

import signal
import subprocess

import pytest
from harness import until_exists


def start(queue, *args):
    # A suite that runs in the background would hand down an ignored SIGINT.
    command = ["env", "--default-signal=INT", "jq", "run", *args]
    return queue.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize(("end", "code"), [("true", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_it_prints_the_bytes_and_exits_as_the_task_did(queue, end, code):
    queue.worker()

    done = queue.jq("run", "--shell", f"printf 'a\\377\\r'; {end}", text=False, code=code)

    assert done.stdout == b"a\xff\r"


def test_output_comes_while_the_task_runs_and_across_retries(queue):
    queue.worker()
    script = f"echo try $JQ_ATTEMPT; {until_exists('go')}; [ $JQ_ATTEMPT = 2 ]"
    run = start(queue, "--retries", "1", "--backoff", "0", "--shell", script)

    assert run.stdout.readline() == b"try 1\n"
    (queue.folder / "go").touch()

    assert run.stdout.read() == b"try 2\n"
    assert run.wait() == 0


def test_it_says_that_no_worker_is_running_and_waits_for_one(queue):
    run = start(queue, "echo", "hello")

    assert b"no worker is running" in run.stderr.readline()
    queue.work()

    assert run.stdout.read() == b"hello\n"
    assert run.wait() == 0


def test_it_says_which_task_is_held_up_by_another(queue):
    queue.worker()
    held = queue.enqueue("--hold", "true")
    run = start(queue, "--after", held, "true")

    assert run.stderr.readline() == b"jq: task 2 is waiting; see 'jq why 2'\n"
    queue.jq("release", held)

    assert run.wait() == 0


def test_ctrl_c_cancels_the_task_and_shows_its_last_words(queue):
    queue.worker()
    run = start(queue, "--shell", f"trap 'echo bye; exit' TERM; echo hi; {until_exists('never')}")
    assert run.stdout.readline() == b"hi\n"

    run.send_signal(signal.SIGINT)

    assert b"bye\n" in run.stdout.read()
    assert run.wait() == -signal.SIGINT
    assert queue.state(1) == "cancelled"


def test_ctrl_c_cancels_a_task_that_has_not_started(queue):
    run = start(queue, "true")
    run.stderr.readline()

    run.send_signal(signal.SIGINT)

    assert run.wait() == -signal.SIGINT
    assert queue.state(1) == "cancelled"


def test_a_task_that_never_gave_a_status_is_explained(queue):
    queue.worker()
    failed = queue.enqueue("false")

    assert "skipped" in queue.jq("run", "--after", failed, "true", code=1).stderr
    assert "no-such-program" in queue.jq("run", "no-such-program", code=None).stderr
    queue.jq("run", "--timeout", "50ms", "--shell", until_exists("never"), code=124)


def test_it_runs_one_task_only(queue):
    assert "jq enqueue" in queue.jq("run", "--array", "1-2", "true", code=2).stderr
    assert not queue.path.exists()
