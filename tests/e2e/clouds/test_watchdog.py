"""A machine ends its own rental when `jq pool run` has died."""

from harness import DEADLINE, wait_until

from clouds import needs_containers
from clouds.renter import SAVER

pytestmark = needs_containers

# Longer than a worker's heartbeats are apart, which a short lease brings closer.
CUT_OFF = ["--cut-off", "3s", "--lease", "3s"]
FINISHER = """
    touch /tmp/there; until [ -e /tmp/go ]; do sleep 0.05; done
    echo precious >"$JQ_OUTPUT/result" """


def die_on_renting(renter):
    def kill(request, when):
        if (request.name, when) == ("create", "after"):
            reconciler.kill()

    renter.cloud.hook = kill
    renter.shell("true")
    reconciler = renter.start()
    reconciler.wait()
    renter.cloud.hook = lambda *_: None
    return renter.cloud.rented[0]


def finish_a_task_while_cut_off(renter):
    task = renter.shell(FINISHER)
    reconciler = renter.start()
    (machine,) = wait_until(renter.cloud.machines, "a machine is rented")
    wait_until(machine.container.path("/tmp/there").exists, "the task runs")
    reconciler.kill()
    reconciler.wait()
    machine.container.write("/tmp/go", "")
    return task, machine


def check_that_the_result_is_fetched(renter, task):
    renter.finish()

    output = renter.queue.jq("output", task).stdout.strip()
    assert renter.queue.run("cat", f"{output}/result").stdout == "precious\n"
    assert renter.queue.outcomes(task) == ["succeeded"]
    assert len(renter.cloud.rented) == 1


def test_one_that_no_one_comes_to_destroys_itself_and_tries_until_it_has(renter):
    renter.add("--boot-timeout", "1s")
    renter.cloud.fail("destroy", 500)
    # A pod first tries its key with such a request.
    renter.cloud.fail("change", 500, times=2 if renter.provider == "runpod" else 1)

    machine = die_on_renting(renter)

    assert wait_until(lambda: machine.destroyed_by, "it is gone") == "itself"
    renter.queue.jq("pool", "set", "p", "--boot-timeout", "15m")
    renter.finish()
    assert renter.queue.column("select state from tasks") == ["succeeded"]


def test_one_destroys_itself_when_it_has_used_up_the_budget(vast):
    vast.add("--budget", 0.41 / 3600 * 2)

    machine = die_on_renting(vast)

    assert wait_until(lambda: machine.destroyed_by, "it is gone") == "itself"


def test_an_idle_one_lives_while_it_hears_from_the_queue_and_no_longer(vast):
    vast.add(*CUT_OFF)
    task = vast.shell("sleep 5")
    reconciler = vast.start()
    vast.queue.await_state(task, "succeeded")
    (machine,) = vast.cloud.rented
    wait_until(lambda: machine.container.worker_state() == "idle", "the worker is idle")

    reconciler.kill()

    assert wait_until(lambda: machine.destroyed_by, "it is gone") == "itself"
    assert vast.queue.outcomes(task) == ["succeeded"]


def test_one_with_undelivered_results_stops_and_keeps_them(renter):
    renter.add("--gpu-type", "4090", *CUT_OFF)

    task, machine = finish_a_task_while_cut_off(renter)

    wait_until(lambda: machine.is_stopped, "it has stopped itself")
    assert not machine.destroyed_by
    check_that_the_result_is_fetched(renter, task)


def test_a_running_task_checkpoints_before_the_stop(vast):
    vast.add(*CUT_OFF)
    task = vast.shell(SAVER)
    reconciler = vast.start()
    vast.await_checkpoint()

    reconciler.kill()
    wait_until(lambda: vast.cloud.rented[0].is_stopped, "it has stopped itself")
    vast.finish()

    assert vast.queue.log(task) == "2\n"


def test_a_pod_whose_results_a_stop_would_erase_waits_for_the_queue(runpod):
    runpod.add(*CUT_OFF)

    task, pod = finish_a_task_while_cut_off(runpod)

    log = pod.container.path("/root/.jobq-watchdog.log")
    wait_until(lambda: "a stop would erase" in log.read_text(), "the deadline has passed")
    assert not pod.is_stopped
    check_that_the_result_is_fetched(runpod, task)


def test_one_with_files_that_the_queue_refused_is_stopped_and_not_destroyed(renter):
    queue, cloud = renter.queue, renter.cloud
    renter.add("--gpu-type", "4090", "--transfer-limit", "1K", *CUT_OFF)
    renter.shell('seq 10000 >"$JQ_OUTPUT/result"')

    assert renter.start("--until-idle").wait(DEADLINE) == 1
    (machine,) = cloud.rented
    wait_until(lambda: machine.is_stopped, "it has stopped itself")
    # It costs only its disk, and leaves room for another.
    task = renter.shell("true")
    assert renter.start("--until-idle").wait(DEADLINE) == 1
    assert (queue.state(task), cloud.machines()) == ("succeeded", [machine])
    assert 0 < queue.column("select price_per_hour from pools")[0] < 0.02
    renter.await_trouble("kept for files that the queue refused", "machines")

    cloud.start(machine)
    wait_until(machine.container.listens, "the user has started it again")
    (kept,) = machine.container.root.glob("root/**/refused/**/result")
    assert kept.read_text().endswith("\n10000\n")
    queue.jq("pool", "rm", "p")
    assert not cloud.machines()
