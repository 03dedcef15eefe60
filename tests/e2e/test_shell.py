"""`jq shell`: a terminal in a task, which gives back its GPU however it ends."""

import os
import re
import signal
import socket
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from harness import is_alive, until_exists, wait_until
from pool_harness import LAB, add_lab, run_pools
from slow_link import SlowLink
from sshd import descendants_of, send_signal
from terminal import Terminal

ONE_GPU = ("--devices", "3")
BASH = ("--", "env", "PS1=ready> ", "bash", "--norc")
# It outlasts a hang-up, SIGTERM and its session.
STUBBORN = "setsid sh -c 'trap \"\" HUP TERM; echo left=$$; exec sleep 600' &\n"


class Shell(Terminal):
    def __init__(self, queue, *options, env=None):
        super().__init__(queue, "jq", "shell", "--gpus", 1, *options, env=env)

    def prompt(self):
        self.await_text(r"ready> \Z")

    def ask(self, words):
        """What `echo` makes of them."""
        seen = self.text().count("=[")
        self.type(f"echo ='['{words}]\n")
        return wait_until(lambda: re.findall(r"=\[(.*)\]", self.text())[seen:], "it answers")[0]

    def status(self):
        self.finish()
        return self.process.returncode

    def has_its_settings(self):
        return termios.tcgetattr(self._master) == self._settings


@pytest.fixture(params=["here", "pool", "laptop", "laptop and pool"])
def open_shell(request, queue, make_sshd):
    """Opens a shell on a worker with one GPU, by each of the ways that lead to one."""
    options, env = (), {}
    if "pool" in request.param:
        host = make_sshd("gpu1", banner="Welcome!\n", environment={"JQ_LOCK_DIR": queue.folder})
        transport = "openssh" if "laptop" in request.param else "libssh2"
        add_lab(queue, host.config, [host.name], *ONE_GPU, "--transport", transport)
        run_pools(queue)
        options = LAB
    else:
        queue.worker(*ONE_GPU)
    if "laptop" in request.param:
        head = make_sshd("head")
        env = {**head.env, "JQ_QUEUE": head.url(queue.path)}
    return lambda: Shell(queue, *options, *BASH, env=env)


def test_it_is_a_whole_terminal_and_keeps_nothing_of_what_is_typed(queue, open_shell):
    with open_shell() as shell:
        shell.prompt()
        assert shell.ask("$CUDA_VISIBLE_DEVICES $JQ_TASK $TERM $(stty size)") == "3 1 xterm 24 80"
        shell.resize(131, 47)
        wait_until(lambda: shell.ask("$(stty size)") == "47 131", "it has the new size")

        shell.type("unset HISTFILE; sh -c 'echo sleep$((1+1)); exec sleep 600'\n")
        shell.await_text("sleep2")
        shell.type("\x1a")
        shell.await_text("Stopped")
        shell.type("kill -9 %1; yes hunter$((1+1))\n")
        shell.await_text("hunter2")
        shell.type("\x03")
        shell.prompt()
        assert shell.ask("$?") == "130"

        shell.type(STUBBORN)
        left = int(shell.await_text(r"left=(\d+)")[1])
        shell.type("exit 7\n")
        assert shell.status() == 7
        assert shell.has_its_settings()

    queue.await_state(1, "succeeded")
    assert not is_alive(left)
    assert "run 'jq shell' again" in queue.jq("enqueue", "--like", 1, code=2).stderr
    kept = [file for file in queue.path.parent.rglob("*") if file.is_file()]
    assert not [file for file in kept if b"hunter2" in file.read_bytes()]


def test_a_killed_client_gives_back_the_gpu_and_the_terminal(queue, open_shell):
    with open_shell() as first:
        first.prompt()
        first.type("printf '\\33[?1049h'; echo pid=$$\n")
        pid = int(first.await_text(r"pid=(\d+)")[1])
        with open_shell() as second:
            second.await_text("task 2 is waiting: ")
            second.process.kill()
            queue.await_state(2, "cancelled")

        first.process.kill()
        first.await_text(r"\x1b\[\?1049l")
        assert first.has_its_settings()
        queue.await_state(1, "cancelled")

    assert not is_alive(pid)
    assert (queue.outcomes(1), queue.outcomes(2)) == (["cancelled"], [])


def test_it_waits_its_turn_and_runs_the_users_shell_in_their_folder(queue):
    env = {"SHELL": "/bin/dash", "PS1": "ready> ", "MINE": "kept"}
    with Shell(queue, env=env) as shell:
        shell.await_text("task 1 is waiting: .*jq-worker")
        shell.type("\x03")
        assert shell.status() == -signal.SIGINT
        assert queue.state(1) == "cancelled"

    queue.worker(*ONE_GPU)
    queue.await_state(queue.shell(until_exists("go"), "--gpus", 1), "running")
    with Shell(queue, env=env) as shell:
        shell.await_text("task 3 is waiting: .*GPU")
        (queue.folder / "go").touch()
        shell.prompt()
        assert shell.ask("$0 $MINE $PWD") == f"/bin/dash kept {queue.folder}"
        shell.type("\x04")
        assert shell.status() == 0
    assert queue.state(3) == "succeeded"


def test_a_closed_terminal_ends_all_that_was_started(queue):
    queue.worker(*ONE_GPU)
    with Shell(queue, *BASH) as shell:
        shell.prompt()
        shell.type(STUBBORN)
        left = int(shell.await_text(r"left=(\d+)")[1])
    queue.await_state(1, "cancelled")
    assert not is_alive(left)


def test_a_paste_arrives_whole_and_all_output_is_shown(queue):
    queue.worker(*ONE_GPU)
    script = "stty -echo; echo go; head -n 3000 | wc -c; seq 30000"
    with Shell(queue, "--", "sh", "-c", script) as shell:
        shell.await_text("go")
        shell.type(("x" * 49 + "\n") * 3000)
        assert shell.finish().split()[-30001:] == ["150000", *map(str, range(1, 30001))]


def test_what_ends_a_shell_from_outside_is_told_and_it_never_runs_again(queue):
    worker = queue.worker(*ONE_GPU)
    endings = [
        (("--timeout", "2s"), lambda: None, 124, "task 1 has reached its --timeout"),
        ((), lambda: queue.jq("cancel", 2), 1, "task 2 cancelled"),
        ((), worker.terminate, 1, "task 3 was stopped"),
    ]
    for options, end, status, words in endings:
        with Shell(queue, *options, *BASH) as shell:
            if not options:
                shell.prompt()
            end()
            assert (shell.status(), words in shell.text()) == (status, True), shell.text()
            assert shell.has_its_settings()
    assert queue.column("select state from tasks") == ["failed", "cancelled", "cancelled"]

    queue.jq("retry", 3)
    queue.work(*ONE_GPU)
    assert "a shell starts only once" in queue.task(3)["error"]


def test_it_never_goes_back_in_line_even_if_a_program_in_it_has_saved(queue):
    queue.worker(*ONE_GPU)
    with Shell(queue, *BASH) as shell:
        shell.prompt()
        shell.type("unset HISTFILE; echo 1 >model; jq report --checkpoint model\n")
        wait_until(lambda: queue.sql("select 1 from checkpoints"), "it has saved")

        urgent = queue.enqueue("--gpus", 1, "--priority", 1, "--preempt", "true")
        assert "task 1 is spared since it is an interactive shell" in queue.jq("why", urgent).stdout
        for command in ("requeue", "hold"):
            assert "cannot resume" in queue.jq(command, 1, code=1).stderr
        shell.type("exit\n")
        assert shell.status() == 0
    queue.jq("wait", "--all")
    assert queue.outcomes(1) == ["succeeded"]


def test_a_cut_or_silent_connection_and_a_vanished_client_give_back_their_gpus(queue, sshd):
    link = SlowLink(sshd)
    far = {**sshd.env, "JQ_QUEUE": sshd.url(queue.path)}
    with Shell(queue, *BASH) as vanished:
        vanished.await_text("task 1 is waiting")
        send_signal([*descendants_of(vanished.process.pid), vanished.process.pid], signal.SIGKILL)
    queue.worker("--devices", "3,4", "--cpus", 2)

    with Shell(queue, *BASH, env=far) as shell:
        shell.prompt()
        link.cut()
        assert shell.status() == 255
        assert "cut off from ssh://" in shell.text()
        assert shell.has_its_settings()
    queue.await_state(2, "cancelled")

    with Shell(queue, *BASH, env=far) as shell:
        shell.prompt()
        link.hold_bulk(0)
        queue.await_state(3, "cancelled")
    link.close()
    assert "no terminal came" in queue.task(1)["error"]


@pytest.mark.skipif(os.getuid() != 0 and "CI" not in os.environ, reason="needs a second user")
def test_another_user_cannot_attach(queue):
    with Shell(queue, *BASH) as shell:
        shell.await_text("task 1 is waiting")
        shell.process.send_signal(signal.SIGSTOP)
        queue.worker(*ONE_GPU)
        (pid,) = wait_until(lambda: queue.column("select pid from attempts where pid"), "it starts")
        name = re.search(r"JQ_SHELL_SOCKET=(\w+)", Path(f"/proc/{pid}/environ").read_text())[1]
        wait_until(lambda: name in Path("/proc/net/unix").read_text(), "it listens")
        as_nobody = f"""if True:
            import os, socket
            os.setuid(65534)
            client = socket.socket(socket.AF_UNIX)
            client.connect(b"\\0jobq-shell-{name}".ljust(108, b"\\0"))
            print(client.recv(100))"""
        assert subprocess.check_output([sys.executable, "-c", as_nobody], text=True) == "b''\n"

        shell.process.send_signal(signal.SIGCONT)
        shell.prompt()
        with socket.socket(socket.AF_UNIX) as second, pytest.raises(ConnectionRefusedError):
            second.connect(f"\0jobq-shell-{name}".ljust(108, "\0"))


def test_where_there_can_be_no_shell_nothing_is_added(queue):
    queue.jq("pool", "add", "cluster", "--provider", "slurm")
    queue.jq("pool", "add", "guests", "--provider", "ssh")
    for pool, cause in ("cluster", "from slurm"), ("guests", "dial in"):
        with Shell(queue, "--pool", pool) as shell:
            assert (shell.status(), cause in shell.text()) == (2, True), shell.text()
    assert "needs a terminal" in queue.jq("shell", code=2).stderr
    assert queue.sql("select id from tasks") == []
