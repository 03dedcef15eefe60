"""What only the Python client does. test_protocol.py has what all the clients share."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT

SOURCE = ROOT / "jobs/api/python"


@pytest.fixture
def jobq(tmp_path, monkeypatch):
    monkeypatch.setenv("JQ_EVENTS", str(tmp_path / "events"))
    monkeypatch.setenv("JQ_STAGING", str(tmp_path / "staging"))
    spec = importlib.util.spec_from_file_location("jobq", SOURCE / "jobq/__init__.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def events(folder):
    file = folder / "events"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


@pytest.mark.filterwarnings("error::UserWarning")
def test_numpy_and_torch_values_are_written_as_plain_ones(jobq, tmp_path):
    import torch

    loss = torch.tensor([0.5], requires_grad=True)
    half = torch.tensor(1.5, dtype=torch.bfloat16)

    jobq.report({"loss": loss, "half": half, "lr": np.float32(0.25)}, step=np.int64(3))
    jobq.result({"hits": torch.tensor([1, 2]), "ok": np.bool_(True), "file": Path("a/b")})

    assert events(tmp_path) == [
        {"metrics": {"loss": 0.5, "half": 1.5, "lr": 0.25}, "step": 3},
        {"result": {"hits": [1, 2], "ok": True, "file": "a/b"}},
    ]


@pytest.mark.parametrize("value", ["0.5", None, [1], np.zeros(2)])
def test_a_metric_that_is_not_one_number_is_named(jobq, tmp_path, value):
    with pytest.raises(TypeError, match="metric 'loss' must be one number"):
        jobq.report({"accuracy": 1, "loss": value})

    assert events(tmp_path) == []


def test_a_failed_save_leaves_nothing(jobq, tmp_path):
    def write(folder):
        (folder / "half").write_text("of a model")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        jobq.checkpoint_with(write)

    assert events(tmp_path) == []
    assert list((tmp_path / "staging").iterdir()) == []


def test_a_folder_is_not_copied_into_itself(jobq, tmp_path):
    with pytest.raises(ValueError, match="holds the queue's storage"):
        jobq.checkpoint(tmp_path)


def test_catching_the_stop_leaves_forked_helpers_able_to_end(queue):
    script = """
import multiprocessing, signal, jobq
jobq.catch_stop()
fork = multiprocessing.get_context("fork")
started = fork.Event()
helper = fork.Process(target=lambda: (started.set(), signal.pause()))
helper.start()
started.wait()
helper.terminate()
helper.join()
print(helper.exitcode, jobq.stop_requested())
"""
    env = {"PYTHONPATH": str(SOURCE), "JQ_EVENTS": "events"}

    assert queue.run(sys.executable, "-c", script, env=env).stdout == "-15 False\n"


def test_pip_installs_it_from_its_folder(tmp_path):
    source = shutil.copytree(SOURCE, tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)

    use = [sys.executable, "-S", "-c", "import jobq; print(jobq.param('lr', 0.1))"]
    assert subprocess.check_output(use, env={"PYTHONPATH": tmp_path / "site"}) == b"0.1\n"
    assert {p.name for p in tmp_path.glob("site/*.py")} == {p.name for p in SOURCE.glob("*.py")}


def test_only_a_tasks_own_checkpoint_is_a_resume(queue):
    script = """import jobq
print(jobq.last_checkpoint() is not None, jobq.resumed())
jobq.checkpoint_values({})
raise SystemExit(not jobq.resumed())"""
    command = ("--retries=1", "--backoff=0", "--", sys.executable, "-c", script)
    first = queue.enqueue(*command)
    # As if a task that has itself resumed had added it.
    second = queue.enqueue("--from-checkpoint", first, *command, env={"JQ_RESUMED": "1"})

    queue.work()

    def seen(task):
        return [queue.jq("logs", task, "--attempt", attempt).stdout for attempt in (1, 2)]

    assert seen(first) == ["False False\n", "True True\n"]
    assert seen(second) == ["True False\n", "True True\n"]
