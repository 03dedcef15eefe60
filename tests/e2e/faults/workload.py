"""Keeps a graph of every kind of task running, and notes what the queue has promised."""

import json
import subprocess
import time
from pathlib import Path

from harness import BIN, DEADLINE, wait_until

SCRIPT = Path(__file__).with_name("task.sh")
CHILDREN = 3


def entry(name, kind=None, **options):
    return {"name": name, "command": ["/bin/sh", str(SCRIPT), kind or name], **options}


def warm(name, **options):
    return {"name": name, "job": "warm", "params": {"script": f"sh '{SCRIPT}' write"}, **options}


AT_HOME = [
    entry("endless", priority=1),
    *[entry("short")] * 80,
    entry("train"),
    entry("spawn"),
    entry("flaky"),
    entry("litter"),
    *[warm("write-warm")] * 5,
    entry("write", after=["short", "train", "spawn", "flaky"]),
    entry("ranks", "train", ranks=2, after=["write", "write-warm"]),
]
WITH_A_POOL = [
    *AT_HOME,
    entry("train-there", "train", pool="p"),
    entry("write-there", "write", pool="p", after=["train-there", "write"]),
    *[warm("write-warm-there", pool="p")] * 2,
]
ONLY_SHORT = [entry("short")] * 300


class Workload:
    def __init__(self, queue, batch=AT_HOME, retries=1):
        self.queue = queue
        self.batch = batch
        self.ledger = queue.folder / "ledger"
        self._options = ("--retries", retries, "--backoff", "0s", "--timeout", "1h")
        self._batches = 0
        self._usual_call = 0.0
        self._all_ended_below = 0

        # What the queue has printed or shown, and so must keep.
        self.acknowledged = {}
        self.ends = {}
        self.checkpoints = {}

        job = {"command": [str(BIN.parent / "tests/warm_job")], "warm": True}
        self._write("warm.json", [job | {"params": {"script": {"type": "string"}}}])
        self._write("batch.jsonl", self.batch)
        self._write("children.jsonl", [entry("child", "short")] * CHILDREN)
        self.ledger.touch()
        queue.env |= {"LEDGER": str(self.ledger), "JQ_JOBS_PATH": str(queue.folder)}
        queue.jq("init")

    def _write(self, name, entries):
        (self.queue.folder / name).write_text("\n".join(map(json.dumps, entries)))

    def start_enqueue(self):
        self._batches += 1
        return self.queue.start(
            *("jq", "enqueue", "--group", f"batch-{self._batches}", *self._options),
            *("--from", "batch.jsonl"),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish_enqueue(self, process):
        """Returns its exit status and its complaint."""
        printed, complaint = process.communicate(timeout=DEADLINE)
        group = process.args[3]
        self.acknowledged |= {int(line): group for line in printed.split("\n")[:-1]}
        return process.returncode, complaint

    def enqueue(self):
        began = time.monotonic()
        status, complaint = self.finish_enqueue(self.start_enqueue())
        assert status == 0, complaint
        self._usual_call = time.monotonic() - began

    def kill_an_enqueue(self, chance):
        """False if it was over too soon."""
        process = self.start_enqueue()
        time.sleep(chance.uniform(0, self._usual_call))
        process.kill()
        return self.finish_enqueue(process)[0] != 0

    def unfinished(self, condition="true"):
        query = f"select id from tasks where id >= ? and finished_at is null and {condition}"
        return self.queue.column(query, self._all_ended_below)

    def cancel_the_endless(self, sparing=0):
        newest_first = self.unfinished("name = 'endless' and not cancelling order by id desc")
        if endless := newest_first[sparing:]:
            done = self.queue.jq("cancel", *endless, code=None)
            # One may just have been lost for the fifth time. `drain` runs it again.
            assert done.returncode == 0 or "already ended" in done.stderr, done.stderr

    def feed(self):
        self.look()
        if len(self.unfinished("name not like '%-there'")) < len(self.batch) * 0.6:
            self.enqueue()
        self.cancel_the_endless(sparing=1)

    def look(self):
        rows = self.queue.sql(
            "select id, state, attempts, finished_at from tasks where id >= ?",
            self._all_ended_below,
        )
        for row in rows:
            if row["state"] in ("succeeded", "cancelled"):
                assert self.ends.setdefault(row["id"], row) == row, "a task has a second outcome"
        self._all_ended_below = min(
            (row["id"] for row in rows if not row["finished_at"]), default=self._all_ended_below
        )
        newer = "select * from checkpoints where id > ?"
        for row in self.queue.sql(newer, max(self.checkpoints, default=0)):
            self.checkpoints[row["id"]] = row

    def await_progress(self, tasks, meanwhile=lambda: None):
        goal = len(self.ends) + tasks

        def is_reached():
            time.sleep(0.02)  # Looking costs about as much as a short task.
            meanwhile()
            self.feed()
            return len(self.ends) >= goal

        wait_until(is_reached, f"{tasks} more tasks have ended")

    def drain(self, meanwhile):
        """Waits until every task has ended. Those that were lost too often are run again."""

        def has_shrunk():
            meanwhile()
            self.look()
            time.sleep(0.05)
            return len(self.unfinished()) < len(left)

        while True:
            self._all_ended_below = 0
            self.cancel_the_endless()
            while left := self.unfinished():
                wait_until(has_shrunk, f"one of the tasks {left[:9]} has ended")
            failed = self.queue.sql("select id, name, error from tasks where state = 'failed'")
            if not failed:
                return
            assert all(task["error"].startswith("lost 5 times") for task in failed), failed
            self.queue.jq("retry", "--state", "failed")
