"""What holds for both providers, through `jq pool run` and real machines."""

import math
import re
import subprocess
import threading
from pathlib import Path

import pytest
from harness import DEADLINE, wait_until
from sshd import descendants_of, make_key

from clouds import needs_containers
from clouds.renter import SAVER, files_holding, read
from clouds.service import RefusalError

pytestmark = needs_containers

# A machine takes a second or two to boot, so what they share is tried on only one of them.
on_vast = pytest.mark.parametrize("renter", ["vast"], indirect=True)
on_runpod = pytest.mark.parametrize("renter", ["runpod"], indirect=True)


def test_a_dry_run_shows_the_price_and_rents_nothing(renter):
    renter.add("--gpu-type", "4090")
    renter.shell("true", "--gpus", 1)

    said = renter.queue.jq("pool", "run", "--dry-run").stdout

    price = {"vast": "Oslo, NO, at $0.41", "runpod": "US-KS-2, at $0.70"}[renter.provider]
    assert f"1 x RTX 4090 in {price} an hour" in said
    assert not renter.cloud.rented
    assert not renter.queue.sql("select * from machines")


@pytest.mark.parametrize("forbidden", [{"list"}, {"create", "destroy"}])
def test_a_dry_run_finds_a_key_that_can_search_but_not_rent(renter, forbidden):
    renter.cloud.forbidden = forbidden

    assert "HTTP 403" in renter.quote(code=1)
    renter.add()
    assert "permission" in renter.queue.jq("pool", "run", "--dry-run", code=1).stderr


@pytest.mark.parametrize("status", [400, 403])
def test_a_request_that_every_candidate_refuses_is_not_waited_out(renter, status):
    renter.cloud.fail("create", status, {"detail": "not this image"}, times=math.inf)
    del getattr(renter.cloud, "offers", [])[2:]  # Each try at vast.ai takes 4.6 s.
    renter.add()
    renter.shell("true")

    renter.finish(code=1)

    assert "'not this image'; every candidate was refused" in renter.log.read_text()


@on_runpod
def test_nothing_is_rented_for_data_that_the_disk_cannot_hold(renter):
    queue = renter.queue
    for name, size in [("small", 3_000_000), ("large", 41 << 30)]:
        with (queue.folder / name).open("wb") as file:
            file.truncate(size)
    renter.add("--transfer-limit", "1M", "--max", 2)
    small = renter.shell('wc -c <"$JQ_DATA_D"', "--data", "d=small")
    large = renter.shell("true", "--data", "d=large")
    words = f"the data of task {large} needs a disk of more than 41"

    assert words in queue.jq("pool", "run", "--dry-run", code=1).stderr
    renter.finish(code=1)
    assert words in renter.log.read_text()
    assert not renter.cloud.rented

    queue.jq("pool", "set", "p", "--disk", "50G")
    assert "would rent" in queue.jq("pool", "run", "--dry-run").stdout

    queue.jq("pool", "set", "p", "--unset", "disk")
    queue.jq("hold", large)
    renter.finish()
    assert queue.log(small) == "3000000\n"


@on_runpod
def test_a_lack_of_stock_is_waited_out(renter):
    cloud = renter.cloud
    cloud.boots = False
    cloud.sold_out = set(cloud.cpus)
    renter.add()
    renter.shell("true")
    renter.start("--until-idle")
    wait_until(lambda: len(cloud.asked("create")) > 4, "each has been tried twice")

    cloud.sold_out = set()

    wait_until(cloud.machines, "a pod is rented")


def test_the_key_and_the_users_ssh_reach_nothing_but_the_api(renter):
    queue, cloud = renter.queue, renter.cloud
    agent = queue.folder / "agent"
    queue.env["SSH_AUTH_SOCK"] = str(agent)
    queue.start("ssh-agent", "-D", "-a", agent, stdout=subprocess.DEVNULL)
    make_key(queue.folder / "users_key")
    wait_until(agent.exists, "the agent listens")
    queue.run("ssh-add", queue.folder / "users_key")
    cloud.fail("list", 500, f"no user has the key {cloud.key}".encode(), times=4)
    renter.add("--gpu-type", "4090")
    task = renter.shell("env; touch /tmp/there; until [ -e /tmp/go ]; do sleep 0.05; done")
    reconciler = renter.start("--until-idle")
    (machine,) = wait_until(cloud.machines, "a machine is rented")
    wait_until(machine.container.path("/tmp/there").exists, "the task runs")

    children = descendants_of(reconciler.pid)
    processes = [*children, *descendants_of(machine.container.pid)]
    parts = [Path(f"/proc/{pid}", part) for pid in processes for part in ("cmdline", "environ")]
    assert [part for part in parts if cloud.key.encode() in read(part)] == []
    assert any(read(f"/proc/{pid}/comm") == b"ssh\n" for pid in children)
    machine.container.write("/tmp/go", "")
    renter.finish(reconciler)

    assert "no user has the key KEY" in renter.log.read_text()
    assert files_holding(cloud.key, queue.folder) == []
    assert cloud.key not in str([request.body for request in cloud.requests])
    variables = queue.log(task)
    assert "/opt/image/bin" in variables
    assert machine.key not in variables
    assert "SSH_AUTH_SOCK" not in variables
    keys_offered = set(re.findall(r"SHA256:\S+", machine.container.log.read_text()))
    assert len(keys_offered) == 1
    assert keys_offered.pop() not in queue.run("ssh-add", "-l").stdout


def test_the_reconciler_may_be_killed_before_and_after_any_request(renter):
    queue, cloud = renter.queue, renter.cloud
    volume = ["--volume", "data=/data:10G"] if renter.provider == "runpod" else []
    renter.add("--gpu-type", "4090", *volume)
    steps = set()
    reconciler = None

    def kill_at_each_new_step(request, when):
        machines = queue.column("select state from machines where state != 'destroyed'")
        step = (request.name, when, len(cloud.machines()), *sorted(set(machines)))
        if step not in steps:
            steps.add(step)
            reconciler.kill()
            reconciler.wait()
            raise RefusalError(None, b"")

    cloud.hook = kill_at_each_new_step
    # A kill hides the steps behind it, so later tasks have to come to those.
    calls = {"vast": ["search", "attach"], "runpod": ["gpus", "centres", "volumes", "make_volume"]}
    names = [*calls[renter.provider], "list", "create", "destroy"]
    wanted = {(name, when) for name in names for when in ("before", "after")}
    tasks = []
    while wanted - {step[:2] for step in steps}:
        assert len(tasks) < 8
        tasks.append(renter.shell("echo done", "--gpus", 1))
        while (reconciler := renter.start("--until-idle")).wait(DEADLINE) < 0:
            assert len(cloud.machines()) <= 1
        renter.finish(reconciler)

    assert [queue.outcomes(task) for task in tasks] == [["succeeded"]] * len(tasks)
    assert len(cloud.rented) == len(tasks)
    assert not volume or len(cloud.volumes) == 1


def test_a_create_whose_reply_is_lost_is_found_and_not_repeated(renter):
    renter.cloud.lose_reply("create")
    renter.cloud.lose_reply("destroy")
    renter.add()

    renter.run_one_task()

    assert len(renter.cloud.asked("create")) == 1


def test_a_create_that_hangs_is_found_and_not_repeated(runpod):
    is_over = threading.Event()
    runpod.cloud.hook = lambda r, when: (r.name, when) == ("create", "after") and is_over.wait()
    runpod.queue.env["JQ_API_TIMEOUT"] = "2s"
    runpod.add()

    runpod.run_one_task()
    is_over.set()

    assert len(runpod.cloud.asked("create")) == 1


def test_a_machine_that_is_listed_with_nothing_but_nulls_is_waited_for(renter):
    cloud = renter.cloud

    def list_it_blank(request, when):
        if (request.name, when) == ("create", "after"):
            for status in (None, "running", "RUNNING"):
                cloud.fail("list", 200, cloud.blank_listing(cloud.rented[0], status))

    cloud.hook = list_it_blank
    renter.add()

    renter.run_one_task()

    assert len(cloud.rented) == 1
    assert renter.queue.column("select price_per_hour > 0 from machines") == [True]


def test_a_host_stuck_in_loading_is_replaced_by_another(renter):
    status = renter.cloud.leave_the_next_loading()
    renter.add("--boot-timeout", "2s")

    def be_patient_with_the_next(request, when):
        if (request.name, when) == ("destroy", "before"):
            renter.queue.jq("pool", "set", "p", "--boot-timeout", "15m")

    renter.cloud.hook = be_patient_with_the_next
    renter.run_one_task()

    assert renter.reasons()[0] == f"it did not boot in 2s: {status}"
    assert len(renter.cloud.rented) == 2


def test_429_and_500_leave_the_task_done_and_no_machine(renter):
    cloud = renter.cloud
    cloud.fail("create", 429, b"slow down", {"Retry-After": 1})
    cloud.fail("create", 500, b"the pod is made all the same", after=True)
    for name in ("list", "destroy"):
        cloud.fail(name, 429, b"slow down")
        cloud.fail(name, 500, {"detail": "upstream"})
    renter.add()

    renter.run_one_task()

    assert len(cloud.rented) == 1
    first, second = cloud.asked("create")
    assert second.at - first.at >= 0.99


@on_vast
def test_a_wrong_key_never_passes_for_a_machine_that_is_gone(renter):
    queue, cloud = renter.queue, renter.cloud
    renter.add()
    task = renter.shell(SAVER)
    reconciler = renter.start()
    renter.await_checkpoint()
    reconciler.kill()
    reconciler.wait()

    wrong = {f"{renter.provider.upper()}_API_KEY": "revoked"}
    said = queue.jq("pool", "rm", "p", "--timeout", "100ms", env=wrong, code=1).stderr
    assert "is refused" in said
    assert "still costs" in said
    assert len(cloud.machines()) == 1
    queue.jq("pool", "rm", "p")

    assert not cloud.machines()
    assert queue.outcomes(task) == ["stopped"]


def test_its_machine_is_found_past_the_first_pages_and_strangers_are_left_alone(renter):
    renter.add()
    ours = renter.label()
    lookalikes = ["jobq-0123456789abcdef-p-1", ours + "2-1", ours + "01", ours + "1x", ours, None]
    for label in lookalikes + [f"colleague-{number}" for number in range(50)]:
        renter.cloud.add_stranger(label)

    renter.run_one_task()
    renter.queue.jq("pool", "rm", "p")

    assert len(renter.cloud.existing()) == 56
    assert [machine.label for machine in renter.cloud.rented[56:]] == [ours + "1"]


@on_runpod
def test_at_the_budget_tasks_checkpoint_and_machines_go(renter):
    queue = renter.queue
    renter.add("--gpu-type", "4090")
    task = renter.shell(SAVER)
    reconciler = renter.start("--until-idle")
    renter.await_checkpoint()

    # As if it had run for a long time: only the margin for winding down is left.
    (cost,) = queue.column("select cost from pools")
    queue.jq("pool", "set", "p", "--budget", cost * 1.35)
    renter.finish(reconciler, code=1)

    assert queue.column("select state from pools") == ["spent"]
    assert queue.outcomes(task) == ["stopped"]
    assert max(queue.column("select step from checkpoints")) == 2
    queue.jq("pool", "set", "p", "--budget", 10)
    renter.finish()
    assert queue.log(task) == "2\n"


@pytest.mark.parametrize(
    ("renter", "options"),
    [("vast", []), ("runpod", ["--transport", "libssh2"])],
    indirect=["renter"],
    ids=["openssh", "libssh2"],
)
def test_a_host_that_shows_another_key_is_not_logged_in_to(renter, options):
    queue, cloud = renter.queue, renter.cloud
    renter.add(*options)
    task = renter.shell(SAVER)
    reconciler = renter.start("--until-idle")
    renter.await_checkpoint()
    (machine,) = cloud.machines()
    reconciler.kill()
    reconciler.wait()
    machine.container.erase()
    machine.container.log.write_text("")
    cloud.start(machine)
    wait_until(machine.container.listens, "another sshd answers for the instance")

    reconciler = renter.start("--until-idle")
    renter.await_trouble("host key", "machines")
    cloud.remove(machine)  # Or it would be given minutes to come back.
    renter.finish(reconciler)

    assert "Accepted publickey" not in machine.container.log.read_text()
    assert (queue.outcomes(task), queue.log(task)) == (["stopped", "succeeded"], "1\n")


@on_runpod
def test_a_pool_can_be_removed_while_the_search_for_offers_is_rate_limited(renter):
    renter.add("--max", 2, "--gpu-type", "4090", "--dedicated")
    renter.shell(SAVER)
    renter.start()
    renter.await_checkpoint()
    renter.cloud.fail("gpus", 429, headers={"Retry-After": 86400}, times=math.inf)
    renter.shell("true", "--cpus", 2)
    renter.await_trouble("rate limit")

    renter.queue.jq("pool", "rm", "p")

    assert not renter.cloud.machines()
