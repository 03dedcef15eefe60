"""The submitter's side of a sweep. It composes each run's config, so no host needs the files."""

from __future__ import annotations

import concurrent.futures
import contextlib
import logging
import math
import os
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra import version
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus, configure_log, filter_overrides, setup_globals
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

import jobq

from ._outputs import copy_run_folder
from ._run import AWAY, TASK_ID, Run, Runner

log = logging.getLogger("jobq")


class Sweep:
    def __init__(self, context: HydraContext, function: TaskFunction, config: DictConfig) -> None:
        self._context = context
        self._function = function
        self._config = config
        self._queue = jobq.Queue(config.hydra.launcher.queue)
        self._group = f"{config.hydra.job.name}-{uuid.uuid4().hex[:6]}"

    def launch(self, batch: Sequence[Sequence[str]], first: int) -> list[JobReturn]:
        setup_globals()
        configure_log(self._config.hydra.hydra_logging, self._config.hydra.verbose)
        runner = Runner(self._context, self._function, self._mark_folder())
        prepared = [self._prepare(each, number) for number, each in enumerate(batch, first)]
        executor = jobq.Executor(self._queue)
        tasks = executor.submit_many(
            runner, [(run,) for run, _ in prepared], [options for _, options in prepared]
        )
        runs: dict[object, tuple[jobq.Task[Any], Run]] = {
            task: (task, run) for task, (run, _) in zip(tasks, prepared)
        }
        try:
            log.info(f"Launching {len(tasks)} jobs with jobq")
            for task, overrides, (run, options) in zip(tasks, batch, prepared):
                where = f"task {task.id} in {options['group']}"
                words = " ".join(filter_overrides(overrides))
                log.info(f"\t#{run.config.hydra.job.num} ({where}) : {words}")
            ended = {
                task: self._collect(*runs[task]) for task in concurrent.futures.as_completed(tasks)
            }
        except KeyboardInterrupt:
            # Those in line go first, or they would take the places of the running ones.
            executor.shutdown(wait=False, cancel_futures=True)
            for task in tasks:
                task.cancel()
            raise
        return [ended[task] for task in tasks]

    def _mark_folder(self) -> Path:
        marker = Path(str(self._config.hydra.sweep.dir), ".jobq").absolute()
        marker.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError), marker.open("x") as file:
            file.write(uuid.uuid4().hex)
        return marker

    def _prepare(self, overrides: Sequence[str], number: int) -> tuple[Run, dict[str, Any]]:
        """Returns it with its options, which like its folder may depend on its values."""
        config = self._context.config_loader.load_sweep_config(self._config, list(overrides))
        hydra = config.hydra
        with open_dict(hydra):
            hydra.job.id, hydra.job.num = TASK_ID, number
        sweeps_own = HydraConfig.instance().cfg
        HydraConfig.instance().set_config(config)
        try:
            run = Run(config, os.path.abspath(str(hydra.sweep.dir)), str(hydra.sweep.subdir))
            given: Any = OmegaConf.to_container(hydra.launcher, resolve=True)
        finally:
            HydraConfig.instance().cfg = sweeps_own
        del given["_target_"], given["queue"]
        params = {**_params_of(overrides), **given.pop("params", {})}
        return run, {"name": hydra.job.name, "group": self._group, **given, "params": params}

    def _collect(self, task: jobq.Task[Any], run: Run) -> JobReturn:
        """It is put together here, since a rented machine may send back only plain data."""
        folder = Path(*run.folders(task.id))
        hydra = run.config.hydra
        with read_write(hydra), open_dict(hydra):
            hydra.job.id, hydra.runtime.output_dir = str(task.id), str(folder)
        chdir = not version.base_at_least("1.2") if hydra.job.chdir is None else hydra.job.chdir
        ended = JobReturn(
            overrides=list(hydra.overrides.task),
            cfg=OmegaConf.masked_copy(run.config, [str(k) for k in run.config if k != "hydra"]),
            hydra_cfg=OmegaConf.masked_copy(run.config, "hydra"),
            working_dir=str(folder) if chdir else os.getcwd(),
            task_name=hydra.job.name,
        )
        try:
            if self._queue.address.startswith("ssh://") and not folder.exists():
                log.warning(f"The files of task {task.id} are in {task.output} on the queue's host")
            copy_run_folder(task.output / AWAY, folder)
            if task.cancelled():
                raise jobq.TaskFailedError(f"task {task.id} was cancelled")
            ended.return_value, ended.status = task.result(), JobStatus.COMPLETED
        except Exception as error:
            ended.return_value, ended.status = error, JobStatus.FAILED
            log.error(f"Job #{hydra.job.num} (task {task.id}) failed: {error!r}")
        return ended


def _params_of(overrides: Sequence[str]) -> dict[str, Any]:
    """What is no number, boolean or string stays as it was typed."""
    params = {}
    for override in OverridesParser.create().parse_overrides(list(overrides)):
        value = override.value()
        is_plain = (
            math.isfinite(value) if isinstance(value, float) else isinstance(value, (int, str))
        )
        name = override.get_key_element().lstrip("+")
        params[name] = value if is_plain else override.get_value_element_as_str()
    return params
