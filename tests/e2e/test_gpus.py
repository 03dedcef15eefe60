"""GPUs, through real workers and a stand-in for the driver's library."""

import os
import signal
from pathlib import Path

import pytest
from harness import Queue, is_alive, until_exists, wait_until
from stand_in_gpus import A100, COLLEAGUE, RTX, driver_says, uuid

SHOW = 'echo "$JQ_GPUS"'
MANY_CPUS = ("--cpus", 16)


@pytest.fixture
def other_queue(queue):
    """Another queue on the same host."""
    (queue.folder / "other").mkdir()
    other = Queue(queue.folder / "other")
    other.env["JQ_LOCK_DIR"] = queue.env["JQ_LOCK_DIR"]
    yield other
    other.close()


def devices_of(queue, task):
    return queue.column("select gpus from attempts where task = ? order by attempt", task)


def await_event(queue, kind):
    query = "select detail from events where kind = ?"
    return wait_until(lambda: queue.column(query, kind), f"there is a {kind} event")[0]


def let_the_worker_look(queue):
    """Returns once the worker has passed every older task by, to run one that needs no GPU."""
    queue.await_state(queue.enqueue("--", "true"), "succeeded")


def test_a_task_sees_its_own_devices_and_no_others(queue):
    driver_says(queue, RTX, RTX, RTX)
    show = 'echo "[${CUDA_VISIBLE_DEVICES-unset}]"'
    submitters = {"CUDA_VISIBLE_DEVICES": "7", "CUDA_DEVICE_ORDER": "FASTEST_FIRST"}
    two = queue.shell(f'{show} "$CUDA_DEVICE_ORDER"', "--gpus", 2, env=submitters)
    one = queue.shell(show, "--gpus", 1, env=submitters)
    none = queue.shell(show, env=submitters)
    queue.work(*MANY_CPUS)

    assert queue.log(two) == f"[{uuid(0)},{uuid(1)}] PCI_BUS_ID\n"
    assert (queue.log(one), queue.log(none)) == (f"[{uuid(2)}]\n", "[]\n")
    assert queue.column("select gpus from workers") == [3]


def test_devices_that_are_given_reach_cuda_as_they_were_written(queue):
    driver_says(queue, RTX, RTX)
    task = queue.shell('echo "$CUDA_VISIBLE_DEVICES"', "--gpus", 1)
    queue.work("--devices", "1")

    assert queue.log(task) == "1\n"


def test_a_device_that_cannot_be_opened_has_no_number_in_cuda(queue):
    driver_says(queue, RTX, "lost", RTX, RTX)
    task = queue.shell('echo "$JQ_GPUS $CUDA_VISIBLE_DEVICES"', "--gpus", 1)
    queue.work(env={"CUDA_VISIBLE_DEVICES": "1"})

    assert queue.log(task) == f"2 {uuid(2)}\n"


def test_a_worker_keeps_to_the_devices_that_it_can_see(queue):
    driver_says(queue, RTX, RTX, RTX)
    task = queue.shell(SHOW, "--gpus", 1)
    too_large = queue.shell(SHOW, "--gpus", 2)
    queue.work(env={"CUDA_VISIBLE_DEVICES": "2"})

    assert queue.log(task) == "2\n"
    assert queue.state(too_large) == "ready"


def test_shares_fill_one_device_and_leave_the_other_whole(queue):
    driver_says(queue, RTX, RTX)
    shares = [queue.shell(until_exists("go"), "--gpus", 0.25) for _ in range(4)]
    whole = queue.shell("sleep 1000", "--gpus", 1)
    one_more = queue.shell(SHOW, "--gpus", 0.25)
    queue.worker(*MANY_CPUS)
    let_the_worker_look(queue)

    assert [devices_of(queue, task) for task in [*shares, whole]] == [["0"]] * 4 + [["1"]]
    assert queue.state(one_more) == "ready"
    (queue.folder / "go").touch()
    queue.await_state(one_more, "succeeded")
    assert queue.log(one_more) == "0\n"


def test_a_share_joins_our_own_task_although_it_holds_memory(queue):
    driver_says(queue, RTX)
    queue.worker(*MANY_CPUS)
    queue.shell("echo > started; sleep 1000", "--gpus", 0.5)
    queue.await_file("started")
    driver_says(queue, RTX, "compute 99 9000")

    second = queue.shell(SHOW, "--gpus", 0.5, "--delay", "1s")  # Past the worker's last sample.
    queue.await_state(second, "succeeded")
    assert queue.column("select kind from events where kind like 'gpu-%'") == []


def test_a_gpu_type_picks_the_device(queue):
    driver_says(queue, RTX, A100)
    tasks = [queue.shell(SHOW, "--gpus", 1, "--gpu-type", name) for name in ("a100", "4090", "A10")]
    queue.work(*MANY_CPUS)

    assert [devices_of(queue, task) for task in tasks] == [["1"], ["0"], []]


def test_a_colleagues_device_is_passed_over_until_they_leave(queue):
    driver_says(queue, RTX, COLLEAGUE, RTX)
    both = queue.shell(SHOW, "--gpus", 2)
    one = queue.shell(SHOW, "--gpus", 1)
    queue.worker(*MANY_CPUS)
    queue.await_state(one, "succeeded")

    assert queue.log(one) == "1\n"
    assert queue.state(both) == "ready"
    assert "GPU 0 is passed over" in await_event(queue, "gpu-busy")
    driver_says(queue, RTX, RTX)
    queue.await_state(both, "succeeded")


def test_a_broken_device_is_paused_before_it_eats_the_sweep(queue):
    queue.jq("enqueue", "--gpus", 1, "--array", "1-20", "--shell", "--", f"[ $({SHOW}) = 1 ]")
    queue.work("--devices", "0,1", "--cpus", 1)

    assert queue.column("select state from tasks order by id") == (
        ["failed"] * 5 + ["succeeded"] * 15
    )
    assert "GPU 0 is paused" in await_event(queue, "gpu-paused")


def test_a_sweep_that_fails_everywhere_stalls_nothing(queue):
    queue.jq("enqueue", "--gpus", 1, "--array", "1-30", "--", "false")
    needs_both = queue.shell(SHOW, "--gpus", 2)
    queue.work("--devices", "0,1", "--cpus", 1)

    assert queue.log(needs_both) == "0,1\n"


def test_workers_of_two_queues_never_give_a_device_twice(queue, other_queue):
    # mkdir fails if another task is on the device. None shows in the driver, as if it began late.
    script = f"""
        cd '{queue.folder}'
        for gpu in $({SHOW} | tr , ' '); do mkdir "on-$gpu" || exit; done
        sleep 0.02
        for gpu in $({SHOW} | tr , ' '); do rmdir "on-$gpu"; done"""
    for each in (queue, other_queue):
        each.shell(script, "--gpus", 2)
        each.jq("enqueue", "--gpus", 1, "--array", "1-12", "--", "sh", "-c", script)
        each.shell(script, "--gpus", 2)
    for each in (queue, queue, other_queue):
        each.worker("--devices", "0,1", *MANY_CPUS)

    for each in (queue, other_queue):
        each.jq("wait", "--all")
    assert queue.column("select count(*) from attempts") == [14]


def test_an_idle_worker_leaves_its_devices_to_others(queue, other_queue):
    queue.worker("--devices", "0")
    queue.await_state(queue.shell(SHOW, "--gpus", 1), "succeeded")

    task = other_queue.shell(SHOW, "--gpus", 1)
    other_queue.work("--devices", "0")
    assert other_queue.log(task) == "0\n"


def test_a_killed_workers_device_stays_taken_until_its_task_is_gone(queue, other_queue):
    doomed = queue.worker("--devices", "0")
    queue.shell("echo $$ $PPID > pids; exec sleep 1000", "--gpus", 1)
    task_pid, keeper_pid = map(int, queue.await_file("pids").split())
    assert Path(f"/proc/{keeper_pid}/comm").read_text() == "jq-keeper\n"

    os.kill(keeper_pid, signal.SIGSTOP)  # It is slow to clean up.
    try:
        doomed.kill()
        doomed.wait()
        waiting = other_queue.shell(SHOW, "--gpus", 1)
        other_queue.worker("--devices", "0", *MANY_CPUS)
        let_the_worker_look(other_queue)
        assert is_alive(task_pid)
        assert other_queue.state(waiting) == "ready"
    finally:
        os.kill(keeper_pid, signal.SIGCONT)

    other_queue.await_state(waiting, "succeeded")
    assert not is_alive(task_pid)


def test_waiting_gpu_tasks_do_not_block_cpu_tasks(queue):
    queue.jq("enqueue", "--gpus", 1, "--priority", 9, "--array", "1-50", "--", "sleep", 1000)
    queue.worker("--devices", "0", "--cpus", 2)
    let_the_worker_look(queue)

    assert queue.column("select count(*) from tasks where state = 'ready'") == [49]


def test_a_four_gpu_task_is_not_starved_by_one_gpu_tasks(queue):
    running = [queue.shell(until_exists(f"go-{n}"), "--gpus", 1) for n in range(4)]
    large = queue.shell(SHOW, "--gpus", 4)
    queue.jq("enqueue", "--gpus", 1, "--array", "1-100", "--", "sleep", 1000)
    queue.worker("--devices", "0,1,2,3", *MANY_CPUS)

    for n, task in enumerate(running):
        (queue.folder / f"go-{n}").touch()
        queue.await_state(task, "succeeded")
    queue.await_state(large, "succeeded")
    assert queue.log(large) == "0,1,2,3\n"
