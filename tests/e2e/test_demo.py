"""What `./dev demo` runs once it has built the programs."""

import os
import shutil
import signal
import subprocess

import pytest
from harness import BIN, ROOT
from training_harness import needs_fashion_mnist, needs_jq_job

pytestmark = [needs_jq_job, needs_fashion_mnist]


@pytest.fixture
def demo(queue):
    build = queue.folder / "my build"
    build.mkdir()
    (build / "bin").symlink_to(BIN)
    return ROOT / "tools/demo.sh", build


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 shell")
def test_the_demo_trains_evaluates_and_prints_a_query_that_works(queue, demo):
    done = queue.run(*demo, "--param", "fraction=0.01", timeout=600)

    assert "epoch 1" in done.stdout
    [query] = [line[2:] for line in done.stderr.splitlines() if line.startswith("$ sqlite3")]
    assert '2|evaluate|succeeded|{"loss":' in queue.run("bash", "-c", query).stdout
    assert not queue.path.exists()


def test_a_failed_training_fails_the_demo_and_says_why(queue, demo):
    done = queue.run(*demo, "--timeout", "0.01s", code=1)

    assert "time" in done.stdout


def test_an_interrupted_demo_leaves_nothing_running(queue, demo):
    process = queue.start(*demo, stdout=subprocess.PIPE, start_new_session=True)
    process.stdout.readline()

    os.killpg(process.pid, signal.SIGINT)

    # The pipe ends only when the worker and the follower of the log have gone too.
    process.communicate(timeout=60)
    assert process.returncode == -signal.SIGINT
