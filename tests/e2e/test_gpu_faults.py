"""GPUs that a job cannot use. The real jq-job meets GPUs that only the stand-in for NVML knows."""

import json

import pytest
from harness import wait_until
from stand_in_gpus import RTX, driver_says
from training_harness import needs_jq_job

TRAIN = ("--job", "train", "--param", "data=line", "--param", "steps=5")

FAULT_ON_GPU_0 = (
    """[ "$JQ_GPUS" != 0 ] || { echo '{"gpu_fault": "bad card"}' >> "$JQ_EVENTS"; exit 1; }"""
)


@pytest.fixture
def picky(queue):
    """The options for a job that cannot use GPU 0."""
    jobs = queue.folder / "config/jobq/jobs.d"
    jobs.mkdir(parents=True)
    (jobs / "picky.json").write_text(json.dumps({"command": ["sh", "-c", FAULT_ON_GPU_0]}))
    return "--job", "picky", "--gpus", 1


@needs_jq_job
def test_train_never_takes_the_cpu_in_place_of_its_gpu(queue):
    driver_says(queue, *[RTX] * 6)  # More than the losses that a task may have.
    first, second = (queue.enqueue(*TRAIN, "--gpus", 1) for _ in range(2))
    command, on_cpu = queue.shell("true", "--gpus", 6), queue.enqueue(*TRAIN)

    queue.worker("--cpus", 1)
    queue.jq("wait", command, on_cpu)

    assert (queue.outcomes(first), queue.outcomes(second)) == (["lost"] * 6, [])
    assert (queue.state(first), queue.state(second)) == ("ready", "ready")
    assert queue.task(first)["error"].startswith("its host is at fault: GPU 5 cannot be used: ")
    assert "has found the workers' GPUs unfit" in queue.jq("why", second).stdout


@needs_jq_job
def test_ranks_do_not_take_it_either(queue):
    driver_says(queue, RTX, RTX)
    task = queue.enqueue(*TRAIN, "--gpus", 1, "--ranks", 2)

    queue.work("--cpus", 2)

    assert queue.state(task) == "ready"
    assert "its host is at fault" in queue.task(task)["error"]


def test_the_job_goes_on_with_the_other_gpu_and_commands_keep_both(queue, picky):
    tasks = [queue.enqueue(*picky) for _ in range(3)]
    command = queue.shell("echo $JQ_GPUS", "--gpus", 1)

    queue.work("--devices", "0,1", "--cpus", 1)

    assert [queue.outcomes(task) for task in tasks] == [["lost", "succeeded"], *[["succeeded"]] * 2]
    assert queue.log(command) == "0\n"
    (detail,) = queue.column("select detail from events where kind = 'gpu-unfit'")
    assert detail.startswith("GPU 0 gets no more tasks of the job 'picky'")
    assert detail.endswith("bad card")
    (devices,) = queue.column("select devices from workers")
    assert [gpu.get("unfit_for") for gpu in json.loads(devices)] == [["picky"], None]


def test_a_new_worker_tries_the_gpu_again_until_the_task_has_been_lost_too_often(queue, picky):
    task = queue.enqueue(*picky)

    for _ in range(5):
        queue.work("--devices", "0")

    assert (queue.state(task), queue.outcomes(task)) == ("failed", ["lost"] * 5)


def test_a_worker_on_another_host_reports_it_too(queue, sshd, picky):
    queue.jq(
        "pool",
        "add",
        "lab",
        "--provider",
        "ssh",
        "--host",
        sshd.name,
        "--ssh-config",
        sshd.config,
        "--devices",
        "0,1",
    )
    task = queue.enqueue(*picky, "--pool", "lab")
    queue.start("jq", "pool", "run")

    wait_until(lambda: queue.outcomes(task) == ["lost", "succeeded"], "it has had both GPUs")


def test_a_task_without_a_gpu_cannot_blame_one(queue):
    task = queue.shell(FAULT_ON_GPU_0.replace("!= 0", '!= ""'))

    queue.work()

    assert queue.outcomes(task) == ["failed"]


def training_findings(queue, **options):
    findings = json.loads(queue.jq("doctor", "--json", **options).stdout)
    return [finding for finding in findings if finding["check"] == "train"]


@needs_jq_job
def test_doctor_tries_each_gpu(queue):
    driver_says(queue, RTX, RTX)

    findings = training_findings(queue)

    assert [finding["status"] for finding in findings] == ["warning"] * 2
    assert findings[1]["detail"].startswith("cannot use GPU 1: ")


@needs_jq_job
def test_doctor_fetches_nothing(queue):
    driver_says(queue, RTX)
    bare = {"JQ_LIBTORCH": "", "PYTHONPATH": "", "JOBQ_CACHE": str(queue.folder / "cache")}

    (finding,) = training_findings(queue, env=bare)

    assert finding["detail"].startswith("was not tried on GPU 0")
    assert not (queue.folder / "cache").exists()


def test_the_frames_after_an_error_of_nccl_do_not_hide_it(queue):
    cause = "[rank0]:[E] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)"
    frame = "frame #{}: <unknown function> + 0xdc253 (0x7f2b in /site-packages/torch/lib/libc10.so)"
    lines = [cause, "Exception raised from checkTimeout at ProcessGroupNCCL.cpp:692 (most recent"]
    lines += [frame.format(n) for n in range(60)]
    (queue.folder / "stderr").write_text("\n".join(lines))
    script = """if [ $RANK = 0 ]; then cat stderr >&2; touch echoed; exit 1; fi
        until [ -e echoed ]; do sleep 0.01; done; echo ValueError: the cause >&2; exit 1"""
    alone = queue.shell("cat stderr >&2; exit 1")
    ranks = queue.shell(script, "--ranks", 2)

    queue.work("--cpus", 2)

    assert queue.task(alone)["error"] == f"exit code 1: {cause}"
    assert queue.task(ranks)["error"] == "rank 1: exit code 1: ValueError: the cause"
