"""Workers on three hosts are killed, stopped and given up under an ordinary script."""

import json
import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest
from harness import Queue, wait_until

from faults import amount
from faults.processes import kill_all

HOSTS = ["here", "far", "further"]
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


@pytest.fixture
def queue():
    """In a folder that any user may enter, so that only jobq's own modes keep them out."""
    queue = Queue(Path(tempfile.mkdtemp()))
    queue.folder.chmod(0o755)
    yield queue
    kill_all(queue)
    queue.close()
    shutil.rmtree(queue.folder)


def files_of(queue, task):
    output = Path(queue.task(task)["output"])
    files = [path for path in output.rglob("*") if path.is_file() and "mark-" not in path.name]
    return {str(path.relative_to(output)): path.read_text() for path in files}


class Scene:
    def __init__(self, queue, far):
        self.queue = queue
        self.far = far
        self.project = queue.folder / "project"
        self.ledger = queue.folder / "ledger"
        self.versions = {}
        self.workers = {}
        self.project.mkdir(mode=0o700)
        self.ledger.touch(mode=0o600)
        shutil.copy(Path(__file__).with_name("ordinary.sh"), self.project)
        (self.project / "raw").write_text("rows\n")
        queue.jq("init", "--storage", "mount")

    def enqueue(self, version):
        (self.project / "version").write_text(version)
        task = self.queue.enqueue(
            *(
                "--upload",
                self.project,
                "--env",
                f"LEDGER={self.ledger}",
                "--param",
                "to={jq.output}",
            ),
            *("sh", self.project / "ordinary.sh"),
        )
        self.versions[task] = version
        return task

    def start(self, host):
        start = self.queue.worker if host == "here" else self.far.worker
        where = {} if host == "here" else {"host": host}
        self.workers[host] = start("--cpus", 2, "--lease", "2s", **where)

    def strike(self, host, how):
        worker = self.workers[host]
        if how == "given up":
            self.queue.freeze(worker)
            state = "select 1 from workers where pid = ? and state = 'lost'"
            wait_until(lambda: self.queue.sql(state, worker.pid), "it is given up")
            worker.send_signal(signal.SIGCONT)
        else:
            worker.send_signal(how)
            worker.wait()
            self.start(host)

    def settle(self):
        while self.queue.jq("wait", "--all", code=None).returncode != 0:
            errors = self.queue.column("select error from tasks where state = 'failed'")
            assert all(error.startswith("lost 5 times") for error in errors), errors
            self.queue.jq("retry", "--state", "failed")
        for worker in self.workers.values():
            worker.terminate()
            worker.wait()

    def lines(self, kind):
        split = [line.split(maxsplit=5) for line in self.ledger.read_text().splitlines()]
        return [
            (int(task), int(attempt), rest) for task, attempt, word, *rest in split if word == kind
        ]


def check_no_file_is_lost(scene):
    names = {path.name for path in scene.queue.folder.rglob("mark-*")}
    assert {f"mark-{task}-{attempt}" for task, attempt, _ in scene.lines("wrote")} <= names


def check_the_record(scene):
    for task, attempt, (version, folder, params) in scene.lines("began"):
        [run] = scene.queue.sql(
            "select * from attempts where task = ? and attempt = ?", task, attempt
        )
        assert version == scene.versions[task]
        # A worker that is killed at once has told nothing, and then nothing is claimed.
        told = (folder, json.loads(params)) if run["pid"] else (None, None)
        assert (run["run_cwd"], json.loads(run["run_params"] or "null")) == told


def check_privacy(queue):
    places = [queue.folder / name for name in ("state", "mount", *HOSTS[1:])]
    # The fixtures' own folders may be closed, so this also shows that `find` can tell.
    (control := queue.folder / "mount/public").touch(mode=0o644)
    found = queue.run(*NOBODY, "find", *places, "-type", "f", "-readable", code=None, cwd="/")
    assert found.stdout.split() == [str(control)]


@pytest.mark.skipif(os.geteuid() != 0, reason="being another user needs root")
def test_files_are_kept_alike_recorded_and_private_on_any_host(queue, far, chance):
    scene = Scene(queue, far)
    undisturbed = {version: scene.enqueue(version) for version in ("one", "two")}
    queue.work()
    for host in HOSTS:
        scene.start(host)

    ways = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, "given up"]
    for strike in range(amount(8, soak=200)):
        for _ in range(7):
            scene.enqueue(chance.choice(list(undisturbed)))
        time.sleep(chance.uniform(0, 0.1))
        scene.strike(chance.choice(HOSTS), ways[strike % len(ways)])
    scene.settle()

    assert queue.sql("select 1 from attempts where attempt > 1"), "no fault has hit a task"
    for task, version in scene.versions.items():
        assert files_of(queue, task) == files_of(queue, undisturbed[version]), task
    check_no_file_is_lost(scene)
    check_the_record(scene)
    check_privacy(queue)
