import json

import pytest
from harness import wait_until
from training_harness import needs_jq_job

from clouds import needs_containers
from clouds.renter import SAVER
from clouds.vast import ROWS_A_DAY

pytestmark = needs_containers


def test_the_cheapest_offer_that_fits_is_chosen(vast):
    cloud = vast.cloud
    cloud.offers.clear()
    fit = {"num_gpus": 2, "cpu_cores_effective": 16.0, "cpu_ram": 70000}
    for misfit in [
        {"num_gpus": 1},
        {"cpu_cores_effective": 11.9},
        {"cpu_ram": 65000},
        {"disk_space": 99.0},
        {"cpu_arch": "riscv"},
        {"cuda_max_good": 12.2},
        {"inet_up_cost": 1.0},
        {"compute_cap": 610},
        {"inet_down": 40.0},
        {"inet_up": 5.0},
        {"reliability": 0.8},
        {"duration": 3600.0},
        {"verified": False},
        {"gpu_name": "RTX 4090D"},
    ]:
        cloud.offer(0.1, **fit | misfit)
    cloud.offer(0.7, **fit, storage_cost=1.44, geolocation="dear disk")
    cloud.offer(0.8, **fit, geolocation="Lyon, FR")
    cloud.offer(0.9, **fit)
    options = ["--pool", "p", "--gpus", 2, "--cpus", 12, "--memory", "64G"]
    vast.queue.shell("true", *options, "--gpu-type", "NVIDIA GeForce RTX 4090")

    assert "2 x RTX 4090 in Lyon, FR, at $0.8" in vast.quote("--disk", "100G")
    said = vast.quote("--disk", "100G", "--max-price", 0.81, code=1)
    assert "12 CPUs, 69 GB of memory and 100 GB of disk for at most $0.81 an hour" in said


def test_a_gpu_is_found_behind_hundreds_of_cheaper_offers(vast):
    for number in range(300):
        vast.cloud.offer(0.05 + number / 1000, f"RTX 30{6 + number // 100}0")
    vast.cloud.offer(2.0, "H100 SXM", geolocation=None)

    assert "1 x H100 SXM, at $2.01" in vast.quote("--gpu-type", "h100")
    assert "it has 'H100 SXM, RTX 3060, " in vast.quote("--gpu-type", "B200", code=1)


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ([], "RTX 5090"),
        (["--image", "me/trainer"], "RTX 5090"),
        (["--image", "pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime"], "Tesla V100"),
        (["--image", "nvidia/cuda:13.0.1-base-ubuntu24.04"], "RTX 3090"),
        (["--image", "me/trainer:cu130", "--cuda", "12.4"], "Tesla V100"),
        (["--image", "me/trainer:cu118", "--gpu-type", "P40"], "Tesla P40"),
    ],
)
def test_the_host_has_a_driver_and_a_gpu_that_the_image_can_use(vast, options, chosen):
    cloud = vast.cloud
    cloud.offers.clear()
    cloud.offer(0.1, "Tesla P40", compute_cap=610, cuda_max_good=13.0)
    cloud.offer(0.2, "RTX 3060", compute_cap=860, cuda_max_good=12.2)
    cloud.offer(0.3, "RTX 5090", compute_cap=1200, cuda_max_good=12.9)
    cloud.offer(0.4, "Tesla V100", compute_cap=700, cuda_max_good=13.0)
    cloud.offer(0.5, "RTX 3090", compute_cap=860, cuda_max_good=13.0)
    vast.shell("true", "--gpus", 1)

    assert f"1 x {chosen} in" in vast.quote(*options)


def test_with_a_large_disk_cheap_traffic_counts_for_more_than_a_cheap_hour(vast):
    cloud = vast.cloud
    cloud.offers.clear()
    cloud.offer(0.3, disk_space=999.0, inet_down_cost=0.02)
    cloud.offer(0.4, disk_space=999.0, inet_down_cost=0.001)

    assert "and $0.02 for each GB" in vast.quote()
    assert "and $0.0010 for each GB" in vast.quote("--disk", "500G")


def test_a_rental_takes_few_rows_of_the_daily_quota(vast):
    cloud = vast.cloud
    cloud.boots = False
    for number in range(300):
        cloud.offer(0.05 + number / 1000, ("RTX 3060", "RTX 4090")[number % 2])
    vast.add("--gpu-type", "4090", "--min", 1)

    vast.start()
    wait_until(lambda: cloud.rented, "one is rented")

    assert ROWS_A_DAY - cloud.rows_left == 16


def test_searches_grow_rare_while_the_budget_is_too_small(vast):
    cloud = vast.cloud
    cloud.boots = False
    vast.add("--poll", "10ms", "--min", 1)
    vast.start()
    (machine,) = wait_until(cloud.machines, "one is rented")
    # $0.01 is left, which does not cover the reserve of another.
    machine.traffic["inet_down_billed"] = 9.99 / 0.004 * 1e6
    wait_until(lambda: not cloud.machines(), "it has gone")
    vast.queue.jq("pool", "set", "p", "--budget", 10.01)
    vast.await_trouble("too little")

    def has_paused():
        times = [request.at for request in cloud.asked("search")[1:]]
        return len(times) > 1 and times[-1] - times[-2] > 1.5

    # The pool itself looks every 60 ms.
    wait_until(has_paused, "two searches are far apart")
    assert len(cloud.asked("search")) <= 10


def test_traffic_counts_against_the_budget_and_the_task_still_saves(vast):
    queue = vast.queue
    vast.cloud.offers[0]["inet_up_cost"] = 0.01
    vast.add()
    task = vast.shell(SAVER)
    reconciler = vast.start("--until-idle")
    vast.await_checkpoint()
    (machine,) = vast.cloud.machines()

    machine.traffic = {"inet_down_billed": 500e6, "inet_up_billed": 100e6}
    wait_until(lambda: queue.column("select cost from pools")[0] > 3, "it is counted")
    machine.traffic["inet_up_billed"] = 900e6
    vast.finish(reconciler, code=1)

    assert queue.column("select cost from pools") == [pytest.approx(11, abs=0.05)]
    assert (queue.outcomes(task), max(queue.column("select step from checkpoints"))) == (
        ["stopped"],
        2,
    )


def test_a_machine_whose_ports_are_blocked_is_reached_through_the_proxy(vast):
    vast.cloud.offers[0]["blocks_ports"] = True
    vast.cloud.variables["HF_TOKEN"] = "the account's"
    vast.add()
    task = vast.shell('echo "$HF_TOKEN"')

    vast.finish()

    assert (len(vast.cloud.rented), vast.queue.log(task)) == (1, "the account's\n")


def test_an_offer_that_was_taken_goes_last_though_the_search_still_shows_it(vast):
    cloud = vast.cloud
    cloud.boots = False
    cloud.offers[0]["taken"] = True
    vast.add("--min", 2)

    vast.start()
    wait_until(lambda: len(cloud.rented) == 2, "both are rented")

    assert len(cloud.asked("create")) == 3


def test_the_next_offer_is_rented_if_one_is_taken_within_the_rate_limits_and_over_tls(
    vast_over_tls,
):
    cloud = vast_over_tls.cloud
    vast_over_tls.queue.env["CURL_CA_BUNDLE"] = str(cloud.certificate)
    cloud.throttles = True
    cloud.offers[0]["taken"] = True
    cloud.offers[1]["direct_port_count"] = 0
    vast_over_tls.add()

    vast_over_tls.run_one_task("--gpus", 1)

    (machine,) = cloud.rented
    assert (machine.offer, machine.request["runtype"]) == (cloud.offers[1], "ssh_proxy")
    assert len(cloud.asked("create")) == 2
    assert vast_over_tls.queue.column("select price_per_hour from machines") == [
        pytest.approx(0.42)
    ]


def test_a_bid_that_fails_but_leaves_an_instance_is_cleared_away(vast):
    cloud = vast.cloud
    cloud.offers[0]["outbids"] = True
    vast.add("--spot", "--max-price", 0.232)

    vast.run_one_task()

    # A tenth above the least bid, unless the disk would then take it past the limit.
    bids = [machine.request["price"] for machine in cloud.rented]
    assert bids == pytest.approx([0.22, 0.222], abs=0.00011)
    assert vast.reasons()[0].endswith("the bid lost")
    assert cloud.rented[0].key not in vast.log.read_text()


@pytest.mark.parametrize(
    "stuck",
    [
        {"actual_status": "offline"},
        {"actual_status": "created", "status_msg": "OCI runtime create failed: \x1b[2J\n"},
        {"actual_status": "loading", "dph_total": 9.0},
    ],
    ids=["offline", "no container", "dearer"],
)
def test_a_host_that_will_never_do_is_given_up_at_once(vast, stuck):
    vast.cloud.offers[0]["stuck"] = stuck
    vast.add("--max-price", 0.415)
    vast.shell("true")

    vast.start()
    vast.await_trouble("vast.ai has no offer")

    assert [machine.destroyed_by for machine in vast.cloud.rented] == ["account"]
    assert vast.reasons()[0].startswith("it has failed")
    assert "\x1b" not in vast.reasons()[0]


def test_a_host_that_never_loads_is_avoided_and_three_pause_the_pool(vast):
    vast.cloud.boots = False
    vast.add("--boot-timeout", "1s")
    vast.shell("true")

    vast.finish(code=1)

    assert [machine.offer["id"] for machine in vast.cloud.rented] == [100, 101, 102]
    assert vast.queue.column("select state from pools") == ["paused"]


@needs_jq_job
def test_training_that_is_outbid_ends_elsewhere_with_the_weights_of_an_undisturbed_run(vast):
    queue, cloud = vast.queue, vast.cloud
    vast.add("--spot", *vast.with_jobs())
    params = ["model=linear", "data=line", "checkpoint_every=2000", "log_every=2000"]
    train = ["--job", "train", *(word for param in params for word in ("--param", param))]
    # It cannot finish before it is interrupted; it is given an end only then.
    task = queue.enqueue("--pool", "p", *train, "--param", f"steps={10**9}")
    reconciler = vast.start("--until-idle")
    vast.await_checkpoint()

    with cloud.lock:  # So that no other machine is rented yet.
        cloud.preempt(cloud.machines()[0])
        cloud.fail("search", 503, times=99)
    queue.await_state(task, "ready")
    steps = max(queue.column("select step from checkpoints")) + 100
    queue.jq("edit", task, "--param", f"steps={steps}")
    cloud.mend()
    wait_until(lambda: len(cloud.rented) == 2, "another machine is rented")
    vast.finish(reconciler)
    undisturbed = queue.enqueue(*train, "--param", f"steps={steps}")
    queue.work()

    assert queue.outcomes(task) == ["stopped", "succeeded"]
    assert f"Resuming after step {steps - 100}" in queue.log(task).replace(",", "")
    folders = [queue.jq("checkpoint", each).stdout.strip() for each in (task, undisturbed)]
    queue.run("cmp", *(f"{folder}/model.pt" for folder in folders))
    assert json.loads(queue.task(task)["result"])["loss"] < 0.1
