"""An epoch of three models that have no kernels of their own, under the default optimiser."""

import json
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from ..bench import Bench, Lines
from ..queues import SLOTS
from ..shell import require
from ..table import PER_SECOND, Goal, Line
from ..training import job, result_of, trains, unpack

MEAN = "Their geometric mean"
PEER = (sys.executable, "-m", "bench.models_peer")
MODELS = {"resnet18": "`resnet18`", "fedavg-cnn": "`fedavg-cnn`", "script": "A TorchScript CNN"}
BATCH = 64


@trains("Three models, batch 64, float32: images")
def measure(bench: Bench, data: Path) -> Lines:
    steps = bench.size(72, 6)
    part = unpack(data, bench.folder(), steps * BATCH)
    script = bench.folder() / "model.pt"
    shell = bench.shell()
    paths = [str(Path(__file__).parents[2]), shell.environment.get("PYTHONPATH", "")]
    shell.environment |= {
        "PYTHONPATH": ":".join(filter(None, paths)),
        "OMP_NUM_THREADS": str(SLOTS),
        "TORCHINDUCTOR_CACHE_DIR": str(bench.folder()),
    }
    shell.run(*PEER, "script", script)
    peers = {"eager": ("eager PyTorch", Goal(1.4, 2))}
    if bench.with_compile:
        peers["compiled"] = "`torch.compile`", Goal(None, 1)

    def speed_in(result: dict[str, float]) -> float:
        require(bench.quick or result["accuracy"] > 0.5, f"it has learnt too little: {result}")
        return result["samples_per_second"]

    def jobq(model: str) -> float:
        queue = bench.queue()
        setting = {"model": script if model == "script" else model, "batch_size": BATCH}
        task = queue.enqueue("--cpus", SLOTS, *job("train", data=part, validation=0, **setting))
        queue.drain()
        result = result_of(queue, task)
        require(result["steps"] == steps, f"it should have taken {steps} steps: {result}")
        return speed_in(result)

    def pytorch(way: str, model: str) -> float:
        return speed_in(json.loads(shell.run(*PEER, way, model, part)))

    figures = []  # By model, side and round.
    for model, title in MODELS.items():
        ways = partial(jobq, model), *(partial(pytorch, way, model) for way in peers)
        ours, *others = bench.alternate(*ways, rounds=3)
        figures.append([ours, *others])
        for (peer, _), theirs in zip(peers.values(), others, strict=True):
            yield Line(f"{title}, batch 64, float32: images", PER_SECOND, ours, peer, theirs)

    ours, *others = (
        [geometric_mean(turn) for turn in zip(*side, strict=True)]
        for side in zip(*figures, strict=True)
    )
    for (peer, goal), theirs in zip(peers.values(), others, strict=True):
        yield Line(MEAN, PER_SECOND, ours, peer, theirs, goal)
