"""The pages, as a person uses them."""

import json
import re

import pytest
from clouds import Vast, needs_containers
from harness import until_exists, wait_until
from playwright.sync_api import expect
from stand_in_gpus import A100, RTX, driver_says
from training_harness import needs_jq_job

from web.dashboard import await_update

PHONE = {"width": 375, "height": 700}


def assert_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_list_updates_without_losing_scroll_selection_or_focus(queue, page):
    expect(page.locator("h1")).to_have_text("No tasks yet")
    queue.jq("enqueue", "--hold", "--array", "1-45", "--", "echo", "{i}")
    link = page.locator("#task-5 .title")
    link.focus()
    link.select_text()
    place = link.bounding_box()["y"]
    assert page.evaluate("scrollY") > 0

    queue.enqueue("--hold", "--", "true")
    queue.jq("cancel", 5)

    expect(page.locator("#task-5 .badge")).to_have_text("cancelled")
    expect(page.locator("tbody tr")).to_have_count(46)
    expect(link).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "echo 5"
    assert link.bounding_box()["y"] == pytest.approx(place, abs=2)
    assert_fits_a_phone(page)


def test_filters_search_and_sort_are_in_the_address(queue, page):
    for name in "pear", "apple", "plum", "peach":
        queue.enqueue("--name", name, "--", "true")
    queue.jq("hold", 3)
    titles = page.locator("tbody .title")

    page.get_by_role("link", name="ready 3").click()
    page.keyboard.press("/")
    page.keyboard.type("pea")
    expect(titles).to_have_text(["peach", "pear"])
    page.locator("th a", has_text="ID").click()
    expect(titles).to_have_text(["pear", "peach"])
    expect(page).to_have_url("/?q=pea&sort=id&state=ready")

    page.go_back()
    expect(titles).to_have_text(["peach", "pear"])
    page.reload()
    expect(titles).to_have_text(["peach", "pear"])
    expect(page.locator("#search")).to_have_value("pea")


def test_cancel_and_retry_say_what_they_did(queue, dashboard, page):
    task = queue.enqueue("--", "true")
    dependant = queue.enqueue("--after", task, "--", "true")
    page.goto(f"/tasks/{task}")
    expect(page.locator("#why")).to_contain_text("no worker is running")

    page.click("#cancel")
    page.keyboard.press("Escape")
    assert queue.state(task) == "ready"
    page.click("#cancel")
    page.click("#confirm-dialog .primary")
    expect(page.locator("#toasts")).to_contain_text("Cancelled task 1")
    expect(page.locator(f"#node-{dependant}")).to_contain_text("skipped")

    page.click("#retry")
    expect(page.locator("#toasts")).to_contain_text("Requeued task 1 and 1 dependant")
    assert (queue.state(task), queue.state(dependant)) == ("ready", "waiting")
    refused = dashboard.ask("POST", f"/api/tasks/{task}/retry")
    assert (refused.status, refused.text.startswith("cannot retry task 1: ")) == (409, True)

    dashboard.process.kill()
    expect(page.locator("#pulse")).to_have_text("Not connected")


def test_a_running_task_is_requeued_and_stopped(queue, page):
    task = queue.enqueue("sleep", 999)
    queue.worker()
    page.goto(f"/tasks/{task}")

    page.click("#requeue")
    page.click("#confirm-dialog .primary")
    wait_until(lambda: queue.outcomes(task) == ["stopped", None], "it runs again")
    page.click("#stop")
    page.click("#confirm-dialog .primary")
    expect(page.locator("#heading .badge")).to_have_text("stopped")
    queue.jq("wait", task)


def test_the_log_follows_draws_over_progress_bars_and_lets_one_read_back(queue, page):
    task = queue.shell(rf"""
        seq 600; printf '\033[31mred\033[0m\n10%%'; {until_exists("a")}
        printf '\r100%%\n'; {until_exists("b")}; seq 601 1900""")
    queue.worker()
    page.goto(f"/tasks/{task}")
    lines = page.locator("jq-log .lines > div")
    page.locator("jq-log").scroll_into_view_if_needed()
    expect(lines.last).to_have_text("10%")
    expect(lines.nth(-2)).to_have_text("red")

    (queue.folder / "a").touch()
    expect(lines.last).to_have_text("100%")
    expect(lines.last).to_be_in_viewport()

    page.get_by_role("button", name="Show earlier lines").click()
    expect(lines.first).to_have_text("1")
    expect(page.get_by_role("button", name="Follow")).to_have_attribute("aria-pressed", "false")
    place = page.locator("jq-log .text").evaluate("text => text.scrollTop")
    (queue.folder / "b").touch()
    expect(lines.last).to_have_text("1900")
    expect(lines).to_have_count(1902)
    assert page.locator("jq-log .text").evaluate("text => text.scrollTop") == place


def test_a_task_shows_its_attempts_checkpoints_ports_and_growing_curve(queue, page):
    script = f"""
        echo attempt $JQ_ATTEMPT; [ $JQ_ATTEMPT = 1 ] && exit 3
        jq report --step 1 loss=4; jq report --step 2 loss=NaN
        touch model; jq report --checkpoint model --step 3 loss=2
        jq report --port board=6006
        {until_exists("go")}; jq report --step 4 loss=0.5; jq report --result accuracy=0.75"""
    task = queue.shell(script, "--retries", 1, "--backoff", "0s")
    queue.worker()
    page.goto(f"/tasks/{task}")
    chart = page.locator("#curves jq-chart")

    expect(page.locator("#ports a").first).to_have_attribute("href", "http://localhost:6006/")
    expect(page.locator("#ports code")).to_have_text(
        [re.compile(r"^ssh -N -L \d+:localhost:6006 ")]
    )
    expect(page.locator("#checkpoints")).to_contain_text("loss=2")
    expect(chart.locator("output")).to_have_text("2")
    expect(chart.locator(".legend")).to_contain_text("NaN")
    (queue.folder / "go").touch()
    expect(chart.locator("output")).to_have_text("0.5")
    expect(page.locator("#result")).to_contain_text("0.75")

    chart.locator(".plot").hover(position={"x": 30, "y": 50})
    expect(chart.locator(".tip > *")).to_have_text(["step 1", "rank 0", "4"])
    chart.locator(".plot").press("ArrowRight")
    expect(chart.locator(".tip > *")).to_have_text(["step 2", "rank 0", "NaN"])
    box = chart.locator(".plot").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.up()
    chart.get_by_role("button", name="Zoom out").click()
    expect(chart.locator("output")).to_have_text("0.5")

    expect(page.locator("jq-log .lines")).to_have_text("attempt 2")
    expect(page.locator("#attempt-1")).to_contain_text("exit code 3")
    page.get_by_role("link", name="Attempt 1", exact=True).click()
    expect(page.locator("jq-log .lines")).to_have_text("attempt 1")
    expect(page).to_have_url(f"/tasks/{task}?attempt=1#log")
    assert_fits_a_phone(page)


def test_children_are_drawn_to_the_right_of_what_they_wait_for(queue, page):
    after = {"d": ["b", "c"], "b": ["a"], "c": ["a"], "a": []}
    children = [{"command": ["true"], "name": name, "after": after[name]} for name in after]
    (queue.folder / "children").write_text("\n".join(map(json.dumps, children)))
    parent = queue.shell("[ $JQ_ATTEMPT = 2 ] || jq report --spawn children", "--name", "flow")
    queue.work()
    ids = {row["name"]: row["id"] for row in queue.sql("select name, id from tasks")}

    page.goto(f"/tasks/{parent}")

    a, b, c, d = (page.locator(f"#node-{ids[name]} rect").bounding_box() for name in "abcd")
    assert a["x"] + a["width"] < b["x"] == c["x"] < d["x"] - d["width"]
    assert b["y"] + b["height"] < c["y"]
    expect(page.locator("#children .edge")).to_have_count(4)
    page.click(f"#node-{ids['b']}")
    expect(page.locator("#crumbs")).to_contain_text("flow")
    expect(page.locator("#dependencies .node")).to_have_count(3)


def test_a_group_overlays_curves_and_sorts_parameters_against_results(queue, page):
    script = "jq report --step 1 loss=9; jq report --step 2 loss={lr}; jq report --result top={lr}"
    grid = ("--grid", "lr=0.5,10,2", "--param", "seed=7")
    queue.jq("enqueue", "--group", "a/../b c", *grid, "--", "sh", "-c", script)
    queue.work()

    page.get_by_role("link", name="Groups").click()
    page.get_by_role("link", name="a/../b c").click()

    expect(page.locator("th")).to_have_text(["Task", "State", "lr", "top", "loss", "Time"])
    expect(page.locator("#heading")).to_contain_text("seed=7")
    expect(page.locator(".curve")).to_have_count(3)
    expect(page.locator(".legend button")).to_have_text(["1: lr=0.5", "2: lr=10", "3: lr=2"])
    page.locator(".legend button").first.click()
    expect(page.locator(".curve")).to_have_count(2)
    for order in ["0.5", "2", "10"], ["10", "2", "0.5"]:
        page.locator("th a", has_text="top").click()
        expect(page.locator("td.param")).to_have_text(order)
    assert_fits_a_phone(page)


@needs_jq_job
def test_a_federated_run_is_shown_by_round(queue, page):
    params = ("data=line", "model=linear", "clients=2", "rounds=2")
    task = queue.enqueue("--job", "fedavg", *(f"--param={param}" for param in params))
    queue.work()
    losses = queue.column(
        "select value from metrics where task = 1 and name = 'loss' order by step"
    )

    page.click(f"#task-{task} .title")
    page.get_by_role("link", name="Rounds").click()

    expect(page.locator("h1")).to_have_text("fedavg")
    expect(page.locator("#done dd")).to_have_text(["2", "of at most 2"])
    expect(page.locator("#rounds td:first-child")).to_have_text(["2", "1"])
    for row, loss in zip(page.locator("#rounds tbody tr").all(), losses[::-1], strict=True):
        expect(row.locator(".clients .succeeded")).to_have_count(2)
        expect(row).to_contain_text("2 of 2")
        expect(row).to_contain_text(f"{loss:.6g}")
    expect(page.locator("#curves .curve").first).to_be_attached()
    assert_fits_a_phone(page)


def test_workers_show_who_holds_each_gpu(queue, page):
    driver_says(queue, RTX, "busy 40", A100, "busy 0")
    task = queue.enqueue("--gpus", 1, "--gpu-type", 4090, "--", "sleep", 600)
    page.get_by_role("link", name="Workers").click()
    expect(page.locator("main")).to_contain_text("No worker is running")

    queue.worker()

    expect(page.locator(".gpu").first).to_contain_text(re.compile(rf"40%.*task {task}.*4090", re.S))
    expect(page.locator(".gpu").last).to_contain_text(re.compile("free.*A100"))
    expect(page.locator("#gpus dd")).to_have_text(["1", "of 2"])
    assert_fits_a_phone(page)


@needs_containers
def test_rented_machines_show_their_price(queue, dashboard, page):
    with Vast(queue.folder / "vast") as cloud:
        queue.env |= cloud.env
        queue.jq("pool", "add", "rent", "--provider", "vast", "--budget", 10, "--poll", "200ms")
        queue.enqueue("--pool", "rent", "--gpus", 1, "--", "sleep", 600)
        queue.start("jq", "pool", "run")
        priced = "select price_per_hour from machines where instance is not null"
        [price] = wait_until(lambda: queue.column(priced), "a machine is rented")

        page.goto("/workers")
        await_update(page)

        expect(page.locator("#pools")).to_contain_text("$10.00")
        expect(page.locator("#machine-1")).to_contain_text(f"${price:.2f}")
        expect(page.locator("#cost")).to_contain_text(f"${price:.2f} an hour")
        assert f'jobq_price_dollars_per_hour{{pool="rent"}} {price}' in dashboard.get("/metrics")
        queue.close()
