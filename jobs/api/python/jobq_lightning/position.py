"""Where a fit stands in its data and its random numbers, which Lightning does not restore.

Left alone, it would resume an epoch with that epoch's first batches. Here the epoch begins again
with the random state that it had, and the batches that were done are drawn and dropped.
"""

from __future__ import annotations

import itertools
import random
from typing import Any

import numpy as np
import torch

from jobq._training import Training, numbers


class Position:
    def __init__(self, trainer: Any, training: Training) -> None:
        self._trainer = trainer
        self._training = training
        self._at_epoch_start: dict[str, Any] | None = None
        self._saved: dict[str, Any] | None = None
        self._batch_progress: dict[str, Any] = {}

    def state(self) -> dict[str, Any]:
        """It holds only what torch.load() accepts with weights_only. Every rank must call it."""
        return {
            "random": self._training.gather((self._at_epoch_start, self._random_state())),
            "metrics": numbers(self._trainer.callback_metrics),
            "should_stop": bool(self._trainer.should_stop),
        }

    def load(self, state: dict[str, Any]) -> None:
        self._saved = state
        self._trainer.should_stop = state["should_stop"]

    def restore_metrics(self) -> None:
        for name, value in self._saved["metrics"].items() if self._saved else ():
            self._trainer.callback_metrics.setdefault(name, torch.tensor(value))

    def begin_epoch(self, plain: Any) -> None:
        if self._saved:
            self.restore_metrics()
            at_epoch_start, now = self._own_random_states(self._saved)
            if not (at_epoch_start and self._has_resumable_loader()):
                self._rewind_epoch()
            self._set_random_state(at_epoch_start or now)
        self._at_epoch_start = self._random_state()
        plain()

    def begin_batches(self, plain: Any, fetcher: Any) -> None:
        plain(fetcher)
        if not self._saved:
            return
        at_epoch_start, now = self._own_random_states(self._saved)
        self._saved = None
        if at_epoch_start and not self._has_resumable_loader():
            progress = self._trainer.fit_loop.epoch_loop.batch_progress
            progress.load_state_dict(self._batch_progress)
            self._training.tell(f"skipping the epoch's first {progress.current.completed} batches")
            for _ in range(progress.current.completed):
                next(fetcher)
        if at_epoch_start:
            self._set_random_state(now)

    def end_epoch(self) -> None:
        self._at_epoch_start = None

    def _rewind_epoch(self) -> None:
        """Has Lightning begin the epoch as in a run that was never stopped."""
        epochs = self._trainer.fit_loop
        self._batch_progress = epochs.epoch_loop.batch_progress.state_dict()
        for count in (epochs.epoch_progress.total, epochs.epoch_progress.current):
            count.ready = count.started = count.processed
        epochs._restart_stage = "none"
        epochs._restarting = epochs._resuming_from_checkpoint = False
        epochs.epoch_loop.restarting = False

    def _own_random_states(self, saved: dict[str, Any]) -> Any:
        # The task may have been given more ranks since.
        return saved["random"][self._trainer.global_rank % len(saved["random"])]

    def _loaders(self) -> list[Any]:
        return list(self._trainer.fit_loop._combined_loader.flattened)

    def _has_resumable_loader(self) -> bool:
        return any(hasattr(loader, "load_state_dict") for loader in self._loaders())

    def _generators(self) -> list[torch.Generator]:
        device = self._trainer.strategy.root_device
        owners = itertools.chain(*((it, getattr(it, "sampler", None)) for it in self._loaders()))
        found = [torch.default_generator, *(getattr(it, "generator", None) for it in owners)]
        if device.type == "cuda":
            found.append(torch.cuda.default_generators[device.index])
        return [each for each in found if isinstance(each, torch.Generator)]

    def _random_state(self) -> dict[str, Any]:
        name, keys, *rest = np.random.get_state()
        return {
            "python": random.getstate(),
            "numpy": (name, keys.tolist(), *rest),
            "torch": [generator.get_state() for generator in self._generators()],
        }

    def _set_random_state(self, state: dict[str, Any]) -> None:
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        for generator, saved in zip(self._generators(), state["torch"]):
            generator.set_state(saved)
