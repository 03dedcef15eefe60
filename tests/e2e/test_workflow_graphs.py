"""The order of a workflow's steps, its conditions and loops, and the values between them."""

import json
from pathlib import Path

import pytest
from harness import until_exists, wait_until
from workflow_harness import Flow, call, dag, say, sh, steps

PRINT = sh("print", 'printf "%s\\n" "$text"', "text")
GPU = {"script": {"resources": {"limits": {"nvidia.com/gpu": 1}}}}


def test_a_dag_is_one_task_for_each_step_in_the_order_of_its_dependencies(queue):
    tasks = [
        say("d", depends="b && c"),
        say("b", dependencies=["a"]),
        say("c", depends="a"),
        say("a"),
    ]
    flow = Flow(queue, dag("main", *tasks)).run("--cpus", 1)

    assert flow.journal() == ["a", "b", "c", "d"]
    listed = queue.json("list", "--tag", f"workflow={flow.id}")
    assert sorted(task["name"] for task in listed) == ["a", "b", "c", "d"]
    assert queue.jq("list").stdout.splitlines()[-1].endswith(" workflow template=say")
    assert f"Succeeded  d (task {flow.tasks()['d']['id']})" in queue.log(flow.id)


def test_a_step_does_not_wait_for_another_branch(queue):
    slow = sh("slow", until_exists(queue.folder / "go"))
    flow = Flow(queue, dag("main", call("slow"), say("a"), say("b", depends="a")), slow)
    queue.worker("--cpus", 2)

    wait_until(lambda: flow.journal() == ["a", "b"], "the quick branch has run")
    assert flow.states()["slow"] == "running"
    (queue.folder / "go").touch()
    queue.jq("wait", flow.id)


def test_a_failure_omits_what_follows_and_names_the_step(queue):
    inner = steps("inner", say("bad"), say("never"))
    main = dag("main", call("inner"), say("after", depends="inner"), say("aside"))
    flow = Flow(queue, main, inner, broken=["bad"]).run(state="failed")

    assert sorted(flow.journal()) == ["aside", "bad"]
    assert flow.states()["after"] == flow.states()["inner/never"] == "skipped"
    bad = flow.tasks()["inner/bad"]["id"]
    cause = f"step inner/bad (task {bad}) failed: exit code 3: bad is broken"
    for command in ("why", "show", "logs"):
        assert cause in queue.jq(command, flow.id).stdout
    assert json.loads(queue.jq("result", flow.id, "failures").stdout)[0]["task"] == bad


def test_depends_sees_how_each_task_ended(queue):
    conditions = {
        "failed": "bad.Failed",
        "either": "bad || good",
        "both": "bad && good",
        "not-errored": "!bad.Errored && (off.Skipped)",
        "past-skipped": "off",
        "wants-success": "off.Succeeded",
        "omitted": "both.Omitted",
        "past-omitted": "wants-success",
        "any": "some.AnySucceeded",
        "all": "some.AllFailed || good.Failed",
    }
    tasks = [say("good"), say("bad"), say("off", when="1 > 2")]
    tasks.append(say("some", "{{item}}", withItems=["good", "bad"]))
    tasks += [say(name, depends=condition) for name, condition in conditions.items()]
    flow = Flow(queue, dag("main", *tasks), broken=["bad"]).run(state="failed")

    ran = set(flow.journal()) - {"good", "bad"}
    assert ran == {"failed", "either", "not-errored", "past-skipped", "omitted", "any"}
    assert flow.tasks()["both"]["error"] == f"its dependency {flow.tasks()['bad']['id']} failed"
    assert flow.tasks()["wants-success"]["error"] == "depends 'off.Succeeded' is false"


def test_a_failure_that_a_later_task_deals_with_does_not_fail_the_dag(queue):
    Flow(queue, dag("main", say("bad"), say("mend", depends="bad.Failed")), broken=["bad"]).run()


@pytest.mark.parametrize(("kind", "state"), [("failed", "succeeded"), ("error", "failed")])
def test_continue_on_lets_the_next_step_see_the_exit_code(queue, kind, state):
    report = say("next", "{{steps.bad.status}} {{steps.bad.exitCode}}")
    main = steps("main", say("bad", continueOn={kind: True}), report)
    flow = Flow(queue, main, broken=["bad"]).run(state=state)

    assert flow.journal() == (["bad", "Failed 3"] if kind == "failed" else ["bad"])


def test_a_skipped_step_never_waits_for_its_gpu(queue):
    first = call("coin", "print", {"text": "tails"})
    when = "{{steps.coin.outputs.result}} == "
    choices = [call("heads", "gpu", when=when + "heads"), say("tails", when=when + "tails")]
    main = steps("main", first, choices, say("last"))
    flow = Flow(queue, main, PRINT, sh("gpu", "log gpu", **GPU)).run("--devices", "none")

    assert flow.journal() == ["tails", "last"]
    assert flow.tasks()["heads"]["error"] == "when 'tails == heads' is false"
    queue.jq("wait", "--all")


def test_a_step_whose_condition_holds_then_gets_its_gpu(queue):
    gpu = sh("gpu", 'log "$CUDA_VISIBLE_DEVICES"', **GPU)
    flow = Flow(queue, steps("main", call("gpu", when="a == a")), gpu).run("--devices", "5")

    assert flow.journal() == ["5"]


def test_loops_take_items_maps_lists_and_sequences(queue):
    main = steps(
        "main",
        call("list", "print", {"text": '[1.10, "a b", [2]]'}),
        say("param", "{{item}}", withParam="{{steps.list.outputs.result}}"),
        say("maps", "{{item.n}}-{{item.s}}", withItems=[{"n": 1, "s": "x"}, {"n": 2, "s": "y"}]),
        say("some", "{{item}}", withItems=[4, 5, 6], when="{{item}} % 2 == 0"),
        say("down", "{{item}}", withSequence={"start": "11", "end": 9, "format": "n%02X"}),
        say("count", "{{item}}", withSequence={"count": 2}),
        say("none", "{{item}}", withParam="[]"),
        say("last", "{{steps.none.outputs.result}}"),
    )
    flow = Flow(queue, main, PRINT).run("--cpus", 1)

    assert "|".join(flow.journal()) == "1.10|a b|[2]|1-x|2-y|4|6|n0B|n0A|n09|0|1|[]"
    assert "param(1:a b)" in flow.tasks()


def test_a_loops_outputs_are_lists_in_the_order_of_its_items(queue):
    outputs = {"parameters": [{"name": "twice", "valueFrom": {"path": "/tmp/twice"}}]}
    double = sh("double", 'echo "$n$n" > /tmp/twice; echo "$n"', "n", outputs=outputs)
    names = ("result", "parameters.twice", "parameters")
    main = steps(
        "main",
        call("double", args={"n": "{{item}}"}, withItems=[2, "x"]),
        *(say(f"show{i}", f"{{{{steps.double.outputs.{name}}}}}") for i, name in enumerate(names)),
    )
    lists = [json.loads(line) for line in Flow(queue, main, double).run().journal()]

    assert lists == [[2, "x"], ["22", "xx"], [{"twice": "22"}, {"twice": "xx"}]]


def test_a_list_that_is_not_json_fails_its_loop_with_the_line(queue):
    loop = say("each", "{{item}}", withParam="{{steps.print.outputs.result}}")
    flow = Flow(queue, steps("main", call("print", args={"text": "a, b"}), loop), PRINT)

    error = flow.run(state="failed").error()
    assert "flow.yaml:" in error
    assert "'withParam' must be a list in JSON, but is 'a, b'" in error


def nested_artifacts():
    made = {"artifacts": [{"name": "file", "path": "/tmp/file"}]}
    write = sh("write", "echo one > /tmp/file", outputs=made)
    append = sh("append", "echo two >> /tmp/file; wc -l < /tmp/file", takes=made, outputs=made)
    given = [{"name": "file", "from": "{{inputs.artifacts.file}}"}]
    inner = steps(
        "inner",
        call("append", artifacts=given, when="true"),
        inputs={"artifacts": [{"name": "file"}]},
        outputs={
            "artifacts": [{"name": "file", "from": "{{steps.append.outputs.artifacts.file}}"}],
            "parameters": [
                {"name": "lines", "valueFrom": {"parameter": "{{steps.append.outputs.result}}"}}
            ],
        },
    )

    def taking(source):
        return {
            "artifacts": [
                {"name": "file", "from": f"{{{{tasks.{source}.outputs.artifacts.file}}}}"}
            ]
        }

    lines = "asInt(tasks.inner.outputs.parameters.lines) * 10"
    main = dag(
        "main",
        call("write"),
        call("inner", depends="write", **taking("write")),
        call("append", depends="inner", **taking("inner")),
        outputs={
            "artifacts": [{"name": "final", "from": "{{tasks.append.outputs.artifacts.file}}"}],
            "parameters": [{"name": "lines", "valueFrom": {"expression": lines}}],
        },
    )
    return main, inner, write, append


def check_nested_artifacts(queue, flow):
    output = Path(queue.jq("output", flow.id).stdout.strip())
    assert (output / "artifacts/final").read_text() == "one\ntwo\ntwo\n"
    assert (output / "artifacts/inner/append/file").read_text() == "one\ntwo\n"
    assert '"entrypoint": "main"' in (output / "workflow.yaml").read_text()
    assert queue.jq("result", flow.id, "parameters.lines").stdout == "20\n"


def test_artifacts_and_parameters_go_into_and_out_of_nested_templates(queue):
    check_nested_artifacts(queue, Flow(queue, *nested_artifacts()).run())


def test_they_also_reach_a_worker_without_the_storage(queue, far):
    flow = Flow(queue, *nested_artifacts(), options=["--name", "far"])
    far.work()

    check_nested_artifacts(queue, flow.expect("succeeded"))


def test_an_output_of_a_skipped_step_is_its_default_or_an_error(queue):
    outputs = {"parameters": [{"name": "p", "valueFrom": {"path": "/tmp/p", "default": "none"}}]}
    uses = [
        say("a", "{{steps.off.outputs.parameters.p}}"),
        say("b", "{{steps.off.outputs.result}}"),
    ]
    main = steps("main", call("off", when="false"), uses)
    flow = Flow(queue, main, sh("off", "true", outputs=outputs)).run(state="failed")

    assert flow.journal() == ["none"]
    assert "{{steps.off.outputs.result}} has no value: that step did not run" in flow.error()


def test_an_inputs_default_stands_in_for_the_output_of_a_skipped_step(queue):
    use = sh("use", 'log "$rate"', "rate")
    use["inputs"]["parameters"][0]["default"] = "0.01"
    given = {"rate": "{{steps.off.outputs.result}}"}
    main = steps("main", call("off", when="false"), call("use", args=given))

    assert Flow(queue, main, sh("off", "true"), use).run().journal() == ["0.01"]


def test_text_stays_text_on_its_way_through(queue):
    text = """{jq.output} {jq-x {jq.input.x.output} {template} {{workflow.name}} {{=1}} 'é" `id`"""
    inner = steps(
        "inner",
        say("each", "{{item}}", withItems=["{{inputs.parameters.text}}"]),
        inputs={"parameters": [{"name": "text"}]},
    )
    main = steps(
        "main",
        call("print", args={"text": "{{workflow.parameters.text}}"}),
        call("inner", args={"text": "{{steps.print.outputs.result}}"}),
        say("foreign", "{{ jinja }} {{.Go}} {{{steps.print.status}}}"),
    )
    flow = Flow(queue, main, inner, PRINT, options=["-p", f"text={text}"]).run()

    assert flow.journal() == [text, "{{ jinja }} {{.Go}} {Succeeded}"]


def test_a_large_script_and_a_large_result_pass(queue):
    big = sh("big", "# é\n" * 40_000 + "head -c 200000 /dev/zero | tr '\\0' x")
    count = {"command": ["sh"], "source": "printf %s {{inputs.parameters.text}} | wc -c"}
    counter = {"name": "count", "inputs": {"parameters": [{"name": "text"}]}, "script": count}
    main = steps("main", call("big"), call("count", args={"text": "{{steps.big.outputs.result}}"}))
    flow = Flow(queue, main, big, counter).run()

    assert queue.log(flow.tasks()["count"]["id"]) == "200000\n"


def countdown(start, when):
    again = call("again", "down", {"n": "{{= asInt(inputs.parameters.n) - 1}}"}, when=when)
    return again, {"inputs": {"parameters": [{"name": "n", "value": start}]}}


def test_a_template_may_call_itself_until_a_condition_ends_it(queue):
    again, inputs = countdown(3, "{{inputs.parameters.n}} > 1")
    flow = Flow(queue, steps("down", say("say", "{{inputs.parameters.n}}"), again, **inputs))

    assert flow.run().journal() == ["3", "2", "1"]


def test_a_recursion_without_end_stops_at_the_limit(queue):
    again, inputs = countdown(0, "true")
    flow = Flow(queue, steps("down", again, **inputs)).run(state="failed")

    assert "nest deeper than the limit of 100" in flow.error()


def test_a_loss_that_diverged_reaches_the_workflow_but_a_printed_word_is_no_metric(queue):
    fit = sh("fit", """echo '[{"name": "loss", "value": NaN}]' > /mnt/tmp/sys-metrics.json""")
    main = dag("main", call("fit"), call("print", args={"text": "NaN"}))
    flow = Flow(queue, main, fit, PRINT).run()

    assert queue.json("result", flow.id) == {"loss": "NaN"}


def test_metrics_of_the_steps_are_the_workflows(queue):
    fit = sh("fit", 'jq report --result "loss=$n"', "n")
    test = sh("test", """echo '[{"name": "accuracy", "value": 0.5}]' > /mnt/tmp/sys-metrics.json""")
    main = dag("main", call("a", "fit", {"n": 1}), call("b", "fit", {"n": 2}), call("test"))
    flow = Flow(queue, main, fit, test).run()

    expected = {"a/loss": 1, "b/loss": 2, "accuracy": 0.5}
    assert queue.json("result", flow.id) == expected
    rows = queue.sql(
        "select name, value from metrics where task = ? and name not like 'sys/%'", flow.id
    )
    assert {row["name"]: row["value"] for row in rows} == expected
