"""Writes VERSION.tar.gz beside this file: a small queue, its storage and a backup of it.

Run it once for each release, from tests/e2e, with `../../dev exec python -m releases.make`.
test_releases.py holds every later release to it, so never write one again.
"""

import contextlib
import json
import re
import shutil
import socket
import sqlite3
import tarfile
from pathlib import Path

from harness import BIN, ROOT, Queue, wait_until

# Rows keep the folder in which they were made, so it is the same for everyone.
FOLDER = Path("/tmp/jobq-release")

MEASURES = """echo "a line of log"; echo "and one of stderr" >&2; echo made > "$JQ_OUTPUT/file"
jq report --step 1 loss=0.5; jq report --step 2 loss=nan; jq report --result accuracy=0.75
jq report --note 'ünïcode'; jq report --progress 0.5"""
SPAWNS = """[ "$JQ_ATTEMPT" = 1 ] || exit 0
echo '{"command": ["echo", "child"], "name": "child"}' > "$JQ_OUTPUT/children"
jq report --spawn "$JQ_OUTPUT/children" """
SAVES_A_PART = """cd "$JQ_OUTPUT"; echo $RANK > part-$RANK
jq report --checkpoint part-$RANK --part --step 1"""
RESUMES = """[ -z "$JQ_CHECKPOINT" ] || { cat "$JQ_CHECKPOINT/weights"; echo "$SECRET"; exit; }
cd "$JQ_OUTPUT"; echo "weights of step 7" > weights; jq report --checkpoint weights --step 7
exec sleep 1000"""
TRAINING = "model=mlp data=line width=4 optimizer=adam lr=0.05 steps=6 checkpoint_every=3"


def fill_with_newer_kinds(queue):
    """What release 0.1.0 did not have."""
    (FOLDER / "photos").mkdir()
    (FOLDER / "photos/cat").write_text("cat\n")
    copies = 'cp "$JQ_DATA_PHOTOS/cat" "$JQ_VOLUME_MODELS"'
    files = ("--data", "photos=photos", "--queue-volume", "models")
    queue.shell(copies, "--name", "copies", *files, "--stall", "1h", "--preemptible")
    queue.enqueue("--name", "contained", "--hold", "--image", "busybox", "true")
    search = ("--goal", "loss:min", "--space", "x=int(1,2)", "--sampler", "grid")
    queue.jq("sweep", "--name", "sweep", *search, "--", "jq", "report", "--result", "loss={x}")
    queue.jq("notify", "add", "--group", "none", "--", "true")


def fill(queue):
    here = ("--cwd", "/")
    measures = queue.shell(MEASURES, *here, "--name", "measures", "--group", "g", "--tag", "k=v")
    fails = queue.shell("echo no; exit 3", "--name", "fails", "--retries", 1, "--backoff", "1ms")
    queue.enqueue("--name", "skipped", "--after", fails, "true")
    queue.jq("cancel", queue.enqueue("--name", "cancelled", "--key", "once", "true"))
    queue.shell(SPAWNS, "--name", "spawns")
    queue.shell(SAVES_A_PART, "--name", "ranks", "--ranks", 2)
    params = [word for param in TRAINING.split() for word in ("--param", param)]
    queue.enqueue("--name", "trained", "--job", "train", "--keep", 2, *params)
    fill_with_newer_kinds(queue)
    queue.work("--cpus", 2, "--name", "first")

    (FOLDER / "project").mkdir()
    (FOLDER / "project/greeting").write_text("from the upload\n")
    upload = ("--upload", "project", "--after", measures)
    queue.enqueue("--name", "held", "--hold", *upload, "cat", "greeting")
    queue.jq("pool", "add", "spare", "--provider", "local", "--max", 2)
    resumes = queue.shell(RESUMES, *here, "--name", "resumes", env={"SECRET": "of the submitter"})
    worker = queue.worker("--name", "second")
    wait_until(lambda: queue.sql("select 1 from checkpoints where task = ?", resumes), "it saves")
    worker.terminate()
    worker.wait()


def forget_this_host(queue):
    with contextlib.closing(sqlite3.connect(queue.path)) as database:
        database.executescript("""
            update jq_worker set host = 'host', address = '192.0.2.1', machine = 'host',
                                 boot_id = 'boot', pid_namespace = 1;
            vacuum""")


def read_views(queue):
    views = queue.column("select name from sqlite_master where type = 'view'")
    return {view: queue.sql(f"select * from {view}") for view in views}


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    FOLDER.mkdir()
    queue = Queue(FOLDER)
    try:
        (FOLDER / "bin").symlink_to(BIN)
        queue.env = {
            "PATH": f"{FOLDER}/bin:/usr/bin:/bin",
            "HOME": str(FOLDER),
            "JQ_QUEUE": str(queue.path),
            "JQ_LOCK_DIR": str(FOLDER / "locks"),
        }
        version = re.search(r"\d+\.\d+\.\d+", queue.jq("version").stdout)[0]
        fill(queue)
        forget_this_host(queue)
        state = queue.path.parent
        queue.jq("backup", state / "backup.db")
        (state / "views.json").write_text(json.dumps(read_views(queue), indent=1))
        shutil.rmtree(state / "queue.db.local")
        private = re.compile(rf"{re.escape(str(ROOT))}|{re.escape(socket.gethostname())}".encode())
        for file in filter(Path.is_file, state.rglob("*")):
            assert not private.search(file.read_bytes()), f"{file} names this host or checkout"
        with tarfile.open(Path(__file__).with_name(f"{version}.tar.gz"), "x:gz") as archive:
            archive.add(state, "state", filter=without_owner)
    finally:
        queue.close()
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
