"""A fit's checkpoints: `last.ckpt` to resume from, and in `best/` those that the script ranks."""

from __future__ import annotations

import math
import os
import pickle
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jobq
from jobq._checkpoint_files import files_in, is_same, put_back, staging
from jobq._training import Training
from jobq_lightning.position import Position

_LAST = "last.ckpt"
# The script did not ask for these checkpoints, so they should not outrun a link and fill a host.
_BYTES_A_SECOND = 20e6


class Checkpoints:
    def __init__(self, trainer: Any, training: Training) -> None:
        self.training = training
        self.position = Position(trainer, training)
        self._trainer = trainer
        self._is_first_load = True
        self._next_save_at = 0.0
        self._resumed_from: Path | None = None
        self._state_to_save: dict[str, Any] | None = None

    def load(self, plain: Any, asked: Any = None, *rest: Any, **more: Any) -> None:
        """Stands in for the connector's resume_start(), which loads as safely as fit() was told."""
        given = self.training.given
        is_first, self._is_first_load = self._is_first_load, False
        if not (is_first and given and (given / _LAST).exists()) or self._script_has_its_own():
            plain(asked, *rest, **more)
        elif self.training.record:
            try:
                plain(given / _LAST, *rest, **more)
                self._resumed_from = given
            except pickle.UnpicklingError:
                self.training.tell(
                    "starting anew, as the checkpoint holds objects that are unsafe to load; allow"
                    " their classes with torch.serialization.add_safe_globals()"
                )
                plain(asked, *rest, **more)
        else:
            if self.training.inherits and not asked:
                self.training.tell(f"starting from the weights in {given}")
                connector = self._trainer._checkpoint_connector
                plain(given / _LAST, *rest, **more)
                connector.restore_model()
                connector._loaded_checkpoint = {}
            plain(asked, *rest, **more)

    def adapt_loaded(self, checkpoint: dict[str, Any]) -> None:
        """Lightning forgets the best models if their folder is another, as in each new attempt."""
        given, self._resumed_from = self._resumed_from, None
        if given is None:
            return
        self.position.load(checkpoint["jobq"])
        for number, saver in self._savers():
            if not (state := checkpoint["callbacks"].get(saver.state_key)):
                continue
            source = given / "best" / str(number)
            moved = {
                old: _put_back(source, _name_in(state["dirpath"], old), saver, given)
                for old in {state["best_model_path"], *state["best_k_models"]} - {""}
            }
            state["best_k_models"] = {moved[k]: v for k, v in state["best_k_models"].items()}
            for key in ("best_model_path", "kth_best_model_path"):
                state[key] = moved.get(state[key], "")
            if state["dirpath"] != saver.dirpath:
                state.update(dirpath=saver.dirpath, last_model_path="")

    def adapt_saved(self, checkpoint: dict[str, Any]) -> None:
        if self._state_to_save is None:
            return
        checkpoint["jobq"] = self._state_to_save
        # A resume needs none of these, and a safe load refuses a file with any other object.
        for key in ("hyper_parameters", "datamodule_hyper_parameters"):
            if key in checkpoint:
                checkpoint[key] = {k: v for k, v in checkpoint[key].items() if _is_plain(v)}
        for key in ("hparams_type", "datamodule_hparams_type"):
            checkpoint.pop(key, None)

    def save(self, step: int, metrics: Mapping[str, float], has_ended: bool) -> None:
        """Every rank must call it."""
        if any(self.training.gather(self._script_has_its_own())):
            return
        folder = self.training.gather(staging() / f"saving-{uuid.uuid4().hex}")[0]
        strategy = self._trainer.strategy
        writer = strategy.checkpoint_io
        self._state_to_save = self.position.state()
        refusal = ""
        try:
            if type(writer).__name__ == "AsyncCheckpointIO":
                strategy.checkpoint_io = writer.checkpoint_io
            self._trainer.save_checkpoint(folder / _LAST, weights_only=False)
        except (AttributeError, TypeError, pickle.PicklingError) as error:  # As pickle refuses.
            refusal = repr(error)
            strategy.barrier()  # The other ranks wait in save_checkpoint().
        finally:
            strategy.checkpoint_io = writer
            self._state_to_save = None
        if refusal := "".join(set(self.training.gather(refusal))):
            self.training.tell(f"saving no checkpoint, as the state cannot be pickled: {refusal}")
            self._next_save_at = math.inf
            return

        files = files_in(folder)
        for number, saver in self._savers():
            for best in map(Path, saver.best_k_models):
                name = f"best/{number}/{_name_in(saver.dirpath, best)}"
                if best.is_file():
                    files[name] = best
                files.update({f"{name}/{part}": file for part, file in files_in(best).items()})
        size = sum(file.stat().st_size for file in files.values())
        self._next_save_at = time.monotonic() + size / _BYTES_A_SECOND
        keeps_all = any(saver.save_top_k == -1 for _, saver in self._savers())
        self.training.save(files, step, metrics, None if keeps_all else 1, {}, has_ended)
        if self._trainer.local_rank == 0:
            shutil.rmtree(folder, ignore_errors=True)

    def has_last_had_time(self) -> bool:
        return all(self.training.gather(time.monotonic() >= self._next_save_at))

    def _script_has_its_own(self) -> bool:
        """Ours would hide the checkpoints that the script records itself."""
        script = jobq._Script
        return (
            script.reads_checkpoints
            or script.saves_checkpoints
            or self.training.has_foreign_checkpoint
        )

    def _savers(self) -> Iterator[tuple[int, Any]]:
        for number, each in enumerate(self._trainer.checkpoint_callbacks):
            if hasattr(each, "best_k_models") and "://" not in str(each.dirpath):
                yield number, each


def _name_in(folder: str, file: str | Path) -> str:
    """After a resume, the best file may lie in another folder."""
    name = Path(os.path.relpath(file, folder))
    return name.name if ".." in name.parts else str(name)


def _put_back(folder: Path, name: str, saver: Any, given: Path) -> str:
    """Where a file of a ModelCheckpoint now is. Without a monitor, its best is its latest."""
    source = folder / name if saver.monitor else given / _LAST
    target = Path(saver.dirpath, name)
    # The name comes from a checkpoint, which another host wrote.
    if ".." in Path(name).parts or not name.endswith(saver.FILE_EXTENSION):
        raise ValueError(f"the checkpoint {given} names the file {name!r}; retry with --fresh")
    if source.is_file() and (not target.exists() or is_same(source, target)):
        put_back(source, target)
        return str(target)
    return str(source)


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_is_plain, value.items()))
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)
