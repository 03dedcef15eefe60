"""What a worker adds to steps: containers, copies to object storage, and other hosts."""

import os
import shutil
import time

import pytest
from harness import is_alive, wait_until
from pool_harness import add_lab, jobq_folder, run_pools
from steps_harness import Workflow, step

needs_rclone = pytest.mark.skipif(not shutil.which("rclone"), reason="needs rclone")


def in_pool(template, pool):
    return template | {"nodeSelector": {"pool": pool}}


def test_a_container_command_runs_steps_in_their_images(queue, docker):
    mounts = [("work", "/mnt/a,b")]
    first = step(
        """mkdir /out; echo "$A$SECRET" > /out/f; echo 2 > /mnt/a,b/g; echo printed
        mkdir $JQ_STAGING/c; echo '{"checkpoint": "'$JQ_STAGING/c'"}' >> $JQ_EVENTS""",
        mounts,
        gives={"out": "/out"},
        env=[{"name": "A", "value": "1"}],
        resources={"limits": {"nvidia.com/gpu": 2}},
    )
    script = {"image": "other", "command": ["sh"], "source": "pwd; cat /in/f g"}
    second = step("", mounts, takes={"out": "/in"})
    script |= {"workingDir": "/mnt/a,b", "volumeMounts": second.pop("container")["volumeMounts"]}
    stages = [{"first": first}, {"second": second | {"script": script}}]
    workflow = Workflow(queue, *stages, claims=["work"], env={"SECRET": "the submitter's"})

    workflow.run("--container-command", f"{docker.program} --shm-size 8g", "--devices", "4,5")

    assert workflow.result("first")["result"] == "printed"
    assert workflow.log("second") == "/mnt/a,b\n1\n2\n"
    assert queue.column("select task from checkpoints").count(workflow.task("first")) == 1
    asked = [(run.image, run.gpus, run.shm_size) for run in docker.runs]
    assert asked == [("example/image:1", '"device=4,5"', "8g"), ("other", None, "8g")]
    assert docker.containers() == []


def test_an_output_that_cannot_be_fetched_does_not_pass_for_a_missing_one(queue, docker):
    make = step("mkfifo /tmp/out", gives={"out": "/tmp/out"})
    make["outputs"]["artifacts"][0]["optional"] = True

    workflow = Workflow(queue, {"make": make})
    workflow.run("--container-command", docker.program, state="failed")

    assert "fetch '/tmp/out' from the container: exit code 1: write error" in workflow.error("make")


@pytest.mark.parametrize("end", ["cancel", "worker killed"])
def test_no_container_outlives_its_step(queue, docker, end):
    stubborn = step("trap '' TERM; echo $PPID > /host/pid; exec sleep 1000", [("host", "/host")])
    options = ["--container-command", docker.program, "--volume", f"host={queue.folder}"]
    workflow = Workflow(queue, {"a": stubborn}, claims=["host"], options=["--volume", "host"])
    queue.work()  # Without the volume, it leaves the step.
    queue.jq("edit", workflow.task("a"), "--grace", "100ms")
    worker = queue.worker(*options)
    pid = queue.await_file("pid")

    if end == "cancel":
        queue.jq("cancel", workflow.id)
    else:
        worker.kill()
        queue.worker()

    wait_until(lambda: not is_alive(pid), "the container has gone")
    assert docker.containers() == []


def test_apptainer_is_given_the_image_the_mounts_and_the_variables(queue):
    program = queue.folder / "apptainer"
    program.write_text('#!/bin/sh\necho "$@"; echo "$APPTAINERENV_A"\n')
    program.chmod(0o755)
    mounts = [{"name": "work", "mountPath": "/w", "readOnly": True}]
    show = step("true", mounts, env=[{"name": "A", "value": "a,b"}])

    workflow = Workflow(queue, {"show": show}, claims=["work"])
    words, value = workflow.run("--container-command", program).log("show").splitlines()

    assert words.startswith("--silent exec --cleanenv")
    assert f"/claims/{workflow.id}/work,destination=/w,readonly " in words
    assert words.endswith(" docker://example/image:1 sh -ec true")
    assert value == "a,b"


@needs_rclone
def test_artifacts_are_copied_on_with_the_workers_own_settings(queue):
    train = step("mkdir /tmp/out; echo weights > /tmp/out/model.pt", gives={"output": "/tmp/out"})
    submitters = {"RCLONE_CONFIG_STORE_REMOTE": str(queue.folder / "wrong")}
    submitters |= {"JQ_COPY_COMMAND": "touch wrong", "JQ_CONTAINER_COMMAND": "/no/docker"}
    workflow = Workflow(queue, {"train": train}, env=submitters)
    workers = {"RCLONE_CONFIG_STORE_TYPE": "alias", "RCLONE_CONFIG": os.devnull}
    workers["RCLONE_CONFIG_STORE_REMOTE"] = str(queue.folder / "bucket")

    workflow.run("--copy-command", 'rclone copy "$1" "store:$2"', env=workers)

    copy = queue.folder / f"bucket/{workflow.id}/train-{workflow.task('train')}/output/model.pt"
    assert copy.read_text() == "weights\n"
    assert not (queue.folder / "wrong").exists()


@needs_rclone
def test_a_copy_that_fails_loses_nothing_and_is_told(queue):
    workflow = Workflow(queue, {"train": step("echo 1 > /tmp/m", gives={"model": "/tmp/m"})})

    workflow.run("--copy-command", 'rclone copy "$1" unknown:', env={"RCLONE_CONFIG": os.devnull})

    assert workflow.artifact("train", "model").read_text() == "1\n"
    for told in (*workflow.notes("train"), workflow.log("train")):
        assert "did not copy them on" in told
    assert "didn't find section in config file" in workflow.result("train")["copy_error"]


def test_wrong_commands_are_refused_at_once_and_right_ones_reach_a_service(queue):
    pool = ["jq", "pool", "add", "p", "--provider", "local"]
    for command in (["jq-worker"], pool):
        refusal = queue.run(*command, "--container-command", "dokcer", code=2).stderr
        assert "takes docker, podman, apptainer" in refusal
    assert "rclone copy" in queue.run("jq-worker", "--copy-command", " ", code=2).stderr

    unit = queue.jq("service", "install", "--print", "--", "--copy-command", "cp -r $1 /x").stdout
    assert '--copy-command "cp -r $$1 /x"' in unit


def test_artifacts_cross_ssh_both_ways_to_a_host_with_nothing_installed(queue, make_sshd):
    host = make_sshd(environment={"PATH": "/usr/bin:/bin"})
    copy = 'cp -r "$1" ~/copied'
    add_lab(queue, host.config, [host.name], "--storage", "/nowhere", "--copy-command", copy)
    mounts = [("work", "/mnt/work")]
    stages = {
        "here": step("echo 1 > /out/a", gives={"a": "/out/a"}),
        "there": in_pool(step("cp /in/a /mnt/work", mounts, takes={"a": "/in/a"}), "lab"),
        "again": in_pool(
            step("cat /mnt/work/a > /out/b; echo 2 >> /out/b", mounts, gives={"b": "/out/b"}), "lab"
        ),
        "back": step("cat /in/b", takes={"b": "/in/b"}),
    }
    workflow = Workflow(queue, *({name: made} for name, made in stages.items()), claims=["work"])
    run_pools(queue)
    queue.worker()

    assert workflow.expect().log("back") == "1\n2\n"
    assert (host.home / "copied/b").read_text() == "1\n2\n"
    (bwrap,) = jobq_folder(host.home).glob("programs/*/bin/bwrap")
    assert queue.run(bwrap, "--version").stdout.startswith("bubblewrap")


def test_a_claim_on_another_host_is_refused_and_not_shown_empty(queue, far):
    write = in_pool(step("echo 1 > /w/f", [("work", "/w")]), "lab")
    stages = [
        {"write": write},
        {"between": step("true")},
        {"read": step("ls /w", [("work", "/w")])},
    ]
    workflow = Workflow(queue, *stages, claims=["work"])
    far.worker("--pool", "lab")
    queue.worker()

    assert "which this worker does not share" in workflow.expect("failed").error("read")

    far.work("--pool", "none")
    (claims,) = queue.folder.glob(f"far/files/*/claims/{workflow.id}")
    os.utime(claims, (0, time.time() - 8 * 86400))
    far.work("--pool", "none")
    assert claims.exists()
    queue.jq("prune", workflow.id)
    far.work("--pool", "none")
    assert not claims.exists()
