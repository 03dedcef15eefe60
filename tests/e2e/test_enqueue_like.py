"""`jq enqueue --like`: a task again, with changes."""

import json
import shutil

import pytest
from harness import WITH_CLIENT


def dependencies(queue, task):
    return queue.column("select depends_on from dependencies where task = ?", task)


def refusal(queue, *words):
    before = queue.column("select count(*) from tasks")
    message = queue.jq("enqueue", *words, code=2).stderr
    assert queue.column("select count(*) from tasks") == before
    return message


def make_project(queue):
    project = queue.folder / "project"
    project.mkdir()
    (project / "train").write_text('#!/bin/sh\necho "first code $*"\n')
    (project / "train").chmod(0o755)
    return project


def test_it_has_all_that_describes_the_work_and_nothing_that_was_for_one_task(queue):
    options = """--name run --group g --tag a=b --priority 3 --retries 2 --backoff 5s --timeout 1h
        --grace 9s --deadline 2d --cpus 2 --memory 1G --gpus 0.5 --gpu-type A10 --ranks 2 --pool p
        --label l=1 --volume v --queue-volume w --keep 2 --best loss:min --cwd /usr --param lr=1e-3
        --key once --hold --delay 1h --limit 1 --shell"""
    first = queue.enqueue(*options.split(), "echo {lr} | cat")

    second = queue.enqueue("--like", first)

    old, new = queue.task(first), queue.task(second)
    differing = {column for column in old if old[column] != new[column]}
    assert differing == {"id", "output", "created_at", "deadline", "key", "state", "not_before"}
    assert (new["state"], new["key"], new["not_before"]) == ("ready", None, None)
    assert new["deadline"] > old["deadline"]

    changes = "--gpus 0 --tag c=d --unset group --unset ranks --unset param=lr --retries 0"
    third = queue.task(queue.enqueue("--like", second, *changes.split()))
    assert (third["gpus"], third["gpu_type"], third["group_name"]) == (0, None, None)
    assert (third["ranks"], third["params"], third["retries"]) == (None, "{}", 0)
    assert json.loads(third["tags"]) == {"a": "b", "c": "d"}


def test_it_runs_in_the_originals_folder_and_environment(queue):
    project = make_project(queue)
    script = 'echo "$PWD $MINE $GIVEN $LATER {lr} {i}"'
    options = ["--env", "GIVEN=g", "--param", "lr=1", "--param", "i=0", "--shell", script]
    first = queue.enqueue(*options, cwd=project, env={"MINE": "then"})

    now = {"MINE": "now", "LATER": "l"}
    changes = ["--env", "LATER", "--grid", "lr=2,3", "--array", "5-6"]
    ids = queue.jq("enqueue", "--like", first, *changes, env=now).stdout.split()
    other = queue.enqueue("--like", first, "--cwd", ".", "printenv", "PWD", "MINE", env=now)
    queue.work()

    expected = [f"{project} then g l {lr} {i}\n" for lr in (2, 3) for i in (5, 6)]
    assert [queue.log(task) for task in ids] == expected
    assert queue.log(other) == f"{queue.folder}\nthen\n"
    shutil.rmtree(project)
    assert f"its folder '{project}' is gone" in refusal(queue, "--like", first)


def test_it_runs_the_stored_code_when_the_folder_has_changed_or_gone(queue, sshd):
    project = make_project(queue)
    commit = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm one"
    queue.run("sh", "-ec", commit, cwd=project)
    first = queue.enqueue("--upload", ".", "--param", "lr=1", "./train", "{lr}", cwd=project)
    in_place = queue.enqueue("./train", cwd=project)
    queue.work()
    queue.jq("prune", "--files", "--all")

    (project / "train").write_text('#!/bin/sh\necho "second code $*"\n')
    assert "has no stored code" in queue.jq("enqueue", "--like", in_place, "--hold").stderr
    changed = queue.enqueue("--like", first, "--param", "lr=2")
    fresh = queue.enqueue("--like", first, "--upload", "project")
    shutil.rmtree(project)
    gone = queue.enqueue("--like", first, project / "train", "by its path")
    over_ssh = {**sshd.env, "JQ_QUEUE": sshd.url(queue.path)}
    far = queue.enqueue("--like", first, "--param", "lr=3", env=over_ssh)
    queue.jq("prune", first)
    queue.work()

    assert [queue.log(task).strip() for task in (changed, fresh, gone, far)] == [
        "first code 2",
        "second code 1",
        "first code by its path",
        "first code 3",
    ]
    assert [queue.task(task)["git_dirty"] for task in (changed, fresh, far)] == [0, 1, 0]
    assert "it was pruned" in refusal(queue, "--like", first)
    shutil.rmtree(next(queue.path.parent.glob("*.storage/*/uploads")))
    assert "its stored code" in refusal(queue, "--like", changed)


def test_dependencies_come_along_unless_others_are_named(queue):
    make = 'echo $JQ_TASK > "$JQ_OUTPUT/made"'
    one, two = (queue.shell(make, "--name", "make") for _ in range(2))
    reader = queue.enqueue("--after", one, "cat", "{jq.input.make.output}/made")
    waiter = queue.enqueue("--after", one, "true")
    same, other = queue.enqueue("--like", reader), queue.enqueue("--like", reader, "--after", two)
    queue.work()
    assert (queue.log(same), queue.log(other)) == (f"{one}\n", f"{two}\n")

    queue.jq("prune", "--files", one)
    assert f"needs the output of task {one}" in refusal(queue, "--like", reader)
    queue.jq("prune", one)
    assert f"its dependency {one} was pruned" in refusal(queue, "--like", reader)
    assert dependencies(queue, queue.enqueue("--like", reader, "--after", two)) == [two]
    alone = queue.jq("enqueue", "--like", waiter)
    assert "goes without it" in alone.stderr
    assert queue.state(int(alone.stdout)) == "ready"


def test_a_jobs_parameters_are_checked_again(queue):
    first = queue.enqueue("--job", "train", "--param", "epochs=3", "--param", "lr=0.5")

    params = json.loads(queue.task(queue.enqueue("--like", first, "--param", "steps=7"))["params"])

    assert (params["steps"], params["lr"], params.get("epochs")) == (7, 0.5, None)
    assert "is not a number" in refusal(queue, "--like", first, "--param", "lr=fast")
    assert queue.task(queue.enqueue("--like", first, "echo", "{lr}"))["job"] is None
    assert queue.task(queue.enqueue("--like", first, "--job", "evaluate"))["job"] == "evaluate"


def test_a_change_that_the_command_or_the_name_will_not_show_gets_a_warning(queue):
    first = queue.enqueue("--name", "lr-{lr}", "--param", "lr=0.1", "echo", "{lr}")

    def warnings(*changes):
        return queue.jq("enqueue", "--like", first, *changes).stderr

    assert "the command has no '{seed}'" in warnings("--param", "seed=2")
    assert "the name 'lr-0.1' stays" in warnings("--param", "lr=0.2")
    assert warnings("--param", "lr=0.2", "--name", "lr-{lr}") == ""


def test_a_workflow_runs_again_with_steps_of_its_own(queue):
    step = {"name": "main", "container": {"image": "none", "command": ["echo", "hello"]}}
    steps = {"name": "all", "steps": [[{"name": "one", "template": "main"}]]}
    workflow = {"kind": "Workflow", "spec": {"entrypoint": "all", "templates": [steps, step]}}
    first = int(queue.jq("submit", "-", input=json.dumps(workflow)).stdout)
    queue.work()
    queue.jq("prune", "--files", first)

    copy = queue.enqueue("--like", first)
    queue.work()

    (child,) = queue.json("list", "--tag", f"workflow={copy}")
    assert (queue.state(copy), child["parent"]) == ("succeeded", copy)
    assert "hello" in queue.log(child["id"])
    assert f"step of workflow {copy}" in refusal(queue, "--like", child["id"])


def test_a_sweeps_copy_is_another_sweep_whose_trials_take_the_options(queue):
    make_project(queue)
    search = "--goal loss:min --space x=uniform(0,1) --seed 1 --trials 2 --upload project --shell"
    first = int(queue.jq("sweep", *search.split(), "./train && jq report loss={x}").stdout)
    shutil.rmtree(queue.folder / "project")

    same = queue.enqueue("--like", first)
    other = queue.enqueue("--like", first, "--param", "seed=2", "--retries", 3, "--group", "again")
    queue.work()

    def trials(sweep, column):
        return queue.column(f"select {column} from tasks where parent = ? order by id", sweep)

    queue.jq("wait", first, same, other)
    assert trials(first, "params") == trials(same, "params") != trials(other, "params")
    assert trials(same, "group_name") == [f"sweep-{same}"] * 2
    assert (trials(other, "group_name"), trials(other, "retries")) == (["again"] * 2, [3] * 2)
    assert (queue.task(other)["cpus"], queue.task(other)["retries"]) == (0, 0)
    assert "use 'jq sweep'" in refusal(queue, "--like", first, "true")


def test_the_trials_of_a_sweeps_copy_take_its_inputs_tags_and_group(queue):
    old, new = (
        queue.shell(f"echo {age} > {age}; jq report --checkpoint {age}") for age in ("old", "new")
    )
    search = "--goal loss:min --space x=int(1,2) --trials 1 --group g --tag try=1 --shell"
    trial = 'cat "$JQ_CHECKPOINT"/*; jq report loss={x}'
    inputs = ("--after", old, "--from-checkpoint", old)
    first = int(queue.jq("sweep", *search.split(), *inputs, trial).stdout)

    same = queue.enqueue("--like", first)
    changes = ("--after", new, "--from-checkpoint", new, "--tag", "try=2", "--unset", "group")
    other = queue.enqueue("--like", first, *changes)
    queue.work()

    def trial_of(sweep):
        (row,) = queue.sql("select id, group_name, tags from tasks where parent = ?", sweep)
        inputs = queue.column("select depends_on from dependencies where task = ?", row["id"])
        return queue.log(row["id"]), inputs, row["group_name"], json.loads(row["tags"])

    assert trial_of(same) == ("old\n", [old], "g", {"try": "1"})
    assert trial_of(other) == ("new\n", [new], f"sweep-{other}", {"try": "2"})


def test_a_childs_copy_is_no_child(queue):
    child = json.dumps({"command": ["echo", "child"], "ephemeral": True})
    parent = queue.shell(f"[ $JQ_ATTEMPT = 2 ] || echo '{child}' | jq report --spawn -")
    queue.work()

    copy = queue.task(queue.enqueue("--like", parent + 1))

    assert (copy["parent"], copy["ephemeral"], copy["state"]) == (None, 0, "ready")


def test_a_function_is_called_with_the_changed_argument(queue):
    queue.python(
        """
        import jobq

        @jobq.task(volumes=[jobq.Volume("models")])
        def scale(values, by):
            assert jobq.Volume("models").path.is_dir()
            return [by * value for value in values]

        scale.submit(jobq.task(lambda: [1, 2]).submit(), 10).result()
        """
    )
    (queue.folder / "script.py").unlink()

    copy = queue.enqueue("--like", 2, "--param", "by=3")

    value = f"import jobq; print(jobq.Queue().task({copy}).result())"
    assert queue.python(value, env=WITH_CLIENT) == "[3, 6]\n"
    assert "no such argument" in queue.jq("enqueue", "--like", 2, "--hold", "--param", "x=1").stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--like 9", "there is no task 9"),
        ("--like x", "is not a task id"),
        ("--like 1 --shell", "add one"),
        ("--like 1 --job train true", "takes no command"),
        ("--like 1 --unset tag=absent", "unsets nothing"),
        ("--like 1 --from -", "--from"),
        ("--unset name true", "add --like"),
    ],
)
def test_bad_input_adds_nothing(queue, words, complaint):
    queue.enqueue("true")
    assert complaint in refusal(queue, *words.split())
