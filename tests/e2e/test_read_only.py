"""No task can change a recorded checkpoint or an input, and a checkpoint holds no links."""

import os
from pathlib import Path

import pytest
from harness import until_exists

# Root may write to any file.
AS_A_USER = ("setpriv", "--bounding-set", "-dac_override") if os.geteuid() == 0 else ()
SAVE = 'echo base > "$JQ_OUTPUT/model"; jq report --checkpoint "$JQ_OUTPUT/model"'


@pytest.fixture(params=["here", "on another host"])
def work(request, queue):
    words, env = [], {}
    if request.param != "here":
        far = request.getfixturevalue("far")
        words, env = far.words("far"), far.sshd.env
    return lambda: queue.run(*AS_A_USER, "jq-worker", "--until-idle", *words, env=env)


def attempts_on(folder):
    """Prints what it could do."""
    return f"""cd {folder}; cat model
        for act in 'echo x > model' 'rm -f model' 'touch new' 'mv model old'; do
          sh -c "$act" 2>/dev/null && echo "$act"
        done; true"""


def test_a_task_can_only_read_what_it_is_given(queue, work):
    base = queue.shell(SAVE, "--name", "base")
    tasks = [
        queue.shell(attempts_on("$JQ_CHECKPOINT"), "--from-checkpoint", base),
        queue.shell(attempts_on("{jq.input.base.checkpoint}"), "--after", base),
        queue.shell(attempts_on("{jq.input.base.output}"), "--after", base),
    ]

    work()

    assert [queue.log(task) for task in tasks] == ["base\n"] * 3
    model = Path(queue.jq("checkpoint", base).stdout.strip(), "model")
    assert model.stat().st_mode & 0o200 == 0
    assert Path(queue.task(base)["output"], "model").stat().st_mode & 0o200
    queue.run(*AS_A_USER, "rm", "-rf", "state", "far")


def test_an_input_stays_read_only_until_the_last_task_that_has_it_has_ended(queue):
    base = queue.shell(SAVE, "--name", "base")
    ends_first = queue.shell(until_exists("began"), "--after", base)
    script = f"echo > began; jq wait {ends_first}; " + attempts_on("{jq.input.base.output}")
    task = queue.shell(script, "--after", base)

    queue.run(*AS_A_USER, "jq-worker", "--until-idle", "--cpus", 2)

    assert queue.log(task) == "base\n"


@pytest.mark.parametrize("options", [[], ["--fresh"]])
def test_a_task_that_has_been_an_input_can_be_retried_and_pruned(queue, work, options):
    base = queue.shell(
        f'{SAVE}; echo $JQ_ATTEMPT >> "$JQ_OUTPUT/model"', "--name", "base", "--keep", 1
    )
    user = queue.shell("cat {jq.input.base.output}/model", "--after", base)
    work()

    queue.run(*AS_A_USER, "jq", "retry", base, user, *options)
    work()

    assert queue.log(user) == "base\n2\n"
    storage = Path(queue.task(base)["output"]).parents[1]
    queue.run(*AS_A_USER, "jq", "prune", "--all")
    assert list(storage.glob("*/*")) == []


def test_links_in_a_staged_folder_become_what_they_lead_to(queue, work):
    task = queue.shell("""
        mkdir -p "$JQ_STAGING/new/sub" "$JQ_OUTPUT/tokens"; cd "$JQ_STAGING/new"
        echo 3 > epoch3; echo t > "$JQ_OUTPUT/tokens/vocabulary"
        ln -s epoch3 relative; ln -s "$PWD/epoch3" absolute; ln -s ../epoch3 sub/up
        ln -s epoch1 dangling; ln -s "$JQ_OUTPUT/tokens" outside
        echo "{\\"checkpoint\\": \\"$PWD\\"}" >> "$JQ_EVENTS" """)

    work()

    folder = Path(queue.jq("checkpoint", task).stdout.strip())
    paths = list(folder.rglob("*"))
    assert not any(path.is_symlink() for path in paths)
    assert {
        str(path.relative_to(folder)): path.read_text() for path in paths if path.is_file()
    } == {
        **dict.fromkeys(["epoch3", "relative", "absolute", "sub/up"], "3\n"),
        "outside/vocabulary": "t\n",
    }


@pytest.mark.parametrize("target", [".", "$JQ_QUEUE"])
def test_a_link_in_a_circle_or_to_the_queue_is_refused(queue, target):
    task = queue.shell(f"""
        mkdir -p "$JQ_STAGING/new"; ln -s "{target}" "$JQ_STAGING/new/link"
        echo "{{\\"checkpoint\\": \\"$JQ_STAGING/new\\"}}" >> "$JQ_EVENTS" """)

    queue.work()

    assert queue.state(task) == "failed"
    assert "link" in queue.task(task)["error"]
