"""Retries, exit handlers, deadlines and limits of workflows, and jq retry and jq cancel on them."""

import json
import signal
from datetime import datetime

import pytest
from harness import until_exists, wait_until
from workflow_harness import Flow, call, dag, say, sh, steps

STATUS = steps("status", say("tell", "{{workflow.status}}"))


def blocking(queue, name="block", **fields):
    return sh(name, f"log {name}; {until_exists(queue.folder / 'go')}", **fields)


def test_a_retry_runs_only_what_did_not_succeed(queue):
    inner = steps("inner", say("first"), say("each", "{{item}}", withItems=["x", "y"]), say("then"))
    tasks = [say("start"), call("inner", depends="start"), say("end", depends="inner.Succeeded")]
    flow = Flow(queue, dag("main", *tasks), inner, STATUS, onExit="status", broken=["y"])
    assert flow.run(state="failed").journal()[-1] == "Failed"
    failed = flow.tasks()["inner/each(1:y)"]["id"]

    flow.mend()
    assert flow.retry().journal() == ["y", "then", "end", "Succeeded"]
    assert queue.outcomes(failed) == ["failed", "succeeded"]

    flow.mend()
    ran = flow.retry("--fresh").journal()
    assert sorted(ran) == ["Succeeded", "end", "first", "start", "then", "x", "y"]


def test_a_workflow_of_one_step_keeps_its_claim_until_a_fresh_start(queue):
    mounts = {"volumeMounts": [{"name": "work", "mountPath": "/work"}]}
    count = sh("count", "echo >> /work/f; log `wc -l < /work/f`; exit 1", script=mounts)
    flow = Flow(queue, count, volumeClaimTemplates=[{"metadata": {"name": "work"}}])

    flow.run(state="failed").retry(state="failed").retry("--fresh", state="failed")

    assert flow.journal() == ["1", "2", "1"]


def test_a_cancel_stops_every_step_and_a_retry_goes_on_from_there(queue):
    main = steps("main", say("first"), call("inner"), say("last"))
    flow = Flow(
        queue, main, steps("inner", call("block")), blocking(queue), STATUS, onExit="status"
    )
    queue.worker("--cpus", 2)
    wait_until(lambda: "block" in flow.journal(), "the step runs")

    queue.jq("cancel", flow.id)
    queue.jq("wait", "--all", code=1)
    assert flow.expect("cancelled").journal() == ["first", "block"]

    (queue.folder / "go").touch()
    queue.jq("retry", flow.id)
    queue.jq("wait", flow.id)
    assert flow.journal() == ["first", "block", "block", "last", "Succeeded"]


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM])
def test_a_workflow_outlives_its_worker(queue, end):
    flow = Flow(queue, steps("main", say("first"), call("block"), say("last")), blocking(queue))
    worker = queue.worker()
    wait_until(lambda: "block" in flow.journal(), "the step runs")
    worker.send_signal(end)
    worker.wait()

    queue.worker()
    wait_until(lambda: flow.journal().count("block") == 2, "the step runs again")
    (queue.folder / "go").touch()
    queue.jq("wait", flow.id)
    assert flow.journal() == ["first", "block", "block", "last"]


def test_a_retry_after_a_prune_of_its_steps_asks_for_a_fresh_start(queue):
    flow = Flow(queue, dag("main", say("good"), say("bad")), broken=["bad"]).run(state="failed")
    queue.jq("prune", flow.tasks()["good"]["id"])

    assert f"jq retry --fresh {flow.id}" in flow.retry(state="failed").error()


def test_the_exit_handler_gets_failures_that_a_shell_can_take(queue):
    message = """it's "$(touch pwned)" `touch pwned`"""
    bad = sh("bad", 'echo "$text" >&2; exit 2', "text")
    tell = sh("tell", 'printf %s {{workflow.failures}} > "$HERE/failures"')
    main = steps("main", call("bad", args={"text": "{{workflow.parameters.text}}"}))
    Flow(queue, main, bad, tell, onExit="tell", options=["-p", f"text={message}"]).run(
        state="failed"
    )

    [failure] = json.loads((queue.folder / "failures").read_text())
    assert failure["displayName"] == failure["templateName"] == "bad"
    assert failure["message"] == f"exit code 2: {message}"


def test_a_failed_exit_handler_fails_the_workflow(queue):
    flow = Flow(queue, steps("main", say("work")), STATUS, onExit="status", broken=["Succeeded"])

    assert "step onExit/tell" in flow.run(state="failed").error()


def test_a_steps_own_exit_handler_runs_before_the_next_step(queue):
    main = steps("main", say("bad", onExit="tidy", continueOn={"failed": True}), say("next"))
    flow = Flow(queue, main, sh("tidy", "log tidy"), broken=["bad"]).run()

    assert flow.journal() == ["bad", "tidy", "next"]


def test_a_step_is_stopped_at_its_deadline(queue):
    flow = Flow(queue, steps("main", call("block")), blocking(queue, activeDeadlineSeconds="1"))

    assert "timed out after 1s" in flow.run(state="failed").error()


def test_the_workflows_deadline_stops_its_steps_and_runs_the_exit_handler(queue):
    main = steps("main", call("block"), say("never"))
    flow = Flow(queue, main, blocking(queue), STATUS, onExit="status", activeDeadlineSeconds=1)

    assert "activeDeadlineSeconds" in flow.run(state="failed").error()
    assert flow.journal()[-1] == "Failed"
    assert "never" not in flow.journal()


def flaky(**strategy):
    """It exits with 1, 2 and 3, and then succeeds."""
    script = 'log {{retries}}; n=$(wc -l < "$HERE/journal"); [ "$n" -gt 3 ] || exit "$n"; echo done'
    return sh("flaky", script, retryStrategy=strategy)


@pytest.mark.parametrize(
    ("strategy", "tries"),
    [
        ({"limit": "5"}, 4),
        ({}, 4),
        ({"limit": 1}, 2),
        ({"limit": 5, "retryPolicy": "OnError"}, 1),
        ({"expression": "asInt(lastRetry.exitCode) < 3"}, 3),
        ({"expression": "asInt(lastRetry.exitCode) < 2 && '{{workflow.uid}}' == '1'"}, 2),
        ({"backoff": {"duration": "2m", "maxDuration": "1m"}}, 1),
    ],
)
def test_a_retry_strategy_decides_how_often_a_step_is_tried(queue, strategy, tries):
    main = steps("main", call("flaky"), say("then", "{{steps.flaky.outputs.result}}"))
    flow = Flow(queue, main, flaky(**strategy)).run(state="succeeded" if tries == 4 else "failed")

    assert flow.journal() == [*map(str, range(tries)), *(["done"] if tries == 4 else [])]


def test_a_retry_can_depend_on_how_long_the_last_try_took(queue):
    strategy = {"limit": 5, "expression": "asInt(lastRetry.duration) >= 2"}
    slow = sh("slow", "log {{retries}}; sleep 2; exit 1", retryStrategy=strategy | {"limit": 1})
    strategy = {"limit": 5, "expression": "asInt(lastRetry.duration) >= 60"}
    quick = sh("quick", "log quick; exit 1", retryStrategy=strategy)

    flow = Flow(queue, steps("main", [call("slow"), call("quick")]), slow, quick)

    assert sorted(flow.run(state="failed").journal()) == ["0", "1", "quick"]


def test_the_pause_between_tries_grows_up_to_its_cap(queue):
    Flow(queue, flaky(backoff={"duration": "50ms", "factor": 4, "cap": "300ms"})).run()

    rows = queue.sql("select created_at, started_at from tasks where parent is not null")
    times = [[datetime.fromisoformat(time) for time in row.values()] for row in rows]
    pauses = [(started - created).total_seconds() for created, started in times]
    assert all(pause >= least for pause, least in zip(pauses, (0, 0.05, 0.2, 0.3), strict=True))


def test_a_retry_of_the_workflow_begins_a_new_series_of_tries(queue):
    flow = Flow(queue, steps("main", call("flaky")), flaky(limit=1)).run(state="failed")

    assert flow.retry().journal() == ["0", "1", "0", "1"]


def test_a_template_with_steps_is_tried_again_whole_but_only_by_its_own_strategy(queue):
    main = steps("main", say("good"), say("bad"), retryStrategy={"limit": 1})
    flow = Flow(queue, main, retryStrategy={"limit": 2}, broken=["bad"]).run(state="failed")

    assert flow.journal() == ["good", "bad", "bad", "bad"] * 2


# Each waits until it has had company, so the limit is reached on any machine.
BUSY = sh(
    "busy",
    """
    log +
    until [ "$(grep -c + "$HERE/journal")" -ge 2 ]; do sleep 0.01; done
    sleep 0.1
    log -
    """,
)
SIX = call("busy", withSequence={"count": 6})
PAIR = steps("pair", call("a", "busy"), call("b", "busy"))


@pytest.mark.parametrize(
    ("main", "spec"),
    [
        (steps("main", call("pair", withItems=[1, 2, 3])), {"parallelism": 2}),
        (steps("main", SIX, parallelism=2), {}),
        (steps("main", SIX, parallelism=2), {"parallelism": 4}),
        (steps("main", SIX, parallelism=4), {"parallelism": 2}),
        (steps("main", call("pair", withItems=[1, 2, 3]), parallelism=2), {}),
        (dag("main", *(call(name, "pair") for name in "xyz"), parallelism="2"), {}),
    ],
    ids=[
        "workflow",
        "template",
        "template-is-less",
        "workflow-is-less",
        "nested-loop",
        "nested-dag",
    ],
)
def test_parallelism_is_reached_and_never_passed(queue, main, spec):
    journal = Flow(queue, main, PAIR, BUSY, **spec).run("--cpus", 8).journal()

    at_once = [journal[:end].count("+") - journal[:end].count("-") for end in range(len(journal))]
    assert (len(journal), max(at_once)) == (12, 2)
