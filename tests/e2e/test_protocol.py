"""The three clients of the task protocol make the same calls, and the queue records the same."""

import json
import math
from pathlib import Path

import pytest
from harness import BIN, DEADLINE, until_exists, wait_until
from protocol_clients import FIXTURES, every_client, library_clients, script

CASES = json.loads((FIXTURES / "cases.json").read_text())


@pytest.fixture
def files(tmp_path):
    """What the cases save as checkpoints."""
    folder = tmp_path / "work"
    (folder / "run/adam").mkdir(parents=True)
    (folder / "my model.pt").write_text("weights")
    (folder / "run/.step").write_text("7")
    (folder / "run/adam/moments").write_text("moments")
    (folder / "run/latest.pt").symlink_to("../my model.pt")
    (folder / "run/best.pt").symlink_to("removed.pt")
    return folder


def contents(folder):
    return {
        str(path.relative_to(folder)): json.loads(text) if path.suffix == ".json" else text
        for path in folder.rglob("*")
        if path.is_file() and (text := path.read_text()) is not None
    }


def recorded(queue, task):
    """What the views hold, in the shape of a case."""
    spelled = {math.inf: "Infinity", -math.inf: "-Infinity"}
    points = queue.sql(
        "select * from metrics where task = ? and name not like 'sys/%' order by name, step", task
    )
    checkpoints = [
        {
            "step": row["step"],
            "metrics": json.loads(row["metrics"] or "{}") or None,
            "files": contents(Path(row["path"])),
        }
        for row in queue.sql("select * from checkpoints where task = ?", task)
    ]
    found = {
        "metrics": [[p["name"], p["step"], spelled.get(p["value"], p["value"])] for p in points],
        "result": json.loads(queue.task(task)["result"] or "null"),
        "notes": queue.column("select detail from events where kind = 'note' order by id"),
        "checkpoints": [{k: v for k, v in row.items() if v is not None} for row in checkpoints],
    }
    return {key: value for key, value in found.items() if value}


def listed_ports(queue):
    return {row["name"]: row["port"] for row in queue.sql("select * from ports")}


@every_client
@pytest.mark.parametrize("name", CASES)
def test_the_queue_records(queue, files, client, name):
    expected = dict(CASES[name])
    # Overwriting the originals in place shows that a checkpoint is a snapshot, and that they stay.
    overwrite = "test -s 'my model.pt' -a -s run/adam/moments && : >'my model.pt' >run/adam/moments"
    # Ports are listed only while the task runs.
    ports = expected.pop("ports", None)
    linger = until_exists(queue.folder / "seen") if ports else "true"
    calls = script(client, *expected.pop("calls"))
    task = queue.shell(f"{calls} && {overwrite} && {linger}", cwd=files)

    worker = queue.start("jq-worker", "--until-idle")
    if ports:
        wait_until(lambda: listed_ports(queue) == ports, "the ports are listed")
        (queue.folder / "seen").touch()
    assert worker.wait(DEADLINE) == 0

    assert listed_ports(queue) == {}
    assert queue.state(task) == "succeeded", queue.log(task)
    assert recorded(queue, task) == expected


def test_a_bad_port_is_refused_with_the_rule(queue):
    task = queue.shell("""
        jq report --port web=http; jq report --port 'my board=80'
        echo '{"ports": {"web": 65536}}' >>"$JQ_EVENTS"
        echo '{"ports": [80]}' >>"$JQ_EVENTS" """)
    queue.work()

    number = "the port 'web' must be a whole number from 1 to 65535"
    assert number in queue.log(task)
    assert "'my board' cannot name a port; use up to 64 letters" in queue.log(task)
    assert queue.column("select detail from events where kind = 'bad-event'") == [
        number,
        "'ports' must be an object of at most 64 ports, not '[80]'",
    ]


@every_client
def test_ranks_within_one_task_are_told_apart(queue, files, client):
    def calls(rank, **result):
        saved = {"checkpoint": "my model.pt", "step": 2, "metrics": {"loss": rank}}
        made = script(client, {"report": {"loss": rank}, "step": 1}, saved, {"result": result})
        return f"export RANK={rank}; {made}"

    lora = script(client, {"report": {"lora": 8}})
    ranks = [calls(2, by=2, last=2), calls(0, by=0), calls(1, by=1, last=1)]
    task = queue.shell("; ".join([f"RANK=8 {lora}; export WORLD_SIZE=3", *ranks]), cwd=files)
    queue.work()

    points = queue.sql("select * from metrics where name not like 'sys/%'")
    assert sorted((p["name"], p["rank"], p["step"], p["value"]) for p in points) == [
        ("lora", 0, None, 8),
        *(("loss", rank, step, rank) for rank in range(3) for step in (1, 2)),
    ]
    assert recorded(queue, task)["result"] == {"by": 0, "last": 1}


@every_client
def test_the_parts_of_two_ranks_make_one_checkpoint(queue, files, client):
    first = script(client, {"checkpoint_part": "my model.pt", "step": 5, "metrics": {"loss": 1}})
    second = script(client, {"checkpoint_part": "run/adam", "step": 5, "metrics": {"loss": 2}})
    task = queue.shell(f"if [ $RANK = 0 ]; then {first}; else {second}; fi", "--ranks=2", cwd=files)

    queue.work("--cpus", 2)

    assert queue.state(task) == "succeeded", queue.task(task)["error"]
    both = {"my model.pt": "weights", "moments": "moments"}
    assert recorded(queue, task)["checkpoints"] == [
        {"step": 5, "metrics": {"loss": 1}, "files": both}
    ]
    assert queue.sql("select * from events where kind = 'bad-event'") == []


@every_client
def test_a_failed_task_shows_how_far_it_got(queue, client):
    task = queue.shell(script(client, {"progress": 0.1}, {"progress": 0.25}) + " && false")

    queue.work()

    assert queue.task(task)["progress"] == 0.25


@every_client
def test_outside_a_task_nothing_happens(queue, files, client):
    calls = [{"progress": 0.5}, *(call for case in CASES.values() for call in case["calls"])]
    before = contents(queue.folder)
    env = {"PYTHONPATH": str(BIN.parent / "share/jobq/python")}

    done = queue.run("sh", "-c", script(client, *calls), cwd=files, env=env)

    assert done.stdout == ""
    assert contents(queue.folder) == before


@every_client
def test_a_checkpoint_of_a_missing_file_fails_and_records_nothing(queue, client):
    task = queue.shell(script(client, {"checkpoint": "absent.pt", "metrics": {"loss": 1}}))

    queue.work()

    assert queue.state(task) == "failed"
    assert "absent.pt" in queue.log(task)
    assert recorded(queue, task) == {}


@every_client
def test_long_events_from_several_processes_do_not_mix(queue, client):
    values = {f"key{i}": str(i) + "x" * 10_000 for i in range(8)}
    writers = [script(client, {"result": {key: value}}) for key, value in values.items()]
    task = queue.shell(" & ".join([*writers, "wait"]))

    queue.work()

    assert recorded(queue, task) == {"result": values}


@library_clients
def test_a_task_sees_its_parameters_and_inputs(queue, client):
    calls = {"result": {"rows": 12}}, {"checkpoint_values": {"a": 1}}
    first = queue.shell(script(client, *calls), "--name", "prépare", "--param", "part=1")
    task = queue.shell(
        script(client, {"look": None}), "--after", first, "--param", "lr=0.1", "--param", "who=é"
    )

    queue.work()

    assert json.loads(queue.log(task)) == {
        "id": task,
        "params": {"lr": 0.1, "who": "é"},
        "output": queue.task(task)["output"],
        "values": None,
        "inputs": [
            {
                "id": first,
                "name": "prépare",
                "job": None,
                "state": "succeeded",
                "kind": "after",
                "params": {"part": 1},
                "result": {"rows": 12},
                "error": None,
                "output": queue.task(first)["output"],
                "checkpoint": queue.column("select path from checkpoints")[0],
                "rented": False,
            }
        ],
    }


@library_clients
def test_a_task_spawns_children_and_finds_them_among_its_inputs(queue, client):
    children = [{"name": f"child {i}", "command": client({"result": {"i": i}})} for i in (1, 2)]
    spawn, look = script(client, {"spawn": children}), script(client, {"look": None})
    task = queue.shell(f'if [ "$JQ_ATTEMPT" = 1 ]; then {spawn}; else {look}; fi')

    queue.work()

    assert queue.outcomes(task) == ["spawned", "succeeded"]
    inputs = json.loads(queue.jq("logs", task, "--attempt", 2).stdout)["inputs"]
    assert {i["name"]: i["result"] for i in inputs} == {"child 1": {"i": 1}, "child 2": {"i": 2}}


@library_clients
def test_a_stopped_task_saves_and_its_next_attempt_resumes(queue, client):
    stop, look = script(client, {"await_stop": {"shard": 3}}), script(client, {"look": None})
    task = queue.shell(f'if [ -z "$JQ_CHECKPOINT" ]; then exec {stop} >ready; else {look}; fi')
    worker = queue.worker()
    queue.await_file("ready")

    worker.terminate()
    worker.wait()
    queue.work()

    assert queue.outcomes(task) == ["stopped", "succeeded"]
    assert json.loads(queue.jq("logs", task, "--attempt", 2).stdout)["values"] == {"shard": 3}


@library_clients
def test_a_stop_that_the_worker_did_not_ask_for_is_no_success(queue, client):
    task = queue.shell(f"echo $$ >pid; exec {script(client, {'await_stop': {'shard': 3}})} >ready")
    queue.worker()
    queue.await_file("ready")

    queue.run("sh", "-c", "kill $(cat pid)")
    wait_until(lambda: queue.outcomes(task)[0], "the attempt has ended")

    assert queue.outcomes(task) == ["failed"]


@every_client
def test_a_link_in_a_circle_is_refused_by_name(queue, files, client):
    (files / "run/adam/again").symlink_to("..")
    task = queue.shell(script(client, {"checkpoint": "run"}), "--cwd", files)

    queue.work()

    assert queue.state(task) == "failed"
    assert "circle" in queue.log(task)
