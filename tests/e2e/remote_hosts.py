"""Hosts with their own network, mounts, processes and name, which cannot see the queue's disk.

def test_something(queue, network):
    gpu = network.add_host("gpu1")
    queue.jq("pool", "add", "lab", "--host", "gpu1", "--ssh-config", network.config, ...)
    gpu.start("jq-worker", "--queue", network.queue_host().url(queue.path))
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from harness import BIN, DEADLINE, OWN_LIBTORCH, ROOT, TORCH
from sshd import SSHD, Sshd, children_of, command_of, descendants_of, joint_config, send_signal

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
QUEUE_HOST = "10.77.0.1"
BARE_ROOT = "/run/bare"
BARE_TOOLS = (
    "sh basename cat chmod cp cut date dd df dirname env head id ln ls mkdir mktemp mv nohup "
    "readlink rm rmdir sha256sum sleep sort stat sync tail tar touch tr uname wc"
)
GLIBC_PARTS = "libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libresolv.so.2 libutil.so.1"


def why_unavailable():
    """What keeps this machine from making such hosts; empty if nothing does."""
    if os.getuid() != 0:
        return "network namespaces need root"
    if not (SSHD and shutil.which("ip", path=PATH) and shutil.which("nft", path=PATH)):
        return "needs openssh-server, iproute2 and nftables"
    return ""


def _sh(script, *launcher):
    done = subprocess.run(
        [*launcher, "sh", "-ec", script], env={"PATH": PATH}, capture_output=True, text=True
    )
    assert done.returncode == 0, done
    return done.stdout


def _bind(source, target):
    source, target = shlex.quote(str(source)), shlex.quote(str(target))
    return f"mkdir -p {target}; mount --rbind {source} {target}"


def _bare_root(folders):
    """Commands that fill BARE_ROOT with glibc, a few tools and `folders`."""
    tools = [shutil.which(tool, path=PATH) for tool in BARE_TOOLS.split()]
    libraries = set(re.findall(r"(/\S+) \(0x", _sh(f"ldd {shlex.join(tools)}")))
    libc = next(Path(library) for library in libraries if library.endswith("/libc.so.6"))
    libraries |= {str(libc.with_name(part)) for part in GLIBC_PARTS.split()}
    return [
        f"mkdir -p {BARE_ROOT}/usr/bin; ln -s usr/bin {BARE_ROOT}/bin",
        f"mkdir -m 1777 {BARE_ROOT}/tmp",
        f"cp {shlex.join(tools)} {BARE_ROOT}/usr/bin",
        f"cp --parents {shlex.join(libraries)} /etc/passwd /etc/hosts {BARE_ROOT}",
        *(_bind(folder, f"{BARE_ROOT}{folder}") for folder in ["/dev", "/proc", "/sys", *folders]),
    ]


class Host:
    """Of the test's folder it sees only its own part, `folder`, which is at the same path there.

    mounts: more folders that it sees, as {path here: path there}
    bare:   sessions see only glibc, a shell and a few tools, and nothing of the checkout
    The other options go to its `sshd`.
    """

    def __init__(self, network, name, number, *, mounts=None, bare=False, **options):
        self.name = name
        self.address = f"10.77.0.{number}"
        self.folder = network.folder / "hosts" / name
        self._network = network
        self._link = f"host{number}"
        self._mounts = {self.folder: self.folder, **(mounts or {})}
        self._bare = bare
        self._launcher = []  # Filled at each boot.
        self._processes = []
        self.folder.mkdir(parents=True)
        self._boot()
        if bare:
            options["shell"] = [shutil.which("chroot", path=PATH), BARE_ROOT, "env", "-C"]
            options["shell"] += [self.folder / "home", "sh"]
        self.sshd = Sshd(
            self.folder, name, address=self.address, port=22, launcher=self._launcher, **options
        )
        self.home = self.sshd.home

    def _mount_commands(self):
        hidden = [Path("/tmp"), Path("/var/tmp"), Path("/dev/shm"), self._network.folder]
        needed = [ROOT, BIN.parent, Path(sys.prefix), TORCH.parent]
        mounts = {path: path for path in needed if any(map(path.is_relative_to, hidden))}
        mounts |= self._mounts
        return [
            "mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd; mkdir -m 1777 /run/lock",
            f"printf '127.0.0.1 localhost\\n{self.address} {self.name}\\n' > /run/hosts",
            "mount --bind /run/hosts /etc/hosts",
            # No name server can be reached, and each look-up would wait seconds for one.
            "[ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf",
            *(_bind(here, f"/run/kept/{n}") for n, here in enumerate(mounts)),
            *(f"mkdir -p '{path}'; mount -t tmpfs none '{path}'" for path in hidden),
            *(_bind(f"/run/kept/{n}", there) for n, there in enumerate(mounts.values())),
            *(_bare_root(self._mounts.values()) if self._bare else []),
        ]

    def _boot(self):
        # Process 1 reaps orphans until its stdin closes, so the host cannot outlive the test.
        script = [
            *self._mount_commands(),
            f"echo {self.name} > /proc/sys/kernel/hostname",
            "echo booted; exec 3<&0; cat <&3 & wait",
        ]
        namespaces = ["--net", "--mount", "--uts", "--pid"]
        self._unshare = subprocess.Popen(
            ["unshare", *namespaces, "--fork", "--mount-proc", "sh", "-ec", "\n".join(script)],
            env={"PATH": PATH},
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._unshare.stdout.readline() == b"booted\n"
        (self._init,) = children_of(self._unshare.pid)
        self._launcher[:] = ["nsenter", f"--target={self._init}", *namespaces]
        _sh(
            f"ip link add {self._link} up master hub type veth peer name eth0 netns {self._init}\n"
            "ip neighbour flush all"
        )
        _sh(
            f"ip link set lo up; ip address add {self.address}/24 dev eth0; ip link set eth0 up\n"
            f"ip route add default via {QUEUE_HOST}",
            *self._launcher,
        )

    def _command(self, words, env):
        variables = {"PATH": f"{BIN}:{PATH}", "HOME": self.home, **OWN_LIBTORCH}
        variables |= {"JQ_SSH_CONFIG": self.folder / "queue_host_config", **(env or {})}
        settings = [f"{key}={value}" for key, value in variables.items()]
        return [*self._launcher, "env", "-i", "-C", self.home, *settings, *map(str, words)]

    def run(self, *command, code=0, env=None, **options):
        """Runs a program there, without SSH and outside a bare root. jq is on its PATH."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            self._command(command, env), capture_output=True, text=True, timeout=DEADLINE, **options
        )
        assert code is None or done.returncode == code, done
        return done

    def start(self, *command, env=None, **options):
        """Starts one. The process returned only waits for it: use `signal` to reach it."""
        options.setdefault("stdin", subprocess.DEVNULL)
        self._processes.append(subprocess.Popen(self._command(command, env), **options))
        return self._processes[-1]

    def signal(self, process, number):
        send_signal(children_of(process.pid), number)

    def processes(self):
        """The command line, by our pid, of all that runs there besides the system's own."""
        found = descendants_of(self._init)[1:]  # The first is the `cat` of process 1.
        found += [pid for process in self._processes for pid in descendants_of(process.pid)]
        return {pid: line for pid in found if (line := command_of(pid))} | self.sshd.processes()

    def partition(self):
        """Drops every packet to and from this host, without telling either end."""
        self.run(
            *("nft", "-f", "-"),
            input="""table inet partition {
                chain in { type filter hook input priority 0; iifname eth0 drop; }
                chain out { type filter hook output priority 0; oifname eth0 drop; }
            }\n""",
        )

    def heal(self):
        self.run("nft", "delete", "table", "inet", "partition")

    def kill(self):
        """As a power cut: every process dies, and no connection is told. `folder` stays."""
        if self._unshare.returncode is None:
            _sh(f"ip link delete {self._link}")
            os.kill(self._init, signal.SIGKILL)
            for process in [*self._processes, self._unshare]:
                process.communicate()
            self._processes.clear()
            self.sshd.close()

    def reboot(self):
        self.kill()
        self._boot()
        self.sshd.restart()


class Network:
    """Moves this thread, and all that it starts, into a network namespace until `close`.

    So tests cannot collide, and the machine's own network is untouched. A server that was started
    on loopback before cannot be reached meanwhile. `config` has an alias for each host.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.config = self.folder / "hosts_config"
        self.hosts = []
        self._queue_host = None
        self._outside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        os.unshare(os.CLONE_NEWNET)
        # Left to itself, a bridge changes its hardware address as links come and go.
        _sh(
            "ip link set lo up; ip link add hub up address 02:00:00:00:00:01 type bridge\n"
            f"ip address add {QUEUE_HOST}/24 dev hub"
        )

    def add_host(self, name, **options):
        self.hosts.append(Host(self, name, len(self.hosts) + 2, **options))
        joint_config(self.config, [host.sshd for host in self.hosts])
        self._hand_out_keys()
        return self.hosts[-1]

    def queue_host(self, **options):
        """The sshd by which hosts reach the test's own side. `Host.run` and `start` know it."""
        if not self._queue_host:
            folder = self.folder / "queue_host"
            self._queue_host = Sshd(folder, "head", address=QUEUE_HOST, port=22, **options)
            self._hand_out_keys()
        return self._queue_host

    def _hand_out_keys(self):
        for host in self.hosts if (server := self._queue_host) else []:
            prefix = f"{host.folder}/queue_host_"
            shutil.copy(server.key, prefix + server.key.name)
            shutil.copy(server.known_hosts, prefix + server.known_hosts.name)
            config = server.config.read_text().replace(f"{server.folder}/", prefix)
            Path(f"{prefix}config").write_text(config)

    def close(self):
        try:
            for host in self.hosts:
                host.kill()
            if self._queue_host:
                self._queue_host.close()
        finally:
            os.setns(self._outside, os.CLONE_NEWNET)
            os.close(self._outside)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
