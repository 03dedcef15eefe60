"""Reports a Trainer's metrics, progress and result, and decides when it saves and stops.

No hook of a callback comes at a moment when the loops can be saved and resumed exactly. So a few
of their methods are wrapped, on this Trainer alone, and only while it runs.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import operator
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

import jobq
from jobq._training import STOPPED, Training, catching_stop, numbers, offer_result
from jobq_lightning.checkpoints import Checkpoints

# A release that lacks one of these must still train as it does without jobq.
_INTERNALS = (
    "_checkpoint_connector._loaded_checkpoint",
    "_checkpoint_connector.resume_start",
    "_logger_connector.log_metrics",
    "fit_loop._combined_loader",
    "fit_loop.epoch_loop._batches_that_stepped",
    "fit_loop.epoch_loop._should_accumulate",
    "fit_loop.epoch_loop.batch_progress",
    "fit_loop.epoch_loop.on_advance_end",
    "fit_loop.epoch_loop.on_run_start",
    "fit_loop.epoch_progress",
    "fit_loop.on_advance_end",
    "fit_loop.on_advance_start",
)


def new_callback(package: str) -> object:
    """The two import names of Lightning have separate classes."""
    base = importlib.import_module(package).Callback
    return type("JobqCallback", (_Hooks, base), {})(package)


class _Hooks:
    def __init__(self, package: str) -> None:
        self._package = package
        self._undo = contextlib.ExitStack()
        self._checkpoints: Checkpoints | None = None
        self._saved_at = 0
        self._reported: tuple[int, dict[str, float]] = (0, {})

    def __reduce__(self) -> tuple[Any, ...]:
        return new_callback, (self._package,)  # For the strategies that spawn processes.

    def setup(self, trainer: Any, module: Any, stage: str) -> None:
        self._end()
        # A Trainer adds to the list of callbacks that it is given, which the next may get too.
        if self is not next(each for each in trainer.callbacks if isinstance(each, _Hooks)):
            return
        # Lightning's handler leads to exit code 0, and can deadlock several ranks.
        with contextlib.suppress(AttributeError):
            self._wrap(trainer._signal_connector, "register_signal_handlers", lambda _: None)
        finders = [each for each in trainer.callbacks if hasattr(each, "_early_exit")]
        if any(each._early_exit for each in finders) or trainer.fast_dev_run:
            return
        if stage == "fit":
            _require_one_group(trainer)
        try:
            operator.attrgetter(*_INTERNALS)(trainer)
        except AttributeError as error:
            print(
                f"jobq: cannot save or resume this release of Lightning: {error}", file=sys.stderr
            )
            return
        self._wrap(trainer._logger_connector, "log_metrics", self._log_metrics, trainer)
        # A finder of the learning rate or batch size discards the loops' state that was loaded.
        if stage == "fit" and not finders:
            settings = {"model": type(module).__name__, **numbers(module.hparams)}
            training = Training(trainer.global_rank, trainer.world_size, settings, _names(trainer))
            self._checkpoints = Checkpoints(trainer, training)
            self._wrap(trainer._checkpoint_connector, "resume_start", self._checkpoints.load)

    def on_load_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        if self._checkpoints:
            self._checkpoints.adapt_loaded(checkpoint)

    def on_save_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        if self._checkpoints:
            self._checkpoints.adapt_saved(checkpoint)

    def on_train_start(self, trainer: Any, module: Any) -> None:
        if checkpoints := self._checkpoints:
            self._undo.enter_context(catching_stop())
            self._saved_at = trainer.global_step
            epochs, batches = trainer.fit_loop, trainer.fit_loop.epoch_loop
            total = trainer.estimated_stepping_batches
            self._wrap(epochs, "on_advance_start", checkpoints.position.begin_epoch)
            self._wrap(batches, "on_run_start", checkpoints.position.begin_batches)
            self._wrap(batches, "on_advance_end", self._end_batch, trainer, checkpoints, total)
            self._wrap(epochs, "on_advance_end", self._end_epoch, trainer, checkpoints)

    def on_train_end(self, trainer: Any, module: Any) -> None:
        if self._checkpoints and trainer.checkpoint_callbacks:
            self._save(trainer, self._checkpoints, has_ended=True)

    def on_fit_end(self, trainer: Any, module: Any) -> None:
        if self._checkpoints:
            self._checkpoints.position.restore_metrics()

    def teardown(self, trainer: Any, module: Any, stage: str) -> None:
        was_fitting = self._checkpoints is not None
        self._end()
        if was_fitting and jobq.stop_requested():
            sys.exit(STOPPED)
        if trainer.is_global_zero:
            offer_result(numbers(trainer.callback_metrics))

    def on_exception(self, trainer: Any, module: Any, exception: BaseException) -> None:
        self._end()

    def _end(self) -> None:
        self._undo.close()
        self._checkpoints = None

    def _wrap(self, owner: object, name: str, wrapper: Callable[..., None], *first: Any) -> None:
        setattr(owner, name, functools.partial(wrapper, getattr(owner, name), *first))
        self._undo.callback(delattr, owner, name)

    def _log_metrics(
        self, plain: Any, trainer: Any, metrics: Mapping[str, Any], step: int | None = None
    ) -> None:
        """With the names and steps that the Trainer's loggers get."""
        plain(metrics, step)
        if not (trainer.is_global_zero and (values := numbers(metrics))):
            return
        if step is None and "step" in values:
            step = int(values.pop("step"))
        elif step is None:
            values.setdefault("epoch", trainer.current_epoch)
            step = _steps_done(trainer)
        jobq.report(values, step)
        last_step, earlier = self._reported
        self._reported = step, {**earlier, **values} if step == last_step else values

    def _end_batch(
        self, plain: Any, trainer: Any, checkpoints: Checkpoints, total: float, *rest: Any
    ) -> None:
        plain(*rest)
        checkpoints.training.show_progress(_steps_done(trainer), total)
        batches = trainer.fit_loop.epoch_loop
        # A checkpoint holds no gradients.
        if not batches._should_accumulate() and not batches.done:
            self._save_or_stop(trainer, checkpoints, self._has_script_saved(trainer))

    def _end_epoch(self, plain: Any, trainer: Any, checkpoints: Checkpoints) -> None:
        plain()
        checkpoints.position.end_epoch()
        # A callback that keeps only the best may save nothing for hours.
        periods = [getattr(each, "every_n_epochs", 0) for each in trainer.checkpoint_callbacks]
        is_due = any(n and trainer.current_epoch % n == 0 for n in periods)
        is_due = is_due or self._has_script_saved(trainer)
        is_last = (
            trainer.current_epoch == trainer.max_epochs or trainer.global_step == trainer.max_steps
        )
        self._save_or_stop(trainer, checkpoints, is_due and not is_last)

    def _save_or_stop(self, trainer: Any, checkpoints: Checkpoints, is_due: bool) -> None:
        is_stopping = checkpoints.training.is_stop_agreed(trainer.strategy.root_device)
        if is_stopping or (is_due and checkpoints.has_last_had_time()):
            self._save(trainer, checkpoints)
        if is_stopping:
            exceptions = importlib.import_module(f"{self._package}.utilities.exceptions")
            raise exceptions.SIGTERMException(STOPPED)

    def _save(self, trainer: Any, checkpoints: Checkpoints, has_ended: bool = False) -> None:
        step = max(_steps_done(trainer) - 1, 0)  # Lightning logs the first step as 0.
        checkpoints.save(step, self._reported[1] if self._reported[0] == step else {}, has_ended)
        self._saved_at = trainer.global_step

    def _has_script_saved(self, trainer: Any) -> bool:
        savers = trainer.checkpoint_callbacks
        return any(getattr(each, "_last_global_step_saved", 0) > self._saved_at for each in savers)


def _steps_done(trainer: Any) -> int:
    """Unlike global_step, it counts a step of several optimisers once."""
    return int(trainer.fit_loop.epoch_loop._batches_that_stepped)


def _names(trainer: Any) -> list[object]:
    """What the script has called this fit's files."""
    savers = trainer.checkpoint_callbacks
    paths = [getattr(each, key, None) for each in savers for key in ("dirpath", "filename")]
    return [trainer.default_root_dir, *paths, *(each.name for each in trainer.loggers)]


def _require_one_group(trainer: Any) -> None:
    ranks = jobq.world_size()
    if trainer.world_size < ranks and os.environ.get("TORCHELASTIC_RUN_ID", "").startswith("jobq-"):
        raise RuntimeError(
            f"each of the task's {ranks} ranks would train alone, as the Trainer has one device;"
            f" give it devices={os.environ['LOCAL_WORLD_SIZE']} and"
            f" num_nodes={os.environ['GROUP_WORLD_SIZE']}, or leave both out"
        )
