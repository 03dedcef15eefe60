"""The folder of `./dev gpu-check`, with the CPU in place of a GPU."""

import sys
from pathlib import Path

import pytest
from harness import TORCH
from installing import installer
from newcomer import Newcomer, needs_dev
from training_harness import needs_jq_job

pytestmark = [needs_dev, needs_jq_job]


@pytest.fixture
def host(large_folder):
    """It has the folder, a Python with PyTorch, and no network."""
    folder = large_folder / "check"
    installer("gpu-check", folder)
    assert sum(path.lstat().st_size for path in folder.rglob("*")) < 50_000_000
    places = {folder: "/check", Path(sys.prefix): "/python", TORCH.parent: "/packages"}
    mounts = [word for pair in places.items() for word in ("--ro-bind", *pair)]
    host = Newcomer(large_folder / "home", mounts)
    host.env |= {"PYTHON": "/python/bin/python", "PYTHONPATH": "/packages"}
    return host


def verdicts(printed):
    return [line.split()[0] for line in printed.splitlines() if line.startswith(("ok", "sk", "FA"))]


@pytest.mark.slow
def test_every_check_passes_on_the_cpu(host):
    printed = host.run("/check/run --cpu", timeout=480)

    assert verdicts(printed) == ["skipped"] * 3 + ["ok"] * 12


def test_without_a_gpu_it_fails(host):
    assert verdicts(host.run("/check/run NVML", code=1)) == ["FAILED"]


def test_it_does_not_pack_into_a_folder_of_other_files(tmp_path):
    (tmp_path / "bin").mkdir()

    assert "holds other files" in installer("gpu-check", tmp_path, code=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bin"]


def test_it_does_not_take_a_checkout_for_an_earlier_folder_of_its_own(tmp_path):
    (tmp_path / "tools/gpu_check").mkdir(parents=True)
    (tmp_path / "tools/build.sh").touch()

    assert "holds other files" in installer("gpu-check", tmp_path, code=1).stderr
    assert (tmp_path / "tools/build.sh").exists()
