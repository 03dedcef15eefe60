"""The queue's disk loses power, or fills up, under a running graph."""

import shutil
import time
from pathlib import Path

import pytest
from harness import until_exists, wait_until

from faults import amount, preload
from faults.audit import check_promises, settle
from faults.processes import kill_all
from faults.workload import Workload


def cut_power(workload, disk, chance):
    if chance.random() < 0.5:
        workload.enqueue()
    workload.look()
    kill_all(workload.queue)
    disk.lose_power()
    for boot_id in Path(f"{workload.queue.path}.local/spool").glob("*/boot-id"):
        boot_id.write_text("an earlier boot")


def test_power_cuts_lose_nothing_that_was_acknowledged(queue, disk, crew, chance):
    workload = Workload(queue)
    crew.hire()

    for _ in range(amount(6, soak=50)):
        # Checkpoints and outputs take a small part of the time, so they are waited for.
        known = len(workload.checkpoints)
        workload.await_progress(chance.randrange(1, 60), crew.tend)
        while len(workload.checkpoints) == known and chance.random() < 0.98:
            workload.await_progress(1, crew.tend)
        cut_power(workload, disk, chance)
        check_promises(workload)

    settle(workload, crew, allowed=["lost", "stopped"])


@pytest.mark.skipif(not shutil.which("eatmydata"), reason="needs eatmydata")
def test_without_syncs_a_power_cut_is_seen_to_lose_tasks(queue, disk, chance):
    workload = Workload(queue)
    workload.enqueue()
    disk.sync()
    preload(queue, "libeatmydata.so")

    workload.enqueue()
    cut_power(workload, disk, chance)

    with pytest.raises(AssertionError, match=r"acknowledged task \d+ is lost"):
        check_promises(workload)


def test_a_disk_that_fills_again_and_again_loses_nothing(queue, disk, crew, chance):
    # A task is blamed for its own failed write if the disk is full only between two looks at it.
    workload = Workload(queue, retries=100)
    crew.hire()

    for _ in range(amount(5, soak=50)):
        workload.await_progress(chance.randrange(1, 100), crew.tend)
        disk.fill()
        status, complaint = workload.finish_enqueue(workload.start_enqueue())
        assert status == 0 or "disk is full" in complaint
        time.sleep(chance.uniform(0, 0.5))
        disk.make_room()

    settle(workload, crew, allowed=["lost", "stopped", "failed"])


def test_a_disk_that_fills_during_a_save_leaves_the_checkpoint_before(queue, disk):
    task = queue.shell(f"""
        [ -z "$JQ_CHECKPOINT" ] || exec cat "$JQ_CHECKPOINT/w"
        echo whole > w; jq report --checkpoint w; {until_exists("go")}
        head -c 20000000 /dev/zero > w; jq report --checkpoint w
    """)
    queue.worker()
    [checkpoint] = wait_until(lambda: queue.column("select path from checkpoints"), "it has saved")

    disk.fill(leaving=2 << 20)
    (queue.folder / "go").touch()
    wait_until(lambda: queue.outcomes(task)[0], "the save has failed")
    disk.make_room()
    queue.jq("wait", task)

    assert queue.outcomes(task) == ["lost", "succeeded"]
    assert queue.log(task) == "whole\n"
    assert list(Path(checkpoint).parent.iterdir()) == [Path(checkpoint)]
