"""Tasks with --ranks, on workers that do not see the queue's storage."""

import os
import signal
import sys
from pathlib import Path

import pytest
from harness import DEADLINE, is_alive, until_exists, wait_until
from ranks_harness import (
    DDP,
    IMPATIENT,
    SHARDED,
    assert_learned_the_line,
    assert_resumed,
    await_checkpoint,
    runs,
    wait,
)
from training_harness import needs_jq_job

MEGABYTE = 1 << 20


def outputs(queue, task):
    return sorted(path.name for path in Path(queue.task(task)["output"]).iterdir())


def test_parts_from_two_hosts_are_joined_and_both_resume_with_the_whole(queue, far):
    workers = [far.worker("--cpus", 1, host=host) for host in "ab"]
    task = queue.shell(SHARDED, "--ranks", 2)
    await_checkpoint(queue)
    pids = runs(queue, task, "pid")

    workers[1].kill()
    far.worker("--cpus", 1, host="b")

    assert_resumed(queue, task)
    assert runs(queue, task, "outcome") == ["stopped", "lost", "succeeded", "succeeded"]
    assert not any(map(is_alive, pids))


def test_a_host_does_not_keep_every_checkpoint_that_it_has_resumed_from(queue, far):
    script = """
        touch shard; jq report --checkpoint shard --part
        [ $JQ_ATTEMPT = 3 ] && exec sleep 600"""
    task = queue.shell(script, "--ranks", 1, "--retries", 2, "--backoff", "0s")
    far.worker()

    wait_until(lambda: len(queue.sql("select * from checkpoints")) == 3, "it has resumed twice")
    wait_until(lambda: far.copies("checkpoints/*/*.all-*") == ["2.all-1"], "the older has gone")
    assert queue.state(task) == "running"


def test_logs_results_and_outputs_come_from_every_host(queue, far):
    script = """
        cd "$JQ_OUTPUT"; echo rank $RANK found $(ls); jq report --result n=$RANK
        rm -f "$RANK-1"; touch "$RANK-$JQ_ATTEMPT" """
    queue.worker("--cpus", 1)
    far.worker("--cpus", 1, host="a")
    far.worker("--cpus", 1, host="b")
    task = queue.shell(script, "--ranks", 3)
    wait(queue, task)
    assert outputs(queue, task) == ["0-1", "1-1", "2-1"]

    queue.jq("retry", task)
    wait(queue, task)

    assert queue.jq("logs", task, "--rank", 2).stdout == "rank 2 found 0-1 1-1 2-1\n"
    assert queue.jq("result", task, "n", "--rank", 1).stdout == "1\n"
    assert outputs(queue, task) == ["0-2", "1-2", "2-2"]


def test_the_ranks_on_a_host_send_their_output_once_when_all_have_ended(queue, far):
    script = f"""
        if [ $RANK != 0 ]; then {until_exists("begun")}; exit; fi
        head -c 4M /dev/urandom > model.tmp; touch begun
        {until_exists(queue.folder / "go")}; mv model.tmp model; rm begun"""
    task = queue.shell(script, "--ranks", 3)
    far.worker("--cpus", 3)
    wait_until(lambda: runs(queue, task, "outcome").count("succeeded") == 2, "two have ended")

    (queue.folder / "go").touch()
    wait(queue, task)

    assert outputs(queue, task) == ["model"]
    assert far.link.carried < 5 * MEGABYTE


def test_no_rank_starts_while_another_fetches_its_files(queue, far):
    (queue.folder / "data").mkdir()
    (queue.folder / "data" / "blob").write_bytes(os.urandom(4 * MEGABYTE))
    queue.worker("--cpus", 1)
    far.link.hold_bulk(after=MEGABYTE)
    far.worker("--cpus", 1)
    task = queue.enqueue("--ranks", 2, "--upload", "data", "--", "wc", "-c", "blob")

    waiting = "all wait for rank 1, whose worker is fetching its files"
    wait_until(lambda: waiting in queue.jq("why", task).stdout, "why says so")
    wait_until(lambda: far.link.carried > MEGABYTE, "some has been fetched")
    assert runs(queue, task, "pid") == [None, None]
    far.link.hold_bulk(None)

    wait(queue, task)
    assert queue.jq("logs", task, "--rank", 1).stdout == f"{4 * MEGABYTE} blob\n"


def test_a_failure_stops_the_others_before_its_files_have_arrived(queue, far):
    script = """
        [ $RANK = 1 ] || exec sleep 600
        head -c 4M /dev/urandom > "$JQ_OUTPUT/core"; echo no data >&2; exit 7"""
    queue.worker("--cpus", 1)
    far.link.hold_bulk(after=MEGABYTE)
    far.worker("--cpus", 1)
    task = queue.shell(script, "--ranks", 2)

    wait_until(lambda: runs(queue, task, "outcome") == ["stopped", None], "rank 0 is stopped")
    far.link.hold_bulk(None)

    assert wait(queue, task, 1) == "rank 1: exit code 7: no data"
    assert outputs(queue, task) == ["core"]


def test_a_rank_whose_files_are_on_their_way_is_not_taken_to_be_stuck(queue, far):
    # Rank 1 idles, and ends before its keeper has looked again. Then rank 0 ends.
    script = f"""
        if [ $RANK = 0 ]; then {until_exists(queue.folder / "go")}; exit; fi
        head -c 4M /dev/urandom > "$JQ_OUTPUT/model"; exec sleep 3"""
    queue.worker("--cpus", 1)
    far.link.hold_bulk(after=MEGABYTE)
    far.worker("--cpus", 1, "--lease", "600ms")
    task = queue.shell(script, "--ranks", 2, *IMPATIENT)
    wait_until(lambda: far.link.carried > MEGABYTE, "rank 1 has ended")

    (queue.folder / "go").touch()
    query = """select 1 from attempts, workers where rank = 0 and not shares_storage
               and seen_at > strftime('%Y-%m-%dT%H:%M:%fZ', finished_at, '+1.5 seconds')"""
    wait_until(lambda: queue.sql(query), "the patience has run out")
    far.link.hold_bulk(None)

    wait(queue, task)


@pytest.fixture
def start_worker(queue, network):
    """Starts one on a new host of the test's network, with room for one rank."""
    address = network.queue_host().url(queue.path)

    def start(name, *args):
        host = network.add_host(name)
        return host, host.start("jq-worker", "--queue", address, "--cpus", 1, *args)

    return start


def test_an_unchanged_pytorch_script_runs_on_two_hosts(queue, start_worker):
    python = ["--env", f"PYTHONPATH={os.environ.get('PYTHONPATH', '')}", "--", sys.executable]
    task = queue.enqueue(
        "--ranks", 2, "--upload", DDP.parent, *python, DDP.name, "--out", "{jq.output}"
    )
    start_worker("gpu1")
    _, second = start_worker("gpu2", "--until-idle")
    wait(queue, task)

    assert sorted(runs(queue, task, "host")) == ["gpu1", "gpu2"]
    assert_learned_the_line(queue, task)
    assert second.wait(DEADLINE) == 0


@needs_jq_job
def test_training_on_two_hosts_resumes_when_one_is_stopped(queue, start_worker):
    queue.worker("--cpus", 1)
    host, worker = start_worker("gpu1")
    endless = ["--param", "steps=1000000000", "--keep", 1]
    task = queue.enqueue("--job", "train", "--ranks", 2, "--param", "data=line", *endless)
    test = queue.enqueue("--job", "evaluate", "--ranks", 2, "--after", task)
    wait_until(lambda: queue.sql("select * from checkpoints where step >= 64"), "it has learned")

    host.signal(worker, signal.SIGTERM)
    queue.await_state(task, "ready")
    (step,) = queue.column("select step from checkpoints")
    queue.jq("edit", task, "--param", f"steps={step + 5}")
    start_worker("gpu2")
    wait(queue, test)

    assert runs(queue, task, "outcome") == ["stopped", "stopped", "succeeded", "succeeded"]
    assert f"Resuming after step {step}\n" in queue.jq("logs", task, "--rank", 1).stdout
    assert runs(queue, test, "host").count("gpu2") == 1
    assert float(queue.jq("result", test, "weight").stdout) == pytest.approx(3, abs=0.1)
