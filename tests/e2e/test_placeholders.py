"""Placeholders, as a running task sees them."""

import json
import random

# Each prints the value between brackets.
SCRIPTS = [
    "printf '[%s]' {x}",
    'printf %s "[{x}]"',
    "printf %s '[{x}]'",
    "printf %s \\[{x}]",
    "unset U; printf '[%s]' $U{x}",
    "printf '[%s]' {x}</dev/null",
    "# it's a comment {x}\nprintf '[%s]' {x}",
    ": \\' \"'\" '\"' a#b $((1 << 2)); printf '[%s]' {x}",
    "printf %s \"$(printf '[%s]' {x})\"",
    'printf %s "$( (true); printf %s "[{x}" \']\')"',
    "y=`printf '[%s]' {x}`; printf %s \"$y\"",
    "head -c -1 <<END\n[{x}]\nEND",
    ": <<-'A' <<B\n\tit's\n\tA\n\"\nB\nprintf '[%s]' {x}",
]
PIECES = [" ", "'", '"', "\\", "\n", "*", "é", "$HOME", "{x}", "END", "2", "~", "-n"]
ATTACKS = ["$(touch ran)", "`touch ran`", "; touch ran #", "'; touch ran; '", '"; touch ran; "']


def test_under_shell_any_value_arrives_whole_and_never_runs(queue):
    draw = random.Random(1)
    mixed = ["".join(draw.choices(PIECES + ATTACKS, k=5)) for _ in range(10)]
    values = ["", "2", "plain", *ATTACKS, *mixed]
    script = "\nprintf '\\0'\n".join(SCRIPTS)
    line = {"command": script, "shell": True, "grid": {"x": values}}
    ids = queue.jq("enqueue", "--from", "-", input=json.dumps(line)).stdout.split()

    queue.work()

    for task, value in zip(ids, values, strict=True):
        assert queue.log(task).split("\0") == [f"[{value}]"] * len(SCRIPTS)
    assert not (queue.folder / "ran").exists()


def test_one_task_hands_its_result_checkpoint_and_output_to_the_next(queue):
    first = queue.enqueue(
        *("--name", "tune", "--shell", "--"),
        "echo notes >{jq.output}/notes && echo weights >w && jq report --checkpoint w"
        " && jq report --result 'winner=big net'",
    )
    second = queue.enqueue(
        *("--after", first, "--param", "model={jq.input.tune.result.winner}", "--shell", "--"),
        'cat {jq.input.tune.output}/notes {jq.input.tune.checkpoint}/w; echo {model} "$JQ_PARAMS"',
    )

    queue.work()

    assert queue.log(second) == 'notes\nweights\nbig net {"model":"big net"}\n'


def test_an_input_that_is_no_dependency_is_refused_at_once(queue):
    first = queue.enqueue("--name", "tune", "true")

    done = queue.jq("enqueue", "--after", first, "echo", "{jq.input.tuen.output}", code=2)

    assert "did you mean 'tune'?" in done.stderr


def test_a_missing_result_fails_the_task_and_is_named(queue):
    first = queue.enqueue("jq", "report", "--result", "loss=1")
    second = queue.enqueue("--after", first, "echo", f"{{jq.input.{first}.result.lr}}")

    queue.work()

    assert queue.state(second) == "failed"
    assert "has no 'lr', only 'loss'" in queue.task(second)["error"]
