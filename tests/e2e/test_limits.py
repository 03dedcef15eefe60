"""Input past a limit is refused by name, in little memory and without the write lock."""

import contextlib
import json
import sqlite3

import pytest
from harness import DEADLINE

# Threads and their arenas take address space that they never use.
SMALL = ("env", "MALLOC_ARENA_MAX=1", "prlimit", f"--as={500 << 20}")
TOO_MANY = "more than 5,000,000 dependencies; put one task between"


def zeros(count):
    return "[" + "0," * count + "0]"


def emit(queue, *lines):
    """A task that has written these events, and a worker with little memory that has read them."""
    (queue.folder / "events").write_text("".join(line + "\n" for line in lines))
    task = queue.shell('cat events >> "$JQ_EVENTS"')
    queue.run(*SMALL, "jq-worker", "--until-idle", "--cpus", 1, "--devices", "none")
    return queue.task(task)


@pytest.mark.parametrize(
    ("count", "limit"), [(1_500_000, "limit of 1000000"), (7_000_000, "limit of")]
)
@pytest.mark.parametrize(
    ("line", "error"),
    [
        ('{"step": 1, "result": {"p": @}}', "its result was refused"),
        (' { "note": "\\"}" , "result" : {"p": @}}', "its result was refused"),
        ('{"metrics": {"p": @}, "checkpoint": "c"}', "cannot keep a checkpoint"),
        ('{"step": 1, "spawn": [{"command": ["true"], "params": {"p": @}}]}', "cannot spawn"),
        ('{"metrics": {"p": @}}', None),
        ("@", None),
    ],
)
def test_a_large_event_is_refused_whatever_its_keys(queue, line, error, count, limit):
    task = emit(queue, line.replace("@", zeros(count)), '{"note": "next"}')

    details = queue.column("select detail from events where kind in ('bad-event', 'note')")
    assert details[-1] == "next"
    assert task["state"] == ("failed" if error else "succeeded")
    assert limit in (task["error"] if error else details[0])
    assert (task["error"] or "").startswith(error or "")


def test_a_line_too_long_to_keep_fails_its_task(queue):
    task = emit(queue, json.dumps({"note": "x" * (65 << 20), "result": {"a": 1}}))

    assert "longer than the limit of 64 MiB" in task["error"]


def test_a_spawn_may_hold_more_than_any_other_event(queue):
    child = {"command": ["true"], "hold": True, "params": {"p": [0] * 5000, "x": float("nan")}}

    emit(queue, json.dumps({"note": "]", "spawn": [child] * 1000, "step": 1}))

    assert queue.column("select count(*) from tasks where params ->> 'x' = 'NaN'") == [1000]


def test_the_size_of_children_counts_across_spawns(queue):
    child = {"command": ["echo", "x" * 100_000], "array": "1-1400"}

    task = emit(queue, *[json.dumps({"spawn": [child]})] * 2)

    assert "more than 256M in one attempt" in task["error"]


def sweep(**options):
    return {"command": ["true"], "array": "1-2300", **options}


@pytest.mark.parametrize(
    "entries",
    [
        [sweep(name="a"), sweep(after=["a"])],
        [sweep(after=["a"]), sweep(name="a")],
        [sweep(group="g"), sweep(after_group="g")],
        [sweep(after_group="old")],
        [sweep(after=list(range(1, 2301)))],
        [sweep(after_group=[f"g{n}" for n in range(2300)])],
    ],
    ids=["name", "later name", "group", "group in the queue", "ids", "many groups"],
)
def test_too_many_dependencies_are_refused_while_another_has_the_lock(queue, entries):
    queue.jq("enqueue", "--array", "1-2300", "--group", "old", "true")

    with contextlib.closing(sqlite3.connect(queue.path, timeout=DEADLINE)) as lock:
        lock.execute("begin immediate")
        assert TOO_MANY in queue.jq("enqueue", "--from=-", input=json.dumps(entries), code=2).stderr


def test_a_sweep_that_waits_for_its_own_group_is_not_counted_as_its_square(queue):
    queue.enqueue("--group", "g", "true")

    queue.jq("enqueue", "--array", "1-4000", "--group", "g", "--after-group", "g", "true")

    assert queue.column("select count(*) from dependencies") == [4000]


def test_too_many_dependencies_among_children_fail_the_parent(queue):
    spawns = [{"spawn": [sweep(name="a")]}, {"spawn": [sweep(after=["a"])]}]

    task = emit(queue, *map(json.dumps, spawns))

    assert task["error"].startswith("cannot spawn: this makes " + TOO_MANY)
    assert queue.column("select count(*) from tasks") == [1]


LARGE_ENTRIES = {
    "list": lambda: '{"params": {"p": ' + zeros(7_000_000) + "}}",
    "list as text": lambda: json.dumps({"job": "train", "params": {"features": zeros(7_000_000)}}),
    "grid": lambda: json.dumps({"grid": {"p": "0," * 7_000_000 + "0"}}),
    "grids": lambda: json.dumps({"grid": {f"p{n}": "0," * 7000 + "0" for n in range(1000)}}),
}


@pytest.mark.parametrize("name", LARGE_ENTRIES)
def test_an_entry_of_millions_of_values_is_refused(queue, name):
    done = queue.run(*SMALL, "jq", "enqueue", "--from=-", input=LARGE_ENTRIES[name](), code=2)

    assert "more values than the limit of 1000000" in done.stderr


def test_report_passes_on_a_spawn_of_millions_of_values(queue):
    children = [{"command": ["true"], "params": {"p": [0] * 5000}}] * 1000

    options = {"input": json.dumps(children), "env": {"JQ_EVENTS": "events"}}
    queue.run(*SMALL, "jq", "report", "--spawn=-", **options)

    assert json.loads((queue.folder / "events").read_text()) == {"spawn": children}


@pytest.mark.parametrize("entry", [{"name": "{a}" * 300}, {"after": ["{a}" * 300]}])
def test_a_name_cannot_multiply_a_long_parameter(queue, entry):
    text = json.dumps({"command": ["true"], "params": {"a": "x" * 10_000_000}, **entry})

    done = queue.run(*SMALL, "jq", "enqueue", "--from=-", input=text, code=2)

    assert "is over the limit of 1024 bytes" in done.stderr


def test_placeholders_that_multiply_fail_their_task_and_not_the_worker(queue):
    source = queue.shell('jq report --result "r=$(printf x%0100000d 1)"', "--name", "s")
    queue.enqueue("--param", "a=" + "x" * 100_000, "echo", *["{a}"] * 10_000)
    queue.enqueue("--after", source, "--param", "a=" + "{jq.input.s.result.r}" * 6000, "true")

    queue.run(*SMALL, "jq-worker", "--until-idle", "--cpus", 1, "--devices", "none")

    errors = queue.column("select error from tasks where id > ?", source)
    assert ["placeholders take more than the limit of 8M" in error for error in errors] == [
        True
    ] * 2
