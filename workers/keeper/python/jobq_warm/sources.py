"""Tells installed code from the user's own, and notices when a cold start would load others."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from importlib.machinery import ModuleSpec, PathFinder

_OURS = os.path.dirname(os.path.dirname(__file__))


def _names_in(folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        return os.listdir(folder or ".")
    return []


def _version(path: str) -> tuple[int, int]:
    try:
        status = os.stat(path)
    except OSError:
        return (0, 0)
    return (status.st_ctime_ns, status.st_ino)


def _loaded_files() -> dict[str, str]:
    # A lazy module would import more if it were asked.
    modules = [item for item in list(sys.modules.items()) if isinstance(item[1], type(sys))]
    files = {name: object.__getattribute__(it, "__dict__").get("__file__") for name, it in modules}
    return {name: file for name, file in files.items() if file and os.path.isabs(file)}


class Sources:
    def __init__(self) -> None:
        self._began = time.time_ns()
        self._folder = os.getcwd()
        library = os.path.dirname(os.__file__)
        self._standard = {library, library + "/lib-dynload", _OURS}
        self._standard.update(entry for entry in sys.path if entry.endswith("/lib-dynload"))
        self._installed = self._standard | {
            entry
            for entry in sys.path
            if entry.endswith(("/site-packages", "/dist-packages"))
            or any(name.endswith(".dist-info") for name in _names_in(entry))
        }
        self._versions = {folder: _version(folder) for folder in self._installed}
        self._origins: dict[str, str | None] = {}
        self._searched: set[str] = set()

    def _is_installed(self, path: str) -> bool:
        return any(path.startswith(folder + "/") for folder in self._installed)

    def has_installed(self, spec: ModuleSpec) -> bool:
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations
        return all(self._is_installed(str(place)) for place in places or [])

    def is_standard(self, path: str) -> bool:
        """Of a top-level module's file."""
        folder = os.path.dirname(path)
        return (os.path.dirname(folder) if "/__init__." in path else folder) in self._standard

    def all_loaded_are_installed(self) -> bool:
        return all(map(self._is_installed, _loaded_files().values()))

    def note_search(self, name: str) -> None:
        """Also one that finds nothing, since it might succeed beside the script."""
        self._origins[name] = None

    def note_versions(self) -> None:
        for name, file in _loaded_files().items():
            if "." not in name and name != "__main__":
                self._origins[name] = file
            version = _version(file)
            # One that has changed since the start may have been read before that.
            self._versions[file] = version if version[0] < self._began else (0, 0)

    def are_current(self) -> bool:
        return all(_version(path) == version for path, version in self._versions.items())

    def follow_task(self) -> None:
        """Moves the search path to this task's own folder, such as its copy of an upload."""
        if (folder := os.getcwd()) != self._folder:
            for place, entry in enumerate(sys.path):
                if (entry + "/").startswith(self._folder + "/"):
                    sys.path[place] = folder + entry[len(self._folder) :]
        if startup := sys.modules.pop("jobq_startup", None):
            startup.follow_upload()
        for entry in sys.path_importer_cache.keys() - self._installed:
            if not self._is_installed(entry):
                del sys.path_importer_cache[entry]

    def are_shadowed(self) -> bool:
        """Whether a folder that is new on the search path holds a module that was looked for."""
        folders = set(sys.path) - self._installed - self._searched
        self._searched |= folders
        names = {name.partition(".")[0] for folder in folders for name in _names_in(folder)}
        for name in names & self._origins.keys():
            spec = PathFinder.find_spec(name)
            if spec and spec.origin != self._origins[name]:
                return True
        return False
