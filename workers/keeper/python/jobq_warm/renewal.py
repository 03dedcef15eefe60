"""Gives each task afresh what modules draw or note once in a process: seeds, a key, the time."""

from __future__ import annotations

import contextlib
import gc
import os
import random
import sys
import time
from collections.abc import Iterator
from typing import Any

# A seed below this was chosen by somebody.
_LEAST_RANDOM_SEED = 2**32


class Renewal:
    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._unseeded: dict[int, Any] = {}
        self._is_random_seeded = False

    @contextlib.contextmanager
    def noting_generators(self) -> Iterator[None]:
        """Finds those that packages seed from the system's entropy."""
        seed, global_seed = random.Random.seed, random.seed

        def note_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            seed(generator, a, version)
            if a is None:
                self._unseeded[id(generator)] = generator
            else:
                self._unseeded.pop(id(generator), None)
                self._is_random_seeded |= generator is vars(random)["_inst"]

        module: Any = random
        module.Random.seed = note_seed
        module.seed = module._inst.seed
        yield
        module.Random.seed, module.seed = seed, global_seed
        if numpy := sys.modules.get("numpy.random"):
            for it in gc.get_objects():
                if issubclass(type(it), numpy.BitGenerator) and _is_unseeded(it):
                    self._unseeded[id(it)] = it

    def has_fixed_seed(self) -> bool:
        """Of a global generator. That must hold only in the tasks that import whatever set it."""
        numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
        return bool(
            self._is_random_seeded
            or (numpy and not _is_unseeded(numpy.mtrand._rand._bit_generator))
            or (torch and torch.initial_seed() < _LEAST_RANDOM_SEED)
        )

    def renew(self) -> None:
        """The global generator of `random` sees to itself after a fork."""
        for generator in self._unseeded.values():
            generator.seed() if isinstance(generator, random.Random) else generator.__init__()
        if torch := sys.modules.get("torch"):
            torch.default_generator.seed()
        dynamo: Any = sys.modules.get("torch._dynamo.config")
        if dynamo and os.getcwd() != self._folder:
            dynamo.debug_dir_root = dynamo.debug_dir_root.replace(self._folder, os.getcwd(), 1)
        if process := sys.modules.get("multiprocessing.process"):
            vars(process)["ORIGINAL_DIR"] = os.getcwd()
            process.current_process().authkey = os.urandom(32)
        if logging := sys.modules.get("logging"):
            is_in_ns = isinstance(logging._startTime, int)
            vars(logging)["_startTime"] = time.time_ns() if is_in_ns else time.time()


def _is_unseeded(generator: Any) -> bool:
    entropy = getattr(generator._seed_seq, "entropy", None)
    return isinstance(entropy, int) and entropy >= _LEAST_RANDOM_SEED
