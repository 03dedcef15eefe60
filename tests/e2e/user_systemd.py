"""A real `systemd --user`, in mount and cgroup namespaces of its own."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import wait_until

MANAGER = "/lib/systemd/systemd"

START = f"""
    echo 0 > "$1/cgroup.procs"
    exec unshare --mount --cgroup sh -ec '
        mount -t tmpfs tmpfs /run
        mkdir -p /run/systemd/system
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        exec {MANAGER} --user --unit=basic.target'"""


def cgroup_to_nest_in():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    tops = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    if not (tops and os.geteuid() == 0 and os.access(tops[0], os.W_OK) and Path(MANAGER).exists()):
        pytest.skip("needs root, systemd and a writable cgroup v2 mount")
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    return Path(tops[0] + own)


# The host's own logind and process 1 are not the tests' to ask or to change.
LOGINCTL = """#!/bin/sh
echo "$*" >> "$HOME/loginctl-calls"
[ -z "$REFUSE_LINGER" ]"""
SYSTEMCTL = """#!/bin/sh
[ "$1" != --system ] || exec echo "${{USER_MANAGER_TIMEOUT-2min}}"
exec {} "$@"
"""


class UserSystemd:
    def __init__(self, queue):
        self.queue = queue
        self.cgroup = Path(tempfile.mkdtemp(prefix="jobq-test-", dir=cgroup_to_nest_in()))
        # Not in the test's folder, whose path may be too long for a socket.
        self.runtime = Path(tempfile.mkdtemp(prefix="jobq-test-"))
        self.units = Path(queue.env["XDG_CONFIG_HOME"]) / "systemd/user"
        queue.env |= {"XDG_RUNTIME_DIR": str(self.runtime), "HOME": str(queue.folder)}
        queue.env.pop("DBUS_SESSION_BUS_ADDRESS", None)
        (self.runtime / "bin").mkdir()
        stand_ins = {"loginctl": LOGINCTL, "systemctl": SYSTEMCTL.format(shutil.which("systemctl"))}
        for name, script in stand_ins.items():
            (self.runtime / "bin" / name).write_text(script)
            (self.runtime / "bin" / name).chmod(0o755)
        queue.env["PATH"] = f"{self.runtime}/bin:{queue.env['PATH']}"
        # As on a real host, the manager has none of the variables of the user's shell.
        plain = [f"{name}={queue.env[name]}" for name in ("XDG_RUNTIME_DIR", "XDG_CONFIG_HOME")]
        plain += [f"HOME={queue.folder}", f"PATH={os.environ['PATH']}"]
        self.manager = queue.start("env", "-i", *plain, "sh", "-ec", START, "sh", self.cgroup)

    def await_ready(self):
        def answers():
            assert self.manager.poll() is None, "systemd did not start"
            return (self.runtime / "systemd/private").exists()

        wait_until(answers, "systemd listens")

    def control(self, *args, **options):
        return self.queue.run("systemctl", "--user", *args, **options).stdout.strip()

    def show(self, name, unit="jq-worker"):
        return self.control("show", "--value", "--property", name, unit)

    def amend(self, settings):
        """As `systemctl edit jq-worker` would."""
        folder = self.units / "jq-worker.service.d"
        folder.mkdir(parents=True)
        (folder / "override.conf").write_text(f"[Service]\n{settings}\n")

    def close(self):
        (self.cgroup / "cgroup.kill").write_text("1")
        events = self.cgroup / "cgroup.events"
        wait_until(lambda: "populated 0" in events.read_text(), "systemd's processes are gone")
        for folder, _, _ in os.walk(self.cgroup, topdown=False):
            Path(folder).rmdir()
        shutil.rmtree(self.runtime)
