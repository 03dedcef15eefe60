"""Runs jq-job as a worker would, through the task protocol's variables."""

import itertools
import json
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest
from harness import BIN, DEADLINE, OWN_LIBTORCH

needs_jq_job = pytest.mark.skipif(not (BIN / "jq-job").exists(), reason="built without LibTorch")

DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
needs_fashion_mnist = pytest.mark.skipif(
    not DEBIAN_FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist"
)

_ids = itertools.count(1)


class Task:
    """One task. Each run is an attempt, which resumes from the last checkpoint."""

    def __init__(self, folder, job="train", *, after=(), start=None, env=None, **params):
        self.id = next(_ids)
        self.job = job
        self.params = params
        self.start = start
        self.folder = folder / f"task-{self.id}"
        self.output = self.folder / "output"
        self.output.mkdir(parents=True)
        (self.folder / "events").touch()
        inputs = [{"id": task.id, "checkpoint": task.checkpoint} for task in after]
        (self.folder / "inputs").write_text(json.dumps(inputs, default=str))
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("JQ_", "CUDA_"))},
            **OWN_LIBTORCH,
            "JQ_TASK": str(self.id),
            "JQ_EVENTS": self.folder / "events",
            "JQ_INPUTS": self.folder / "inputs",
            "JQ_OUTPUT": self.output,
            "JQ_STAGING": self.folder / "staging",
            "CUDA_VISIBLE_DEVICES": "",
            "OMP_NUM_THREADS": "1",
            "XDG_CACHE_HOME": folder / "cache",
            **(env or {}),
        }

    def popen(self, checkpoint=None, **options):
        env = {**self.env, "JQ_PARAMS": json.dumps(self.params, default=str)}
        if checkpoint := checkpoint or self.checkpoint or self.start:
            env["JQ_CHECKPOINT"] = checkpoint
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([BIN / "jq-job", self.job], env=env, **pipes, **options)

    def run(self, checkpoint=None, code=0, deadline=DEADLINE, **options):
        with self.popen(checkpoint, text=True, **options) as process:
            try:
                self.stdout, self.stderr = process.communicate(timeout=deadline)
            finally:
                process.kill()
        assert process.returncode == code, self.stdout + self.stderr
        return self

    def error(self, code=1, **options):
        """Runs it to a failure, and returns the one line that it leaves on stderr."""
        (line,) = self.run(code=code, **options).stderr.splitlines()
        assert line.startswith("jq-job: error: ")
        assert self.result is None
        return line

    def events(self, kind):
        events = map(json.loads, (self.folder / "events").read_text().splitlines())
        return [event for event in events if next(iter(event)) == kind]

    def series(self, name):
        """Every (step, value) that was reported, in order."""
        reports = self.events("metrics")
        return [(e["step"], e["metrics"][name]) for e in reports if name in e["metrics"]]

    @property
    def result(self):
        return next((event["result"] for event in reversed(self.events("result"))), None)

    @property
    def checkpoint(self):
        return next((Path(e["checkpoint"]) for e in reversed(self.events("checkpoint"))), None)

    @property
    def weights(self):
        return self.checkpoint / "model.pt"


def idx(shape, data):
    return struct.pack(f">HBB{len(shape)}I", 0, 0x08, len(shape), *shape) + bytes(data)


def write_images(folder, train=40, test=10, side=28):
    """An IDX folder of noise in ten classes."""
    folder.mkdir(exist_ok=True)
    noise = random.Random(0)
    for part, count in (("train", train), ("t10k", test)):
        pixels = noise.randbytes(count * side * side)
        (folder / f"{part}-images-idx3-ubyte").write_bytes(idx((count, side, side), pixels))
        labels = [i % 10 for i in range(count)]
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(idx((count,), labels))
    return folder


def write_csv(path, rows, delimiter=","):
    path.write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    return path
