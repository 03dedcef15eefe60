"""Where libssh2 cannot get in, jq-ssh has `ssh` run the line."""

import base64
import os
import random
import signal
import socket
import subprocess
import sys
import time

import pytest
from harness import BIN, is_alive, wait_until
from pool_harness import LAB, add_lab, output_of, run_pools
from sshd import USER, descendants_of, free_port, make_key

ETM_ONLY = "MACs hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com"
BEYOND_LIBSSH2 = [
    ETM_ONLY,
    "Ciphers chacha20-poly1305@openssh.com,aes128-gcm@openssh.com,aes256-gcm@openssh.com",
    "KexAlgorithms sntrup761x25519-sha512@openssh.com",
    "KexAlgorithms diffie-hellman-group18-sha512,diffie-hellman-group-exchange-sha256",
]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


@pytest.fixture(autouse=True)
def own_cache(queue):
    queue.env |= {"HOME": str(queue.folder), "XDG_CACHE_HOME": str(queue.folder / ".cache")}


def configure(server, *lines):
    """These come first, and so overrule the rest."""
    server.config.write_text("\n".join([*lines, server.config.read_text()]))


def jq_ssh(server, line):
    return ["jq-ssh", "-F", server.config, server.name, line]


def assert_it_runs_once(queue, server, **options):
    (server.home / "runs").unlink(missing_ok=True)
    data = random.Random(1).randbytes(300_000)
    line = jq_ssh(server, "echo ran >> runs; cat; echo trouble >&2; exit 7")
    done = queue.run(*line, input=data, text=False, code=7, **options)
    assert (done.stdout, done.stderr) == (data, b"trouble\n")
    assert (server.home / "runs").read_text() == "ran\n"


def refusal(queue, server, **options):
    message = queue.run(*jq_ssh(server, "touch ran"), code=255, **options).stderr
    assert not (server.home / "ran").exists()
    return message


def connections(server):
    """For a server with `LogLevel VERBOSE`."""
    return server.log.read_text().count("Connection from")


@pytest.mark.parametrize("only", BEYOND_LIBSSH2, ids=["etm", "aead", "sntrup", "group18"])
def test_a_host_with_other_algorithms_is_reached_by_ssh_alone(queue, make_sshd, only):
    server = make_sshd(settings=[only])
    if only.startswith("Kex"):
        configure(server, only)
    assert_it_runs_once(queue, server)

    words = ["-o", f"UserKnownHostsFile={server.known_hosts}", "-p", server.port, server.address]
    message = queue.run("jq-ssh", *words, "true", env={"PATH": str(BIN)}, code=255).stderr
    assert "libssh2 cannot agree with 127.0.0.1 on a key exchange" in message
    assert "install OpenSSH's client" in message


def test_libssh2_is_tried_again_only_after_a_day_or_a_change(queue, make_sshd):
    server = make_sshd(settings=[ETM_ONLY, "LogLevel VERBOSE"])

    def tries():
        before = connections(server)
        assert_it_runs_once(queue, server)
        return connections(server) - before

    assert [tries(), tries()] == [2, 1]
    (note,) = (queue.folder / ".cache/jobq/needs-openssh").iterdir()
    os.utime(note, (0, time.time() - 25 * 3600))
    assert [tries(), tries()] == [2, 1]
    configure(server, "Compression yes")
    assert tries() == 2
    assert_it_runs_once(queue, server, env={"XDG_CACHE_HOME": "/dev/null"})


def test_streams_end_and_kills_work_as_without_it(queue, make_sshd):
    server = make_sshd(settings=[ETM_ONLY])
    process = queue.start(*jq_ssh(server, "echo ready; exec >&-; cat"), **PIPES)
    assert process.stdout.read() == b"ready\n"
    (ssh,) = descendants_of(process.pid)
    process.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_alive(ssh) and not server.processes(), "the line has ended")


@pytest.mark.parametrize(
    ("kind", "in_agent"), [(["ed25519"], "key"), (["rsa", "-b", "2048"], "certificate")]
)
def test_a_certificate_whose_key_is_in_the_agent(queue, sshd, agent, kind, in_agent):
    sshd.key.unlink()
    make_key(sshd.key, *kind)
    sshd.authorized_keys.write_text("cert-authority " + make_key(queue.folder / "authority"))
    sign = ["ssh-keygen", "-s", "authority", "-I", "test", "-n", USER, f"{sshd.key}.pub"]
    if in_agent == "key":
        queue.run("ssh-add", sshd.key, env=agent)
        queue.run(*sign)
        queue.run("ssh-keygen", "-p", "-a", "1", "-N", "open sesame", "-f", sshd.key)
    else:
        queue.run(*sign)
        queue.run("ssh-add", sshd.key, env=agent)
        for file in sshd.folder.glob("user_key*"):
            file.unlink()
    configure(sshd, "IdentityAgent SSH_AUTH_SOCK", "IdentitiesOnly no")
    assert_it_runs_once(queue, sshd, env=agent)


def test_a_host_certificate_is_checked(queue, make_sshd):
    authority = make_key(queue.folder / "authority")
    make_key(queue.folder / "host")
    queue.run("ssh-keygen", "-s", "authority", "-h", "-I", "test", "-n", "127.0.0.1", "host.pub")
    host = queue.folder / "host"
    server = make_sshd(settings=[f"HostKey {host}", f"HostCertificate {host}-cert.pub"])
    server.known_hosts.write_text(f"@cert-authority * {make_key(queue.folder / 'stranger')}\n")
    assert "Host key verification failed" in refusal(queue, server)
    server.known_hosts.write_text(f"@cert-authority * {authority}\n")
    assert_it_runs_once(queue, server)


def test_a_command_may_list_the_known_hosts(queue, sshd):
    sshd.known_hosts.rename(queue.folder / "listed")
    configure(sshd, f"KnownHostsCommand /bin/cat {queue.folder}/listed")
    assert_it_runs_once(queue, sshd)


def test_a_security_key_is_left_to_ssh(queue, sshd):
    kind = b"sk-ssh-ed25519@openssh.com"
    blob = b"".join(len(part).to_bytes(4, "big") + part for part in (kind, bytes(32), b"ssh:"))
    sshd.key.unlink()
    sshd.key.with_suffix(".pub").write_bytes(kind + b" " + base64.b64encode(blob))
    assert "Permission denied (publickey)" in refusal(queue, sshd)


def test_a_kerberos_ticket_logs_in(queue, make_sshd):
    folder, port = queue.folder, free_port()
    (folder / "krb5.conf").write_text(
        '[libdefaults]\ndefault_realm = TEST\ndns_lookup_kdc = false\nqualify_shortname = ""\n'
        "dns_canonicalize_hostname = false\n"
        f"[realms]\nTEST = {{\nkdc = 127.0.0.1:{port}\nkdc_listen = 127.0.0.1:{port}\n"
        f"kdc_tcp_listen = 127.0.0.1:{port}\ndatabase_name = {folder}/principals\n"
        f"key_stash_file = {folder}/stash\n}}\n"
    )
    kerberos = {
        "KRB5_CONFIG": f"{folder}/krb5.conf",
        "KRB5_KTNAME": f"{folder}/keytab",
        "KRB5CCNAME": f"{folder}/ticket",
        "KRB5RCACHETYPE": "none",
    }
    # MIT Kerberos comes with the environment's libcurl.
    queue.env |= {**kerberos, "PATH": f"{queue.env['PATH']}:{sys.base_prefix}/sbin"}
    queue.run("kdb5_util", "create", "-s", "-P", "master")
    for principal in USER, "host/127.0.0.1":
        queue.run("kadmin.local", "addprinc", "-randkey", principal)
        queue.run("kadmin.local", "ktadd", principal)
    queue.start("krb5kdc", "-n")
    wait_until(lambda: queue.run("kinit", "-k", USER, code=None).returncode == 0, "a ticket comes")
    server = make_sshd(
        settings=[
            "GSSAPIAuthentication yes",
            "GSSAPIStrictAcceptorCheck no",
            "AuthenticationMethods gssapi-with-mic",
        ],
        launcher=["env", *map("=".join, kerberos.items())],
    )
    configure(server, "GSSAPIAuthentication yes")
    assert_it_runs_once(queue, server)


def test_a_host_that_asks_for_a_code_is_reached_through_an_open_connection(queue, make_sshd):
    # Nobody is here to type a code, so the master comes from an address that needs none.
    rule = queue.folder / "rule"
    rule.write_text("Match Address 127.0.0.1\nAuthenticationMethods publickey,password\n")
    server = make_sshd(settings=[f"Include {rule}"])
    configure(server, "ControlPath master")
    message = refusal(queue, server)
    assert f"it accepted {server.key} but also wants 'password'" in message
    assert f"'ssh -F {server.config} server -MNf'" in message

    queue.start("ssh", "-F", server.config, "-b", "127.0.0.2", server.name, "-MN")
    wait_until((queue.folder / "master").exists, "the master listens")
    assert_it_runs_once(queue, server)
    far = {**server.env, "JQ_QUEUE": server.url(queue.path)}
    task = queue.enqueue("true", env=far)
    queue.work(env=far)
    assert queue.state(task) == "succeeded"

    add_lab(queue, server.config, [server.name], "--storage", "/nowhere")
    run_pools(queue)
    assert output_of(queue, 'echo "$HOME"', *LAB) == f"{server.home}\n"
    assert server.logins() == 1
    assert server.log.read_text().count("authenticating user") == 2


@pytest.mark.parametrize("is_revoked", [False, True], ids=["changed", "revoked"])
def test_a_refused_host_key_is_not_tried_again(queue, make_sshd, is_revoked):
    server = make_sshd(settings=["LogLevel VERBOSE"])
    configure(server, "StrictHostKeyChecking no", "ControlPath master")
    queue.start("ssh", "-F", server.config, "-MN", server.name)
    wait_until((queue.folder / "master").exists, "the master listens")
    changed = f"{server.known_as} {make_key(queue.folder / 'old')}"
    server.known_hosts.write_text(f"@revoked * {server.host_public_key}" if is_revoked else changed)
    assert ("is revoked" if is_revoked else "has changed") in refusal(queue, server)
    assert connections(server) == 2


def test_ssh_refuses_a_changed_key_whatever_the_configuration_says(queue, make_sshd):
    server = make_sshd(settings=[ETM_ONLY])
    configure(server, "StrictHostKeyChecking no")
    server.known_hosts.write_text(f"{server.known_as} {make_key(queue.folder / 'old')}\n")
    for _ in "after libssh2", "by itself":
        assert "Host key verification failed" in refusal(queue, server)
    server.known_hosts.write_text("")
    queue.run(*jq_ssh(server, "true"))
    assert server.host_public_key in server.known_hosts.read_text()


def test_a_refusal_by_ssh_does_not_blame_the_algorithms(queue, make_sshd):
    server = make_sshd(settings=[ETM_ONLY])
    server.authorized_keys.write_text("")
    assert refusal(queue, server).strip() == f"{USER}@127.0.0.1: Permission denied (publickey)."


def test_a_silent_host_is_not_waited_for_twice(queue, sshd):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        configure(sshd, f"Port {mute.getsockname()[1]}", "ConnectTimeout 1")
        assert "gave no answer in 1s" in refusal(queue, sshd)
        mute.setblocking(False)
        mute.accept()[0].close()
        with pytest.raises(BlockingIOError):
            mute.accept()


def test_a_worker_does_not_pester_a_host_that_has_begun_to_refuse_it(queue, sshd):
    queue.worker(env={**sshd.env, "JQ_QUEUE": sshd.url(queue.path)})
    sshd.authorized_keys.write_text("")
    start = time.monotonic()
    sshd.cut()

    def tries():
        return sshd.log.read_text().count("authenticating user")

    wait_until(tries, "it tries again")
    time.sleep(2)
    assert tries() <= 2 * (1 + (time.monotonic() - start) // 5)  # It has two pipes.
