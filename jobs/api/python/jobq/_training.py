"""What the callbacks for Lightning and for Hugging Face's Trainer share."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

import jobq
from jobq._checkpoint_files import fill, staging

STOPPED = 128 + signal.SIGTERM
_RECORD = "jobq.json"


class Training:
    """One fit() or train() of a task, which may have several, also in several processes.

    A checkpoint records which of them saved it, and the `settings`. No other resumes from it.
    A script may skip the trainings that it has finished, or run them in any order. Then only the
    `names` of their files tell them apart. A lone training's are ignored, as many hold the time.
    """

    def __init__(
        self, rank: int, world_size: int, settings: Mapping[str, Any], names: Iterable[object]
    ) -> None:
        self._rank = rank
        self._world_size = world_size
        self._percent_done = 0
        self._tally = staging() / f"trainings-{rank}"
        with open(self._tally, "ab", buffering=0) as tally:
            tally.write(b".")
            number = tally.tell() - 1
        # Rank 0's, so that all ranks resume or none does.
        own_view = number, json.dumps(settings, sort_keys=True), _label([*sys.argv[1:], *names])
        number, described, self._label = self.gather(own_view)[0]
        self._identity = {"training": number, "settings": described}

        self.given = jobq._path_in("JQ_CHECKPOINT")
        own = self.given if jobq.resumed() else None
        record = (
            json.loads((own / _RECORD).read_bytes()) if own and (own / _RECORD).exists() else {}
        )
        is_ours = all(record.get(key) == value for key, value in self._identity.items())
        is_ours = is_ours and record.get("label") in (None, self._label)
        # What save() was told, if this training is to resume from `given`.
        self.record: dict[str, Any] | None = record if is_ours else None
        self.inherits = bool(self.given and not own and number == 0)
        self.has_foreign_checkpoint = bool(own and not record)
        self._is_repeated = record.get("training", 0) > number
        if record.get("training") == number and not is_ours:
            theirs = f"{record['settings']} {record.get('label') or ''}".rstrip()
            self.tell(f"starting anew, as the checkpoint was saved with {theirs}")

    def tell(self, text: str) -> None:
        if self._rank == 0:
            print(f"jobq: {text}", file=sys.stderr)

    def show_progress(self, done: float, total: float) -> None:
        percent = int(100 * done / total) if total > 0 else 0
        if self._rank == 0 and percent != self._percent_done:
            self._percent_done = percent
            jobq.progress(percent / 100)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value. They wait for each other."""
        values = [value] * self._world_size
        if self._world_size > 1:
            dist.all_gather_object(values, value)
        return values

    def is_stop_agreed(self, device: torch.device) -> bool:
        """Ranks get the signal at different moments, and have to save at the same step."""
        if self._world_size == 1:
            return jobq.stop_requested()
        count = torch.tensor(int(jobq.stop_requested()), device=device)
        dist.all_reduce(count)
        return bool(count.item())

    def save(
        self,
        files: Mapping[str, Path],
        step: int,
        metrics: Mapping[str, float],
        keep: int | None,
        record: Mapping[str, Any],
        has_ended: bool,
    ) -> None:
        """Makes a checkpoint of the files that the ranks see. Every rank must call it."""
        if self._is_repeated:
            return  # The next attempt needs the checkpoint of the later training.
        seen = self.gather(set(files))
        in_parts = any(names - seen[0] for names in seen)
        taken = {_RECORD}.union(*seen[: self._rank])
        label = self._label if has_ended or self._tally.stat().st_size > 1 else None

        def write(folder: Path) -> None:
            fill(folder, {name: file for name, file in files.items() if name not in taken})
            if self._rank == 0:
                (folder / _RECORD).write_text(
                    json.dumps({**self._identity, "label": label, **record})
                )

        if in_parts or self._rank == 0:
            metrics = metrics if self._rank == 0 else {}
            jobq._save(write, step, metrics, {"part": in_parts, "keep": keep})
        self.gather(None)  # On a stop, the first rank to exit ends the others.


def _label(names: Iterable[object]) -> str:
    """Without what differs between attempts: the task's folders, and Lightning's version."""
    text = " ".join(str(name) for name in names if name)
    for folder in filter(None, (os.environ.get("JQ_OUTPUT"), os.getcwd())):
        text = text.replace(folder, ".")
    return re.sub(r"\bversion_\d+", "version", text)


def is_automatic() -> bool:
    return jobq.active() and os.environ.get("JQ_AUTO") != "0"


def numbers(values: Mapping[str, Any]) -> dict[str, float]:
    return {
        str(name): float(value)
        for name, value in values.items()
        if isinstance(value, Real) or (torch.is_tensor(value) and value.numel() == 1)
    }


def offer_result(values: Mapping[str, float]) -> None:
    """What the script has put in the result stays."""
    members = {name: values[name] for name in values if name not in jobq._Script.result_names}
    if members and jobq.active():
        jobq._emit({"result": members})


@contextlib.contextmanager
def catching_stop() -> Iterator[None]:
    """As jobq.catch_stop() for a while. A handler of the script's own is still called."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.getsignal(signal.SIGTERM)
    if callable(before):
        signal.signal(signal.SIGTERM, lambda *call: (jobq._Stop.request(), before(*call)))
    else:
        jobq.catch_stop()
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)
