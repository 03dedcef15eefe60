"""A rented machine: its own processes and files, around this host's /usr and loopback."""

import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BIN
from sshd import SSHD

needs_containers = pytest.mark.skipif(
    os.geteuid() != 0 or not SSHD or not shutil.which("curl"), reason="needs root, sshd and curl"
)

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl"]
DEVICES = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"]
PATH = "/opt/image/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# It ends, and all in it, when its stdin closes: also if the tests are killed.
INIT = '"$@" </dev/null & cat >/dev/null'


def hold_port():
    """Nothing else is given this port. It refuses connections until sshd listens on it too."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Container:
    """`root` is its disk. It sees neither the queue nor the user's home folder."""

    def __init__(self, folder):
        self.root = folder / "disk"
        self.log = folder / "container.log"
        self.port = None
        self._holder = None
        self._process = None

    def path(self, inside):
        return self.root / str(inside).lstrip("/")

    def write(self, inside, text, mode=0o644):
        path = self.path(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def start(self, command, env, *, gpus=(), installed=(), volumes=None, settings=""):
        """`installed` are paths of this host that it can read; `volumes` maps paths to folders."""
        self._holder = hold_port()
        self.port = self._holder.getsockname()[1]
        self._lay_out_image(gpus, settings)
        mounts = [(path, path, "ro") for path in [*SYSTEM, *installed] if os.path.exists(path)]
        mounts += [(device, device, "rw") for device in DEVICES]
        mounts += [(folder, path, "rw") for path, folder in (volumes or {}).items()]
        lines = []
        for source, inside, mode in mounts:
            target = self.path(inside)
            if source in SYSTEM and Path(source).is_symlink():
                target.unlink(missing_ok=True)
                target.symlink_to(Path(source).readlink())
                continue
            if Path(source).is_dir():
                target.mkdir(parents=True, exist_ok=True)
            else:
                self.write(inside, "")
            lines.append(shlex.join(["mount", "-no", f"bind,{mode}", str(source), str(target)]))
        lines += [shlex.join(["mount", "-nt", "proc", "proc", str(self.path("/proc"))])]
        lines += [f"hostname box-{self.port}", 'exec chroot "$@"']
        # A login gets none of these, as in a real container.
        image = {"PATH": PATH, "LD_LIBRARY_PATH": "/opt/driver", "NVML_STAND_IN": "/opt/gpus"}
        unshare = ["unshare", "--mount", "--pid", "--uts", "--fork", "--kill-child"]
        init = [self.root, "sh", "-c", INIT, "init", *command]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                [*unshare, "sh", "-ec", "\n".join(lines), "sh", *init],
                env=image | env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _lay_out_image(self, gpus, settings):
        for folder in ("/root", "/tmp", "/proc", "/dev/shm", "/opt/driver", "/run/sshd"):
            self.path(folder).mkdir(parents=True, exist_ok=True)
        self.path("/run/sshd.pid").unlink(missing_ok=True)
        self.write(
            "/etc/passwd", "root:*:0:0::/root:/bin/bash\nsshd:*:100:100::/run/sshd:/bin/false\n"
        )
        self.write("/etc/group", "root:x:0:\n")
        self.write("/etc/hosts", "127.0.0.1 localhost\n")
        self.write(
            "/etc/ssh/sshd_config",
            f"ListenAddress 127.0.0.1:{self.port}\nLogLevel VERBOSE\n{settings}\n"
            "KexAlgorithms curve25519-sha256\n",  # The default takes OpenSSH 0.1 s of CPU.
        )
        if not self.path("/dev/fd").is_symlink():
            self.path("/dev/fd").symlink_to("/proc/self/fd")
        self.write("/opt/gpus", "".join(f"gpu 24000 {name}\n" for name in gpus))
        for library in (BIN.parent / "tests/nvml").glob("*.so*"):
            shutil.copy(library, self.path("/opt/driver"))
        # The real ones would reach beyond loopback.
        for program in ("apt-get", "runpodctl"):
            script = f'#!/bin/sh\necho "$@" >>/tmp/{program}.calls\nexit 1\n'
            self.write(f"/opt/image/bin/{program}", script, 0o755)

    @property
    def pid(self):
        return self._process.pid

    def worker_state(self):
        (file,) = self.path("/root/.local/state/jobq/machines").glob("*/state")
        return file.read_text().strip()

    def listens(self):
        return self._process is not None and self.path("/run/sshd.pid").exists()

    def stop(self):
        """As a power cut would. The disk stays."""
        if self._process:
            self._process.stdin.close()
            self._process.wait()
            self._holder.close()
            self._process = None

    def erase(self):
        self.stop()
        if self.root.exists():
            shutil.rmtree(self.root)
