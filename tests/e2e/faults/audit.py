"""Holds a queue against what it promised, and against the tasks' own ledger."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from harness import wait_until

from faults.processes import processes_of
from faults.workload import CHILDREN


class Line(NamedTuple):
    place: int
    attempt: int
    rank: int
    text: str


def read_ledger(workload):
    lines = defaultdict(list)
    for place, line in enumerate(workload.ledger.read_text().splitlines()):
        task, attempt, rank, text = line.split(maxsplit=3)
        lines[int(task)].append(Line(place, int(attempt), int(rank), text))
    return lines


def weights(first):
    return "".join(f"{number}\n" for number in range(first, 3001))


def by_id(rows):
    return {row["id"]: row for row in rows}


def check_promises(workload):
    """Holds at any moment."""
    queue = workload.queue
    tasks = by_id(queue.sql("select * from tasks"))
    for task, group in workload.acknowledged.items():
        assert tasks.get(task, {}).get("group_name") == group, f"acknowledged task {task} is lost"
    sizes = Counter(task["group_name"] for task in tasks.values() if not task["parent"])
    assert set(sizes.values()) <= {len(workload.batch)}, "a batch was added in part"
    for task, end in workload.ends.items():
        assert {key: tasks[task][key] for key in end} == end, "a task has a second outcome"
    for task in tasks.values():
        if task["state"] == "succeeded" and task["name"].startswith("write"):
            assert Path(task["output"], "weights").read_text() == weights(task["attempts"]), task

    checkpoints = by_id(queue.sql("select * from checkpoints"))
    for number, shown in workload.checkpoints.items():
        assert checkpoints.get(number) == shown, "a recorded checkpoint is lost"
    for checkpoint in checkpoints.values():
        files = [file.read_text() for file in Path(checkpoint["path"]).iterdir()]
        ranks = tasks[checkpoint["task"]]["ranks"] or 1
        assert files == [weights(checkpoint["step"])] * ranks, f"{checkpoint} is torn"

    check_counters(queue)


def check_counters(queue):
    """`jq doctor` runs SQLite's integrity check, and recounts every counter."""
    findings = json.loads(queue.jq("doctor", "--json", code=None).stdout)
    found = {one["check"]: one for one in findings}
    for check in ("integrity", "counters"):
        assert found[check]["status"] == "ok", found[check]


def check_task(task, runs, lines, checkpoints):
    began = Counter((line.attempt, line.rank) for line in lines if line.text == "began")
    assert set(began.values()) <= {1}, "an attempt ran twice"
    assert set(began) <= {(run["attempt"], run["rank"]) for run in runs}, "it ran with no claim"
    attempts = [line.attempt for line in lines]
    assert attempts == sorted(attempts), "an attempt ran beside a later one"
    for line in lines:
        if line.text.startswith("resumed"):
            steps = [one["step"] for one in checkpoints if one["attempt"] < line.attempt]
            assert line.text == f"resumed {max(steps, default=0)}"

    if task["name"] == "endless":
        assert task["state"] == "cancelled"
        return
    assert task["state"] == "succeeded"
    outcomes = defaultdict(set)
    for run in runs:
        outcomes[run["attempt"]].add(run["outcome"])
    successes = [attempt for attempt, of_ranks in outcomes.items() if of_ranks == {"succeeded"}]
    assert successes == [task["attempts"]]
    ended = [line for line in lines if (line.attempt, line.text) == (task["attempts"], "ended")]
    assert len(ended) == (task["ranks"] or 1), "it succeeded without running to its end"


def grouped(rows):
    groups = defaultdict(list)
    for row in rows:
        groups[row["task"]].append(row)
    return groups


def check_history(workload):
    queue = workload.queue
    ledger = read_ledger(workload)
    runs = grouped(queue.sql("select * from attempts"))
    checkpoints = grouped(queue.sql("select * from checkpoints"))
    causes = Counter(queue.column("select task from events where kind = 'requeued'"))
    children = Counter(queue.column("select parent from tasks"))
    for number, task in by_id(queue.sql("select * from tasks")).items():
        try:
            check_task(task, runs[number], ledger[number], checkpoints[number])
            assert causes[number] >= task["attempts"] - 1, "a rerun has no cause"
            assert children[number] == (CHILDREN if task["name"] == "spawn" else 0)
        except AssertionError as error:
            error.add_note("\n".join(map(str, [task, *runs[number], *ledger[number]])))
            raise
    for edge in queue.sql("select * from dependencies"):
        assert ledger[edge["depends_on"]][-1].place < ledger[edge["task"]][0].place, edge


def check_nothing_is_left(queue):
    try:
        wait_until(lambda: not processes_of(queue), "no process is left")
    except AssertionError as error:
        error.add_note(str(processes_of(queue)))
        raise
    assert list(Path(f"{queue.path}.local/spool").iterdir()) == []
    recorded = {Path(path) for path in queue.column("select path from checkpoints")}
    assert set(Path(f"{queue.path}.storage").glob("*/checkpoints/*/*")) == recorded
    assert queue.sql("select * from machines where state <> 'destroyed'") == []


def mishaps(queue):
    """The attempts that ran, and ended otherwise than their tasks were written to."""
    return queue.sql("""
        select task, name, attempt, outcome, a.error from attempts as a join tasks on id = task
        where outcome not in ('succeeded', 'spawned', 'cancelled')
          and not (name = 'flaky' and attempt = 1 and exit_code is 1)
          and not (outcome = 'stopped' and pid is null)""")


def settle(workload, crew, allowed=()):
    """Lets the work end now that the faults have, and checks everything."""
    queue = workload.queue
    workload.drain(crew.tend)
    crew.dismiss()

    check_promises(workload)
    check_history(workload)
    check_nothing_is_left(queue)
    assert [run for run in mishaps(queue) if run["outcome"] not in allowed] == []

    counts = {
        "tasks": "jq_task",
        "checkpoints": "checkpoints",
        "lost attempts": "attempts where outcome = 'lost'",
        "warm starts": """events where detail like '%"forked":true%'""",
    }
    print({what: queue.column(f"select count(*) from {rows}")[0] for what, rows in counts.items()})
