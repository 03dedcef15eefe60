"""What the tests of --ranks share, on local and on remote workers."""

from pathlib import Path

import pytest
from harness import ROOT, wait_until

DDP = ROOT / "examples/ddp/train.py"
IMPATIENT = ("--env", "JQ_RANK_PATIENCE=1s")


def runs(queue, task, column):
    return queue.column(
        f"select {column} from attempts where task = ? order by attempt, rank", task
    )


def wait(queue, task, code=0):
    done = queue.jq("wait", task, code=None)
    assert done.returncode == code, queue.jq("show", task).stdout
    return queue.task(task)["error"]


def assert_learned_the_line(queue, task):
    """Of two ranks of the DDP example."""
    logs = [queue.jq("logs", task, "--rank", rank).stdout for rank in range(2)]
    first, second = (log.partition(f"rank {rank} of 2: ")[2] for rank, log in enumerate(logs))
    assert first.splitlines()[0] == second.splitlines()[0]
    assert float(first.split()[2]) == pytest.approx(3, abs=0.01)
    assert (Path(queue.task(task)["output"]) / "model.pt").exists()


# Saves step 1 in full and step 2 in part, and waits. A later attempt tells what it was given.
SHARDED = """
    [ -z "$JQ_CHECKPOINT" ] || exec jq report --result saw="$(cat "$JQ_CHECKPOINT"/* | xargs)"
    save() { echo $RANK-$1 > shard$RANK; jq report --checkpoint shard$RANK --part --step $1; }
    save 1; [ $RANK = 1 ] || save 2
    exec sleep 600"""


def await_checkpoint(queue):
    wait_until(lambda: queue.sql("select * from checkpoints"), "the parts are joined")
    wait_until(lambda: all(runs(queue, 1, "pid")), "the pids are known")


def assert_resumed(queue, task):
    wait(queue, task)
    for rank in (0, 1):
        assert queue.jq("result", task, "saw", "--rank", rank).stdout == "0-1 1-1\n"
    whole = Path(queue.jq("checkpoint", task).stdout.strip())
    wait_until(lambda: list(whole.parent.iterdir()) == [whole], "the other parts are cleared")
