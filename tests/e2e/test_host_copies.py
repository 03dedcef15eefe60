"""Another host's copies: it keeps what the queue never got, and recovers when they are purged."""

import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import until_exists, wait_until


def purge(folder):
    """In one step, since the worker may be making files in it."""
    shutil.rmtree(folder.rename(folder.with_name("purged")))


def kept_on_host(queue, name):
    return [path.read_text() for path in queue.folder.glob(f"far/files/*/refused/**/{name}")]


def writes_then_waits(queue):
    return f"""echo $JQ_ATTEMPT > "$JQ_OUTPUT/first"; echo > {queue.folder}/began
        [ $JQ_ATTEMPT != 1 ] || {until_exists(queue.folder / "go")}
        mkdir -p "$JQ_OUTPUT"; echo $JQ_ATTEMPT > "$JQ_OUTPUT/second" """


@pytest.mark.parametrize("purged", ["far", "far/files", "far/spool"])
def test_a_task_whose_files_are_purged_runs_again_and_has_them_all(queue, far, purged):
    task = queue.shell(writes_then_waits(queue), "--cwd", "/")
    far.worker()
    queue.await_file("began")

    purge(queue.folder / purged)
    (queue.folder / "go").touch()

    queue.jq("wait", task)
    assert queue.outcomes(task) == ["lost", "succeeded"]
    output = Path(queue.task(task)["output"])
    assert [(output / name).read_text() for name in ("first", "second")] == ["2\n", "2\n"]


def test_a_purge_does_not_pass_for_the_task_having_removed_its_earlier_output(queue, far):
    task = queue.shell(
        f"""case $JQ_ATTEMPT in
        1) echo only > "$JQ_OUTPUT/model"; exit 1;;
        2) echo > {queue.folder}/began; {until_exists(queue.folder / "go")};;
        esac""",
        "--retries",
        1,
        "--backoff",
        0,
    )
    far.worker()
    queue.await_file("began")

    purge(queue.folder / "far/files")
    (queue.folder / "go").touch()

    queue.jq("wait", task)
    assert Path(queue.task(task)["output"], "model").read_text() == "only\n"


def test_a_snapshot_that_has_lost_a_file_is_mended(queue, far):
    (queue.folder / "project").mkdir()
    for name in ("a", "code", "z"):
        (queue.folder / "project" / name).write_text("whole" if name == "code" else "other")
    queue.enqueue("--upload", "project", "true")
    far.work()
    next(queue.folder.glob("far/files/*/uploads/*/code")).unlink()
    task = queue.enqueue("--upload", "project", "cat", "code")

    far.work()

    assert queue.log(task) == "whole"


def test_a_copy_that_is_partly_out_of_date_gets_the_right_bytes_in_each_file(queue, far):
    task = queue.shell("""cd "$JQ_OUTPUT"; case $JQ_ATTEMPT in
        1) for name in a b c; do echo "old $name" > $name; done;;
        2) echo "new c" > c;;
        3) cat a b c;;
        esac""")

    for work in (far.work, queue.work):
        work()
        queue.jq("retry", task)
    far.work()

    assert queue.log(task) == "old a\nold b\nnew c\n"


def test_what_another_host_has_removed_or_undone_is_gone_from_the_first_copy_too(queue, far):
    (queue.folder / "project").mkdir()
    (queue.folder / "project/config").write_text("old\n")
    script = """case $JQ_ATTEMPT in
        1) mkdir tmp; echo half > tmp/next; echo new > config; exit 1;;
        2) rm -r tmp; echo old > config; exit 1;;
        3) ls; cat config;;
        esac"""
    task = queue.shell(script, "--upload", "project", "--retries", 2, "--backoff", "1h")

    for start in (queue.worker, far.worker, queue.worker):
        attempts = len(queue.outcomes(task))
        queue.jq("edit", task, "--delay", 0)
        worker = start()
        wait_until(lambda n=attempts: any(queue.outcomes(task)[n:]), "an attempt has ended")
        worker.terminate()
        worker.wait()

    assert queue.log(task) == "config\nold\n"


@pytest.mark.parametrize("fate", ["comes back", "is killed"])
def test_a_host_that_was_given_up_keeps_what_it_had_not_sent(queue, far, fate):
    task = queue.shell(writes_then_waits(queue))
    worker = far.worker("--lease", "1s")
    queue.await_file("began")
    queue.freeze(worker)
    queue.worker()
    queue.jq("wait", task)
    assert "stays on" in queue.column("select error from attempts where attempt = 1")[0]

    if fate == "comes back":
        worker.send_signal(signal.SIGCONT)
        told = "select detail from events where kind = 'transfer' and detail like '%stays on%'"
        [detail] = wait_until(lambda: queue.column(told), "it says where")
        assert Path(re.search(r" as (/.*), for you", detail)[1], "first").read_text() == "1\n"
    else:
        worker.kill()
        worker.wait()
        far.work()

    assert kept_on_host(queue, "first") == ["1\n"]
    assert Path(queue.task(task)["output"], "first").read_text() == "2\n"


def test_the_queue_hears_of_files_that_it_refuses_from_a_killed_workers_successor(queue, far):
    wait = f"echo > {queue.folder}/began; {until_exists(queue.folder / 'go')}"
    task = queue.shell(f"{wait}; seq 200001 | xargs touch; exit 3")
    worker = far.worker()
    queue.await_file("began")
    queue.freeze(worker)
    (queue.folder / "go").touch()
    wait_until(lambda: list(queue.folder.glob("far/spool/*/*/*.exit")), "it has exited")
    worker.kill()
    worker.wait()

    far.work()

    assert queue.state(task) == "failed"
    assert "stays on" in queue.column("select detail from events where kind = 'transfer'")[0]


def test_a_copy_of_a_queue_has_its_own_folder_there(queue, far):
    queue.shell('echo original > "$JQ_OUTPUT/model"')
    far.work()
    queue.run("cp", "-a", "state", "copy")
    copy = queue.folder / "copy/queue.db"
    queue.jq("prune", "--all", "--queue", copy)

    queue.work("--queue", far.sshd.url(copy), *far.words("far")[2:], env=far.sshd.env)

    assert far.copies("outputs/*/*") == ["model"]


def test_a_hard_link_to_the_checkpoint_before_is_stored_once(queue, far):
    task = queue.shell(
        """set -e; mkdir -p "$JQ_STAGING"; cd "$JQ_STAGING"; echo same > kept
        for step in 1 2 3; do
          mkdir $step; ln kept $step/name$step; echo $step > $step/own
          echo "{\\"checkpoint\\": \\"$PWD/$step\\"}" >> "$JQ_EVENTS"
        done"""
    )

    far.work()

    paths = queue.column("select path from checkpoints where task = ? order by id", task)
    kept = [next(Path(path).glob("name*")) for path in paths]
    assert [file.read_text() for file in kept] == ["same\n"] * 3
    assert len({file.stat().st_ino for file in kept}) == 1
    assert [Path(path, "own").read_text() for path in paths] == ["1\n", "2\n", "3\n"]
