import base64
import json
import math
import re
import time

import pytest
from harness import DEADLINE, wait_until
from training_harness import needs_jq_job

from clouds import needs_containers
from clouds.renter import SAVER
from clouds.runpod import RTX_4090

pytestmark = needs_containers


@pytest.mark.parametrize(
    ("needs", "chosen"),
    [
        (["--gpus", 2], "2 x RTX 3090 in US-KS-2, at $0.93"),
        (["--gpus", 0.5, "--gpu-type", "h100"], "1 x H100 SXM in US-KS-2, at $3.00"),
        (["--cpus", 3], "4 CPUs (cpu3c) in US-KS-2, at $0.13"),
        (["--memory", "14G"], "2 CPUs (cpu3m) in US-KS-2, at $0.12"),
    ],
)
def test_the_cheapest_pod_in_stock_that_fits_is_chosen(runpod, needs, chosen):
    runpod.shell("true", *needs)

    assert chosen in runpod.quote()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--gpu-type", "4009"], "no GPU called '4009'; give --gpu-type one of H100 SXM, RTX 4090"),
        (["--gpu-type", "A5000"], "no stock of 1 x 'A5000'"),
        (["--gpu-type", "4090", "--max-price", 0.5], "the cheapest is 1 x RTX 4090 at $0.69"),
        (["--volume", "data=/data"], "has no network volumes called 'data'; give --volume a size"),
    ],
)
def test_what_cannot_be_rented_is_explained(runpod, options, complaint):
    assert complaint in runpod.quote(*options, code=1)


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        (["--gpu-type", "RTX PRO 6000"], "1 x PRO 6000 in"),
        (["--gpu-type", "1g.24gb"], "1 x PRO 6000 MIG 24GB in"),
        ([], "1 x RTX 5090 in"),
        (["--image", "me/trainer:cuda12.4"], "1 x RTX 3090 in"),
        (["--image", "me/trainer", "--cuda", "13.0"], "no stock of 1 x any GPU for CUDA 13.0"),
    ],
)
def test_a_pod_is_a_whole_gpu_that_the_image_can_use(runpod, options, chosen):
    card, stock = "NVIDIA RTX PRO 6000 Blackwell Server Edition", {"EU-RO-1": "HIGH"}
    runpod.cloud.gpus |= {
        card: ("PRO 6000", 1.9, stock),
        f"{card} MIG 1g.24gb": ("PRO 6000 MIG 24GB", 0.2, stock),
        "NVIDIA GeForce RTX 5090": ("RTX 5090", 0.3, stock),
    }
    runpod.shell("true", "--gpus", 1)

    assert chosen in runpod.quote(*options, code=None)


def test_an_image_may_have_any_entrypoint_and_its_disks_are_counted(runpod):
    runpod.cloud.entrypoint = ["false"]
    runpod.add("--gpu-type", "4090", "--image", "me/server", "--disk", "360G", "--max-price", 0.69)

    runpod.run_one_task()

    assert runpod.queue.column("select price_per_hour from machines") == [pytest.approx(0.79)]


def test_a_volume_counts_against_the_budget_until_it_is_deleted(runpod):
    queue, cloud = runpod.queue, runpod.cloud
    cloud.boots = False
    runpod.add("--volume", "data=/data:3600G", "--poll", "20ms")
    task = runpod.shell("true")
    runpod.start()
    wait_until(cloud.machines, "a pod is rented")
    queue.jq("cancel", task)
    queue.jq("pool", "pause", "p")
    wait_until(lambda: queue.sql("select 1 from machines where state = 'destroyed'"), "it is gone")

    def dollars_an_hour():
        query = "select cost, julianday('now') * 24 as hour from pools"
        (first,), _, (second,) = queue.sql(query), time.sleep(0.3), queue.sql(query)
        return (second["cost"] - first["cost"]) / (second["hour"] - first["hour"])

    wait_until(lambda: dollars_an_hour() == pytest.approx(0.35, rel=0.01), "the volume is counted")
    cloud.volumes.clear()
    wait_until(lambda: dollars_an_hour() == 0, "it no longer is")


@pytest.mark.parametrize("own_key_may", [{"change", "destroy"}, {"graphql"}])
def test_a_pod_that_can_end_itself_outlives_the_reconciler_and_then_does(runpod, own_key_may):
    runpod.cloud.own_key_may = own_key_may
    runpod.add("--cut-off", "3s", "--lease", "3s")
    task = runpod.shell("true")
    reconciler = runpod.start()
    runpod.queue.await_state(task, "succeeded")

    reconciler.terminate()

    assert reconciler.wait(DEADLINE) == 0
    assert wait_until(lambda: runpod.cloud.rented[0].destroyed_by, "it is gone") == "itself"


def test_a_pod_that_cannot_end_itself_saves_and_goes_when_the_reconciler_stops(runpod):
    runpod.cloud.own_key_may = set()
    runpod.add()
    task = runpod.shell(SAVER)
    reconciler = runpod.start()
    runpod.await_checkpoint()

    reconciler.terminate()
    runpod.finish(reconciler)

    assert "cannot end its own rental" in runpod.log.read_text()
    assert (len(runpod.cloud.rented), runpod.queue.outcomes(task)) == (1, ["stopped"])
    assert max(runpod.queue.column("select step from checkpoints")) == 2


@pytest.mark.parametrize("is_key_revoked", [False, True])
def test_a_pod_that_has_yet_to_try_its_key_is_not_left_in_silence(runpod, is_key_revoked):
    runpod.cloud.boots = False
    runpod.add("--min", 1)
    reconciler = runpod.start()
    wait_until(runpod.cloud.machines, "a pod is rented")
    if is_key_revoked:
        runpod.cloud.fail("list", 401, times=math.inf)
        runpod.await_trouble("is refused")

    reconciler.terminate()

    assert reconciler.wait(DEADLINE) == len(runpod.cloud.machines()) == is_key_revoked
    assert ("may never end its own rental" in runpod.log.read_text()) == is_key_revoked


@pytest.mark.parametrize("volumes", [["a=/a:10G", "b=/b:10G"], ["a=~/a:10G"], ["a=/a:5T"]])
def test_a_volume_that_runpod_cannot_give_is_refused_at_once(runpod, volumes):
    options = [word for volume in volumes for word in ("--volume", volume)]

    assert "--volume" in runpod.add(*options, code=2).stderr


def test_the_next_type_is_rented_if_the_stock_has_gone_and_a_failed_pod_is_replaced(runpod):
    cloud = runpod.cloud
    cloud.sold_out.add("NVIDIA GeForce RTX 3090")
    cloud.stuck.append("ERROR")
    runpod.add("--max-price", 1)

    runpod.run_one_task("--gpus", 1, "--memory", "1G")

    asked = {"id": RTX_4090, "count": 1, "minCudaVersion": "12.8", "minRamPerGpu": 2}
    assert [pod.request["gpu"] for pod in cloud.rented] == [asked, asked]
    # The watchdog's limit is what the budget buys of the dearer type.
    script = base64.b64decode(cloud.rented[0].request["env"]["JOBQ_START"]).decode()
    hours = 10 / (0.69 + 80 * 0.10 / 720)
    assert int(re.search(r"lifetime=(\d+)", script)[1]) == pytest.approx(hours * 3600, abs=5)


def test_a_task_whose_pod_dies_goes_on_from_its_checkpoint(runpod):
    runpod.add()
    task = runpod.shell(SAVER)
    reconciler = runpod.start("--until-idle")
    runpod.await_checkpoint()

    runpod.cloud.preempt(runpod.cloud.machines()[0])
    runpod.finish(reconciler)

    assert runpod.queue.outcomes(task) == ["stopped", "succeeded"]
    assert runpod.queue.log(task) == "1\n"


@needs_jq_job
@pytest.mark.parametrize("options", [[], ["--dedicated"]])
def test_a_pod_whose_gpu_cannot_train_is_replaced_at_once_and_not_for_ever(runpod, options):
    runpod.add("--gpu-type", "4090", *options, *runpod.with_jobs())
    task = runpod.queue.enqueue(
        "--pool", "p", "--gpus", 1, "--job", "train", "--param", "data=line"
    )

    runpod.finish()

    assert (runpod.queue.state(task), runpod.queue.outcomes(task)) == ("failed", ["lost"] * 5)
    *replaced, _ = runpod.reasons()  # The last may leave because the task has ended.
    assert replaced == ["the job train cannot use its GPU"] * 4


@needs_jq_job
def test_train_and_evaluate_on_two_dedicated_pods_share_a_checkpoint_and_a_volume(runpod):
    queue, cloud = runpod.queue, runpod.cloud
    options = ["--gpu-type", "4090", "--dedicated", "--volume", "data=/workspace:50G"]
    assert "50 GB, which costs $3.50 a month" in runpod.quote(*options)
    assert not cloud.volumes
    # Each pod adds its name to a file on the volume.
    sign = "hostname >>/workspace/pods"
    runpod.add(*options, *runpod.with_jobs(), "--setup", sign)
    needs = ["--pool", "p", "--volume", "data"]  # CUDA does not know the stand-in's GPUs.
    params = ["model=linear", "data=line", "steps=200", "optimizer=sgd", "lr=0.05"]
    assignments = [word for param in params for word in ("--param", param)]
    train = queue.enqueue(*needs, "--job", "train", *assignments)
    evaluate = queue.enqueue(*needs, "--job", "evaluate", "--after", train)

    runpod.finish()

    result = json.loads(queue.task(evaluate)["result"])
    assert (result["weight"], result["bias"]) == pytest.approx((3, 1), abs=0.03)
    (volume,) = cloud.volumes
    assert (volume["size"], volume["dataCenter"]) == (50, "EU-RO-1")
    pods = [(pod.request["gpu"]["id"], pod.centre) for pod in cloud.rented]
    assert pods == [(RTX_4090, "EU-RO-1")] * 2
    hosts = queue.column("select host from attempts order by task")
    assert (cloud.folder / volume["id"] / "pods").read_text().split() == hosts
    assert len(set(hosts)) == 2
    assert "costs $3.50 a month" in runpod.log.read_text()
    assert "billed until you delete it" in queue.jq("pool", "rm", "p").stderr
    assert cloud.volumes == [volume]


def test_a_volume_is_made_once_though_its_reply_is_lost_and_the_list_lags(runpod):
    cloud = runpod.cloud
    cloud.lose_reply("make_volume")
    cloud.fail("volumes", 200, {"networkVolumes": []}, times=4)
    runpod.add("--volume", "data=/data:1G", "--poll", "3s")

    runpod.run_one_task("--volume", "data")

    assert len(cloud.asked("make_volume")) == 1
    assert cloud.volumes[0]["size"] == 10


def test_pods_wait_for_stock_where_the_users_own_volume_is(runpod):
    cloud = runpod.cloud
    (cloud.folder / cloud.add_volume("data", centre="EU-SE-1")["id"] / "set").write_text("mine\n")
    stock = cloud.gpus[RTX_4090][2]
    stock["EU-SE-1"] = "NONE"
    runpod.add("--gpu-type", "4090", "--volume", "data=/data")
    task = runpod.shell('cat "$JQ_VOLUME_DATA/set"', "--volume", "data")
    reconciler = runpod.start("--until-idle")
    runpod.await_trouble("in EU-SE-1, where the volume is")

    stock["EU-SE-1"] = "LOW"
    runpod.finish(reconciler)

    assert runpod.queue.log(task) == "mine\n"
    assert len(cloud.volumes) == 1
