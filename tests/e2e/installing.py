"""Runs the installer on the build under test."""

import subprocess
import sys
from pathlib import Path

from harness import BIN, ROOT


def installer(*words, code=0):
    """What ./dev runs after the build. The umask is that of a careful builder."""
    command = [sys.executable, "-m", "tools.install", "--build", BIN.parent, *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, umask=0o077)
    assert done.returncode == code, done.stderr
    return done


def make_packages(folder, *options):
    """The wheel and the tarball."""
    packages = [Path(line) for line in installer("dist", folder, *options).stdout.splitlines()]
    for package in packages:
        package.chmod(0o644)
    return packages
