"""Runs other programs."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

from tools.install.errors import InstallError


def output_of(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise InstallError(f"{Path(command[0]).name} failed: {done.stderr.strip()}")
    return done.stdout


def ask(tree: Path, program: str, *words: str) -> str:
    """What one of the tree's programs prints when none of the builder's settings reach it."""
    return output_of(tree / "bin" / program, *words, env={"HOME": "/nonexistent"})


def version_of(tree: Path) -> str:
    return str(json.loads(ask(tree, "jobq", "version", "--json"))["version"])
