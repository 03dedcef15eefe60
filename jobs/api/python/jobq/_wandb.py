"""Gives each `wandb.init` of a task a run of its own, which is the same in every attempt.

Left to the worker's WANDB_RUN_ID, a second call would go on with the first one's run.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from pathlib import Path
from typing import Any

_CHOICES = ("id", "run_id", "resume_from", "fork_from")


def _withdraw_variables() -> None:
    """wandb reads them once, for all its runs, and refuses some arguments beside them."""
    if os.environ.get("WANDB_RUN_ID", "") == os.environ.get("JQ_WANDB_RUN_ID"):
        del os.environ["WANDB_RUN_ID"]
        if os.environ.get("WANDB_RESUME") == "allow":
            del os.environ["WANDB_RESUME"]


def _user_has_chosen(options: dict[str, Any]) -> bool:
    settings = options.get("settings") or {}
    given = [options, settings if isinstance(settings, dict) else vars(settings)]
    return (
        any(one.get(key) for one in given for key in _CHOICES)
        or any(one.get("resume") not in (None, "allow") for one in given)
        or any(f"WANDB_{key.upper()}" in os.environ for key in (*_CHOICES, "resume", "sweep_id"))
    )


def _claim_id() -> str:
    """The first that no process of this attempt has taken."""
    first = os.environ["JQ_WANDB_RUN_ID"]
    rank = os.environ.get("RANK", "0") if "WORLD_SIZE" in os.environ else "0"
    if rank != "0" and not first.endswith(f"-rank{rank}"):
        first += f"-rank{rank}"
    for number in itertools.count(1):
        run = first if number == 1 else f"{first}-{number}"
        with contextlib.suppress(FileExistsError):
            Path(os.environ["JQ_STAGING"], run).mkdir(parents=True)
            break
    return run


def adapt(module: Any) -> None:
    init = module.init

    @functools.wraps(init)
    def init_in_own_run(*args: Any, **options: Any) -> Any:
        _withdraw_variables()  # A preloaded interpreter gets them only after the import.
        with contextlib.suppress(KeyError, OSError):
            if not _user_has_chosen(options):
                options.update(id=_claim_id(), resume="allow")
        return init(*args, **options)

    _withdraw_variables()
    module.init = init_in_own_run
