"""Where a run is in its data and in its random numbers.

Rank 0 saves without waiting for the others, so it cannot save their generators. Instead every rank
seeds them from its own seed and a name for the place in the run, and rank 0 saves that name.
"""

from __future__ import annotations

import contextlib
import hashlib
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import jobq
from jobq._torch_ranks import device, from_all_ranks


def digest(*values: object) -> int:
    """A number of 63 bits, the same in every process."""
    return int.from_bytes(hashlib.sha256(repr(values).encode()).digest()[:8], "little") >> 1


def seed_cpu(seed: int) -> None:
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(divmod(seed, 1 << 32))


@contextlib.contextmanager
def seeded_for_a_while(seed: int) -> Iterator[None]:
    before = _generator_states()
    seed_cpu(seed)
    try:
        yield
    finally:
        _set_generator_states(before)


@dataclass
class Epochs:
    """The passes over one kind of loader."""

    begun: int = 0
    # The batches that an unfinished pass has given, in this attempt or the one before.
    taken: int = 0
    reader: object = None


class Position:
    def __init__(self) -> None:
        self.seeds: list[int] = []
        self.epochs: dict[str, Epochs] = {}
        self.has_trained = False
        self._steps = 0
        self._place = ""
        self._prepared: set[str] = set()
        self._is_resumed = False
        self._to_restore: dict[str, Any] | None = None
        self._hook: object = None

    def note_prepared(self, kind: str) -> None:
        self._watch_optimizers()
        # A script may seed between its loaders and its model.
        if kind == "model" or not self._prepared:
            seeds = from_all_ranks(digest(torch.initial_seed()))
            if not self._is_resumed and not (self.has_trained and self.seeds):
                self.seeds = seeds
        self._prepared.add(kind)
        self._restore_once_prepared()

    def seed_at(self, place: str) -> None:
        """Ranks that the script seeded alike still draw alike."""
        self._place = place
        rank = jobq.rank()
        seed = digest(self.seeds[rank] if rank < len(self.seeds) else rank, place)
        seed_cpu(seed)
        if device().type == "cuda" and not torch.cuda.is_current_stream_capturing():
            torch.cuda.manual_seed(seed)

    def state_dict(self) -> dict[str, Any]:
        return {
            "ranks": jobq.world_size(),
            "seeds": self.seeds,
            "epochs": {name: (e.begun, e.taken) for name, e in self.epochs.items()},
            "steps": self._steps,
            "place": self._place,
            "prepared": sorted(self._prepared),
            "generators": _generator_states(),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if self.has_trained:
            return
        self._watch_optimizers()
        self._is_resumed = bool(saved["seeds"])
        self.seeds = saved["seeds"] or self.seeds
        self._steps = saved["steps"]
        self.epochs = {
            name: Epochs(begun, taken * saved["ranks"] // jobq.world_size())
            for name, (begun, taken) in saved["epochs"].items()
        }
        self._to_restore = saved
        self._restore_once_prepared()

    def _restore_once_prepared(self) -> None:
        # Any sooner, and a random_split() of the script's would differ from the first attempt's.
        saved = self._to_restore
        if saved is None or not self._prepared.issuperset(saved["prepared"]):
            return
        self._to_restore = None
        self._place = saved["place"]
        if jobq.world_size() == 1:
            _set_generator_states(saved["generators"])
        elif self._place:
            self.seed_at(self._place)

    def _watch_optimizers(self) -> None:
        if self._hook is None:
            self._hook = register_optimizer_step_post_hook(self._after_step)

    def _after_step(self, *_: object) -> None:
        self.has_trained = True
        self._steps += 1
        self._to_restore = None
        # Without a loader's batches, steps are the only places that all ranks know.
        if jobq.world_size() > 1 and self._prepared == {"model"}:
            self.seed_at(f"step {self._steps}")


position = Position()


def _generator_states() -> dict[str, Any]:
    states = {"python": random.getstate(), "torch": torch.get_rng_state()}
    if numpy := sys.modules.get("numpy"):
        name, key, *rest = numpy.random.get_state()
        states["numpy"] = (name, key.tolist(), *rest)
    if torch.cuda.is_initialized():
        states["cuda"] = torch.cuda.get_rng_state()
    return states


def _set_generator_states(states: dict[str, Any]) -> None:
    random.setstate(states["python"])
    torch.set_rng_state(states["torch"])
    if "numpy" in states and (numpy := sys.modules.get("numpy")):
        numpy.random.set_state(states["numpy"])
    if "cuda" in states and torch.cuda.is_available():
        torch.cuda.set_rng_state(states["cuda"], device())
