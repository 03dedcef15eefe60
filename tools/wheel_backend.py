"""Lets pip and uv install from a checkout: it has `./dev dist` build the wheel (PEP 517)."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


class UnsupportedOperation(Exception):  # noqa: N818 - PEP 517 names it.
    pass


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    # pip isolates a build by a sitecustomize.py there, which ./dev's own Python must not load.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([ROOT / "dev", "dist", folder], env=env, check=True)
        (wheel,) = Path(folder).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation(
        "jobq has no source package; build a wheel, or use its git repository"
    )
