"""Scripts that know nothing of jobq get curves, progress and a telling error."""

import os
import signal
import sys
from pathlib import Path

import pytest
from harness import DEADLINE, until_exists, wait_until
from pool_harness import LAB, add_lab, run_pools
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

LIBRARIES = os.environ.get("PYTHONPATH", "")
# jobq's start-up file does not run in this one, so the worker has to read its event files.
BARE_PYTHON = f"env PYTHONPATH={LIBRARIES} {sys.executable}"

AWAIT = """
import os, sys, time
def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.05)
"""


def write_script(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "train.py").write_text(AWAIT + text)


def curves(queue, task, rank=0):
    found = {}
    query = "select * from metrics where task = ? and rank = ? and name not like 'sys/%'"
    for point in queue.sql(f"{query} order by step", task, rank):
        found.setdefault(point["name"], []).append((point["step"], point["value"]))
    return found


def await_curves(queue, task, expected):
    wait_until(lambda: curves(queue, task) == expected, f"the curves are {expected}")


def record(step, **value):
    """The bytes of one record."""

    class Sink(list):
        write = list.append

    sink = Sink()
    RecordWriter(sink).write(Event(step=step, summary={"value": [value]}).SerializeToString())
    return b"".join(sink)


def point(step, value):
    return record(step, tag="loss", simple_value=value)


def test_pytorchs_scalars_come_from_another_host_through_a_stop_and_a_kill(queue, network):
    project = queue.folder / "project"
    write_script(
        project,
        """
from torch.utils.tensorboard import SummaryWriter
writer, attempt = SummaryWriter(), int(os.environ["JQ_ATTEMPT"])
for step in range(attempt, attempt + 2):
    writer.add_scalar("loss", attempt / 10, step, new_style=attempt == 2)
writer.add_text("note", "no number")
if attempt == 1:
    await_file("never")
if attempt == 2:
    os.kill(os.getpid(), 9)
writer.add_scalars("accuracy", {"a": 0.5, "b": 0.25}, 4)
""",
    )
    (project / "runs").mkdir()
    (project / "runs/events.out.tfevents.9999999999.gpu1.1.0").write_bytes(point(99, 9))
    host = network.add_host("gpu1")
    address = network.queue_host().url(queue.path)
    options = ["--upload", project, "--env", f"PYTHONPATH={LIBRARIES}", "--retries", 1]
    task = queue.enqueue(*options, "--backoff", "0s", "--", sys.executable, "train.py")

    worker = host.start("jq-worker", "--queue", address)
    await_curves(queue, task, {"loss": [(1, 0.1), (2, 0.1)]})
    host.signal(worker, signal.SIGTERM)
    worker.wait(DEADLINE)
    host.run("jq-worker", "--queue", address, "--until-idle")

    assert queue.outcomes(task) == ["stopped", "failed", "succeeded"]
    assert curves(queue, task) == {
        "loss": [(1, 0.1), (2, 0.2), (3, 0.3), (4, 0.3)],
        "accuracy": [(4, 0.5)],
        "accuracy_b/accuracy": [(4, 0.25)],
    }
    assert queue.jq("best", "loss:min", task).stdout == f"{task}\n"


@pytest.mark.parametrize("python", [sys.executable, BARE_PYTHON], ids=["as it is", "bare"])
def test_tasks_that_share_a_folder_get_only_their_own_scalars(queue, python):
    write_script(
        queue.folder,
        """
from tensorboard.summary import Writer
writers = [Writer("logs/train"), Writer("logs/validation")]
for step in (1, 2):
    for offset, writer in zip((0.5, 0), writers[::-1]):
        writer.add_scalar("loss", float(os.environ["JQ_TASK"]) + offset, step)
        writer.flush()
    await_file("go")
""",
    )
    tasks = [queue.shell(f"{python} train.py") for _ in range(2)]
    queue.worker("--cpus", 2)

    def expected(task, steps):
        offsets = {"loss": 0, "validation/loss": 0.5}
        return {name: [(s, task + offset) for s in steps] for name, offset in offsets.items()}

    for task in tasks:
        await_curves(queue, task, expected(task, [1]))
    (queue.folder / "go").touch()
    queue.jq("wait", *tasks)

    for task in tasks:
        assert curves(queue, task) == expected(task, [1, 2])
        assert not Path(queue.task(task)["output"], "tensorboard").exists()


def test_any_programs_file_is_followed_once_also_past_its_workers_death(queue):
    huge = record(1, tag="picture", image={"encoded_image_string": b"x" * 3_000_000})
    wrong_checksum = point(7, 7)[:-1] + b"?"
    double = record(2, tag="loss", tensor={"dtype": "DT_DOUBLE", "double_val": [0.123456789]})
    pair = record(8, tag="loss", tensor={"dtype": "DT_FLOAT", "float_val": [1, 2]})
    (queue.folder / "first").write_bytes(point(1, 1) + huge + wrong_checksum + pair + double[:20])
    (queue.folder / "second").write_bytes(double[20:])
    old = queue.folder / "events.out.tfevents.1700000000.host"
    old.write_bytes(point(9, 9))
    task = queue.shell(
        f"""[ $JQ_ATTEMPT = 2 ] && exit
        name=events.out.tfevents.$(date +%s); cp {old} $name.read; mkfifo $name.pipe
        exec 3>$name.own 4>>{old} 5<$name.read 6<>$name.pipe
        cat first >&3; {until_exists("go")}; cat second >&3; echo $name.own >name; sleep 600"""
    )
    worker = queue.worker()

    await_curves(queue, task, {"loss": [(1, 1)]})
    (queue.folder / "go").touch()
    await_curves(queue, task, {"loss": [(1, 1), (2, 0.123456789)]})
    queue.freeze(worker)
    with (queue.folder / queue.await_file("name")).open("ab") as file:
        file.write(point(3, 3) + b"\xff" * 40 + point(4, 4))
    worker.kill()
    worker.wait()
    queue.work()

    assert queue.outcomes(task) == ["lost", "succeeded"]
    assert curves(queue, task) == {"loss": [(1, 1), (2, 0.123456789), (3, 3)]}


def test_a_point_that_is_also_reported_shows_once_and_scalars_rank_checkpoints(queue):
    write_script(
        queue.folder,
        """
import jobq
from tensorboard.summary import Writer
writer = Writer(os.environ["JQ_OUTPUT"])
for step in (1, 2, 3):
    writer.add_scalar("after", 1 / 3, step)
    writer.add_scalar("stepless", step, step)
    jobq.report({"after": 1 / 3, "before": 1 / 3}, step)
    jobq.report({"stepless": step})
    writer.add_scalar("before", 1 / 3, step)
    jobq.checkpoint_values({}, step)
    writer.add_scalar("loss", abs(step - 1), step)
""",
    )
    task = queue.enqueue("--keep", 1, "--best", "loss:min", "--", sys.executable, "train.py")
    queue.work()

    thirds = [(step, 1 / 3) for step in (1, 2, 3)]
    assert curves(queue, task) == {
        "after": thirds,
        "before": thirds,
        "stepless": [(1, 1), (2, 2), (3, 3)],
        "loss": [(1, 0), (2, 1), (3, 2)],
    }
    assert queue.column("select step from checkpoints order by step") == [1, 3]


def test_under_torchrun_each_rank_has_its_metrics_and_the_error_is_the_exception(queue):
    write_script(
        queue.folder,
        """
from tensorboard.summary import Writer
rank = int(os.environ["RANK"])
Writer("logs").add_scalar("loss", rank, 1)
open(f"rank{rank}", "w").close()
await_file("rank0" if rank else "never")
raise ValueError("bad shape\\nof the second layer")
""",
    )
    launch = "--nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    task = queue.shell(
        f"{sys.executable} -m torch.distributed.run {launch} --local-addr 127.0.0.1 train.py"
    )
    queue.work()

    assert queue.task(task)["error"].startswith("exit code 1: ValueError: bad shape\n")
    assert "of the second layer" in queue.task(task)["error"]
    for rank in (0, 1):
        assert curves(queue, task, rank) == {"loss": [(1, rank)]}


def test_a_bar_gives_the_progress_until_the_task_does_and_is_one_line_of_the_log(queue, sshd):
    write_script(
        sshd.home,
        """
import jobq
from tqdm import tqdm, trange
print("one\\ntwo", file=sys.stderr)
for _ in trange(3000, unit="B", unit_scale=True, mininterval=0, miniters=1):
    pass
for epoch in trange(4, mininterval=0, miniters=1):
    for step in trange(10, mininterval=0, leave=False):
        if (epoch, step) == (1, 9):
            await_file("go")
    if epoch == 1:
        jobq.progress(0.125)
sys.exit(3)
""",
    )
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nonexistent")
    run_pools(queue)
    options = [*LAB, "--cwd", sshd.home, "--env", f"PYTHONPATH={LIBRARIES}"]
    task = queue.enqueue(*options, "--", sys.executable, "train.py")

    wait_until(lambda: queue.task(task)["progress"] == 0.25, "the outer bar is the progress")
    (sshd.home / "go").touch()
    queue.await_state(task, "failed")

    assert queue.task(task)["progress"] == 0.125
    assert len(queue.log(task)) > 100_000
    lines = queue.jq("logs", task, "-n", 1000, text=False).stdout.decode().split("\n")
    assert lines[:2] == ["one", "two"]
    assert "3.00k/3.00k" in lines[2]
    assert "4/4" in lines[-2]
    assert max(map(len, lines)) < 200


# Shows what the real one would go by, and has no service to reach.
WANDB = """
import os
def init(id=None, resume=None, **_):
    print(id or os.environ.get("WANDB_RUN_ID"), resume or os.environ.get("WANDB_RESUME"))
"""


def test_attempts_share_a_run_of_wandb_and_nothing_else_does(queue):
    (queue.folder / "wandb.py").write_text(WANDB)
    calls = "import wandb; wandb.init(); wandb.init(); wandb.init(id='mine')"
    script = f"""echo $WANDB_RUN_ID $WANDB_RESUME
        python -c "{calls}"; python -c "import wandb; wandb.init()"; false"""
    task = queue.shell(script, "--retries", 1, "--backoff", "0s")
    show = "echo $WANDB_RUN_ID $WANDB_RESUME $WANDB_SERVICE"
    users = queue.shell(f"{show}; python -c 'import wandb; wandb.init()'", "--env=WANDB_RUN_ID=own")
    parent = queue.shell(f"{show}; WANDB_SERVICE=socket jq enqueue -- sh -c '{show}' >&2")
    queue.work()

    run = queue.log(task).split()[0]
    calls = [f"{run}{suffix} allow" for suffix in ("", "", "-2", "-3")]
    assert queue.log(task).splitlines() == [*calls[:3], "mine None", calls[3]]
    assert queue.jq("logs", task, "--attempt", 1).stdout == queue.log(task)
    assert queue.log(users) == "own\nown None\n"
    child, resume = queue.log(parent + 1).split()
    assert resume == "allow"
    queue.jq("retry", "--fresh", task)
    queue.work()
    assert len({run, child, queue.log(parent).split()[0], queue.log(task).split()[0]}) == 4
