"""Pickles so that arrays and tensors can be loaded without trusting whoever wrote them."""

from __future__ import annotations

import functools
import json
import pickle
import sys
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import IO, Any, NoReturn

import jobq_client.cloudpickle as cloudpickle
from jobq_client import arrays
from jobq_client.errors import Error

_BY_VALUE: Any = cloudpickle.cloudpickle
_FORMAT = 1
_LONGEST_HEADER = 16 << 20
PYTHON = f"{sys.implementation.name} {sys.version_info[0]}.{sys.version_info[1]}"


def write_header(file: IO[bytes], fields: Mapping[str, Any]) -> None:
    file.write(json.dumps({"format": _FORMAT, "python": PYTHON, **fields}).encode() + b"\n")


def read_header(file: IO[bytes]) -> dict[str, Any]:
    header = dict(json.loads(file.readline(_LONGEST_HEADER)))
    if header["format"] != _FORMAT:
        raise Error("it was written by a later jobq; upgrade jobq on this host")
    return header


class Definition:
    """Goes ahead of a class or function that is pickled with its code, so a refusal can name it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, make: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        return make(*args)

    def __reduce__(self) -> Any:
        return Definition, (self._name,)


class Pickler(cloudpickle.Pickler):
    memo: Any
    globals_ref: dict[int, Any]

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, protocol=5)

    def reducer_override(self, obj: Any) -> Any:
        reduced = arrays.reduce(obj) or super().reducer_override(obj)
        if reduced is not NotImplemented and issubclass(type(obj), (type, FunctionType)):
            return Definition(f"{obj.__module__}.{obj.__qualname__}"), reduced[:2], *reduced[2:]
        return reduced

    def go_on_from(self, other: Pickler) -> None:
        """An object that both meet stays one object, if one Unpickler loads both pickles."""
        self.memo = other.memo
        self.globals_ref = dict(other.globals_ref)


class Unpickler(pickle.Unpickler):
    """For the value of a task. `python` is the version that wrote it."""

    def __init__(self, file: IO[bytes], task: int, python: str) -> None:
        super().__init__(file)
        self._task = task
        self._python = python
        with _BY_VALUE._DYNAMIC_CLASS_TRACKER_LOCK:
            self._known = set(_BY_VALUE._DYNAMIC_CLASS_TRACKER_BY_CLASS)

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(portable_name(module), name)
        if found is Definition and self._python != PYTHON:
            return self._refuse
        if module == _BY_VALUE.__name__ and name == "_class_setstate":
            return functools.partial(self._fill_in_new_class, found)
        return found

    def _fill_in_new_class(self, fill_in: Callable[..., Any], kind: type, state: Any) -> None:
        """A class that this process has would get the task's methods, with the task's globals."""
        if kind not in self._known:
            fill_in(kind, state)

    def _refuse(self, name: str) -> NoReturn:
        raise Error(
            f"the value of task {self._task} holds code of {self._python}, in {name!r}, and this is"
            f" {PYTHON}; load it with that version"
        )


def portable_name(module: str) -> str:
    return "pathlib" if module == "pathlib._local" else module  # Only Python 3.13 has that.
