"""What holds for a pool of any provider."""

import pytest
from harness import Queue, wait_until
from pool_harness import SAVES_ON_SIGTERM, await_metric, await_trouble, run_pools
from pool_sites import PROVIDERS, open_site

P = ("--pool", "p")
ON_DEMAND = ("--min", 0)


@pytest.fixture(params=PROVIDERS)
def site(request, queue):
    with open_site(queue, request.param) as site:
        yield site


def live_machines(queue):
    return queue.column("select id from machines where state <> 'destroyed'")


def test_it_grows_to_its_maximum_and_shrinks_to_its_minimum(queue, site):
    site.add("--min", 1, "--max", 2, "--idle", "1s", "--cpus", 1)
    tasks = [queue.shell(site.gate, *P) for _ in range(3)]
    run_pools(queue)

    for task in tasks[:2]:
        queue.await_state(task, "running")
    assert site.count() == 2
    wait_until(
        lambda: queue.json("why", tasks[2])["reasons"][0]["kind"] == "pool-full", "it is full"
    )
    site.release()
    queue.jq("wait", *tasks)

    wait_until(lambda: len(live_machines(queue)) == 1, "one machine has gone")
    assert site.count() == 1
    queue.jq("pool", "pause", "p")
    wait_until(lambda: not live_machines(queue), "the other has gone")
    site.await_nothing_left()
    reasons = queue.column("select reason from machines order by destroyed_at")
    assert reasons == ["it was idle for 1s", "its pool is paused"]


def test_dedicated_machines_pass_on_a_checkpoint_and_are_gone_afterwards(queue, site):
    site.add("--dedicated")
    save = 'cd "$JQ_OUTPUT"; echo 42 > weights; jq report --checkpoint weights'
    first = queue.shell(save, *P, "--name", "first")
    second = queue.enqueue(*P, "--after", first, "cat", "{jq.input.first.checkpoint}/weights")

    assert " 1 machine: " in queue.jq("pool", "run", "--dry-run").stdout
    assert (site.count(), queue.sql("select * from machines")) == (0, [])
    queue.jq("pool", "run", "--until-idle")

    assert queue.log(second) == "42\n"
    assert queue.column("select task from machines where state = 'destroyed'") == [first, second]
    ran = "select task from attempts join workers as w on w.id = worker order by machine"
    assert queue.column(ran) == [first, second]
    site.await_nothing_left()


def test_a_task_outlives_the_reconciler_and_then_its_machine(queue, site):
    site.add(*ON_DEMAND, "--max", 1)
    script = """
        if [ -n "$JQ_CHECKPOINT" ]; then cat "$JQ_CHECKPOINT/weights"; exit; fi
        jq report --step 1 ready=1; %s
        cd "$JQ_OUTPUT"; echo saved > weights; jq report --checkpoint weights; exec sleep 1000"""
    task = queue.shell(script % site.gate, *P)
    first = run_pools(queue)
    await_metric(queue, task)

    first.kill()
    first.wait()
    site.release()
    second = queue.start("jq", "pool", "run", "--until-idle")
    wait_until(lambda: queue.sql("select 1 from checkpoints"), "its checkpoint has arrived")
    assert (site.count(), queue.outcomes(task)) == (1, [None])

    site.lose_machine()
    wait_until(lambda: second.poll() is not None, "all is done")

    assert second.returncode == 0
    assert queue.outcomes(task) in (["lost", "succeeded"], ["stopped", "succeeded"])
    assert queue.log(task) == "saved\n"
    site.await_nothing_left()


def test_removal_has_tasks_checkpoint_and_spares_another_queues_pool(queue, site):
    (queue.folder / "other").mkdir()
    other = Queue(queue.folder / "other")
    other.env = queue.env | {"JQ_QUEUE": str(other.path)}
    site.stack.callback(other.close)
    for each in (queue, other):
        site.add(*ON_DEMAND, queue=each)
        each.shell(SAVES_ON_SIGTERM, *P)
    reconcilers = [run_pools(each) for each in (queue, other)]
    for each in (queue, other):
        await_metric(each, 1)

    queue.jq("pool", "rm", "p")
    assert (site.count(), other.outcomes(1)) == (1, [None])

    reconcilers[1].kill()
    other.jq("pool", "rm", "p")
    site.await_nothing_left()
    for each in (queue, other):
        assert (each.state(1), each.outcomes(1)) == ("ready", ["stopped"])
        assert each.column("select count(*) from checkpoints") == [1]
        assert (each.json("pool", "list"), live_machines(each)) == ([], [])


def test_a_failed_set_up_is_shown_and_leaves_nothing_running(queue, site):
    site.add(*ON_DEMAND, "--setup", "sleep 1000 &", "--setup", "echo no such driver; false")
    task = queue.enqueue(*P, "true")
    run_pools(queue)

    await_trouble(queue, "no such driver")
    queue.jq("pool", "rm", "p")

    assert queue.outcomes(task) == []
    site.await_nothing_left()
