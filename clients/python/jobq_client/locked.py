"""Describes the environment of a project that has a uv.lock, for hosts that lack ours."""

from __future__ import annotations

import importlib.metadata
import os
import re
import sys
from pathlib import Path

_OPTION_OF_TABLE = {"optional-dependencies": "--extra", "dev-dependencies": "--group"}


def uv_options(start: str, top: str) -> list[str]:
    """What `uv run` needs, in a copy of `top`, for code that lies in `start`. Empty if no lock."""
    folders = [Path(start), *Path(start).parents]
    if Path(top) not in folders:
        folders = [Path(top)]
    folders = folders[: folders.index(Path(top)) + 1]
    project = next((each for each in folders if (each / "pyproject.toml").is_file()), None)
    root = next((each for each in folders if (each / "uv.lock").is_file()), None)
    if project is None or root is None:
        return []
    return [
        f"--project={os.path.relpath(project, top)}",
        f"--python={sys.implementation.name}@{sys.version_info[0]}.{sys.version_info[1]}",
        *_installed_choices((root / "uv.lock").read_text("utf-8"), os.path.relpath(project, root)),
    ]


def _installed_choices(lock: str, member: str) -> list[str]:
    """The extras and groups that this process has. Python reads TOML only from 3.11 on."""
    source = re.compile(rf'(?m)^source = {{ (editable|virtual) = "{re.escape(member)}" }}')
    package = next(filter(source.search, lock.split("\n[[package]]\n")), "")
    return [
        f"{_OPTION_OF_TABLE[table]}={name}"
        for table, body in re.findall(r"(?ms)^\[package\.([\w-]+)\]\n(.*?)(?=^\[|\Z)", package)
        if table in _OPTION_OF_TABLE
        for name, entries in re.findall(r"(?ms)^([\w-]+) = \[\n(.*?)^\]", body)
        if _are_installed(entries.splitlines())
    ]


def _are_installed(entries: list[str]) -> bool:
    """One with a marker may be meant for another platform."""
    missing = [entry for entry in entries if not _is_installed(entry)]
    return missing != entries and all("marker = " in entry for entry in missing)


def _is_installed(entry: str) -> bool:
    """A version is given where the lock has several, as for PyTorch with and without CUDA."""
    fields = dict(re.findall(r'(\w+) = "([^"]*)"', entry))
    try:
        version = importlib.metadata.version(fields["name"])
    except (KeyError, importlib.metadata.PackageNotFoundError):
        return False
    return bool(fields.get("version", version) == version)
