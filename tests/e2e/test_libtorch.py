"""How jq-job finds or fetches LibTorch, with the real uv and pip and an index on loopback."""

import json
import os
import signal
import subprocess

import pytest
from harness import BIN, NOWHERE, wait_until
from torch_index import Index, empty_torch, write_wheel
from training_harness import needs_jq_job

pytestmark = needs_jq_job

TRAIN = ("--job", "train", "--param", "data=line", "--param", "steps=5")


def provide(queue, program, script):
    path = queue.folder / "programs" / program
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def has_gpus(queue, *driver_and_capability):
    rows = [f"{n}, GPU-{n}, {row}" for n, row in enumerate(driver_and_capability)]
    provide(queue, "nvidia-smi", "\n".join(f"echo '{row}'" for row in rows))


def cached(queue):
    folder = queue.folder / "large/cache/libtorch"
    return sorted(path.name for path in folder.glob("2.11.0-*"))


@pytest.fixture
def host(queue, large_folder):
    """The queue's host, with no PyTorch and no GPU."""
    (queue.folder / "programs").mkdir()
    provide(queue, "nvidia-smi", "exit 9")
    queue.env |= {
        "HOME": str(queue.folder),
        "JOBQ_CACHE": str(large_folder / "cache"),
        "PATH": f"{queue.folder}/programs:{BIN}:/usr/bin:/bin",
        "PYTHONPATH": "",
        "JQ_LIBTORCH": "",
    }
    return queue


@pytest.fixture
def index(host):
    folder = host.folder / "wheels"
    write_wheel(folder, "2.11.0", empty_torch("cu130"))
    with Index(folder) as index:
        host.env |= index.env
        yield index


@pytest.fixture
def real_index(host, torch_wheels):
    with Index(torch_wheels) as index:
        host.env |= index.env
        yield index


def give_python_a_torch(host, *build):
    for name, text in empty_torch(*build).items():
        (host.folder / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (host.folder / "site" / name).write_text(text)
    host.env["PYTHONPATH"] = str(host.folder / "site")


def test_it_is_fetched_once(host, index):
    assert json.loads(host.run("jq-job", "check").stdout) == {}
    assert "fetching PyTorch 2.11.0 with uv" in host.run("jq-job", "fetch").stderr

    assert host.run("jq-job", "fetch", env={"UV_DEFAULT_INDEX": NOWHERE}).stderr == ""
    assert cached(host) == ["2.11.0-cu130"]


def test_an_index_in_the_settings_of_pip_is_used_with_pip(host, index):
    del host.env["UV_DEFAULT_INDEX"], host.env["PIP_INDEX_URL"]
    (host.folder / "pip.conf").write_text(f"[global]\nindex-url = {index.url}\n")

    done = host.run("jq-job", "fetch", env={"PIP_CONFIG_FILE": str(host.folder / "pip.conf")})

    assert "with pip" in done.stderr
    assert cached(host) == ["2.11.0-cu130"]


@pytest.mark.parametrize(
    ("torch", "visible", "fetches"),
    [
        (["cpu"], "", False),
        (["cu126"], "0", False),
        (["cpu"], "0", True),
        (["cu130", "2.10.0"], "", True),
        (["rocm7"], "", True),
    ],
)
def test_the_hosts_own_pytorch_serves_if_it_suits(host, index, torch, visible, fetches):
    has_gpus(host, "580.65.06, 8.9")
    give_python_a_torch(host, *torch)

    host.run("jq-job", "fetch", env={"CUDA_VISIBLE_DEVICES": visible})

    assert bool(index.downloads) == fetches


@pytest.mark.parametrize(
    ("gpus", "visible", "build"),
    [
        (["580.65.06, 12.0"], "GPU-0", "cu130"),
        (["570.86.10, 8.9"], "0", "cu128"),
        (["570.86.10, 8.9"], "", "cu128"),
        (["580.65.06, 7.0"], "0", "cu126"),
        (["580.65.06, 6.1", "580.65.06, 8.6"], "GPU-0,GPU-1", "cu126"),
        (["580.65.06, 6.1", "580.65.06, 8.6"], "GPU-1", "cu130"),
    ],
)
def test_the_build_is_one_that_the_driver_supports(host, index, gpus, visible, build):
    has_gpus(host, *gpus)
    if build != "cu130":
        write_wheel(host.folder / "wheels", f"2.11.0+{build}", empty_torch(build))

    host.run("jq-job", "fetch", env={"CUDA_VISIBLE_DEVICES": visible})

    assert cached(host) == [f"2.11.0-{build}"]


@pytest.mark.parametrize(("driver", "build"), [(None, "cpu"), ("535.54.03, 8.0", "cu128")])
def test_with_no_index_of_the_users_uv_is_asked_for_the_build(host, driver, build):
    del host.env["UV_DEFAULT_INDEX"], host.env["PIP_INDEX_URL"]
    provide(host, "python3", "exit 1")
    provide(host, "uv", f'echo "$*" >> {host.folder}/calls; echo --torch-backend; [ $3 = --help ]')
    if driver:
        has_gpus(host, driver)

    host.run("jq-job", "fetch", code=1, env={"JQ_UV": str(host.folder / "programs/uv")})

    calls = (host.folder / "calls").read_text().splitlines()[1:]
    assert calls[0].endswith(f"torch==2.11.0 --torch-backend {build}")
    # Any build serves a CPU, so the usual index is tried next.
    assert len(calls) == (2 if build == "cpu" else 1)


def test_a_driver_that_no_build_supports_is_the_hosts_fault(host, index):
    has_gpus(host, "470.256.02, 7.5")
    task = host.enqueue(*TRAIN, "--gpus", 1)

    host.work("--devices", "0")

    assert (host.state(task), host.outcomes(task), index.downloads) == ("ready", ["lost"], [])
    assert "no build for the driver 470.256.02" in host.task(task)["error"]


def test_a_fetch_that_was_killed_leaves_nothing_that_counts(host, index):
    index.gate.clear()
    first = host.start("jq-job", "fetch", start_new_session=True)
    wait_until(lambda: index.downloads, "it downloads")
    second = host.start("jq-job", "fetch", stderr=subprocess.PIPE, text=True)
    assert "waiting for another process" in second.stderr.readline()

    os.killpg(first.pid, signal.SIGKILL)
    assert cached(host) == []
    index.gate.set()

    assert second.wait() == 0
    assert sorted(os.listdir(host.folder / "large/cache/libtorch")) == ["2.11.0-cu130", "lock"]


def test_tasks_share_a_fetch_which_counts_against_none_of_their_limits(host, real_index):
    real_index.gate.clear()
    limits = ("--timeout", "8s", "--env", "JQ_RANK_PATIENCE=1s")
    tasks = [host.enqueue(*TRAIN, *limits), host.enqueue(*TRAIN, *limits, "--ranks", 2)]
    host.worker("--cpus", 3)

    def logs():
        return host.log(tasks[0]) + "".join(
            host.jq("logs", tasks[1], "--rank", rank).stdout for rank in (0, 1)
        )

    wait_until(lambda: real_index.downloads, "it downloads")
    wait_until(lambda: "MB after 10 s" in logs(), "it shows its progress")
    real_index.gate.set()
    host.jq("wait", *tasks)

    assert set(host.column("select outcome from attempts")) == {"succeeded"}
    assert (logs().count("fetched PyTorch"), logs().count("waiting for another")) == (1, 2)
    assert '"loss"' in host.log(tasks[0])


@pytest.mark.parametrize("how", ["cancel", "stop", "kill"])
def test_a_task_can_be_ended_while_it_fetches(host, index, how):
    index.gate.clear()
    task = host.enqueue(*TRAIN)
    worker = host.worker()
    wait_until(lambda: index.downloads, "it downloads")

    if how == "cancel":
        host.jq("cancel", task)
    elif how == "stop":
        worker.terminate()
    else:
        worker.kill()
        host.worker("--pool", "another")

    outcome = {"cancel": "cancelled", "stop": "stopped", "kill": "lost"}[how]
    wait_until(lambda: host.outcomes(task) == [outcome], f"it is {outcome}")


def test_a_failed_fetch_names_its_cause_and_costs_no_retry(host):
    task = host.enqueue(*TRAIN, "--env", "UV_HTTP_RETRIES=0")
    host.worker()

    wait_until(lambda: host.outcomes(task) == ["lost"], "it is lost")

    assert host.state(task) == "ready"
    for words in ("cannot fetch PyTorch 2.11.0", NOWHERE, "--send-jobs"):
        assert words in host.task(task)["error"]


def test_a_libtorch_that_is_missing_or_damaged_is_named(host):
    give_python_a_torch(host, "cpu")
    train = ("jq-job", "train", "--param", "data=line")

    assert "site/torch/lib/libtorch_cpu.so" in host.run(*train, code=1).stderr
    assert (
        "JQ_LIBTORCH names /nowhere"
        in host.run(*train, code=1, env={"JQ_LIBTORCH": "/nowhere"}).stderr
    )


def test_help_and_a_typing_error_fetch_nothing(host, index):
    assert "batch_size" in host.run("jq-job", "train", "--help").stdout
    assert "'epoch'" in host.run("jq-job", "train", "--param", "epoch=1", code=2).stderr
    assert index.downloads == []
