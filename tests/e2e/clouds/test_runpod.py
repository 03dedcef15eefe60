import base64
import json
import re

import pytest
from training_harness import needs_jq_job

from clouds import needs_containers
from clouds.renter import SAVER
from clouds.runpod import RTX_4090

pytestmark = needs_containers


@pytest.mark.parametrize(
    ("needs", "chosen"),
    [
        (["--gpus", 2], "2 x RTX 3090 in US-KS-2, at $0.92"),
        (["--gpus", 0.5, "--gpu-type", "h100"], "1 x H100 SXM in US-KS-2, at $2.99"),
        (["--cpus", 3], "4 CPUs (cpu3c) in US-KS-2, at $0.12"),
        (["--memory", "14G"], "2 CPUs (cpu3m) in US-KS-2, at $0.11"),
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
    assert int(re.search(r"lifetime=(\d+)", script)[1]) == pytest.approx(10 / 0.69 * 3600, abs=5)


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
