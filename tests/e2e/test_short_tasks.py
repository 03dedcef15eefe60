"""Tasks that take less time than a commit."""

import signal

from harness import until_exists, wait_until

# Built into the shell, so that a task is over within a few milliseconds.
MARK = 'echo "$JQ_TASK" >> ran'


def burst(queue, count):
    ids = queue.jq("enqueue", "--array", f"1-{count}", "--", "/bin/sh", "-c", MARK).stdout
    return [int(task) for task in ids.split()]


def ran(queue):
    path = queue.folder / "ran"
    return [int(task) for task in path.read_text().split()] if path.exists() else []


def test_each_runs_once_in_order_and_in_its_own_slot(queue):
    tasks = burst(queue, 400)
    queue.work("--cpus", 1)

    assert ran(queue) == tasks
    assert queue.column("select distinct state || attempts from tasks") == ["succeeded1"]
    runs = queue.sql("select started_at, finished_at from attempts order by task")
    times = [time for run in runs for time in run.values()]
    assert times == sorted(times)


def test_those_behind_a_long_task_are_left_to_another_worker(queue):
    burst(queue, 100)
    long = queue.shell(f"echo > began; {until_exists('go')}")
    behind = burst(queue, 60)
    queue.worker("--cpus", 1)
    queue.await_file("began")
    assert queue.column("select id from tasks where state = 'running'") == [long]

    queue.work("--cpus", 1)

    assert ran(queue)[100:] == behind
    assert queue.column("select distinct attempts from tasks") == [1]


def test_a_worker_that_is_stopped_amid_them_keeps_none(queue):
    burst(queue, 5000)
    worker = queue.worker("--cpus", 2)
    wait_until(lambda: len(ran(queue)) > 150, "many have run")

    worker.send_signal(signal.SIGTERM)

    assert worker.wait() == 0
    assert queue.column("select distinct state from tasks order by 1") == ["ready", "succeeded"]
    assert len(queue.column("select task from attempts where outcome <> 'succeeded'")) <= 4


def test_a_worker_that_is_killed_amid_them_loses_no_finished_one(queue):
    tasks = burst(queue, 500)
    worker = queue.worker("--cpus", 2)
    wait_until(lambda: len(ran(queue)) > 150, "many have run")

    worker.kill()
    worker.wait()
    queue.work("--cpus", 2)

    assert sorted(set(ran(queue))) == tasks
    assert len(ran(queue)) <= len(tasks) + 2  # One in each slot may have been cut short.
    assert queue.column("select distinct state from tasks") == ["succeeded"]
    assert len(queue.column("select task from attempts where outcome = 'lost'")) <= 2
