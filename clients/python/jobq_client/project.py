"""Tells the user's own code from installed packages, and finds what a function needs of each."""

from __future__ import annotations

import dis
import functools
import importlib.util
import inspect
import linecache
import os
import site
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_OURS = ("jobq", "jobq_client")


def describe_place() -> dict[str, Any]:
    """What the runner needs in order to import the user's modules as this process does.

    A module may parse the command line as it is imported.
    """
    folders = [os.path.realpath(folder) for folder in sys.path]
    path = [folder for folder in folders if not _is_pythons(folder)]
    return {"cwd": os.getcwd(), "path": path, "argv": list(map(str, sys.argv))}


def root_of(function: Callable[..., Any]) -> str:
    """The folder that it is imported from, if it is the user's own; else the script's."""
    while isinstance(function, functools.partial):
        function = function.func
    module = sys.modules.get(getattr(inspect.unwrap(function), "__module__", ""))
    for candidate in (module, sys.modules.get("__main__")):
        root = _import_root(candidate)
        if root and _is_users(root) and root != os.path.realpath(sysconfig.get_path("scripts")):
            return root
    return os.getcwd()


def folder_of(root: str) -> str:
    """The repository or project that holds this folder, or else itself."""
    for marker in (".git", "pyproject.toml"):
        for folder in (Path(root), *Path(root).parents):
            if folder in (Path.home(), *Path.home().parents):
                break
            if os.path.lexists(folder / marker):
                return str(folder)
    return root


class CodeUsed:
    """Collects the modules that some objects lead to."""

    def __init__(self) -> None:
        self._modules: set[str] = set()
        self._files: set[str] = set()

    def note(self, value: object) -> None:
        if isinstance(value, FunctionType):
            self._modules.update(_imports_in(value.__code__))
            if value.__module__ == "__main__":
                self._files.add(value.__code__.co_filename)
        if issubclass(type(value), ModuleType):  # Unlike isinstance, this wakes no lazy object.
            self._modules.add(vars(value).get("__name__", ""))
        else:
            owner = value if issubclass(type(value), (type, FunctionType)) else type(value)
            self._modules.add(str(owner.__module__))

    def sources(self) -> dict[str, list[str]]:
        """For tracebacks: a host has no notebook's cells, and a script may be edited meanwhile."""
        return {file: linecache.getlines(file) for file in sorted(self._files)}

    def packages(self) -> set[str]:
        """The installed ones among them, and among those that the user's modules have imported."""
        found: set[str] = set()
        seen = {"", "__main__"}
        while unseen := self._modules - seen:
            seen |= unseen
            for name in unseen:
                top = name.partition(".")[0]
                root = _root_of_package(top)
                if root and _holds_installed_packages(root) and top not in _OURS:
                    # A lazy package, such as transformers, imports nothing by itself.
                    is_lazy = type(sys.modules.get(top, sys)) is not ModuleType
                    found.add(name if is_lazy else top)
                elif root and _is_users(root) and name in sys.modules:
                    for value in list(vars(sys.modules[name]).values()):
                        self.note(value)
        return found


@functools.lru_cache(maxsize=4096)
def _imports_in(code: CodeType) -> frozenset[str]:
    """Up to where it sets a variable, which a package that it then imports must see."""
    steps = list(dis.get_instructions(code))
    names: set[str] = set()
    for place, step in enumerate(steps):
        if step.argval in ("putenv", "load_dotenv") or (
            step.argval == "environ" and any(map(_changes_mapping, steps[place + 1 : place + 3]))
        ):
            return frozenset(names)
        if step.opname == "IMPORT_NAME":
            names.add(step.argval)
    inner = (_imports_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return frozenset(names.union(*inner))


def _changes_mapping(step: dis.Instruction) -> bool:
    return step.opname == "STORE_SUBSCR" or step.argval in ("setdefault", "update")


def _import_root(module: ModuleType | None) -> str | None:
    """The entry of sys.path under which it lies."""
    file = getattr(module, "__file__", None)
    if not file or not os.path.isfile(file):
        return None
    package = getattr(module, "__package__", None)
    return str(Path(file).resolve().parents[package.count(".") + 1 if package else 0])


@functools.lru_cache(maxsize=None)
def _root_of_package(name: str) -> str | None:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    place = next(iter(spec.submodule_search_locations or ()), spec.has_location and spec.origin)
    return os.path.realpath(os.path.dirname(place)) if isinstance(place, str) else None


@functools.lru_cache(maxsize=None)
def _holds_installed_packages(folder: str) -> bool:
    is_site = Path(folder).name in ("site-packages", "dist-packages")
    return is_site or any(Path(folder).glob("*.dist-info"))


@functools.lru_cache(maxsize=None)
def _is_pythons(folder: str) -> bool:
    """Whether every process of this interpreter searches it, or it is no folder at all."""
    own = [os.path.dirname(os.__file__), *site.getsitepackages(), site.getusersitepackages()]
    is_own = any((folder + "/").startswith(os.path.realpath(each) + "/") for each in own)
    return is_own or not os.path.isdir(folder)


def _is_users(folder: str) -> bool:
    return not _is_pythons(folder) and not _holds_installed_packages(folder)
