"""Presses Tab in the real shells."""

import shutil

import pytest
from terminal import Terminal

START = {"bash": ["bash", "--norc", "--noprofile", "-i"], "zsh": ["zsh", "-f", "-i"]}
# A line is turned into a call of `show`, which prints each word as the shell would pass it.
SHOW = "show() { printf '<%s>' \"$@\"; echo ' end'; }"
PREPARE = {"bash": SHOW, "zsh": f"bindkey -e; autoload -U compinit; compinit -u -D; {SHOW}"}


@pytest.fixture(params=["bash", "zsh"])
def tab(request, queue):
    """Types a line, presses Tab, and returns the words that the line then has."""
    name = request.param
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    env = {"HOME": str(queue.folder), "PS1": "prompt> ", "INPUTRC": "/dev/null"}
    with Terminal(queue, *START[name], width=500, env=env) as shell:
        shell.await_text("prompt> ")
        shell.type(f'{PREPARE[name]}; eval "$(jobq completion {name})"; show\n')
        shell.await_text(r"<> end\n(?s:.*)prompt> ")
        count = 0

        def complete(line):
            nonlocal count
            count += 1
            shell.type(f"{line}\t\x01show {count} \n")
            return shell.await_text(rf"<{count}><(.*)> end\n(?s:.*)prompt> ")[1].split("><")

        yield complete


def test_commands_options_and_their_values(queue, tab):
    assert tab("jq canc") == ["jq", "cancel"]
    assert tab("jobq retry 7 --fr") == ["jobq", "retry", "7", "--fresh"]
    assert tab("jq list --state canc")[-1] == "cancelled"
    assert tab("jq list --tag a=b --state=canc")[-1] == "--state=cancelled"
    assert tab("jq show ") == ["jq", "show"]
    assert not queue.path.exists()


def test_ids_and_groups_come_from_the_named_queue_and_stay_text(queue, tab):
    group = "lr:high $(touch owned) it's"
    queue.jq("enqueue", "--queue", "other.db", "--group", group, "--name", "a:b", "true")
    assert tab("jq --queue ~/other.db logs -f ")[-1] == "1"
    assert tab("jq wait --queue=other.db --group l")[-1] == group
    assert tab("jq wait --queue other.db --group lr:h")[-1] == group
    assert not (queue.folder / "owned").exists()


def test_files_for_commands_and_for_the_json_jq(queue, tab):
    (queue.folder / "train.py").touch()
    (queue.folder / "trash").mkdir()
    assert tab("jq enqueue --gpus 1 -- python trai")[-1] == "train.py"
    assert tab("jq -r .id trai")[-1] == "train.py"
    assert tab("jq init --storage tra")[-1].rstrip("/") == "trash"
