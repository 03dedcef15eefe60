"""The page of a sweep."""

import contextlib
import json
import sqlite3

import pytest
from playwright.sync_api import expect
from small_sweep import start_small_sweep

from web.test_pages import assert_fits_a_phone
from web.test_safety import HOSTILE


def in_figure(page, figure, kind):
    return page.locator(f"#{figure} .trials .trial-{kind}")


def test_it_follows_the_trials_and_lets_one_pick_them_out(queue, dashboard, page):
    start_small_sweep(queue)
    page.goto("/tasks/1")
    leaders = page.locator("#leaders tbody .title")

    expect(in_figure(page, "trial-curves", "unfinished")).to_have_attribute("data-trial", "6")
    expect(leaders).to_have_text(["Task 3", "Task 2"])
    expect(page.locator("#why")).to_have_count(0)
    assert dashboard.ids()[:2] == [6, 1], "the sweep is pinned beside its running trial"
    (queue.folder / "go").touch()
    expect(leaders).to_have_text(["Task 6", "Task 3", "Task 2"])
    expect(page.locator("#best dd").first).to_have_text("0.1")
    for figure in "progress", "trial-curves", "coordinates":
        expect(in_figure(page, figure, "best")).to_have_attribute("data-trial", "6")
    queue.await_state(1, "succeeded")
    expect(page.locator("#heading .badge")).to_have_text("succeeded")
    assert page.locator(".record").get_attribute("d").count("V") == 2
    expect(in_figure(page, "coordinates", "stopped").locator("path")).to_have_css("opacity", "0.36")

    page.locator("#progress .plot").press("ArrowRight")
    expect(page.locator(".tip > *")).to_have_text(["Task 6, number 1", "loss", "0.1", "x", "1"])
    expect(page.locator(".pointed [data-trial='6']")).to_have_count(3)

    page.locator("#coordinates").scroll_into_view_if_needed()
    axis = page.evaluate("document.querySelector('.grip').getBoundingClientRect().toJSON()")
    middle = axis["x"] + axis["width"] / 2
    page.mouse.move(middle, axis["y"] + axis["height"] * 0.45)
    page.mouse.down()
    page.mouse.move(middle, axis["y"] + axis["height"] * 0.55)
    page.mouse.up()
    expect(page.locator("jq-sweep output")).to_have_text("1 of 5 are drawn")
    in_figure(page, "progress", "stopped").click(force=True)
    expect(page).to_have_url("/tasks/4")
    expect(page.locator("#heading .badge")).to_have_text("stopped")
    expect(page.locator("#error")).to_contain_text("Why it was stopped")
    page.goto("/tasks/1")
    expect(page.locator(".axis")).to_have_count(2)
    assert_fits_a_phone(page)


def test_axes_suit_their_kinds_and_text_stays_text(queue, page):
    word = HOSTILE.lstrip("\"'")
    space = ["lr=log(1e-3,1)", "layers=int(1,3)", f"word=choice('{word}')"]
    report = 'printf "%s\\n" "$0" >>"$JQ_EVENTS"', json.dumps({"metrics": {HOSTILE: 1}})
    options = [f"--space={dimension}" for dimension in space]
    queue.jq("sweep", f"--goal={HOSTILE}:max", "--trials=2", *options, "--", "sh", "-c", *report)
    queue.work()
    page.goto("/tasks/1")
    labels = [page.locator(".axis").nth(index).locator("text") for index in range(3)]

    expect(labels[0]).to_have_text(["lr", "log", "0.001", "0.01", "0.1", "1"])
    first, second, third = (float(labels[0].nth(n).get_attribute("y")) for n in (2, 3, 4))
    assert first - second == pytest.approx(second - third)
    expect(labels[1]).to_have_text(["layers", "int", "1", "2", "3"])
    expect(labels[2].last).to_contain_text(word[:20])
    page.locator("#coordinates .plot").press("ArrowRight")
    expect(page.locator(".tip b").last).to_have_text(word)
    expect(page.locator("#best dt")).to_contain_text(HOSTILE[:50])
    expect(page.locator("#planted")).to_have_count(0)


def test_of_ten_thousand_trials_it_sends_a_few_with_the_best_and_each_that_led(queue, dashboard):
    queue.jq("sweep", "--goal=loss:min", "--space=i=int(1,9)", "--trials=1", "--", "true")
    queue.jq("enqueue", "--array", "1-10000", "--", "true")
    with contextlib.closing(sqlite3.connect(queue.path)) as database, database:
        database.execute("""
            update jq_task set parent = 1, parent_attempt = 1, state = 'succeeded',
              finished_at_ms = id, result = json_object('loss',
                case when id = 777 then 5 when id > 9900 then -id else 9 end)
            where id > 1""")

    answer = dashboard.json("/api/tasks/1/trials")

    places = {trial["id"]: trial["place"] for trial in answer["trials"]}
    assert answer["count"] == 10000
    assert len(places) == 300
    assert {trial % 8 for trial in places if 1000 < trial < 9000} == set(range(8))
    assert (places[10001], places[9952], places[777]) == (1, 50, 102)
    assert dashboard.ask("GET", "/api/tasks/2/trials").status == 400
