"""Urgent tasks, and requeue, hold and stop, on real workers."""

import pytest
from harness import until_exists, wait_until
from pool_harness import add_lab, run_pools

# It saves at its start and on SIGTERM, and says what it was given.
TRAINER = """
cd "$JQ_OUTPUT"
save() { echo "$1" > state; jq report --checkpoint state; }
trap 'save stop$JQ_ATTEMPT; exit 143' TERM
[ -n "$JQ_CHECKPOINT" ] && echo "resumed $(cat "$JQ_CHECKPOINT/state")" && exit
save start
while :; do sleep 0.05; done
"""


def await_checkpoint(queue, task):
    wait_until(lambda: queue.sql("select 1 from checkpoints where task = ?", task), "it has saved")


def test_an_urgent_task_takes_the_gpu_of_the_one_that_can_resume(queue):
    queue.worker("--cpus", 4, "--devices", "0,1")
    fragile = queue.enqueue("--gpus", 1, "--priority", -1, "sleep", 999)
    victim = queue.shell(TRAINER, "--gpus", 1)
    await_checkpoint(queue, victim)

    urgent = queue.shell(until_exists("go"), "--gpus", 1, "--priority", 1, "--preempt")
    queue.await_state(urgent, "running")
    assert f"it gave way to task {urgent}" in queue.jq("why", victim).stdout
    (queue.folder / "go").touch()

    queue.jq("wait", victim)
    assert queue.outcomes(victim) == ["stopped", "succeeded"]
    assert "resumed stop1" in queue.log(victim)
    assert queue.outcomes(fragile) == [None]


def test_a_victim_on_another_host_sends_its_last_checkpoint(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name], "--cpus", 1)
    run_pools(queue)
    victim = queue.shell(TRAINER, "--pool", "lab")
    await_checkpoint(queue, victim)

    urgent = queue.enqueue("--pool", "lab", "--priority", 1, "--preempt", "true")

    queue.jq("wait", victim, urgent)
    assert "resumed stop1" in queue.log(victim)
    assert queue.task(urgent)["finished_at"] <= queue.task(victim)["finished_at"]


@pytest.mark.usefixtures("network")
def test_ranks_give_way_together_and_use_no_retry(queue):
    for _ in range(2):
        queue.worker("--cpus", 1)
    script = 'echo > "started$RANK"; [ "$JQ_ATTEMPT" = 2 ] || sleep 999'
    victim = queue.shell(script, "--ranks", 2, "--preemptible")
    for rank in range(2):
        queue.await_file(f"started{rank}")

    urgent = queue.enqueue("--ranks", 2, "--priority", 1, "--preempt", "true")

    queue.jq("wait", victim, urgent)
    assert queue.outcomes(victim) == ["stopped", "stopped", "succeeded", "succeeded"]


def test_requeue_and_hold_save_first_also_from_another_host(queue, sshd):
    queue.worker("--cpus", 2)
    requeued, held = queue.shell(TRAINER), queue.shell(TRAINER)
    for task in (requeued, held):
        await_checkpoint(queue, task)

    address = sshd.url(queue.path)
    queue.jq("requeue", "--queue", address, requeued, env=sshd.env)
    queue.jq("hold", "--queue", address, held, env=sshd.env)
    assert queue.state(held) == "held"
    queue.jq("release", held)

    queue.jq("wait", "--all")
    for task in (requeued, held):
        assert queue.outcomes(task) == ["stopped", "succeeded"]
        assert "resumed stop1" in queue.log(task)


def test_a_stopped_task_is_no_failure_and_hands_on_its_last_checkpoint(queue):
    queue.worker()
    task = queue.shell(TRAINER, "--name", "train", "--retries", 3)
    follower = queue.enqueue("--after-any", task, "cat", "{jq.input.train.checkpoint}/state")
    await_checkpoint(queue, task)

    queue.jq("stop", task)

    assert (queue.state(task), queue.outcomes(task)) == ("skipped", ["stopped"])
    assert "'jq stop' ended it early" in queue.jq("why", task).stdout
    queue.jq("wait", "--all")
    assert queue.log(follower) == "stop1\n"


def start_sweep(queue):
    """Task 1. Trials 2 and 3 run and have saved, and 4 waits. Each scores once it has resumed."""
    script = "[ -e go ] && exec jq report loss={x}" + TRAINER
    search = ("--goal=loss:min", "--sampler=grid", "--parallel=3", "--space=x=choice(2,1,3)")
    queue.jq("sweep", *search, "--", "sh", "-c", script)
    queue.worker("--cpus", 2)
    for trial in (2, 3):
        await_checkpoint(queue, trial)


def test_holding_a_sweep_holds_its_trials(queue):
    start_sweep(queue)

    queue.jq("hold", 1)
    assert queue.column("select state from tasks") == ["held"] * 4

    (queue.folder / "go").touch()
    queue.jq("release", 1)
    queue.jq("wait", "--all")
    assert queue.outcomes(3) == ["stopped", "succeeded"]


def test_a_stopped_sweep_resumes_its_trials_but_not_one_that_was_stopped_by_itself(queue):
    start_sweep(queue)
    queue.jq("stop", 4)
    queue.jq("stop", 1)

    (queue.folder / "go").touch()
    queue.jq("retry", 1)
    queue.jq("wait", 1)
    assert [queue.state(trial) for trial in (2, 3, 4)] == ["succeeded", "succeeded", "skipped"]
