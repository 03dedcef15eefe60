"""Where a workflow's steps run, the options of jq submit, and registered jobs as steps."""

import json
import re
import sys
from pathlib import Path

import pytest
from harness import BIN, ROOT
from workflow_harness import Flow, call, dag, say, sh, steps

ONEPANEL = """
arguments:
  parameters:
    - {name: epochs, value: '10', displayName: Epochs, hint: How long, visibility: public}
    - name: sys-node-pool
      type: select.nodepool
      value: "{{.DefaultNodePoolOption}}"
      options: "{{.NodePoolOptions}}"
      required: true
entrypoint: main
templates:
  - name: main
    dag: {tasks: [{name: fit, template: fit}]}
  - name: fit
    nodeSelector: {"{{.NodePoolLabel}}": "{{workflow.parameters.sys-node-pool}}"}
    container: {image: some/image, command: [echo, "{{workflow.parameters.epochs}}"]}
"""


def test_resources_and_selectors_become_the_tasks_needs(queue):
    resources = {
        "requests": {"cpu": "1500m", "memory": "1Gi"},
        "limits": {"cpu": 4, "memory": "{{inputs.parameters.memory}}", "nvidia.com/gpu": "1"},
    }
    selector = {"pool": "big", "disk": "ssd"}
    heavy = sh("heavy", "true", "memory", script={"resources": resources}, nodeSelector=selector)
    main = dag("main", call("heavy", args={"memory": "1.5Gi"}), say("light"))
    flow = Flow(queue, main, heavy, options=["--label", "site=a", "--priority", 7])
    flow.run("--label", "site=a", state="waiting")

    task = flow.tasks()["heavy"]
    needs = [task[key] for key in ("cpus", "memory", "gpus", "pool", "priority")]
    assert needs == [2, 3 * 2**29, 1, "big", 7]
    assert json.loads(task["labels"]) == {"disk": "ssd", "site": "a"}
    assert f"task {task['id']}" in queue.jq("why", flow.id).stdout


def test_a_step_that_passes_its_memory_can_be_given_more_and_retried(queue):
    source = """import os, time
held = bytearray(b"x") * (100 << 20)
while not os.path.exists("go"):
    time.sleep(0.01)"""
    script = {"command": [sys.executable], "source": source}
    script["resources"] = {"limits": {"memory": "64Mi"}}
    flow = Flow(queue, steps("main", call("hog")), {"name": "hog", "script": script})
    error = flow.run(state="failed").error()
    hog = flow.tasks()["hog"]["id"]
    assert f"'jq edit {hog} --memory SIZE'" in error

    (queue.folder / "go").touch()
    queue.jq("edit", hog, "--memory", "500M")
    flow.retry()


def test_needs_may_come_from_an_earlier_step(queue):
    cpus = {"resources": {"requests": {"cpu": "{{inputs.parameters.n}}"}}}
    main = steps("main", call("count"), call("use", args={"n": "{{steps.count.outputs.result}}"}))
    flow = Flow(queue, main, sh("count", "echo 3"), sh("use", 'log "$JQ_CPUS"', "n", script=cpus))

    assert flow.run().journal() == ["3"]


def test_a_selector_is_the_steps_own_else_its_templates_else_the_workflows(queue):
    own = sh("own", "true", nodeSelector={"by": "step"})
    inner = dag("inner", say("a"), call("own"), nodeSelector={"by": "template"})
    flow = Flow(
        queue, dag("main", call("inner"), say("b")), inner, own, nodeSelector={"by": "spec"}
    )

    tasks = flow.run(state="waiting").tasks()
    chosen = [json.loads(tasks[name]["labels"])["by"] for name in ("inner/own", "inner/a", "b")]
    assert chosen == ["step", "template", "spec"]


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    ("options", "pool"),
    [([], "default"), (["-p", "sys-node-pool=gpu"], "gpu"), (["--pool", "far"], "far")],
)
def test_onepanels_node_pool_is_a_pool(queue, wrapped, options, pool):
    head = "metadata: {name: My Run, kind: Workflow, version: 1, labels: {team: vision}}\nspec:"
    text = head + ONEPANEL.replace("\n", "\n  ") if wrapped else "labels: {team: vision}" + ONEPANEL
    submitted = queue.jq("submit", "-", "-p", "epochs=2", *options, input=text)
    queue.work("--pool", pool)

    assert submitted.stderr.count("'image' is not pulled") == 1
    root, step = queue.sql("select * from tasks")
    assert (root["name"], root["state"]) == ("My Run" if wrapped else "workflow", "succeeded")
    assert json.loads(root["tags"]) == {"team": "vision"}
    assert (step["pool"], queue.log(step["id"])) == (pool, "2\n")


def test_the_options_of_enqueue_apply_to_the_workflow(queue):
    before = queue.shell("true", "--hold")
    options = ["--name", "mine", "--group", "g", "--key", "k", "--after", before]
    options += ["--entrypoint", "other"]
    templates = steps("main", say("main")), steps("other", say("other", "{{workflow.name}}"))
    flow = Flow(queue, *templates, options=options).run(state="waiting")
    assert Flow(queue, *templates, options=options).id == flow.id

    queue.jq("release", before)
    assert flow.run().journal() == ["mine"]
    assert queue.task(flow.id)["group_name"] == "g"


def test_a_workflow_and_its_upload_go_to_a_queue_over_ssh(queue, sshd):
    (queue.folder / "code").mkdir()
    (queue.folder / "code/word").write_text("uploaded")
    env = {**sshd.env, "JQ_QUEUE": sshd.url(queue.path)}
    main = steps("main", call("read", args={"text": "{{workflow.parameters.text}}"}))
    options = ["--upload", "code", "-p", "text=sent"]
    flow = Flow(queue, main, sh("read", 'log "$text" `cat word`', "text"), options=options, env=env)

    assert flow.run().journal() == ["sent uploaded"]
    refused = queue.jq("submit", "-", input="entrypoint: [", env=env, code=2)
    assert "it is not YAML" in refused.stderr


@pytest.fixture
def jobs(queue):
    """`square` saves a checkpoint, and without one fails for 0. `look` prints its inputs'."""
    scripts = {
        "square": """jq report --values n={n}; echo {n} > "$JQ_OUTPUT/n"
            [ {n} != 0 ] || [ -n "$JQ_CHECKPOINT" ] && jq report --result square=$(({n} * {n}))""",
        "look": """grep -o '"checkpoint":"/[^"]*' "$JQ_INPUTS" | cut -d'"' -f4 |
            xargs -I@ cat @/values.json""",
    }
    folder = queue.folder / "config/jobq/jobs.d"
    folder.mkdir(parents=True)
    for name, script in scripts.items():
        params = {"n": {"type": "integer", "default": 1}}
        description = {"description": name, "command": ["sh", "-c", script], "params": params}
        (folder / f"{name}.json").write_text(json.dumps(description))


def job(name, params=None, **fields):
    plugin = {"job": name, "params": params or {"n": "{{inputs.parameters.n}}"}, "cpus": 2}
    inputs = {"parameters": [{"name": "n", "default": 1}]}
    return {"name": name, "inputs": inputs, "plugin": {"jobq": plugin}, **fields}


def test_a_step_can_be_a_registered_job(queue, jobs):
    takes = {"artifacts": [{"name": "a", "path": "/tmp/a"}, {"name": "b", "path": "/tmp/b"}]}
    given = [
        {"name": "a", "from": "{{steps.first.outputs.artifacts.output}}", "subPath": "n"},
        {"name": "b", "from": "{{steps.second.outputs.artifacts.output}}"},
    ]
    main = steps(
        "main",
        call("first", "square", {"n": 3}),
        call("second", "square", {"n": "{{steps.first.outputs.parameters.square}}"}),
        [call("look", when="true"), call("read", artifacts=given)],
    )
    read = sh("read", "log `cat /tmp/a /tmp/b/n`", takes=takes)
    flow = Flow(queue, main, job("square"), job("look"), read).run()

    first = flow.tasks()["first"]
    assert (first["job"], first["params"], first["cpus"]) == ("square", '{"n":3}', 2)
    assert flow.journal() == ["3 9"]
    assert json.loads(queue.log(flow.tasks()["look"]["id"])) == {"n": 9}
    assert queue.json("result", flow.id) == {"first/square": 9, "second/square": 81}


def test_a_jobs_next_try_starts_from_its_checkpoint(queue, jobs):
    flow = Flow(queue, job("square", {"n": 0}, retryStrategy={"limit": 1})).run()

    assert flow.states() == {"square(0)": "failed", "square(1)": "succeeded"}


@pytest.mark.parametrize(
    ("template", "complaint"),
    [
        (job("sqare"), "unknown job 'sqare'; did you mean 'square'?"),
        (job("square", {"n": "many"}), "'many' is not an integer"),
        (job("square", {"m": "{{inputs.parameters.n}}"}), "'m'"),
    ],
)
def test_a_job_is_checked_before_anything_is_added(queue, jobs, template, complaint):
    use = call(template["name"], args={"n": "{{steps.first.outputs.result}}"})
    spec = {
        "entrypoint": "main",
        "templates": [steps("main", call("first"), use), sh("first", ""), template],
    }
    refused = queue.jq("submit", "-", input=json.dumps(spec), code=2)

    assert "-:1: " in refused.stderr
    assert complaint in refused.stderr
    assert not queue.path.exists()


def test_the_manuals_first_workflow_runs(queue):
    text = re.search(
        r"```yaml\n(.*?)```", (ROOT / "docs/reference/workflows.md").read_text(), re.DOTALL
    )[1]
    workflow = int(queue.jq("submit", "-", "-p", "who=you", input=text).stdout)
    queue.work()

    assert queue.state(workflow) == "succeeded"
    assert queue.log(queue.column("select id from tasks where name = 'cheer'")[0]) == "hooray\n"


@pytest.mark.skipif(not (BIN / "jq-job").exists(), reason="needs LibTorch")
def test_the_example_sweep_trains_its_best_rate(queue):
    file = ROOT / "examples/workflow/sweep.yaml"
    workflow = int(queue.jq("submit", file, "-p", "rates=[0.00001, 0.1]").stdout)
    queue.work()

    result = queue.json("result", workflow)
    assert result["parameters"] == {"lr": "0.1"}
    assert result["evaluate/loss"] < 0.01
    assert (Path(queue.task(workflow)["output"]) / "artifacts/model/model.pt").exists()
