"""No descendant outlives its task, and no finished work is lost, whoever dies."""

import os
import signal
import sys
from pathlib import Path

import pytest
from harness import is_alive, until_exists, wait_until

# Three levels deep, with one in a session of its own that ignores SIGTERM, and one that has
# dropped its environment. Later attempts succeed only if all of the first one's are gone.
FAMILY = """
if [ "$JQ_ATTEMPT" != 1 ]; then
  for pid in $(cat pids); do
    ! grep -qs '^State:.[^Z]' /proc/$pid/status || exit 1
  done
  exit 0
fi
sh -c '
  setsid sh -c "trap \\"\\" TERM; sleep 999 & echo \\$\\$ \\$! > deep; wait" &
  (env -i sleep 999 & echo $! > bare)
  echo $$ > middle
  wait' &
until [ -s deep ] && [ -s middle ]; do sleep 0.01; done
echo $$ $(cat middle deep bare) > pids
until [ -e go ]; do sleep 0.01; done
"""


def start_family(queue, *options):
    task = queue.shell(FAMILY, "--grace", "200ms", *options)
    worker = queue.worker()
    pids = [int(pid) for pid in queue.await_file("pids").split()]
    assert len(pids) == 5
    return task, worker, pids


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def test_a_cancel_leaves_no_descendant(queue):
    task, _, pids = start_family(queue)

    queue.jq("cancel", task)
    queue.await_state(task, "cancelled")

    assert not any(map(is_alive, pids))


def test_a_task_that_exits_leaves_no_descendant(queue):
    task, _, pids = start_family(queue)

    (queue.folder / "go").touch()
    queue.jq("wait", task)

    assert not any(map(is_alive, pids))


def test_a_time_out_leaves_no_descendant_and_uses_a_retry(queue):
    task, _, _ = start_family(queue, "--timeout", "3s", "--retries", 1, "--backoff", "0s")

    queue.jq("wait", task)

    assert queue.outcomes(task) == ["timeout", "succeeded"]


def test_killing_the_worker_leaves_no_descendant_and_the_task_runs_elsewhere(queue):
    task, worker, pids = start_family(queue)
    queue.worker("--lease", "1h")

    worker.kill()
    queue.jq("wait", task, "--timeout", "50s")  # Well within the dead worker's lease.

    assert not any(map(is_alive, pids))
    assert queue.outcomes(task) == ["lost", "succeeded"]
    assert queue.column("select state from workers order by id") == ["lost", "live"]
    assert "died" in queue.column("select detail from events where kind = 'requeued'")[0]


def test_killing_the_only_worker_leaves_no_descendant(queue):
    _, worker, pids = start_family(queue)

    worker.kill()

    wait_until(lambda: not any(map(is_alive, pids)), "the family is gone")


@pytest.mark.parametrize("worker_too", [False, True])
def test_the_task_of_a_killed_keeper_is_hunted_down_before_it_runs_again(queue, worker_too):
    task, worker, pids = start_family(queue)
    keeper = parent_of(pids[0])

    if worker_too:
        queue.freeze(worker)
    os.kill(keeper, signal.SIGKILL)
    if worker_too:
        worker.kill()
        worker.wait()
        assert is_alive(pids[2])
        queue.work()
    queue.jq("wait", task)

    assert queue.outcomes(task) == ["lost", "succeeded"]


def test_work_that_finished_while_the_worker_was_down_is_delivered_not_repeated(queue):
    task = queue.shell(f"""
        echo $$ >> runs; {until_exists("go")}
        echo weights > w; jq report --checkpoint w --step 1 loss=2; jq report --result a=1
    """)
    worker = queue.worker()
    pid = int(queue.await_file("runs"))
    queue.freeze(worker)
    (queue.folder / "go").touch()
    wait_until(lambda: not is_alive(pid), "the task has exited")
    worker.kill()
    worker.wait()

    queue.work()

    assert queue.outcomes(task) == ["succeeded"]
    assert queue.task(task)["result"] == '{"a":1}'
    [checkpoint] = queue.column("select path from checkpoints")
    assert Path(checkpoint, "w").read_text() == "weights\n"
    assert list(Path(f"{queue.path}.local/spool").iterdir()) == []


def test_a_worker_frozen_past_its_lease_loses_its_task_and_records_nothing(queue):
    task = queue.shell(f"""
        jq report --result attempt=$JQ_ATTEMPT
        [ $JQ_ATTEMPT != 1 ] || {{ echo $$ > first; exec sleep 999; }}
        {until_exists("go")}
    """)
    frozen = queue.worker("--lease", "2s")
    first = int(queue.await_file("first"))
    queue.freeze(frozen)
    queue.worker()

    # The keeper sees the second attempt's stamp, with no help from its frozen worker.
    wait_until(lambda: not is_alive(first), "the first attempt is killed")
    frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: queue.column("select state from workers") == ["live"] * 2, "it is back")
    (queue.folder / "go").touch()
    queue.jq("wait", task)

    assert queue.outcomes(task) == ["lost", "succeeded"]
    assert queue.task(task)["result"] == '{"attempt":2}'


def test_the_task_of_a_dead_worker_can_be_cancelled_with_no_worker_left(queue):
    task, worker, _ = start_family(queue)
    worker.kill()
    worker.wait()

    queue.jq("cancel", task)

    assert queue.state(task) == "cancelled"


def test_a_trainer_with_data_loader_helpers_gets_to_checkpoint_when_stopped(queue):
    (queue.folder / "train.py").write_text("""
import pathlib, jobq, torch

jobq.catch_stop()
batches = iter(torch.utils.data.DataLoader(range(10**6), num_workers=2))
next(batches), next(batches)
pathlib.Path("started").write_text("\\n")
while not jobq.stop_requested():
    next(batches)
for _ in range(100):
    next(batches)
jobq.checkpoint_values({"saved": True})
""")
    task = queue.enqueue("--grace", "60s", sys.executable, "train.py")
    worker = queue.worker()
    queue.await_file("started")

    worker.terminate()
    worker.wait()

    assert queue.sql("select task from checkpoints") == [{"task": task}], queue.log(task)


def test_a_killed_keepers_last_stray_is_found_without_its_marker(queue):
    task = queue.shell(
        "[ $JQ_ATTEMPT = 1 ] || exit 0; env -i sh -c 'echo $$ > pid; sleep 999' & wait"
    )
    queue.worker()
    stray = int(queue.await_file("pid"))

    os.kill(parent_of(parent_of(stray)), signal.SIGKILL)
    queue.jq("wait", task)

    assert not is_alive(stray)


@pytest.mark.parametrize(("keeper_too", "outcome"), [(True, "stopped"), (False, "failed")])
def test_a_sigterm_that_reaches_the_keeper_second_is_no_failure(queue, keeper_too, outcome):
    task = queue.shell("[ $JQ_ATTEMPT = 1 ] || exit 0; echo $$ > pid; exec sleep 999")
    queue.worker()
    pid = int(queue.await_file("pid"))
    keeper = parent_of(pid)

    os.kill(pid, signal.SIGTERM)
    if keeper_too:
        wait_until(lambda: not Path(f"/proc/{pid}").exists(), "the keeper has seen its end")
        os.kill(keeper, signal.SIGTERM)
    queue.jq("wait", task, code=None)

    assert queue.outcomes(task)[0] == outcome


def test_a_worker_that_is_stopped_the_moment_it_has_joined_leaves_in_good_order(queue):
    queue.jq("init")
    for _ in range(10):
        worker = queue.start("jq-worker", "--quiet")
        while not queue.sql("select 1 from workers where pid = ?", worker.pid):
            assert worker.poll() is None
        worker.terminate()
        assert worker.wait() == 0

    assert queue.column("select distinct state from workers") == ["stopped"]
