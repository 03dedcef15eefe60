"""cancel, retry, hold, release, prune and drain, as commands."""

import contextlib
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import is_alive, until_exists


def states(queue):
    return queue.column("select state from tasks order by id")


@pytest.mark.parametrize(
    "command", ["cancel", "stop", "requeue", "retry", "hold", "release", "prune"]
)
def test_an_empty_or_mistaken_selection_changes_nothing(queue, command):
    queue.jq("enqueue", "--array", "1-3", "true")
    queue.jq("hold", 2)
    queue.jq("cancel", 3)
    for selection in ([], [""], ["--group", ""], ["1,4"], ["4-9"]):
        queue.jq(command, *selection, code=2)
    assert f"no task to {command}" in queue.jq(command, "--group", "none").stderr
    assert states(queue) == ["ready", "held", "cancelled"]


def test_a_named_task_that_is_left_alone_is_an_error_but_the_rest_is_done(queue):
    queue.jq("enqueue", "--array", "1-3", "true")
    queue.jq("cancel", 2)
    assert queue.jq("hold", "1-3", code=1).stderr.splitlines() == [
        "jq: held 2 tasks: 1, 3",
        "jq: error: cannot hold task 2: it has ended",
    ]
    assert "left 1 task alone (1 cancelled)" in queue.jq("release", "--all").stderr
    assert states(queue) == ["ready", "cancelled", "ready"]


def test_a_range_means_the_tasks_that_exist_in_it_except_as_dependencies(queue):
    queue.jq("enqueue", "--array", "1-4", "true")
    queue.jq("cancel", 2)
    queue.jq("prune", 2)
    assert queue.jq("list", "--ids", f"2-{2**63 - 1}", "3-4").stdout == "3\n4\n"
    assert "held 2 tasks: 1, 3" in queue.jq("hold", "1-3").stderr
    assert "it was pruned" in queue.jq("release", "1,2,3", code=2).stderr
    assert "no task from 5 to 9" in queue.jq("cancel", "5-9", code=2).stderr
    assert "task 2" in queue.jq("enqueue", "--after", "1-3", "true", code=2).stderr
    assert "at most" in queue.jq("enqueue", "--after", f"1-{2**63 - 1}", "true", code=2).stderr
    assert states(queue) == ["held", "held", "ready"]


def test_cancelling_twice_is_fine_but_cancelling_too_late_is_not(queue):
    done = queue.enqueue("true")
    queue.work()
    task = queue.enqueue("true")
    queue.jq("cancel", task)
    queue.jq("cancel", task)
    assert "already ended" in queue.jq("cancel", done, code=1).stderr


def test_cancel_returns_when_the_processes_are_gone(queue):
    task = queue.shell(f"trap '' TERM; echo $$ >pid; {until_exists('never')}", "--grace", "300ms")
    queue.worker()
    pid = queue.await_file("pid")
    queue.jq("cancel", task)
    assert queue.state(task) == "cancelled"
    assert not is_alive(pid)


def test_cancel_need_not_wait(queue):
    task = queue.shell(f"trap '' TERM; echo yes >started; {until_exists('go')}", "--grace", "1h")
    queue.worker()
    queue.await_file("started")
    queue.jq("cancel", task, "--no-wait")
    assert "being cancelled" in queue.jq("list").stdout
    (queue.folder / "go").touch()
    queue.await_state(task, "cancelled")


def test_cancel_does_not_wait_for_ever_on_a_frozen_worker(queue):
    task = queue.shell(f"echo yes >started; {until_exists('never')}", "--grace", "0s")
    worker = queue.worker()
    queue.await_file("started")
    # Holding the lock makes sure that the worker is not frozen inside a transaction.
    with contextlib.closing(sqlite3.connect(queue.path, timeout=60)) as database:
        database.execute("begin immediate")
        worker.send_signal(signal.SIGSTOP)
        os.waitpid(worker.pid, os.WUNTRACED)
    assert "no worker has confirmed" in queue.jq("cancel", task).stderr
    worker.send_signal(signal.SIGCONT)
    queue.await_state(task, "cancelled")


def test_retry_spares_what_succeeded_unless_it_is_named(queue):
    good = queue.enqueue("true")
    bad = queue.enqueue("false")
    queue.enqueue("--after", bad, "true")
    queue.work()
    queue.jq("retry", "--all")
    assert states(queue) == ["succeeded", "ready", "waiting"]
    for selection in ([good], ["--state", "succeeded"]):
        queue.work()
        queue.jq("retry", *selection)
        assert queue.state(good) == "ready"


def test_retry_resumes_unless_it_is_fresh(queue):
    task = queue.shell('echo "${JQ_CHECKPOINT:+resumed}"; jq report --values n=1; false')
    queue.work()
    for options, said in (([], "resumed\n"), (["--fresh"], "\n")):
        queue.jq("retry", task, *options)
        queue.work()
        assert queue.log(task) == said


def test_prune_removes_files_only_when_it_is_meant(queue):
    task = queue.shell('touch "$JQ_OUTPUT/model"')
    queue.work()
    model = Path(queue.task(task)["output"]) / "model"
    assert queue.jq("prune", "--all", "--dry-run").stdout == f"{task}\n"
    assert "too recently" in queue.jq("prune", "--all", "--older-than", "1h").stderr
    assert model.exists()
    queue.jq("prune", "--all")
    assert not model.exists()
    assert "it was pruned" in queue.jq("show", task, code=2).stderr


def test_drain_waits_for_the_running_task_and_leaves_the_next_queued(queue):
    running = queue.shell(until_exists("go"))
    queue.enqueue("true")
    worker = queue.worker("--cpus", 1)
    queue.await_state(running, "running")
    drain = queue.start("jq", "drain", "--wait", stderr=subprocess.PIPE, text=True)
    assert "1 worker will take no more" in drain.stderr.readline()
    (queue.folder / "go").touch()
    assert drain.wait(timeout=60) == 0
    assert states(queue) == ["succeeded", "ready"]
    assert worker.wait(timeout=60) == 0
    assert "no worker is running" in queue.jq("drain", "--wait").stderr


def test_drain_selects_by_id_name_or_pool_and_can_be_undone(queue):
    for name in ("a", "b"):
        queue.worker("--name", name, "--pool", f"pool-{name}")
        queue.await_state(queue.shell(until_exists("never"), "--pool", f"pool-{name}"), "running")
    for selection in (["b"], [2], ["--pool", "pool-b"]):
        queue.jq("drain", *selection)
        assert queue.column("select state from workers order by id") == ["live", "draining"]
        queue.jq("drain", "--undo")
    assert "'c'" in queue.jq("drain", "a", "c", code=2).stderr
    assert queue.column("select state from workers") == ["live", "live"]
