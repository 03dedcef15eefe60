"""Other tests prove nothing unless these hosts are as separate as they claim to be."""

import socket

import pytest
from harness import ROOT, is_alive, wait_until

DETACH = "setsid sleep 600 </dev/null >/dev/null 2>&1 &"


def test_a_server_has_its_own_home_and_ends_what_sessions_leave(make_sshd):
    server = make_sshd(banner="Welcome!\n")
    assert server.run("pwd; echo $HOME").stdout == f"Welcome!\n{server.home}\n{server.home}\n"
    server.run(DETACH)
    wait_until(lambda: list(server.processes().values()) == ["sleep 600"], "it has detached")
    (left,) = server.processes()
    server.close()
    assert not is_alive(left)


def test_a_host_sees_only_what_is_mounted_there(queue, network):
    (queue.folder / "secret").touch()
    (queue.folder / "storage").mkdir()
    host = network.add_host("gpu1", mounts={queue.folder / "storage": "/run/storage"})
    seen = host.sshd.run(f"uname -n; ls {queue.folder}; touch /run/storage/from-gpu1").stdout
    assert seen == "gpu1\nhosts\n"
    assert (queue.folder / "storage/from-gpu1").exists()
    network.queue_host()
    host.run("sh", "-c", f'ssh -F "$JQ_SSH_CONFIG" head test -e {queue.folder}/secret')


def test_a_bare_host_has_no_checkout_and_no_library_of_ours(network):
    host = network.add_host("bare", bare=True)
    seen = host.sshd.run(f"pwd; test ! -e {ROOT} && ls /lib*/*").stdout
    assert seen.startswith(f"{host.home}\n")
    assert "libc.so.6" in seen
    assert not any(name in seen for name in ("libstdc++", "libgcc", "libz", "libcrypto"))


def test_a_host_can_be_cut_off_and_killed(network):
    host = network.add_host("gpu1")
    host.partition()
    with pytest.raises(TimeoutError):
        socket.create_connection((host.address, 22), timeout=0.3)
    host.heal()
    host.sshd.run(f"touch kept; {DETACH}")
    wait_until(lambda: list(host.processes().values()) == ["sleep 600"], "it has detached")
    host.reboot()
    assert host.processes() == {}
    assert host.sshd.run("ls").stdout == "kept\n"
