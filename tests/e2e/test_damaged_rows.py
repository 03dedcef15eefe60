"""One row that cannot be read fails one task, and stops nothing else."""

import contextlib
import sqlite3

import pytest
from harness import DEADLINE, until_exists, wait_until


def damage(queue, statement, task):
    with contextlib.closing(sqlite3.connect(queue.path, timeout=DEADLINE)) as database, database:
        database.execute(statement, [task])


@pytest.mark.parametrize(
    "statement",
    [
        """update jq_task set command = '["tr' where id = ?""",
        "update jq_task set command = '[1]' where id = ?",
        "update jq_task set command = '[]' where id = ?",
        "update jq_task set params = '{\"a' where id = ?",
        "update jq_task set class = 99 where id = ?",
        "update jq_class set labels = '{' where id = (select class from jq_task where id = ?)",
    ],
)
def test_a_task_that_cannot_be_read_fails_and_can_still_be_looked_at(queue, statement):
    bad = queue.enqueue("--cpus", 2, "true")
    good = queue.enqueue("true")
    damage(queue, statement, bad)

    queue.work("--cpus", 2)

    assert (queue.state(bad), queue.state(good)) == ("failed", "succeeded")
    assert f"enqueue task {bad} anew" in queue.task(bad)["error"]
    assert [task["id"] for task in queue.json("list")] == [bad, good]
    assert "damaged" in queue.jq("show", bad).stdout
    for command in (["list"], ["why", bad], ["prune", bad]):
        queue.jq(*command)


def test_a_running_task_whose_result_is_damaged_does_not_stop_its_worker(queue):
    bad = queue.shell(f"jq report --result a=1; {until_exists('go')}; jq report --result b=2")
    good = queue.enqueue("--after-any", bad, "true")
    queue.worker()
    wait_until(lambda: queue.column("select result from attempts where result not null"), "it has")
    damage(queue, "update jq_run set result = '{' where task = ?", bad)

    (queue.folder / "go").touch()

    queue.await_state(bad, "failed")
    assert "damaged" in queue.task(bad)["error"]
    wait_until(lambda: queue.task(good)["finished_at"], "the worker has gone on")
