"""`jq enqueue --from`: many tasks, all or none."""

import json

import pytest

TASKS = [
    {"name": "évaluer 🙂", "command": ["echo", "{lr}"], "params": {"lr": 0.1}, "after": ["train"]},
    {"name": "train", "group": "g", "command": ["echo", "a b"], "grid": {"seed": [1, 2]}},
    {"name": "report", "command": "echo done | cat", "shell": True, "after-group": "g"},
]
LINES = [json.dumps(task, ensure_ascii=False) for task in TASKS]
CLEAN = "\n".join(LINES) + "\n"

AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN.encode(),
    "no final newline": CLEAN.strip().encode(),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "files joined with cat": b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
    "blank lines": f"\n{CLEAN}".replace("\n", "\n \t\n").encode(),
    "an array on one line": json.dumps(TASKS).encode(),
    "an indented array": json.dumps(TASKS, indent=2).encode(),
    "indented objects": "\n".join(json.dumps(task, indent=2) for task in TASKS).encode(),
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_every_form_gives_the_same_tasks(queue, form):
    (queue.folder / "tasks").write_bytes(AS_PEOPLE_SAVE_IT[form])

    assert queue.jq("enqueue", "--from", "tasks").stdout == "1\n2\n3\n4\n"

    assert [
        tuple(row.values()) for row in queue.sql("select name, command, params from tasks")
    ] == [
        ("évaluer 🙂", '["echo","{lr}"]', '{"lr":0.1}'),
        ("train", '["echo","a b"]', '{"seed":1}'),
        ("train", '["echo","a b"]', '{"seed":2}'),
        ("report", '["sh","-c","echo done | cat"]', "{}"),
    ]
    edges = queue.column("select task || ' ' || kind || ' ' || depends_on from dependencies")
    assert sorted(edges) == ["1 after 2", "1 after 3", "4 after-any 2", "4 after-any 3"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"command": ["a"]', "line 3: not valid JSON"),
        (b"{'command': ['a']}", "line 3: not valid JSON"),
        (b'{"command": ["caf\xe9"]}', "line 3: this is not UTF-8 text"),
        (b'{"comand": ["a"]}', "line 3: unknown key 'comand'; did you mean 'command'?"),
        (b'{"command": "a b"}', "line 3: 'command' must be an array"),
        (b'{"command": ["a\\u0000"]}', r"line 3: in the command, 'a\x00' holds a zero byte"),
        (b'{"job": "no-such"}', "line 3: unknown job 'no-such'"),
        (b'{"command": ["a"], "after": [99]}', "line 3: there is no task 99"),
        (b'{"command": ["a"], "after": ["c"]}', "line 3: it depends on 'c'"),
        (b'{"command": ["a"], "name": "b", "after": ["a"]}', "line 3 (b)"),
        (b'{"params": ' + b"[" * 100_000, "line 3: JSON is nested deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_nothing_is_added(queue, line, message):
    queue.enqueue("true")
    before = b'{"command": ["a"], "name": "a", "after": ["b"]}\n{"command": ["b"], "name": "b"}\n'

    done = queue.jq("enqueue", "--from", "-", input=before + line, text=False, code=2)

    assert message in done.stderr.decode()
    assert done.stdout == b""
    assert queue.column("select id from tasks") == [1]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("command", ["enqueue --from", "report --spawn", "submit"])
def test_a_file_in_another_encoding_is_refused_with_the_cure(queue, command, encoding):
    (queue.folder / "file").write_text('{"command": ["café"]}\n', encoding=encoding)

    done = queue.jq(*command.split(), "file", env={"JQ_EVENTS": "events"}, code=2)

    assert "'file', line 1: this is not UTF-8 text; save the file as UTF-8" in done.stderr


def test_the_command_line_gives_the_defaults(queue):
    lines = '{"params": {"n": 1}}\n{"params": {"n": 2}, "priority": 9}\n'

    queue.jq("enqueue", "--from", "-", "--priority", "1", "--", "echo", "{n}", input=lines)

    assert queue.sql("select command, params, priority from tasks") == [
        {"command": '["echo","{n}"]', "params": '{"n":1}', "priority": 1},
        {"command": '["echo","{n}"]', "params": '{"n":2}', "priority": 9},
    ]


def test_an_empty_file_adds_nothing_and_says_so(queue):
    done = queue.jq("enqueue", "--from", "-", input="\n")

    assert done.stdout == ""
    assert "no task" in done.stderr


def test_a_file_past_the_limit_is_refused(queue):
    with (queue.folder / "huge").open("wb") as file:
        file.truncate(2**30 + 1)

    assert "limit of 1G" in queue.jq("enqueue", "--from", "huge", code=2).stderr


def test_a_key_in_two_spellings_is_refused(queue):
    line = '{"command": ["true"], "gpus": 1, "gpu_type": "a100", "gpu-type": "4090"}'

    done = queue.jq("enqueue", "--from", "-", input=line, code=2)

    assert "line 1: 'gpu-type' is given twice" in done.stderr
