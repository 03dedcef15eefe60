"""Someone who did not start a 4-rank run finds out all about it, each time within two clicks."""

import re
import sys

import pytest
from harness import wait_until
from playwright.sync_api import expect
from pool_harness import LAB, run_lab_of_four_gpus
from stand_in_gpus import RTX, driver_says

TRAINING = """
import os, pathlib, sys, time

def spin_in_local_rank_0():
    while not pathlib.Path(sys.argv[1]).exists():
        sum(range(20000))
        time.sleep(0.001)

def wait_in_local_rank_1():
    while not pathlib.Path(sys.argv[1]).exists():
        time.sleep(0.1)

print("hello from rank", os.environ["RANK"], flush=True)
[spin_in_local_rank_0, wait_in_local_rank_1][int(os.environ["LOCAL_RANK"])]()
"""


def start_local_workers(queue, _):
    for devices in "0,1", "2,3":
        queue.worker("--cpus", 2, "--devices", devices)
    return ()


def start_ssh_workers(queue, make_sshd):
    run_lab_of_four_gpus(queue, make_sshd)
    return LAB


@pytest.mark.parametrize("start_workers", [start_local_workers, start_ssh_workers])
def test_twelve_questions_take_two_clicks_each(queue, make_sshd, page, start_workers):
    driver_says(queue, *[f"{RTX}\nbusy 80"] * 4)
    options = start_workers(queue, make_sshd)
    stop = queue.folder / "stop"
    program = (sys.executable, "-c", TRAINING, stop)
    task = queue.enqueue("--name", "run", "--ranks", 4, "--gpus", 1, *options, "--", *program)
    started = "select * from attempts where pid is not null order by rank"
    wait_until(lambda: len(queue.sql(started)) == 4, "all ranks run")
    ranks = queue.sql(started)
    holdings = {rank["gpus"]: f"compute {rank['pid']} 1536" for rank in ranks}
    driver_says(queue, *(f"{RTX}\nbusy 80\n{holdings[gpu]}" for gpu in "0123"))

    def first_click():
        page.goto("/")
        page.get_by_role("link", name="run", exact=True).click()

    def tile(title):
        return (
            page.locator("#tiles > div", has=page.get_by_text(title, exact=True))
            .locator("dd")
            .first
        )

    def cell(rank, title):
        return page.locator(f'#rank-{rank} [data-label="{title}"]')

    def of_local_rank(number):
        has_it = page.locator('[data-label="Local rank"]', has_text=str(number))
        return page.locator("#ranks tr", has=has_it).first

    def clock_time(column):
        return queue.task(task)[column][11:19]

    first_click()
    expect(tile("GPUs")).to_have_text("4")
    expect(tile("Workers")).to_have_text("2")
    expect(tile("GPU utilisation")).to_have_text("80%")
    expect(tile("GPU memory")).to_have_text(re.compile(r"^6(\.0)?G$"))
    expect(tile("Started")).to_contain_text(clock_time("started_at"))
    expect(cell(0, "GPU ids")).to_have_text(ranks[0]["gpus"])
    expect(cell(1, "PID")).to_have_text(str(ranks[1]["pid"]))
    expect(cell(2, "Address")).to_have_text(ranks[2]["address"])
    page.locator("#rank-3").get_by_role("link", name="Log").click()
    expect(page.locator("jq-log .lines")).to_have_text("hello from rank 3")
    expect(page.locator("jq-log .lines")).to_be_in_viewport()

    first_click()
    of_local_rank(0).get_by_role("button", name="Flame graph").click()
    expect(page.locator("jq-probe svg")).to_contain_text("spin_in_local_rank_0")

    first_click()
    of_local_rank(1).get_by_role("button", name="Stack").click()
    expect(page.locator("jq-probe pre")).to_contain_text("wait_in_local_rank_1")

    stop.touch()
    queue.jq("wait", task)
    first_click()
    expect(tile("Ended")).to_contain_text(clock_time("finished_at"))
    expect(tile("GPU utilisation")).to_have_text("80%")
