"""jq sweep, with real trials."""

import contextlib
import json
import random
import subprocess
from pathlib import Path

import pytest
from harness import BIN, until_exists, wait_until
from pool_harness import add_lab, run_pools
from training_harness import needs_jq_job

SEARCH = ("--goal", "loss:min", "--space", "x=uniform(0,1)", "--seed", 1)
# Its loss is x at every step.
CURVE = "for step in 1 2 3; do jq report loss={x} --step $step; done"
SAVE = 'echo {x} >"$JQ_OUTPUT/x"; jq report --checkpoint "$JQ_OUTPUT/x" loss={x}'


def sweep(queue, script, *options, **how):
    return int(queue.jq("sweep", *SEARCH, *options, "--shell", "--", script, **how).stdout)


def trials_of(queue, parent):
    rows = queue.sql("select * from tasks where parent = ? order by id", parent)
    return [{**row, **json.loads(row["params"])} for row in rows]


def result_of(queue, task):
    return json.loads(queue.jq("result", task).stdout)


def test_one_id_stands_for_the_sweep_and_its_best_trial(queue):
    search = sweep(queue, SAVE, "--trials", 8)
    follower = queue.shell(
        f'cat "$JQ_CHECKPOINT/x" {{jq.input.{search}.output}}/x',
        *("--after", search, "--from-checkpoint", search),
    )
    queue.work("--cpus", 1)

    queue.jq("wait", search)
    ranked = sorted(trials_of(queue, search), key=lambda trial: trial["x"])
    best, result = ranked[0], result_of(queue, search)
    assert [trial["group_name"] for trial in ranked] == [f"sweep-{search}"] * 8
    assert (result["best"], result["score"]) == (best["id"], best["x"])
    assert result["params"] == {"x": best["x"]}
    assert float(Path(queue.jq("checkpoint", search).stdout.strip(), "x").read_text()) == best["x"]
    assert [*map(float, queue.log(follower).split())] == [best["x"]] * 2
    kept = {trial["id"] for trial in ranked[:3]}
    assert set(result["kept"]) == set(queue.column("select task from checkpoints")) == kept
    assert len([*queue.folder.glob("state/*.storage/*/checkpoints/*/*/x")]) == 3
    queue.jq("doctor")


def test_a_trial_starts_as_soon_as_one_ends(queue):
    slow = f"if [ $JQ_TASK = 2 ]; then {until_exists('go')}; fi; jq report --result loss={{x}}"
    search = sweep(queue, slow, "--trials", 5, "--parallel", 2)
    queue.worker("--cpus", 2)

    wait_until(lambda: [t["state"] for t in trials_of(queue, 1)].count("succeeded") == 4, "4 end")
    assert queue.state(2) == "running"
    (queue.folder / "go").touch()
    queue.jq("wait", search)


def test_hopeless_trials_are_stopped_and_are_no_failure(queue):
    # A trial that is worse than the first waits for its stop.
    script = """
        jq report loss=$JQ_TASK --step 1
        [ $JQ_TASK = 2 ] || sleep 1000
        jq report --result loss=99"""
    search = sweep(queue, script, "--trials", 4, "--parallel", 1, "--rungs", 1)
    queue.work("--cpus", 1)

    queue.jq("wait", "--all")
    first, *rest = trials_of(queue, search)
    assert result_of(queue, search)["best"] == first["id"]
    assert [(trial["state"], trial["unneeded"]) for trial in rest] == [("skipped", 1)] * 3
    assert "step 1" in rest[0]["error"]


def test_kills_at_any_moment_change_no_trial(queue):
    options = ("--trials", 24, "--parallel", 1, "--rungs", "1,2")
    calm = sweep(queue, CURVE, *options)
    queue.work()
    rough = sweep(queue, CURVE, *options)

    chance = random.Random(1)
    for count in range(2, 24, 2):
        worker = queue.worker("--quiet")
        wait_until(lambda n=count: len(trials_of(queue, rough)) >= n, "it has gone on")
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(chance.uniform(0, 0.05))
        worker.kill()
        worker.wait()
    queue.work()

    queue.jq("wait", rough)
    drawn = [[trial["x"] for trial in trials_of(queue, task)] for task in (calm, rough)]
    assert drawn[0] == drawn[1]
    assert len(set(drawn[0])) == 24


def test_a_killed_search_program_costs_nothing(queue):
    jobs = queue.folder / "jobs"
    jobs.mkdir()
    description = (BIN.parent / "share/jobq/jobs.d/sweep.json").read_text()
    # It dies after each of its decisions has been made once.
    dying = "jq-sweep run; [ $((JQ_ATTEMPT % 2)) = 0 ] || kill -9 $$"
    job = {**json.loads(description), "command": ["sh", "-c", dying]}
    (jobs / "sweep.json").write_text(json.dumps(job))
    search = sweep(queue, SAVE, "--trials", 7, "--parallel", 1, env={"JQ_JOBS_PATH": str(jobs)})
    queue.work()

    queue.jq("wait", search)
    assert queue.outcomes(search).count("lost") == 8
    assert [trial["attempts"] for trial in trials_of(queue, search)] == [1] * 7


def test_cancel_retry_and_edit_go_on_where_it_was(queue):
    held = f"[ $JQ_TASK = 2 ] || {{ {until_exists('go')}; }}; jq report --result loss={{x}}"
    search = sweep(queue, held, "--trials", 3, "--parallel", 1)
    queue.worker("--cpus", 2)
    wait_until(
        lambda: queue.sql("select 1 from tasks where id = 3 and state = 'running'"), "3 runs"
    )
    queue.jq("cancel", search)
    queue.await_state(3, "cancelled")

    (queue.folder / "go").touch()
    queue.jq("retry", search)
    queue.jq("wait", search)
    assert [trial["attempts"] for trial in trials_of(queue, search)] == [1, 2, 1]

    queue.jq("edit", search, "--param", "trials=5", "--cpus", 2, "--retries", 1)
    queue.jq("wait", search)
    assert [(t["cpus"], t["retries"]) for t in trials_of(queue, search)][2:] == [
        (1, 0),
        (2, 1),
        (2, 1),
    ]
    assert "space" in queue.jq("edit", search, "--param", "space={}", code=2).stderr


def test_a_sweep_whose_first_trials_fail_says_why_and_can_be_mended(queue):
    search = sweep(queue, "cat needed && jq report --result loss={x}", "--trials", 12)
    queue.work("--cpus", 1)

    assert "needed: No such file" in queue.jq("wait", search, code=1).stderr
    assert len(trials_of(queue, search)) < 12

    (queue.folder / "needed").touch()
    queue.jq("retry", search)
    queue.work()
    queue.jq("wait", search)
    assert "failed" not in {trial["state"] for trial in trials_of(queue, search)}


def test_a_goal_that_no_trial_reports_is_named(queue):
    search = sweep(queue, "jq report lost={x}", "--trials", 2)
    queue.work()

    assert "'loss'" in queue.jq("wait", search, code=1).stderr

    queue.jq("edit", search, "--param", "goal=lost:min")
    queue.jq("retry", search)
    queue.work()
    assert result_of(queue, search)["score"] == min(t["x"] for t in trials_of(queue, search))


def test_a_new_goal_or_space_ranks_the_trials_anew_and_costs_no_checkpoint(queue):
    search = sweep(queue, SAVE + " gain=-{x}", "--trials", 3, "--keep-trials", 1)
    queue.work()
    before = result_of(queue, search)

    space = 'space={"x": "uniform(2,3)"}'
    queue.jq("edit", search, "--param", "goal=gain:max", "--param", space)
    queue.work()
    after = result_of(queue, search)
    assert (after["params"], after["score"]) == (before["params"], -before["score"])

    queue.jq("edit", search, "--param", "goal=gain:min")
    queue.work()
    assert result_of(queue, search)["best"] != before["best"]
    assert queue.column("select task from checkpoints") == [before["best"]]


def test_new_rungs_do_not_judge_by_the_values_at_the_old_ones(queue):
    script = f"jq report loss=$JQ_TASK --step 1; {until_exists('go')}"
    search = sweep(queue, script, "--trials", 2, "--rungs", 1)
    queue.work("--pool", "other")
    queue.jq("hold", search)
    queue.jq("release", "--group", f"sweep-{search}")
    queue.worker("--cpus", 2)
    reported = "select distinct task from metrics where name = 'loss'"
    wait_until(lambda: len(queue.sql(reported)) == 2, "both have reported")

    queue.jq("edit", search, "--param", "rungs=[5]")
    queue.jq("release", search)
    queue.await_state(search, "waiting")
    (queue.folder / "go").touch()
    queue.jq("wait", search)
    assert [trial["state"] for trial in trials_of(queue, search)] == ["succeeded"] * 2


def test_an_edit_reaches_the_trials_that_wait_or_have_failed(queue):
    script = '[ "$MENDED" ] && jq report loss={x}'
    search = sweep(queue, script, "--trials", 2, "--pool", "typo", "--name", "x-{x}")
    queue.work()

    queue.jq("edit", search, "--pool", "default", "--param", "parallel=2", "--set-name", "mine")
    queue.work()
    assert queue.state(search) == "failed"
    queue.jq("edit", search, "--env", "MENDED=1")
    queue.jq("retry", search)
    queue.work()

    for trial in trials_of(queue, search):
        assert (trial["state"], trial["name"]) == ("succeeded", f"x-{trial['x']}")
        assert "parallel" not in trial


def test_trials_get_the_inputs_that_the_sweep_depends_on_by_name(queue):
    settings = {"goal": "loss:min", "space": {"x": [1]}, "trials": 1}
    entries = [
        {"name": "a", "command": ["jq", "report", "--result", "n=7"]},
        {
            "after": ["a"],
            "command": ["jq", "report", "loss={jq.input.a.result.n}"],
            "sweep": settings,
        },
    ]
    queue.jq("enqueue", "--from", "-", input="\n".join(map(json.dumps, entries)))
    queue.work()

    assert result_of(queue, 2)["score"] == 7


def test_a_worker_that_dials_in_runs_the_whole_sweep(queue, far):
    search = sweep(queue, SAVE, "--trials", 2)
    far.work()

    queue.jq("wait", search)
    queue.jq("checkpoint", search)


def test_failed_and_nan_trials_never_win(queue):
    script = "jq report loss={kind}; [ {kind} != -1 ]"
    space = ("--goal", "loss:min", "--space", "kind=choice(-1,nan,3,2)", "--sampler", "grid")
    queue.jq("sweep", *space, "--shell", "--", script)
    queue.work()

    assert result_of(queue, 1)["params"] == {"kind": 2}
    assert len(trials_of(queue, 1)) == 4


@pytest.mark.parametrize("limit", [("--target", 1), ("--time-budget", "1ms")])
def test_a_target_or_a_budget_ends_it(queue, limit):
    search = sweep(queue, SAVE, "--parallel", 1, *limit)
    queue.work()

    queue.jq("wait", search)
    assert len(trials_of(queue, search)) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--goal", "loss", "--space", "x=int(1,2)", "true"], "loss:min"),
        (["--goal", "loss:min", "true"], "needs a goal and a space"),
        (["--goal", "loss:min", "--space", "x=log(0,1)", "true"], "log"),
        (["--goal", "loss:min", "--space", "x", "true"], "not of the form"),
        ([*SEARCH, "--space", "x=int(1,2)", "true"], "given twice"),
        ([*SEARCH, "--param", "x=1", "true"], "both a parameter and in the space"),
        ([*SEARCH, "--rungs", "3,1", "true"], "rungs"),
        ([*SEARCH, "--trials", "many", "true"], "trials"),
        ([*SEARCH, "--sampler", "grid", "true"], "grid"),
        ([*SEARCH, "--space", "rate=int(1,2)", "echo", "{rat}"], "did you mean 'rate'?"),
        ([*SEARCH], "nothing to run"),
        pytest.param([*SEARCH, "--job", "train"], "'x'", marks=needs_jq_job),
        pytest.param(
            ["--goal", "a:min", "--space", "epochs=log(1,8)", "--job", "train"],
            "whole numbers",
            marks=needs_jq_job,
        ),
    ],
)
def test_a_bad_sweep_is_refused_at_once(queue, words, cause):
    assert cause in queue.jq("sweep", *words, code=2).stderr
    assert queue.json("list") == []


def test_each_trial_has_the_options_of_enqueue(queue):
    first = queue.enqueue("true")
    options = [
        *("--cpus", 2, "--memory", "1G", "--gpus", 0.25, "--gpu-type", "4090", "--ranks", 2),
        *("--label", "a=b", "--volume", "v", "--queue-volume", "q", "--tag", "t=1"),
        *("--retries", 2, "--backoff", "1500ms", "--timeout", "1h", "--grace", 0, "--stall", "1m"),
        *("--keep", 0, "--best", "a:max", "--priority", 3, "--group", "g", "--preemptible"),
        *("--param", "n=1e-3", "--after", first, "--preempt", "--name", "n", "--cwd", "/tmp"),
    ]
    search = sweep(queue, "echo {jq.output}", "--trials", 1, *options)
    plain = queue.enqueue(*options, "--shell", "--", "echo {jq.output}")
    queue.work()

    (trial,) = trials_of(queue, search)
    differing = {name for name, value in queue.task(plain).items() if trial[name] != value}
    assert differing == {"id", "parent", "params", "output", "created_at"}
    assert '"n":1e-3' in trial["params"]


def test_trials_run_on_a_pool_with_no_local_worker(queue, sshd):
    (queue.folder / "project").mkdir()
    (queue.folder / "project/train.sh").write_text('jq report --result loss="$1" "at=$PWD"')
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nowhere")
    options = ("--trials", 3, "--pool", "lab", "--upload", "project")
    search = sweep(queue, "sh train.sh {x}", *options)
    queue.jq("pool", "run", "--until-idle")

    assert queue.state(search) == "succeeded"
    places = [json.loads(trial["result"])["at"] for trial in trials_of(queue, search)]
    assert [place.startswith(str(sshd.home)) for place in places] == [True] * 3


def test_the_best_checkpoint_reaches_a_task_on_another_host(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nowhere")
    search = sweep(queue, SAVE, "--trials", 2)
    script = f"cat {{jq.input.{search}.checkpoint}}/x {{jq.input.{search}.output}}/x"
    follower = queue.shell(script, "--after", search, "--pool", "lab")
    queue.work()
    run_pools(queue)

    queue.jq("wait", follower)
    assert [*map(float, queue.log(follower).split())] == [result_of(queue, search)["score"]] * 2


def test_a_function_is_searched_from_python(queue):
    printed = queue.python("""
        import jobq

        @jobq.task(retries=1)
        def train(x, sign, base=10):
            jobq.report({"loss": base + sign * x}, 1)

        search = jobq.sweep(
            train, space={"x": "int(1,3)", "sign": [1, -1]}, goal="loss:min", sampler="grid"
        )
        print(search.result()["params"], search.result()["score"])
        print(jobq.sweep(lambda x: -x, space={"x": [1, 2]}, goal="y:max").result()["score"])
        try:
            jobq.sweep(train, space={"y": [1]}, goal="loss:min")
        except TypeError as error:
            print(error)
        """).splitlines()

    assert printed[:2] == ["{'x': 3, 'sign': -1} 7.0", "-1.0"]
    assert "does not fit the function" in printed[2]
    assert [trial["retries"] for trial in trials_of(queue, 1)] == [1] * 6


@needs_jq_job
def test_a_built_in_job_is_searched_and_the_best_is_evaluated(queue):
    space = ("--goal", "loss:min", "--space", "lr=choice(0.00001,0.1)", "--sampler", "grid")
    queue.jq("sweep", *space, "--job", "train", "--param", "data=line", "--param", "steps=50")
    check = queue.enqueue("--job", "evaluate", "--after", 1)
    queue.work()

    queue.jq("wait", check)
    assert result_of(queue, 1)["params"]["lr"] == 0.1
