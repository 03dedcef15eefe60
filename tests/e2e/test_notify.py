"""`jq notify`: a command runs for each matching end, whoever commits it and whatever crashes."""

import contextlib
import http.server
import json
import os
import shutil
import signal
import socketserver
import sqlite3
import threading
from pathlib import Path

import pytest
from harness import DEADLINE, is_alive, until_exists, wait_until
from manual import blocks


def notifiers(queue):
    words = os.fsencode(queue.path) + b"\0deliver-notifications"
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if words in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


@pytest.fixture(autouse=True)
def no_notifier_outlives_its_rule(queue):
    yield
    for rule in queue.json("notify", "list"):
        queue.jq("notify", "rm", rule["id"])
    wait_until(lambda: not notifiers(queue), "the notifiers have left", deadline=30)


def add(queue, script, *options, **more):
    return int(queue.jq("notify", "add", *options, "--", "sh", "-c", script, **more).stdout)


def rule(queue, number=1):
    return next(row for row in queue.json("notify", "list") if row["id"] == number)


def told(queue, name="told"):
    """The rows in a file, once no rule has an end that waits."""
    wait_until(lambda: not any(row["waiting"] for row in queue.json("notify", "list")), "all told")
    return [json.loads(line) for line in (queue.folder / name).read_text().splitlines()]


def ends(queue, name="told"):
    return sorted((row["id"], row["state"]) for row in told(queue, name))


def cancel_one(queue, *options):
    task = queue.enqueue(*options, "true")
    queue.jq("cancel", task)
    return task


def test_each_end_is_told_once_after_the_worker_has_left(queue):
    earlier = cancel_one(queue)
    add(queue, f"{until_exists('go')}; cat >>told")
    add(queue, "cat >>bad", "--on", "failed,skipped")
    add(queue, "cat >>grouped", "--group", "g")
    good = queue.shell("jq report --result lr=1e-3", "--group", "g", "--name", "a\n$(b) é\x1b")
    bad = queue.enqueue("--retries", 1, "--backoff", "0s", "false")
    skipped = queue.enqueue("--after", bad, "true")
    cancelled = cancel_one(queue)

    queue.work()
    (queue.folder / "go").touch()

    rows = sorted(told(queue), key=lambda row: row["id"])
    assert rows == [row for row in queue.json("list", "--all") if row["id"] != earlier]
    assert [row["id"] for row in rows] == [good, bad, skipped, cancelled]
    assert ends(queue, "bad") == [(bad, "failed"), (skipped, "skipped")]
    assert ends(queue, "grouped") == [(good, "succeeded")]
    assert [row["delivered"] for row in queue.json("notify", "list")] == [4, 2, 1]
    wait_until(lambda: not notifiers(queue), "no process stays behind")


def test_a_parent_stands_for_its_children_unless_they_are_asked_for(queue):
    add(queue, "cat >>told")
    add(queue, "cat >>all", "--children")
    add(queue, "cat >>trials", "--group", "trials")
    add(queue, "cat >>family", "--group", "family")
    spawn = json.dumps({"spawn": [{"command": ["true"], "group": g} for g in ("trials", "family")]})
    script = f"[ $JQ_ATTEMPT = 2 ] || echo '{spawn}' >>$JQ_EVENTS"
    queue.shell(script, "--group", "family")

    queue.work()

    names = ("told", "all", "trials", "family")
    assert [[task for task, _ in ends(queue, n)] for n in names] == [[1], [1, 2, 3], [2], [1]]


def test_a_sweep_is_told_once_with_its_best_trial(queue):
    add(queue, "cat >>told")
    add(queue, "cat >>trials", "--group", "sweep-1")
    search = ["--goal", "loss:min", "--sampler", "grid", "--space", "x=choice(2,1,3)"]
    queue.jq("sweep", *search, "--", "jq", "report", "--result", "loss={x}")

    queue.work()

    [sweep] = told(queue)
    assert (sweep["id"], sweep["result"]["params"]) == (1, {"x": 1})
    assert ends(queue, "trials") == [(trial, "succeeded") for trial in (2, 3, 4)]


def test_the_row_is_as_it_ended_though_the_task_is_retried_and_pruned(queue):
    add(queue, f"{until_exists('go')}; cat >>told")
    task = cancel_one(queue)
    queue.jq("retry", task)
    queue.work()
    queue.jq("prune", "--all")
    (queue.folder / "go").touch()

    assert queue.json("list") == []
    assert [row["state"] for row in told(queue)] == ["cancelled", "succeeded"]


def test_it_has_the_folder_umask_and_environment_of_whoever_added_it(queue):
    (queue.folder / "own").mkdir()
    program = queue.folder / "own" / "tell"
    program.write_text("#!/bin/sh\n{ env; ls /proc/$$/fd; jq result $JQ_NOTIFY_TASK x; } >seen\n")
    program.chmod(0o755)
    env = {"MINE": "s3cret", "PATH": f"{program.parent}:{queue.env['PATH']}", "JQ_QUEUE": "other"}
    words = ["--queue", queue.path, "--env", "GIVEN=s3cret too", "tell"]
    queue.jq("notify", "add", *words, env=env, cwd=program.parent, umask=0o077)
    task = queue.shell("jq report --result x=42")

    queue.work(env={"WORKERS": "1"}, umask=0)

    wait_until(lambda: rule(queue)["delivered"], "it has run")
    seen = queue.folder / "own" / "seen"
    lines = seen.read_text().splitlines()
    expected = {"MINE=s3cret", "GIVEN=s3cret too", "JQ_NOTIFY_STATE=succeeded", "42"}
    assert {*expected, f"JQ_NOTIFY_TASK={task}"} <= set(lines)
    assert not [line for line in lines if line.startswith(("WORKERS=", "VAST_API_KEY="))]
    assert "3" not in lines, "it has the notifier's lock"
    assert seen.stat().st_mode & 0o077 == 0
    assert "s3cret" not in str(queue.json("notify", "list"))


def test_nothing_of_a_task_that_ends_another_reaches_the_notifier(queue):
    add(queue, "cat /proc/$PPID/environ /proc/$$/environ >part; mv part seen", "--on", "cancelled")
    other = queue.enqueue("--hold", "true")
    queue.shell(f"jq cancel {other}; {until_exists('seen')}", "--env", "TOKEN=s3cret")

    queue.work()

    seen = (queue.folder / "seen").read_bytes()
    assert f"JQ_NOTIFY_TASK={other}".encode() in seen
    assert b"s3cret" not in seen
    assert b"JQ_MARKER" not in seen


def test_a_row_with_stray_bytes_is_still_json(queue):
    add(queue, "cat >>told")
    folder = queue.folder / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    queue.shell(r"printf '\377' >&2; exit 1", cwd=folder)

    queue.work(text=False)

    assert told(queue) == queue.json("list", "--all")


def test_it_still_runs_when_its_folder_is_gone(queue):
    (queue.folder / "project").mkdir()
    add(queue, f"cat >>'{queue.folder}/told'", cwd=queue.folder / "project")
    (queue.folder / "project").rmdir()

    assert [(cancel_one(queue), "cancelled")] == ends(queue)


def test_a_hanging_command_holds_up_nothing_and_goes_with_its_rule(queue):
    hanging = add(queue, "sleep 600 & echo $! >pid; wait")
    add(queue, "cat >>told")
    queue.jq("enqueue", "--array", "1-3", "true")

    queue.work()

    wait_until(lambda: rule(queue, 2)["delivered"] == 3, "the other rule has delivered all")
    pid = queue.await_file("pid")
    assert "3 undelivered ends" in queue.jq("notify", "rm", hanging).stderr
    wait_until(lambda: not is_alive(pid), "the command's child is killed")


def test_a_command_is_killed_at_its_timeout_however_much_it_prints(queue):
    add(queue, "yes & yes >&2", "--timeout", "200ms")
    cancel_one(queue)

    assert "killed after 200ms" in wait_until(lambda: rule(queue)["error"], "it has failed")
    assert len(rule(queue)["stderr"]) <= 500


def test_a_failure_is_shown_and_retried_with_no_worker_while_later_ends_go_ahead(queue):
    add(queue, "[ -e up -o $JQ_NOTIFY_TASK = 2 ] || { echo no s3cret >&2; exit 7; }; cat >>told")
    cancel_one(queue)
    wait_until(lambda: rule(queue)["error"], "it has failed")
    cancel_one(queue)
    wait_until(lambda: rule(queue)["delivered"], "the later end is delivered")

    listed = queue.jq("notify", "list").stderr
    assert "for task 1, its command exited with 7" in listed
    assert "no s3cret" in listed
    [event] = queue.json("events", 1, "--kind", "notify-failed")
    [finding] = [found for found in queue.json("doctor") if found["check"] == "notify"]
    assert finding["status"] == "warning"
    for text in event["detail"], finding["detail"]:
        assert "exited with 7" in text
        assert "s3cret" not in text
    (queue.folder / "up").touch()
    assert [row["id"] for row in told(queue)] == [2, 1]
    assert queue.jq("notify", "list").stderr == ""


def test_an_end_that_is_given_up_waits_for_a_resume_or_a_prune(queue):
    add(queue, f"{until_exists('go')}; [ -e up ] && cat >>told")
    kept, pruned = cancel_one(queue), cancel_one(queue)
    with contextlib.closing(sqlite3.connect(queue.path, timeout=DEADLINE)) as database, database:
        database.execute("update jq_notification set tries = 8")
    (queue.folder / "go").touch()

    wait_until(lambda: rule(queue)["given_up"] == 2 and not notifiers(queue), "it has given up")
    assert "given up after 9 tries" in queue.jq("events", kept).stdout
    queue.jq("prune", pruned)
    (queue.folder / "up").touch()
    queue.jq("notify", "resume", 1)
    assert ends(queue) == [(kept, "cancelled")]


def test_an_idle_worker_picks_up_what_a_killed_notifier_left(queue):
    add(queue, f"echo $PPID >pid; {until_exists('go')}; cat >>told")
    queue.worker("--lease", "5s")
    task = queue.enqueue("true")
    pid = int(queue.await_file("pid"))

    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: queue.await_file("pid") != str(pid), "another has started")
    (queue.folder / "go").touch()

    assert ends(queue) == [(task, "succeeded")]


def test_no_end_is_missed_as_notifiers_come_and_go(queue):
    add(queue, "cat >>told")
    cancels = "for n in $(seq 25); do jq cancel $(jq enqueue true); sleep 0.00$n; done 2>&1"

    queue.run("sh", "-c", f"({cancels}) & ({cancels}); wait")

    assert ends(queue) == [(task, "cancelled") for task in range(1, 51)]


def test_ten_thousand_cancels_share_one_process(queue):
    add(queue, f"echo >>started; {until_exists('never')}")
    queue.jq("enqueue", "--array", "1-10000", "true")

    queue.jq("cancel", "--all")

    queue.await_file("started")
    cancel_one(queue)
    assert rule(queue)["waiting"] == 10001
    assert (len(notifiers(queue)), (queue.folder / "started").read_text()) == (1, "\n")


@pytest.mark.parametrize("how", ["copied", "restored"])
def test_a_copied_or_restored_queue_runs_nothing_until_it_is_resumed(queue, how):
    add(queue, f"echo $PPID >pid; {until_exists('go')}; cat >>told")
    cancel_one(queue)
    pid = int(queue.await_file("pid"))
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not notifiers(queue), "the notifier is gone")
    (queue.folder / "go").touch()
    if how == "copied":
        shutil.copytree(queue.path.parent, queue.folder / "copy")
        queue.path = queue.folder / "copy" / "queue.db"
        queue.env["JQ_QUEUE"] = str(queue.path)
    else:
        queue.jq("backup", "backup.db")
        assert "jq notify resume 1" in queue.jq("restore", "--force", "backup.db").stderr
    cancel_one(queue)

    assert not notifiers(queue)
    assert (rule(queue)["waiting"], rule(queue)["delivered"]) == (2, 0)
    assert "paused" in queue.jq("notify", "list").stderr
    queue.jq("notify", "resume", 1)
    assert ends(queue) == [(1, "cancelled"), (2, "cancelled")]


def test_a_rule_from_another_host_tells_of_a_remote_workers_task(queue, sshd, far):
    env = {**sshd.env, "JQ_QUEUE": sshd.url(queue.path), "WORD": "hello"}
    add(queue, "echo $WORD >word; cat >>told", "--env", "WORD", "--on", "failed", env=env)
    task = queue.enqueue("false")

    far.work()

    assert ends(queue) == [(task, "failed")]
    assert queue.await_file("word") == "hello"
    assert queue.jq("notify", "list", env=env).stdout == queue.jq("notify", "list").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "the action comes first"),
        (["add"], "needs [--] COMMAND"),
        (["add", "--on", "running", "true"], "--on takes succeeded, failed, cancelled, skipped"),
        (["add", "--on", "", "true"], "no task ends as ''"),
        (["add", "--timeout", "0", "true"], "more than 0"),
        (["add", "cat >>told"], "sh -c"),
        (["add", "--queue", "pool://rented", "true"], "no way to the queue"),
        (["rm", "7"], "there is no rule 7"),
        (["resume", "x"], "not a rule's id"),
    ],
)
def test_misuse_is_refused(queue, words, message):
    assert message in queue.jq("notify", *words, code=2).stderr
    assert queue.json("notify", "list") == []


@contextlib.contextmanager
def receiving(handler):
    """A server on loopback, whose handler adds to its `received`."""
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Webhook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append((self.path, body))
        self.send_response(503 if len(self.server.received) == 1 else 204)
        self.end_headers()


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.received.append(b"".join(iter(self.rfile.readline, b".\r\n")).decode())
            self.wfile.write(b"221 bye\r\n" if line.startswith(b"QUIT") else b"250 ok\r\n")


def from_the_guide(program):
    [block] = [block for block in blocks("docs/guide/watching.md") if f"| {program} " in block]
    return block


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name, path="/usr/bin:/bin")]
    return pytest.mark.skipif(bool(missing), reason=f"needs {missing}")


@needs("jq", "curl")
def test_the_guides_webhook_is_posted_again_after_an_error(queue):
    with receiving(Webhook) as server:
        address = f"http://127.0.0.1:{server.server_address[1]}"
        command = from_the_guide("curl").replace("https://hooks.example.com", address)
        assert address in command
        queue.run("sh", "-c", command, env={"no_proxy": "*"})
        queue.enqueue("--group", "sweep", "true")
        queue.work()

        wait_until(lambda: rule(queue)["delivered"], "the webhook has taken it")

    assert server.received == 2 * [("/T0KEN", {"text": "Task 1 succeeded"})]
    assert "T0KEN" not in str(queue.json("notify", "list") + queue.json("events"))


@needs("jq", "s-nail")
def test_the_guides_mail_arrives(queue):
    (queue.folder / "mail").symlink_to(shutil.which("s-nail"))
    with receiving(Smtp) as server:
        (queue.folder / "mailrc").write_text(
            f"set v15-compat mta=smtp://127.0.0.1:{server.server_address[1]} smtp-auth=none\n"
            "set from=jobq@example.com hostname=example.com sendwait\n"
        )
        env = {"PATH": f"{queue.folder}:{queue.env['PATH']}", "MAILRC": f"{queue.folder}/mailrc"}
        queue.run("sh", "-c", from_the_guide("mail"), env={**env, "HOME": str(queue.folder)})
        queue.enqueue("--name", "the long run", "false")
        queue.work()

        wait_until(lambda: rule(queue)["delivered"], "the mail is sent")

    [mail] = server.received
    assert "Subject: Task 1 failed\r\n" in mail
    assert '"name": "the long run"' in mail
