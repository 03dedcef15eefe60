"""`--queue-volume`: a folder that the queue keeps, and that tasks have on any host."""

import os
import shutil
import signal
import time

import pytest
from harness import until_exists, wait_until


def in_volume(queue, script, *options):
    return queue.shell(f'set -e; cd "$JQ_VOLUME_M"; {script}', "--queue-volume", "m", *options)


def held(queue, name, script, *options):
    """Runs the script, and then stays until `release`. Returns once the script has run."""
    script += f"; echo > {queue.folder}/{name}.ran; {until_exists(queue.folder / name)}"
    task = in_volume(queue, script, *options)
    queue.await_file(f"{name}.ran")
    return task


def release(queue, name, task):
    (queue.folder / name).touch()
    queue.jq("wait", task)


def contents(queue, pattern="state/queue.db.storage/*/volumes/m"):
    (folder,) = queue.folder.glob(pattern)
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_text().strip() for path in files}


def test_it_is_made_on_first_use_and_outlives_its_tasks(queue):
    task = in_volume(queue, "echo kept > a")
    queue.work()
    assert "queue volume m" in queue.jq("show", task).stdout

    queue.jq("prune", "--all")
    assert not queue.sql("select 1 from tasks")
    assert "already has files" in queue.jq("init", "--storage", "other", code=1).stderr
    assert contents(queue) == {"a": "kept"}


def test_a_workers_own_volume_is_used_in_place(queue, far):
    (queue.folder / "disk").mkdir()
    in_volume(queue, "echo here > a")

    far.work("--volume", "m=disk")

    assert contents(queue, "disk") == {"a": "here"}
    assert not [*queue.folder.glob("**/volumes")]


@pytest.mark.parametrize("names", [[".."], ["a/b"], ["x" * 201], ["a-b", "A_b"]])
def test_a_bad_name_is_refused(queue, names):
    options = [word for name in names for word in ("--queue-volume", name)]
    assert "volume" in queue.jq("enqueue", *options, "true", code=2).stderr


def test_two_hosts_do_not_undo_each_other(queue, far):
    in_volume(queue, "mkdir d; for name in a b both gone d/old; do echo 0 > $name; done")
    queue.work()
    for host in "xy":
        far.worker("--pool", host, host=host)

    first = held(queue, "x1", "echo x > a; echo x > both; echo x > d/new", "--pool", "x")
    second = held(queue, "y1", "echo y > b; echo y > both; rm -r gone d", "--pool", "y")
    release(queue, "y1", second)
    release(queue, "x1", first)

    expected = {"a": "x", "b": "y", "both": "y", "d/new": "x"}
    assert contents(queue) == expected
    for host in "xy":
        queue.jq("wait", in_volume(queue, "true", "--pool", host))
        assert contents(queue, f"{host}/files/*/volumes/m") == expected


def test_a_task_that_joins_another_on_its_host_gets_the_news_and_spares_its_work(queue, far):
    in_volume(queue, "echo 0 > a; echo 0 > gone")
    queue.work()
    far.worker("--pool", "x", "--cpus", 2)
    first = held(queue, "go", "echo first > a; echo first > b; rm gone", "--pool", "x")
    in_volume(queue, "echo home > c")
    queue.work()

    second = in_volume(queue, "cat *", "--pool", "x")
    queue.jq("wait", second)
    release(queue, "go", first)

    assert queue.log(second).split() == ["first", "first", "home"]
    assert contents(queue) == {"a": "first", "b": "first", "c": "home"}


def test_a_task_ends_only_once_its_changes_have_arrived_despite_a_cut_and_a_dead_worker(queue, far):
    far.link.hold_bulk(1 << 20)
    task = in_volume(queue, "yes | head -c 8000000 > big")
    worker = far.worker()
    wait_until(lambda: far.link.carried >= 1 << 20, "the file is under way")
    assert queue.state(task) == "running"

    worker.kill()
    worker.wait()
    far.link.cut()
    far.link.hold_bulk(None)
    far.worker()

    queue.jq("wait", task)
    assert queue.outcomes(task) == ["succeeded"]
    assert len(contents(queue)["big"]) == 8000000 - 1


def test_what_a_given_up_attempt_wrote_is_kept_apart(queue, far):
    worker = far.worker("--lease", "1s")
    script = f"""echo $JQ_ATTEMPT > a; [ $JQ_ATTEMPT = 1 ] || exit 0; echo > {queue.folder}/began
        {until_exists(queue.folder / "go")}; echo late > a; echo > {queue.folder}/wrote; sleep 99"""
    task = in_volume(queue, script)
    queue.await_file("began")
    queue.freeze(worker)
    home = queue.worker()
    queue.jq("wait", task)
    home.terminate()
    home.wait()
    (queue.folder / "go").touch()
    queue.await_file("wrote")

    worker.send_signal(signal.SIGCONT)
    told = "select 1 from events where detail like '%volumes/m%stays on%'"
    wait_until(lambda: queue.sql(told), "it says where")
    queue.jq("wait", in_volume(queue, "cp a b"))

    assert contents(queue) == {"a": "2", "b": "2"}
    assert contents(queue, "far/files/*/refused/*/volumes/m") == {"a": "late"}


def test_a_purge_removes_nothing_from_the_volume_and_the_sweep_spares_unsent_files(queue, far):
    in_volume(queue, "echo 0 > a; echo 0 > b", "--queue-volume", "n", "--queue-volume", "o")
    far.work()
    (copies,) = queue.folder.glob("far/files/*/volumes")
    (copies / "m/a").unlink()
    (copies / "n/unsent").touch()
    for name, days in (("n", 9), ("o", 8)):
        os.utime(copies / name, (0, time.time() - days * 86400))
    # It fails before it gets to its volume.
    unstarted = in_volume(queue, "true", "--upload", copies / "m")
    (upload,) = queue.folder.glob("state/queue.db.storage/*/uploads/*")
    shutil.rmtree(upload)

    far.worker()
    queue.await_state(unstarted, "failed")
    queue.jq("wait", in_volume(queue, "cp a c"))

    assert contents(queue) == {"a": "0", "b": "0", "c": "0"}
    wait_until(lambda: not (copies / "o").exists(), "the unused copy is gone")
    assert (copies / "n/unsent").exists()


def test_what_vanishes_from_a_hosts_copy_during_a_task_is_kept_until_it_is_pruned(queue, far):
    in_volume(queue, "mkdir d; echo 1 > d/old; echo 2 > a; echo 3 > b")
    queue.work()
    far.worker()
    task = held(queue, "go", "rm a")
    shutil.rmtree(next(queue.folder.glob("far/files/*/volumes/m/d")))
    release(queue, "go", task)

    kept = f"state/queue.db.storage/*/set-aside/{task}/volumes/m"
    assert (contents(queue), contents(queue, kept)) == ({"b": "3"}, {"a": "2", "d/old": "1"})
    queue.jq("prune", task)
    assert not list(queue.folder.glob(kept))
