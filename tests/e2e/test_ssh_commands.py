"""Commands given an ssh:// address behave as they do on the queue's host."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BIN, DEADLINE, until_exists, wait_until
from terminal import Terminal, on_terminal

BANNER = "Welcome to head!\n\x01[1] 100% full"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def leading_to(server, queue, transport="libssh2"):
    return {**server.env, "JQ_QUEUE": server.url(queue.path), "JQ_SSH_TRANSPORT": transport}


@pytest.fixture
def head(make_sshd):
    return make_sshd("head", banner=BANNER)


@pytest.fixture
def far(queue, head):
    """The environment in which commands go by way of SSH."""
    return leading_to(head, queue)


@pytest.fixture(params=["libssh2", "openssh"])
def far_by_each(request, queue, head):
    return leading_to(head, queue, request.param)


def await_nothing_left(server):
    wait_until(lambda: not server.processes(), "nothing is left on the queue's host")


def test_output_and_status_are_the_same(queue, head, far_by_each):
    task = queue.shell(r"printf 'raw\0\377\r\n'; exit 3", env=far_by_each)
    queue.work()
    commands = [("list", "--json"), ("logs", task), ("wait", task), ("show", 99), ("wait", "--all")]
    for words in commands:
        here, there = (
            queue.jq(*words, env=env, code=None, text=False) for env in ({}, far_by_each)
        )
        assert (there.returncode, there.stdout, there.stderr) == (
            here.returncode,
            here.stdout,
            here.stderr,
        )
    assert head.logins() == 1 + len(commands)


def test_a_terminal_keeps_its_width_colours_and_time_zone(queue, far):
    task = queue.enqueue("--name", "long " * 30, "--hold", "true")
    for width, env in (50, {"TZ": "XYZ-5:45"}), (120, {"NO_COLOR": "1"}):
        for words in ("events",), ("why", task), ("show", 99):
            here = on_terminal(queue, *words, width=width, env=env)
            assert on_terminal(queue, *words, width=width, env=env | far) == here
        assert ("\x1b[" in here) == ("NO_COLOR" not in env)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "tcsh"])
def test_any_login_shell_and_any_path_will_do(queue, make_sshd, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    server = make_sshd(shell=shell)
    name = 'it\'s "$a" `b` \\\\ !c *\n%s é.db'
    words = ["echo", "a b", "", "--queue", "x", "$HOME"]
    queue.jq("enqueue", f"--queue={server.url('/~/' + name)}", *words, env=server.env)
    (task,) = queue.json("list", "--queue", server.home / name)
    assert task["command"] == words


def test_an_address_without_a_path_means_the_default_queue(queue, make_sshd):
    server = make_sshd(environment={"JQ_QUEUE": "ssh://server"})
    printed = queue.jq("--queue", server.url(), "init", env=server.env).stdout
    assert f"queue:   {server.home}/.local/state/jobq/queue.db" in printed


def test_user_port_and_ipv6_are_read(queue, make_sshd):
    server = make_sshd(address="::1")
    text = server.config.read_text().replace("Host server", "Host *")
    server.config.write_text(f"User nobody\nPort 1\n{text}")
    user = text.partition("User ")[2].split()[0]
    queue.jq("list", "--queue", f"ssh://{user}@[::1]:{server.port}{queue.path}", env=server.env)
    assert queue.path.exists()


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("ssh://-oProxyCommand=x/q.db", "is not a host"),
        ("ssh://a;b/q.db", "is not a host"),
        ("ssh:///q.db", "is not a host"),
        ("ssh://-l@head", "is not a user name"),
        ("ssh://head:jobs/q.db", "'jobs' is not a port"),
        ("ssh://head:65536", "is not a port"),
        ("ssh://head/jobs/", "not a folder"),
        ("head:/srv/q.db", "write ssh://HOST/PATH"),
        ("ssh:/head/q.db", "write ssh://HOST/PATH"),
        ("pool://cheap", "with the event 'spawn'"),
        ("https://head/q.db", "neither a file nor an address"),
    ],
)
def test_a_bad_address_is_refused(queue, address, complaint):
    assert complaint in queue.jq("list", env={"JQ_QUEUE": address}, code=2).stderr


def test_a_queue_names_its_host_and_another_is_given_the_address(queue):
    queue.jq("init")
    owner = Path(f"{queue.path}.local/host")
    assert owner.read_text().splitlines()[0] == socket.gethostname()
    owner.write_text("head")  # As if that host had made it, through a mount of this disk.
    for command in ("jq", "list"), ("jq-worker",), ("jq", "pool", "list"):
        assert f"Use the address ssh://head{queue.path}," in queue.run(*command, code=2).stderr


def test_jq_links_no_network_library(queue):
    libraries = queue.run("ldd", BIN / "jobq").stdout
    assert "libsqlite3" in libraries
    assert not re.search("lib(ssh|curl|crypto|boost)", libraries)


def test_closed_streams_are_not_mistaken_for_the_connection(queue, far):
    done = queue.run("sh", "-c", "jq enqueue true <&- >&-", env=far, code=1)
    assert "cannot write to standard output" in done.stderr
    assert queue.column("select state from tasks") == ["ready"]


def test_jobq_is_found_on_the_queues_host_or_asked_for(queue, head, far):
    installed = head.home / ".local/bin/jobq"
    installed.parent.mkdir(parents=True)
    installed.write_text(f'#!/bin/sh\necho "$0" >> ~/used\nexec {BIN}/jobq "$@"\n')
    installed.chmod(0o755)
    queue.jq("list", env=far)
    assert (head.home / "used").read_text() == f"{installed}\n"
    missing = queue.jq("list", env={**far, "JQ_SSH_JOBQ": "~/opt/jobq"}, code=127)
    assert "cannot find '~/opt/jobq' on head; set JQ_SSH_JOBQ" in missing.stderr
    mute = queue.jq("list", env={**far, "JQ_SSH_JOBQ": "/bin/true"}, code=255)
    assert "check that 'ssh head jobq version' works" in mute.stderr


def test_what_needs_no_queue_makes_no_connection(queue, head, far):
    for words in ("help",), ("version",), ("list", "--help"), ("completion", "bash"):
        queue.jq(*words, env=far)
    queue.jq("pool", "add", "--help", env=far)
    queue.jq("pool", env=far, code=2)
    queue.jq("pool", "rm", env=far, code=2)
    queue.jq("list", "--no-such-option", env=far, code=2)
    queue.jq("enqueue", "--from", "-", input="{", env=far, code=2)
    assert (
        "use libssh2 or openssh"
        in queue.jq("list", env=far | {"JQ_SSH_TRANSPORT": "rsh"}, code=2).stderr
    )
    assert head.logins() == 0


def test_run_streams_and_ctrl_c_cancels(queue, head, far_by_each):
    queue.worker()
    done = queue.jq("run", "sh", "-c", "echo hello; exit 5", env=far_by_each, code=5)
    assert done.stdout == "hello\n"
    with Terminal(
        queue, "jq", "run", "sh", "-c", "echo up; sleep 600", env=far_by_each
    ) as terminal:
        terminal.await_text("up\n")
        terminal.type("\x03")
        assert "cancelling task 2" in terminal.finish()
        assert terminal.process.returncode == -signal.SIGINT
    assert queue.state(2) == "cancelled"
    await_nothing_left(head)


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL, "the reader goes"])
def test_following_leaves_nothing_behind(queue, head, far_by_each, end):
    queue.worker()
    task = queue.shell(f"echo up; {until_exists('never')}")
    follower = queue.start("jq", "logs", "-f", task, env=far_by_each, **PIPES)
    assert follower.stdout.readline() == "up\n"
    if isinstance(end, str):
        follower.stdout.close()
        assert follower.wait(DEADLINE) == 128 + signal.SIGPIPE
    else:
        follower.send_signal(end)
        assert follower.wait(DEADLINE) == -end
    await_nothing_left(head)
    assert queue.state(task) == "running"


def test_a_cut_says_whether_tasks_may_have_been_added(queue, head, far_by_each):
    runner = queue.start("jq", "run", "true", env=far_by_each, **PIPES)
    assert "no worker is running" in runner.stderr.readline()
    head.cut()
    assert runner.wait(DEADLINE) == 255
    assert "the task may have been added, and if so it goes on" in runner.stderr.read()
    await_nothing_left(head)

    head.known_hosts.write_text("")
    refused = queue.jq("enqueue", "true", env=far_by_each, code=255)
    assert f"no task was added to {far_by_each['JQ_QUEUE']}: " in refused.stderr
    assert "host key" in refused.stderr.lower()
    assert queue.column("select state from tasks") == ["ready"]


def test_pools_are_changed_listed_and_run_on_the_queues_host(queue, head, far):
    added = queue.jq("pool", "add", "there", "--provider", "local", "--label", "a=b c", env=far)
    assert added.stderr.startswith("jq: added pool there")
    for words in ("list", "there"), ("list", "--json"), ("rm", "absent"):
        here, there = (queue.jq("pool", *words, env=env, code=None) for env in ({}, far))
        assert vars(there) == vars(here)

    task = queue.enqueue("--pool", "there", "true")
    runner = queue.start("jq", "pool", "run", env=far, **PIPES)
    assert "this runs on head" in runner.stderr.readline()
    queue.await_state(task, "succeeded")
    runner.send_signal(signal.SIGINT)
    assert runner.wait(DEADLINE) == 0
    assert "leaving 1 machine running" in runner.stderr.read()

    queue.jq("pool", "--queue", far["JQ_QUEUE"], "rm", "there", env=head.env)
    assert queue.json("pool", "list") == []
    await_nothing_left(head)


def test_a_cut_stops_pool_run(queue, head, far):
    runner = queue.start("jq", "pool", "run", env=far, **PIPES)
    runner.stderr.readline()
    assert "looking after 0 pools" in runner.stderr.readline()
    head.cut()
    assert runner.wait(DEADLINE) == 255
    assert "see 'jq pool list'" in runner.stderr.read()
    await_nothing_left(head)


def test_with_openssh_a_command_uses_an_open_connection_and_a_worker_does_not(queue, head):
    head.config.write_text(f"{head.config.read_text()}ControlPath master\n")
    queue.start("ssh", "-F", head.config, "-MN", "head")
    wait_until((queue.folder / "master").exists, "the master listens")
    env = leading_to(head, queue, "openssh")
    queue.jq("list", env=env)
    assert head.logins() == 1
    queue.work(env=env)
    assert head.logins() == 2


def test_openssh_forwards_nothing_and_leaves_no_master(queue, head):
    agent = queue.start("ssh-agent", "-D", "-a", "agent", stdout=subprocess.PIPE)
    agent.stdout.readline()
    text = head.config.read_text().replace("IdentityAgent none", "IdentityAgent agent")
    head.config.write_text(
        f"{text}ForwardAgent yes\nControlMaster auto\nControlPath master\nRequestTTY force\n"
        f"LocalForward ./tunnel 127.0.0.1:{head.port}\nRemoteCommand false\n"
    )
    queue.enqueue("--hold", "true")
    for count in 1, 2:
        queue.start("jq", "wait", 1, env=leading_to(head, queue, "openssh"))
        wait_until(lambda n=count: len(jobq_processes(head)) == 2 * n, "it is waiting")
    assert head.logins() == 2
    assert not {"tunnel", "master"} & set(os.listdir(queue.folder))
    for pid in jobq_processes(head):
        with open(f"/proc/{pid}/environ") as environment:
            assert "SSH_AUTH_SOCK" not in environment.read()


def jobq_processes(server):
    return [pid for pid, line in server.processes().items() if line.startswith(f"{BIN}/jobq")]


def make_project(folder):
    (folder / "empty").mkdir(parents=True)
    (folder / "empty").chmod(0o750)
    (folder / ".gitignore").write_text("*.log\n")
    (folder / "noise.log").touch()
    (folder / "weights").write_bytes(os.urandom(3 << 20))
    (folder / "weights").chmod(0o444)
    (folder / "latest").symlink_to("weights")
    (folder / "go").write_text("#!/bin/sh\nls -A; wc -c < latest\n")
    (folder / "go").chmod(0o755)


def test_an_upload_is_the_same_snapshot_as_a_local_one(queue, far):
    make_project(queue.folder / "project")
    line = json.dumps({"command": ["./go"], "upload": "project"})
    task = queue.enqueue("--from", "-", input=line, env=far)
    (snapshot,) = queue.path.parent.glob("*.storage/*/uploads/*")
    queue.enqueue("--upload", "project", "./go")
    queue.enqueue("--upload", "project/", "./go", env=far)
    assert list(snapshot.parent.iterdir()) == [snapshot]
    queue.work()
    assert queue.log(task).split() == [".gitignore", "empty", "go", "latest", "weights", "3145728"]

    over = queue.jq("enqueue", "--upload", "project", "--upload-limit", "1M", "x", env=far, code=2)
    assert "over the limit" in over.stderr
    assert "cannot upload" in queue.jq("enqueue", "--upload", "absent", "x", env=far, code=2).stderr


def test_a_long_file_of_tasks_arrives_whole(queue, far):
    lines = [json.dumps({"command": ["echo", "x" * 1000, str(n)]}) for n in range(2500)]
    (queue.folder / "tasks.jsonl").write_text("\n".join(lines), encoding="utf-8-sig")
    assert queue.jq("enqueue", "--from", "tasks.jsonl", env=far).stdout.split()[-1] == "2500"
    assert json.loads(queue.task(2500)["command"])[-1] == "2499"


def test_folder_and_environment_are_kept_only_where_the_folder_is_shared(queue, network):
    shared = queue.folder / "shared"
    shared.mkdir()
    laptop = network.add_host("laptop", mounts={shared: shared})
    env = {"JQ_QUEUE": network.queue_host().url(queue.path), "SECRET": "of-the-laptop"}
    # The queue's host has a /tmp too, but not this one.
    laptop.run(
        "sh",
        "-ec",
        f"""cd /tmp; git init -q; mkdir code; echo sent > code/file; git add code
        git -c user.name=a -c user.email=a@b commit -qm first; git rev-parse HEAD > ~/commit
        jq enqueue sh -c 'pwd; echo $SECRET'
        jq enqueue --upload code cat file
        jq enqueue --cwd /usr pwd
        cd {shared}; jq enqueue sh -c 'pwd; echo $SECRET'""",
        env=env,
    )
    queue.work()
    assert queue.log(1) == queue.jq("output", 1).stdout + "\n"
    assert (queue.log(2), queue.log(3)) == ("sent\n", "/usr\n")
    assert queue.log(4) == f"{shared}\nof-the-laptop\n"
    assert queue.task(1)["git_commit"] == queue.await_file(laptop.home / "commit")


def test_doctor_checks_the_connection_the_queue_there_and_the_host_here(queue, head, far):
    queue.jq("init")
    local = json.loads(queue.jq("doctor", "--json").stdout)
    remote = json.loads(queue.jq("doctor", "--json", env=far).stdout)
    assert [each["check"] for each in remote] == ["connection", *(each["check"] for each in local)]
    head.authorized_keys.write_text("")
    first = json.loads(queue.jq("doctor", "--json", env=far, code=1).stdout)[0]
    assert (first["check"], first["status"]) == ("connection", "problem")
    assert "did not accept" in first["detail"]


def test_a_unit_for_an_address_waits_for_the_network(queue):
    env = {"JQ_QUEUE": "ssh://head/q.db", "JQ_SSH_CONFIG": "config", "JQ_SSH_TRANSPORT": "openssh"}
    lines = queue.jq("service", "install", "--print", env=env).stdout.splitlines()
    assert {
        f"ExecStart={BIN}/jq-worker --queue ssh://head/q.db",
        "After=network-online.target",
        f"Environment=JQ_SSH_CONFIG={queue.folder}/config",
        "Environment=JQ_SSH_TRANSPORT=openssh",
    } <= set(lines)
    words = ["service", "install", "--print", "--", "--queue=ssh://head"]
    assert "After=network-online.target" in queue.jq(*words).stdout
