"""How jq submit reads a file, and what it refuses."""

import json

import pytest
from workflow_harness import Flow, say, steps

GOOD = """\
entrypoint: main
arguments:
  parameters:
    - {name: size, value: small, enum: [small, large]}
templates:
  - name: main
    dag:
      tasks:
        - name: make
          template: make
        - name: use
          depends: make
          template: use
          arguments:
            parameters: [{name: text, value: "{{tasks.make.outputs.result}}"}]
  - name: make
    script:
      command: [sh]
      source: |
        true
        echo {{workflow.parameters.size}}
  - name: use
    inputs:
      parameters: [{name: text}]
    container:
      command: [echo, "{{inputs.parameters.text}}"]
"""


def refusal(queue, text, *options):
    (queue.folder / "w.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    done = queue.jq("submit", "w.yaml", *options, code=2)
    assert (done.stdout, queue.path.exists()) == ("", False)
    return done.stderr


def test_a_dry_run_prints_the_graph_and_adds_nothing(queue):
    printed = queue.jq("submit", "-", "--dry-run", "-p", "size=large", input=GOOD).stdout

    assert printed.splitlines() == [
        "workflow workflow",
        "parameter size = large",
        "entrypoint: main (dag)",
        "  make: make (script)",
        "  use: use (container); after make",
    ]
    assert not queue.path.exists()


IN_TASK = "depends: make"
IN_TEMPLATE = "    inputs:"


def in_task(field):
    return IN_TASK, f"{IN_TASK}\n          {field}"


def in_template(field):
    return IN_TEMPLATE, f"    {field}\n{IN_TEMPLATE}"


@pytest.mark.parametrize(
    ("change", "line", "complaint"),
    [
        (("template: use", "template: uses"), 13, "no template 'uses'; did you mean 'use'?"),
        (("entrypoint: main", "entrypoint: mian"), 1, "no template 'mian'"),
        (
            (IN_TASK, "depend: make"),
            12,
            "unknown field 'depend' in an item of 'tasks'; did you mean 'depends'?",
        ),
        (
            (IN_TASK, "depends: mak"),
            12,
            "'mak', which is no task of this dag; did you mean 'make'?",
        ),
        ((IN_TASK, "depends: make.Faild"), 12, "did you mean 'Failed'?"),
        ((IN_TASK, "depends: make &&"), 12, "a value is missing at the end"),
        ((IN_TASK, "depends: make || use"), 11, "in a cycle: use -> use"),
        (
            ("template: make", "template: make\n          dependencies: [use]"),
            9,
            "make -> use -> make",
        ),
        ((IN_TASK, "when: a == a"), 15, "'use' uses 'make', but does not come after it"),
        (("name: use\n          dep", "name: make\n          dep"), 11, "'make' is used twice"),
        (
            ("parameters.size", "parameters.sise"),
            21,
            "{{workflow.parameters.sise}}; did you mean 'size'?",
        ),
        (("parameters.size", "status"), 21, "unknown variable {{workflow.status}}"),
        (
            ("outputs.result", "outputs.parameters.x"),
            15,
            "unknown variable {{tasks.make.outputs.parameters.x}}",
        ),
        (("tasks.make", "steps.make"), 15, "write {{tasks.make.outputs.result}}"),
        (("tasks.make.outputs.result", "item"), 15, "{{item}} needs withItems"),
        (
            ("{{tasks.make.outputs.result", "{{=sprig.trim('a')"),
            15,
            "'sprig.trim' is not supported",
        ),
        (("[{name: text, value", "[{name: txet, value"), 15, "no input parameter 'txet'"),
        (("[{name: text}]", "[{name: text}, {name: more}]"), 11, "needs the parameter 'more'"),
        (('"{{inputs.parameters.text}}"', "{{inputs.parameters.text}}"), 26, "needs quotes"),
        (("command: [sh]", "command: sh"), 18, "'command' must be a list"),
        (("command: [sh]", "command: [sh]\n      command: [bash]"), 19, "'command' is given twice"),
        (
            ("command: [sh]", "command: [sh]\n      volumeMounts: [{name: v, mountPath: /v}]"),
            19,
            "no volume or claim 'v'",
        ),
        (
            ("command: [sh]", "command: [sh]\n      env: [{name: A, valueFrom: {x: y}}]"),
            19,
            "'valueFrom' is not supported",
        ),
        (
            ("command: [sh]", "command: [sh]\n      resources: {limits: {memory: 4GB}}"),
            19,
            "'memory' is '4GB'",
        ),
        (in_task("when: '{{tasks.make.status}} = Failed'"), 13, "'=' is out of place"),
        (in_task("withSequence: {count: 100001}"), 13, "over the limit of 100,000"),
        (in_task("withSequence: {count: 2, format: '%s'}"), 13, "needs one %d"),
        (in_task("withParam: '{{workflow.parameters.size}}'"), 13, "must be a list in JSON"),
        (in_task("hooks: {exit: {template: make}}"), 13, "'hooks' is not supported; use 'onExit'"),
        (
            in_template("resource: {action: create}"),
            23,
            "'resource' is not supported; it needs Kubernetes",
        ),
        (in_template("daemon: true"), 23, "'daemon' is not supported"),
        (in_template("retryStrategy: {retryPolicy: Allways}"), 23, "did you mean 'Always'?"),
        (in_template("retryStrategy: {backoff: {duration: soon}}"), 23, "must be a duration"),
        (in_template("activeDeadlineSeconds: -1"), 23, "must be a whole number"),
        (
            in_template("outputs: {artifacts: [{name: a, path: /a, gcs: {key: k}}]}"),
            23,
            "'gcs' is not supported",
        ),
        (in_template("steps: []"), 22, "needs exactly one of container, script"),
        (
            ("  - name: make\n    script", "  - name: make\n\tscript"),
            17,
            "indent with spaces, not tabs",
        ),
        (("value: small, ", ""), 4, "the parameter 'size' is required; give it with -p size=VALUE"),
        (("value: small, enum: [small, large]", "value: '', required: true"), 4, "is required"),
    ],
)
def test_a_fault_is_named_with_its_line(queue, change, line, complaint):
    assert change[0] in GOOD
    said = refusal(queue, GOOD.replace(*change, 1))

    assert f"w.yaml:{line}: " in said
    assert complaint in said


def test_a_host_path_that_would_be_made_as_a_file_is_refused(queue):
    mounted = GOOD.replace("[sh]", "[sh]\n      volumeMounts: [{name: v, mountPath: /v}]")
    volumes = "volumes: [{name: v, hostPath: {path: /f, type: FileOrCreate}}]"

    assert "w.yaml:28: the type 'FileOrCreate' is not" in refusal(queue, mounted + volumes)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["-p", "sise=large"], "no parameter 'sise'; did you mean 'size'?"),
        (["-p", "size=huge"], "cannot be 'huge'; the choices are small, large"),
        (["-p", "size"], "takes KEY=VALUE"),
        (["--volume", "data"], "no claim 'data'"),
        (["--entrypoint", "use"], "needs the parameter 'text'"),
    ],
)
def test_bad_options_are_refused(queue, options, complaint):
    assert complaint in refusal(queue, GOOD, *options)


def chain(levels, width, last):
    """Each template calls the next `width` times."""
    templates = [
        {
            "name": f"t{n}",
            "steps": [[{"name": f"s{i}", "template": f"t{n + 1}"} for i in range(width)]],
        }
        for n in range(levels)
    ]
    return json.dumps(
        {"entrypoint": "t0", "templates": [*templates, {"name": f"t{levels}", **last}]}
    )


LEAF = {"container": {"command": ["true"]}}
LAUGHS = "x-0: &a0 [ha]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
WIDE = [{"name": "s", "template": "t"}] * 1001
TOO_MUCH = {
    "empty": ("", "there is no workflow in it"),
    "prose": ("Dear diary", "there is no workflow in it"),
    "comma": (",", "it is not YAML"),
    "pasted": (GOOD.replace(": ", ":\xa0", 1), "replace its no-break spaces"),
    "cron": ("kind: CronWorkflow\nspec: {}", "the kind 'CronWorkflow' is not supported"),
    "two": (GOOD + "---\n" + GOOD, "w.yaml:28: a second document"),
    "latin": (b"a: b\n# caf\xe9\n", "'w.yaml', line 2: this is not UTF-8"),
    "large": (GOOD + "#" * 800_000, "larger than the limit of 768K"),
    "aliases": (LAUGHS + GOOD, "aliases expand past the limit"),
    "own alias": ("a: &a [*a]", "inside the value that it names"),
    "nesting": ("[" * 100_000, "nests deeper than the limit of 64"),
    "brackets": (GOOD.replace(IN_TASK, "depends: " + "(" * 999 + "make"), "nests deeper"),
    "cycle": (chain(1, 1, {"steps": [[{"name": "s", "template": "t0"}]]}), "t0 -> t1 -> t0"),
    "depth": (chain(200, 1, LEAF), "deeper than the limit of 100"),
    "edges": (
        json.dumps({"templates": [{"name": "t", "steps": [WIDE, WIDE]}]}),
        "1,000,000 dependencies",
    ),
    "growth": (chain(30, 10, LEAF), "more steps than the limit of 100,000"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_what_is_no_workflow_or_past_a_limit_is_refused(queue, name):
    text, complaint = TOO_MUCH[name]

    assert complaint in refusal(queue, text)


AS_TYPED = """\
---
x-shell: &shell
  command: [bash]
  env: [{name: WORD, value: café}]
entrypoint: main
arguments:
  parameters:
    - {name: version, value: 1.10}
    - {name: folder, value: "runs/{{workflow.uid}}"}
templates:
  - name: main
    container:
      <<: *shell
      command: [echo, 007, no, 1e-3]
  - name: other
    script:
      <<: *shell
      source: |
        echo $WORD {{workflow.parameters.version}} \\
          {{ workflow.parameters.folder }}
...
"""


@pytest.mark.parametrize(
    "saved",
    [
        AS_TYPED.encode(),
        AS_TYPED.replace("\n", "\r\n").encode("utf-8-sig"),
        AS_TYPED.replace("\n", "\r").encode(),
    ],
    ids=["plain", "notepad", "cr"],
)
def test_a_file_is_read_as_people_save_it(queue, saved):
    (queue.folder / "w.yaml").write_bytes(saved)
    words = int(queue.jq("submit", "w.yaml").stdout)
    script = int(queue.jq("submit", "w.yaml", "--entrypoint", "other").stdout)
    queue.work()

    assert queue.log(words) == "007 no 1e-3\n"
    assert queue.log(script) == f"café 1.10 runs/{script}\n"


CONDITIONS = {
    "1 == 1.0 && 2 < 10": True,
    "'2' < '10'": False,
    "a-b != a-b || !(true)": False,
    "1 + 2 * 3 - -1 == 8 && 7 % 4 / 2 == 1.5": True,
    "v1.2.3 == 'v1.2.3' && 1e-3 < 0.01": True,
    "'true' == true": False,
    "'run 12' =~ '^run \\d+$' && b in (a, b) && a !~ b": True,
    "Run =~ '(?i)^run$' && 'a\nb' !~ '^b|a$|a.b'": True,
    "1 > 2 ? true : false": False,
}
EXPRESSIONS = {
    "asInt(workflow.parameters['top-k']) + 1": "4",
    "workflow.parameters['top-k'] + 'x'": "3x",
    "asFloat('0.5') * 3": "1.5",
    "not ('ab' startsWith 'b') and 'ab' matches '^a' ? 'yes' : 'no'": "yes",
    "jsonpath(workflow.parameters.json, '$[0].value')": "3",
    """fromJSON('{"a": [1, {"b": 2} ] }').a[1].b""": "2",
    """fromJSON('[]')[0] ?? toJson(['a', len('abc')])""": '["a",3]',
}


def test_expressions_have_their_values(queue):
    main = steps(
        "main",
        *(say(f"if{i}", when=condition) for i, condition in enumerate(CONDITIONS)),
        *(say(f"is{i}", "{{= " + source + " }}") for i, source in enumerate(EXPRESSIONS)),
    )
    flow = Flow(queue, main, arguments={"parameters": [{"name": "top-k", "value": 3}]}).run()

    held = [f"if{i}" for i, holds in enumerate(CONDITIONS.values()) if holds]
    assert flow.journal() == held + list(EXPRESSIONS.values())
