"""A task that saves faster than its link carries."""

import subprocess
import time
from pathlib import Path

import pytest
from harness import until_exists, wait_until

SAVE = "head -c 1000000 /dev/urandom > model; jq report --checkpoint $PWD/model --step $step"


def steps_kept(queue):
    return queue.column("select step from checkpoints order by step")


def is_suspended(queue):
    pids = queue.column("select pid from attempts where pid and outcome is null")
    return pids and ") T " in Path(f"/proc/{pids[0]}/stat").read_text()


@pytest.mark.parametrize(
    ("options", "report", "kept"),
    [
        (["--keep", 2], "loss=$loss", [7, 8]),
        (["--keep", 2, "--best", "loss:min"], "loss=$loss", [3, 5, 8]),
        (["--keep", 1, "--best", "loss:max"], "; jq report --step $step loss=$loss", [4, 8]),
    ],
    ids=["newest", "best", "best-as-reported"],
)
def test_checkpoints_that_retention_would_drop_do_not_travel(queue, far, options, report, kept):
    losses = [5, 6, 1, 9, 2, 7, 8, 4]
    go, saved = queue.folder / "go", queue.folder / "saved"
    script = f"""
        step=0
        for loss in {" ".join(map(str, losses))}; do
          step=$((step + 1)); {SAVE} {report}
        done
        rm model; touch {saved}; {until_exists(go)}"""
    far.link.hold_bulk(after=500_000)
    task = queue.shell(script, *options)
    far.worker()

    wait_until(saved.exists, "it has saved them all")
    wait_until(
        lambda: (
            not far.copies("checkpoints/*/staging-*/*")
            and len(far.copies("checkpoints/*/*/model")) <= len(kept) + 1
        ),
        "the host has only the one on its way, and those that are to be kept",
    )
    far.link.hold_bulk(None)
    go.touch()
    queue.jq("wait", task)

    assert steps_kept(queue) == kept
    assert far.link.carried < (len(kept) + 1.5) * 1_000_000
    assert queue.column("select value from metrics order by step") == losses


def test_the_next_worker_skips_what_a_killed_one_had_skipped(queue, far):
    script = """
        for step in $(seq 8); do
          head -c 1000000 /dev/urandom > model
          echo '{"checkpoint": "model", "step": '$step', "metrics": {"loss": '$step'}}' >>$JQ_EVENTS
          while [ -e model ]; do sleep 0.01; done
        done
        echo final > model"""
    far.link.hold_bulk(after=500_000)
    task = queue.shell(script, "--keep", 2, "--cwd", queue.folder)
    worker = far.worker()
    spool = queue.folder / "far" / "spool"
    wait_until(
        lambda: list(spool.glob("*/*/*.exit")) and len(far.copies("checkpoints/*/*/model")) <= 3,
        "it has exited, and most of its checkpoints are skipped",
    )
    worker.kill()
    worker.wait()
    far.link.cut()
    far.link.hold_bulk(None)

    far.work()

    assert queue.outcomes(task) == ["succeeded"]
    assert queue.column("select detail from events where kind = 'bad-event'") == []
    assert (queue.folder / "model").read_text() == "final\n"
    assert steps_kept(queue) == [7, 8]
    assert queue.column("select value from metrics where name = 'loss'") == list(range(1, 9))


@pytest.fixture
def small_host(queue):
    folder = queue.folder / "far"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24M", "small", folder]).returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    queue.close()
    subprocess.run(["umount", "--lazy", folder], check=True)


def save_more_than_fits(queue, far, *options, prologue=""):
    far.link.hold_bulk(after=500_000)
    script = f"set -e; {prologue}\nfor step in $(seq 30); do {SAVE}; sleep 0.1; done; rm model"
    task = queue.shell(script, *options)
    far.worker()
    wait_until(lambda: is_suspended(queue) or queue.state(task) == "failed", "it is suspended")
    return task


@pytest.mark.usefixtures("small_host")
def test_a_task_waits_for_its_checkpoints_and_does_not_fill_its_host(queue, far):
    task = save_more_than_fits(queue, far, "--stall", "3s")
    time.sleep(5)  # That is no stall, and must not put off the removal of what has arrived.

    far.link.hold_bulk(None)
    queue.jq("wait", task)

    assert steps_kept(queue) == list(range(1, 31))
    assert queue.task(task)["attempts"] == 1
    assert queue.log(task).count("saves faster than its checkpoints can leave") == 1


@pytest.mark.usefixtures("small_host")
def test_a_suspended_task_still_gets_its_grace(queue, far):
    stopped = queue.folder / "stopped"
    task = save_more_than_fits(queue, far, prologue=f"trap 'touch {stopped}' EXIT TERM")

    queue.start("jq", "cancel", task)

    wait_until(stopped.exists, "it has acted on SIGTERM")
    far.link.hold_bulk(None)
    wait_until(lambda: queue.state(task) == "cancelled", "its checkpoints have arrived")
