"""A user who is not root, with an empty home folder, on a host that has never seen jobq."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import DEADLINE, NO_CLOUDS, NO_INDEX, ROOT

HOME = "/home/ada"
NOBODY = "65534"
SYSTEM = ["/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr"]
BWRAP = Path(sys.prefix) / "bin/bwrap"
CACHE = Path(sys.prefix).parent

# ccache runs this for each file that it does not have. A whole build would take half an hour.
FEW_COMPILES = """#!/bin/sh
echo "$*" >>~/compiled
[ "$(wc -l <~/compiled)" -le 5 ] && exec "$@"
echo "the clone does not share the checkout's objects; run './dev build' first" >&2
exit 1
"""

needs_dev = pytest.mark.skipif(
    not (Path(sys.prefix) / ".complete").exists(), reason="needs the environment of ./dev"
)


class Newcomer:
    """Sees the system, read-only, and `home` as /home/ada. All that it starts ends with the script.

    mounts:    more of bubblewrap's options, such as ["--ro-bind", here, there]
    as_caller: keeps the caller's right to write to those mounts, though under another id
    loopback:  reaches this host's loopback; otherwise it has no network
    """

    def __init__(self, home, mounts=(), *, as_caller=False, loopback=False):
        if subprocess.run([BWRAP, "--unshare-user", "--dev-bind", "/", "/", "true"]).returncode:
            pytest.skip("needs user namespaces")
        self.home = home
        self.env = {
            "HOME": HOME,
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            **NO_CLOUDS,
            **NO_INDEX,
        }
        home.mkdir()
        self._launcher = [
            *(BWRAP, "--die-with-parent", "--unshare-pid", "--proc", "/proc", "--dev", "/dev"),
            *([] if loopback else ["--unshare-net"]),
            *(word for folder in SYSTEM for word in ("--ro-bind-try", folder, folder)),
            *("--perms", "1777", "--tmpfs", "/tmp", "--perms", "755", "--dir", "/home"),
            *("--bind", home, HOME, *mounts),
        ]
        if os.geteuid() == 0 and not as_caller:
            os.chown(home, int(NOBODY), int(NOBODY))
            self._launcher += ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
        else:
            self._launcher += ["--unshare-user", "--uid", NOBODY, "--gid", NOBODY]

    def run(self, script, code=0, timeout=DEADLINE):
        """Returns what the script printed, on both streams."""
        done = subprocess.run(
            [*self._launcher, "bash", "-eo", "pipefail", "-c", f"cd\n{script}"],
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
        )
        assert done.returncode == code, done.stdout
        return done.stdout


def git(*words):
    return subprocess.run(["git", *words], cwd=ROOT, capture_output=True, text=True)


def newcomer_with_repository(folder, **options):
    """Sees the repository as /srv/jobq.git, and shares the cache of ./dev."""
    changes = git("status", "--porcelain")
    if changes.returncode or changes.stdout:
        pytest.skip("needs a git checkout in which all is committed")
    assert git("clone", "--bare", ROOT, folder / "jobq.git").returncode == 0
    mounts = ["--ro-bind", folder / "jobq.git", "/srv/jobq.git", "--bind", CACHE, CACHE]
    # The installer's cache holds the packages' licences.
    records = [json.loads(file.read_text()) for file in Path(sys.prefix).glob("conda-meta/*.json")]
    for packages in {Path(record["extracted_package_dir"]).parent for record in records}:
        mounts += ["--ro-bind", packages, packages]
    newcomer = Newcomer(folder / "home", mounts, as_caller=True, **options)
    (newcomer.home / "few-compiles").write_text(FEW_COMPILES)
    (newcomer.home / "few-compiles").chmod(0o755)
    newcomer.env |= {"JOBQ_CACHE": str(CACHE), "CCACHE_PREFIX": f"{HOME}/few-compiles"}
    return newcomer
