"""The wheel, as a user who is not root installs it, with no checkout and no build environment."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from installing import make_packages
from newcomer import HOME, Newcomer, needs_dev, newcomer_with_repository
from remote_hosts import QUEUE_HOST
from torch_index import Index
from training_harness import needs_fashion_mnist, needs_jq_job

pytestmark = [needs_dev, needs_jq_job]

VENV = "python3 -m venv venv; . venv/bin/activate"

TRAIN_HERE_AND_THERE = """
    jobq init
    jq pool add lab --provider ssh --host server --ssh-config ssh/config
    jq pool run &
    for pool in default lab; do
      train=$(jq enqueue --pool $pool --job train --param data=line --param steps=200)
      jq enqueue --pool $pool --job evaluate --after "$train"
    done
    jq-worker --until-idle
    jq wait --all || { jq list; exit 1; }"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    yield make_packages(folder)[0]
    shutil.rmtree(folder)


def newcomer_with(wheel, home):
    mounts = ["--ro-bind", wheel, f"/{wheel.name}", "--ro-bind", Path(sys.prefix, "bin/uv"), "/uv"]
    return Newcomer(home, mounts, loopback=True)


def give_login(newcomer, server):
    folder = newcomer.home / "ssh"
    folder.mkdir()
    for file in (server.key, server.known_hosts):
        shutil.copy(file, folder)
    config = server.config.read_text().replace(str(server.folder), f"{HOME}/ssh")
    (folder / "config").write_text(config)
    for path in (folder, *folder.iterdir()):
        shutil.chown(path, newcomer.home.stat().st_uid)


def test_it_has_the_plugins(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        entry_points = archive.read(f"{wheel.name.partition('-py3')[0]}.dist-info/entry_points.txt")

    assert {"hydra_plugins/jobq_launcher/__init__.py", "jobq_submitit/__init__.py"} < set(names)
    assert "hydra_plugins/__init__.py" not in names, "it would hide Hydra's other plugins"
    assert b"executor = jobq_submitit:JobqExecutor" in entry_points


def test_it_is_small_and_brings_neither_torch_nor_a_jq(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        [own] = [name for name in names if name.partition("/")[2] == "METADATA"]
        metadata = archive.read(own).decode()

    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 60_000_000
    assert "Requires-Dist" not in metadata
    programs = {Path(name).name for name in names if "/scripts/" in name}
    assert {
        "jobq",
        "jq-job",
        "jq-pool",
        "jq-sweep",
        "jq-top",
        "jq-web",
        "jq-worker",
        "jq-workflow",
    } < programs
    assert "jq" not in programs


@pytest.mark.parametrize("way", ["pip", "uv tool", "pip from git"])
def test_each_way_to_install_it_trains_evaluates_and_serves_a_pool(
    way, wheel, large_folder, sshd, torch_wheels
):
    if way == "pip from git":
        newcomer = newcomer_with_repository(large_folder, loopback=True)
    else:
        newcomer = newcomer_with(wheel, large_folder / "home")
    give_login(newcomer, sshd)
    install = {
        "pip": f"{VENV}; pip install /{wheel.name}; python -c 'import jobq; jobq.report({{}})'",
        "uv tool": f"/uv tool install /{wheel.name}; PATH=~/.local/bin:$PATH",
        "pip from git": f"{VENV}; pip install git+file:///srv/jobq.git; unset JOBQ_CACHE",
    }[way]

    with Index(torch_wheels) as index:
        newcomer.env |= index.env
        printed = newcomer.run(
            f"{install}\n{TRAIN_HERE_AND_THERE}\njq result 2 weight; jq result 4 weight",
            timeout=1200,
        )

    assert list(map(float, printed.split()[-2:])) == pytest.approx([3, 3], abs=0.1)
    assert (newcomer.home / ".cache/jobq/libtorch/2.11.0-cu130").is_dir()


def test_a_function_runs_straight_after_pip_install(wheel, large_folder):
    newcomer = newcomer_with(wheel, large_folder / "home")
    code = "import jobq; print(jobq.Executor(jobq.Queue(linger=1)).submit(abs, 42).result())"

    printed = newcomer.run(
        f"python3 -m venv venv; venv/bin/pip -q install /{wheel.name}; venv/bin/python -c '{code}'"
    )

    assert printed.endswith("42\n")


def test_init_leaves_another_jq_alone(wheel, large_folder):
    newcomer = newcomer_with(wheel, large_folder / "home")

    printed = newcomer.run(
        f"{VENV}; cd venv/bin; echo theirs > jq; pip -q install /{wheel.name}; jobq init; cat jq"
    )

    assert "another program has that name" in printed
    assert printed.endswith("\ntheirs\n")


@needs_fashion_mnist
@pytest.mark.slow
def test_it_learns_fashion_mnist_on_a_host_that_has_nothing(
    wheel, large_folder, network, torch_wheels
):
    newcomer = newcomer_with(wheel, large_folder / "home")
    with Index(torch_wheels, QUEUE_HOST) as index:
        host = network.add_host("gpu1", environment=index.env)
        give_login(newcomer, host.sshd)

        newcomer.run(
            f"""
            {VENV}; pip install /{wheel.name}; jobq init
            jq pool add lab --provider ssh --host gpu1 --ssh-config ssh/config
            jq pool run &
            train=$(jq enqueue --pool lab --job train --param data=fashion-mnist)
            jq wait "$(jq enqueue --pool lab --job evaluate --after "$train")"
            jq result 2 > result""",
            timeout=900,
        )

    assert json.loads((newcomer.home / "result").read_text())["accuracy"] >= 0.87
    assert not (newcomer.home / ".cache/jobq/libtorch").exists()
    shutil.rmtree(host.home / ".cache/jobq/libtorch/2.11.0-cu130")
