"""What a task writes into its copy of an upload comes back, from any host."""

import re
from pathlib import Path

import pytest
from pool_harness import LAB, add_lab, run_pools


@pytest.fixture(params=["here", "on another host"])
def run(request, queue):
    """Runs a script in an upload, to its end. Returns the task."""
    project = queue.folder / "project"
    (project / "src").mkdir(parents=True)
    for name in ("same", "edited", "src/code.py"):
        (project / name).write_text("old\n")
    options = ()
    if request.param == "here":
        queue.worker("--cpus", 2)
    else:
        sshd = request.getfixturevalue("sshd")
        add_lab(queue, sshd.config, [sshd.name], "--storage", "/nonexistent", "--cpus", 2)
        run_pools(queue)
        options = LAB

    def run(script, *more, code=0):
        task = queue.shell(script, "--upload", project, "--backoff", "1ms", *options, *more)
        queue.jq("wait", task, code=code)
        return task

    return run


def files_in(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_text().strip() for path in paths}


def output_of(queue, task):
    return files_in(queue.task(task)["output"])


def test_what_is_new_or_changed_comes_back_and_nothing_else(queue, run):
    task = run(
        """mkdir -p runs/a .venv src/__pycache__; echo curve > runs/a/events; ln -s a runs/last
        touch .venv/pyvenv.cfg src/__pycache__/code.pyc; mkfifo pipe; mkdir src/code.egg-info
        cp -p edited /tmp/$$; echo new > edited; touch -r /tmp/$$ edited; rm /tmp/$$
        echo old > same"""
    )

    assert output_of(queue, task) == {"work/runs/a/events": "curve", "work/edited": "new"}
    assert Path(queue.task(task)["output"], "work/runs/last").readlink() == Path("a")


def test_the_next_attempt_finds_it_and_may_remove_it(queue, run):
    task = run(
        """if [ $JQ_ATTEMPT = 1 ]; then echo 1 > epoch1.pt; echo new > edited; exit 1; fi
        cat epoch1.pt edited; rm epoch1.pt; echo 2 > epoch2.pt; echo old > edited
        echo own > "$JQ_OUTPUT/work/own" """,
        *("--retries", 1),
    )

    assert queue.log(task) == "1\nnew\n"
    assert output_of(queue, task) == {"work/epoch2.pt": "2", "work/own": "own"}


def test_all_ranks_files_come_back_also_from_a_failure(queue, run):
    script = (
        "echo $RANK > part$RANK; until [ -s part0 ] && [ -s part1 ]; do sleep 0.01; done; exit 1"
    )

    task = run(script, "--ranks", 2, code=1)

    assert output_of(queue, task) == {"work/part0": "0", "work/part1": "1"}


def test_a_retry_goes_on_with_it_and_a_fresh_one_sets_it_aside_until_a_prune(queue, run):
    task = run('printf x >> count; printf y >> "$JQ_OUTPUT/count"')
    storage = Path(queue.task(task)["output"]).parents[1]

    for options, expected in [([], "xx yy"), (["--fresh"], "x y")]:
        queue.jq("retry", task, *options)
        queue.jq("wait", task)
        assert output_of(queue, task) == dict(
            zip(["work/count", "count"], expected.split(), strict=True)
        )

    assert files_in(storage / "set-aside")[f"{task}/2/output/work/count"] == "xx"
    queue.jq("prune", task)
    assert files_in(storage / "set-aside") == {}


def test_what_it_removed_stays_removed_in_the_next_attempt(queue, run):
    task = run("[ $JQ_ATTEMPT = 2 ] || { mv same moved; rm -r src; exit 1; }; ls", code=1)
    queue.jq("retry", task)

    queue.jq("wait", task)

    assert queue.log(task).split() == ["edited", "moved"]


def test_the_copy_goes_when_the_task_has_ended(queue):
    (queue.folder / "project").mkdir()
    (queue.folder / "project/data").touch()
    task, _ = (queue.enqueue("--upload", "project", command) for command in ("true", "false"))

    queue.work()

    assert list(Path(queue.task(task)["output"]).parents[1].glob("work/*")) == []


def test_an_output_that_the_queue_refuses_stays_on_its_host(queue, sshd):
    options = ("--storage", "/nonexistent", "--transfer-limit", "1M")
    add_lab(queue, sshd.config, [sshd.name], *options)
    run_pools(queue)
    task = queue.shell('head -c 2M /dev/zero > "$JQ_OUTPUT/model.pt"', *LAB)

    queue.jq("wait", task, code=1)
    kept = Path(re.search(r" as (/.*), for you", queue.task(task)["error"])[1])
    queue.jq("prune", task)
    queue.jq("pool", "rm", "lab")

    assert (kept / "model.pt").stat().st_size == 2 << 20
