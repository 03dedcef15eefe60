"""`jq backup` and `jq restore`."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from clouds import Vast
from harness import DEADLINE, is_alive, until_exists, wait_until

SAVE = 'echo "$1" > weights; jq report --checkpoint weights'


@pytest.fixture
def backup(queue):
    """Of a queue with one task that has succeeded."""
    queue.shell('echo logged; echo made > "$JQ_OUTPUT/file"')
    queue.work()
    queue.jq("backup", "backup.db")
    return queue.folder / "backup.db"


def read(file, query):
    with contextlib.closing(sqlite3.connect(file)) as database:
        return database.execute(query).fetchall()


def alter(file, script):
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.executescript(script)


def storage_of(queue):
    return queue.path.with_name("queue.db.storage")


def test_backups_of_a_busy_queue_are_whole_and_have_all_that_was_acknowledged(queue):
    worker = queue.worker("--cpus", 2)
    stop = queue.folder / "stop"
    adding = queue.start(
        "sh",
        "-ec",
        f"until [ -e '{stop}' ]; do yes '{{\"command\": [\"true\"]}}' | head -10 |"
        " jq enqueue --from - > /dev/null; done",
    )
    counts = [0]
    for _ in range(4):
        wait_until(lambda: len(queue.sql("select id from tasks")) > counts[-1], "more are added")
        before = len(queue.sql("select id from tasks"))
        queue.jq("backup", "--force", "backup.db")
        [(count,)] = read(queue.folder / "backup.db", "select count(*) from tasks")
        assert count >= before
        assert count % 10 == 0
        counts.append(count)
    stop.touch()
    assert adding.wait(DEADLINE) == 0
    worker.terminate()
    worker.wait(DEADLINE)

    queue.jq("restore", "--force", "backup.db")
    queue.work("--cpus", 2)

    assert queue.column("select state from tasks") == ["succeeded"] * counts[-1]


def test_a_task_goes_on_from_the_backups_checkpoint_and_keeps_clear_of_later_files(queue):
    script = f"""
        save() {{ {SAVE}; }}
        cat "$JQ_CHECKPOINT/weights" 2> /dev/null
        save "of attempt $JQ_ATTEMPT"
        {until_exists(queue.folder / "go")}
        [ -e restored ]"""
    task = queue.shell(script, "--retries", 1, "--backoff", "1ms")
    worker = queue.worker()
    wait_until(lambda: queue.sql("select 1 from checkpoints"), "it has saved")
    said = queue.jq("backup", "backup.db").stderr
    (queue.folder / "go").touch()
    queue.await_state(task, "failed")
    later = queue.enqueue("--hold", "true")

    refusal = queue.jq("restore", "--force", "backup.db", code=1).stderr
    assert f"process {worker.pid} has the queue open" in refusal
    worker.kill()
    worker.wait()
    assert "1 task that had been running" in queue.jq("restore", "--force", "backup.db").stderr
    assert "attempt 2" in queue.jq("show", task).stdout
    (queue.folder / "restored").touch()
    queue.work()

    assert "checkpoints, outputs and logs are not in it" in said
    assert queue.outcomes(task) == ["stopped", "succeeded"]
    assert queue.log(task) == "of attempt 1\n"
    with open(queue.jq("checkpoint", task).stdout.strip() + "/weights") as weights:
        assert weights.read() == "of attempt 3\n"
    assert queue.enqueue("true") == later + 1
    queue.jq("doctor")


def test_a_worker_on_another_host_is_refused_and_kills_its_task(queue, far):
    task = queue.shell(f"echo $$ > {queue.folder}/pid; exec sleep 1000")
    worker = far.worker(stderr=subprocess.PIPE, text=True)
    pid = int(queue.await_file("pid"))
    queue.jq("backup", "backup.db")

    far.link.hold_bulk(0)
    far.link.cut()
    wait_until(
        lambda: queue.jq("restore", "--force", "backup.db", code=None).returncode == 0,
        "its pipes have let go of the queue",
    )
    far.link.hold_bulk(None)

    assert worker.wait(DEADLINE) == 1
    assert "replaced" in worker.stderr.read()
    wait_until(lambda: not is_alive(pid), "its task is killed")
    assert (queue.state(task), queue.outcomes(task)) == ("ready", ["stopped"])


def test_on_a_new_host_the_storage_must_be_put_back_or_named(queue, backup):
    storage_of(queue).rename(queue.folder / "moved")
    shutil.rmtree(queue.path.parent)

    assert "--without-storage" in queue.jq("restore", backup, code=1).stderr
    assert not queue.path.exists()
    queue.jq("restore", backup, "--storage", "moved")

    assert queue.log(1) == "logged\n"
    assert queue.task(1)["output"].startswith(f"{queue.folder}/moved/")
    assert queue.path.stat().st_mode & 0o777 == 0o600
    assert queue.enqueue("true") == 1_000_002
    assert sorted(path.name for path in queue.path.parent.glob("queue.db.*")) == ["queue.db.local"]


def test_without_its_storage_a_queue_says_what_is_missing_and_works(queue, backup):
    shutil.rmtree(queue.path.parent)

    said = queue.jq("restore", backup, "--without-storage").stderr
    queue.jq("retry", 1)
    queue.work()

    assert "lacks 0 checkpoints and 1 output folder" in said
    assert queue.log(1) == "logged\n"


def test_a_damaged_queue_is_replaced_and_kept(queue, backup):
    for file in queue.path.parent.glob("queue.db*"):
        if file.is_file():
            file.write_bytes(b"junk" * 2000)

    queue.jq("restore", "--force", backup)

    assert queue.state(1) == "succeeded"
    (kept,) = queue.path.parent.glob("queue.db.replaced-" + "?" * 16)
    assert kept.read_bytes() == b"junk" * 2000


def test_a_restore_is_undone_by_restoring_what_it_replaced(queue, backup):
    later = queue.enqueue("true")
    kept = queue.jq("restore", "--force", backup).stderr.partition("kept as ")[2].strip()
    assert queue.column("select id from tasks") == [1]

    queue.jq("restore", "--force", kept)

    assert queue.column("select id from tasks") == [1, later]


@pytest.mark.parametrize("how", ["restored", "copied"])
def test_a_copy_leaves_the_originals_machines_alone_until_its_pool_is_resumed(queue, how):
    copy = {"JQ_QUEUE": str(queue.folder / "copy.db")}
    with Vast(queue.folder / "vast", boots=False) as cloud:
        queue.env |= cloud.env
        queue.jq("pool", "add", "p", "--provider", "vast", "--budget", 5, "--poll", "100ms")
        if how == "restored":
            queue.jq("backup", "backup.db")
            queue.jq("restore", "backup.db", env=copy)
        else:
            read(queue.path, f"vacuum into '{copy['JQ_QUEUE']}'")
        queue.enqueue("--pool", "p", "true")
        original = queue.start("jq", "pool", "run")
        wait_until(cloud.machines, "the original has rented a machine")
        original.terminate()
        original.wait(DEADLINE)

        log = queue.jq("pool", "run", "--until-idle", env=copy).stderr
        refusal = queue.jq("pool", "rm", "p", env=copy, code=1).stderr
        assert "restored or copied" in log
        assert "jq pool resume p" in refusal
        assert len(cloud.machines()) == 1

        queue.jq("pool", "resume", "p", env=copy)
        queue.jq("pool", "run", "--until-idle", env=copy)
        assert cloud.machines() == []


def test_a_restored_pool_can_be_forgotten_without_asking_its_provider(queue):
    queue.jq("pool", "add", "p", "--provider", "vast", "--budget", 5)
    queue.jq("backup", "backup.db")
    assert "pool p is paused" in queue.jq("restore", "--force", "backup.db").stderr

    assert "left any machines" in queue.jq("pool", "rm", "p", "--force").stderr
    assert queue.json("pool", "list") == []


def cut_off(file):
    file.write_bytes(file.read_bytes()[:20_000])


def scramble(file):
    whole = file.read_bytes()
    file.write_bytes(whole[:8192] + b"\xff" * 40_960 + whole[49_152:])


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda file: file.unlink(), "no such file"),
        (lambda file: (file.unlink(), file.mkdir()), "not a jobq backup"),
        (lambda file: file.write_text(""), "not a jobq backup"),
        (lambda file: file.write_text("some notes\n" * 50), "not a jobq backup"),
        (lambda file: alter(file, "pragma application_id = 7"), "not a jobq backup"),
        (lambda file: alter(file, "pragma user_version = 999"), "format 999"),
        (cut_off, "cut off or damaged"),
        (scramble, "cut off or damaged"),
    ],
)
def test_a_bad_backup_is_refused_and_the_queue_stays(queue, backup, spoil, complaint):
    later = queue.enqueue("true")
    spoil(backup)

    assert complaint in queue.jq("restore", "--force", backup, code=2).stderr
    assert queue.column("select id from tasks") == [1, later]


def test_misuse_changes_no_file(queue, backup):
    (queue.folder / "notes").write_text("mine")
    (queue.folder / "link").symlink_to(queue.path)
    queue.enqueue("true")
    before = backup.read_bytes()

    for words, complaint in [
        (("backup", backup), "add --force"),
        (("backup", "--force", "notes"), "is not a backup"),
        (("backup", "--force", "."), "is not a backup"),
        (("backup", "--force", "link"), "part of the queue"),
        (("backup", "--force", f"{queue.path}-wal"), "part of the queue"),
        (("backup", "absent/backup.db"), "there is no folder"),
        (("backup", ""), "name one"),
        (("backup", "new.db", "--queue", "ssh://127.0.0.1:1"), "only on the queue's own"),
        (("restore", backup), "add --force"),
        (("restore", "--force", "link"), "the queue itself"),
        (("restore", backup, "--queue", "."), "not a plain file"),
        (("restore", backup, "--queue", "ssh://127.0.0.1:1"), "only on the queue's own"),
        (("list", "--queue", backup), "is a backup"),
    ]:
        assert complaint in queue.jq(*words, code=2).stderr
    assert "no queue" in queue.jq("backup", "--force", backup, "--queue", "typo.db", code=1).stderr

    assert (backup.read_bytes(), (queue.folder / "notes").read_text()) == (before, "mine")
    assert queue.column("select id from tasks") == [1, 2]
    assert not list(queue.folder.glob("typo*")) + list(queue.folder.glob("*partial*"))


def test_a_full_disk_keeps_the_earlier_backup(queue, backup):
    disk = queue.folder / "disk"
    disk.mkdir()
    size = f"size={backup.stat().st_size + 50_000}"
    if subprocess.run(["mount", "-t", "tmpfs", "-o", size, "small", disk]).returncode != 0:
        pytest.skip("mounting a small file system needs root")
    try:
        shutil.copy(backup, disk)

        assert "that disk is full" in queue.jq("backup", "--force", "disk/backup.db", code=1).stderr
        assert os.listdir(disk) == ["backup.db"]
        assert (disk / "backup.db").read_bytes() == backup.read_bytes()
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("made_by", ["cp", "restore"])
def test_a_copy_changes_nothing_until_it_has_a_storage_of_its_own(queue, made_by):
    queue.jq("init", "--storage", "storage")
    task = queue.shell('echo original > "$JQ_OUTPUT/model"')
    queue.work()
    copy = ("--queue", "copy/queue.db")
    if made_by == "cp":
        queue.run("cp", "-a", "state", "copy")
    else:
        queue.jq("backup", "backup")
        queue.jq("restore", *copy, "backup")

    assert queue.jq("list", *copy, "--ids").stdout == f"{task}\n"
    for words in (["prune", "--all"], ["retry", "--fresh", task], ["enqueue", "true"]):
        assert "is the original's" in queue.jq(*copy, *words, code=2).stderr
    queue.work(*copy, code=2)
    queue.run("cp", "-a", "storage", "own")
    queue.jq("init", *copy, "--storage", "own")
    queue.jq("prune", *copy, "--all")

    assert Path(queue.task(task)["output"], "model").read_text() == "original\n"
    assert list(queue.folder.glob("own/*/outputs/*")) == []
