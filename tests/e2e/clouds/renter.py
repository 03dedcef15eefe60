"""A user of a rented pool, who is called "p"."""

import os
import sys

from harness import BIN, DEADLINE, TORCH, wait_until

# Saves its steps as checkpoints: the first at once, and the second when asked to stop.
# A later attempt prints the step that it was given.
SAVER = """
    if [ -n "$JQ_CHECKPOINT" ]; then cat "$JQ_CHECKPOINT/step"; exit; fi
    save() { echo $1 >step && jq report --checkpoint step --step $1; }
    trap 'save 2; exit 1' TERM
    save 1
    sleep 1000 & wait"""


class Renter:
    def __init__(self, queue, cloud):
        self.queue = queue
        self.cloud = cloud
        self.provider = type(cloud).__name__.lower()
        self.log = queue.folder / "pool.log"
        queue.env |= cloud.env

    def add(self, *options, name="p", **more):
        """Options that are given overrule those here."""
        usual = {"--provider": self.provider, "--budget": 10, "--poll": "200ms"}
        words = [word for pair in usual.items() if pair[0] not in options for word in pair]
        return self.queue.jq("pool", "add", name, *words, *options, **more)

    def quote(self, *options, **more):
        done = self.add("--dry-run", *options, **more)
        return done.stdout + done.stderr

    def with_jobs(self):
        """Options for an image that has this build of jobq, and its LibTorch."""
        self.cloud.installed += [BIN.parent, sys.base_prefix, TORCH.parent]
        return "--jobs-prefix", BIN.parent, "--setup", f"export JQ_LIBTORCH='{TORCH}'"

    def shell(self, script, *options):
        return self.queue.shell(script, "--pool", "p", *options)

    def start(self, *options):
        with self.log.open("a") as log:
            return self.queue.start("jq", "pool", "run", *options, stdout=log, stderr=log)

    def finish(self, reconciler=None, code=0):
        """Lets `jq pool run --until-idle` end, and checks that no machine is left."""
        assert (reconciler or self.start("--until-idle")).wait(DEADLINE) == code
        assert not self.cloud.machines()
        assert set(self.queue.column("select state from machines")) <= {"destroyed"}

    def run_one_task(self, *options):
        task = self.shell("echo done", *options)
        self.finish()
        assert (self.queue.outcomes(task), self.queue.log(task)) == (["succeeded"], "done\n")

    def await_checkpoint(self):
        wait_until(lambda: self.queue.sql("select 1 from checkpoints"), "a checkpoint has arrived")

    def await_trouble(self, words, view="pools"):
        query = f"select 1 from {view} where instr(lower(trouble), lower(?))"
        wait_until(lambda: self.queue.sql(query, words), f"the trouble is {words!r}")

    def reasons(self):
        return self.queue.column("select reason from machines order by id")

    def label(self):
        """That of the pool's machines, without their id."""
        (storage,) = (self.queue.folder / "state/queue.db.storage").iterdir()
        return f"jobq-{storage.name}-p-"


def files_holding(secret, folder):
    paths = [os.path.join(top, name) for top, _, names in os.walk(folder) for name in names]
    return [path for path in paths if os.path.isfile(path) and secret.encode() in read(path)]


def read(path):
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""
