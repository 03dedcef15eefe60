"""Times a task whose environment an SSH host has built, beside one that runs in the user's folder.

./dev bench uv-start
"""

import os
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "e2e"))

from ssh_workers import add_pool, bench, run_pool
from test_upload import write
from torch_index import Index, write_wheel
from uv_projects import PACKAGED, UV, pyproject

ROUNDS = 7
# Together they have as many files as PyTorch and its dependencies.
PACKAGES = [f"package{number}" for number in range(40)]
FILES_OF_EACH = 500


def seconds_to_run(queue, version, *options):
    """From the enqueue until the end is known. The code has changed since the last task."""
    project = queue.folder / "project"
    write(project, {"src/app/__init__.py": f"import package0; print({version})"})
    began = time.monotonic()
    done = queue.jq("run", *options, "--", "uv", "run", "python", "-c", "import app", cwd=project)
    assert done.stdout.splitlines()[-1] == str(version), done
    return time.monotonic() - began


def main(queue, server):
    for package in PACKAGES:
        names = ["__init__", *(f"module{number}" for number in range(FILES_OF_EACH))]
        files = {f"{package}/{name}.py": "" for name in names}
        write_wheel(queue.folder / "index", "1", files, package)
    files = {"pyproject.toml": pyproject("app", PACKAGES, PACKAGED), "src/app/__init__.py": ""}
    write(queue.folder / "project", {**files, ".python-version": sys.executable})
    with Index(queue.folder / "index") as index:
        queue.env |= {"UV_DEFAULT_INDEX": index.url, "UV_CACHE_DIR": str(queue.folder / "cache")}
        queue.env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python misses two edits in one second.
        queue.run(UV, "sync", cwd=queue.folder / "project")
        add_pool(queue, server, 1, "--setup", f"export UV_DEFAULT_INDEX={index.url}")
        run_pool(queue)
        queue.worker("--pool", "here")
        first = seconds_to_run(queue, 0, "--upload", ".")
    os.sync()
    there, here = [], []
    for version in range(1, ROUNDS + 1):
        there.append(seconds_to_run(queue, version, "--upload", "."))
        here.append(seconds_to_run(queue, version, "--pool", "here"))
    later, local = statistics.median(there), statistics.median(here)
    print(f"the host's first task: {first:.2f} s")
    print(f"a later one: {later:.3f} s; a local one: {local:.3f} s; {later - local:.3f} s more")


if __name__ == "__main__":
    with bench() as (queue, server):
        main(queue, server)
