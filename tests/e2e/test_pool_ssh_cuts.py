"""No cut between the queue and an SSH host stops or repeats a task."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness import is_alive, until_exists, wait_until
from pool_harness import (
    LAB,
    add_lab,
    await_metric,
    await_trouble,
    jobq_folder,
    names_in,
    output_of,
    run_pools,
    worker_among,
)
from sshd import descendants_of, send_signal

RESUMES = """
    if [ -n "$JQ_CHECKPOINT" ]; then cat "$JQ_CHECKPOINT/weights"; exit; fi
    uname -n > weights; jq report --checkpoint weights; sleep 1000
"""


def start_task(queue, home):
    """It notes each start, and leaves a result once `home`/go exists."""
    task = queue.shell(
        f"""echo started >> ~/starts; jq report --step 1 ready=1
        {until_exists(home / "go")}
        echo trained > "$JQ_OUTPUT/model"; jq report --result loss=0.5; touch ~/finished""",
        *LAB,
    )
    await_metric(queue, task)
    return task


def let_finish(home):
    (home / "go").touch()
    wait_until((home / "finished").exists, "the task has finished there")


def assert_ran_once(queue, task, home):
    queue.jq("wait", task)
    assert queue.outcomes(task) == ["succeeded"]
    assert (home / "starts").read_text() == "started\n"
    assert queue.jq("result", task, "loss").stdout == "0.5\n"
    assert (Path(queue.task(task)["output"]) / "model").read_text() == "trained\n"


def kill_with_children(pools):
    carriers = descendants_of(pools.pid)
    assert carriers
    pools.kill()
    pools.wait()
    wait_until(lambda: not any(map(is_alive, carriers)), "ssh and jq serve have gone too")


@pytest.mark.parametrize("transport", ["libssh2", "openssh"])
def test_killing_pool_run_leaves_the_task_running(queue, sshd, transport):
    add_lab(queue, sshd.config, [sshd.name], "--transport", transport, "--storage", "/nowhere")
    pools = run_pools(queue)
    task = start_task(queue, sshd.home)

    kill_with_children(pools)
    let_finish(sshd.home)
    assert queue.state(task) == "running"
    run_pools(queue)

    assert_ran_once(queue, task, sshd.home)
    assert len(queue.sql("select 1 from workers")) == 1


def test_broken_connections_are_made_again(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nowhere")
    run_pools(queue)
    task = start_task(queue, sshd.home)

    for _ in range(3):
        enough = sshd.logins() + 2
        sshd.cut()
        wait_until(lambda enough=enough: sshd.logins() >= enough, "it has connected again")
    let_finish(sshd.home)

    assert_ran_once(queue, task, sshd.home)


def test_a_queue_host_that_sleeps_for_many_leases_requeues_nothing(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name], "--lease", "3s")
    pools = run_pools(queue)
    task = start_task(queue, sshd.home)
    asleep = [pools.pid, *descendants_of(pools.pid)]

    send_signal(asleep, signal.SIGSTOP)
    time.sleep(7)
    send_signal(asleep, signal.SIGCONT)
    (before,) = queue.column("select seen_at from workers")
    wait_until(lambda: queue.column("select seen_at from workers") != [before], "it is heard")
    let_finish(sshd.home)

    assert_ran_once(queue, task, sshd.home)


def test_a_worker_that_dies_is_started_again(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name])
    run_pools(queue)
    task = start_task(queue, sshd.home)

    os.kill(worker_among(sshd.processes()), signal.SIGKILL)

    wait_until(lambda: len(queue.outcomes(task)) == 2, "the task runs again")
    let_finish(sshd.home)
    queue.jq("wait", task)
    assert queue.outcomes(task) == ["lost", "succeeded"]


@pytest.mark.parametrize("next_step", [("run",), ("rm", "lab")])
def test_what_a_dead_worker_left_is_delivered(queue, sshd, next_step):
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nowhere")
    pools = run_pools(queue)
    task = start_task(queue, sshd.home)
    kill_with_children(pools)
    let_finish(sshd.home)
    (folder,) = (jobq_folder(sshd.home) / "machines").iterdir()
    wait_until(lambda: (folder / "state").read_text().strip() == "undelivered", "it has ended")
    os.kill(worker_among(sshd.processes()), signal.SIGKILL)

    command = queue.start("jq", "pool", *next_step)

    assert_ran_once(queue, task, sshd.home)
    if "rm" in next_step:
        assert command.wait() == 0
        assert names_in(folder.parent) == []


def test_a_pools_worker_that_is_told_twice_to_stop_leaves_its_task_the_grace(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name])
    run_pools(queue)
    task = queue.shell(
        f"""if [ -n "$JQ_CHECKPOINT" ]; then exit; fi
        trap "touch ~/told" TERM; jq report --step 1 ready=1
        {until_exists(sshd.home / "go")}; jq report --checkpoint ~/told""",
        *LAB,
    )
    await_metric(queue, task)
    worker = worker_among(sshd.processes())

    os.kill(worker, signal.SIGTERM)
    wait_until((sshd.home / "told").exists, "the task is told")
    for _ in range(2):
        time.sleep(0.5)  # Signals that come closer together count as one anyway.
        os.kill(worker, signal.SIGTERM)
    (sshd.home / "go").touch()

    queue.jq("wait", task)
    assert queue.outcomes(task) == ["stopped", "succeeded"]
    assert queue.column("select attempt from checkpoints") == [1]


def test_lost_packets_neither_stop_nor_repeat_a_task(queue, network):
    host, other = network.add_host("gpu1"), network.add_host("gpu2")
    network.config.write_text("ConnectTimeout 5\n" + network.config.read_text())
    add_lab(queue, network.config, ["gpu1"])
    run_pools(queue)
    task = start_task(queue, host.home)

    host.partition()
    await_trouble(queue, "the connection was lost")
    queue.jq("pool", "set", "lab", "--host", "gpu2")
    assert output_of(queue, 'echo "$HOME"', *LAB) == f"{other.home}\n"
    let_finish(host.home)
    await_trouble(queue, "cannot connect to")
    assert queue.state(task) == "running"
    # From here on nothing changes but the time, until the lease is over.
    assert set(queue.column("select lease_ms from jq_worker")) == {300_000}
    host.heal()

    assert_ran_once(queue, task, host.home)
    wait_until(lambda: not any(queue.column("select trouble from machines")), "all is well")


def test_a_task_whose_host_dies_resumes_on_another_from_its_checkpoint(queue, network):
    hosts = {name: network.add_host(name) for name in ("gpu1", "gpu2")}
    add_lab(queue, network.config, hosts, "--lease", "5s")
    run_pools(queue)
    task = queue.shell(RESUMES, *LAB)
    wait_until(lambda: queue.sql("select 1 from checkpoints"), "the checkpoint has arrived")
    (first,) = queue.column("select host from attempts")

    hosts[first].kill()

    queue.jq("wait", task)
    assert queue.outcomes(task) == ["lost", "succeeded"]
    assert set(queue.column("select host from attempts")) == set(hosts)
    assert queue.log(task) == f"{first}\n"


def test_a_host_that_restarts_keeps_its_set_up_and_resumes_its_task(queue, network):
    host = network.add_host("gpu1")
    add_lab(queue, network.config, ["gpu1"], "--setup", "echo ran >> count; export KEPT=yes")
    run_pools(queue)
    task = queue.shell(RESUMES, *LAB)
    wait_until(lambda: queue.sql("select 1 from checkpoints"), "the checkpoint has arrived")

    host.reboot()

    queue.jq("wait", task)
    assert queue.outcomes(task) == ["lost", "succeeded"]
    assert output_of(queue, "echo $KEPT; cat ~/count", *LAB) == "yes\nran\n"
