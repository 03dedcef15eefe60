"""What workers measure, and the questions about a run that one command answers."""

import re
import sys

import pytest
from harness import until_exists, wait_until
from pool_harness import LAB, run_lab_of_four_gpus
from probing import PYTHON, await_ready, finish, shares_in, trainer
from stand_in_gpus import RTX, driver_says

MEGABYTE = 1 << 20


def latest(queue, name):
    query = "select value from metrics where name = ? order by step desc limit 1"
    return next(iter(queue.column(query, name)), 0)


def table_under(title, page):
    """The rows of a section of `jq show`, by the titles of its columns."""
    lines = page.partition(f"\n{title}\n")[2].partition("\n\n")[0].splitlines()
    titles, *rows = (re.split(r"  +", line.strip()) for line in lines)
    return [dict(zip(titles, row, strict=True)) for row in rows]


def test_a_whole_tree_is_measured_and_shared_pages_count_once(queue):
    code = """if True:
        import os
        weights = b"w" * (100 << 20)
        if os.fork() and os.fork(): os.wait()
        print("ready")
        while True: pass"""
    task = queue.shell(f"{trainer(queue, [sys.executable, '-c', code])}; exit")
    queue.worker()

    wait_until(lambda: latest(queue, "sys/cpu") > 5, "the children's work is counted")
    wait_until(lambda: 100 < latest(queue, "sys/memory") / MEGABYTE < 150, "memory is counted")

    assert set(queue.column("select name from metrics")) == {"sys/cpu", "sys/memory"}
    assert "has reported no metrics" in queue.jq("metrics", task).stderr
    assert queue.jq("metrics", task, "sys/cpu").stdout.split()[:2] == ["STEP", "sys/cpu"]
    assert "sys/" not in queue.jq("show", task).stdout + queue.jq("list").stdout


def test_each_gpu_is_measured_and_a_neighbours_memory_is_not_counted(queue):
    driver_says(queue, RTX, RTX)
    task = queue.shell(f"echo $$ >pid; {until_exists('stop')}", "--gpus", 2)
    queue.worker()
    own = f"compute {queue.await_file('pid')} 300"
    driver_says(queue, RTX, "busy 90", own, "compute 1 5000", RTX, "busy 30", "hidden 700")

    wait_until(lambda: latest(queue, "sys/gpu_util") == 60, "the mean has come")

    assert [latest(queue, f"sys/gpu_util/{gpu}") for gpu in "01"] == [90, 30]
    memory = [latest(queue, f"sys/gpu_memory{gpu}") / MEGABYTE for gpu in ("/0", "/1", "")]
    assert memory == [300, 700, 1000]
    finish(queue, task)
    (row,) = table_under("Usage (mean load, peak memory)", queue.jq("show", task).stdout)
    assert row["GPU MEM"] == "1000M"
    table = queue.jq("metrics", task, "sys/gpu_memory/0").stdout.split()
    assert (table[1:3], table[-1]) == (["sys/gpu_memory/0", "(MiB)"], "300")
    assert queue.json("metrics", task, "sys/gpu_memory/0")[-1]["value"] == 300 * MEGABYTE


def test_a_task_cannot_report_a_sample(queue):
    task = queue.shell("jq report --step 999 sys/cpu=12345 loss=1")
    queue.work()

    assert queue.column("select name from metrics where step = 999") == ["loss"]
    assert "those under sys/ are the worker's" in queue.jq("events", task).stdout


@pytest.mark.parametrize("where", ["here", "over ssh"])
def test_one_command_answers_each_question_about_four_ranks(queue, request, where):
    driver_says(queue, *[RTX, "busy 87", "hidden 512"] * 4)
    address_by_gpu = {"0": "127.0.0.2", "1": "127.0.0.2", "2": "127.0.0.3", "3": "127.0.0.3"}
    if where == "here":
        for pair in "0,1", "2,3":
            queue.worker("--cpus", 2, "--devices", pair, "--address", address_by_gpu[pair[0]])
    else:
        run_lab_of_four_gpus(queue, request.getfixturevalue("make_sshd"))
    script = f"""
        echo "this is rank $RANK"
        gpu=$(echo $JQ_GPUS | cut -d, -f$((LOCAL_RANK + 1)))
        echo $RANK $LOCAL_RANK $$ $gpu >{queue.folder}/rank$RANK
        [ $RANK = 2 ] && echo $MASTER_ADDR >{queue.folder}/master
        [ $RANK = 0 ] && jq report --port board=6006 && exec {trainer(queue, PYTHON)}
        echo ready
        exec {sys.executable} -c 'import os, time
def rank_'$RANK'_waits():
    print("asleep")
    while not os.path.exists("{queue.folder}/stop"): time.sleep(0.2)
rank_'$RANK'_waits()'"""
    task = queue.shell(script, "--ranks", 4, "--gpus", 1, *(() if where == "here" else LAB))
    sampled = "select count(distinct rank) from metrics where name = 'sys/gpu_util'"
    wait_until(lambda: queue.column(sampled) == [4], "each rank has a sample")
    await_ready(queue, task)
    wait_until(lambda: "asleep" in queue.jq("logs", task, "--rank", 1).stdout, "rank 1 waits")
    await_ready(queue, task, 3)
    told = [queue.await_file(f"rank{rank}").split() for rank in range(4)]

    page = queue.jq("show", task).stdout
    ranks = table_under("4 ranks on 2 workers, with 4 GPUs", page)
    assert {(rank["GPU UTIL"], rank["GPU MEM"]) for rank in ranks} == {("87%", "512M")}
    assert [[rank[title] for title in ("RANK", "LOCAL", "PID", "GPUS")] for rank in ranks] == told
    # The two SSH hosts are one machine, so each has the address that the ranks meet at.
    address = address_by_gpu[told[2][3]] if where == "here" else queue.await_file("master")
    assert ranks[2]["ADDRESS"] == address
    assert re.search(r"\n  started +\d{4}-", page)
    if where == "here":
        assert "board http://localhost:6006/ (rank 0)" in page
    else:
        assert re.search(
            r"board http://localhost:(\d+)/ \(rank 0\).*\n.* -L \1:localhost:6006", page
        )
        assert f"or http://{ranks[0]['ADDRESS']}:6006/" in page
    assert queue.jq("logs", task, "--rank", 3).stdout.startswith("this is rank 3\n")

    flame = queue.jq("flame", task, "--local-rank", 0, "-d", "1s").stdout
    assert shares_in(flame)["decode_images (trainer.py)"] > 80
    stack = queue.jq("stack", task, "--local-rank", 1).stdout
    assert f"Process {ranks[1]['PID']}: " in stack
    assert "rank_1_waits (<string>:4)" in stack

    finish(queue, task)
    page = queue.jq("show", task).stdout
    assert re.search(r"\n  finished +\d{4}-", page)
    assert "http://" not in page
    ranks = table_under("4 ranks on 2 workers, with 4 GPUs (mean load, peak memory)", page)
    assert ranks[2]["GPU UTIL"] == "87%"
