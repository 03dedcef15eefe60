"""A task runs as its submitter would have run it, and each attempt's record says how it did."""

import json
import os

import pytest
from harness import wait_until


def commit(queue, folder, text):
    script = f"""mkdir -p {folder}; cd {folder}; git init -q; echo {text} > version; git add .
        git -c user.name=a -c user.email=a@a commit -qm {text}; git rev-parse HEAD"""
    return queue.run("sh", "-ec", script).stdout.strip()


def recorded(queue, task, column):
    return queue.column(f"select run_{column} from attempts where task = ? order by attempt", task)


def test_each_attempt_records_the_commit_that_it_found(queue):
    project = queue.folder / "project"
    commit(queue, project, "queued")
    task = queue.enqueue("false", cwd=project)
    first = commit(queue, project, "first")
    queue.work()
    second = commit(queue, project, "second")
    (project / "version").write_text("edited")
    queue.jq("retry", task)

    queue.work()

    assert recorded(queue, task, "git_commit") == [first, second]
    assert recorded(queue, task, "git_dirty") == [0, 1]
    shown = queue.jq("show", task).stdout
    assert f"{first} (attempt 1)" in shown
    assert f"{second} (dirty) (attempt 2)" in shown


def test_an_upload_has_the_commit_of_its_own_folder_when_it_was_taken(queue):
    commit(queue, "elsewhere", "other")
    taken = commit(queue, "project", "taken")
    task = queue.enqueue("--upload", "../project", "pwd", cwd=queue.folder / "elsewhere")
    commit(queue, "project", "later")

    queue.work()

    assert recorded(queue, task, "git_commit") == [taken]
    folder = queue.log(task).strip()
    assert recorded(queue, task, "cwd") == [folder]
    assert folder in queue.jq("show", task).stdout


def test_each_attempt_records_its_parameters_as_the_task_had_them(queue):
    tune = queue.shell("jq report --result lr=0.125", "--name", "tune")
    task = queue.enqueue("--after", tune, "--param", "lr={jq.input.tune.result.lr}", "false")
    queue.work()
    queue.jq("edit", task, "--param", "lr=0.5")
    queue.jq("retry", task)

    queue.work()

    assert list(map(json.loads, recorded(queue, task, "params"))) == [{"lr": 0.125}, {"lr": 0.5}]
    assert "lr=0.125 (attempt 1)" in queue.jq("show", task).stdout


def enqueue_after(queue, commands, *words):
    done = queue.run("sh", "-c", f'{commands}; exec jq enqueue "$@"', "sh", *words)
    return int(done.stdout)


LOOK = ("--shell", "echo $(umask) $(ulimit -Sn) $(ulimit -Ss)")


def test_a_task_has_its_submitters_umask_and_limits_within_the_workers_hard_ones(queue):
    within = enqueue_after(queue, "umask 077; ulimit -Sn 300; ulimit -Ss 4096", *LOOK)
    beyond = enqueue_after(queue, "umask 002; ulimit -Sn 900; ulimit -Ss 2048", *LOOK)
    own = enqueue_after(queue, "ulimit -Sn 300", "--env", "JQ_LIMITS=", "--shell", "ulimit -Sn")

    queue.run("sh", "-c", "umask 022; ulimit -n 600; ulimit -Sn 200; jq-worker --until-idle")

    assert queue.log(within) == "0077 300 4096\n"
    assert queue.log(beyond) == "0002 600 2048\n"
    assert queue.log(own) == "200\n"


def test_the_umask_goes_to_any_host_and_to_children(queue, far):
    (queue.folder / "child").write_text('{"command": "umask", "shell": true}')
    script = f"[ $JQ_ATTEMPT = 2 ] || jq report --spawn {queue.folder}/child"
    parent = enqueue_after(queue, "umask 027", "--shell", script)

    far.work()

    assert queue.log(parent + 1) == "0027\n"


@pytest.mark.parametrize("words", [["--env", "TOKEN"], ["--env=TOKEN"]])
def test_env_without_a_value_takes_the_submitters_to_any_host(queue, far, words):
    env = {**far.sshd.env, "TOKEN": "a=b c"}
    address = ("--queue", far.sshd.url(queue.path))
    command = ("sh", "-c", 'echo "$TOKEN" "$@"', "sh", "--env", "TOKEN")
    tasks = [queue.enqueue(*where, *words, *command, env=env) for where in ((), address)]

    far.work()

    assert [queue.log(task) for task in tasks] == ["a=b c --env TOKEN\n"] * 2


def test_env_of_a_variable_that_is_not_set_is_refused(queue):
    assert "exported" in queue.jq("enqueue", "--env", "NOT_SET", "true", code=2).stderr


SHARES_MEMORY = """
import os, signal, sys, time
from multiprocessing import resource_tracker, shared_memory
resource_tracker.register = resource_tracker.unregister = lambda *_: None  # As data loaders do.
theirs = shared_memory.SharedMemory(sys.argv[1] + "-theirs")
own = shared_memory.SharedMemory(sys.argv[1], create=True, size=4096)
if os.environ["JQ_ATTEMPT"] == "1":
    ballast = b"x" * (200 << 20)
    time.sleep(90)
own.unlink()
"""


@pytest.mark.parametrize("limit", [("--memory", "100M"), ("--timeout", "3s")])
def test_the_shared_memory_of_a_killed_attempt_is_removed_and_no_other(queue, limit):
    name = f"jobq-test-{os.getpid()}"
    with open(f"/dev/shm/{name}-theirs", "wb") as theirs:
        theirs.write(b"x")
    try:
        task = queue.enqueue(
            *limit, "--retries", 1, "--backoff", 0, "python", "-c", SHARES_MEMORY, name
        )
        queue.work()
    finally:
        os.unlink(theirs.name)

    assert queue.outcomes(task)[1:] == ["succeeded"]


def test_a_dead_worker_among_many_is_noticed_by_a_neighbour(queue):
    workers = [queue.worker("--cpus", 1, "--lease", "1h") for _ in range(9)]

    for worker in workers[1:8]:
        worker.kill()

    lost = "select pid from workers where state = 'lost' order by id"
    wait_until(lambda: queue.column(lost) == [one.pid for one in workers[1:8]], "all are noticed")
