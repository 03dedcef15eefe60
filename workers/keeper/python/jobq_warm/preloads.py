"""Imports modules ahead of their tasks, and notes what each import depended on."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import FrameType
from typing import Any

from .keeper import libc
from .renewal import Renewal
from .sources import Sources

# Each optimiser imports this, which takes as long as PyTorch itself.
_COMPANIONS = {"torch": "torch._dynamo"}
# What compiled libraries read as they load. Python's own reads are seen as they happen.
_NATIVE_SETTINGS = (
    *(b"BLIS_", b"GOMP_", b"GOTO_", b"KMP_", b"MKL_", b"OMP_", b"OPENBLAS_"),
    *(b"ATEN_", b"C10_", b"GLOG_", b"NPY_", b"PYTORCH_", b"TF_", b"TORCH_", b"XLA_"),
)
# These ask for the current folder, but no result depends on it, or Renewal corrects them.
_FOLDER_IS_HARMLESS = (
    *("inspect", "multiprocessing.process", "tempfile"),
    *("rich", "torch._dynamo.config", "transformers.utils.auto_docstring"),
)


class UnforkableError(BaseException):
    """A module must be left to each task. No package's `except Exception` catches this."""


class _Import:
    """That of one of the modules that were asked for."""

    def __init__(self) -> None:
        self.read: set[bytes] = set()
        self.folder: str | None = None
        self.output: list[tuple[int, bytes]] = []
        self.packages: list[str] = []  # Each comes after those that it imports.
        self.uses: set[str] = set()  # Packages of earlier imports.


class _WatchedSpec(ModuleSpec):
    """Python asks for `_initializing` whenever a module that it has loaded is imported again."""

    on_import: Callable[[str], None]

    @property
    def _initializing(self) -> bool:
        _WatchedSpec.on_import(self.name.partition(".")[0])
        return False


class Preloads:
    def __init__(self, sources: Sources, renewal: Renewal) -> None:
        self._renewal = renewal
        self._sources = sources
        self._imports: list[_Import] = []
        self._variables = dict(os.environb)
        self.packages: set[str] = set()  # Those that the task has yet to import.

    def load(self, name: str) -> None:
        """Raises UnforkableError if it fails, or leaves anything that forks cannot share."""
        package = name.partition(".")[0]
        spec = _spec_of(package) or importlib.util.find_spec(package)
        if not spec or not self._sources.has_installed(spec):
            return
        record, known, resources = _Import(), set(sys.modules), _resources()
        _WatchedSpec.on_import = record.uses.add
        with _noting_reads(record), _holding_output(record), self._watching_searches():
            try:
                importlib.import_module(name)
                if package in _COMPANIONS and importlib.util.find_spec(_COMPANIONS[package]):
                    importlib.import_module(_COMPANIONS[package])
            except (Exception, SystemExit) as error:
                raise UnforkableError from error
        _let_libraries_prepare_for_forks()
        is_installed = self._sources.all_loaded_are_installed()
        if _resources() != resources or not is_installed or self._renewal.has_fixed_seed():
            raise UnforkableError
        self._watch(record, [module for module in list(sys.modules) if module not in known])
        record.packages = [it for it in record.packages if it not in known or it == package]
        self._imports.append(record)
        self._variables = dict(os.environb)

    def would_differ(self) -> bool:
        return any(map(self._what_has_changed, self._imports))

    def check_at_first_import(self, start_cold: Callable[[], None]) -> None:
        """The task may yet change its variables or its search path before it imports a package."""
        pid = os.getpid()

        def check(package: str) -> None:
            if package not in self.packages or os.getpid() != pid:
                return
            for record in self._take(package):
                shadowed = "sys.path" if self._sources.are_shadowed() else None
                if change := self._what_has_changed(record) or shadowed:
                    note = f"jobq: {change} changed before {package} was imported; starting cold\n"
                    os.write(2, note.encode())
                    start_cold()
                while record.output:
                    os.write(*record.output.pop(0))

        _WatchedSpec.on_import = check

    def _take(self, package: str) -> list[_Import]:
        """Counts a package as imported, with all that it imports. Returns what loaded them."""
        self.packages.discard(package)
        records = [record for record in self._imports if package in record.packages]
        for record in records.copy():
            self.packages.difference_update(record.packages[: record.packages.index(package)])
            for other in record.uses & self.packages:
                records += self._take(other)
        return records

    def _what_has_changed(self, record: _Import) -> str | None:
        now: dict[bytes, bytes] = vars(os.environ)["_data"]
        for name, _ in now.items() ^ self._variables.items():
            if name in record.read or name.startswith(_NATIVE_SETTINGS):
                return os.fsdecode(name)
        return "the folder" if record.folder and record.folder != os.getcwd() else None

    def _watch(self, record: _Import, modules: list[str]) -> None:
        for name in modules:
            package = name.partition(".")[0]
            spec, top = _spec_of(name), _spec_of(package)
            if type(spec) is ModuleSpec and top and self._is_a_third_partys(top):
                spec.__class__ = _WatchedSpec
                with contextlib.suppress(ValueError):
                    record.packages.remove(package)
                record.packages.append(package)
        self.packages.update(record.packages)

    def _is_a_third_partys(self, spec: ModuleSpec) -> bool:
        if spec.has_location and spec.origin:
            return not self._sources.is_standard(spec.origin)
        return spec.origin is None  # A namespace package.

    @contextlib.contextmanager
    def _watching_searches(self) -> Iterator[None]:
        sys.meta_path.insert(0, self)
        yield
        sys.meta_path.remove(self)

    def find_spec(self, name: str, path: object = None, _: object = None) -> None:
        """Finds nothing, but stops an import of the user's own code before that runs."""
        if path is not None:
            return
        self._sources.note_search(name)
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (it.find_spec(name, None) for it in finders if hasattr(it, "find_spec"))
        if (spec := next(filter(None, specs), None)) and not self._sources.has_installed(spec):
            raise UnforkableError


def _spec_of(name: str) -> ModuleSpec | None:
    with contextlib.suppress(AttributeError):
        spec: ModuleSpec | None = object.__getattribute__(sys.modules.get(name), "__spec__")
        return spec
    return None


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _resources() -> list[set[str]]:
    """Open files, threads and child processes. CUDA has the first two once it is initialised."""
    children = ""
    with contextlib.suppress(OSError), open("/proc/thread-self/children") as listing:
        children = listing.read()
    return [set(os.listdir("/proc/self/fd")), set(os.listdir("/proc/self/task")), {children}]


def _let_libraries_prepare_for_forks() -> None:
    """OpenBLAS ends its threads at a fork, and starts them again when it needs them."""
    if len(os.listdir("/proc/self/task")) > 1:
        if (child := ctypes.PyDLL(None).fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)


@contextlib.contextmanager
def _noting_reads(record: _Import) -> Iterator[None]:
    environ: Any = type(os.environ)
    get_variable, get_folder = environ.__getitem__, os.getcwd

    def note_variable(self: object, name: str) -> object:
        record.read.add(os.fsencode(name))
        return get_variable(self, name)

    def note_folder() -> str:
        frame = sys._getframe(1)
        while frame.f_back and _module_of(frame).startswith(("posixpath", "pathlib")):
            frame = frame.f_back
        if os.getcwd is note_folder and _module_of(frame) not in _FOLDER_IS_HARMLESS:
            record.folder = get_folder()
        return get_folder()

    environ.__getitem__, os.getcwd = note_variable, note_folder
    yield
    environ.__getitem__, os.getcwd = get_variable, get_folder


@contextlib.contextmanager
def _holding_output(record: _Import) -> Iterator[None]:
    """What an import prints belongs in the log of each task that makes it, and in no other."""
    held = {stream: (os.dup(stream), libc.memfd_create(b"output", 1)) for stream in (1, 2)}
    for stream, (_, memory) in held.items():
        os.dup2(memory, stream)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        libc.fflush(None)
        for stream, (original, memory) in held.items():
            if size := os.fstat(memory).st_size:
                record.output.append((stream, os.pread(memory, size, 0)))
            os.dup2(original, stream)
            os.close(original)
            os.close(memory)
