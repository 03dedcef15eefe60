"""Tasks with --ranks, on real workers."""

import json
import signal
import sys
from pathlib import Path

import pytest
from harness import is_alive, until_exists
from ranks_harness import (
    DDP,
    IMPATIENT,
    SHARDED,
    assert_learned_the_line,
    assert_resumed,
    await_checkpoint,
    runs,
    wait,
)


def variables(queue, task, rank):
    lines = queue.jq("logs", task, "--rank", rank).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line)


def test_ranks_get_the_variables_of_torchrun_and_their_workers_gpus(queue):
    queue.worker("--cpus", 2, "--devices", "0,1", "--address", "127.0.0.2")
    queue.worker("--cpus", 2, "--devices", "2", "--address", "127.0.0.3")
    task = queue.enqueue("--ranks", 3, "--gpus", 1, "env", env={"RANK": "7", "WORLD_SIZE": "8"})
    wait(queue, task)

    names = (
        "RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK CUDA_VISIBLE_DEVICES MASTER_ADDR"
    )
    seen = [variables(queue, task, rank) for rank in range(3)]
    assert [" ".join(found[name] for name in names.split()) for found in seen] == [
        "0 0 3 2 0 0,1 127.0.0.2",
        "1 1 3 2 0 0,1 127.0.0.2",
        "2 0 3 1 1 2 127.0.0.2",
    ]
    assert len({found["MASTER_PORT"] for found in seen}) == 1
    assert runs(queue, task, "gpus") == ["0", "1", "2"]


def test_each_task_gets_a_port_of_its_own_that_can_be_bound(queue):
    bind = "import os, socket as s; s.socket().bind(('127.0.0.1', int(os.environ['MASTER_PORT'])))"
    script = (
        f'{sys.executable} -S -c "{bind}" && echo $MASTER_PORT > $JQ_TASK; {until_exists("go")}'
    )
    tasks = [queue.shell(script, "--ranks", 1) for _ in range(3)]
    queue.worker("--cpus", 3)
    assert len({queue.await_file(str(task)) for task in tasks}) == 3


def test_a_task_that_a_rank_enqueues_is_no_rank(queue):
    queue.shell("jq enqueue env", "--ranks", 1)
    own = queue.enqueue("env", env={"RANK": "16"})
    queue.work()
    assert not {"RANK", "MASTER_PORT", "GLOO_SOCKET_IFNAME", "TORCHELASTIC_RUN_ID"} & set(
        variables(queue, 3, 0)
    )
    assert variables(queue, own, 0)["RANK"] == "16"


def test_each_rank_has_its_log_metrics_and_result(queue):
    script = "echo I am $RANK; jq report --step 1 n=$RANK; jq report --result n=1$RANK"
    task = queue.shell(script, "--ranks", 3)
    queue.work("--cpus", 3)

    assert queue.jq("logs", task, "--rank", 2).stdout == "I am 2\n"
    assert [point["value"] for point in queue.json("metrics", task, "n", "--rank", 1)] == [1]
    assert queue.jq("result", task, "n").stdout == "10\n"
    assert queue.jq("result", task, "n", "--rank", 2).stdout == "12\n"
    assert "has no rank 3" in queue.jq("result", task, "--rank", 3, code=2).stderr
    assert "3 ranks, each with 1 CPU" in queue.jq("show", task).stdout
    assert "RANKS" in queue.jq("list").stdout


def test_ranks_come_from_a_file_a_spawn_and_an_edit(queue):
    child = json.dumps({"command": ["true"], "ranks": 3})
    parent = f"[ $JQ_ATTEMPT$RANK != 10 ] || echo '{child}' | jq report --spawn -"
    entry = {"command": ["sh", "-c", parent], "ranks": 2}
    queue.jq("enqueue", "--from", "-", input=json.dumps(entry))
    plain, grown = queue.enqueue("--ranks", 2, "true"), queue.enqueue("true")
    queue.jq("edit", plain, "--unset", "ranks")
    queue.jq("edit", grown, "--ranks", 2)
    queue.work("--cpus", 3)

    assert queue.column("select ranks from tasks where state = 'succeeded' order by id") == [
        *(2, None, 2, 3)
    ]
    assert runs(queue, 1, "outcome") == ["spawned", "succeeded", "succeeded", "succeeded"]


@pytest.mark.parametrize("ranks", ["0", "-1", "two", "1.5", "5000"])
def test_a_bad_number_of_ranks_is_refused(queue, ranks):
    assert "--ranks" in queue.jq("enqueue", f"--ranks={ranks}", "true", code=2).stderr


def test_an_address_with_a_port_is_refused(queue):
    assert "without a port" in queue.work("--address", "gpu1:22", code=2).stderr


def test_too_many_ranks_hold_nothing_up_and_why_says_so(queue):
    queue.worker("--cpus", 2)
    queue.enqueue("--ranks", 3, "true")
    wait(queue, queue.enqueue("--cpus", 2, "true"))

    assert "could hold 2, so no room is kept" in " ".join(queue.jq("why", 1).stdout.split())


def test_ranks_share_one_copy_of_an_upload_and_a_busy_output_folder(queue):
    project = queue.folder / "project"
    project.mkdir()
    for number in range(200):
        (project / str(number)).write_text("x")
    churn = 'cd "$JQ_OUTPUT"; for i in `seq 50`; do touch `seq 50`; rm `seq 50`; done'
    script = f"touch .$RANK; [ `ls | wc -l` = 200 ] || exit 1; [ $RANK != 0 ] || ({churn}; pwd)"
    task = queue.shell(script, "--ranks", 4, "--upload", project)
    queue.work("--cpus", 4)

    assert runs(queue, task, "outcome") == ["succeeded"] * 4
    work = Path(queue.task(task)["output"]) / "work"
    assert sorted(path.name for path in work.iterdir()) == [".0", ".1", ".2", ".3"]


@pytest.mark.parametrize(
    ("victim", "how", "retries", "outcome"),
    [
        ("rank", signal.SIGKILL, 1, "failed"),
        ("worker", signal.SIGKILL, 0, "lost"),
        ("worker", signal.SIGTERM, 0, "stopped"),
    ],
)
def test_one_death_stops_all_and_all_resume(queue, victim, how, retries, outcome):
    workers = [queue.worker("--cpus", 1) for _ in range(2)]
    task = queue.shell(SHARDED, "--ranks", 2, "--retries", retries, "--backoff", "0s")
    await_checkpoint(queue)
    pids = runs(queue, task, "pid")
    if victim == "rank":
        queue.run("kill", f"-{how}", pids[1])
    else:
        workers[1].send_signal(how)
        queue.worker("--cpus", 1)

    assert_resumed(queue, task)
    assert runs(queue, task, "outcome") == ["stopped", outcome, "succeeded", "succeeded"]
    assert runs(queue, task, "error")[0] == "it was stopped because of rank 1"
    assert not any(map(is_alive, pids))


def test_cancel_and_time_out_reach_every_rank(queue):
    queue.worker("--cpus", 4)
    cancelled = queue.shell("echo $$ > $RANK; exec sleep 600", "--ranks", 2)
    late = queue.enqueue("--ranks", 2, "--timeout", "200ms", "sleep", 600)
    pids = [queue.await_file(rank) for rank in "01"]
    assert queue.json("workers")[0]["tasks"].count(cancelled) == 1
    queue.jq("cancel", cancelled)

    wait(queue, cancelled, 1)
    assert runs(queue, cancelled, "outcome") == ["cancelled"] * 2
    assert not any(map(is_alive, pids))
    assert "timed out after 200ms" in wait(queue, late, 1)


def test_run_exits_as_the_rank_that_failed(queue):
    queue.worker("--cpus", 3)
    script = "[ $RANK != 1 ] || { echo no data >&2; exit 7; }; exec sleep 600"
    done = queue.jq("run", "--ranks", 3, "--shell", script, code=7)
    assert "rank 1: exit code 7: no data" in done.stderr


def test_a_rank_that_others_wait_for_is_named_but_rank_0_may_work_on_alone(queue):
    gone = queue.shell("[ $RANK = 1 ] || sleep 600", "--ranks", 2, *IMPATIENT)
    script = "[ $RANK = 1 ] || jq report --checkpoint /etc/passwd --part --step 5; sleep 600"
    absent = queue.shell(script, "--ranks", 2, *IMPATIENT)
    compute = "until [ -e done ]; do :; done"
    alone = queue.shell(f"[ $RANK = 1 ] || {compute}", "--ranks", 2, *IMPATIENT, "--priority", 1)
    queue.worker("--cpus", 6)

    assert wait(queue, gone, 1).startswith("rank 1: it exited with 0, and rank 0 then did nothing")
    assert wait(queue, absent, 1).startswith(
        "rank 1: it did not add its part to the checkpoint of step 5"
    )
    assert "rank 1 has ended" in queue.jq("why", alone).stdout
    (queue.folder / "done").touch()
    wait(queue, alone)


# PyTorch listens on every interface, so these run in a network of their own.
@pytest.mark.usefixtures("network")
def test_an_unchanged_pytorch_script_runs(queue):
    task = queue.enqueue("--ranks", 2, "--", sys.executable, DDP, "--out", "{jq.output}")
    queue.work("--cpus", 2)
    wait(queue, task)
    assert_learned_the_line(queue, task)


@pytest.mark.usefixtures("network")
def test_a_pytorch_rank_that_leaves_early_is_named(queue):
    script = """if True:
        import os, torch, torch.distributed as dist
        dist.init_process_group("gloo")
        dist.barrier()
        os._exit(0) if dist.get_rank() == 1 else dist.all_reduce(torch.ones(1))"""
    task = queue.enqueue("--ranks", 2, "--", sys.executable, "-c", script)
    queue.work("--cpus", 2)
    assert wait(queue, task, 1).startswith("rank 1 exited with 0 while the others still needed it")
