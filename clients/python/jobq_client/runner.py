"""Runs one call inside its task. calls.py describes the attachment."""

from __future__ import annotations

import contextlib
import inspect
import linecache
import os
import pickle
import sys
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import IO, Any

import jobq
from jobq_client import values
from jobq_client.errors import Error
from jobq_client.pickling import PYTHON, read_header

# Well within the queue's limits for a result, to which the function may have added.
_LARGEST_RESULT = 128 << 10
_DEEPEST_RESULT = 32


def main() -> None:
    # The function may change the variables, and only the task's own process is to answer.
    path = os.path.join(os.environ["JQ_OUTPUT"], values.file_name(jobq.rank()))
    attempt, pid = int(os.environ["JQ_ATTEMPT"]), os.getpid()
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)
    try:
        os.environ["JQ_CALL"] = sys.argv[-1]
        value = _call(*_load(vars(sys.modules["__main__"]), enters=True))
        if os.getpid() != pid:
            return
        if jobq.stop_requested():
            sys.exit(jobq.stop_exit_code())
        values.write_value(path, value)
    except Exception as error:
        with contextlib.suppress(Exception):
            values.write_exception(path, attempt, error)
        raise
    jobq.result(_result_of(value))


def prepare_child(main: dict[str, Any]) -> None:
    """A child that multiprocessing has spawned has the task's folder, but not its definitions."""
    _load(main, enters=False)


def _call(function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        value = function(*args, **kwargs)
    except SystemExit as exit:
        if exit.code:
            raise
        return None
    if inspect.iscoroutine(value):
        import asyncio

        return asyncio.run(value)
    return value


class _Files:
    """Lets one Unpickler read from one file, and then from another."""

    def __init__(self, current: IO[bytes]) -> None:
        self.current: Any = current

    def read(self, size: int) -> bytes:
        return bytes(self.current.read(size))

    def readinto(self, buffer: memoryview) -> int:
        return int(self.current.readinto(buffer))

    def readline(self) -> bytes:
        return bytes(self.current.readline())


def _load(
    main: dict[str, Any], enters: bool
) -> tuple[Callable[..., Any], list[Any], dict[str, Any]]:
    attachment, offset = os.environ["JQ_ATTACHMENT"], int(os.environ["JQ_CALL"])
    with open(f"{attachment}/function", "rb") as code, open(
        f"{attachment}/arguments", "rb"
    ) as rest:
        header = read_header(code)
        if header["python"] != PYTHON:
            raise Error(
                f"the function was submitted from {header['python']}, but {sys.executable} on"
                f" {os.uname().nodename} is {PYTHON}; give the project a uv.lock, put the right"
                " python3 on that host's PATH, or name it in the variable JQ_PYTHON, as with the"
                " pool's --setup"
            )
        if enters:
            _enter(header["cwd"], header["path"])
            sys.argv[:] = header["argv"]
        values.loading_call.set()
        files = _Files(code)
        unpickler = pickle.Unpickler(files)
        function = unpickler.load()
        for file, lines in unpickler.load().items():
            linecache.cache[file] = (0, None, lines, file)
        rest.seek(offset)
        files.current = rest
        args, kwargs, places = unpickler.load()
        values.loading_call.clear()

    params = jobq.params()
    for name, position in places.items():
        if position is None:
            kwargs[name] = params[name]
        else:
            args[position] = params[name]
    _stand_in_for_script(main, unpickler.memo.copy().values())
    return function, args, kwargs


def _in_copy(path: str) -> str:
    """Its counterpart, if it is in the folder of which this task has a copy."""
    original = os.environ.get("JQ_UPLOADED_FROM")
    if original and (path + "/").startswith(original + "/"):
        return os.environ["JQ_UPLOAD"] + path[len(original) :]
    return path


def _enter(cwd: str, folders: list[str]) -> None:
    """Goes where the submitter was, and imports from where it did."""
    if sys.path[0] == os.getcwd():
        del sys.path[0]  # `python -m` put it there.
    if _in_copy(cwd) != cwd:
        os.makedirs(_in_copy(cwd), exist_ok=True)
        os.chdir(_in_copy(cwd))
    sys.path[:0] = [folder for folder in map(_in_copy, folders) if folder not in sys.path]


def _stand_in_for_script(main: dict[str, Any], loaded: Iterable[Any]) -> None:
    """torch.save and multiprocessing look for a script's classes and functions in __main__."""
    scopes = {}
    for value in loaded:
        if issubclass(type(value), (type, FunctionType)) and value.__module__ == "__main__":
            if value.__qualname__.isidentifier():
                main[value.__qualname__] = value
            scope = getattr(value, "__globals__", {})
            if scope.get("__name__") == "__main__":
                scopes[id(scope)] = scope
    for scope in scopes.values():
        if "__file__" in scope:
            scope["__file__"] = _in_copy(os.path.realpath(scope["__file__"]))
        main.update({name: value for name, value in scope.items() if not name.startswith("__")})


def _result_of(value: Any) -> dict[str, Any]:
    """A result is always an object."""
    if value is None or not _is_short_json(value):
        return {}
    return value if isinstance(value, dict) else {"value": value}


def _is_short_json(value: Any) -> bool:
    room, unseen = _LARGEST_RESULT, [(value, 0)]
    while unseen:
        value, depth = unseen.pop()
        if isinstance(value, (dict, list, tuple)):
            room -= 2 * len(value)
            if room < 0 or depth == _DEEPEST_RESULT:
                return False
            if isinstance(value, dict):
                if not all(isinstance(key, str) for key in value):
                    return False
                value = [*value, *value.values()]
            unseen += [(item, depth + 1) for item in value]
        elif room >= 0 and _is_json_scalar(value):
            room -= len(str(value))
        else:
            return False
    return room >= 0


def _is_json_scalar(value: Any) -> bool:
    if isinstance(value, str):
        is_short = len(value) <= _LARGEST_RESULT
        return is_short and "\0" not in value and value.encode(errors="replace").decode() == value
    if type(value).__module__ in ("numpy", "torch") and getattr(value, "ndim", None) == 0:
        value = value.item()
    return (
        value is None
        or isinstance(value, float)
        or (isinstance(value, int) and abs(value) < 1 << 63)
    )
