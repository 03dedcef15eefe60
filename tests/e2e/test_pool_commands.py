"""`jq pool` as a user meets it, mostly with the local provider."""

import math
import re
import signal
import subprocess

import pytest
from clouds import Vast
from harness import DEADLINE, ROOT, is_alive, until_exists, wait_until
from manual import PAGES
from pool_harness import SAVES_ON_SIGTERM, await_metric, output_of, run_pools
from pool_sites import open_site
from terminal import on_terminal

P = ("--pool", "p")


@pytest.fixture
def local(queue):
    with open_site(queue, "local") as site:
        yield site


@pytest.fixture
def cloud(queue):
    """Its machines are billed, at $0.41 an hour, but never start."""
    with Vast(queue.folder / "vast", boots=False) as cloud:
        queue.env |= cloud.env
        queue.jq("pool", "add", "p", "--provider", "vast", "--budget", 4.1, "--poll", "200ms")
        yield cloud
        queue.close()


def test_a_local_pool_runs_its_own_tasks_at_home_and_leaves_nothing(queue, local):
    local.add("--max", 2)
    first = queue.shell('echo "$PWD $MINE"', *P, env={"MINE": "yes"})
    delayed = queue.enqueue(*P, "--after", first, "--delay", "1s", "true")
    elsewhere = queue.enqueue("true")

    log = queue.jq("pool", "run", "--until-idle").stderr

    assert queue.log(first) == f"{queue.folder} yes\n"
    assert (queue.state(delayed), queue.state(elsewhere)) == ("succeeded", "ready")
    assert "machine 1 (local-1) is gone: no task needs it" in log
    assert "warning" not in log
    local.await_nothing_left()
    (pool,) = queue.json("pool", "list", "--all")
    assert (pool["machines"], pool["options"]) == (0, ["--provider=local", "--max=2"])
    assert pool["machine_list"] == queue.sql("select * from machines")


@pytest.mark.parametrize("options", [[], ["--dedicated"]])
def test_ranks_get_as_many_machines_as_they_need(queue, local, options):
    local.add("--max", 3, "--cpus", 1, *options)
    pair = queue.enqueue(*P, "--ranks", 2, "true")
    too_many = queue.enqueue(*P, "--ranks", 4, "true")

    log = queue.jq("pool", "run", "--until-idle", code=1).stderr

    assert queue.state(pair) == "succeeded"
    assert queue.column("select count(distinct worker) from attempts") == [2]
    assert queue.column("select state from machines") == ["destroyed"] * 2
    assert f"task {too_many}: pool p makes no machine for it: it needs 2 CPUs on one machine" in log


def test_a_local_pool_adds_no_worker_that_would_find_the_gpus_taken(queue, local):
    local.add("--max", 4, "--devices", "0,1", "--cpus", 2)
    tasks = [queue.shell(local.gate, *P, "--gpus", 1) for _ in range(3)]
    reconciler = queue.start("jq", "pool", "run", "--until-idle")

    wait_until(lambda: "too few are free" in queue.jq("why", tasks[2]).stdout, "the third waits")
    local.release()

    assert reconciler.wait(DEADLINE) == 0
    assert [queue.state(task) for task in tasks] == ["succeeded"] * 3
    assert queue.column("select count(*) from machines") == [1]


def test_three_failed_boots_pause_the_pool_until_it_is_mended(queue, local):
    local.add("--setup", "echo no driver; false")
    task = queue.enqueue(*P, "true")

    queue.jq("pool", "run", "--until-idle", code=1)

    assert queue.column("select state from machines") == ["destroyed"] * 3
    for command in (["pool", "list"], ["why", task], ["doctor"]):
        assert "3 machines in a row failed to boot" in queue.jq(*command, code=None).stdout
    assert "still paused" in queue.jq("pool", "set", "p", "--unset", "setup").stderr
    queue.jq("pool", "resume", "p")
    queue.jq("pool", "run", "--until-idle")
    assert queue.state(task) == "succeeded"


def test_a_task_that_no_machine_can_hold_is_given_up_and_holds_up_no_other(queue, local):
    local.add()
    huge, small = queue.enqueue(*P, "--cpus", 9999, "true"), queue.enqueue(*P, "true")

    log = queue.jq("pool", "run", "--until-idle", code=1).stderr

    assert (queue.state(huge), queue.state(small)) == ("ready", "succeeded")
    assert "it is too small: the task needs 9999 CPUs" in log
    assert queue.json("why", huge)["reasons"][0]["kind"] == "pool-no-fit"


def test_a_change_holds_for_the_next_task_and_spares_the_running_one(queue, local):
    local.add("--cpus", 2, "--setup", "export WORD=old")
    run_pools(queue)
    first = queue.shell(f"{until_exists('go')}; echo $WORD", *P)
    queue.await_state(first, "running")

    said = queue.jq("pool", "set", "p", "--setup", "export WORD=new").stderr
    second = queue.shell("echo $WORD", *P)
    local.release()
    queue.jq("wait", first, second)

    assert "was set up the old way" in said
    assert (queue.log(first), queue.log(second)) == ("old\n", "new\n")
    assert not queue.sql("select * from events where kind like '%trouble'")


def test_pausing_now_has_tasks_checkpoint(queue, local):
    local.add()
    task = queue.shell(SAVES_ON_SIGTERM, *P)
    run_pools(queue)
    await_metric(queue, task)

    assert "'jq pool pause p'" in queue.jq("drain").stderr
    queue.jq("pool", "pause", "p", "--now")
    wait_until(lambda: queue.column("select machines from pools") == [0], "its machine is gone")
    assert queue.state(task) == "ready"
    queue.jq("pool", "resume", "p")

    queue.jq("wait", task)
    assert queue.log(task) == "saved\n"


def test_one_reconciler_runs_and_its_absence_is_explained(queue, local):
    first = run_pools(queue, stderr=subprocess.PIPE, text=True)
    assert "looking after 0 pools" in first.stderr.readline()
    assert "another 'jq pool run'" in queue.jq("pool", "run", code=1).stderr
    local.add()
    task = queue.shell(f"echo $$ > pid; {local.gate}", *P)
    pid = int(queue.await_file("pid"))

    first.send_signal(signal.SIGTERM)
    assert "leaving 1 machine running" in first.communicate(timeout=DEADLINE)[1]
    assert (first.returncode, is_alive(pid)) == (0, True)

    advice = "nothing is looking after pool p; start 'jq pool run'"
    assert advice in queue.jq("why", queue.enqueue(*P, "true")).stdout
    waiter = queue.start("jq", "wait", task, stderr=subprocess.PIPE, text=True)
    assert advice in waiter.stderr.readline()
    assert "has 1 machine, and nothing is looking after it" in queue.jq("doctor", code=None).stdout
    local.release()
    run_pools(queue)
    assert waiter.wait(DEADLINE) == 0


def test_account_keys_reach_no_local_task(queue, local):
    local.add("--no-shared-home")
    run_pools(queue)
    assert "API_KEY" not in output_of(queue, "env", *P)


def test_a_dry_run_makes_nothing_not_even_the_queue(queue):
    said = queue.jq("pool", "add", "p", "--provider", "local", "--min", 2, "--dry-run").stdout
    assert "p: would start 2 machines" in said
    assert not queue.path.parent.exists()


def test_nothing_is_rented_for_other_tasks_or_above_the_price(queue, cloud):
    queue.enqueue("true")
    queue.jq("pool", "run", "--until-idle")
    task = queue.enqueue(*P, "true")
    assert "the budget would last 10h" in queue.jq("pool", "run", "--dry-run").stdout

    queue.jq("pool", "set", "p", "--max-price", 0.1)
    assert "at most $0.1 an hour" in queue.jq("pool", "run", "--dry-run", code=1).stderr
    run_pools(queue)
    wait_until(lambda: "keeps trying" in queue.jq("why", task).stdout, "it has found no offer")
    assert not cloud.rented


def test_a_machine_is_on_the_bill_until_the_provider_confirms_its_end(queue, cloud):
    queue.enqueue(*P, "true")
    reconciler = run_pools(queue, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: queue.sql("select 1 from machines where instance"), "a machine is rented")
    reconciler.terminate()
    assert "still costs $0.41 an hour" in reconciler.communicate(timeout=DEADLINE)[1]

    (cost,) = queue.column("select cost from machines")
    assert re.search(r"active +1/1 +\$0.41 +\$0.0\d+ of \$4.10", queue.jq("pool", "list").stdout)
    assert "1 machine on the bill" in queue.jq("doctor", code=1).stdout
    assert queue.column("select cost from pools")[0] > cost > 0

    cloud.fail("destroy", 403, b"not today", times=math.inf)
    said = queue.jq("pool", "rm", "p", "--timeout", "1s", code=1).stderr
    assert "machine 1 (9001)" in said
    assert queue.column("select state from pools") == ["removing"]
    cloud.mend()
    queue.jq("pool", "rm", "p")
    assert (cloud.machines(), queue.column("select state from machines")) == ([], ["destroyed"])


def test_a_budget_that_runs_out_in_mid_boot_ends_the_rental(queue, cloud):
    queue.jq("pool", "set", "p", "--budget", 0.41 / 3600 * 3)
    task = queue.enqueue(*P, "true")

    queue.jq("pool", "run", "--until-idle", code=1)

    assert (len(cloud.rented), cloud.machines()) == (1, [])
    assert queue.json("why", task)["reasons"][0]["kind"] == "pool-budget"


BAD_POOLS = {
    "p": "a pool needs --provider",
    "p --provider aws": "there is no provider 'aws'",
    "../p --provider local": "cannot name a pool",
    "p --provider local --min 3 --max 2": "--min 3 is above the --max of 2",
    "p --provider local --max 0": "--max",
    "p --provider local --idle soon": "--idle",
    "p --provider local --dedicated --min 1": "excludes --min",
    "p --provider local --budget 5": "provider local does not take --budget",
    "p --provider local --memory 8": "give it with a unit",
    "p --provider local --volume data=here": "start it with / or ~/",
    "p --provider local --devices 0,0": "distinct GPU numbers",
    "p --provider local --setup=": "--setup has an empty value",
    "p --provider ssh --host a,b": "give each its own --host",
    "p --provider ssh --host=-oProxyCommand=x": "is not a host",
    "p --provider ssh --host a --max 2": "more than the pool has hosts",
    "p --provider ssh --cpus 2": "--cpus needs a --host",
    "p --provider vast": "needs --budget",
    "p --provider vast --budget nan": "US dollars above zero",
    "p --provider vast --budget 1,50": "US dollars above zero",
    "p --provider vast --budget 5 --cuda 12": "--cuda takes a version such as 12.8",
    "p --provider runpod --budget 5 --spot": "which is for vast",
    "default --provider vast --budget 5": "takes only the tasks that name it",
}


def test_a_pool_that_could_not_work_is_refused_with_the_cause(queue):
    for words, cause in BAD_POOLS.items():
        assert cause in queue.jq("pool", "add", *words.split(), code=2).stderr
    assert queue.json("pool", "list") == []


def test_slips_about_a_pool_that_exists_change_nothing(queue):
    add = ["pool", "add", "cheap", "--provider", "vast", "--budget", 5]
    queue.jq(*add)
    before = queue.json("pool", "list")

    assert "is there already" in queue.jq(*add).stderr
    for words, cause in {
        "add cheap --provider local": "jq pool set cheap",
        "set cheap": "nothing to change",
        "set cheap --provider runpod": "keeps its provider",
        "set cheap --unset budget": "needs --budget",
        "set cheap --unset image": "cannot unset 'image'",
        "rm chaep": "did you mean 'cheap'?",
        "run --dry-run --until-idle": "--until-idle",
        "remove cheap": "has no action 'remove'",
    }.items():
        assert cause in queue.jq("pool", *words.split(), code=2).stderr
    assert queue.json("pool", "list") == before

    queue.jq("pool", "rm", "cheap")
    assert queue.json("pool", "list") == []


def test_the_manual_has_every_option(queue):
    manual = "".join((ROOT / page).read_text() for page in PAGES)
    for action in ("add", "set", "list", "run", "pause", "resume", "rm"):
        options = re.findall(
            r"^ +(?:-\w, )?(--[\w-]+)", queue.jq("pool", action, "--help").stdout, re.MULTILINE
        )
        assert "--help" in options
        named = {*re.findall(r"--[\w-]+", manual), "--help", "--queue"}
        assert set(options) <= named


def test_a_person_is_told_that_a_pool_will_not_have_their_folder(queue):
    queue.jq("pool", "add", "p", "--provider", "ssh")
    queue.jq("pool", "add", "home", "--provider", "ssh", "--shared-home")

    def said(*options):
        return on_terminal(queue, "enqueue", *options, "--", "true", width=200)

    assert "pool p does not share this folder" in said(*P)
    assert "does not share" not in said(*P, "--cwd", "/") + said("--pool", "home")
