"""Turns submitit's submissions and parameters into tasks."""

from __future__ import annotations

import datetime
import math
import uuid
from pathlib import Path
from typing import Any

from submitit import Executor, Job
from submitit.core.utils import DelayedSubmission, JobPaths

import jobq

from .job import JobqJob
from .runner import Runner, can_checkpoint

# A job that can checkpoint watches its own time. The queue steps in if it hangs for this long.
_OVERTIME_MINUTES = 5


class _EveryName(set):  # type: ignore[type-arg]
    """The queue checks its own options.

    It lists none, since AutoExecutor would take a listed name without a prefix away from Slurm.
    """

    def __contains__(self, name: object) -> bool:
        return True


class JobqExecutor(Executor):
    """It takes submitit's shared parameters, `array_parallelism`, and `jq enqueue`'s options."""

    job_class = JobqJob

    def __init__(
        self, folder: str | Path, queue: str | Path | None = None, max_num_timeout: int = 3
    ) -> None:
        super().__init__(folder)
        self.max_num_timeout = max_num_timeout
        self._queue = jobq.Queue(queue)
        JobPaths.get_first_id_independent_folder(self.folder).mkdir(parents=True, exist_ok=True)

    @classmethod
    def affinity(cls) -> int:
        """Used only when it is named."""
        return 0

    @classmethod
    def _valid_parameters(cls) -> set[str]:
        return _EveryName()

    def _internal_process_submissions(
        self, delayed_submissions: list[DelayedSubmission]
    ) -> list[Job[Any]]:
        options = self._options()
        for submission in delayed_submissions:
            submission.set_timeout(self.parameters.get("timeout_min", 0), self.max_num_timeout)
        if len(delayed_submissions) > 1:
            options.setdefault("group", f"{options.get('name', 'submitit')}-{uuid.uuid4().hex[:6]}")
        elif "group" not in options:
            options.pop("limit", None)
        tasks = jobq.Executor(self._queue).submit_many(
            Runner(delayed_submissions[0].function, self.folder),
            [(submission,) for submission in delayed_submissions],
            [{**_options_for(submission), **options} for submission in delayed_submissions],
        )
        ranks = range(int(options.get("ranks") or 1))
        jobs: list[Job[Any]] = []
        for task, submission in zip(tasks, delayed_submissions):
            job: JobqJob[Any] = JobqJob(self.folder, str(task.id), ranks, self._queue.address)
            job.attach(task)
            job.paths.folder.mkdir(parents=True, exist_ok=True)
            submission.dump(job.paths.submitted_pickle)
            jobs.append(job)
        return jobs

    def _options(self) -> dict[str, Any]:
        """submitit counts GPUs and memory for each node, and jobq for each rank."""
        given = dict(self.parameters)
        per_node = given.pop("tasks_per_node", 1)
        ranks = given.pop("nodes", 1) * per_node
        gpus, memory = given.pop("gpus_per_node", 0), given.pop("mem_gb", 0)
        if gpus > per_node and gpus % per_node:
            raise ValueError(f"{per_node} tasks cannot divide {gpus} GPUs; change gpus_per_node")
        given.pop("timeout_min", None)
        given.pop("stderr_to_stdout", None)  # They are one log in any case.
        options = {
            "ranks": ranks if ranks > 1 else None,
            "cpus": given.pop("cpus_per_task", None),
            "gpus": 1000 * gpus // per_node / 1000 if gpus < per_node else gpus // per_node,
            "memory": f"{math.ceil(memory * 1024 / per_node)}M" if memory else None,
            "limit": given.pop("array_parallelism", None),
        }
        return {**{name: value for name, value in options.items() if value}, **given}


def _options_for(submission: DelayedSubmission) -> dict[str, Any]:
    function, minutes = submission.function, submission._timeout_min
    if minutes and can_checkpoint(submission):
        minutes += _OVERTIME_MINUTES
    return {
        "name": getattr(function, "__name__", type(function).__name__),
        "timeout": datetime.timedelta(minutes=minutes) if minutes else None,
    }
