"""`jq events --follow`, on the queue's host and from another."""

import json
import signal
import subprocess

import pytest
from harness import DEADLINE, wait_until


@pytest.fixture(params=["here", "ssh"])
def env(request, queue):
    if request.param == "here":
        return {}
    sshd = request.getfixturevalue("sshd")
    return {**sshd.env, "JQ_QUEUE": sshd.url(queue.path)}


class Follower:
    def __init__(self, queue, *words, env=None):
        self.path = queue.folder / "_".join(["printed", *words])
        with self.path.open("w") as output:
            self.process = queue.start(
                "jq", "events", "--follow", *words, env=env, stdout=output, stderr=subprocess.PIPE
            )

    def lines(self, count):
        wait_until(lambda: self.path.read_text().count("\n") >= count, f"{count} lines are printed")
        return self.path.read_text().splitlines()

    def events(self, count):
        return [json.loads(line) for line in self.lines(count)]


def test_ends_are_printed_once_also_after_a_prune_and_ctrl_c_is_quiet(queue, env):
    queue.jq("cancel", queue.enqueue("true"))
    everything = Follower(queue, "--json", env=env)
    failures = Follower(queue, "--kind", "failed", env=env)
    everything.lines(1)

    for rounds, command in enumerate(["true", "false", "true", "false"], start=1):
        queue.jq("prune", "--all")
        queue.enqueue(command)
        queue.work()
        everything.lines(1 + rounds)
        failures.lines(0 if rounds < 2 else 1 + rounds // 2)

    for follower in everything, failures:
        follower.process.send_signal(signal.SIGINT)
        assert follower.process.communicate(timeout=DEADLINE)[1] == b""
        assert follower.process.returncode == -signal.SIGINT
    kinds = ["cancelled", "succeeded", "failed", "succeeded", "failed"]
    assert [(e["task"], e["kind"]) for e in everything.events(5)] == list(enumerate(kinds, start=1))
    title, *rows = (line.split() for line in failures.lines(3))
    assert title == ["AT", "TASK", "WORKER", "KIND", "DETAIL"]
    assert [row[2:4] for row in rows] == [["3", "failed"], ["5", "failed"]]
    assert rows[0][4:] == queue.task(5)["error"].split()


def test_it_starts_with_the_newest_and_keeps_up_with_a_flood(queue):
    queue.jq("enqueue", "--array", "1-2500", "true")
    queue.jq("hold", "1-3")
    follower = Follower(queue, "--json", "-n", "1")
    follower.lines(1)

    queue.jq("cancel", "--all")

    assert follower.events(2501) == queue.json("events")[2:]


def test_it_ends_quietly_when_its_reader_has_gone(queue, env):
    queue.jq("cancel", queue.enqueue("true"))

    done = queue.run("sh", "-c", "jq events -f --json | head -n 1", env=env)

    assert (json.loads(done.stdout)["kind"], done.stderr) == ("cancelled", "")
