"""Searches over a function's arguments."""

from __future__ import annotations

import datetime
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jobq_client.calls import Call, packed
from jobq_client.functions import unwrapped
from jobq_client.queues import Queue
from jobq_client.tasks import Task


def sweep(
    fn: Callable[..., Any],
    *,
    space: Mapping[str, str | Sequence[Any]],
    goal: str,
    trials: int | None = None,
    parallel: int | None = None,
    sampler: str | None = None,
    rungs: Sequence[int] | None = None,
    seed: int | None = None,
    time_budget: str | float | datetime.timedelta | None = None,
    target: float | None = None,
    keep_trials: int | None = None,
    **options: Any,
) -> Task[dict[str, Any]]:
    """As `jq sweep`. Each trial calls `fn` with a keyword argument for each name of `space`.

    A range is text such as "log(1e-4,1)", or a list of choices. The task's value is the sweep's
    result, with `best`, `score` and `params`.
    """
    fn, own_options = unwrapped(fn)
    options = {**own_options, **options}
    queue = options.pop("queue", None)
    queue = queue if isinstance(queue, Queue) else Queue(queue)
    for name in space:
        if not (name.isascii() and name.isidentifier()):
            raise TypeError(f"{name!r} cannot name an argument; use ASCII letters, digits and _")
    placeholders = dict.fromkeys(space, 0)
    try:
        inspect.signature(fn).bind(**placeholders)
    except TypeError as error:
        raise TypeError(
            f"the space does not fit the function: {error}; functools.partial fixes an argument"
        ) from None
    settings = {
        "goal": goal,
        "space": space,
        "trials": trials,
        "parallel": parallel,
        "sampler": sampler,
        "rungs": rungs,
        "seed": seed,
        "time_budget": time_budget,
        "target": target,
        "keep_trials": keep_trials,
    }
    with packed(fn, [Call((), placeholders, {})], options, queue.address) as (entry,):
        entry["params"] = {k: v for k, v in entry["params"].items() if k not in space}
        entry["sweep"] = {k: v for k, v in settings.items() if v is not None}
        return queue.add([entry], are_functions=False)[0]
