"""jobq in Python. What a task calls is here, and needs only the standard library.

    lr = jobq.param("lr", 0.1)
    jobq.report({"loss": loss}, step)
    jobq.checkpoint("model.pt", step, {"loss": loss})
    jobq.result({"accuracy": accuracy})

Outside a task nothing is written, so a script runs either way. Numbers may be NumPy or PyTorch
scalars. Any thread or process of the task may call these functions.

The names that add tasks, such as `task` and `Queue`, are loaded from `jobq_client` on first use.
"""

from __future__ import annotations

import contextlib
import errno
import importlib
import json
import operator
import os
import shutil
import signal
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsIndex, TypedDict

if TYPE_CHECKING:
    from jobq_client.errors import Error as Error
    from jobq_client.errors import TaskFailedError as TaskFailedError
    from jobq_client.errors import UnsafeValueError as UnsafeValueError
    from jobq_client.functions import Executor as Executor
    from jobq_client.functions import task as task
    from jobq_client.queues import Queue as Queue
    from jobq_client.sweeps import sweep as sweep
    from jobq_client.tasks import Task as Task
    from jobq_client.volumes import Volume as Volume
else:

    def __getattr__(name: str) -> Any:
        if name not in _CLIENT_MODULES:
            raise AttributeError(f"module 'jobq' has no attribute {name!r}")
        return getattr(importlib.import_module(f"jobq_client.{_CLIENT_MODULES[name]}"), name)


_CLIENT_MODULES = {
    "Error": "errors",
    "TaskFailedError": "errors",
    "UnsafeValueError": "errors",
    "Executor": "functions",
    "task": "functions",
    "Queue": "queues",
    "sweep": "sweeps",
    "Task": "tasks",
    "Volume": "volumes",
}
_VALUES_FILE = "values.json"
# A write may be refused while the last few blocks are still counted as free.
_LEAST_FREE = 4 << 20


class Input(TypedDict):
    """A dependency or child of the task. What it does not have is None."""

    id: int
    name: str | None
    job: str | None
    state: str
    kind: str
    params: dict[str, Any] | None
    result: Any
    output: str | None
    checkpoint: str | None
    rented: bool


class _Script:
    """What the script does by itself, so that the frameworks' callbacks stay out of its way."""

    reads_checkpoints = False
    saves_checkpoints = False
    result_names: frozenset[str] = frozenset()


def active() -> bool:
    """Whether this process runs inside a task."""
    return bool(os.environ.get("JQ_EVENTS"))


def id() -> int | None:
    """The task's id."""
    text = os.environ.get("JQ_TASK")
    return int(text) if text else None


def rank() -> int:
    """Which rank of `--ranks`, or of torchrun, this process is, from 0."""
    return int(os.environ.get("RANK") or 0)


def world_size() -> int:
    """How many ranks the task has; 1 without `--ranks`."""
    return int(os.environ.get("WORLD_SIZE") or 1)


def params() -> dict[str, Any]:
    """The task's parameters; empty outside a task."""
    return dict(json.loads(os.environb.get(b"JQ_PARAMS") or b"{}"))


def param(name: str, default: Any = None) -> Any:
    """One parameter, or `default` if it was not given."""
    value = params().get(name)
    return default if value is None else value


def output_dir() -> Path:
    """The task's own folder, the same in every attempt; the current folder outside a task."""
    return _path_in("JQ_OUTPUT") or Path()


def last_checkpoint() -> Path | None:
    """The folder of the checkpoint to resume from, if there is one."""
    _Script.reads_checkpoints = True
    return _path_in("JQ_CHECKPOINT")


def resumed() -> bool:
    """Whether last_checkpoint() is this task's own, and not inherited by `--from-checkpoint`."""
    return bool(os.environ.get("JQ_RESUMED"))


def last_values() -> dict[str, Any]:
    """What checkpoint_values() saved in the checkpoint to resume from; else empty."""
    folder = last_checkpoint()
    if folder is None or not (folder / _VALUES_FILE).exists():
        return {}
    return dict(json.loads((folder / _VALUES_FILE).read_bytes()))


def inputs() -> list[Input]:
    """The task's dependencies and children."""
    file = _path_in("JQ_INPUTS")
    return list(json.loads(file.read_bytes())) if file else []


def report(metrics: Mapping[str, SupportsFloat], step: SupportsIndex | None = None) -> None:
    """Records one point of each metric. NaN and the infinities are kept."""
    if active():
        _emit(_measurement(step, metrics))


def progress(fraction: SupportsFloat) -> None:
    """Says how much of the work is done, from 0 to 1."""
    if active():
        _emit({"progress": _number("progress", fraction)})


def result(values: Mapping[str, Any]) -> None:
    """Sets members of the task's result. Several calls merge."""
    if active():
        _emit({"result": dict(values)})
        _Script.result_names = _Script.result_names.union(values)


def note(text: str) -> None:
    """Puts a line of at most 4 KiB in the queue's `events` view."""
    if active():
        _emit({"note": str(text)})


def port(name: str, number: SupportsIndex) -> None:
    """Says that this host has a server of the task on this port, for `jq show` to link to."""
    if active():
        _emit({"ports": {name: operator.index(number)}})


def spawn(children: Iterable[Mapping[str, Any]]) -> None:
    """Asks for children, each described like a line of `jq enqueue --from`.

    They are added if the task then exits 0, and it runs again when they have all ended.
    """
    if isinstance(children, Mapping):
        raise TypeError("spawn takes a list of tasks; write spawn([task]) for one")
    if active():
        _emit({"spawn": [dict(child) for child in children]})


def checkpoint_with(
    write: Callable[[Path], object],
    step: SupportsIndex | None = None,
    metrics: Mapping[str, SupportsFloat] | None = None,
) -> None:
    """Saves as a checkpoint whatever `write` puts in the empty folder that it is given.

    Nothing is copied. If `write` raises, nothing is saved. Outside a task it is not called.
    """
    _Script.saves_checkpoints = True
    _save(write, step, metrics, {})


def checkpoint(
    source: str | os.PathLike[str],
    step: SupportsIndex | None = None,
    metrics: Mapping[str, SupportsFloat] | None = None,
) -> None:
    """Saves a copy of a file, or of a folder's contents, as a checkpoint. The original stays."""
    checkpoint_with(_copier_of(source), step, metrics)


def checkpoint_part_with(
    write: Callable[[Path], object],
    step: SupportsIndex | None = None,
    metrics: Mapping[str, SupportsFloat] | None = None,
) -> None:
    """As checkpoint_with(), for this rank's part of a checkpoint that all ranks save together.

    Each must call it for the same steps, with file names of its own. It does not wait for them.
    """
    _Script.saves_checkpoints = True
    _save(write, step, metrics, {"part": True})


def checkpoint_part(
    source: str | os.PathLike[str],
    step: SupportsIndex | None = None,
    metrics: Mapping[str, SupportsFloat] | None = None,
) -> None:
    """As checkpoint_part_with(), with a copy of a file or of a folder's contents."""
    checkpoint_part_with(_copier_of(source), step, metrics)


def checkpoint_values(
    values: Mapping[str, Any],
    step: SupportsIndex | None = None,
    metrics: Mapping[str, SupportsFloat] | None = None,
) -> None:
    """Saves a few values as a checkpoint, for last_values() to return in the next attempt."""
    checkpoint_with(
        lambda folder: (folder / _VALUES_FILE).write_bytes(_json_line(dict(values))), step, metrics
    )


class _Stop:
    # Not a threading.Event: a signal handler must take no lock.
    requested = False

    @staticmethod
    def request(*_: object) -> None:
        _Stop.requested = True

    @staticmethod
    def forget_in_child() -> None:
        # multiprocessing ends its helpers with SIGTERM, and waits for them for ever.
        if signal.getsignal(signal.SIGTERM) is _Stop.request:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


os.register_at_fork(after_in_child=_Stop.forget_in_child)


def catch_stop() -> None:
    """From now on SIGTERM sets stop_requested() and no longer ends the process.

    Call it from the main thread. Outside a task SIGTERM keeps its meaning, since no checkpoint
    could be saved. It does so in forked children too, unless they call this themselves.
    """
    if active():
        signal.signal(signal.SIGTERM, _Stop.request)


def stop_requested() -> bool:
    """Whether to save a checkpoint now and exit with stop_exit_code(), without a result."""
    return _Stop.requested


def stop_exit_code() -> int:
    """143 after a request to stop, as for a process that SIGTERM ended; else 0.

    If the signal did not come from the worker, it would take 0 for success.
    """
    return 128 + signal.SIGTERM if _Stop.requested else 0


def _path_in(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value) if value else None


def _number(name: str, value: Any) -> float:
    try:
        # float() of a tensor that needs a gradient warns, and item() does not.
        scalar = value.item() if hasattr(value, "item") else value
        if not isinstance(scalar, (str, bytes)):
            return float(scalar)
    except (TypeError, ValueError, RuntimeError):
        pass
    raise TypeError(f"{name} must be one number, not {value!r}")


def _measurement(
    step: SupportsIndex | None, metrics: Mapping[str, SupportsFloat] | None
) -> dict[str, Any]:
    event: dict[str, Any] = {}
    if metrics is not None:
        event["metrics"] = {name: _number(f"metric {name!r}", metrics[name]) for name in metrics}
    if step is not None:
        event["step"] = operator.index(step)
    return event


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # Arrays and scalars of NumPy, PyTorch and JAX.
        return value.tolist()
    raise TypeError(f"jobq cannot write a {type(value).__name__} as JSON: {value!r}")


def _json_line(value: Mapping[str, Any]) -> bytes:
    return json.dumps(value, default=_plain, ensure_ascii=False).encode() + b"\n"


def _emit(event: Mapping[str, Any]) -> None:
    # Under torchrun, all ranks write to one file. RANK alone may be anything, such as a LoRA's.
    own = os.environ.get("RANK", "") if os.environ.get("WORLD_SIZE") else ""
    line = _json_line({**event, "rank": int(own)} if own.isdecimal() else event)
    # One unbuffered write, so that the lines of several threads or processes never mix.
    with open(os.environ["JQ_EVENTS"], "ab", buffering=0) as file:
        if file.write(line) != len(line):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), file.name)


def _save(
    write: Callable[[Path], object],
    step: SupportsIndex | None,
    metrics: Mapping[str, SupportsFloat] | None,
    event: Mapping[str, Any],
) -> None:
    if not active():
        return
    measurement = _measurement(step, metrics)
    staging = _path_in("JQ_STAGING")
    if staging is None:
        raise RuntimeError("cannot save a checkpoint: JQ_EVENTS is set but JQ_STAGING is not")
    if not output_dir().parent.exists():
        raise OSError(errno.ENODEV, "cannot save a checkpoint: the queue's storage has gone")
    # Not mkdtemp: its folders are private, and checkpoints on shared storage follow the umask.
    folder = staging.absolute() / uuid.uuid4().hex
    folder.mkdir(parents=True)
    try:
        write(folder)
    except BaseException as error:
        _discard(folder, error)
        raise
    _emit({"checkpoint": folder, **event, **measurement})


def _discard(folder: Path, error: BaseException) -> None:
    """Removing it makes room, so the worker is told if the lack of room was the cause."""
    # torch.save gives no errno.
    was_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    with contextlib.suppress(OSError):
        was_full = was_full or shutil.disk_usage(folder).free < _LEAST_FREE
    shutil.rmtree(folder, ignore_errors=True)
    if was_full:
        with contextlib.suppress(OSError):
            _emit({"storage_fault": "the disk was full"})


def _copier_of(source: str | os.PathLike[str]) -> Callable[[Path], None]:
    path = Path(source)

    def copy(folder: Path) -> None:
        path.stat()  # Only within a folder may a link dangle.
        _copy_following_links(path, folder if path.is_dir() else folder / path.name)

    return copy


def _copy_following_links(source: Path, target: Path) -> None:
    # Not copytree: it would copy a folder's mode too, and follow a link in a circle.
    if source.is_file():
        shutil.copy(source, target)
    elif source.is_dir():
        real = source.resolve()
        if source.is_symlink() and real in (source.parent.resolve() / source.name).parents:
            raise ValueError(f"cannot save a checkpoint: the link {source} leads in a circle")
        if real in target.resolve().parents:
            raise ValueError(
                f"cannot save {source} as a checkpoint: it holds the queue's storage;"
                " name a file, or a folder with only the checkpoint in it"
            )
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            _copy_following_links(entry, target / entry.name)
