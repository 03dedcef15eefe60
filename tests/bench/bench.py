"""What every row is given: its settings, new queues, and the taking of turns."""

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .queues import Queue, Spooler
from .shell import Shell
from .table import Goal, Line, Unit, Unmeasured

type Lines = Iterator[Line | Unmeasured]

_NOT_INHERITED = ("JQ_", "TS_", "OMP_", "MKL_", "CUDA_", "VAST_", "RUNPOD_")


@dataclass(frozen=True)
class Bench:
    programs: Path
    scratch: Path  # Removed when the row has ended.
    quick: bool = False
    rounds: int | None = None
    tasks: int | None = None
    with_compile: bool = False

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def many_tasks(self) -> int:
        return self.tasks or self.size(1_000_000, 20_000)

    def environment(self) -> dict[str, str]:
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)
        }
        return {
            **inherited,
            "PATH": f"{self.programs}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(self.scratch / "cache"),
            "XDG_CONFIG_HOME": str(self.scratch / "config"),
            "GIT_CEILING_DIRECTORIES": str(self.scratch),
        }

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="", dir=self.scratch))

    def shell(self) -> Shell:
        return Shell(self.folder(), self.environment())

    def queue(self) -> Queue:
        return Queue(self.folder(), self.environment())

    def queue_for_python(self) -> Queue:
        """Its scripts can import the client that belongs to the programs."""
        queue = self.queue()
        client = self.programs.parent / "share/jobq/python"
        queue.environment["PYTHONPATH"] = f"{client}:{os.environ.get('PYTHONPATH', '')}".rstrip(":")
        return queue

    def spooler(self) -> Spooler:
        return Spooler(self.folder(), self.environment())

    def alternate[Figure](self, *ways: Callable[[], Figure], rounds: int = 7) -> list[list[Figure]]:
        """Each way's figure in each round. The order turns round, so that drift favours none."""
        figures: list[list[Figure]] = [[] for _ in ways]
        turns = list(zip(ways, figures, strict=True))
        for _ in range(self.rounds or self.size(rounds, min(rounds, 3))):
            for way, taken in turns:
                os.sync()  # Or this turn's first sync would pay for the last turn's writes.
                taken.append(way())
            turns.reverse()
        return figures

    def beside_spooler(
        self,
        ours: dict[str, Callable[[], float]],
        theirs: Callable[[], float],
        unit: Unit,
        goal: Goal | None,
    ) -> Lines:
        """A line for each of `ours`, which are keyed by their work."""
        if Spooler.installed():
            *figures, peers = self.alternate(*ours.values(), theirs)
            peer = Spooler.name
        else:
            figures, peers = self.alternate(*ours.values()), []
            peer = Spooler.missing
        for work, figure in zip(ours, figures, strict=True):
            yield Line(work, unit, figure, peer, peers, goal)
