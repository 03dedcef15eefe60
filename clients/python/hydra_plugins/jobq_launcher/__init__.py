"""`hydra/launcher=jobq`. Every start of Hydra runs this file, so the work is in `_sweep`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf


class JobqLauncher(Launcher):
    """Makes a task of each run."""

    def __init__(self, **_options: Any) -> None:
        """The options are read from each run's own config, where they may depend on its values."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        from ._sweep import Sweep

        self._sweep = Sweep(hydra_context, task_function, config)

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        return self._sweep.launch(job_overrides, initial_job_idx)


ConfigStore.instance().store(
    group="hydra/launcher",
    name="jobq",
    # Open to any key, since the queue knows its options and checks them.
    node=OmegaConf.create(
        {"_target_": f"{__name__}.{JobqLauncher.__name__}", "queue": None}, flags={"struct": False}
    ),
    provider="jobq",
)
