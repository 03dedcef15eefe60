"""A real, small file system that fills up."""

import os
import subprocess

import pytest
from harness import until_exists, wait_until


@pytest.fixture
def disk(queue):
    """Holds the queue and its storage."""
    folder = queue.path.parent
    folder.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24M", "small", folder])
    if mount.returncode != 0:
        pytest.skip("mounting a small file system needs root")
    yield folder
    queue.close()
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    subprocess.run(["sh", "-c", f"cat /dev/zero > '{disk}/filler'"], stderr=subprocess.DEVNULL)
    assert os.statvfs(disk).f_bavail == 0


def test_an_endless_log_does_not_fill_the_disk(queue, disk):
    task = queue.shell("yes | head -c 100000000; echo done")
    queue.work()

    assert queue.state(task) == "succeeded"
    assert queue.log(task).endswith("done\n")
    assert os.statvfs(disk).f_bavail > 0


def test_files_wait_on_their_host_for_room_unless_the_task_is_cancelled(queue, disk, far):
    script = 'head -c 30000000 /dev/zero > "$JQ_OUTPUT/large"'
    kept, cancelled = queue.shell(script), queue.shell(script)
    far.worker("--cpus", "2")
    held_up = "select count(*) from events where kind = 'transfer' and detail like '%no room%'"
    wait_until(lambda: queue.column(held_up) == [2], "both are held up")

    queue.jq("cancel", cancelled)
    wait_until(lambda: queue.state(cancelled) == "cancelled", "the cancel has ended it")
    assert queue.state(kept) == "running"
    subprocess.run(["mount", "-o", "remount,size=100M", disk], check=True)
    queue.jq("wait", kept)

    assert os.path.getsize(f"{queue.task(kept)['output']}/large") == 30_000_000


def test_a_task_that_meets_a_full_disk_uses_no_retry_and_goes_on_when_there_is_room(queue, disk):
    task = queue.shell(
        f'echo > started; {until_exists("go")}; head -c 99999 /dev/zero > "$JQ_OUTPUT/x"'
    )
    log = queue.folder / "worker.log"
    with log.open("w") as file:
        queue.worker(stderr=file)
    queue.await_file("started")

    fill(disk)
    (queue.folder / "go").touch()
    wait_until(lambda: "the disk was full" in log.read_text(), "the task has failed")
    (disk / "filler").unlink()
    queue.jq("wait", task)

    assert queue.outcomes(task) == ["lost", "succeeded"]


def test_a_worker_claims_nothing_below_the_floor(queue, disk):
    task = queue.enqueue("true")
    fill(disk)
    os.truncate(disk / "filler", (disk / "filler").stat().st_size - (1 << 20))
    queue.worker()

    wait_until(lambda: "worker-paused" in queue.column("select kind from events"), "it has paused")
    assert queue.state(task) == "ready"
    (disk / "filler").unlink()
    queue.jq("wait", task)


def test_a_full_disk_can_be_read_and_pruned_and_refuses_new_tasks_whole(queue, disk):
    queue.shell('head -c 4000000 /dev/zero > "$JQ_OUTPUT/big"')
    queue.work()
    fill(disk)

    assert "disk is full" in queue.jq("enqueue", "--array", "1-9999", "true", code=1).stderr
    fill(disk)
    assert len(queue.json("list")) == 1
    queue.jq("prune", "--all")

    assert queue.enqueue("true") == 2


def test_a_task_that_fills_the_disk_can_be_cancelled_and_pruned(queue, disk):
    task = queue.shell('cat /dev/zero > "$JQ_OUTPUT/big"')
    queue.worker()
    wait_until(lambda: queue.outcomes(task)[:1] == ["lost"], "its end is recorded")

    queue.jq("cancel", task)
    queue.jq("prune", task)

    queue.jq("wait", queue.enqueue("true"))
