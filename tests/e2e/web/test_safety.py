"""Who may ask for what, and that users' text stays text."""

import json
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
from harness import until_exists, wait_until
from playwright.sync_api import expect
from sshd import free_port

from web.dashboard import Dashboard, await_update, open_page

HOSTILE = "\"'></title></script><img src=x id=planted onerror=alert(1)>{{7*7}}&amp;"
SECRET = "s3cret-in-the-environment"


def test_it_listens_on_loopback_alone_and_keeps_its_token_to_itself(queue, dashboard):
    assert dashboard.host == "127.0.0.1"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", dashboard.port))
    assert len(dashboard.token) == 32
    assert dashboard.token != Dashboard(queue).token
    for name in "cmdline", "environ":
        assert dashboard.token not in Path(f"/proc/{dashboard.process.pid}/{name}").read_text()
    answer = dashboard.ask("GET", "/")
    assert dashboard.token not in answer.text
    assert "Set-Cookie" not in answer.headers
    assert "default-src 'none'; script-src 'self';" in answer.headers["Content-Security-Policy"]


def test_another_host_or_origin_is_refused_even_with_the_token(queue, dashboard):
    task = queue.enqueue("--", "true")
    cancel = f"/api/tasks/{task}/cancel"

    for host in "evil.example", "localhost.evil.example:80", "127.0.0.1.evil.example", "":
        answer = dashboard.ask("GET", "/metrics", Host=host)
        assert (answer.status, "--allow-host" in answer.text) == (403, True)
    for origin in "http://evil.example", "null", f"http://127.0.0.1:{dashboard.port + 1}":
        assert dashboard.ask("POST", cancel, Origin=origin).status == 403
    assert dashboard.ask("GET", cancel).status == 405
    assert queue.state(task) == "ready"

    assert dashboard.ask("GET", "/", Host="LocalHost:1").status == 200
    assert dashboard.ask("POST", cancel, Origin=dashboard.origin).status == 200
    assert queue.state(task) == "cancelled"


def test_another_address_and_name_can_be_allowed(queue):
    dashboard = Dashboard(queue, "--port", 0, "--bind", "127.0.0.2", "--allow-host", "gpu1.lab")

    assert dashboard.host == "127.0.0.2"
    assert dashboard.ask("GET", "/").status == 200
    assert dashboard.ask("GET", "/", Host="gpu1.lab:8750").status == 200
    assert dashboard.ask("GET", "/", Host="gpu2.lab:8750").status == 403


def test_logs_and_actions_need_the_whole_token(queue, dashboard):
    task = queue.enqueue("--", "true")
    guarded = [("GET", f"/api/tasks/{task}/log"), ("GET", "/api/probes/1")]
    guarded += [("POST", f"/api/tasks/{task}/{a}") for a in ("cancel", "retry", "stack", "flame")]

    for method, path in guarded:
        assert dashboard.ask(method, f"{path}?token={dashboard.token}", token=False).status == 401
        for guess in "", dashboard.token[:-1], dashboard.token[:-1] + "x", dashboard.token + "0":
            assert dashboard.ask(method, path, Authorization=f"Bearer {guess}").status == 401
    assert queue.state(task) == "ready"


def test_without_the_token_no_page_tells_anything_of_the_queue(queue, dashboard):
    task = queue.shell("echo private >&2; exit 3", "--group", "private", "--param", "private=1")
    queue.worker("--name", "private")
    queue.await_state(task, "failed")

    for path in "/", f"/tasks/{task}", "/groups", "/group?name=private", "/workers":
        assert "private" in dashboard.get(path)
    for path in "/", f"/tasks/{task}", "/tasks/99", "/groups", "/workers", "/api/curves":
        answer = dashboard.ask("GET", path, token=False)
        assert answer.status == 401
        assert "private" not in answer.text
        assert str(queue.path) not in answer.text


def test_without_the_token_the_metrics_are_only_counts(queue, dashboard):
    queue.jq("pool", "add", "spare", "--provider", "local")

    assert "dollars" in dashboard.get("/metrics")
    assert "dollars" not in dashboard.get("/metrics", token=False)


def test_it_works_through_an_ssh_forward_on_another_port(queue, dashboard, sshd, browser):
    task = queue.enqueue("--", "true")
    port = free_port()
    forward = f"127.0.0.1:{port}:127.0.0.1:{dashboard.port}"
    words = ("ssh", "-F", sshd.config, "-L", forward, sshd.name, "echo; cat")
    queue.start(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE).stdout.readline()

    with open_page(browser, f"http://127.0.0.1:{port}") as page:
        page.goto(f"/tasks/{task}#token={dashboard.token}")
        page.click("#cancel")
        page.click("#confirm-dialog .primary")
        expect(page.locator("#heading .badge")).to_have_text("cancelled")


def test_a_stranger_must_unlock_the_page(queue, dashboard, stranger):
    task = queue.shell("echo $((6 * 7))private")
    queue.work()
    stranger.goto(f"/tasks/{task}")

    for typed, place, expected in [
        ("0123", "#toasts", "not the token"),
        (dashboard.printed, "jq-log .lines", "42private"),
    ]:
        stranger.click("#locked [data-unlock]")
        stranger.fill("#token-dialog input", typed)
        stranger.keyboard.press("Enter")
        expect(stranger.locator(place)).to_contain_text(expected)
    expect(stranger.locator(".top .queue")).to_contain_text(str(queue.path))
    assert stranger.context.cookies() == []


def test_hostile_text_stays_text_and_no_page_has_the_environment(queue, dashboard, page):
    text = HOSTILE + "\u202e"
    events = [
        {"metrics": {text: 1}, "step": 1},
        {"result": {text: text, "nested": [text]}},
        {"note": text},
        {"spawn": [{"command": ["echo", text], "name": text, "params": {"round": text}}]},
    ]
    (queue.folder / "events").write_text("".join(json.dumps(event) + "\n" for event in events))
    (queue.folder / "text").write_bytes(text.encode() + b"\xff\n")
    script = f"""
        cat text
        [ $JQ_ATTEMPT = 1 ] && exec cat events >> "$JQ_EVENTS"
        head -n 3 events >> "$JQ_EVENTS"; jq report --values a=1 "$(head -c 20 text)=2"
        {until_exists("go")}; cat text >&2; exit 1"""
    # Its own description makes it a job named fedavg, which has the page of rounds.
    description = {"command": ["sh", "-c", script], "params": {"rounds": {"type": "string"}}}
    (queue.folder / "fedavg.json").write_text(json.dumps(description))
    labels = ("--name", text, "--group", text, "--tag", f"tag={text}", "--env", f"KEY={SECRET}")
    environment = {"INHERITED": SECRET, "JQ_JOBS_PATH": str(queue.folder)}
    job = ("--job", "fedavg", "--param", f"rounds={text}")
    task = queue.enqueue(*job, *labels, "--key", text, env=environment)
    after = queue.enqueue(*labels, "--after", task, "--param", f"p={text}", "--", "echo", text)
    queue.worker("--name", text, "--label", f"label={text}", env=environment)
    wait_until(lambda: queue.sql("select 1 from checkpoints"), "its second attempt waits")
    probe = json.loads(dashboard.ask("POST", f"/api/tasks/{task}/stack").text)["location"]

    def check(path, expected=HOSTILE):
        page.goto(path)
        expect(page.locator("main")).to_have_attribute("data-has-token", "")
        for chart in page.locator("jq-chart").all():
            chart.scroll_into_view_if_needed()
            expect(chart.locator("svg")).to_be_attached()
        expect(page.locator("main")).to_contain_text(expected)
        assert page.locator("#planted, main script, main img").count() == 0
        assert SECRET not in page.content()
        assert "\u202e" not in page.content()

    check(probe, "Stack trace")
    expect(page.locator("jq-probe .empty")).to_have_count(0)
    assert SECRET not in page.content()
    check(f"/tasks/{after}")
    (queue.folder / "go").touch()
    queue.await_state(task, "failed")
    for path in "/", "/groups", "/workers", f"/tasks/{after + 1}", f"/tasks/{task}/rounds":
        check(path)
    check("/group?" + urlencode({"name": text}))
    check("/?" + urlencode({"group": text, "q": "img src"}))
    check("/?" + urlencode({"sort": text}), "</script><img")
    check(f"/tasks/{task}")
    await_update(page)
    for place in "jq-log .lines", "#error", "#events", "#result", "#curves h3":
        expect(page.locator(place).filter(has_text=HOSTILE).first).to_be_visible()
    assert page.locator("#planted").count() == 0
    assert SECRET not in dashboard.get("/metrics")
