"""A task, as a job of submitit."""

from __future__ import annotations

import concurrent.futures
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from submitit import Job
from submitit.core.utils import UncompletedJobError

import jobq

R = TypeVar("R")

# Slurm's words, which submitit's helpers know. A task in any other state is PENDING.
_STATES = {
    "running": "RUNNING",
    "succeeded": "COMPLETED",
    "failed": "FAILED",
    "cancelled": "CANCELLED",
    "skipped": "CANCELLED",
}


class JobqJob(Job[R]):
    """Its id is the task's, and its `tasks` are that task's ranks."""

    def __init__(
        self, folder: Path | str, job_id: str, tasks: Sequence[int] = (0,), queue: str | None = None
    ) -> None:
        super().__init__(folder, job_id, tasks)
        self._queue = jobq.Queue(queue)
        self._future: jobq.Task[R] | None = None
        self._has_logs = False
        self._sub_jobs = [type(self)(folder, job_id, [k], queue) for k in tasks if len(tasks) > 1]

    def attach(self, task: jobq.Task[R]) -> None:
        """Spares it a look-up."""
        for job in self._family():
            job._future = task

    @property
    def jobq_task(self) -> jobq.Task[R]:
        if self._future is None:
            self.attach(self._queue.task(int(self.job_id)))
        assert self._future is not None
        return self._future

    @property
    def state(self) -> str:
        return _STATES.get(self.jobq_task.state, "PENDING")

    def get_info(self, mode: str = "force") -> dict[str, str]:
        return {"JobID": self.job_id, "State": self.state}

    def done(self, force_check: bool = False) -> bool:
        return self.jobq_task.done()

    def wait(self) -> None:
        """Also leaves the logs where `paths` says they are."""
        with contextlib.suppress(concurrent.futures.CancelledError):
            self.jobq_task.exception()
        for job in self._family():
            if not job._sub_jobs and not job._has_logs:
                job._save_logs()

    def cancel(self, check: bool = True) -> None:
        self.jobq_task.cancel()

    def _get_outcome_and_result(self) -> tuple[str, Any]:
        task = self.jobq_task
        if task.cancelled():
            raise UncompletedJobError(f"Job {self.job_id} was cancelled")
        error = task.exception()
        if error is None:
            return "success", task.results()[self.task_id or 0]
        if error.__cause__ is None:  # Its function raised nothing: it timed out, or was killed.
            raise UncompletedJobError(str(error))
        return "error", str(error.__cause__)

    def _get_logs_string(self, name: str) -> str:
        """A task's stdout and stderr are one log."""
        return self.jobq_task.logs(self.task_id or 0)

    def _save_logs(self) -> None:
        text = self.stdout() or ""
        self.paths.folder.mkdir(parents=True, exist_ok=True)
        for path in (self.paths.stdout, self.paths.stderr):
            path.write_text(text, encoding="utf-8")
        self._has_logs = True

    def _family(self) -> list[JobqJob[R]]:
        return [job for job in (self, *self._sub_jobs) if isinstance(job, JobqJob)]

    def _register_in_watcher(self) -> None:
        """The client has its own."""

    def __del__(self) -> None:
        if self._cancel_at_deletion:
            self.cancel()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_future": None}
