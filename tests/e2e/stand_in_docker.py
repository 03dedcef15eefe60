"""Enough of Docker for tasks and steps. As with the real one, a daemon runs the containers, so they
outlive the command that asked for them. The image is the host's /usr. As a script, this is the
command."""

import argparse
import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

IMAGES_VARIABLES = {"PATH": "/usr/bin:/bin", "PYTHONPATH": "/images/own"}


def read_run(words):
    parser = argparse.ArgumentParser()
    for option in ("init", "interactive", "tty"):
        parser.add_argument(f"--{option}", action="store_true")
    for option in ("name", "network", "entrypoint", "gpus", "workdir", "user"):
        parser.add_argument(f"--{option}")
    for option in ("ipc", "pid", "shm-size", "memory", "memory-swap"):
        parser.add_argument(f"--{option}")
    for option in ("env", "mount", "group-add"):
        parser.add_argument(f"--{option}", action="append", default=[])
    parser.add_argument("image")
    parser.add_argument("args", nargs=argparse.REMAINDER)
    return parser.parse_args(words)


class Daemon:
    def __init__(self, folder, bwrap):
        self.folder, self.bwrap = folder, bwrap
        self.runs, self.processes = [], {}
        self.closing = threading.Event()
        self.program = folder / "bin/docker"
        self.program.parent.mkdir(parents=True)
        command = f"{sys.executable} {__file__} {bwrap} {folder}"
        self.program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self.program.chmod(0o755)
        self.thread = threading.Thread(target=self._serve)
        self.thread.start()

    def containers(self):
        return list(self.folder.glob("*/request"))

    def close(self):
        self.closing.set()
        self.thread.join()
        for process in self.processes.values():
            process.kill()
            process.wait()

    def _serve(self):
        while not self.closing.wait(0.01):
            for request in self.containers():
                if request.parent not in self.processes:
                    self._start(request.parent, read_run(json.loads(request.read_text())))
            for folder, process in self.processes.items():
                if not (folder / "request").exists():
                    process.kill()
                elif process.poll() is not None and not (folder / "code").is_symlink():
                    (folder / "code").symlink_to(str(process.returncode))

    def _start(self, folder, run):
        self.runs.append(run)
        with (folder / "log").open("w") as log:
            self.processes[folder] = start(self.bwrap, folder, run, subprocess.DEVNULL, log)


def start(bwrap, folder, run, stdin=None, output=None):
    (folder / "root/tmp").mkdir(parents=True)
    words = [bwrap, "--die-with-parent", "--bind", folder / "root", "/", "--dev", "/dev"]
    if not run.init and run.pid != "host":
        words += ["--unshare-pid", "--as-pid-1", "--proc", "/proc"]
    for path in ("/usr", "/bin", "/lib", "/lib64"):
        words += ["--ro-bind-try", path, path]
    for mount in csv.reader(run.mount):
        fields = dict(field.partition("=")[::2] for field in mount)
        words += ["--ro-bind" if "readonly" in fields else "--bind"]
        words += [fields["source"], fields["destination"]]
    words += ["--chdir", run.workdir or "/", run.entrypoint, *run.args]
    env = IMAGES_VARIABLES | dict(pair.split("=", 1) for pair in run.env)
    process = subprocess.Popen(words, env=env, stdin=stdin, stdout=output, stderr=output)
    (folder / "pid").write_text(str(process.pid))
    return process


def main(bwrap, state, verb, *words):
    if verb == "run":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # As if its container ignored that.
        folder = Path(state, read_run(words).name)
        folder.mkdir()
        if read_run(words).tty:
            sys.exit(start(bwrap, folder, read_run(words)).wait())
        (folder / "aside").write_text(json.dumps(words))
        (folder / "aside").rename(folder / "request")
        while not (folder / "code").is_symlink():
            time.sleep(0.01)
        print((folder / "log").read_text(), end="")
        sys.exit(int(os.readlink(folder / "code")))
    elif verb == "info":
        print(json.dumps({"SecurityOptions": os.environ.get("DOCKER_SECURITY", "").split()}))
    elif verb == "kill":
        assert words[:2] == ("--signal", "TERM")
        outside = Path(state, words[2], "pid").read_text()
        os.kill(int(Path(f"/proc/{outside}/task/{outside}/children").read_text()), signal.SIGTERM)
    elif verb == "cp":
        name, path = words[0].split(":", 1)
        source = Path(state, name, f"root{path}")
        if not source.exists():
            sys.exit(f"Could not find the file {path} in container {name}")
        if source.is_fifo():
            sys.exit("write error")
        (shutil.copytree if source.is_dir() else shutil.copy)(source, words[1])
    else:
        assert (verb, words[0]) == ("rm", "--force")
        Path(state, words[1], "request").unlink(missing_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
