import json

import pytest
from harness import wait_until
from training_harness import needs_jq_job

from clouds import needs_containers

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


def test_what_one_search_has_shown_spares_the_next(vast):
    for number in range(128):
        vast.cloud.offer(0.05 + number / 1000, f"RTX 30{6 + number // 64}0")
    vast.shell("true", "--gpus", 1)
    vast.shell("true", "--gpus", 1, "--cpus", 2)

    said = vast.quote("--gpu-type", "4090", "--max", 2, "--dedicated")

    assert said.count("1 x RTX 4090") == 2
    assert len(vast.cloud.asked("search")) == 3 + 1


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
