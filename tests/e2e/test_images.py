"""`--image`: any task in a container."""

import json
import sys
from pathlib import Path

import pytest
from harness import until_exists, wait_until
from pool_harness import LAB, add_lab, run_pools
from steps_harness import AS_ORDINARY_USER
from terminal import Terminal

IMAGE = ("--image", "example/torch:2")


def engine(docker, *options):
    return "--container-command", " ".join(map(str, (docker.program, *options)))


def engine_with_python(docker):
    mount = f"type=bind,source={sys.prefix},destination={sys.prefix},readonly"
    return engine(docker, "--mount", mount, "--env", f"PATH={sys.prefix}/bin:/usr/bin:/bin")


def warning_of(queue, *options):
    """Only a terminal is told."""
    with Terminal(queue, "jq", "enqueue", *IMAGE, *options, "true") as terminal:
        terminal.finish()
        return " ".join(terminal.text().split())


@pytest.fixture
def project(queue):
    """The queue's folder is not in it, so only what jobq mounts is there."""
    (queue.folder / "project").mkdir()
    return queue.folder / "project"


def test_a_task_has_its_files_and_variables_and_not_the_submitters(queue, docker, project):
    (project / "train.py").write_text(
        """import os, pathlib, sys, jobq
(given,) = jobq.inputs()
print(pathlib.Path(given["output"], "f").read_text().strip(), jobq.param("lr"), jobq.resumed())
if not jobq.resumed():
    jobq.checkpoint_values({"step": 3}, 3)
    sys.exit(7)
for folder in (jobq.output_dir(), ".", os.environ["JQ_VOLUME_V"], os.environ["HOME"]):
    pathlib.Path(folder, "made").touch()
jobq.result({"step": jobq.last_values()["step"], "env": dict(os.environ)})
"""
    )
    before = queue.shell('echo given > "$JQ_OUTPUT/f"')
    token = "it's\n$(secret)"
    options = ["--after", before, "--param", "lr=0.1", "--retries", 1, "--backoff", "1ms"]
    options += ["--queue-volume", "v", "--env", f"TOKEN={token}", "--memory", "1G"]
    task = queue.enqueue(*IMAGE, *options, "python", "train.py", cwd=project, env={"MINE": "1"})

    queue.work(*engine_with_python(docker))

    assert queue.state(task) == "succeeded", queue.log(task)
    assert queue.column("select exit_code from attempts where task = ?", task) == [7, 0]
    assert queue.log(task).endswith("given 0.1 True\n")
    result = json.loads(queue.task(task)["result"])
    env = result["env"]
    assert (result["step"], env["TOKEN"], env["CUDA_VISIBLE_DEVICES"]) == (3, token, "")
    assert "MINE" not in env
    assert env["PATH"] == f"{sys.prefix}/bin:/usr/bin:/bin"
    assert "/images/own" in env["PYTHONPATH"].split(":")
    for folder in (queue.task(task)["output"], project, env["JQ_VOLUME_V"]):
        assert Path(folder, "made").exists()
    run = docker.runs[0]
    assert (run.image, run.memory, run.ipc) == ("example/torch:2", str(1 << 30), "host")
    assert "secret" not in str(run)
    assert docker.containers() == []
    assert list(queue.folder.rglob("*.start")) == []


def test_an_upload_is_its_folder_and_what_it_is_given_is_read_only(queue, docker, project):
    (project / "code").write_text("snapshot\n")
    before = queue.shell('touch "$JQ_OUTPUT/f"')
    script = "cat code; echo new > made; ! touch {jq.input.1.output}/f 2>/dev/null"
    task = queue.shell(script, *IMAGE, "--upload", project, "--after", before)
    (project / "code").unlink()

    queue.work(*engine(docker))

    assert (queue.state(task), queue.log(task)) == ("succeeded", "snapshot\n")
    assert Path(queue.task(task)["output"], "work/made").read_text() == "new\n"


def test_a_registered_job_finds_its_program_and_its_data_and_only_reads_them(
    queue, docker, project
):
    for name in ("jobs", "set"):
        (queue.folder / name).mkdir()
    (queue.folder / "set/rows").write_text("rows\n")
    (queue.folder / "weights").write_text("weights\n")
    job = {"command": ["./fit", "{init}"], "params": {"init": {"type": "path"}}}
    (queue.folder / "jobs/fit.json").write_text(json.dumps({"description": "Fit", **job}))
    program = queue.folder / "jobs/fit"
    program.write_text("#!/bin/sh\ncat $1 $JQ_DATA_SET/rows; ! touch $JQ_DATA_SET/rows 2>&-\n")
    program.chmod(0o755)
    options = ["--job", "fit", "--param", "init=../weights", "--data", "set=../set"]
    options += ["--env", "JQ_DATA_PATH=/in/the/image:/or/here"]
    task = queue.enqueue(*IMAGE, *options, cwd=project, env={"JQ_JOBS_PATH": str(program.parent)})

    queue.work(*engine(docker))

    assert (queue.state(task), queue.log(task)) == ("succeeded", "weights\nrows\n")


def test_links_in_its_folder_lead_to_its_data(queue, docker, project):
    (queue.folder / "jobs").mkdir()
    job = {"command": ["cat", "{init}", "{jq.data.set}"], "params": {"init": {"type": "path"}}}
    (queue.folder / "jobs/fit.json").write_text(json.dumps(job))
    for name in "weights", "rows":
        (queue.folder / name).write_text(name)
        (project / name).symlink_to(queue.folder / name)
    options = ["--job", "fit", "--param", "init=weights", "--data", "set=rows"]
    queue.env["JQ_JOBS_PATH"] = str(queue.folder / "jobs")
    task = queue.enqueue(*IMAGE, *options, cwd=project)

    queue.work(*engine(docker))

    assert (queue.state(task), queue.log(task)) == ("succeeded", "weightsrows")


def test_on_another_host_it_has_the_copies_and_the_client(queue, docker, project, sshd):
    (project / "code").write_text("code\n")
    (queue.folder / "rows").write_text("rows\n")
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nowhere", *engine_with_python(docker))
    script = (
        "cat code $JQ_DATA_SET > $JQ_OUTPUT/f; python -c 'import jobq; jobq.result({\"n\": 1})'"
    )
    task = queue.shell(script, *IMAGE, *LAB, "--upload", project, "--data", "set=rows")
    run_pools(queue)

    queue.jq("wait", task)

    assert Path(queue.task(task)["output"], "f").read_text() == "code\nrows\n"
    assert (queue.jq("result", task, "n").stdout, len(docker.runs)) == ("1\n", 1)


def test_only_a_worker_with_a_container_command_takes_it(queue, docker):
    assert "start one with 'jq-worker --container-command docker'" in warning_of(queue)
    queue.worker("--label", "jq.containers=yes")
    advice = "can run its image; start one with 'jq-worker --container-command docker'"
    assert advice in warning_of(queue)
    queue.jq("wait", queue.enqueue("true"))

    assert advice in " ".join(queue.jq("why", 1).stdout.split())
    queue.jq("edit", 2, "--unset", "image")
    queue.jq("wait", 2)
    assert queue.state(1) == "ready"

    queue.work(*engine(docker))
    assert (queue.state(1), len(docker.runs)) == ("succeeded", 1)


def test_a_pool_takes_it_only_with_a_container_command(queue, docker):
    queue.jq("pool", "add", "plain", "--provider", "local")
    queue.jq("pool", "add", "boxes", "--provider", "local", *engine(docker))
    run_pools(queue)

    warning = warning_of(queue, "--pool", "plain")
    queue.jq("wait", queue.enqueue(*IMAGE, "--pool", "boxes", "true"))

    assert "the pool has no --container-command" in warning
    assert (queue.state(1), len(docker.runs)) == ("ready", 1)


def test_a_trainer_under_a_wrapper_gets_one_sigterm_and_its_grace(queue, docker, project):
    (project / "train.sh").write_text(
        f"""trap 'echo term >> signals' TERM
        echo up > started
        until [ -e signals ]; do sleep 0.05; done
        {until_exists("may-end")}
        echo saved >> signals"""
    )
    task = queue.shell("sh train.sh; echo never", *IMAGE, cwd=project)
    queue.worker(*engine(docker))
    queue.await_file("project/started")

    queue.start("jq", "cancel", task)
    queue.await_file("project/signals")
    (project / "may-end").touch()

    queue.await_state(task, "cancelled")
    assert (project / "signals").read_text() == "term\nsaved\n"
    assert docker.containers() == []


def test_a_container_that_ignores_sigterm_is_removed_after_its_grace(queue, docker, project):
    script = "trap '' TERM; echo up > started; sleep 600"
    task = queue.shell(script, *IMAGE, "--grace", "100ms", cwd=project)
    queue.worker(*engine(docker))
    queue.await_file("project/started")

    queue.jq("cancel", task)

    queue.await_state(task, "cancelled")
    (container,) = docker.processes.values()
    wait_until(lambda: container.poll() is not None, "the container has gone")


def test_silent_work_in_a_container_is_no_stall(queue, docker):
    task = queue.shell("timeout 5 sh -c 'while :; do :; done'; true", *IMAGE, "--stall", "2s")

    queue.work(*engine(docker))

    assert queue.outcomes(task) == ["succeeded"]


def test_its_gpus_are_numbered_as_the_container_sees_them(queue, docker):
    task = queue.shell("echo $CUDA_VISIBLE_DEVICES", *IMAGE, "--gpus", 2)

    queue.work(*engine(docker, "--shm-size", "8g"), "--devices", "4,5")

    assert queue.log(task) == "0,1\n"
    assert [(run.gpus, run.ipc) for run in docker.runs] == [('"device=4,5"', None)]


def test_each_rank_has_a_container_and_the_variables_of_torchrun(queue, docker):
    script = "echo $RANK $WORLD_SIZE $LOCAL_RANK $CUDA_VISIBLE_DEVICES ${MASTER_PORT:+port}"
    task = queue.shell(script, *IMAGE, "--ranks", 2, "--gpus", 1)

    alone = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
    queue.run(*alone, "jq-worker", "--until-idle", "--cpus", 2, "--devices", "4,5", *engine(docker))

    logs = [queue.jq("logs", task, "--rank", rank).stdout for rank in (0, 1)]
    assert logs == ["0 2 0 0,1 port\n", "1 2 1 0,1 port\n"]
    assert [(run.gpus, run.pid) for run in docker.runs] == [('"device=4,5"', "host")] * 2


@pytest.mark.parametrize(("security", "user"), [("", "1000:1000"), ("name=rootless", "0:0")])
def test_it_runs_as_whoever_makes_its_files_the_users(queue, docker, security, user):
    queue.enqueue(*IMAGE, "true")

    worker = ["jq-worker", "--until-idle", *engine(docker)]
    queue.run(*AS_ORDINARY_USER, *worker, env={"DOCKER_SECURITY": security})

    assert [run.user for run in docker.runs] == [user]


def test_the_image_follows_edits_copies_grids_and_files(queue):
    queue.jq("enqueue", "--grid", "v=1,2", "--image", "torch:{v}", "true")
    queue.jq("edit", 1, "--command", '["false"]')
    queue.jq("edit", 2, "--image", "other")
    queue.jq("enqueue", "--like", 1, "--", "ls")
    queue.jq("enqueue", "--like", 1, "--unset", "image")
    queue.jq("enqueue", "--from", "-", input='{"command": ["true"], "image": "read"}')

    rows = queue.sql("select image, labels from tasks order by id")
    assert [row["image"] for row in rows] == ["torch:1", "other", "torch:1", None, "read"]
    assert [row["labels"] == "{}" for row in rows] == [False, False, False, True, False]
    assert "image other" in " ".join(queue.jq("show", 2).stdout.split())
    assert "image (it was torch:2)" in queue.jq("events").stdout


def test_what_cannot_run_in_an_image_is_refused(queue):
    assert "is no image" in queue.jq("enqueue", "--image=--privileged", "true", code=2).stderr
    assert "is built in" in queue.jq("enqueue", *IMAGE, "--job", "workflow", code=2).stderr


def test_children_have_their_parents_image_unless_they_name_one(queue, docker):
    spawn = json.dumps({"spawn": [{"command": ["true"]}, {"command": ["true"], "image": "other"}]})
    queue.shell(f"[ $JQ_ATTEMPT = 2 ] || echo '{spawn}' >> $JQ_EVENTS", "--image", "parents")

    queue.work(*engine(docker), "--cpus", 1)

    assert [run.image for run in docker.runs] == ["parents", "parents", "other", "parents"]


def test_a_sweeps_trials_run_in_the_image_and_the_sweep_does_not(queue, docker):
    report = """echo '{"metrics": {"loss": {x}}}' >> $JQ_EVENTS"""
    search = ["--goal", "loss:min", "--trials", 2, "--parallel", 1, "--space", "x=int(1,9)"]
    sweep = int(queue.jq("sweep", *search, "--image", "typo", "--", "sh", "-c", report).stdout)
    queue.work()  # The first trial is left waiting.
    queue.jq("edit", sweep, "--image", "right")

    queue.work(*engine(docker))

    assert queue.state(sweep) == "succeeded"
    assert [run.image for run in docker.runs] == ["right", "right"]


def test_a_python_function_runs_in_the_image(queue, docker, project):
    queue.worker(*engine_with_python(docker))
    script = """
        import os, jobq

        @jobq.task()
        def where(n):
            return n + 1, os.path.exists("/.jobq/start")

        print(where.options(image="python").submit(where.submit(1).result()[0]).result())
    """

    assert queue.python(script, name=project / "script.py", cwd=project) == "(3, True)\n"


def test_a_shell_opens_in_the_image(queue, docker):
    queue.worker(*engine(docker))

    with Terminal(queue, "jq", "shell", *IMAGE) as shell:
        shell.await_text(r"[$#] \Z")
        shell.type("echo task $JQ_TASK $(ls /.jobq); exit 3\n")
        shell.await_text("task 1 python start")
        shell.finish()

    assert shell.process.returncode == 3


def test_apptainer_is_given_the_image_the_gpus_and_the_folder(queue, project):
    program = queue.folder / "apptainer"
    program.write_text('#!/bin/sh\necho "$@"\n')
    program.chmod(0o755)
    task = queue.enqueue(*IMAGE, "--gpus", 1, "true", cwd=project)

    queue.work("--container-command", program, "--devices", "4")

    words = queue.log(task)
    assert words.startswith("--silent exec --cleanenv")
    assert f"source={project},destination={project} " in words
    assert words.endswith(" --nv docker://example/torch:2 /bin/sh /.jobq/start\n")
