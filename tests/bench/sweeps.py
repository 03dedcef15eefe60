"""What the rows about sweeps share: `jq sweep`, `jq-sweep` without a queue, and Optuna."""

import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .bench import Bench
from .curves import Problem
from .queues import Queue
from .shell import Shell

OPTUNA = "Optuna"


def start_sweep(queue: Queue, space: Mapping[str, str], *words: object) -> int:
    ranges = (f"--space={name}={values}" for name, values in space.items())
    return int(queue.run("jq", "sweep", *ranges, *words))


def space_of(problem: Problem) -> dict[str, str]:
    return {name: f"uniform{bounds}" for name, bounds in problem.ranges().items()}


def run_peer(bench: Bench, module: str, *words: object) -> Any:
    """In a process of its own, so that its imports do not swell this one."""
    shell = bench.shell()
    paths = [str(Path(__file__).parents[1]), shell.environment.get("PYTHONPATH", "")]
    shell.environment |= {"PYTHONPATH": ":".join(filter(None, paths)), "OMP_NUM_THREADS": "1"}
    return json.loads(shell.run(sys.executable, "-m", f"bench.{module}", *words))


class DrivenSweep:
    """A Searcher that plays the queue's part for the real `jq-sweep`."""

    def __init__(self, shell: Shell, problem: Problem, seed: int, rungs: Sequence[int]) -> None:
        self.shell = shell
        self.inputs, self.events = shell.folder / "inputs.json", shell.folder / "events"
        self.children: list[dict[str, Any]] = []
        self.arrivals = itertools.count()
        self.seconds = 0.0  # Of the latest run of the program.
        params = {
            "goal": "loss:min",
            "space": space_of(problem),
            "trial": {"command": ["train"]},
            "trials": 10_000,
            "parallel": 1,
            "rungs": rungs,
            "seed": seed,
        }
        shell.environment |= {
            "JQ_TASK": "1",
            "JQ_PARAMS": json.dumps(params),
            "JQ_INPUTS": str(self.inputs),
            "JQ_EVENTS": str(self.events),
        }

    def add(self, params: Mapping[str, float]) -> None:
        """With all the members that a worker writes."""
        self.children.append(
            {
                "id": len(self.children) + 2,
                **dict.fromkeys(["job", "result", "error", "output", "checkpoint", "last_value"]),
                **dict.fromkeys(["rented", "stopping", "has_checkpoint"], False),
                **dict.fromkeys(["started_at", "finished_at"], 1_800_000_000.125),
                "name": "train",
                "kind": "child",
                "state": "running",
                "params": params,
                "milestones": [],
            }
        )

    def wake(self) -> dict[str, Any]:
        self.inputs.write_text(json.dumps(self.children, separators=(",", ":")))
        self.events.unlink(missing_ok=True)
        self.seconds = self.shell.time("jq-sweep", "run").seconds
        lines = self.events.read_text().splitlines()
        return {name: value for line in lines for name, value in json.loads(line).items()}

    def begin(self) -> list[float]:
        [entry] = self.wake()["spawn"]
        self.add(entry["params"])
        return list(entry["params"].values())

    def passes(self, epoch: int, loss: float) -> bool:
        child = self.children[-1]
        child["milestones"].append({"value": loss, "order": next(self.arrivals)})
        child["last_value"] = loss
        for stop in self.wake().get("stop", []):
            child.update(state="skipped", error=stop["reason"])
        return bool(child["state"] == "running")

    def finish(self, loss: float) -> None:
        self.children[-1].update(state="succeeded", last_value=loss)
