"""Connects Hugging Face's Trainer to the task that it runs in. Outside a task nothing happens.

The library has no plugins, so this module wraps the Trainer's train() and evaluate(). A task
imports it together with the Trainer. With JQ_AUTO=0 only a Trainer like this one is connected:

    trainer = Trainer(..., callbacks=[JobqCallback()])
    trainer.train(resume_from_checkpoint=jobq.last_checkpoint())
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch.distributed as dist
from transformers.integrations.integration_utils import rewrite_logs
from transformers.trainer import Trainer
from transformers.trainer_callback import (
    ProgressCallback,
    TrainerCallback,
    TrainerControl,
    TrainerState,
)
from transformers.training_args import TrainingArguments

import jobq
from jobq._checkpoint_files import files_in, put_back
from jobq._training import STOPPED, Training, catching_stop, is_automatic, numbers, offer_result

_ONLY_FOR_RESUMING = ("optimizer", "scheduler", "scaler", "rng_state", "trainer_state", "jobq.json")


class JobqCallback(TrainerCallback):
    """Reports what the Trainer logs, and records what it saves as the task's checkpoints.

    On SIGTERM it saves after the current step and exits, so that the rest of the script cannot
    take a half-trained model for a finished one.
    """

    def __init__(self) -> None:
        self._training: Training | None = None
        self._trainer: Trainer | None = None
        self._start_from: Path | None = None
        self._stopping = False
        self._undo = contextlib.ExitStack()

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if not jobq.active() or state.is_hyper_param_search:
            return
        # A subclass of Trainer may have a train() of its own.
        training = self._training = self._training or _new_training(args, None)
        self._undo.enter_context(catching_stop())
        if self._trainer and self._start_from:
            training.tell(f"starting from the weights in {self._start_from}")
            _load_weights(self._trainer, self._start_from)
        if training.given and training.record and state.global_step > 0:
            _put_best_back(training.given, training.record["best"], args, state)
            training.gather(None)
            if self._trainer:
                _restore_callbacks(self._trainer, state)
            if self._trainer and training.record["ended_with_limit"] == state.max_steps:
                # The Trainer looks at this only after it has trained for another step.
                control.should_training_stop = True
                self._trainer._run_epoch = lambda *_, **__: None
                self._undo.callback(delattr, self._trainer, "_run_epoch")

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: Mapping[str, Any] | None = None,
        **_: Any,
    ) -> None:
        if state.is_world_process_zero and logs:
            jobq.report(self._named(_metrics(logs), args), state.global_step)
            if not self._training:
                offer_result(_metrics(logs))

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if not self._training:
            return
        self._training.show_progress(state.global_step, state.max_steps)
        if self._training.is_stop_agreed(args.device):
            # A save beside an evaluation, or ahead of an epoch's, could change which model is best.
            if self._stopping or not (control.should_evaluate or float(state.epoch).is_integer()):
                self._save_now(args, control)
            self._stopping = True

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if self._stopping:
            self._save_now(args, control)

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if not self._training:
            return
        if self._saves(self._training):
            # This also waits for each rank to write its random state.
            step, best = state.global_step, self._training.gather(_best_step(state))[0]
            files = files_in(_folder(args, step))
            if best not in (0, step):
                # Two levels down, where it is not taken for an adapter.
                for name, file in _weights(_folder(args, best)).items():
                    files[f"best/checkpoint-{best}/{name}"] = file
            record = {
                "best": best,
                "is_whole": not getattr(args, "save_only_model", False),
                "ended_with_limit": state.max_steps if control.should_training_stop else None,
            }
            keep = args.save_total_limit if (args.save_total_limit or 0) > 0 else None
            metrics = self._named(_logged_at(step, state), args)
            self._training.save(files, step, metrics, keep, record, control.should_training_stop)
        if self._stopping:
            # Python 3.13 can crash as it ends, if it has to close the bar itself.
            for each in self._trainer.callback_handler.callbacks if self._trainer else ():
                if isinstance(each, ProgressCallback):
                    each.on_train_end(args, state, control)
            sys.exit(STOPPED)

    def on_train_end(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        model: Any = None,
        **_: Any,
    ) -> None:
        training = self._training
        self._end()
        if not training:
            return
        if jobq.stop_requested():
            sys.exit(STOPPED)
        result = {k: v for entry in state.log_history for k, v in _metrics(entry).items()}
        if training.record:  # The Trainer's summary covers only this attempt.
            result = {name: result[name] for name in result if not name.startswith("train_")}
        if args.load_best_model_at_end:
            steps = training.gather(_best_step(state))
            if len(set(steps)) > 1:  # Hosts that do not see rank 0's disk have loaded no best.
                for tensor in model.state_dict().values():
                    dist.broadcast(tensor, 0)
            best = _logged_at(steps[0], state) if steps[0] else {}
            result.update({name: best[name] for name in best if name.startswith("eval_")})
        if state.is_world_process_zero:
            offer_result(result)

    def _named(self, metrics: dict[str, float], args: TrainingArguments) -> dict[str, float]:
        return metrics

    def _saves(self, training: Training) -> bool:
        return True

    def _begin(self, trainer: Trainer, asked: Any) -> Any:
        """What train() is to resume from, if the script asked for `asked`."""
        self._trainer = trainer
        training = self._training = _new_training(trainer.args, trainer.model)
        given = training.given
        if given is None or not (given / "trainer_state.json").exists():
            return asked
        asked_for_it = isinstance(asked, (str, Path)) and Path(asked) == given
        if not jobq.resumed():
            # A script that has looked for the checkpoint uses it in its own way.
            is_unused = is_automatic() and not asked and not jobq._Script.reads_checkpoints
            if training.inherits and (asked_for_it or is_unused):
                self._start_from = given
            return None if asked_for_it else asked
        if not training.record or not (asked_for_it or is_automatic()):
            return asked
        if not (asked_for_it or training.record["is_whole"]):
            training.tell("starting anew, as save_only_model left the optimiser out")
            training.record = None
            return asked
        training.tell(f"resuming from {given}")
        return str(given)

    def _end(self) -> None:
        self._undo.close()
        self._training = self._trainer = self._start_from = None

    @staticmethod
    def _save_now(args: TrainingArguments, control: TrainerControl) -> None:
        control.should_save = True
        args.save_only_model = False


class _AutomaticCallback(JobqCallback):
    def _named(self, metrics: dict[str, float], args: TrainingArguments) -> dict[str, float]:
        """What is written for TensorBoard becomes a metric too, and should not have two names."""
        return dict(rewrite_logs(metrics)) if "tensorboard" in (args.report_to or ()) else metrics

    def _saves(self, training: Training) -> bool:
        """Ours would hide the checkpoints that the script records itself."""
        has_its_own = jobq._Script.saves_checkpoints or training.has_foreign_checkpoint
        return not any(training.gather(has_its_own))


def _new_training(args: TrainingArguments, model: object) -> Training:
    settings = {"model": type(model).__name__, "lr": args.learning_rate, "seed": args.seed}
    return Training(args.process_index, args.world_size, settings, [args.output_dir])


def _metrics(logs: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in numbers(logs).items() if name != "step"}


def _logged_at(step: int, state: TrainerState) -> dict[str, float]:
    entries = (entry for entry in state.log_history if entry.get("step") == step)
    return {name: value for entry in entries for name, value in _metrics(entry).items()}


def _best_step(state: TrainerState) -> int:
    return int(str(state.best_model_checkpoint or 0).rpartition("-")[2])


def _folder(args: TrainingArguments, step: int) -> Path:
    return Path(args.output_dir, f"checkpoint-{step:d}")


def _weights(folder: Path) -> dict[str, Path]:
    return {k: v for k, v in files_in(folder).items() if not k.startswith(_ONLY_FOR_RESUMING)}


def _put_best_back(given: Path, best: int, args: TrainingArguments, state: TrainerState) -> None:
    """The Trainer's own copy may be on another host, or a later save may have removed it."""
    folder = _folder(args, best)
    state.best_model_checkpoint = str(folder) if best else None
    if best and args.local_process_index == 0:
        source = given if best == state.global_step else given / "best" / folder.name
        for name, file in _weights(source).items():
            put_back(file, folder / name)


def _restore_callbacks(trainer: Trainer, state: TrainerState) -> None:
    """For early stopping. The Trainer would make new ones, without a subclass's own arguments."""
    for name, saved in getattr(state, "stateful_callbacks", {}).items():
        callbacks = [it for it in trainer.callback_handler.callbacks if type(it).__name__ == name]
        # With several of a class, each save adds their states to a list.
        states = saved[-len(callbacks) :] if isinstance(saved, list) else [saved]
        for callback, each in zip(callbacks, states):
            for attribute, value in each.get("attributes", {}).items():
                setattr(callback, attribute, value)


def _load_weights(trainer: Trainer, folder: Path) -> None:
    if trainer.is_deepspeed_enabled:
        raise RuntimeError(
            "jobq cannot start DeepSpeed from the weights of --from-checkpoint; load them with"
            " from_pretrained(jobq.last_checkpoint()), and give train() no checkpoint"
        )
    trainer._load_from_checkpoint(str(folder))


def _callback_of(trainer: Trainer) -> JobqCallback | None:
    """Leaves the Trainer with one at most, and prefers the script's own."""
    ours = [each for each in trainer.callback_handler.callbacks if isinstance(each, JobqCallback)]
    ours.sort(key=lambda each: isinstance(each, _AutomaticCallback))
    for extra in ours[1:]:
        trainer.remove_callback(extra)
    if not ours and is_automatic():
        ours.append(_AutomaticCallback())
        trainer.add_callback(ours[0])
    return ours[0] if ours else None


_plain_train = Trainer.train
_plain_evaluate = Trainer.evaluate


@functools.wraps(_plain_train)
def _train(
    trainer: Trainer, resume_from_checkpoint: Any = None, trial: Any = None, *rest: Any, **more: Any
) -> Any:
    callback = _callback_of(trainer) if jobq.active() else None
    if callback is None or trial is not None:
        return _plain_train(trainer, resume_from_checkpoint, trial, *rest, **more)
    try:
        checkpoint = callback._begin(trainer, resume_from_checkpoint)
        return _plain_train(trainer, checkpoint, trial, *rest, **more)
    finally:
        callback._end()


@functools.wraps(_plain_evaluate)
def _evaluate(trainer: Trainer, *rest: Any, **more: Any) -> Any:
    if jobq.active():
        _callback_of(trainer)
    return _plain_evaluate(trainer, *rest, **more)


def adapt(module: ModuleType) -> None:
    module.Trainer.train = _train
    module.Trainer.evaluate = _evaluate


adapt(sys.modules[Trainer.__module__])
