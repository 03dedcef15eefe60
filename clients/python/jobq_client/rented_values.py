"""Loads a pickle that a stranger may have written."""

from __future__ import annotations

import builtins
import collections
import importlib
import pickle
from collections.abc import Callable
from typing import IO, Any, NoReturn

from jobq_client import arrays
from jobq_client.errors import UnsafeValueError
from jobq_client.pickling import Definition, portable_name

# Calling any of these with plain arguments only makes a value.
_HARMLESS = {
    "builtins": {"complex", "dict", "float", "int", "list", "range", "set", "slice"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "datetime": {"date", "datetime", "time", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "fractions": {"Fraction"},
    "pathlib": {"PosixPath", "PurePosixPath"},
    arrays.__name__: {"make_array", "make_scalar", "make_size", "make_tensor"},
}
_LISTS = (list, collections.deque)

# The steps that change an object, each with a test of the stack and of what lies below its mark.
# Changing a tensor, or the bytes under it, could reach any memory.
_CHANGES: dict[bytes, Callable[[list[Any], list[Any]], bool]] = {
    pickle.APPEND: lambda stack, _: isinstance(stack[-2], _LISTS),
    pickle.APPENDS: lambda _, below: isinstance(below[-1][-1], _LISTS),
    pickle.SETITEM: lambda stack, _: isinstance(stack[-3], dict),
    pickle.SETITEMS: lambda _, below: isinstance(below[-1][-1], dict),
    pickle.ADDITEMS: lambda _, below: isinstance(below[-1][-1], set),
    pickle.BUILD: lambda stack, _: _are_plain_attributes(*stack[-2:]),
    pickle.NEWOBJ: lambda *_: False,
    pickle.NEWOBJ_EX: lambda *_: False,
    pickle.INST: lambda *_: False,
    pickle.OBJ: lambda *_: False,
}


def _are_plain_attributes(owner: Any, state: Any) -> bool:
    """A state_dict() and an exception have some. `__array_interface__` would name an address."""
    return (
        isinstance(owner, (collections.OrderedDict, Exception))
        and type(state) is dict
        and all(name == "__notes__" or not name.startswith("__") for name in state)
    )


def _checked(step: bytes) -> Callable[[Any], None]:
    def load(unpickler: Any) -> None:
        if not _CHANGES[step](unpickler.stack, unpickler.metastack):
            unpickler.refuse("an object that it changes after making it")
        pickle._Unpickler.dispatch[step[0]](unpickler)

    return load


class Unpickler(pickle._Unpickler):
    """Only the unpickler that is written in Python lets its steps be checked."""

    dispatch = {**pickle._Unpickler.dispatch, **{step[0]: _checked(step) for step in _CHANGES}}  # noqa: RUF012

    def __init__(self, file: IO[bytes], task: int) -> None:
        super().__init__(file)
        self._task = task

    def find_class(self, module: str, name: str) -> Any:
        module = portable_name(module)
        if (module, name) == (Definition.__module__, Definition.__name__):
            return lambda defined: self.refuse(repr(defined))
        builtin = getattr(builtins, name, None) if module == "builtins" else None
        is_exception = isinstance(builtin, type) and issubclass(builtin, Exception)
        if not is_exception and name not in _HARMLESS.get(module, ()):
            self.refuse(repr(f"{module}.{name}"))
        return getattr(importlib.import_module(module), name)

    def refuse(self, what: str) -> NoReturn:
        raise UnsafeValueError(
            f"task {self._task} ran on a rented machine, and its value holds {what}, which could"
            " run code here; return plain data, arrays or tensors, such as a state_dict()"
        )
