"""Runs a submission inside its task, with submitit's `checkpoint` protocol."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from submitit.core.utils import DelayedSubmission, UncompletedJobError

import jobq

from . import environment

_FILE = "submitit.pkl"
# The queue stops a task with SIGTERM. This one, as under Slurm, says that its time is up.
_TIME_IS_UP = environment.JobqJobEnvironment._usr_sig


def can_checkpoint(submission: DelayedSubmission) -> bool:
    return any(hasattr(submission.function, n) for n in ("checkpoint", "__submitit_checkpoint__"))


class Runner:
    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        # The client finds the user's project by this name, and pickles it once for a whole array.
        self.__wrapped__ = function
        self._folder = folder

    def __call__(self, submission: DelayedSubmission) -> Any:
        environment.enter(self._folder)
        checkpoint = jobq.last_checkpoint()
        if checkpoint and jobq.resumed() and (checkpoint / _FILE).exists():
            if os.environ.get("JQ_WAS_RENTED"):
                raise jobq.UnsafeValueError(
                    "this job's checkpoint is a pickle from a rented machine, and could run code"
                    " here; move the task back to that pool, or use 'jq retry --fresh'"
                )
            submission = DelayedSubmission.load(checkpoint / _FILE)
        if not can_checkpoint(submission):
            return submission.result()

        # The other ranks work on, since rank 0 may be waiting for them.
        _handle(_ignore if jobq.rank() else lambda number, _: _save_and_exit(submission, number))
        # multiprocessing ends its helpers with SIGTERM.
        os.register_at_fork(after_in_child=lambda: _handle(signal.SIG_DFL))
        seconds = submission._timeout_min * 60
        timer = threading.Timer(
            seconds, signal.pthread_kill, (threading.get_ident(), _TIME_IS_UP())
        )
        if seconds:
            timer.start()
        try:
            return submission.result()
        finally:
            timer.cancel()
            # All that is left is to write the value or the exception.
            _handle(_ignore)


def _save_and_exit(submission: DelayedSubmission, signal_number: int) -> NoReturn:
    _handle(_ignore)
    timed_out = signal_number != signal.SIGTERM
    timeouts_left = submission._timeout_countdown - timed_out
    # The queue runs a stopped task again in any case, so the next attempt ends the job.
    following = submission._checkpoint_function() or DelayedSubmission(
        _give_up, "checkpoint function returned None"
    )
    following.set_timeout(submission._timeout_min, max(timeouts_left, 0))
    jobq.checkpoint_with(lambda folder: following.dump(folder / _FILE))
    if timeouts_left < 0:
        _give_up("timed-out too many times")
    if timed_out:
        jobq._emit({"requeue": f"its time was up; time-outs left: {timeouts_left}"})
    sys.exit(128 + signal.SIGTERM)


def _handle(handler: Callable[[int, Any], object] | signal.Handlers) -> None:
    for number in (signal.SIGTERM, _TIME_IS_UP()):
        signal.signal(number, handler)


def _ignore(*_: object) -> None:
    """Not SIG_IGN, which the programs that the job starts would inherit."""


def _give_up(reason: str) -> NoReturn:
    raise UncompletedJobError(f"Job not requeued because: {reason}.")
