"""What `jq report` writes. test_protocol.py follows it into the queue."""

import json

import pytest


@pytest.fixture
def report(queue):
    def run(*args, **options):
        env = {
            "JQ_EVENTS": str(queue.folder / "events"),
            "JQ_STAGING": f"{queue.folder}/run/staging",
        }
        return queue.jq("report", *args, env=env, **options)

    return run


@pytest.mark.parametrize(
    ("args", "line"),
    [
        (
            ["--step", "2", "a=1e-3", "b=.5", "c= 07"],
            '{"metrics":{"a":1e-3,"b":0.5,"c":7},"step":2}',
        ),
        (["a=nan", "b=inf", "c=-Infinity"], '{"metrics":{"a":NaN,"b":Infinity,"c":-Infinity}}'),
        (["--result", "a=.91", "b=007", "c=[x]"], '{"result":{"a":0.91,"b":"007","c":"[x]"}}'),
        (["--progress", ".25"], '{"progress":0.25}'),
    ],
)
def test_numbers_as_tools_print_them_become_json(queue, report, args, line):
    report(*args)

    assert (queue.folder / "events").read_text() == line + "\n"
    assert not queue.path.parent.exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "nothing to report"),
        (["loss"], "'loss' is not of the form KEY=VALUE"),
        (["loss="], "'loss': '' is not a number"),
        (["loss=0,5"], "'0,5' is not a number"),
        (["--step", "1.5", "a=1"], "--step takes a whole number"),
        (["--progress", "40"], "a fraction from 0 to 1"),
        (["--progress", "0.5", "a=1"], "a call of their own"),
        (["--result", "--values", "a=1"], "exclude each other"),
        (["--checkpoint", "absent"], "no such file or folder"),
        (["--checkpoint", "."], "the queue's own storage is inside it"),
        (["--checkpoint", "looped"], "leads in a circle"),
        (["--spawn", "children"], "line 2: unknown key 'gpu'"),
    ],
)
def test_a_bad_report_leaves_nothing_behind(queue, report, args, message):
    (queue.folder / "children").write_text('{"command": ["a"]}\n{"gpu": 1}\n')
    (queue.folder / "looped/inner").mkdir(parents=True)
    (queue.folder / "looped/inner/back").symlink_to("..")

    assert message in report(*args, code=2).stderr

    assert not (queue.folder / "events").exists()
    assert list(queue.folder.glob("run/staging/*")) == []


def test_a_script_spawns_children_and_is_woken_when_they_end(queue):
    children = {"command": ["jq", "report", "--result", "n={i}"], "array": "1-2"}
    (queue.folder / "children").write_text(json.dumps(children, indent=2))
    task = queue.shell('[ $JQ_ATTEMPT = 1 ] && jq report --spawn - <children || cat "$JQ_INPUTS"')

    queue.work()

    assert queue.outcomes(task) == ["spawned", "succeeded"]
    inputs = json.loads(queue.jq("logs", task, "--attempt", 2).stdout)
    assert [child["result"] for child in inputs] == [{"n": 1}, {"n": 2}]
