"""Reads the manual's commands, and types them as a reader would."""

import contextlib
import os
import re
import shutil
import signal

from harness import DEADLINE, ROOT

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]

TRAIN_PY = "import jobq\njobq.checkpoint_values({}, 1)\njobq.result({'accuracy': 0.9, 'lr': 0.1})\n"


def blocks(page, language="sh"):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (ROOT / page).read_text())


def commands(page, *, only=None, without=(), swap=None):
    """A page's shell blocks, as one script.

    only:    the indexes of the blocks, if not all
    without: the starts of commands to leave out
    swap:    what to write in place of the reader's own hosts and sizes
    """
    chosen = [blocks(page)[index] for index in only] if only else blocks(page)
    lines = "".join(chosen).replace("\\\n", "").splitlines(keepends=True)
    for start in without:
        assert any(line.startswith(start) for line in lines), f"{page} no longer has {start!r}"
    script = "".join(line for line in lines if not line.startswith(tuple(without)))
    for old, new in (swap or {}).items():
        assert old in script, f"{page} no longer has {old!r}"
        script = script.replace(old, str(new))
    return script


class Reader:
    """Uses the default queue of a new home folder, which holds a project with a train.py."""

    def __init__(self, queue):
        self.queue = queue
        self.project = queue.folder / "project"
        self._shells = []
        queue.path = queue.folder / ".local/state/jobq/queue.db"
        for name in ("JQ_QUEUE", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
            queue.env.pop(name, None)
        queue.env["HOME"] = str(queue.folder)
        shutil.copytree(ROOT / "examples", self.project / "examples")
        self.write("train.py", TRAIN_PY)

    def write(self, name, text):
        path = self.project / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def provide(self, program, script):
        self.write(f"../programs/{program}", f"#!/bin/sh\n{script}\n")
        self.queue.env["PATH"] = f"{self.queue.folder / 'programs'}:{self.queue.env['PATH']}"

    def follow(self, page, **changes):
        """Returns what the commands printed. One that ends in & goes on until the test ends."""
        script = f"cd project\n{commands(page, **changes)}"
        # Not pipes, which a command in the background would keep open.
        printed = self.queue.folder / "printed"
        with printed.open("w") as output:
            shell = self.queue.start(
                "bash", "-exo", "pipefail", "-c", script, stdout=output, start_new_session=True
            )
        self._shells.append(shell)
        assert shell.wait(3 * DEADLINE) == 0
        return printed.read_text()

    def await_success(self):
        """Returns the tasks that the reader added, once all have succeeded."""
        waited = self.queue.jq("wait", "--all", code=None)
        tasks = self.queue.sql("select * from tasks where parent is null order by id")
        assert waited.returncode == 0, [(task["state"], task["error"]) for task in tasks]
        return tasks

    def close(self):
        for shell in self._shells:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
