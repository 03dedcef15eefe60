"""examples/sweep and examples/nightly, run as their comments say."""

import json
from pathlib import Path

import pytest
from harness import ROOT


def test_the_sweep_picks_the_best_run(queue):
    pick = int(queue.run(ROOT / "examples/sweep/sweep.sh").stdout)

    queue.work()

    assert queue.column("select state from tasks") == ["succeeded"] * 7
    result = json.loads(queue.task(pick)["result"])
    assert (queue.task(result["task"])["name"], result["lr"]) == ("fit-0.3-40", 0.3)
    model = json.loads(Path(queue.task(pick)["output"], "model.json").read_text())
    assert model == pytest.approx({"weight": 3, "bias": 1}, abs=0.01)


@pytest.fixture
def nightly(queue):
    """Runs the script in cron's bare environment, with a fixed date and a `mail` that keeps it."""
    tools = queue.folder / "tools"
    tools.mkdir()
    for name, script in {"mail": '{ echo "$@"; cat; } >>outbox', "date": "echo 2030-01-02"}.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    cron = [
        f"PATH={tools}:{queue.env['PATH']}",
        f"JQ_QUEUE={queue.path}",
        "LOGNAME=ada",
        "BACKOFF=0",
    ]
    return lambda *command: queue.run(
        "env", "-i", *cron, ROOT / "examples/nightly/nightly.sh", *command
    )


def test_a_good_night_is_silent_and_runs_once(queue, nightly):
    outputs = [nightly("true"), nightly("true")]

    queue.work()

    assert [done.stdout + done.stderr for done in outputs] == ["", ""]
    assert queue.column("select state from tasks") == ["succeeded", "skipped"]
    assert not (queue.folder / "outbox").exists()


def test_a_bad_night_sends_one_alert_after_the_retry(queue, nightly):
    nightly("sh", "-c", 'echo "no data in attempt $JQ_ATTEMPT"; exit 3')

    queue.work()

    assert queue.outcomes(1) == ["failed", "failed"]
    outbox = (queue.folder / "outbox").read_text()
    assert outbox.count("-s The run of 2030-01-02 failed ada\n") == 1
    assert "no data in attempt 2" in outbox
