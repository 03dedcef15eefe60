"""Runs a script, `-m MODULE` or `-c CODE` as Python itself would."""

from __future__ import annotations

import builtins
import contextlib
import linecache
import os
import re
import runpy
import sys
from collections.abc import Callable, Container
from functools import partial
from importlib.machinery import BuiltinImporter, SourceFileLoader
from types import ModuleType

_SETS_VARIABLE = re.compile(
    rb"environ\[.*\] *\+?=(?!=)|environ\.(setdefault|update)|(put|dot)env\("
)
_IMPORT = re.compile(rb"(?:^|; *)(?:import|from) +([\w., ]+)", re.MULTILINE)


class Command:
    def __init__(self, words: list[str], target: int) -> None:
        self._words = words
        self._flag = "-" + words[target][-1] if words[target].startswith("-") else ""
        self._target, *self._arguments = words[target + bool(self._flag) :]
        self._source = b""

    def prepare(self) -> Callable[[], object] | None:
        """None if only a cold start can run it, or say what is wrong with it.

        What it returns has no frame of its own.
        """
        sys.argv[:] = [self._flag or self._target, *self._arguments]
        if sys.version_info >= (3, 10):
            sys.orig_argv[:] = self._words
        main = ModuleType("__main__")
        vars(main).update(__loader__=BuiltinImporter, __builtins__=builtins)
        if sys.version_info < (3, 14):
            main.__annotations__ = {}
        sys.modules["__main__"] = main
        try:
            prepare = {"-m": self._prepare_module, "-c": self._prepare_code}.get(self._flag)
            return (prepare or self._prepare_script)(main)
        except (OSError, SyntaxError, ValueError):
            return None

    def sets_variables_before_importing(self, packages: Container[str]) -> bool:
        """By the look of its text. That spares such a script from being started twice."""
        if b"env" not in self._source or not (setting := _SETS_VARIABLE.search(self._source)):
            return False
        imported = b" ".join(_IMPORT.findall(self._source, setting.end())).decode()
        return any(name in packages for name in re.findall(r"\w+", imported))

    def _prepare_module(self, _: ModuleType) -> Callable[[], object] | None:
        if hasattr(sys.modules.get(self._target), "__cached__"):
            return None  # It would run twice.
        sys.path.insert(0, os.getcwd())
        for ending in (".py", "/__main__.py"):
            with contextlib.suppress(OSError):
                self._read(self._target.replace(".", "/") + ending)
        return partial(vars(runpy)["_run_module_as_main"], self._target)

    def _prepare_code(self, main: ModuleType) -> Callable[[], object]:
        sys.path.insert(0, "")
        self._source = os.fsencode(self._target)
        code = compile(self._target, "<string>", "exec", dont_inherit=True)
        if register := getattr(linecache, "_register_code", None):  # For tracebacks, from 3.13.
            register(
                code if "code" in register.__code__.co_varnames else "<string>",
                self._target,
                "<string>",
            )
        return partial(exec, code, vars(main))

    def _prepare_script(self, main: ModuleType) -> Callable[[], object] | None:
        if not os.path.isfile(self._target):
            return None
        path = self._target
        if sys.version_info >= (3, 9):
            path = os.path.join(os.getcwd(), path)
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
        self._read(path)
        loader = SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __cached__=None, __loader__=loader)
        return partial(exec, compile(self._source, path, "exec", dont_inherit=True), vars(main))

    def _read(self, path: str) -> None:
        with open(path, "rb") as file:
            self._source = file.read()
