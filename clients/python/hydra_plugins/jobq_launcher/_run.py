"""One run of a sweep, inside its task."""

from __future__ import annotations

import contextlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.singleton import Singleton
from hydra.core.utils import run_job, setup_globals
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, open_dict, read_write

import jobq

from ._outputs import copy_run_folder

# Stands for `hydra.job.id` in a folder's name until the queue has given it.
TASK_ID = "JOBQ_TASK_ID"
# The run's folder within the task's output, on a host that does not see the sweep's.
AWAY = "run"


@dataclass
class Run:
    config: DictConfig
    sweep_dir: str
    subdir: str

    def folders(self, task: int | None) -> tuple[str, str]:
        return self.sweep_dir.replace(TASK_ID, str(task)), self.subdir.replace(TASK_ID, str(task))


class Runner:
    """What the runs have in common. A host that reads the same in `marker` shares the folder."""

    def __init__(self, context: HydraContext, function: TaskFunction, marker: Path) -> None:
        self.__wrapped__ = function  # The client finds the user's project by this name.
        self._context = context
        self._singletons = Singleton.get_state()
        self._marker = marker
        self._token = marker.read_bytes()

    def __call__(self, run: Run) -> Any:
        Singleton.set_state(self._singletons)
        setup_globals()
        hydra = run.config.hydra
        with read_write(hydra), open_dict(hydra):
            hydra.job.id = str(jobq.id())
            hydra.runtime.cwd = os.getcwd()
            hydra.sweep.dir, hydra.sweep.subdir = self._folders_here(run)
        ended = run_job(
            hydra_context=self._context,
            task_function=self.__wrapped__,
            config=run.config,
            job_dir_key="hydra.sweep.dir",
            job_subdir_key="hydra.sweep.subdir",
        )
        # This raises the exception that run_job has caught.
        return ended.return_value

    def _folders_here(self, run: Run) -> tuple[str, str]:
        if not self._is_at_home():
            return str(jobq.output_dir()), AWAY
        folders = run.folders(jobq.id())
        if jobq.rank() == 0:
            # What an attempt on another host has left would later be copied over this one's files.
            copy_run_folder(jobq.output_dir() / AWAY, Path(*folders))
            shutil.rmtree(jobq.output_dir() / AWAY, ignore_errors=True)
        return folders

    def _is_at_home(self) -> bool:
        with contextlib.suppress(OSError):
            return self._marker.read_bytes() == self._token
        return False
