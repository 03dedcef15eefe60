"""Connects Keras 3's fit() to the task that it runs in.

Build the model first, so that there are weights to load a checkpoint into:

    callback = JobqCallback()
    model.fit(x, y, epochs=10, initial_epoch=callback.initial_epoch, callbacks=[callback])
"""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import keras

import jobq

_WEIGHTS_FILE = "model.weights.h5"


class JobqCallback(keras.callbacks.Callback):
    """Reports metrics and saves the weights and the optimiser after each epoch, and resumes.

    A step is a finished epoch. On SIGTERM it saves after the current batch and exits, so that the
    rest of the script cannot take a half-trained model for a finished one. The next attempt runs
    the interrupted epoch whole, from the saved weights.
    """

    def __init__(self) -> None:
        super().__init__()
        self.initial_epoch: int = jobq.last_values().get("epochs", 0) if jobq.resumed() else 0
        self._epochs_done = self.initial_epoch
        self._resume_from = jobq.last_checkpoint()

    def on_train_begin(self, logs: Mapping[str, Any] | None = None) -> None:
        jobq.catch_stop()
        if self._resume_from is not None:
            # Keras would skip the saved state of an optimiser that has no variables yet.
            if not self.model.optimizer.built:
                self.model.optimizer.build(self.model.trainable_variables)
            inherited = [] if jobq.resumed() else self.model.optimizer.variables
            fresh = [keras.ops.copy(variable) for variable in inherited]
            self.model.load_weights(self._resume_from / _WEIGHTS_FILE)
            for variable, value in zip(inherited, fresh):  # A new run takes only the weights.
                variable.assign(value)
            self._resume_from = None  # A second fit() goes on from the first.

    def on_train_batch_end(self, batch: int, logs: Mapping[str, Any] | None = None) -> None:
        if jobq.stop_requested():
            jobq.checkpoint_with(self._save, self._epochs_done)
            sys.exit(jobq.stop_exit_code())

    def on_epoch_end(self, epoch: int, logs: Mapping[str, Any] | None = None) -> None:
        self._epochs_done = epoch + 1
        metrics = {k: float(v) for k, v in (logs or {}).items() if isinstance(v, Real)}
        jobq.checkpoint_with(self._save, self._epochs_done, metrics)
        jobq.progress(self._epochs_done / self.params["epochs"])
        if jobq.stop_requested():
            sys.exit(jobq.stop_exit_code())

    def _save(self, folder: Path) -> None:
        self.model.save_weights(folder / _WEIGHTS_FILE)
        (folder / "values.json").write_text(json.dumps({"epochs": self._epochs_done}))
