"""`jq doctor` on healthy queues, and on queues harmed one way at a time."""

import contextlib
import json
import signal
import sqlite3

import pytest
from harness import BIN, wait_until
from stand_in_gpus import COLLEAGUE, RTX, driver_says
from terminal import on_terminal, without_colour


@pytest.fixture(autouse=True)
def one_idle_gpu(queue):
    driver_says(queue, RTX)


def complaints(queue, code=0, **options):
    """What is not ok, by check."""
    findings = json.loads(queue.jq("doctor", "--json", code=code, **options).stdout)
    assert all(bool(found["next_step"]) == (found["status"] != "ok") for found in findings)
    return {
        found["check"]: f"{found['status']}: {found['detail']}"
        for found in findings
        # CUDA does not know the stand-in's GPU; see test_gpu_faults.py.
        if found["status"] != "ok" and found["check"] != "train"
    }


def tamper(queue, script):
    with contextlib.closing(sqlite3.connect(queue.path)) as database:
        database.executescript(script)


def test_a_busy_queue_is_healthy(queue):
    failed = queue.shell("false")
    running = queue.shell("sleep 1000")
    for kind in ("--after", "--after-any", "--after-failure"):
        queue.shell("true", kind, f"{failed},{running}", "--pool", "elsewhere")
        queue.shell("true", kind, running)
    queue.worker("--cpus", 1)
    queue.await_state(running, "running")

    assert complaints(queue) == {}
    assert "0: NVIDIA GeForce RTX 4090" in queue.jq("doctor").stdout


def test_a_missing_queue_is_not_made(queue):
    assert "no queue at" in complaints(queue)["queue"]
    assert not queue.path.parent.exists()


def test_a_file_that_is_no_queue_does_not_end_the_examination(queue):
    queue.path.parent.mkdir(mode=0o700)
    queue.path.write_text("my notes\n" * 100)

    assert "not an SQLite database" in complaints(queue, code=1)["queue"]
    assert "RTX 4090" in queue.jq("doctor", code=1).stdout


@pytest.mark.parametrize(
    ("harm", "found"),
    [
        ("update jq_tally set tasks = 7 where state = 'ready'", "7 tasks are counted as ready"),
        ("update jq_task set unmet = 2 where id = 2", "task 2 counts 2 unmet dependencies"),
        ("update jq_task set live_children = 1 where id = 2", "1 unfinished children, but has 0"),
        ("update jq_task set state = 'waiting' where id = 1", "task 1 is waiting for nothing"),
        ("update jq_task set state = 'running' where id = 1", "task 1 is running on no worker"),
        (
            (
                "insert into jq_run (task, attempt, rank, local_rank, worker, class, started_at_ms)"
                " values (1, 1, 0, 0, 1, 1, 0)"
            ),
            "task 1 is ready, but its attempt 1 has not ended",
        ),
    ],
)
def test_a_wrong_counter_is_a_problem(queue, harm, found):
    queue.shell("true", "--after", queue.shell("true"))
    tamper(queue, harm)

    assert found in complaints(queue, code=1)["counters"]


def test_a_damaged_index_is_a_problem(queue):
    queue.shell("true", "--key", "unmistakable")
    tamper(queue, "pragma wal_checkpoint(truncate)")
    queue.path.write_bytes(queue.path.read_bytes().replace(b"unmistakable", b"unmistakablE", 1))

    assert "jq_task_by_key" in complaints(queue, code=1)["integrity"]


def test_unmounted_storage_is_a_problem(queue):
    queue.jq("init", "--storage", "mount")
    (queue.folder / "mount").rename(queue.folder / "unmounted")

    assert "is missing" in complaints(queue, code=1)["storage"]


def test_a_nearly_full_disk_is_a_problem(queue):
    private_mounts = ("unshare", "--map-root-user", "--mount")
    if queue.run(*private_mounts, "true", code=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    script = """
        mkdir small && mount -t tmpfs -o size=1M tmpfs small && jq init --storage small
        cat /dev/zero > small/ballast
        jq doctor"""

    report = queue.run(*private_mounts, "sh", "-c", script, code=1).stdout
    assert "problem  storage-space" in report
    assert "jq prune" in report


def test_a_queue_that_others_can_read_gets_a_warning(queue):
    queue.work()
    queue.path.parent.chmod(0o755)
    queue.path.chmod(0o644)

    assert list(complaints(queue)) == ["privacy"]


def test_ready_tasks_without_a_worker_get_a_warning(queue):
    queue.shell("true")
    assert complaints(queue) == {"workers": "warning: none takes tasks, with 1 ready"}


def test_a_frozen_worker_and_a_dead_one_get_warnings(queue):
    worker = queue.worker("--lease", "1s")
    worker.send_signal(signal.SIGSTOP)
    wait_until(lambda: "silent for" in complaints(queue).get("workers", ""), "it is overdue")

    worker.kill()
    worker.wait()
    assert "has died" in complaints(queue)["workers"]


def test_a_colleague_is_a_warning_and_a_broken_driver_a_problem(queue):
    driver_says(queue, RTX, COLLEAGUE)
    assert complaints(queue)["gpus"].startswith("warning: GPU 0 is passed over")

    driver_says(queue, "mismatch")
    assert "Driver/library version mismatch" in complaints(queue, code=1)["gpus"]


def test_it_tells_which_jq_comes_first(queue):
    other = queue.folder / "jq"
    other.touch(mode=0o755)

    hidden = queue.run(BIN / "jobq", "doctor", env={"PATH": f"{queue.folder}:{BIN}"}).stdout
    assert f"'jq' runs {other}" in hidden
    assert f"next: put {BIN.resolve()} first on PATH" in hidden
    first = queue.jq("doctor", env={"PATH": f"{BIN}:{queue.folder}"}).stdout
    assert f"passes other calls to {other}" in first


def test_findings_are_wrapped_to_the_terminal(queue):
    shown = without_colour(on_terminal(queue, "doctor", width=60))

    assert "makes it; --queue or JQ_QUEUE names another" in " ".join(shown.split())
    # Paths stay whole, so that they can be copied.
    assert max(len(line) for line in shown.splitlines() if "/" not in line) <= 60
