"""The launcher for Hydra."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from clouds import CLOUDS, needs_containers
from clouds.renter import Renter
from harness import DEADLINE, WITH_CLIENT, wait_until
from plugins_harness import PYTHON, run_far_lab

SUITES = """
import pytest
from hydra.test_utils import launcher_common_tests as common

@pytest.mark.parametrize("launcher_name, overrides", [("jobq", [])])
class TestLauncher(common.LauncherTestSuite):
    pass

@pytest.mark.parametrize("launcher_name, overrides", [("jobq", ["hydra.sweeper.max_batch_size=2"])])
class TestBatches(common.BatchedSweeperTestSuite):
    pass

@pytest.mark.parametrize("task_launcher_cfg, extra_flags", [({}, ["-m", "hydra/launcher=jobq"])])
class TestIntegration(common.IntegrationTestSuite):
    pass
"""

APP = """
import os, socket, time
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig

import jobq

class Layer:
    pass

@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(cfg):
    out = Path(HydraConfig.get().runtime.output_dir)
    words = Path(hydra.utils.to_absolute_path("conf/words.txt")).read_text()
    (out / "said").write_text(f"{words} {cfg.model.depth} on {socket.gethostname()}")
    assert hydra.utils.instantiate({"_target_": "__main__.Layer"}).__class__ is Layer
    if cfg.links:
        (out / "latest").symlink_to("said")
        (out / "outside").symlink_to(cfg.links)
        (out / "up").symlink_to("..")
        (out / "old").mkdir()
        (out / "old" / "precious").write_text("overwritten")
    if cfg.lr < 0:
        raise ValueError(f"bad lr {cfg.lr}")
    jobq.report({"started": 1}, 1)
    time.sleep(cfg.sleep)
    return {"loss": cfg.lr * cfg.model.depth}

main()
"""

FILES = {
    "app.py": APP,
    "conf/config.yaml": "defaults: [_self_, model: small]\nlr: 1\nsleep: 0\nlinks: null\n",
    "conf/model/small.yaml": "depth: 2\n",
    "conf/model/large.yaml": "depth: 8\n",
    "conf/words.txt": "depth",
}


@pytest.fixture
def app(queue):
    """The words that start a sweep in the folder `project`, with its runs in `project/runs`."""
    for name, text in FILES.items():
        path = queue.folder / "project" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    # What git tracks goes along to other hosts. The configs need not be among it.
    queue.run("sh", "-c", "cd project && git init -q && git add conf/words.txt")
    queue.env |= WITH_CLIENT
    python = ["env", "-C", "project", sys.executable]
    return [*python, "app.py", "-m", "hydra/launcher=jobq", "hydra.sweep.dir=runs"]


def test_it_passes_hydras_own_suites(queue):
    (queue.folder / "test_suites.py").write_text(SUITES)
    pytest_alone = [sys.executable, "-m", "pytest", "-q", "--basetemp", "temp", "test_suites.py"]

    printed = queue.run(*pytest_alone, env=WITH_CLIENT, timeout=600).stdout

    assert "21 passed" in printed
    assert set(queue.column("select state from tasks")) == {"succeeded"}


def test_runs_are_tasks_with_their_overrides_and_options_and_a_failure_fails(queue, app):
    options = ["hydra.launcher.priority=${model.depth}", "hydra.launcher.tags.who=ada"]
    by_id = "hydra.sweep.subdir=task-${hydra.job.id}"

    done = queue.run(*app, "model=small,large", "lr=0.5,-1", "+of=[1,2]", *options, by_id, code=1)

    assert "ValueError: bad lr -1" in done.stderr
    (group,) = queue.column("select distinct group_name from tasks where name = 'app'")
    assert f"#3 (task 4 in {group}) : model=large lr=-1" in done.stdout
    rows = queue.json("table", "--group", group, "--tag", "who=ada")
    assert [(row["state"], row["model"], row["lr"], row.get("loss")) for row in rows] == [
        ("succeeded", "small", 0.5, 1),
        ("failed", "small", -1, None),
        ("succeeded", "large", 0.5, 4),
        ("failed", "large", -1, None),
    ]
    assert rows[0]["of"] == "[1,2]"
    assert queue.column("select priority from tasks order by id") == [2, 2, 8, 8]
    assert (queue.folder / "project/runs/task-4/said").read_text().startswith("depth 8")
    assert not (Path(queue.task(4)["output"]) / "run").exists(), "it wrote in place"

    refusal = queue.run(*app, "lr=1,2", "hydra.launcher.gpu=1", code=1).stderr
    assert "did you mean 'gpus'" in refusal
    assert queue.column("select count(*) from tasks") == [4]


def test_ctrl_c_cancels_the_runs(queue, app):
    words = ["lr=1,2,3", "sleep=600", "hydra.launcher.limit=1"]
    sweep = queue.start(*app, *words, stdout=subprocess.PIPE, text=True)
    assert any("#2" in line for line in sweep.stdout)
    wait_until(lambda: queue.sql("select 1 from metrics where name = 'started'"), "one runs")

    sweep.send_signal(signal.SIGINT)

    assert sweep.wait(DEADLINE) != 0
    queue.await_state(1, "cancelled")
    assert [queue.outcomes(task) for task in (1, 2, 3)] == [["cancelled"], [], []]
    assert set(queue.column("select state from tasks")) == {"cancelled"}


def test_outputs_come_home_from_a_host_without_the_folder(queue, network, app):
    run_far_lab(queue, network, "gpu1")

    done = queue.run(*app, "model=large", "lr=1,-1", "hydra.launcher.pool=lab", code=1)

    assert "ValueError: bad lr -1" in done.stderr
    assert queue.column("select state from tasks order by id") == ["succeeded", "failed"]
    for run in (queue.folder / "project/runs/0", queue.folder / "project/runs/1"):
        assert (run / "said").read_text() == "depth 8 on gpu1"
        assert "depth: 8" in (run / ".hydra/config.yaml").read_text()
        assert (run / "app.log").exists()

    queue.jq("edit", 2, "--pool", "default")
    queue.jq("retry", 2)
    queue.work(env=PYTHON)
    assert (run / "said").read_text() == f"depth 8 on {socket.gethostname()}"
    assert not (Path(queue.task(2)["output"]) / "run").exists()


@needs_containers
def test_a_rented_machine_writes_only_into_its_runs_folder(queue, app):
    mine, run = queue.folder / "mine", queue.folder / "project/runs/0"
    mine.mkdir()
    (mine / "precious").write_text("mine")
    run.mkdir(parents=True)
    (run / "old").symlink_to(mine)
    with CLOUDS["runpod"](queue.folder / "runpod") as cloud:
        cloud.installed += [sys.base_prefix, *PYTHON["PYTHONPATH"].split(":")]
        renter = Renter(queue, cloud)
        renter.add("--setup", "export " + " ".join(f"{k}='{v}'" for k, v in PYTHON.items()))
        renter.start()

        queue.run(*app, "lr=3", f"links={mine}", "hydra.launcher.pool=p")
        queue.close()

    assert queue.jq("result", 1, "loss").stdout == "6\n"
    assert (run / "latest").read_text().startswith("depth 2 on box-")
    assert {path.name for path in run.iterdir()} == {".hydra", "app.log", "latest", "old", "said"}
    assert (mine / "precious").read_text() == "mine"
    assert (run / "old/precious").read_text() == "overwritten"
