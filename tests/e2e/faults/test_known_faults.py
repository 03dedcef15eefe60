"""Faults that other queues have had, and that no test of a feature would meet."""

import contextlib
import json
import re
import shutil
import sqlite3
from datetime import datetime, timedelta

from harness import ROOT, is_alive, wait_until


def test_tasks_started_in_a_burst_outlive_their_workers_idleness(queue):
    """A parent-death signal follows the thread, and thread pools end theirs after 10 s or so."""
    queue.jq("enqueue", "--array", "1-16", "sleep", 999)
    queue.worker("--cpus", 16, "--lease", "6s")
    wait_until(lambda: queue.column("select count(pid) from attempts") == [16], "all have started")

    def last_heard():
        return datetime.fromisoformat(queue.column("select seen_at from workers")[0])

    until = last_heard() + timedelta(seconds=11)
    wait_until(lambda: last_heard() > until, "the worker has long had nothing to do")

    assert queue.column("select outcome from attempts") == [None] * 16
    assert all(map(is_alive, queue.column("select pid from attempts")))


def test_a_process_with_a_dead_workers_pid_is_neither_taken_for_it_nor_killed(queue):
    task = queue.shell("[ $JQ_ATTEMPT != 1 ] || { echo $$ > pid; exec sleep 999; }")
    worker = queue.worker("--lease", "1h")
    pid = int(queue.await_file("pid"))
    worker.kill()
    worker.wait()
    wait_until(lambda: not is_alive(pid), "its task has gone too")
    shutil.rmtree(f"{queue.path}.local/spool/1")  # Its lock would tell of the death too.
    bystander = queue.start("sleep", 999)
    with contextlib.closing(sqlite3.connect(queue.path, autocommit=True)) as database:
        for table in ("jq_worker", "jq_run"):
            database.execute(f"update {table} set pid = ?", [bystander.pid])

    queue.work()

    assert queue.outcomes(task) == ["lost", "succeeded"]
    assert bystander.poll() is None


def test_a_warning_leaves_the_json_whole(queue):
    failed = queue.shell("jq report --result loss=1; false")
    queue.enqueue("true")
    queue.work()

    for command in (("list", "-n", 1), ("result", failed)):
        done = queue.jq(*command, "--json")
        assert done.stderr
        assert json.loads(done.stdout)


def test_adding_claiming_and_listing_read_no_more_as_history_grows(queue):
    """Bytes, since unlike times they are the same on a loaded machine."""

    def bytes_read():
        work = "jq enqueue true; jq-worker --until-idle; jq list; jq why 1"
        counts = queue.run("sh", "-ec", f"{{ {work}; }} > /dev/null; cat /proc/$$/io").stdout
        return int(re.search(r"rchar: (\d+)", counts)[1])

    queue.jq("init")
    when_empty = bytes_read()
    queue.jq("enqueue", "--array", "1-50000", "--group", "old", "true")
    queue.jq("cancel", "--group", "old")
    queue.jq("enqueue", "--array", "1-50000", "--gpus", 99, "true")

    assert bytes_read() - when_empty < queue.path.stat().st_size / 20


def test_the_manual_names_only_tests_that_exist():
    page = (ROOT / "docs/internals/faults.md").read_text()
    links = re.findall(r"\[`(\w+)`\]\(\.\./\.\./(tests/[^)]+)\)", page)

    assert len(links) >= 14
    for name, file in links:
        assert re.search(rf"\b{name}[()]", (ROOT / file).read_text()), name
