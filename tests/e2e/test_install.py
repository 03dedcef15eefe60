"""`cmake --install`, and the example jobs as a user of an installation builds and runs them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN, ROOT, wait_until
from pool_harness import LAB, add_lab, run_pools
from training_harness import needs_jq_job


def install(prefix):
    command = ["cmake", "--install", BIN.parent, "--prefix", prefix]
    return subprocess.run(command, check=True, capture_output=True, text=True)


def build_setting(name):
    lines = (BIN.parent / "CMakeCache.txt").read_text().splitlines()
    return next((line.partition("=")[2] for line in lines if line.startswith(f"{name}:")), "")


def like_this_build(*names):
    toolchain = ["CMAKE_CXX_COMPILER", "CMAKE_CXX_COMPILER_LAUNCHER", "CMAKE_GENERATOR"]
    return [f"-D{name}={build_setting(name)}" for name in [*toolchain, *names]]


@pytest.fixture
def prefix(queue):
    """An installation that has been moved, which `queue` uses in place of the build folder."""
    install(queue.folder / "installed")
    moved = (queue.folder / "installed").rename(queue.folder / "moved")
    queue.env["PATH"] = f"{moved / 'bin'}:{Path(sys.executable).parent}:/usr/bin:/bin"
    return moved


@needs_jq_job
def test_a_moved_installation_runs_a_built_in_job_and_has_its_own_clients(queue, prefix):
    train = queue.enqueue(
        "--job", "train", "--param", "model=linear", "--param", "data=line", "--param", "steps=1"
    )
    clients = queue.shell(
        "realpath $(command -v jq); python -c 'import jobq; print(jobq.__file__)'"
    )

    queue.work()

    assert queue.state(train) == "succeeded", queue.log(train)
    assert queue.log(clients) == f"{prefix}/bin/jobq\n{prefix}/share/jobq/python/jobq/__init__.py\n"


def test_no_program_loads_libraries_from_the_current_folder(queue, prefix):
    (queue.folder / "libc.so.6").write_text("not a library")

    for program in [*BIN.iterdir(), *(prefix / "bin").iterdir()]:
        # The loader lists the libraries and does not run the program.
        queue.run(program, env={"LD_TRACE_LOADED_OBJECTS": "1"})


def test_installing_again_keeps_the_short_name(queue, prefix):
    assert install(prefix).stderr == ""
    assert (prefix / "bin/jq").resolve() == prefix / "bin/jobq"


def test_installing_never_replaces_another_jq(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/jq").write_text("the JSON processor")

    assert "is another program" in install(tmp_path).stderr
    assert (tmp_path / "bin/jq").read_text() == "the JSON processor"


def train_stop_and_resume(queue, job):
    """Shows that a stopped run goes on exactly as a whole one does, and returns its result."""
    endless = queue.enqueue("--job", job, "--param", "steps=1000000000")
    worker = queue.worker()
    wait_until(lambda: queue.sql("select 1 from checkpoints"), "it has saved a checkpoint")
    worker.terminate()
    worker.wait()
    assert queue.outcomes(endless) == ["stopped"]
    queue.jq("cancel", endless)

    [saved] = queue.column("select max(step) from checkpoints")
    steps = f"steps={saved + 500}"
    whole = queue.enqueue("--job", job, "--param", steps)
    resumed = queue.enqueue("--job", job, "--param", steps, "--from-checkpoint", endless)
    queue.work()

    def losses(task):
        query = "select step, value from metrics where task = ? and name = 'loss' order by step"
        return queue.sql(query, task)

    assert losses(resumed) == [point for point in losses(whole) if point["step"] > saved]
    assert queue.task(resumed)["result"] == queue.task(whole)["result"]
    return json.loads(queue.task(resumed)["result"])


def test_the_python_example(queue, prefix):
    queue.env["JQ_JOBS_PATH"] = str(ROOT / "examples/python-job")

    assert train_stop_and_resume(queue, "sine")["worst_error"] < 0.1


@needs_jq_job
def test_the_cpp_example(queue, prefix):
    shutil.copytree(ROOT / "examples/cpp-job", queue.folder / "cpp-job")
    settings = like_this_build("Torch_DIR")
    settings.append(f"-DCMAKE_PREFIX_PATH={prefix};{build_setting('CMAKE_PREFIX_PATH')}")
    queue.run("cmake", "-S", "cpp-job", "-B", "build", *settings)
    # With paths relative to the test's folder, ccache knows the object from the last run.
    queue.run("cmake", "--build", "build", env={"CCACHE_BASEDIR": str(queue.folder)}, timeout=600)
    queue.env["JQ_JOBS_PATH"] = str(queue.folder / "build")

    assert train_stop_and_resume(queue, "spirals")["accuracy"] > 0.95


@needs_jq_job
@pytest.mark.slow
def test_the_jobs_build_alone_against_ones_own_libtorch(queue, prefix, sshd):
    settings = like_this_build("CMAKE_PREFIX_PATH", "Torch_DIR")
    queue.run(
        "cmake",
        "-S",
        ROOT / "jobs",
        "-B",
        "build",
        "-DCMAKE_UNITY_BUILD=ON",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O0",
        "-DJOBQ_NCCL=OFF",
        *settings,
    )
    queue.run(
        "cmake",
        "--build",
        "build",
        "--parallel",
        2,
        env={"CCACHE_BASEDIR": str(queue.folder)},
        timeout=1200,
    )
    queue.run("cp", "-f", "build/bin/jq-job", prefix / "bin")
    train = ("--job", "train", "--param", "data=line", "--param", "steps=5")
    here = queue.enqueue(*train, "--env", "JQ_LIBTORCH=/nowhere")
    there = queue.enqueue(*train, *LAB)
    add_lab(queue, sshd.config, [sshd.name])
    run_pools(queue)

    queue.work()
    queue.jq("wait", there, code=1)

    assert queue.state(here) == "succeeded"
    assert "--send-jobs" in queue.task(there)["error"]


def test_plain_cmake_without_libtorch_leaves_out_only_the_built_in_jobs(queue):
    settings = like_this_build("CMAKE_PREFIX_PATH")
    queue.run(
        "cmake", "-S", ROOT, "-B", "build", "-DCMAKE_DISABLE_FIND_PACKAGE_Torch=ON", *settings
    )

    targets = queue.run("cmake", "--build", "build", "--target", "help").stdout

    assert "jq-worker" in targets
    assert "jq-job" not in targets
