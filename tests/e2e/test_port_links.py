"""A link to a task's server on loopback is followed, from hosts with networks of their own."""

import html
import re
import shlex
import sys

from harness import BIN, wait_until
from pool_harness import LAB, add_lab, run_pools
from terminal import FullScreen
from web.dashboard import Dashboard

SERVE = """echo task $JQ_TASK >index.html; jq report --port board=6006
    exec {} -m http.server -b 127.0.0.1 6006"""
FETCH = """import sys, urllib.request as r
print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read().decode())"""


def serve(queue, *options):
    task = queue.shell(SERVE.format(sys.executable), *options)
    wait_until(lambda: queue.sql("select 1 from ports where task = ?", task), "it has a port")
    return task


def link_in(text):
    tunnel = re.search(r"ssh -[Nt] -L [^<\n│]*", text)
    return re.search(r"http://localhost:\d+/", text)[0], tunnel and html.unescape(tunnel[0]).strip()


def follow(machine, url, tunnel, config=None):
    """What a browser on that machine gets. `config` stands for its ~/.ssh/config."""
    if tunnel:
        machine.start("ssh", *(("-F", config) if config else ()), *shlex.split(tunnel)[1:])
    fetch = (sys.executable, "-c", FETCH, url)
    return wait_until(lambda: machine.run(*fetch, code=None).stdout, f"{url} answers").strip()


def test_each_user_gets_a_link_that_works_where_they_are(queue, network):
    gpu1, laptop = network.add_host("gpu1"), network.add_host("laptop")
    head = network.queue_host()
    add_lab(queue, network.config, [gpu1.name])
    run_pools(queue)
    queue.worker()
    queue.env.pop("SSH_CONNECTION", None)
    address = head.url(queue.path)
    config = laptop.folder / "any_host_config"
    config.write_text(
        (laptop.folder / "queue_host_config").read_text().replace("Host head", "Host *")
    )

    near, far = serve(queue), serve(queue, *LAB)
    assert link_in(queue.jq("show", near).stdout) == ("http://localhost:6006/", None)
    for task in near, far:
        assert follow(queue, *link_in(queue.jq("show", task).stdout)) == f"task {task}"

    # Each has a task of its own, so that no link can work by another's tunnel.
    def by_address(task):
        return link_in(laptop.run("jq", "--queue", address, "show", task).stdout)

    def logged_in(task):
        show = f"{BIN}/jobq --queue {queue.path} show {task}"
        return link_in(laptop.run("ssh", "-F", config, "head", show).stdout)

    def on_the_dashboard(task):
        login = {"SSH_CONNECTION": f"{laptop.address} 50000 {head.address} 22"}
        queue.env |= login
        page = Dashboard(queue).get(f"/tasks/{task}")
        return link_in(page.partition("From another machine")[2])

    for look, options in (by_address, ()), (logged_in, LAB), (on_the_dashboard, LAB):
        queue.jq("cancel", "--state", "running")
        task = serve(queue, *options)
        assert follow(laptop, *look(task), config) == f"task {task}"


def test_top_at_an_address_gives_the_line_that_show_gives(queue, sshd):
    queue.worker()
    task = queue.shell("jq report --port board=6006; exec sleep 600")
    wait_until(lambda: queue.sql("select 1 from ports"), "it has a port")
    far = {**sshd.env, "JQ_QUEUE": sshd.url(queue.path), "SSH_CONNECTION": ""}
    url, tunnel = link_in(queue.jq("show", task, env=far).stdout)

    assert tunnel.endswith(f":localhost:6006 -F {sshd.config} {sshd.name}")
    with FullScreen(queue, "jq", "top", width=250, height=70, env=far) as top:
        top.await_screen("running")
        top.type("i")
        top.await_screen(re.escape(url), re.escape(tunnel))
