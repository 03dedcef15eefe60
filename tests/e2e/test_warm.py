"""A task that is forked from a warm process is a task like any other."""

import json
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest
from harness import BIN, is_alive, until_exists, wait_until
from stand_in_gpus import RTX, driver_says

FOREVER = "echo $$ > shell; exec sleep 999"
# The shell's parent is the task's first process.
SELF_PORTRAIT = r"""
cd /proc/$PPID
set -- $(cat stat)
echo "$2, parent $4, session $6, leads its group: $(( $1 == $5 ))"
grep -E '^(Umask|Threads|Cpus_allowed):' status
env --list-signal-handling true 2>&1
tr '\0' ' ' < cmdline
readlink cwd exe fd/0
readlink fd/* | sed 's/[0-9]*]/]/' | sort
cat limits cgroup
echo "$SET_AT_LOAD ${JQ_WARM_START-unset}"
"""


@pytest.fixture(autouse=True)
def program(queue):
    """The program of the job `script`, which is tests/e2e/warm/job.cpp."""
    queue.env["JQ_JOBS_PATH"] = str(queue.folder)
    describe(queue, command=["./program", "{word}"], warm=True)
    return Path(shutil.copy(BIN.parent / "tests/warm_job", queue.folder / "program"))


def describe(queue, **keys):
    params = {"script": {"type": "string"}, "word": {"type": "string", "default": "-"}}
    (queue.folder / "script.json").write_text(json.dumps({"params": params, **keys}))


def enqueue(queue, script, *options, **more):
    return queue.enqueue("--job", "script", "--param", f"script={script}", *options, **more)


def start_of(queue, task):
    query = "select detail from events where task = ? and kind = 'note'"
    return json.loads(wait_until(lambda: queue.column(query, task), "it has started")[-1])


def run(queue, script="true", *options, **more):
    task = enqueue(queue, script, *options, **more)
    queue.jq("wait", task)
    return task


def is_forked(queue, *options, **more):
    return start_of(queue, run(queue, "true", *options, **more))["forked"]


def children_of(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for listing in threads for child in listing.read_text().split()]


def warm_processes(worker):
    """Between tasks, a keeper has no other children."""
    return [child for keeper in children_of(worker.pid) for child in children_of(keeper)]


def warm_worker(queue, *options, **more):
    """A worker with one keeper, and that keeper's warm process."""
    worker = queue.worker("--cpus", 1, *options, **more)
    assert not is_forked(queue)
    (warm,) = warm_processes(worker)
    return worker, warm


def start_forked(queue, *options):
    """A task that goes on for ever, its first process, and the one below that."""
    task = enqueue(queue, FOREVER, *options)
    start = start_of(queue, task)
    assert start["forked"]
    return task, start["pid"], int(queue.await_file("shell"))


def writable_memory(pid):
    regions = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    found = b""
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for start, end in (fields[0].split("-") for fields in regions if fields[1][1] == "w"):
            memory.seek(int(start, 16))
            found += memory.read(int(end, 16) - int(start, 16))
    return found


def test_a_forked_task_looks_like_one_that_was_started_plainly(queue):
    (queue.folder / "elsewhere").mkdir()
    warm_worker(queue)
    options = ("--cwd", "elsewhere", "--param", "word=two words")
    run(queue, umask=0o027)  # Another umask needs another warm process.

    forked = run(queue, SELF_PORTRAIT, *options, umask=0o027)
    plain = run(queue, SELF_PORTRAIT, *options, umask=0o027, env={"JQ_KEEP_WARM": "0"})

    assert [start_of(queue, task)["forked"] for task in (forked, plain)] == [True, False]
    assert queue.log(forked) == queue.log(plain)
    for fact in ("leads its group: 1", "0027", "program two words", "/elsewhere\n", "yes unset"):
        assert fact in queue.log(forked)
    assert start_of(queue, forked)["arguments"] == ["two words"]


def test_a_forked_task_has_its_own_pid_variables_streams_and_exit_status(queue):
    warm_worker(queue)
    script = r"""tr '\0' '\n' < /proc/$PPID/environ | grep ^JQ_ | sort > shown
                 env | grep ^JQ_ | sort > given; echo out; echo trouble >&2; exit 7"""
    task = enqueue(queue, script)
    queue.await_state(task, "failed")

    start = start_of(queue, task)
    assert start["forked"]
    query = "select pid, exit_code from attempts where task = ?"
    assert queue.sql(query, task) == [{"pid": start["pid"], "exit_code": 7}]
    assert queue.await_file("shown") == queue.await_file("given")
    assert f"JQ_TASK={task}" in queue.await_file("shown").splitlines()
    assert "JQ_MARKER=" in queue.await_file("shown")
    assert sorted(queue.log(task).split()) == ["out", "trouble"]
    assert "trouble" in queue.task(task)["error"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("SETTING", "other"), ("OMP_NUM_THREADS", "3"), ("LD_LIBRARY_PATH", "/nowhere")],
)
def test_a_task_with_another_environment_has_a_warm_process_of_its_own(queue, name, value):
    queue.env["SETTING"] = "first"
    warm_worker(queue)

    tasks = [run(queue, env=env) for env in ({name: value}, {}, {name: value})]

    starts = [start_of(queue, task) for task in tasks]
    assert [start["forked"] for start in starts] == [False, True, True]
    its_setting = value if name == "SETTING" else "first"
    assert [start["setting"] for start in starts] == [its_setting, "first", its_setting]


def test_tasks_that_name_other_files_share_a_warm_process(queue):
    params = {"script": {"type": "string"}, "word": {"type": "path"}}
    describe(queue, command=["./program", "-"], warm=True, params=params)
    warm_worker(queue)

    assert is_forked(queue, "--param", "word=program")
    assert is_forked(queue, "--param", "word=script.json")


def test_a_keeper_has_three_warm_processes_at_most(queue):
    worker, oldest = warm_worker(queue)

    for setting in "abc":
        run(queue, env={"SETTING": setting})

    assert len(warm_processes(worker)) == 3
    assert not is_alive(oldest)


def test_the_folder_counts_if_libraries_are_looked_for_there(queue):
    (queue.folder / "elsewhere").mkdir()
    queue.env["LD_LIBRARY_PATH"] = "/nowhere:"
    warm_worker(queue)

    assert [is_forked(queue), is_forked(queue, "--cwd", "elsewhere")] == [True, False]


def test_nothing_of_a_task_stays_in_the_warm_process(queue):
    queue.env["SETTING"] = "for-all-to-see"
    worker = queue.worker("--cpus", 1)
    # Before main, glibc may leave one vector register's worth of the command line on the stack.
    argument = "x" * 64 + "secret-argument"
    for _ in range(2):
        task = run(queue, "true secret-parameter", "--param", f"word={argument}")
    (warm,) = warm_processes(worker)

    assert start_of(queue, task)["forked"]
    memory = writable_memory(warm)
    assert b"for-all-to-see" in memory
    assert b"secret-" not in memory
    assert b"JQ_MARKER" not in Path(f"/proc/{warm}/environ").read_bytes()
    assert Path(f"/proc/{warm}/cwd").readlink() == Path("/")
    assert Path(f"/proc/{warm}/comm").read_text() == "jq-warm\n"


def test_a_gpu_is_locked_by_its_task_and_never_by_the_warm_process(queue):
    driver_says(queue, RTX)
    worker = queue.worker("--cpus", 1)
    script = 'echo "[$JQ_GPUS]"; readlink /proc/$PPID/fd/* | grep /locks/ || true'

    tasks = [run(queue, script, "--gpus", gpus) for gpus in (1, 1, 0)]

    assert [start_of(queue, task)["forked"] for task in tasks] == [False, True, False]
    first, forked, without = map(queue.log, tasks)
    assert (forked, without) == (first, "[]\n")
    assert forked.startswith("[0]\n")
    assert "/locks/" in forked
    for warm in warm_processes(worker):
        assert not any("/locks/" in str(fd.readlink()) for fd in Path(f"/proc/{warm}/fd").iterdir())


def test_a_forked_task_keeps_to_its_memory(queue):
    warm_worker(queue)
    greedy = "import time; held = b'x' * (80 << 20); time.sleep(999)"

    task = enqueue(queue, f'{sys.executable} -c "{greedy}"', "--memory", "50M")
    queue.await_state(task, "failed")

    assert start_of(queue, task)["forked"]
    assert queue.outcomes(task) == ["oom"]
    assert is_forked(queue)


def test_a_warm_process_does_not_count_against_a_later_tasks_memory(queue):
    queue.env["SETTING"] = "heavy"
    warm_worker(queue)

    # The sleep is the work: it spans several of the keeper's samples.
    task = queue.shell("sleep 0.7", "--memory", "20M")

    queue.jq("wait", task)


@pytest.mark.parametrize("end", ["cancel", "timeout", "signal", "group"])
def test_a_forked_task_ends_with_all_its_processes_and_the_warm_one_stays(queue, end):
    _, warm = warm_worker(queue)
    task, first, below = start_forked(queue, "--timeout", "2s" if end == "timeout" else "1h")

    if end == "cancel":
        queue.jq("cancel", task)
    elif end != "timeout":
        (os.kill if end == "signal" else os.killpg)(first, signal.SIGKILL)
    queue.jq("wait", task, code=1)

    expected = {"cancel": ("cancelled", 15), "timeout": ("timeout", 15)}.get(end, ("failed", 9))
    (attempt,) = queue.sql("select outcome, signal from attempts where task = ?", task)
    assert tuple(attempt.values()) == expected
    assert list(map(is_alive, (first, below, warm))) == [False, False, True]
    assert is_forked(queue)


def test_what_a_forked_task_leaves_running_is_killed(queue):
    warm_worker(queue)

    task = run(queue, "setsid sleep 999 & echo $! > daemon")

    assert start_of(queue, task)["forked"]
    assert not is_alive(int(queue.await_file("daemon")))


@pytest.mark.parametrize("victim", ["worker", "keeper", "both"])
def test_a_forked_task_and_the_warm_process_die_with_those_above(queue, victim):
    worker, warm = warm_worker(queue)
    (keeper,) = children_of(worker.pid)
    task, first, below = start_forked(queue)

    if victim == "both":
        queue.freeze(worker)
    if victim != "worker":
        os.kill(keeper, signal.SIGKILL)
        wait_until(lambda: not is_alive(first) and not is_alive(warm), "its children are gone")
    if victim != "keeper":
        worker.kill()
        worker.wait()
    if victim == "both":
        assert is_alive(below)
        queue.worker()  # It has only the marker to go by.

    wait_until(lambda: not any(map(is_alive, (first, below, warm))), "all are gone")
    if victim != "worker":
        wait_until(lambda: queue.outcomes(task)[0] == "lost", "the attempt is lost")


def test_a_forked_task_outlives_the_warm_process(queue):
    _, warm = warm_worker(queue)
    task = enqueue(queue, until_exists("go"))
    assert start_of(queue, task)["forked"]

    os.kill(warm, signal.SIGKILL)
    wait_until(lambda: not is_alive(warm), "it is gone")
    (queue.folder / "go").touch()

    queue.jq("wait", task)


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_stuck_warm_process_gives_way_to_a_plain_start(queue, harm):
    _, warm = warm_worker(queue)

    os.kill(warm, harm)
    task = run(queue, "echo ran >> runs")

    assert not start_of(queue, task)["forked"]
    assert queue.await_file("runs") == "ran"
    assert not Path(f"/proc/{warm}").exists()
    assert is_forked(queue)


@pytest.mark.parametrize("changed", ["program", "library.so"])
def test_a_program_or_library_that_was_replaced_is_loaded_anew(queue, changed):
    library = next((BIN.parent / "tests/nvml").glob("*.so*"))
    queue.env["LD_PRELOAD"] = str(shutil.copy(library, queue.folder / "library.so"))
    _, warm = warm_worker(queue)
    assert is_forked(queue)

    shutil.copy2(queue.folder / changed, queue.folder / "new")
    (queue.folder / "new").replace(queue.folder / changed)

    assert [is_forked(queue), is_forked(queue)] == [False, True]
    assert not is_alive(warm)


def test_a_missing_program_or_folder_is_named_as_for_any_task(queue, program):
    (queue.folder / "gone").mkdir()
    warm_worker(queue)
    task = enqueue(queue, "true", "--cwd", "gone", "--hold")
    (queue.folder / "gone").rmdir()
    queue.jq("release", task)
    queue.await_state(task, "failed")
    assert "cannot enter the task's folder" in queue.task(task)["error"]

    program.unlink()
    task = enqueue(queue, "true")
    queue.await_state(task, "failed")
    assert "cannot run the program" in queue.task(task)["error"]


def test_the_warm_process_leaves_when_it_has_been_idle_and_not_before(queue):
    queue.env["JQ_KEEP_WARM"] = "2s"
    enqueue(queue, "sleep 2.3")  # The time of its task does not count.
    second = enqueue(queue, "true")
    worker = queue.worker("--cpus", 1)
    queue.jq("wait", second)

    assert start_of(queue, second)["forked"]
    wait_until(lambda: not warm_processes(worker), "it has left, and has been reaped")
    assert not is_forked(queue)


def test_the_warm_process_leaves_with_its_worker(queue):
    worker, warm = warm_worker(queue)
    os.kill(warm, signal.SIGSTOP)

    worker.terminate()

    wait_until(lambda: not is_alive(warm), "it has left")


@pytest.mark.parametrize("obstacle", ["not asked", "thread", "script", "script with exec"])
def test_a_program_that_cannot_be_forked_as_it_is_starts_plainly(queue, obstacle):
    queue.env["SETTING"] = obstacle
    if obstacle == "not asked":
        describe(queue, command=["./program"])
    elif "script" in obstacle:
        line = "exec ./program" if "exec" in obstacle else "./program; exit"
        describe(queue, command=["sh", "-c", line], warm=True)
    worker = queue.worker("--cpus", 1)

    assert [is_forked(queue), is_forked(queue)] == [False, False]
    assert not warm_processes(worker)


def test_bad_settings_are_named(queue):
    task = enqueue(queue, "true", env={"JQ_KEEP_WARM": "soon"})
    queue.work()
    assert "JQ_KEEP_WARM: 'soon' is not a duration" in queue.task(task)["error"]

    describe(queue, command=["./program"], warm="yes")
    assert "'warm' must be true or false" in queue.jq("enqueue", "--job", "script", code=2).stderr


def test_each_fork_joins_the_cgroup_it_is_given_and_a_late_one_does_not_run(queue, program):
    """The test is the keeper here, as few hosts would let it make a cgroup."""

    def tell(line, name):
        params = json.dumps({"script": f"echo {name} >> runs"})
        words = ["1", "program", f"JQ_PARAMS={params}", ""]
        folder = os.open(queue.folder, os.O_PATH)
        with (queue.folder / f"{name}.procs").open("w") as cgroup:
            socket.send_fds(line, ["\0".join(words).encode()], [folder, cgroup.fileno(), 0, 1, 2])
        os.close(folder)

    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        tell(ours, "warm")
        offer = {"JQ_WARM_START": f"1 {theirs.fileno()}"}
        assert queue.start(program, env=offer, pass_fds=[theirs.fileno()]).wait() == 0
        for name in ("late", "task"):
            line, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with line, far_end:
                tell(line, name)
                if name == "late":
                    line.shutdown(socket.SHUT_RD)
                socket.send_fds(ours, [b"fork"], [far_end.fileno()])
                line.recv(4)

        assert queue.await_file("runs") == "task"
    joined = [(queue.folder / f"{name}.procs").read_text() for name in ("warm", "late", "task")]
    assert joined == ["0", "0", "0"]
