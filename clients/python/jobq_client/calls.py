"""Packs calls of a function into attachments, and describes each as an entry for the queue.

An attachment has two files. `function` holds a header and the pickled function, and `arguments` a
pickle for each call, at the offset that the task's command names. runner.py reads them.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

from jobq_client import locked, project, values
from jobq_client.entries import entry_of, listed
from jobq_client.errors import Error
from jobq_client.pickling import Pickler, write_header
from jobq_client.tasks import Task

# A host fetches the whole attachment of any task that it runs.
_ARGUMENT_BYTES = 8 << 20
_LONGEST_PARAMETER = 256
_MOST_PARAMETERS = 64
_NOT_FOR_FUNCTIONS = ("command", "job", "shell", "grid", "array")
_CLIENT_MODULES = ("jobq_client.functions", "jobq_client.runner")


class Call(NamedTuple):
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    options: Mapping[str, Any]


@contextlib.contextmanager
def packed(
    function: Callable[..., Any], calls: Iterable[Call], options: Mapping[str, Any], address: str
) -> Iterator[list[dict[str, Any]]]:
    """The entries name temporary folders, so the queue must take them inside the block."""
    if not callable(function):
        raise TypeError(f"a task needs a function, not {function!r}")
    if values.loading_call.is_set():
        raise Error(
            "a module submits a function as it is imported, so each task would add another; put"
            " that line under `if __name__ == '__main__':`, or in a function"
        )
    with tempfile.TemporaryDirectory(prefix="jobq-") as folder:
        with contextlib.closing(_Packer(function, options, address, folder)) as packer:
            entries = [packer.entry_for(call) for call in calls]
        _check_keys(entries)
        yield entries


class _CallPickler(Pickler):
    """Notes the tasks and the modules that it meets."""

    def __init__(self, file: IO[bytes], address: str) -> None:
        super().__init__(file)
        self._address = address
        self.tasks: list[int] = []
        self.code = project.CodeUsed()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Task):
            self.tasks.append(obj.id_in(self._address))
            return values.value_of_input, (obj.id, obj.is_function)
        self.code.note(obj)
        return super().reducer_override(obj)


class _Packer:
    def __init__(
        self, function: Callable[..., Any], options: Mapping[str, Any], address: str, folder: str
    ) -> None:
        self._options = options
        self._address = address
        self._folder = folder
        self._names = _positional_names(function)
        self._root = project.root_of(function)
        self._project = project.folder_of(self._root)
        self._uv_options = functools.lru_cache(maxsize=None)(locked.uv_options)
        self._name = getattr(function, "__name__", type(function).__name__)
        self._attachment = ""
        self._arguments: IO[bytes] | None = None
        self._plain_calls: dict[object, str] = {}

        self._function_file = os.path.join(folder, "function")
        with open(self._function_file, "wb") as file:
            write_header(file, project.describe_place())
            self._shared = _CallPickler(file, address)
            self._shared.dump(function)
            self._shared.dump(self._shared.code.sources())
        self._common = self._entry_with(options, self._shared.tasks, self._shared.code.packages())

    def entry_for(self, call: Call) -> dict[str, Any]:
        arguments = self._file_with_room()
        args, kwargs = list(call.args), dict(call.kwargs)
        params, places = self._take_parameters(args, kwargs)
        tasks: list[int] = []
        packages: set[str] = set()

        # Calls that consist of parameters alone share one pickle.
        shape = tuple(places.items()) if len(places) == len(args) + len(kwargs) else None
        offset = self._plain_calls.get(shape)
        if offset is None:
            offset = str(arguments.tell())
            pickler = _CallPickler(arguments, self._address)
            pickler.go_on_from(self._shared)
            pickler.dump((args, kwargs, places))
            tasks, packages = pickler.tasks, pickler.code.packages()
            if shape is not None:
                self._plain_calls[shape] = offset

        entry = self._common
        if call.options or tasks or packages:
            entry = self._entry_with(
                {**self._options, **call.options},
                [*self._shared.tasks, *tasks],
                self._shared.code.packages() | packages,
            )
        return {
            **entry,
            "command": [*values.COMMAND, offset],
            "attachment": self._attachment,
            "params": {**entry["params"], **params},
        }

    def close(self) -> None:
        if self._arguments:
            self._arguments.close()

    def _entry_with(
        self, options: Mapping[str, Any], tasks: list[int], packages: set[str]
    ) -> dict[str, Any]:
        entry = {"name": self._name, "project": self._project, **entry_of(options)}
        for name in _NOT_FOR_FUNCTIONS:
            if name in entry:
                raise TypeError(f"a function takes no {name!r}; use map() or Queue.enqueue()")
        entry["params"] = {**entry.pop("param", {}), **entry.get("params", {})}
        entry["after"] = [*listed(entry.get("after", ())), *tasks]
        entry["preload"] = [*_CLIENT_MODULES, *listed(entry.get("preload", sorted(packages)))]
        top = os.path.realpath(entry.get("upload", entry["project"]))
        if uv_options := "\n".join(self._uv_options(self._root, top)):
            env = entry.get("env", [])
            entry["env"] = (
                {**env, "JQ_UV_OPTIONS": uv_options}
                if isinstance(env, Mapping)
                else [*env, f"JQ_UV_OPTIONS={uv_options}"]
            )
        return entry

    def _take_parameters(
        self, args: list[Any], kwargs: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, int | None]]:
        """Returns the plain arguments by name, and the position that each has left empty."""
        params: dict[str, Any] = {}
        places: dict[str, int | None] = {}
        for position, (name, value) in enumerate(zip(self._names, args)):
            if _is_parameter(name, value) and name not in kwargs:
                params[name], places[name], args[position] = value, position, None
        for name, value in kwargs.items():
            if _is_parameter(name, value) and len(params) < _MOST_PARAMETERS:
                params[name], places[name], kwargs[name] = value, None, None
        return params, places

    def _file_with_room(self) -> IO[bytes]:
        if self._arguments is None or self._arguments.tell() > _ARGUMENT_BYTES:
            self.close()
            self._plain_calls.clear()
            self._attachment = tempfile.mkdtemp(dir=self._folder)
            os.link(self._function_file, os.path.join(self._attachment, "function"))
            self._arguments = open(os.path.join(self._attachment, "arguments"), "wb")  # noqa: SIM115
        return self._arguments


def _positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _is_parameter(name: str, value: Any) -> bool:
    """Whether the queue would store it, and hand it to the task, exactly as it is."""
    if not (name.isascii() and name.isidentifier()):
        return False
    if type(value) is str:
        return len(value) <= _LONGEST_PARAMETER and value.isprintable() and "{jq." not in value
    if type(value) is float:
        return math.isfinite(value)
    return type(value) in (bool, int) and abs(value) < 1 << 63


def _check_keys(entries: Sequence[Mapping[str, Any]]) -> None:
    """Calls with one key are one task, so the later would get the value of the first."""
    seen = set()
    for entry in entries:
        if "key" not in entry:
            continue
        key = str(entry["key"])
        names = re.findall(r"\{(\w+)\}", key)
        for name in names:
            if name not in entry["params"]:
                raise Error(
                    f"the key {key!r} names {name!r}, but the call passes no number, boolean or"
                    " short string of that name"
                )
        filled = (key, *(str(entry["params"][name]) for name in names))
        if filled in seen:
            raise Error(
                f"two calls have the key {key!r}; name an argument in it, as in 'run-{{lr}}'"
            )
        seen.add(filled)
