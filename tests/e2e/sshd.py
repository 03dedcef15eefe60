"""A real sshd that lets the current user in. It needs neither root nor pytest.

with Sshd(folder) as server:
    queue.jq("--queue", server.url(queue.path), "list", env=server.env)
    queue.jq("pool", "add", "lab", "--host", server.name, "--ssh-config", server.config, ...)
"""

import contextlib
import ctypes
import os
import pwd
import shlex
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from harness import OWN_LIBTORCH, is_alive, wait_until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
USER = pwd.getpwuid(os.getuid()).pw_name
PR_SET_CHILD_SUBREAPER = 36
prctl = ctypes.CDLL(None).prctl


def make_key(path, kind="ed25519", *options):
    """Makes `path` and `path`.pub, and returns the public key."""
    command = ["ssh-keygen", "-q", "-t", kind, "-C", "", "-N", "", *options, "-f", path]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return Path(f"{path}.pub").read_text().strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def children_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        threads = Path(f"/proc/{pid}/task").iterdir()
        return [int(child) for t in threads for child in (t / "children").read_text().split()]
    return []


def descendants_of(pid):
    return [each for child in children_of(pid) for each in (child, *descendants_of(child))]


def command_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ").strip()
    return ""


def send_signal(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Sshd:
    """Listens from when it is made until `close`, which also ends all that sessions left behind.

    `config` is a file for `ssh -F`, in which `name` is an alias of this server, reached with `key`
    and checked against `known_hosts`. Sessions start in `home`, their HOME, with a plain PATH.

    authorized:  public keys that may log in, besides `key`
    banner:      what the login shell prints before every command
    shell:       the login shell, or a list of words that ends in it
    environment: more variables for sessions
    settings:    more lines for sshd_config, which overrule those here
    launcher:    words before the sshd command, to start it in other namespaces
    """

    def __init__(
        self,
        folder,
        name="server",
        *,
        address="127.0.0.1",
        port=None,
        authorized=(),
        banner="",
        shell="sh",
        environment=None,
        settings=(),
        launcher=(),
    ):
        self.folder = Path(folder)
        self.name = name
        self.address = address
        self.home = self.folder / "home"
        self.key = self.folder / "user_key"
        self.host_key = self.folder / "host_key"
        self.authorized_keys = self.folder / "authorized_keys"
        self.known_hosts = self.folder / "known_hosts"
        self.config = self.folder / "ssh_config"
        self.log = self.folder / "sshd.log"
        # For the commands that are given an ssh:// address.
        self.env = {"JQ_SSH_CONFIG": str(self.config)}
        self._launcher = launcher
        self._process = None

        self.home.mkdir(parents=True, exist_ok=True)
        self.host_public_key = make_key(self.host_key)
        self.authorized_keys.write_text("\n".join([make_key(self.key), *authorized, ""]))
        variables = {"HOME": self.home, **OWN_LIBTORCH, **(environment or {})}
        login = shlex.join([shell] if isinstance(shell, str) else map(str, shell))
        greet = f"printf %b {shlex.quote(banner.encode('unicode_escape').decode())}"
        self._settings = [
            *settings,
            f'HostKey "{self.host_key}"',
            f'AuthorizedKeysFile "{self.authorized_keys}"',
            f'PidFile "{self.folder}/sshd.pid"',
            "SetEnv " + " ".join(f'"{key}={value}"' for key, value in variables.items()),
            f'ForceCommand cd && {greet} && exec {login} -c "$SSH_ORIGINAL_COMMAND"',
            "AuthenticationMethods publickey",
            "MaxStartups 1000",
            "PermitUserRC no",
            "StrictModes no",
        ]
        # Another process may take a free port before sshd does.
        for _ in range(5):
            self.port = port or free_port()
            if self._listen():
                break
        else:
            raise AssertionError(f"sshd did not start: {self.log.read_text()}")
        self._write_client_files()

    def _listen(self):
        assert SSHD, "sshd is missing: install openssh-server"
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        config, pid_file = self.folder / "sshd_config", self.folder / "sshd.pid"
        lines = [f"Port {self.port}", f"ListenAddress {self.address}", *self._settings, ""]
        config.write_text("\n".join(lines))
        pid_file.unlink(missing_ok=True)
        self._process = subprocess.Popen(
            [*self._launcher, SSHD, "-D", "-f", config, "-E", self.log],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            # What a session detaches then stays among the descendants of sshd.
            preexec_fn=lambda: prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),  # noqa: PLW1509
        )
        wait_until(lambda: pid_file.exists() or self._process.poll() is not None, "sshd listens")
        return self._process.poll() is None

    def _write_client_files(self):
        self.known_as = self.address if self.port == 22 else f"[{self.address}]:{self.port}"
        self.known_hosts.write_text(f"{self.known_as} {self.host_public_key}\n")
        self.config.write_text(
            f"Host {self.name}\n"
            f"  HostName {self.address}\n"
            f"  Port {self.port}\n"
            f"  User {USER}\n"
            f'  IdentityFile "{self.key}"\n'
            "  IdentitiesOnly yes\n"
            "  IdentityAgent none\n"
            f'  UserKnownHostsFile "{self.known_hosts}"\n'
            "  GlobalKnownHostsFile /dev/null\n"
            "  KexAlgorithms curve25519-sha256\n"  # The default takes OpenSSH 0.1 s of CPU.
        )

    def url(self, path=""):
        """The address of the queue at an absolute path there."""
        return f"ssh://{self.name}{path}"

    def run(self, line, code=0, **options):
        """Runs a line there, by way of OpenSSH."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = ["ssh", "-F", self.config, "-oBatchMode=yes", self.name, line]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert code is None or done.returncode == code, done
        return done

    def _descendants(self):
        return [pid for pid in descendants_of(self._process.pid) if is_alive(pid)]

    def _sessions(self):
        found = [pid for pid in self._descendants() if command_of(pid).startswith("sshd")]
        return [pid for pid in found if "[listener]" not in command_of(pid)]

    def processes(self):
        """The command line, by pid, of all that sessions have started and that still runs."""
        commands = {pid: command_of(pid) for pid in self._descendants()}
        own = ("sshd", SSHD)  # It has its path for a name until it has set its title.
        return {pid: line for pid, line in commands.items() if not line.startswith(own)}

    def logins(self):
        """How many connections have been let in so far."""
        return self.log.read_text().count("Accepted publickey")

    def cut(self):
        """Breaks every open connection. What they started sees its pipes close."""
        send_signal(self._sessions(), signal.SIGKILL)

    def close(self):
        if self._process.poll() is None:
            self._process.send_signal(signal.SIGSTOP)
            while pids := self._descendants():
                send_signal(pids, signal.SIGKILL)
            self._process.kill()
        self._process.wait()

    def restart(self):
        """Listens again, on the same port, as after a crash of the host."""
        self.close()
        assert self._listen(), f"sshd did not start: {self.log.read_text()}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def joint_config(path, servers):
    """Writes one file for `ssh -F` that has the aliases of all `servers`, and returns its path."""
    path.write_text("".join(server.config.read_text() for server in servers))
    return path
