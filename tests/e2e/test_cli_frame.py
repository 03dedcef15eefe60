"""The name `jq`, help, and what all commands have in common."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import BIN, ROOT

JSON_JQ = Path("/usr/bin/jq")
needs_json_jq = pytest.mark.skipif(not JSON_JQ.exists(), reason="the JSON jq is not installed")


def commands(queue):
    return re.findall(r"^  ([a-z-]+)  ", queue.jq("--help").stdout, re.MULTILINE)


def folder_with_jq(queue, name, script=None):
    """A folder whose `jq` is a copy of ours, or a script."""
    folder = queue.folder / name
    folder.mkdir()
    if script:
        (folder / "jq").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "jq").chmod(0o755)
    else:
        shutil.copy(BIN / "jobq", folder / "jq")
    return folder


@needs_json_jq
@pytest.mark.parametrize(
    "args", [[], ["-r", ".id"], ["--version"], ["-h"], ["keys"], [".["], ["-e", ".no"], ["", "-c"]]
)
def test_other_calls_get_the_answer_of_the_json_jq(queue, args):
    ours = queue.jq(*args, input='{"id": "a b"}', code=None)
    theirs = queue.run("jq", *args, executable=JSON_JQ, input='{"id": "a b"}', code=None)
    assert (ours.returncode, ours.stdout, ours.stderr) == (
        theirs.returncode,
        theirs.stdout,
        theirs.stderr,
    )
    assert not queue.path.exists()


@needs_json_jq
def test_a_call_passes_other_installations_and_wrappers_and_arrives_unchanged(queue):
    copy = folder_with_jq(queue, "copy")
    wrapper = folder_with_jq(queue, "wrapper", f'exec "{BIN}/jq" "$@"')
    env = {"PATH": f"{BIN}:{wrapper}:{copy}:{BIN}:{JSON_JQ.parent}"}
    seen = json.loads(queue.jq("-n", "env", env=env).stdout)
    assert not {name for name in seen if name.startswith("JQ_")} - set(queue.env)


def test_without_a_json_jq_two_installations_do_not_loop_and_the_message_helps(queue):
    env = {"PATH": f"{BIN}:{folder_with_jq(queue, 'copy')}:{folder_with_jq(queue, 'another')}"}
    assert "did you mean 'jq list'?" in queue.jq("lsit", env=env, code=2).stderr
    assert "install jq to process JSON" in queue.jq("-r", ".id", env=env, code=2).stderr


def test_jobq_and_calls_that_start_with_queue_are_never_passed_on(queue):
    assert "did you mean 'list'?" in queue.run("jobq", "lsit", code=2).stderr
    assert "unknown command '.id'" in queue.jq("--queue", "q.db", ".id", code=2).stderr
    assert queue.run("jobq", "--version").stdout == queue.jq("version").stdout


@needs_json_jq
def test_no_command_is_named_like_a_filter(queue):
    filters = json.loads(queue.run(JSON_JQ, "-n", "builtins").stdout)
    assert "enqueue" in commands(queue)
    assert not set(commands(queue)) & {name.partition("/")[0] for name in filters}


def test_every_command_has_help_with_examples_and_is_in_the_manual(queue):
    manual = (ROOT / "docs/reference/commands.md").read_text()
    for command in commands(queue):
        text = queue.jq(command, "--help").stdout
        assert f"Usage: jq {command}" in text
        assert "Examples:" in text
        assert f"`jq {command}" in manual
    assert not queue.path.exists()


def test_the_queue_is_named_before_or_after_the_command_and_beats_the_variable(queue):
    queue.jq("--queue", "other.db", "enqueue", "--", "echo", "--queue", "x")
    [task] = queue.json("list", "--queue=other.db")
    assert task["command"] == ["echo", "--queue", "x"]
    assert not queue.path.exists()


def test_misuse_exits_2_before_a_queue_is_made(queue):
    for args in (["list", "--jsno"], ["show"], ["show", "x"], ["cancel"], ["list", "--queue", ""]):
        done = queue.jq(*args, code=2)
        assert (done.stdout, done.stderr[:11]) == ("", "jq: error: ")
    assert not queue.path.exists()


def test_a_file_that_is_no_queue_is_refused_and_left_as_it_is(queue):
    notes = queue.folder / "notes.txt"
    notes.write_text("my notes\n" * 100)
    done = queue.jq("list", "--queue", notes, code=None)
    assert done.returncode != 0
    assert "not an SQLite database" in done.stderr
    assert notes.read_text() == "my notes\n" * 100


@pytest.mark.parametrize("ignores_sigpipe", [False, True])
def test_a_closed_pipe_ends_it_quietly(queue, ignores_sigpipe):
    queue.enqueue("true")
    reader, writer = os.pipe()
    os.close(reader)
    process = queue.start(
        "jq", "list", stdout=writer, stderr=subprocess.PIPE, restore_signals=not ignores_sigpipe
    )
    os.close(writer)
    assert process.stderr.read() == b""
    assert process.wait() == (141 if ignores_sigpipe else -13)


def test_output_that_cannot_be_written_is_an_error(queue):
    assert "No space left" in queue.run("sh", "-c", "jq list --json >/dev/full", code=1).stderr


def test_a_long_wait_for_the_lock_is_explained_and_does_not_stop_readers(queue):
    task = queue.enqueue("true")
    other = sqlite3.connect(queue.path, isolation_level=None)
    other.execute("begin immediate")
    hold = queue.start("jq", "hold", task, stderr=subprocess.PIPE, text=True)
    assert "waiting for another process" in hold.stderr.readline()
    assert queue.json("show", task)["state"] == "ready"
    other.close()
    assert hold.wait() == 0
    assert queue.state(task) == "held"


def test_init_chooses_the_storage_and_says_where_things_are(queue):
    shared = queue.folder / "shared disk"
    said = queue.jq("init", "--storage", shared.name).stdout
    assert said == f"queue:   {queue.path}\nstorage: {shared}\n"
    assert queue.jq("init").stdout == said
    assert queue.jq("output", queue.enqueue("true")).stdout.startswith(f"{shared}/")


def test_version_needs_no_queue(queue):
    version = queue.json("version")
    assert queue.jq("version").stdout.startswith(f"jobq {version['version']} ")
    assert not queue.path.exists()


@pytest.mark.parametrize(
    "words",
    [
        "{}",
        "show {}",
        "show 1 {}",
        "list {}",
        "list -n {}",
        "list --tag {}",
        "list --state {}",
        "list --{}",
        "drain {}",
    ],
)
def test_a_refused_word_is_shown_short_and_on_one_line(queue, words):
    command = [word.format("x\n" * 50_000) for word in words.split()]
    (line,) = queue.run("jobq", *command, code=2).stderr.splitlines()
    assert len(line) < 400
