"""jq-ssh as a pipe, against a real sshd."""

import os
import random
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import DEADLINE, is_alive, wait_until
from sshd import children_of, joint_config

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def jq_ssh(server, line, *options):
    return ["jq-ssh", "-F", server.config, *options, "--", server.name, line]


def started(queue, server, line, *options, **more):
    process = queue.start(*jq_ssh(server, f"echo ready; {line}", *options), **PIPES, **more)
    assert process.stdout.readline() == b"ready\n"
    return process


@pytest.mark.parametrize(
    ("ending", "status"), [("true", 0), ("exit 7", 7), ("kill -9 $$", 128 + signal.SIGKILL)]
)
def test_streams_and_status_are_the_lines_own(queue, sshd, ending, status):
    line = f"tr a-z A-Z; echo trouble >&2; {ending}"
    done = queue.run(*jq_ssh(sshd, line), input="text", code=status)
    assert (done.stdout, done.stderr) == ("TEXT", "trouble\n")


def test_either_direction_may_end_first(queue, sshd):
    process = started(queue, sshd, "exec >&- 2>&-; cat > got; exit 3")
    assert process.stdout.read() == b""
    process.communicate(b"late", timeout=DEADLINE)
    assert (process.returncode, (sshd.home / "got").read_text()) == (3, "late")

    with open("/dev/zero") as endless:
        assert queue.run(*jq_ssh(sshd, "head -c 3 | wc -c"), stdin=endless).stdout == "3\n"


@pytest.mark.parametrize(
    ("settings", "megabytes"), [([], 24), (["RekeyLimit 1M"], 5)], ids=["plain", "rekeying"]
)
def test_bulk_data_goes_both_ways_at_once(queue, make_sshd, settings, megabytes):
    data = random.Random(1).randbytes(megabytes << 20)
    line = jq_ssh(make_sshd(settings=settings), "tee /dev/stderr")
    done = queue.run(*line, input=data, text=False)
    assert done.stdout == data
    assert done.stderr == data


def test_unread_output_takes_bounded_memory_and_holds_up_no_input(queue, sshd):
    size = 100_000_000
    process = started(queue, sshd, f"head -c {size} /dev/zero & head -c {size} | wc -c > got; wait")
    process.stdin.write(bytes(size))
    process.stdin.close()
    assert queue.await_file(sshd.home / "got") == str(size)
    status = Path(f"/proc/{process.pid}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) < 32_000
    assert len(process.stdout.read()) == size


def test_a_cut_is_never_taken_for_success(queue, sshd):
    process = started(queue, sshd, "cat")
    sshd.cut()
    assert process.wait(DEADLINE) == 255
    assert b"lost the connection to server" in process.stderr.read()


def test_a_line_that_is_cut_off_without_a_status_has_not_succeeded(queue, make_sshd):
    server = make_sshd(settings=["ChannelTimeout session:*=1"])
    done = queue.run(*jq_ssh(server, "sleep 600"), code=255)
    assert "it closed the channel, and gave no exit status" in done.stderr


def test_a_quiet_host_is_kept_and_a_dead_one_is_given_up(queue, network):
    quiet, dead = network.add_host("quiet"), network.add_host("dead")
    options = ["-o", "ServerAliveInterval=2", "-o", "ServerAliveCountMax=1"]
    kept = started(queue, quiet.sshd, "cat", *options)
    given_up = started(queue, dead.sshd, "cat", *options)
    dead.partition()
    assert given_up.wait(DEADLINE) == 255
    assert b"lost the connection to dead: no answer in 4s" in given_up.stderr.read()
    assert kept.communicate(b"still here", timeout=DEADLINE) == (b"still here", b"")


def test_what_is_not_an_sshd_is_reported(queue, sshd):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        options = ["-p", mute.getsockname()[1], "-o", "ConnectTimeout=1"]
        refused = queue.run(*jq_ssh(sshd, "true", *options), code=255)
        assert "Connection refused; check that 'ssh -F" in refused.stderr
        mute.listen()
        assert "gave no answer in 1s" in queue.run(*jq_ssh(sshd, "true", *options), code=255).stderr
    mistyped = queue.run(*jq_ssh(sshd, "true", "-o", "Prot=1"), code=255)
    assert "Bad configuration option: prot" in mistyped.stderr


@pytest.mark.parametrize("cipher", ["aes128-ctr", "aes256-ctr"])
def test_the_faulty_ciphers_are_never_used(queue, make_sshd, cipher):
    faulty = "chacha20-poly1305@openssh.com,aes128-gcm@openssh.com,aes256-gcm@openssh.com"
    server = make_sshd(settings=[f"Ciphers {faulty},{cipher}", "LogLevel DEBUG"])
    queue.run(*jq_ssh(server, "true"))
    chosen = re.findall(r"cipher: (\S+) MAC: hmac-sha2-\d+ ", server.log.read_text())
    assert chosen == [cipher, cipher]


def test_it_keeps_no_secret_of_its_environment(queue, sshd):
    secret = os.urandom(16).hex()
    process = started(queue, sshd, "cat", env={"VAST_API_KEY": secret})
    searched = b""
    with open(f"/proc/{process.pid}/mem", "rb") as memory:
        for area in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
            if area.split()[1].startswith("rw"):
                start, end = (int(number, 16) for number in area.split()[0].split("-"))
                searched += os.pread(memory.fileno(), end - start, start)
    assert str(sshd.key).encode() in searched
    assert secret.encode() not in searched


@pytest.mark.parametrize(
    "way",
    ["ProxyJump=outer", "ProxyJump=outer,inner", "ProxyCommand=ssh -F {config} -W %h:%p outer"],
)
def test_a_proxy_leads_to_the_host_and_ends_with_the_connection(queue, make_sshd, way):
    outer, inner, server = make_sshd("outer"), make_sshd("inner"), make_sshd()
    joint_config(server.config, [outer, inner, server])
    process = started(queue, server, "cat", "-o", way.format(config=server.config))
    assert (outer.logins(), inner.logins(), server.logins()) == (1, "inner" in way, 1)
    (proxy,) = children_of(process.pid)
    assert process.communicate(b"through", timeout=DEADLINE) == (b"through", b"")
    wait_until(lambda: not is_alive(proxy), "the proxy has ended")


def test_it_needs_no_openssh(queue, sshd):
    options = ["-o", f"IdentityFile={sshd.key}", "-o", f"UserKnownHostsFile {sshd.known_hosts}"]
    bare = {"PATH": queue.env["PATH"].partition(":")[0], "SSH_AUTH_SOCK": ""}
    done = queue.run("jq-ssh", *options, "-p", sshd.port, sshd.address, "echo in", env=bare)
    assert done.stdout == "in\n"
    done = queue.run(*jq_ssh(sshd, "true"), env=bare, code=255)
    assert "install OpenSSH's client" in done.stderr
