"""--stall ends a task that hangs, and no task that works."""

import os
import signal
import sys
import time

import pytest
from harness import wait_until
from ranks_harness import runs, wait
from stand_in_gpus import RTX, driver_says

STALL = ("--stall", "1s")
SPINNING = (RTX, "busy 100")
TRAINING = (RTX, "busy 100", "traffic 40")


def python(script):
    return ("--", sys.executable, "-c", f"import os, time\n{script}")


def compute(seconds):
    return f"end = time.monotonic() + {seconds}\nwhile time.monotonic() < end: pass"


def test_a_task_that_polls_for_ever_fails_with_its_stack_and_uses_a_retry(queue):
    script = "def await_godot():\n  while True: time.sleep(0.001)\nawait_godot()"
    task = queue.enqueue(*STALL, "--retries", 1, "--backoff", "0s", *python(script))
    queue.work()

    assert queue.outcomes(task) == ["timeout", "timeout"]
    assert wait(queue, task, 1).startswith(
        "stalled: it printed, reported and computed nothing for 1s"
    )
    assert "this task has done nothing for 1s" in queue.log(task)
    assert "await_godot" in queue.log(task)


def test_printing_reporting_and_computing_each_keep_a_task_alive(queue):
    driver_says(queue, *TRAINING)
    often = "for _ in range(30): time.sleep(0.1); "
    report = """os.write(events, b'{"progress": 0.5}\\n')"""
    events = "events = os.open(os.environ['JQ_EVENTS'], os.O_WRONLY | os.O_CREAT | os.O_APPEND)"
    queue.enqueue(*STALL, *python(f"{often}print('.', flush=True)"))
    queue.enqueue(*STALL, *python(f"{events}\n{often}{report}"))
    queue.enqueue(*STALL, *python(compute(3)))
    queue.enqueue(*STALL, "--gpus", 1, "--", "sleep", 5)
    queue.work("--cpus", 4)

    assert queue.column("select state from tasks") == ["succeeded"] * 4


def test_a_task_that_is_being_stopped_keeps_its_grace(queue):
    script = "trap 'sleep 3; echo saved; exit 143' TERM; echo >up; while sleep 0.1; do echo; done"
    task = queue.shell(script, *STALL)
    worker = queue.worker()
    queue.await_file("up")
    worker.terminate()
    worker.wait()

    assert queue.outcomes(task) == ["stopped"]
    assert queue.log(task).endswith("saved\n")
    assert "done nothing" not in queue.log(task)


def test_the_time_for_which_all_was_suspended_does_not_count(queue):
    task = queue.shell("echo $$ $PPID >pids; exec sleep 600", "--stall", "4s")
    queue.worker()
    pids = [int(pid) for pid in queue.await_file("pids").split()]
    time.sleep(1)  # The keeper has then seen all that the task will do.
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(4)
    resumed = time.monotonic()
    for pid in pids:
        os.kill(pid, signal.SIGCONT)

    wait_until(lambda: queue.outcomes(task) == ["timeout"], "it has stalled")
    assert time.monotonic() - resumed > 1.5


@pytest.mark.usefixtures("network")
def test_two_ranks_that_wait_for_each_other_in_gloo_fail_once(queue):
    script = """if True:
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        def hear_from_the_other():
            dist.recv(torch.zeros(1), 1 - dist.get_rank())
        hear_from_the_other()"""
    patient = ("--env", "JQ_RANK_PATIENCE=1h")
    task = queue.enqueue("--stall", "3s", *patient, "--ranks", 2, *python(script))
    queue.work("--cpus", 2)

    assert "stalled: no rank printed, reported or computed anything for 3s" in wait(queue, task, 1)
    assert runs(queue, task, "attempt") == [1, 1]
    for rank in (0, 1):
        assert "hear_from_the_other" in queue.jq("logs", task, "--rank", rank).stdout


@pytest.mark.usefixtures("network")
def test_ranks_that_spin_as_in_nccl_stall_only_once_the_last_has_stopped_working(queue):
    driver_says(queue, *SPINNING, *TRAINING)
    # Both use all the CPU that they get, as CUDA does while it waits.
    task = queue.enqueue(*STALL, "--ranks", 2, "--gpus", 1, *python(compute(600)))
    queue.worker("--cpus", 3)
    wait_until(lambda: "done nothing" in queue.jq("logs", task, code=None).stdout, "rank 0 waits")
    queue.await_state(queue.enqueue("true"), "succeeded")  # So the queue has heard of that.
    assert runs(queue, task, "outcome") == [None, None]

    driver_says(queue, *SPINNING, *SPINNING)
    assert "stalled" in wait(queue, task, 1)
    assert sorted(runs(queue, task, "outcome")) == ["stopped", "timeout"]
