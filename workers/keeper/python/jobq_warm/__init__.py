"""Warm starts for Python: imports installed packages once, and forks a process for each task."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from . import ending, keeper
from .command import Command
from .ending import prepare_to_end_with
from .preloads import Preloads, UnforkableError
from .renewal import Renewal
from .sources import Sources

__all__ = ["await_task", "prepare_to_end_with"]


def await_task() -> Callable[[], object]:
    """Returns in each task's process, with what it is to run."""
    target, modules = int(sys.argv[1]), sys.argv[2].split(",")
    offer = keeper.Offer()
    if getattr(sys.flags, "safe_path", False):
        offer.first_task().start_cold()
    del sys.path[0]  # The loader's folder.
    sources = Sources()
    if not sources.all_loaded_are_installed() or not offer.origin.can_show():
        offer.first_task().start_cold()

    ending.register_last_handler()
    renewal = Renewal()
    preloads = Preloads(sources, renewal)
    with renewal.noting_generators():
        for module in filter(None, modules):
            try:
                preloads.load(module)
            except UnforkableError:
                _load_only(offer, [other for other in modules if other != module])
    sources.note_versions()
    ending.spare_what_is_loaded()
    gc.freeze()

    task = offer.serve(sources.are_current)
    command = Command(task.words, target)
    sources.follow_task()
    run = command.prepare()
    if (
        run is None
        or sources.are_shadowed()
        or preloads.would_differ()
        or command.sets_variables_before_importing(preloads.packages)
    ):
        task.start_cold()
    renewal.renew()
    preloads.check_at_first_import(task.start_cold)
    return run


def _load_only(offer: keeper.Offer, modules: list[str]) -> NoReturn:
    """An import cannot be undone, so this starts over."""
    words = [*offer.origin.words[:-1], os.fsencode(",".join(modules))]
    os.execve(sys.executable, words, offer.origin.variables)
