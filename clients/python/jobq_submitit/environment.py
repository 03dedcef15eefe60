"""What a job learns about itself from submitit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from submitit import JobEnvironment
from submitit.core.utils import JobPaths
from submitit.helpers import TorchDistributedEnvironment

import jobq


class JobqJobEnvironment(JobEnvironment):
    _env: ClassVar[dict[str, str]] = {
        "job_id": "JQ_TASK",
        "num_tasks": "WORLD_SIZE",
        "num_nodes": "GROUP_WORLD_SIZE",
        "node": "GROUP_RANK",
        "global_rank": "RANK",
        "local_rank": "LOCAL_RANK",
    }

    @property
    def hostnames(self) -> Sequence[str]:
        """Only the first, where the ranks meet. A rank is not told of the others."""
        return [os.environ.get("MASTER_ADDR") or self.hostname]


def enter(folder: Path) -> None:
    """Makes this process a job of submitit. On a host without `folder`, the output stands in."""
    is_here = JobPaths.get_first_id_independent_folder(folder).is_dir()
    os.environ["SUBMITIT_EXECUTOR"] = JobqJobEnvironment.name()
    os.environ["SUBMITIT_FOLDER"] = str(folder if is_here else jobq.output_dir())
    JobqJobEnvironment().paths.folder.mkdir(parents=True, exist_ok=True)
    TorchDistributedEnvironment.export = _export


_submitits_export = TorchDistributedEnvironment.export


def _export(
    self: TorchDistributedEnvironment,
    set_cuda_visible_devices: bool = True,
    overwrite: bool = False,
) -> TorchDistributedEnvironment:
    """submitit's own refuses the variables that ranks have, and picks GPUs of other tasks."""
    if "RANK" not in os.environ:
        _submitits_export(self, set_cuda_visible_devices=False, overwrite=True)
    if set_cuda_visible_devices:
        devices = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        first = self.local_rank * len(devices) // int(os.environ["LOCAL_WORLD_SIZE"])
        os.environ["CUDA_VISIBLE_DEVICES"] = devices[first]
    return self
