"""`jq du`, `jq prune --files`, and the files that `jq doctor` misses."""

import json
import shutil
from pathlib import Path

import pytest

MIB = 1 << 20
# The loss is lowest at step 2, and the accuracy highest at step 1.
TRAIN = f"""head -c {MIB} /dev/urandom > "$JQ_OUTPUT/model"; echo trained
    for scores in '1 loss=3 accuracy=9' '2 loss=1 accuracy=1' '3 loss=2 accuracy=2' '4 loss=4'; do
        jq report --checkpoint "$JQ_OUTPUT/model" --step $scores
    done; jq report --step 4 loss=4; jq report --result score=7"""
SAVE = 'echo made > "$JQ_OUTPUT/made"; jq report --values n=1'


def steps(queue, task):
    """Of the checkpoints that are recorded, which must be those on the disk."""
    rows = queue.sql("select step, path from checkpoints where task = ? order by id", task)
    stored = queue.path.parent.glob(f"*.storage/*/checkpoints/{task}/*")
    assert {row["path"] for row in rows} == set(map(str, stored))
    return [row["step"] for row in rows]


def pruned(queue):
    return queue.column("select id from tasks where files_pruned")


def files_finding(queue, code):
    findings = json.loads(queue.jq("doctor", "--json", code=None).stdout)
    (finding,) = (each for each in findings if each["check"] == "files")
    assert finding["status"] == ("problem" if code else "ok")
    return finding["detail"]


def test_du_counts_each_file_once_by_group_and_kind(queue):
    (queue.folder / "code").mkdir()
    (queue.folder / "code/data").write_bytes(b"x" * 2 * MIB)
    linked = 'ln "$JQ_OUTPUT/model" "$JQ_OUTPUT/again"; ln -s /usr "$JQ_OUTPUT/usr"'
    queue.shell(f"{TRAIN}; {linked}", "--group", "large", "--upload", "code")
    (queue.folder / "code/more").touch()
    volume = f'head -c {3 * MIB} /dev/zero > "$JQ_VOLUME_V/x"; yes | head -c {MIB}'
    queue.shell(volume, "--upload", "code", "--queue-volume", "v")
    queue.work()

    usage = queue.json("du")

    kinds = ("checkpoints", "outputs", "logs", "uploads", "copies", "total")
    sizes = [(row["group"], [row[kind] // MIB for kind in kinds]) for row in usage["groups"]]
    assert sizes == [("large", [4, 1, 0, 2, 0, 7]), (None, [0, 0, 1, 0, 0, 1])]
    assert usage["volumes"] // MIB == 3
    of_du = int(queue.run("du", "-sB1", queue.path.parent).stdout.split()[0])
    assert usage["total"] == pytest.approx(of_du, abs=MIB / 4)
    (alone,) = queue.json("du", 2, "--tasks")["tasks"]
    assert (alone["id"], alone["uploads"] // MIB) == (2, 2)
    lines = queue.jq("du", "--group", "large").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["GROUP", "large", "(all)"]


def test_the_files_go_and_the_record_stays(queue):
    task = queue.shell(TRAIN, "--param", "lr=1")
    queue.work()
    output, table = Path(queue.task(task)["output"]), queue.json("table")
    (queue.folder / "mine").hardlink_to(output / "model")

    trial = queue.jq("prune", "--files", "--all", "--dry-run")
    assert (trial.stdout, steps(queue, task), pruned(queue)) == (f"{task}\n", [1, 2, 3, 4], [])
    assert "would free 4" in trial.stderr
    assert "freed 4" in queue.jq("prune", "--files", "--all").stderr

    assert (steps(queue, task), output.exists(), queue.task(task)["output"]) == ([], False, None)
    assert (queue.json("table"), queue.log(task)) == (table, "trained\n")
    assert "no task" in queue.jq("prune", "--files", "--all").stderr
    files_finding(queue, 0)
    for words in "output", "checkpoint", "retry":
        assert "were pruned" in queue.jq(words, task, code=1).stderr
    for words in (
        f"--from-checkpoint {task} true",
        f"--after {task} --job evaluate",
        f"--after {task} ls {{jq.input.{task}.output}}",
        f"--after-any {task} ls {{jq.input.{task}.checkpoint}}",
    ):
        assert "were pruned" in queue.jq("enqueue", *words.split(), code=2).stderr

    queue.jq("retry", "--fresh", task)
    queue.work()
    assert (steps(queue, task), queue.jq("output", task).stdout) == ([1, 2, 3, 4], f"{output}\n")


def test_a_later_task_gets_the_result_and_no_output_on_any_host(queue, far):
    task = queue.shell(TRAIN)
    queue.work()
    queue.jq("prune", "--files", task)

    script = f'echo {{jq.input.{task}.result.score}}; cat "$JQ_INPUTS"'
    added = queue.jq("enqueue", "--after", task, "--shell", script)
    far.worker()
    queue.jq("wait", int(added.stdout))

    score, inputs = queue.log(int(added.stdout)).splitlines()
    assert "were pruned" in added.stderr
    assert (score, json.loads(inputs)[0]["output"]) == ("7", None)


@pytest.mark.parametrize(
    ("own", "options", "left"),
    [
        ("", "--keep 2", [3, 4]),
        ("", "--keep 0", [4]),
        ("--best loss:min", "--keep 2", [2, 3, 4]),
        ("--best loss:min", "--best accuracy:max", [1, 4]),
        ("", "--best misspelt:min", [1, 2, 3, 4]),
    ],
)
def test_keep_and_best_spare_checkpoints_as_in_enqueue(queue, own, options, left):
    task = queue.shell(TRAIN, *own.split())
    queue.work()

    said = queue.jq("prune", "--files", task, *options.split()).stderr

    assert (steps(queue, task), pruned(queue)) == (left, [task])
    assert ("3 checkpoints stayed" in said) == ("misspelt" in options)
    assert "add --files" in queue.jq("prune", task, *options.split(), code=2).stderr
    queue.enqueue("--from-checkpoint", task, "true")


def test_keep_and_best_spare_the_output_of_a_task_that_has_no_checkpoint(queue):
    (queue.folder / "code").mkdir()
    (queue.folder / "code/train").write_text("echo weights > model.pt")
    plain = queue.enqueue("--upload", "code", "sh", "train")
    other = queue.shell(TRAIN)
    queue.work()
    model = Path(queue.jq("output", plain).stdout.strip(), "work/model.pt")

    said = queue.jq("prune", "--files", "--all", "--best", "loss:min").stderr

    assert f"the output stays where there is no checkpoint (task {plain})" in said
    assert (model.read_text(), pruned(queue)) == ("weights\n", [other])
    queue.jq("prune", "--files", plain)
    assert not model.exists()


def test_what_an_unfinished_task_needs_is_spared(queue):
    needed = [queue.shell(SAVE) for _ in range(4)]
    free, empty = queue.shell(SAVE), queue.enqueue("true")
    held_child = json.dumps([{"command": ["sh", "-c", SAVE]}, {"command": ["true"], "hold": True}])
    queue.shell(f"echo '{held_child}' | jq report --spawn -")
    queue.work()
    queue.enqueue("--hold", "--after", needed[0], "true")
    queue.enqueue("--hold", "--from-checkpoint", needed[1], "true")
    queue.enqueue("--hold", "ls", queue.task(needed[2])["output"])
    queue.enqueue("--hold", "--env", f"DATA={queue.task(needed[3])['output']}", "true")

    queue.jq("prune", "--files", "--all")

    assert pruned(queue) == [free]
    assert "has not ended and needs it" in queue.jq("prune", "--files", needed[0], code=1).stderr
    queue.jq("retry", empty)


def test_a_sweeps_best_trial_goes_only_with_it(queue):
    search = ["--goal", "loss:min", "--space", "x=choice(1,2)", "--sampler", "grid"]
    sweep = int(queue.jq("sweep", *search, "--shell", f"{SAVE}; jq report loss={{x}}").stdout)
    queue.work()
    best, other = queue.column("select id from tasks where parent = ? order by params", sweep)
    files_finding(queue, 0)

    queue.jq("prune", "--files", "--group", f"sweep-{sweep}")
    assert pruned(queue) == [other]
    assert Path(queue.jq("output", sweep).stdout.strip(), "made").exists()
    assert f"its child {other} were pruned" in queue.jq("retry", sweep, code=1).stderr
    assert f"as those of task {sweep}" in queue.jq("prune", best, code=1).stderr

    queue.jq("prune", "--files", "--keep", 1, sweep)
    assert "were pruned" in queue.jq("output", sweep, code=1).stderr
    queue.jq("cancel", queue.enqueue("--after", sweep, "--job", "evaluate"))
    queue.jq("prune", best, code=1)

    queue.jq("prune", "--files", sweep)
    assert "were pruned" in queue.jq("checkpoint", sweep, code=1).stderr
    queue.jq("prune", best)


def test_a_sweep_keeps_the_checkpoint_that_its_trials_will_start_from(queue):
    seed = queue.shell(TRAIN)
    queue.work()
    search = ["sweep", "--goal", "loss:min", "--space", "x=int(1,2)", "--from-checkpoint", seed]
    sweep = int(queue.jq(*search, "--shell", "jq report loss={x}").stdout)

    assert f"task {sweep} has not ended" in queue.jq("prune", "--files", seed, code=1).stderr
    queue.work()
    queue.jq("wait", sweep)

    queue.jq("prune", "--files", seed)
    assert "were pruned" in queue.jq(*search, "true", code=2).stderr
    assert "were pruned" in queue.jq("enqueue", "--like", sweep, code=2).stderr


def test_a_functions_value_is_said_to_be_pruned(queue):
    printed = queue.python(
        """
        import subprocess, jobq

        task = jobq.task(lambda: {1, 2}).submit()
        task.result()
        subprocess.run(["jq", "prune", "--files", str(task.id)], check=True)
        again = jobq.Queue().task(task.id)
        for use in again.result, lambda: again.output, lambda: jobq.task(len).submit(task):
            try:
                print(use())
            except jobq.Error as error:
                print("were pruned" in str(error))
        """
    )
    assert printed.split() == ["True"] * 3


def test_doctor_finds_recorded_files_that_are_gone_until_they_are_given_up(queue):
    without_checkpoint, without_output, _ = queue.shell(TRAIN), queue.shell(SAVE), queue.shell(SAVE)
    queue.work()
    files_finding(queue, 0)

    latest = queue.jq("checkpoint", without_checkpoint).stdout.strip()
    queue.run("chmod", "u+w", latest)
    shutil.rmtree(latest)
    shutil.rmtree(queue.task(without_output)["output"])
    assert f"2 recorded folders of task 1-2, such as {latest}" in files_finding(queue, 1)

    queue.jq("prune", "--files", "--keep", 1, without_checkpoint, without_output)
    files_finding(queue, 0)
    assert steps(queue, without_checkpoint) == [3]
