"""Connects Hugging Face's Trainer to the task that it runs in.

Outside a task the callback does nothing, and there is no checkpoint to resume from:

    trainer = Trainer(..., callbacks=[JobqCallback()])
    trainer.train(resume_from_checkpoint=jobq.last_checkpoint())
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

import jobq


class JobqCallback(TrainerCallback):
    """Reports what the Trainer logs, and records what it saves as the task's checkpoints.

    On SIGTERM it saves after the current step and exits, so that the rest of the script cannot
    take a half-trained model for a finished one.
    """

    def __init__(self) -> None:
        self._stopping = False
        self._percent_done = 0

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        jobq.catch_stop()

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: Mapping[str, Any] | None = None,
        **_: Any,
    ) -> None:
        if state.is_world_process_zero and logs:
            jobq.report(_numbers(logs), state.global_step)

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if not jobq.active():
            return
        percent_done = 100 * state.global_step // state.max_steps
        if state.is_world_process_zero and percent_done != self._percent_done:
            self._percent_done = percent_done
            jobq.progress(percent_done / 100)
        if _on_any_rank(jobq.stop_requested(), args.device):
            self._stopping = control.should_save = True
            # The grace period is short.
            control.should_evaluate = False

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if not jobq.active():
            return
        _wait_for_all_ranks()  # Each saves its own random state.
        if state.is_world_process_zero:
            step = state.global_step
            metrics: dict[str, float] = {}
            for entry in state.log_history:
                if entry.get("step") == step:
                    metrics.update(_numbers(entry))
            jobq.checkpoint(Path(args.output_dir, f"checkpoint-{step}"), step, metrics)
        if self._stopping:
            _wait_for_all_ranks()  # The first to exit ends the others.
            sys.exit(jobq.stop_exit_code() or 1)


def _numbers(logs: Mapping[str, Any]) -> dict[str, float]:
    return {k: float(v) for k, v in logs.items() if isinstance(v, Real) and k != "step"}


def _is_distributed() -> bool:
    return bool(dist.is_available() and dist.is_initialized())


def _on_any_rank(condition: bool, device: torch.device) -> bool:
    """Ranks get the signal at different moments, and have to save at the same step."""
    if not _is_distributed():
        return condition
    count = torch.tensor(int(condition), device=device)
    dist.all_reduce(count)
    return bool(count.item())


def _wait_for_all_ranks() -> None:
    if _is_distributed():
        dist.barrier()
