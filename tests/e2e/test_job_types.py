"""Registered jobs: their descriptions, and the checks on their parameters."""

import json

import pytest

FIT = {
    "description": "Fit a thing",
    "command": ["./fit.sh", "fitting"],
    "params": {
        "lr": {"type": "number", "default": 0.1, "minimum": 0, "description": "Learning rate"},
        "epochs": {"type": "integer", "default": 1, "maximum": 100},
        "steps": {"type": "integer"},
        "amp": {"type": "boolean"},
        "label": {"type": "string"},
        "optimizer": {"type": "string", "choices": ["sgd", "adam"]},
        "data": {"type": "path", "choices": ["mnist"]},
        "layers": {"type": "json"},
        "scales": {"type": "json", "minimum": 1},
    },
    "exclusive": [["epochs", "steps"]],
}


@pytest.fixture
def jobs(queue):
    folder = queue.folder / "config/jobq/jobs.d"
    folder.mkdir(parents=True)
    (folder / "fit.json").write_text(json.dumps(FIT))
    (folder / "fit.sh").write_text('#!/bin/sh\necho "$1 $JQ_PARAMS"\n')
    (folder / "fit.sh").chmod(0o755)
    return folder


def options(*params):
    return ["--job", "fit", *(word for param in params for word in ("--param", param))]


def stored(queue, *params):
    return json.loads(queue.task(queue.enqueue(*options(*params)))["params"])


@pytest.mark.usefixtures("jobs")
class TestParameters:
    def test_values_take_their_declared_types(self, queue):
        params = ["lr=.5", "epochs=1e1", "amp=Yes", "label=1.0", "layers=[1, 2]"]

        assert queue.task(queue.enqueue(*options(*params)))["params"] == (
            '{"lr":0.5,"epochs":10,"amp":true,"label":"1.0","layers":[1,2]}'
        )

    def test_a_default_yields_to_a_parameter_that_excludes_it(self, queue):
        assert stored(queue) == {"lr": 0.1, "epochs": 1}
        assert stored(queue, "steps=5") == {"lr": 0.1, "steps": 5}

    def test_a_path_becomes_absolute_unless_it_is_a_choice(self, queue):
        (queue.folder / "mnist").mkdir()
        (queue.folder / "rows.csv").touch()

        assert stored(queue, "data=mnist")["data"] == "mnist"
        assert stored(queue, "data=rows.csv")["data"] == f"{queue.folder}/rows.csv"
        assert stored(queue, "data=./later")["data"] == f"{queue.folder}/later"
        assert stored(queue, "data={jq.output}/a")["data"] == "{jq.output}/a"

    @pytest.mark.parametrize(
        ("args", "message"),
        [
            (["--job", "fitt"], "unknown job 'fitt'; did you mean 'fit'?"),
            (["--job", "../jobs.d/fit"], "unknown job"),
            (options("epoch=1"), "unknown parameter 'epoch' of job 'fit'; did you mean 'epochs'?"),
            (options("epochs=1.5"), "parameter 'epochs' of job 'fit': '1.5' is not an integer"),
            (options("lr=0,1"), "'0,1' is not a number"),
            (options("lr=nan"), "'nan' is not a number"),
            (options("lr=-1"), "-1 is below the minimum of 0"),
            (options("scales=0"), "0 is below the minimum of 1"),
            (options("scales=1, 0.5"), "0.5 is below the minimum of 1"),
            (options('scales=[1, "a"]'), "'a' is not a number"),
            (options("amp=2"), "'2' is not true or false"),
            (options("optimizer=adma"), "not one of sgd, adam; did you mean 'adam'?"),
            (options("data=minst"), "did you mean 'mnist'?"),
            (options("layers=[1,"), "not valid JSON"),
            (options("epochs=1", "steps=2"), "takes 'epochs' or 'steps', not both"),
            ([*options(), "--grid", "epochs=1,101"], "101 is above the maximum of 100"),
            ([*options(), "--array", "1-2"], "unknown parameter 'i'"),
            ([*options(), "lr=1"], "a parameter is written --param KEY=VALUE"),
        ],
    )
    def test_a_bad_one_is_refused_before_there_is_a_queue(self, queue, args, message):
        assert message in queue.jq("enqueue", *args, code=2).stderr
        assert not queue.path.exists()

    def test_a_job_runs_its_program_with_a_result_as_a_parameter(self, queue):
        tune = queue.enqueue("--name", "tune", "jq", "report", "--result", "lr=0.25")
        task = queue.enqueue(*options("lr={jq.input.tune.result.lr}"), "--after", tune)

        queue.work()

        assert queue.log(task) == 'fitting {"lr":0.25,"epochs":1}\n'

    def test_an_edit_is_checked_and_replaces_what_it_excludes(self, queue):
        task = queue.enqueue(*options("lr=1"))

        assert "not an integer" in queue.jq("edit", task, "--param", "steps=x", code=2).stderr
        queue.jq("edit", task, "--param", "steps=5", "--unset", "param=lr")

        assert json.loads(queue.task(task)["params"]) == {"lr": 0.1, "steps": 5}


def test_a_required_parameter_may_come_from_an_array(queue, jobs):
    shard = {
        "command": ["true"],
        "params": {"i": {"type": "integer", "required": True, "maximum": 2}},
    }
    (jobs / "shard.json").write_text(json.dumps(shard))

    assert "needs the parameter 'i'" in queue.jq("enqueue", "--job", "shard", code=2).stderr
    assert "maximum" in queue.jq("enqueue", "--job", "shard", "--array", "1-3", code=2).stderr
    queue.jq("enqueue", "--job", "shard", "--array", "1-2")

    assert queue.column("select params from tasks") == ['{"i":1}', '{"i":2}']


def test_job_types_describes_a_job(queue, jobs):
    assert "Fit a thing" in queue.jq("job-types").stdout
    assert "Learning rate [at least 0; default 0.1]" in queue.jq("job-types", "fit").stdout
    described = queue.json("job-types", "fit")
    assert described["file"] == str(jobs / "fit.json")
    assert described["params"]["optimizer"]["choices"] == ["sgd", "adam"]
    assert described in queue.json("job-types")
    assert not queue.path.exists()


def test_the_first_folder_wins(queue, jobs):
    (queue.folder / "mine").mkdir()
    (queue.folder / "mine/fit.json").write_text('{"command": ["true"], "description": "Mine"}')

    listed = queue.jq("job-types", env={"JQ_JOBS_PATH": f"absent::mine:{jobs}"}).stdout

    assert "Mine" in listed
    assert "Fit a thing" not in listed


def test_a_worker_finds_a_job_in_a_relative_folder(queue, jobs):
    jobs.rename(queue.folder / "mine")
    task = queue.enqueue("--job", "fit", "--cwd", "/", env={"JQ_JOBS_PATH": "mine"})

    queue.work(cwd="/")

    assert queue.log(task).startswith("fitting")


def test_a_description_may_be_saved_on_windows(queue, jobs):
    clean = queue.json("job-types", "fit")
    (jobs / "fit.json").write_text(json.dumps(FIT, indent=2), encoding="utf-8-sig", newline="\r\n")

    assert queue.json("job-types", "fit") == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"command": ["a"],\n}', "line 3: not valid JSON"),
        ("{}", "it names no program"),
        ('{"command": "a"}', "'command' must be an array"),
        ('{"command": ["a"], "parms": {}}', "unknown key 'parms'; did you mean 'params'?"),
        ('{"command": ["a"], "params": {"n": {"type": "int"}}}', "did you mean 'integer'?"),
        ('{"command": ["a"], "params": {"n": {"type": "number", "default": "x"}}}', "its default"),
        ('{"command": ["a"], "exclusive": [["a", "b"]]}', "unknown parameter 'a'"),
    ],
)
def test_a_broken_description_is_explained_and_harms_no_other_job(queue, jobs, text, message):
    (jobs / "broken.json").write_text(text)

    refusal = queue.jq("enqueue", "--job", "broken", code=2).stderr
    listed = queue.jq("job-types", "--json")

    assert f"{jobs}/broken.json: " in refusal
    assert message in refusal
    assert message in listed.stderr
    assert "fit" in [job["name"] for job in json.loads(listed.stdout)]
    assert queue.enqueue("--job", "fit") == 1
