"""What each release wrote (see releases/make.py) opens whole in this one."""

import contextlib
import json
import sqlite3
import tarfile
from pathlib import Path

import pytest
from training_harness import Task, needs_jq_job

ARCHIVES = sorted(Path(__file__).with_name("releases").glob("*.tar.gz"))
WRITTEN_IN = "/tmp/jobq-release"


def test_there_is_a_release_to_open():
    assert ARCHIVES


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name.removesuffix(".tar.gz"))
def tasks(request, queue):
    """Unpacks the release as `queue`, and gives its tasks' ids by their names."""
    with tarfile.open(request.param) as archive:
        archive.extractall(queue.folder, filter="data")
    # A sweep lends its name to its trials.
    return {task["name"]: task["id"] for task in reversed(queue.json("list"))}


def printed_path(queue, *words):
    return Path(queue.jq(*words).stdout.strip())


def test_every_view_has_the_rows_and_columns_that_it_had(queue, tasks):
    text = (queue.path.parent / "views.json").read_text()
    views = json.loads(text.replace(f"{WRITTEN_IN}/state", str(queue.path.parent)))
    views["attempts"] = json.loads(text)["attempts"]  # They say where each ran at the time.
    # What was unpacked is a copy, whose pools are paused.
    views["pools"] = [{**pool, "state": "paused"} for pool in views["pools"]]
    del views["pools"][0]["reason"]
    newer = {"events": "where kind <> 'pool-paused'"}

    assert len(views["tasks"]) == len(queue.json("list")) >= 10
    for view, rows in views.items():
        columns = ", ".join(f'"{name}"' for name in rows[0]) if rows else "*"
        now = queue.sql(f"select {columns} from {view} {newer.get(view, '')}")
        assert sorted(now, key=repr) == sorted(rows, key=repr), view
    queue.jq("doctor")


def test_logs_outputs_results_and_checkpoints_are_there(queue, tasks):
    measures = tasks["measures"]

    assert sorted(queue.log(measures).splitlines()) == ["a line of log", "and one of stderr"]
    assert queue.jq("logs", tasks["fails"], "--attempt", 1).stdout == "no\n"
    assert queue.log(tasks["child"]) == "child\n"
    assert (printed_path(queue, "output", measures) / "file").read_text() == "made\n"
    assert queue.jq("result", measures, "accuracy").stdout == "0.75\n"
    assert [row["value"] for row in queue.json("metrics", measures, "loss")] == [0.5, "NaN"]
    joined = printed_path(queue, "checkpoint", tasks["ranks"])
    assert sorted(part.read_text() for part in joined.iterdir()) == ["0\n", "1\n"]
    for name, task in tasks.items():
        assert name in queue.jq("show", task).stdout


@pytest.mark.parametrize("source", ["queue", "backup"])
def test_unfinished_tasks_go_on(queue, tasks, source):
    if source == "backup":
        queue.jq("restore", "--force", queue.path.with_name("backup.db"))
    queue.jq("release", tasks["held"])

    queue.work()

    assert queue.outcomes(tasks["resumes"]) == ["stopped", "succeeded"]
    assert queue.log(tasks["resumes"]) == "weights of step 7\nof the submitter\n"
    assert queue.log(tasks["held"]) == "from the upload\n"
    assert queue.enqueue("--key", "once", "true") == tasks["cancelled"]
    assert queue.enqueue("true") == max(tasks.values()) + 1


@pytest.mark.parametrize("tasks", ARCHIVES[1:], indirect=True)
def test_sweeps_volumes_data_sets_images_and_rules_are_there(queue, tasks):
    volume = printed_path(queue, "output", tasks["copies"]).parents[1] / "volumes/models"

    assert queue.jq("result", tasks["sweep"], "score").stdout == "1.0\n"
    assert (volume / "cat").read_text() == "cat\n"
    assert json.loads(queue.task(tasks["copies"])["data"]) == {"photos": f"{WRITTEN_IN}/photos"}
    assert queue.task(tasks["contained"])["image"] == "busybox"
    assert len(queue.json("notify", "list")) == 1


def test_a_job_with_a_gpu_from_format_1_gets_a_class_of_its_own(queue):
    with tarfile.open(ARCHIVES[0]) as archive:
        archive.extractall(queue.folder, filter="data")
    with contextlib.closing(sqlite3.connect(queue.path)) as database:
        database.executescript("""
            insert into jq_class values (40, 'default', 1, 0, 1000, '', '{}', '[]', 0);
            insert into jq_refusal values (40, 'sold out', 0);
            update sqlite_sequence set seq = 50 where name = 'jq_class';
            update jq_task set class = 40 where name in ('trained', 'held');""")

    queue.jq("list")

    query = """select name, class, gpu_job, detail from jq_task join jq_class as c on c.id = class
               join jq_refusal using (class) order by name"""
    assert [tuple(row.values()) for row in queue.sql(query)] == [
        ("held", 40, "", "sold out"),
        ("trained", 51, "train", "sold out"),
    ]


@needs_jq_job
def test_a_training_resumes_from_half_way_to_the_result_that_it_had(queue, tasks):
    trained = queue.task(tasks["trained"])
    query = "select path from checkpoints where task = ? and step = 3"
    (half_way,) = queue.column(query, trained["id"])
    again = Task(queue.folder, env={"JQ_TASK": str(trained["id"])}, **json.loads(trained["params"]))

    again.run(checkpoint=half_way)

    assert "Resuming after step 3\n" in again.stdout
    assert again.result["loss"] == pytest.approx(json.loads(trained["result"])["loss"], rel=1e-4)


@needs_jq_job
def test_its_weights_are_evaluated(queue, tasks):
    evaluated = queue.enqueue("--job", "evaluate", "--after", tasks["trained"])

    queue.work()

    now, then = (json.loads(queue.task(task)["result"]) for task in (evaluated, tasks["trained"]))
    assert now["loss"] == pytest.approx(then["loss"], rel=1e-4)
