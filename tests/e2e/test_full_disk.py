"""A real, small file system that fills up."""

import os
import subprocess

import pytest
from harness import until_exists, wait_until
from protocol_clients import every_client, script


@pytest.fixture
def disk(queue):
    """Holds the queue and its storage."""
    folder = queue.path.parent
    folder.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24M", "small", folder])
    if mount.returncode != 0:
        pytest.skip("mounting a small file system needs root")
    yield folder
    queue.close()
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    subprocess.run(["sh", "-c", f"cat /dev/zero > '{disk}/filler'"], stderr=subprocess.DEVNULL)
    assert os.statvfs(disk).f_bavail == 0


def test_an_endless_log_does_not_fill_the_disk(queue, disk):
    task = queue.shell("yes | head -c 100000000; echo done")
    queue.work()

    assert queue.state(task) == "succeeded"
    assert queue.log(task).endswith("done\n")
    assert os.statvfs(disk).f_bavail > 0


def test_files_wait_on_their_host_for_room_unless_the_task_is_cancelled(queue, disk, far):
    script = 'head -c 30000000 /dev/zero > "$JQ_OUTPUT/large"'
    kept, cancelled = queue.shell(script), queue.shell(script)
    far.worker("--cpus", "2")
    held_up = "select count(*) from events where kind = 'transfer' and detail like '%no room%'"
    wait_until(lambda: queue.column(held_up) == [2], "both are held up")

    queue.jq("cancel", cancelled)
    wait_until(lambda: queue.state(cancelled) == "cancelled", "the cancel has ended it")
    assert queue.state(kept) == "running"
    subprocess.run(["mount", "-o", "remount,size=100M", disk], check=True)
    queue.jq("wait", kept)

    assert os.path.getsize(f"{queue.task(kept)['output']}/large") == 30_000_000


def test_a_task_that_meets_a_full_disk_uses_no_retry_and_goes_on_when_there_is_room(queue, disk):
    task = queue.shell(
        f'echo > started; {until_exists("go")}; head -c 99999 /dev/zero > "$JQ_OUTPUT/x"'
    )
    log = queue.folder / "worker.log"
    with log.open("w") as file:
        queue.worker(stderr=file)
    queue.await_file("started")

    fill(disk)
    (queue.folder / "go").touch()
    wait_until(lambda: "the disk was full" in log.read_text(), "the task has failed")
    (disk / "filler").unlink()
    queue.jq("wait", task)

    assert queue.outcomes(task) == ["lost", "succeeded"]


def test_a_worker_claims_nothing_below_the_floor(queue, disk):
    task = queue.enqueue("true")
    fill(disk)
    os.truncate(disk / "filler", (disk / "filler").stat().st_size - (1 << 20))
    queue.worker()

    wait_until(lambda: "worker-paused" in queue.column("select kind from events"), "it has paused")
    assert queue.state(task) == "ready"
    (disk / "filler").unlink()
    queue.jq("wait", task)


def test_a_full_disk_can_be_read_and_pruned_and_refuses_new_tasks_whole(queue, disk):
    queue.shell('head -c 4000000 /dev/zero > "$JQ_OUTPUT/big"')
    queue.work()
    fill(disk)

    assert "disk is full" in queue.jq("enqueue", "--array", "1-9999", "true", code=1).stderr
    fill(disk)
    assert len(queue.json("list")) == 1
    queue.jq("prune", "--all")

    assert queue.enqueue("true") == 2


def test_files_can_be_measured_and_pruned_on_a_full_disk(queue, disk):
    save = 'jq report --checkpoint "$JQ_OUTPUT/big"'
    task = queue.shell(f'head -c 2000000 /dev/zero > "$JQ_OUTPUT/big"; {save}; {save}')
    queue.work()
    fill(disk)

    assert queue.json("du", task)["total"] > 6_000_000
    fill(disk)
    assert "freed 3.8M" in queue.jq("prune", "--files", "--keep", 1, task).stderr

    assert queue.enqueue("--like", task) == 2


def test_a_task_that_fills_the_disk_can_be_cancelled_and_pruned(queue, disk):
    task = queue.shell('cat /dev/zero > "$JQ_OUTPUT/big"')
    queue.worker()
    wait_until(lambda: queue.outcomes(task)[:1] == ["lost"], "its end is recorded")

    queue.jq("cancel", task)
    queue.jq("prune", task)

    queue.jq("wait", queue.enqueue("true"))


@every_client
def test_a_save_that_fills_the_disk_uses_no_retry_though_its_file_is_gone(queue, disk, client):
    (queue.folder / "model").write_bytes(b"x" * (30 << 20))
    task = queue.shell(f"[ $JQ_ATTEMPT = 2 ] || {script(client, {'checkpoint': 'model'})}")

    queue.work()

    assert queue.outcomes(task) == ["lost", "succeeded"]


def test_nor_does_a_script_that_tidies_up_after_filling_it(queue, disk):
    task = queue.shell("""[ $JQ_ATTEMPT = 2 ] && exit; cd "$JQ_OUTPUT"
        cat /dev/zero > model.tmp || { sleep 1; rm model.tmp; exit 1; }""")

    queue.work()

    assert queue.outcomes(task) == ["lost", "succeeded"]


def test_a_worker_that_starts_on_a_full_disk_waits_for_room(queue, disk):
    task = queue.enqueue("true")
    fill(disk)
    worker = queue.start("jq-worker", "--until-idle", stderr=subprocess.PIPE, text=True)
    assert "waiting" in worker.stderr.readline()

    (disk / "filler").unlink()

    assert worker.wait() == 0
    assert queue.outcomes(task) == ["succeeded"]


@pytest.fixture
def mount(queue):
    """Changes how the storage is mounted; with no options, unmounts it."""
    real, point = queue.folder / "real", queue.folder / "point"
    real.mkdir()
    point.mkdir()
    if subprocess.run(["mount", "--bind", real, point]).returncode != 0:
        pytest.skip("mounting needs root")
    queue.jq("init", "--storage", point)

    def mount(options=None):
        subprocess.run(["umount", "--lazy", point])
        if options:
            subprocess.run(["mount", "-o", options, real, point], check=True)

    yield mount
    queue.close()
    mount()


def test_read_only_storage_is_waited_for_and_counts_against_no_task(queue, mount):
    task = queue.shell(f'echo > began; {until_exists("go")}; touch "$JQ_OUTPUT/model"')
    queue.worker()
    queue.await_file("began")

    mount("bind,ro")
    (queue.folder / "go").touch()
    wait_until(lambda: queue.column("select 1 from workers where paused like '%read-only'"), "so")
    mount("bind")

    queue.jq("wait", task)
    assert queue.outcomes(task) == ["lost", "succeeded"]


@every_client
def test_jobq_writes_nothing_beneath_a_storage_that_is_unmounted(queue, mount, client):
    (queue.folder / "code").mkdir()
    (queue.folder / "code/train.py").touch()
    calls = script(client, {"report": {"loss": 1}}, {"checkpoint_values": {"a": 1}})
    go = until_exists(queue.folder / "go")
    task = queue.shell(f"echo > {queue.folder}/began; {go}; touch new; {calls}", "--upload", "code")
    queue.worker()
    queue.await_file("began")

    mount()
    (queue.folder / "go").touch()
    wait_until(lambda: queue.outcomes(task) == ["lost"], "it is lost")
    for words in (["enqueue", "--upload", "code", "true"], ["retry", "--fresh", "--all"]):
        queue.jq(*words, code=None)

    assert os.listdir(queue.folder / "point") == []
    mount("bind")
    queue.jq("wait", task)


def test_a_task_that_writes_beneath_it_does_not_succeed_when_it_is_back(queue, mount):
    task = queue.shell(f"""echo > began; {until_exists("go")}
        mkdir -p "$JQ_OUTPUT"; echo w > "$JQ_OUTPUT/model"; {until_exists("back")}""")
    queue.worker()
    queue.await_file("began")

    mount()
    (queue.folder / "go").touch()
    wait_until(lambda: queue.outcomes(task) == ["lost"], "it is stopped")
    mount("bind")
    (queue.folder / "back").touch()

    queue.jq("wait", task)
    assert os.listdir(queue.task(task)["output"]) == ["model"]
