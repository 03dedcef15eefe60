"""A worker runs commands, and says why they failed."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import until_exists, wait_until


def test_a_task_runs_in_the_submitters_folder_and_environment_with_no_input(queue):
    folder = queue.folder / "my project"
    folder.mkdir()
    odd = os.fsdecode(b"caf\xe9 'x'\n$y")
    task = queue.shell(
        'pwd; cat; printf "%s|%s|%s" "$MINE" "$GIVEN" "${WORKERS_OWN-unset}"',
        *("--env", "GIVEN=a b"),
        cwd=folder,
        env={"MINE": odd, "GIVEN": "overridden"},
    )
    queue.work(env={"WORKERS_OWN": "1"})

    expected = os.fsencode(f"{folder}\n{odd}|a b|unset")
    assert queue.jq("logs", task, text=False).stdout == expected


def test_a_task_gets_the_protocols_variables_and_nothing_else_open(queue):
    first = queue.shell("jq report --result x=1", "--name", "first")
    script = 'env -0 > env; cp "$JQ_INPUTS" inputs; exec ls /proc/self/fd'
    task = queue.shell(script, "--after", first, "--cpus", 2, "--param", "lr=0.5")
    queue.work("--cpus", 2)

    env = dict(e.split("=", 1) for e in (queue.folder / "env").read_text().split("\0")[:-1])
    assert (env["JQ_TASK"], env["JQ_ATTEMPT"]) == (str(task), "1")
    assert json.loads(env["JQ_PARAMS"]) == {"lr": 0.5}
    assert env["JQ_OUTPUT"] == queue.task(task)["output"]
    assert (env["OMP_NUM_THREADS"], env["CUDA_VISIBLE_DEVICES"]) == ("2", "")
    assert "JQ_CHECKPOINT" not in env
    [given] = json.loads((queue.folder / "inputs").read_text())
    assert (given["id"], given["name"], given["state"]) == (first, "first", "succeeded")
    assert (given["result"], given["checkpoint"]) == ({"x": 1}, None)
    assert queue.log(task).split() == ["0", "1", "2", "3"]  # The last is the listing's own.


def test_the_thread_count_yields_to_the_users_but_not_to_an_enclosing_tasks(queue):
    users = queue.enqueue("printenv", "OMP_NUM_THREADS", env={"OMP_NUM_THREADS": "7"})
    outer = queue.enqueue("jq", "enqueue", "--cpus", 2, "printenv", "OMP_NUM_THREADS")
    queue.work("--cpus", 2)

    assert queue.log(users) == "7\n"
    assert queue.log(int(queue.log(outer))) == "2\n"


def test_a_task_finds_our_jq_whatever_its_path_was(queue):
    jq = queue.run("which", "jq").stdout.strip()
    queue.run(jq, "enqueue", "jq", "report", "--result", "a=1", env={"PATH": "/usr/bin:/bin"})
    queue.work()

    assert queue.task(1)["result"] == '{"a":1}'


def test_signals_that_the_worker_ignores_are_not_ignored_by_tasks(queue):
    task = queue.enqueue("grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status")
    queue.run("sh", "-c", "trap '' HUP QUIT; exec jq-worker --until-idle")

    assert [int(mask, 16) & 0x7FFFFFFF for mask in queue.log(task).split()[1::2]] == [0, 0]


@pytest.mark.parametrize(
    ("command", "error"),
    [
        (["sh", "-c", "echo boom >&2; echo noise; exit 3"], "exit code 3: boom"),
        (["sh", "-c", "kill -9 $$"], "killed by signal 9"),
        (["pyhton"], "the program 'pyhton' is not on the task's PATH"),
        (["echo a | wc"], "enqueue it with --shell"),
        (["windows.sh"], "write './windows.sh'"),
        (["./missing"], "cannot run the program './missing': No such file"),
        (["./plain.txt"], "chmod +x"),
        (["./windows.sh"], "check its #! line"),
    ],
)
def test_a_failed_tasks_error_says_why(queue, command, error):
    (queue.folder / "plain.txt").write_text("true\n")
    (queue.folder / "windows.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (queue.folder / "windows.sh").chmod(0o755)
    task = queue.enqueue("--", *command)
    queue.work()

    assert queue.state(task) == "failed"
    assert error in queue.task(task)["error"]


def test_exit_code_nine_is_not_signal_nine(queue):
    queue.shell("exit 9")
    queue.shell("kill -9 $$")
    queue.work()

    assert queue.sql("select exit_code, signal from attempts order by task") == [
        {"exit_code": 9, "signal": None},
        {"exit_code": None, "signal": 9},
    ]


def test_a_task_whose_folder_is_gone_fails_and_names_it(queue):
    gone = queue.folder / "gone"
    gone.mkdir()
    task = queue.enqueue("true", cwd=gone)
    gone.rmdir()
    queue.work()

    assert f"cannot enter the task's folder '{gone}'" in queue.task(task)["error"]


def test_slots_run_side_by_side_and_no_more_than_there_are(queue):
    tasks = [queue.shell(until_exists("go")) for _ in range(4)]
    queue.worker("--cpus", 3)
    queue.await_state(tasks[2], "running")

    assert queue.column("select state from tasks order by id") == ["running"] * 3 + ["ready"]
    (queue.folder / "go").touch()
    queue.jq("wait", "--all")


def test_an_enqueue_wakes_an_idle_worker(queue):
    queue.worker()
    for _ in range(20):
        queue.jq("wait", queue.enqueue("true"))

    # On heartbeats alone, each of these would have waited for the next one.
    heartbeat = 5 / 86400
    waits = queue.column("select julianday(started_at) - julianday(created_at) from tasks")
    assert sorted(waits)[10] < heartbeat / 5


def test_workers_that_share_a_queue_run_each_task_once(queue):
    racers = [queue.start("jq-worker", "--cpus", 2, "--quiet") for _ in range(4)]
    enqueuers = [
        queue.start(
            *("jq", "enqueue", "--array", "1-25", "sh", "-c", "echo $JQ_TASK >> ran"),
            stdout=subprocess.DEVNULL,
        )
        for _ in range(16)
    ]
    assert [enqueuer.wait() for enqueuer in enqueuers] == [0] * 16
    queue.jq("wait", "--all")

    assert sorted(map(int, (queue.folder / "ran").read_text().split())) == list(range(1, 401))
    assert queue.column("select count(distinct worker) from attempts")[0] > 1
    assert [racer.poll() for racer in racers] == [None] * 4


def test_until_idle_waits_through_delays_and_backoff_but_not_for_the_impossible(queue):
    delayed = queue.enqueue("--delay", "300ms", "true")
    flaky = queue.shell('[ "$JQ_ATTEMPT" = 3 ]', "--retries", 2, "--backoff", "50ms")
    huge = queue.enqueue("--gpus", 8, "true")
    behind = queue.enqueue("--after", huge, "true")

    assert "leaving 2 tasks that this worker cannot run" in queue.work().stderr
    assert queue.outcomes(flaky) == ["failed", "failed", "succeeded"]
    assert [queue.state(t) for t in (delayed, huge, behind)] == ["succeeded", "ready", "waiting"]


def test_a_log_over_its_limit_keeps_its_start_and_its_end(queue):
    task = queue.shell("echo first; yes | head -c 5000000; echo last")
    queue.work("--log-limit", "64K")

    log = queue.log(task)
    assert log.startswith("first\n")
    assert log.endswith("last\n")
    assert len(log) <= 65536


def test_writing_to_dev_stderr_does_not_truncate_the_log(queue):
    task = queue.shell("echo one >&2; echo two > /dev/stderr")
    queue.work()

    assert queue.log(task) == "one\ntwo\n"


def test_a_locked_database_stalls_no_supervision_and_drops_no_result(queue):
    done = queue.shell(f"{until_exists('go')}; jq report --result a=1")
    slow = queue.shell(
        "trap 'echo > stopped; exit' TERM; sleep 999 & wait", *("--timeout", "3s", "--grace", "5s")
    )
    with (queue.folder / "worker.log").open("w") as log:
        queue.worker("--cpus", 2, stderr=log)
    queue.await_state(slow, "running")

    lock = sqlite3.connect(queue.path, timeout=30, isolation_level=None)
    lock.execute("begin immediate")
    (queue.folder / "go").touch()
    queue.await_file("stopped")
    wait_until(lambda: "locked" in (queue.folder / "worker.log").read_text(), "the worker says so")
    lock.close()

    queue.jq("wait", done)
    queue.await_state(slow, "failed")
    assert queue.task(done)["result"] == '{"a":1}'
    assert queue.outcomes(slow) == ["timeout"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_stopped_worker_lets_tasks_checkpoint_and_uses_no_retry(queue, stop):
    (queue.folder / "train.sh").write_text("""
        [ -z "$JQ_CHECKPOINT" ] || exec cat "$JQ_CHECKPOINT/weights"
        trap 'sleep 0.3; echo saved > weights; jq report --checkpoint weights; exit 0' TERM
        sleep 999 & echo > started; wait
    """)
    task = queue.shell("sh train.sh; true")  # The wrapper dies at once; its child needs the grace.
    worker = queue.worker(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    queue.await_file("started")

    worker.send_signal(stop)
    worker.send_signal(signal.SIGTERM)  # As `timeout` does, to the process and then to its group.
    assert worker.wait() == 0
    queue.work()

    assert queue.outcomes(task) == ["stopped", "succeeded"]
    assert queue.log(task) == "saved\n"


def test_a_second_signal_kills_the_tasks_at_once(queue):
    task = queue.shell(
        "trap 'echo > asked' TERM; echo > started; while :; do sleep 1; done", "--grace", "1h"
    )
    with (queue.folder / "worker.log").open("w") as log:
        worker = queue.worker(stderr=log)
    queue.await_file("started")

    worker.terminate()
    queue.await_file("asked")
    wait_until(
        lambda: worker.terminate() or "killing" in (queue.folder / "worker.log").read_text(),
        "a signal is taken as a second one",
    )

    assert worker.wait(timeout=60) == 0
    assert (queue.state(task), queue.outcomes(task)) == ("ready", ["stopped"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cpus", "0"], "--cpus"),
        (["--devices", "0,0"], "distinct GPU numbers"),
        (["--volume", "data=/no/such"], "is not a folder"),
        (["--lease", "1ms"], "at least 500ms"),
        (["--storage", "/tmp"], "storage is not in '/tmp'"),
        (["--untilidle"], "did you mean '--until-idle'"),
    ],
)
def test_a_misconfigured_worker_says_so_and_takes_nothing(queue, options, message):
    task = queue.enqueue("true")

    assert message in queue.run("jq-worker", *options, code=2).stderr
    assert queue.state(task) == "ready"
    assert queue.sql("select * from workers") == []


def test_a_worker_that_cannot_start_tasks_pauses_and_fails_none(queue):
    queue.jq("enqueue", "--array", "1-3", "true")
    outputs = Path(queue.task(1)["output"]).parent
    outputs.rmdir()
    outputs.write_text("in the way")
    queue.worker("--cpus", 1)

    paused = "select detail from events where kind = 'worker-paused'"
    [why] = wait_until(lambda: queue.column(paused), "the worker has paused")

    assert "could not start a task" in why
    assert queue.column("select outcome from attempts") == ["lost"]
    assert queue.column("select distinct state from tasks") == ["ready"]


def test_a_worker_whose_queue_is_thrown_away_says_so_and_exits(queue):
    worker = queue.worker("--lease", "1s", stderr=subprocess.PIPE, text=True)
    queue.jq("run", "true")

    queue.path.parent.rename(queue.folder / "trash")

    assert worker.wait(timeout=60) == 1
    assert "removed or replaced" in worker.stderr.read()


def test_a_jobs_command_may_hold_placeholders(queue):
    job = {"command": ["echo", "--lr={lr}"], "params": {"lr": {"type": "number", "default": 0.5}}}
    (queue.folder / "plain.json").write_text(json.dumps(job))
    task = queue.enqueue("--job", "plain", env={"JQ_JOBS_PATH": str(queue.folder)})
    queue.work()

    assert queue.log(task) == "--lr=0.5\n"


def test_a_worker_that_runs_out_of_descriptors_keeps_the_tasks_that_it_has(queue):
    queue.jq("enqueue", "--array", "1-40", "sh", "-c", until_exists("go"))
    worker = queue.start("sh", "-c", "ulimit -n 30; exec jq-worker --cpus 40 --quiet")
    paused = "select detail from events where kind = 'worker-paused'"
    assert "Too many open files" in wait_until(lambda: queue.column(paused), "it has paused")[0]

    (queue.folder / "go").touch()

    queue.jq("wait", 1)
    assert worker.poll() is None
    assert "failed" not in queue.column("select state from tasks")


def test_ctrl_z_does_not_suspend_jq_inside_a_transaction(queue):
    queue.enqueue("true")
    # In a group of its own that is not orphaned, or the kernel would drop the signal.
    enqueuer = queue.start(
        *("jq", "enqueue", "--array", "1-100000", "true"),
        stdout=subprocess.DEVNULL,
        process_group=0,
    )

    def is_locked():
        with contextlib.closing(sqlite3.connect(queue.path, timeout=0)) as database:
            try:
                database.execute("begin immediate")
            except sqlite3.OperationalError:
                return True
        return False

    wait_until(lambda: is_locked() and is_locked(), "it is writing")
    enqueuer.send_signal(signal.SIGTSTP)
    assert os.waitid(os.P_PID, enqueuer.pid, os.WSTOPPED | os.WEXITED).si_code == os.CLD_STOPPED

    assert not is_locked()
