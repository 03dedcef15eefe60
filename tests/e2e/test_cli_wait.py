import signal
import subprocess

from harness import until_exists
from terminal import Terminal


def test_the_exit_status_tells_how_the_tasks_ended(queue):
    good = queue.enqueue("true")
    alert = queue.enqueue("--after-failure", good, "true")
    bad = queue.shell("exit 3")
    skipped = queue.enqueue("--after", bad, "true")
    queue.worker()

    done = queue.jq("wait", good, alert)
    assert done.stdout + done.stderr == ""
    assert queue.state(alert) == "skipped"
    assert f"task {skipped} skipped: its dependency" in queue.jq("wait", skipped, code=1).stderr
    assert f"task {bad} failed: " in queue.jq("wait", "--all", code=1).stderr


def test_nothing_to_wait_for_is_misuse(queue):
    assert "no task matches" in queue.jq("wait", "--all", code=2).stderr
    assert "no task matches" in queue.jq("wait", "--group", "typo", code=2).stderr
    assert "there is no task 9" in queue.jq("wait", 9, code=2).stderr
    assert "no tasks are selected" in queue.jq("wait", code=2).stderr


def test_a_time_out_exits_124_and_leaves_the_task_alone(queue):
    task = queue.enqueue("true")
    for limit in ("0s", "50ms"):
        assert "(1 ready)" in queue.jq("wait", task, "--timeout", limit, code=124).stderr
    assert queue.state(task) == "ready"


def test_many_failures_are_summed_up(queue):
    queue.jq("enqueue", "--array", "1-50", "true")
    queue.jq("cancel", "--all")
    lines = queue.jq("wait", "--all", code=1).stderr.splitlines()
    assert len(lines) == 6
    assert lines[-1] == "jq: 50 of 50 tasks did not succeed: 50 cancelled"


def test_it_says_once_that_nothing_can_move_and_goes_on_waiting(queue):
    first = queue.enqueue("true")
    second = queue.enqueue("--after", first, "true")
    wait = queue.start("jq", "wait", second, stderr=subprocess.PIPE, text=True)
    assert "no worker is running" in wait.stderr.readline()
    queue.worker()
    assert wait.stderr.read() == ""
    assert wait.wait() == 0


def test_one_task_on_its_way_behind_many_blocked_ones_is_no_standstill(queue):
    held = queue.enqueue("--hold", "true")
    queue.jq("enqueue", "--array", "1-20", "--after", held, "true")
    queue.enqueue("--delay", "1h", "true")
    queue.worker()
    assert "cannot move" not in queue.jq("wait", "--all", "--timeout", "3s", code=124).stderr


def test_a_task_that_is_pruned_unseen_is_not_taken_for_a_success(queue):
    task = queue.enqueue("true")
    wait = queue.start("jq", "wait", task, stderr=subprocess.PIPE, text=True)
    wait.stderr.readline()
    wait.send_signal(signal.SIGSTOP)
    queue.jq("cancel", task)
    queue.jq("prune", task)
    wait.send_signal(signal.SIGCONT)
    assert "pruned" in wait.stderr.read()
    assert wait.wait() == 1


def test_a_terminal_shows_progress_and_is_left_clean(queue):
    queue.enqueue("true")
    queue.shell(f"jq report --progress 0.5; {until_exists('go')}")
    queue.worker()
    with Terminal(queue, "jq", "wait", "--all") as terminal:
        terminal.await_text(r"\r\[#######---\] 75%  1 of 2 ended")
        (queue.folder / "go").touch()
        assert terminal.finish().endswith("\r\x1b[K")
        assert terminal.process.returncode == 0
