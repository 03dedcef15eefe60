"""Any legal path works for the queue, the storage and the installation."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from installing import installer
from newcomer import needs_dev
from pool_harness import LAB, add_lab, run_pools
from training_harness import needs_jq_job
from user_systemd import UserSystemd
from web.dashboard import Dashboard

pytestmark = [needs_dev, needs_jq_job]

NAMES = {
    "shell": "-a b 'c' \"d\" $HOME $ORIGIN `e` *;&|#",
    "separators": "a:b,c=d",
    "escapes": "100%25 %h?mode=ro {jq.output} {{x}} \\n\\",
    "control": "a\nb\tc",
    "latin-1": os.fsdecode(b"caf\xe9"),
    "long": "/".join(["x" * 150] * 2),
}

# A task's first attempt saves a checkpoint and fails, and its second reads that.
SHELL_TASK = """
    [ -z "$JQ_CHECKPOINT" ] || exec jq report --result "read=$(cat "$JQ_CHECKPOINT/data")"
    jq report --checkpoint data --step 1 loss=1; exit 1"""
PYTHON_TASK = """if True:
    import jobq
    (earlier,) = jobq.inputs()
    if not jobq.last_checkpoint():
        jobq.checkpoint(earlier["checkpoint"])
        raise SystemExit(1)
    with open(jobq.param("to"), "w") as file:
        file.write((jobq.last_checkpoint() / "data").read_text())"""
WORKFLOW = """
entrypoint: main
templates:
  - name: main
    steps:
      - - {name: make, template: make}
      - - name: show
          template: show
          arguments: {artifacts: [{name: file, from: "{{steps.make.outputs.artifacts.file}}"}]}
  - name: make
    container: {command: [sh, -c, "echo made > /work/file"]}
    outputs: {artifacts: [{name: file, path: /work/file}]}
  - name: show
    inputs: {artifacts: [{name: file, path: /work/in}]}
    container:
      command: [sh, -c, "jq report --result read=$(cat /work/in); python3 -c 'import jobq'"]
"""


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installation")
    installer("install", prefix)
    yield prefix
    shutil.rmtree(prefix)


@pytest.fixture(params=NAMES)
def folder(request, queue, large_folder, installation):
    """Holds the queue, its storage and the installation that `queue` uses."""
    name = Path(NAMES[request.param])
    folder = large_folder / name
    shutil.copytree(installation, folder, symlinks=True, copy_function=os.link)
    # PATH cannot hold a colon, so a user would link the programs too.
    (queue.folder / "bin").symlink_to(folder / "bin")
    queue.path = folder / "queue.db"
    queue.env["PATH"] = f"{queue.folder / 'bin'}:{Path(sys.executable).parent}:/usr/bin:/bin"
    queue.env["JQ_QUEUE"] = str(queue.path)
    queue.jq("init", f"--storage={name / 'storage'}", cwd=large_folder, text=False)
    yield folder
    queue.close()


def output_folder(queue, task):
    return Path(os.fsdecode(queue.jq("output", task, text=False).stdout[:-1]))


def add_tasks(queue, *options):
    (queue.folder / "project").mkdir()
    (queue.folder / "project/data").write_text("hello")
    options = (*options, "--retries", 1, "--backoff", "0s")
    first = queue.shell(SHELL_TASK, *options, "--upload", "project")
    options = (*options, "--after", first, "--param", "to={jq.output}/copy")
    queue.enqueue(*options, "--", sys.executable, "-c", PYTHON_TASK)


def check_tasks(queue, folder):
    assert (
        queue.sql("select state, error from tasks") == [{"state": "succeeded", "error": None}] * 2
    )
    assert json.loads(queue.column("select result from tasks")[0]) == {"read": "hello"}
    assert output_folder(queue, 2).is_relative_to(folder / "storage")
    assert (output_folder(queue, 2) / "copy").read_text() == "hello"


def test_tasks_run_and_can_be_looked_at_and_restored(queue, folder):
    add_tasks(queue)
    queue.work(text=False)
    check_tasks(queue, folder)

    dashboard = Dashboard(queue)
    assert "succeeded" in dashboard.get("/tasks/2")
    dashboard.process.kill()
    dashboard.process.wait()

    queue.jq("backup", folder / "backup.db", text=False)
    queue.enqueue("true")
    queue.jq("restore", "--force", folder / "backup.db", text=False)
    check_tasks(queue, folder)


def test_tasks_run_in_a_pool(queue, folder, sshd):
    add_lab(queue, sshd.config, [sshd.name])
    add_tasks(queue, *LAB)
    run_pools(queue)

    queue.jq("wait", 2, text=False)
    check_tasks(queue, folder)


def test_tasks_run_under_systemd(queue, folder):
    systemd = UserSystemd(queue)
    try:
        systemd.await_ready()
        queue.jq("service", "install", text=False)
        add_tasks(queue)
        queue.jq("wait", 2, text=False)
    finally:
        systemd.close()
    check_tasks(queue, folder)


@pytest.mark.usefixtures("folder")
def test_a_workflow_passes_files(queue):
    (queue.folder / "w.yaml").write_text(WORKFLOW)
    queue.jq("submit", "w.yaml")
    queue.work(text=False)

    assert queue.sql("select name, error from tasks where state <> 'succeeded'") == []
    assert '"read":"made"' in queue.column("select result from tasks where name like '%show'")[0]


@pytest.mark.usefixtures("folder")
def test_the_built_in_jobs_run(queue):
    train = queue.enqueue("--job", "train", "--param", "data=line", "--param", "steps=1")
    queue.enqueue("--job", "evaluate", "--after", train)
    queue.work(text=False)

    assert (
        queue.sql("select state, error from tasks") == [{"state": "succeeded", "error": None}] * 2
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_installer_takes_the_path(queue, large_folder, name):
    installer("install", large_folder / NAMES[name])

    assert queue.run(large_folder / NAMES[name] / "bin/jobq", "enqueue", "true").stdout == "1\n"


def test_a_path_that_is_too_long_for_sqlite_is_refused_with_the_limit(queue):
    path = queue.folder.joinpath(*["x" * 200] * 3, "queue.db")

    assert "at most 470 bytes" in queue.jq("list", "--queue", path, code=2).stderr
