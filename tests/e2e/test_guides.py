"""Each page of the manual is followed from its first command to its last."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from clouds import Runpod, Vast, needs_containers
from harness import TORCH
from manual import PAGES, Reader, blocks
from newcomer import BWRAP, needs_dev
from slurm import Slurm, why_no_slurm
from sshd import joint_config
from stand_in_gpus import RTX, driver_says
from training_harness import needs_jq_job, write_csv, write_images
from user_systemd import UserSystemd

NOT_FOLLOWED = {
    "docs/guide/watching.md": "they need a browser or a running task; test_notify.py runs the rest",
    "docs/internals/building.md": "tests/tools and test_install.py run these",
    "docs/internals/faults.md": "they run the tests themselves, or need a GPU",
    "docs/reference/installation.md": "test_dist.py and test_wheel.py run these",
    "docs/reference/monitoring.md": "they need a dashboard's token",
    "docs/reference/performance.md": "tests/bench runs these",
    "docs/reference/plugins.md": "test_hydra.py runs such a sweep",
    "docs/reference/steps.md": "they need docker and object storage",
}
followed = set()

needs_shell = pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 shell")


def follows(page):
    followed.add(page)
    return pytest.mark.parametrize("page", [page])


def test_no_page_with_commands_is_forgotten():
    assert {page for page in PAGES if blocks(page)} == {*followed, *NOT_FOLLOWED}


@pytest.fixture
def reader(queue):
    """Has four GPUs, and a few images of noise under the names of the public data sets."""
    reader = Reader(queue)
    driver_says(queue, *[RTX] * 4)
    queue.env["JQ_DATA_PATH"] = str(queue.folder)
    for name in ("fashion-mnist", "mnist"):
        write_images(queue.folder / name, train=230)
    yield reader
    reader.close()


@pytest.fixture
def lab(reader, make_sshd):
    """gpu1, gpu2 and workstation are the only hosts that `ssh` knows, and it reaches no other."""
    queue = reader.queue
    shared = {name: queue.env[name] for name in ("LD_LIBRARY_PATH", "NVML_STAND_IN")}
    shared["PATH"] = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    shared["JQ_LOCK_DIR"] = queue.env["JQ_LOCK_DIR"]
    hosts = {
        name: make_sshd(name, environment={**shared, "CUDA_VISIBLE_DEVICES": devices})
        for name, devices in {"gpu1": "0,1", "gpu2": "2,3", "workstation": ""}.items()
    }
    config = joint_config(queue.folder / "ssh_config", hosts.values())
    config.write_text(f"{config.read_text()}Host * !{' !'.join(hosts)}\n  ProxyCommand false\n")
    # ssh reads the real home folder, whatever HOME says.
    reader.provide("ssh", f"exec {shutil.which('ssh')} -F '{config}' \"$@\"")
    return hosts


def use_queue_of(queue, host):
    queue.path = host.home / ".local/state/jobq/queue.db"
    queue.env["JQ_QUEUE"] = host.url()


@needs_shell
@follows("README.md")
def test_the_readme(page, reader, lab):
    reader.write("photos/cat.jpg", "")
    reader.write(
        "train.py",
        "import os, sys, jobq\n"
        "with open('model.pt', 'w'): pass\n"
        "jobq.result({'seen': sys.argv[2] if sys.argv[2:] else os.listdir(sys.argv[1])})\n",
    )

    printed = reader.follow(page, without=["./dev", "pip install"])

    *_, ranks = reader.await_success()
    assert "\nmodel.pt\n" in printed
    assert '2|succeeded|{"seen":"0.01"}' in printed
    assert (ranks["ranks"], json.loads(ranks["result"])) == (4, {"seen": ["cat.jpg"]})


@follows("docs/reference/sweeps.md")
def test_sweeps(page, reader):
    reader.write(
        "train.py",
        "import sys, jobq\n"
        "with open('model.pt', 'w') as model: print(sys.argv[2], file=model)\n"
        "for step in 1, 2, 3: jobq.checkpoint('model.pt', step, {'loss': float(sys.argv[2])})\n",
    )

    printed = reader.follow(page)
    reader.queue.work()

    assert "/checkpoints/" in printed
    assert reader.queue.state(1) == "succeeded"
    assert reader.queue.column("select count(*) from tasks where parent = 1") == [16]


@follows("docs/guide/first-tasks.md")
def test_first_tasks(page, reader):
    reader.write(
        "train.py",
        "import sys, jobq\n"
        "lr = float(sys.argv[2]) if sys.argv[1:] else 1\n"
        "with open('model.pt', 'w') as model: print(lr, file=model)\n"
        "jobq.checkpoint('model.pt')\n"
        "jobq.result({'accuracy': 1 - lr})\n",
    )

    printed = reader.follow(page)

    assert len(reader.await_success()) == 4
    assert "notes.txt" in printed
    assert (reader.project / "model.pt").read_text() == "0.01\n"


@needs_dev
@follows("docs/guide/your-script.md")
def test_a_pytorch_script_reports_and_resumes(page, reader):
    reader.write("train.py", blocks(page, "python")[0])

    printed = reader.follow(page, only=[0])
    reader.queue.jq("retry", 1)
    reader.queue.work()

    [task] = reader.await_success()
    weight = json.loads(task["result"])["weight"]
    assert weight == float(printed.split()[-1]) == pytest.approx(3, abs=0.01)
    assert reader.queue.column("select distinct attempt from checkpoints") == [1]


@follows("docs/reference/backups.md")
def test_a_backup(page, reader):
    reader.follow(page)

    assert reader.queue.column("select state from tasks") == ["held"]
    assert reader.queue.column("select kind from events") == ["restored"]


@follows("docs/guide/gpu-box.md")
def test_a_workstation(page, reader):
    systemd = UserSystemd(reader.queue)
    try:
        systemd.await_ready()
        printed = reader.follow(page, without=["jq shell", "journalctl"])
    finally:
        systemd.close()

    assert "RTX 4090" in printed
    assert reader.await_success()[0]["gpus"] == 1
    assert reader.queue.column("select state from workers") == ["stopped", "stopped"]


@follows("docs/reference/pools.md")
def test_a_local_pool(page, reader):
    reader.follow(page)

    reader.await_success()
    assert reader.queue.column("select state from machines") == ["destroyed"]


@follows("docs/guide/ssh-hosts.md")
def test_lab_boxes(page, reader, lab):
    no_index = {"-m venv": "-m venv --without-pip", "pip install torch": "true"}
    reader.follow(page, only=[0, 1], swap=no_index)

    where = reader.queue.jq("run", "--pool", "lab", "--", "sh", "-c", "command -v python").stdout
    assert where == f"{lab['gpu1'].home}/venv/bin/python\n"
    assert len(reader.await_success()) == 2


@follows("docs/guide/ssh-hosts.md")
def test_a_worker_that_dials_in(page, reader, lab):
    use_queue_of(reader.queue, lab["workstation"])
    reader.queue.enqueue("true")

    reader.follow(page, only=[2], swap={"jq-worker": "jq-worker --until-idle"})

    reader.await_success()


@follows("docs/guide/ssh-hosts.md")
def test_a_queue_on_another_host(page, reader, lab):
    use_queue_of(reader.queue, lab["workstation"])
    reader.queue.jq("init")
    reader.queue.worker("--queue", reader.queue.path)

    reader.follow(page, only=[3])

    reader.await_success()


@follows("docs/guide/slurm.md")
def test_slurm(page, reader):
    if reason := why_no_slurm():
        pytest.skip(reason)
    queue = reader.queue
    driver = " ".join(f"{name}={queue.env[name]}" for name in ("LD_LIBRARY_PATH", "NVML_STAND_IN"))
    ours = {"--partition gpu": "--partition main", "a100": "4090", "32G": "8G"}
    ours[". /etc/profile; module load cuda"] = f"export {driver}"
    with Slurm(queue.folder / "slurm") as slurm:
        queue.env["SLURM_CONF"] = slurm.env["SLURM_CONF"]

        reader.follow(page, swap=ours)

        reader.await_success()
        assert slurm.jobs("%a %l") == ["physics 4:00:00"]


@needs_containers
@needs_jq_job
@follows("docs/guide/renting.md")
def test_rented_gpus(page, reader):
    queue = reader.queue
    with Vast(queue.folder / "vast") as vast, Runpod(queue.folder / "runpod") as runpod:
        queue.env |= vast.env | runpod.env
        for cloud in (vast, runpod):
            cloud.installed += [TORCH.parent, sys.base_prefix]
        ours = {"python train.py": f"{sys.executable} train.py", "fashion-mnist": "line"}
        ours["--dedicated"] = f"--dedicated --setup 'export JQ_LIBTORCH={TORCH}'"
        ours["--gpus 1 --job"] = "--job"  # CUDA does not know the stand-in's GPUs.

        reader.follow(page, without=["export VAST_API_KEY"], swap=ours)

        assert len(reader.await_success()) == 3
        assert [len(cloud.rented) for cloud in (vast, runpod)] == [1, 2]
        assert vast.machines() == runpod.machines() == []


@follows("docs/reference/tasks.md")
def test_your_own_job(page, reader):
    reader.write("count.py", blocks(page, "python")[0])

    # test_install.py builds the example in C++.
    printed = reader.follow(page, only=[0, 1], swap={"lr=0.02": "lr=0.02 --param steps=10"})
    reader.queue.work()

    assert printed.startswith("5050\n")
    assert json.loads(reader.await_success()[1]["params"])["lr"] == 0.02


@needs_jq_job
@follows("docs/reference/enqueue.md")
def test_adding_tasks(page, reader):
    reader.write("tune.py", (reader.project / "train.py").read_text())
    reader.write("train", "#!/bin/sh\n")
    reader.provide("nvidia-smi", 'echo "GPU $CUDA_VISIBLE_DEVICES"')
    reader.queue.worker()

    # CUDA does not know the stand-in's GPUs.
    printed = reader.follow(page, swap={"epochs=3 --gpus 1": "epochs=3"})

    assert "\nGPU " in printed
    assert len(reader.await_success()) == 13


@needs_jq_job
@follows("docs/reference/training.md")
def test_training(page, reader):
    too_large = ["jq enqueue --job train --ranks 8", "jq enqueue --job train --cpus 4"]
    reader.follow(page, without=["sudo", "cmake", *too_large])
    reader.queue.work("--cpus", 2)

    reader.await_success()
    assert (reader.project / "fit/model.pt").exists()


@needs_jq_job
@follows("docs/reference/data.md")
def test_a_table(page, reader):
    flowers = [(size, "setosa" if size < 5 else "virginica") for size in range(10)]
    write_csv(reader.project / "iris.csv", [("petal", "species"), *flowers])

    reader.follow(page)
    reader.queue.work()

    assert "accuracy" in json.loads(reader.await_success()[0]["result"])


@needs_dev
@follows("docs/guide/your-script.md")
def test_many_ranks(page, reader):
    # PyTorch listens on every address that there is.
    alone = [BWRAP, "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]
    reader.queue.start(*alone, "jq-worker", "--cpus", 2)

    printed = reader.follow(page, only=[1], swap={"--ranks 4": "--ranks 2"})

    assert "rank 1 of 2" in printed
    reader.await_success()


@needs_jq_job
@follows("docs/reference/fedavg.md")
def test_federated_averaging(page, reader):
    fewer = {"rounds=700": "rounds=2", "clients=3 --param rounds=5": "clients=1 --param rounds=1"}

    reader.follow(page, only=[0, -1], swap=fewer)  # The others need MNIST, and several sites.
    reader.queue.work()

    assert [json.loads(run["result"])["rounds"] for run in reader.await_success()] == [2, 1]


@follows("docs/reference/workflows.md")
def test_a_workflow(page, reader):
    reader.write("hello.yaml", blocks(page, "yaml")[0])

    reader.follow(page, only=[0])  # The other needs a file of Onepanel's, and torchvision.

    reader.await_success()
    [cheer] = reader.queue.column("select id from tasks where name = 'cheer'")
    assert reader.queue.log(cheer) == "hooray\n"


@needs_shell
@follows("docs/reference/sql.md")
def test_the_sqlite_shell(page, reader):
    """test_sql_views.py runs the recipes."""
    reader.queue.enqueue("true")

    assert reader.follow(page).splitlines()[-1].split() == ["1", "ready"]


@pytest.mark.parametrize(
    ("page", "last_line"),
    {
        "README.md": "{'loss': 0.2} [{'loss': 0.02}, {'loss': 0.002}]",
        "docs/guide/first-tasks.md": "[0.99, 0.999]",
        "docs/reference/python.md": "0.0",
    }.items(),
)
def test_a_function_runs_as_written(page, last_line, queue):
    assert queue.python(blocks(page, "python")[0]).splitlines()[-1] == last_line
