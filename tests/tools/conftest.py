"""A small checkout with the real ./dev in it, and a cache of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLING = [
    ".clang-format",
    ".clang-tidy",
    ".gitignore",
    ".shellcheckrc",
    "biome.json",
    "dev",
    "jobs/training/libtorch.sh",
    "packages.txt",
    "pyproject.toml",
    "tests/requirements.txt",
]


class Checkout:
    def __init__(self, root, cache):
        self.root = root
        self.cache = cache
        self.env = {**os.environ, "JOBQ_CACHE": str(cache), "CI": "", "UV_OFFLINE": "1"}
        shutil.copytree(ROOT / "tools", root / "tools")
        for name in TOOLING:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, root / name)
        subprocess.run(["git", "init", "--quiet", root], check=True)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def project(self, commands):
        self.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.25)\nproject(small CXX)\nenable_testing()\n"
            "set(CMAKE_EXPORT_COMPILE_COMMANDS ON)\ninclude_directories(.)\n" + commands,
        )

    def start(self, *command, **env):
        return subprocess.Popen(
            command,
            cwd=self.root,
            env={**self.env, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *command, status=0, **env):
        process = self.start(*command, **env)
        output, _ = process.communicate(timeout=300)
        assert process.returncode == status, output
        return output

    def dev(self, *arguments, **options):
        return self.run("./dev", *arguments, **options)

    def moved_to(self, root):
        self.root = self.root.rename(root)


@pytest.fixture
def bare_checkout(tmp_path):
    """Nothing has been fetched yet."""
    return Checkout(tmp_path / "my checkout", tmp_path / "cache")


@pytest.fixture
def checkout(bare_checkout):
    """Borrows the environment that runs these tests, so that nothing is fetched."""
    environment = Path(sys.prefix)
    if not (environment / ".complete").exists():
        pytest.skip("needs the environment of ./dev")
    bare_checkout.cache.mkdir()
    for marker in environment.parent.glob("*/.complete"):
        (bare_checkout.cache / marker.parent.name).symlink_to(marker.parent)
    (bare_checkout.cache / "libtorch").symlink_to(environment.parent / "libtorch")
    return bare_checkout
