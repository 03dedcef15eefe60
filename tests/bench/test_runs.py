"""The benchmark runs, and checks the work. No test here looks at a time."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from .bench import Bench
from .queues import Spooler
from .training import find_data

TESTS = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("JOBQ_BUILD", TESTS.parent / "build")) / "bin"


def run(folder, *words, programs=BIN):
    options = ["--bin", programs, "--folder", folder, "--quick", "--rounds=1", "--tasks=300"]
    command = [sys.executable, "-m", "bench", *options, *words]
    return subprocess.run(command, cwd=TESTS, capture_output=True, text=True)


def verdicts(done):
    lines = [line for line in done.stdout.splitlines() if line.startswith("| ")]
    return [line.split("|")[-2].strip() for line in lines[1:]]


def judged(folder, row):
    """How many of the row's lines were held to a floor."""
    done = run(folder, row)
    assert (done.returncode, done.stderr) == (0, "")
    assert not list(folder.iterdir())
    return sum(verdict in ("aim met", "floor met", "**missed**") for verdict in verdicts(done))


@pytest.mark.skipif(not Spooler.installed(), reason="needs task-spooler")
@pytest.mark.parametrize(
    ("row", "lines"),
    {
        "drain": 1,
        "enqueue": 3,
        "chain": 1,
        "latency": 1,
        "python": 3,
        "bulk": 4,
        "scale": 12,
        "idle": 2,
    }.items(),
)
def test_a_row_about_the_queue_is_measured_and_leaves_nothing(tmp_path, row, lines):
    assert judged(tmp_path, row) == lines


@pytest.mark.parametrize(
    ("row", "lines"), {"sweep-quality": 3, "sweep-slots": 4, "sweep-suggest": 1}.items()
)
def test_a_row_about_sweeps_is_measured(tmp_path, row, lines):
    assert judged(tmp_path, row) == lines


@pytest.mark.skipif(os.getuid() != 0, reason="needs root")
def test_the_row_about_data_sets_is_measured(tmp_path):
    assert judged(tmp_path, "data") == 1


@pytest.mark.slow
@pytest.mark.skipif(not find_data(), reason="needs dataset-fashion-mnist")
@pytest.mark.parametrize("row", ["start", "preload", "cnn", "models", "fedavg", "sweep-mlp"])
def test_a_row_about_training_is_measured(tmp_path, row):
    assert judged(tmp_path, row)


@pytest.mark.slow
def test_the_row_about_photographs_is_measured(tmp_path):
    assert judged(tmp_path, "photos") == 2


@pytest.fixture
def lazy_build(tmp_path):
    """It has no jq-job, and its worker exits at once, with success."""
    for program in "jq", "jq-keeper":
        (tmp_path / program).symlink_to(BIN / program)
    (tmp_path / "jq-worker").symlink_to("/bin/true")
    return tmp_path


@pytest.mark.parametrize(
    ("row", "problem"), [("drain", "500 tasks should have succeeded"), ("chain", "ended early")]
)
def test_work_that_was_not_done_gives_no_figure(lazy_build, row, problem):
    done = run(lazy_build, row, programs=lazy_build)

    assert (done.returncode, verdicts(done)) == (1, [])
    assert problem in done.stderr


def test_a_row_says_what_it_lacks(lazy_build):
    done = run(lazy_build, "cnn", programs=lazy_build)

    assert verdicts(done) == ["not measured"]
    assert "./dev build jq-job" in done.stdout


def test_the_ways_take_turns_at_going_first(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sync", lambda: None)
    turns = iter(range(6))

    first, second = Bench(BIN, tmp_path, rounds=3).alternate(turns.__next__, turns.__next__)

    assert (first, second) == ([0, 3, 4], [1, 2, 5])
