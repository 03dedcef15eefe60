"""Pools of Slurm allocations, against a real Slurm."""

import os
import signal

import pytest
from harness import until_exists, wait_until
from pool_harness import (
    SAVES_ON_SIGTERM,
    await_metric,
    await_trouble,
    jobq_folder,
    names_in,
    output_of,
    run_pools,
    worker_among,
)
from slurm import Slurm, why_no_slurm

HPC = ("--pool", "hpc")


@pytest.fixture
def slurm(queue):
    if reason := why_no_slurm():
        pytest.skip(reason)
    with Slurm(queue.folder / "slurm") as slurm:
        queue.env |= slurm.env
        yield slurm


def add_hpc(queue, *options):
    queue.jq("pool", "add", "hpc", "--provider", "slurm", "--poll", "1s", *options)


def test_an_allocation_has_what_the_task_needs_and_goes_when_idle(queue, slurm):
    others = slurm.run("sbatch", "--parsable", "--gres=gpu:1", "--wrap", "sleep 1000").strip()
    wait_until(lambda: slurm.jobs("%T") == ["RUNNING"], "another job has the first GPU")
    options = ["--partition", "main", "--account", "physics", "--time-limit", "90m", "--idle", "1s"]
    add_hpc(queue, *options, "--gpu-type", "4090", "--sbatch=--comment=it's mine")
    # As when `jq pool run` is itself inside an allocation.
    run_pools(queue, env={"SLURM_JOB_ID": others, "SLURM_MEM_PER_NODE": "1", "SLURM_NTASKS": "4"})

    go = queue.folder / "go"
    script = f"echo $CUDA_VISIBLE_DEVICES; {until_exists(go)}"
    task = queue.shell(script, *HPC, "--cpus", 3, "--memory", "2G", "--gpus", 1)
    queue.await_state(task, "running")

    assert "3|2G|gres:gpu:rtx_4090:1|main|physics|1:30:00|it's mine" in [
        job.replace("gres/", "gres:") for job in slurm.jobs("%C|%m|%b|%P|%a|%l|%k")
    ]
    offered = queue.sql("select cpus, memory, gpus from workers")
    assert offered == [{"cpus": 3, "memory": 2 << 30, "gpus": 1}]
    go.touch()
    queue.jq("wait", task)
    assert queue.log(task) == "1\n"
    wait_until(lambda: slurm.jobs() == [others], "only ours is cancelled")
    assert names_in(jobq_folder(slurm.home) / "machines") == []


def test_set_up_reaches_the_tasks_of_a_node_that_shares_nothing(queue, slurm):
    add_hpc(queue, "--no-shared-home", "--storage", "/nowhere", "--setup", "export GREETING=hello")
    run_pools(queue, env={"SOME_TOKEN": "hunter2", "SLURM_PROFILE": "hunter2"})

    variables = output_of(queue, "env", *HPC).splitlines()

    assert "GREETING=hello" in variables
    assert not [line for line in variables if "hunter2" in line]
    assert queue.column("select gpus from workers") == [0]


def test_a_failed_set_up_is_shown_and_its_allocation_given_back(queue, slurm):
    add_hpc(queue, "--setup", "echo no such module; false")
    run_pools(queue)
    queue.shell("true", *HPC)

    await_trouble(queue, "no such module")
    queue.jq("pool", "rm", "hpc")
    assert slurm.jobs() == []


def reach_the_time_limit(slurm, job):
    slurm.run("scontrol", "update", f"JobId={job}", "TimeLimit=2")


def pre_empt(slurm, _job):
    slurm.run("sbatch", "--partition=urgent", "--cpus-per-task=8", "--wrap", "true")


def cancel(slurm, job):
    slurm.run("scancel", job)


@pytest.mark.parametrize("end", [reach_the_time_limit, pre_empt, cancel])
def test_a_task_checkpoints_when_its_allocation_ends_and_uses_no_retry(queue, slurm, end):
    add_hpc(queue, "--time-limit", "1h", "--storage", "/nowhere")
    run_pools(queue)
    task = queue.shell(SAVES_ON_SIGTERM, *HPC)
    await_metric(queue, task)
    (job,) = slurm.jobs()

    end(slurm, job)

    queue.jq("wait", task)
    assert queue.outcomes(task) == ["stopped", "succeeded"]
    assert queue.log(task) == "saved\n"
    assert job not in slurm.jobs()
    assert len(names_in(jobq_folder(slurm.home) / "machines")) == 1


def test_an_allocation_outlives_pool_run_and_its_worker(queue, slurm):
    add_hpc(queue)
    pools = run_pools(queue)
    task = queue.shell(f"jq report --step 1 ready=1; {until_exists(queue.folder / 'go')}", *HPC)
    await_metric(queue, task)
    jobs = slurm.jobs()

    pools.kill()
    pools.wait()
    (queue.folder / "go").touch()
    run_pools(queue)
    queue.jq("wait", task)
    assert queue.outcomes(task) == ["succeeded"]

    os.kill(worker_among(slurm.processes()), signal.SIGKILL)
    assert output_of(queue, "echo again", *HPC) == "again\n"
    assert slurm.jobs() == jobs

    queue.jq("pool", "rm", "hpc")
    assert (slurm.jobs(), slurm.processes()) == ([], {})


def test_an_idle_allocation_that_hears_nothing_ends_itself(queue, slurm):
    add_hpc(queue, "--cut-off", "8s")
    pools = run_pools(queue)
    output_of(queue, "true", *HPC)

    pools.kill()

    wait_until(lambda: not slurm.jobs(), "the job has ended")


def test_waiting_allocations_go_with_the_tasks_that_wanted_them(queue, slurm):
    add_hpc(queue, "--sbatch=--hold", "--idle", "1s")
    run_pools(queue)
    task = queue.shell("true", *HPC)
    wait_until(lambda: slurm.jobs("%T") == ["PENDING"], "it is submitted")

    queue.jq("cancel", task)

    wait_until(lambda: not slurm.jobs(), "it is cancelled")


@pytest.mark.parametrize(
    ("options", "needs", "words"),
    [
        (["--partition", "nosuch"], [], "invalid partition"),
        (["--sbatch=--nosuch"], [], "unrecognized option"),
        ([], ["--gpus", 3], "node configuration is not available"),
        (["--partition", "short", "--time-limit", "2h"], [], "scontrol show partition short"),
        (["--partition", "closed"], [], "never start it (Job's account"),
    ],
)
def test_what_slurm_refuses_reaches_the_user(queue, slurm, options, needs, words):
    add_hpc(queue, *options)
    run_pools(queue)
    queue.shell("true", *HPC, *needs)

    wait_until(lambda: words in queue.jq("pool", "list", "--all", "--json").stdout, "it is shown")
    queue.jq("pool", "rm", "hpc")
    assert slurm.jobs() == []


def test_tasks_that_die_of_slurms_own_signal_use_no_retry(queue, slurm):
    add_hpc(queue, "--cpus", 8)
    run_pools(queue)
    script = 'if [ "$JQ_ATTEMPT" = 1 ]; then exec sleep 1000; fi'
    tasks = [queue.shell(script, *HPC) for _ in range(8)]
    wait_until(lambda: list(slurm.processes().values()).count("sleep 1000") == 8, "all run")

    cancel(slurm, *slurm.jobs())

    queue.jq("wait", *tasks, code=None)
    assert [queue.outcomes(task) for task in tasks] == [["stopped", "succeeded"]] * 8
