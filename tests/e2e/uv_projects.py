"""Projects for uv, and the index that has their dependencies."""

import json
import sys
import sysconfig
import tarfile
from pathlib import Path

from harness import BIN
from test_upload import write
from torch_index import write_wheel

UV = BIN.parent / "share/jobq/uv"
PYTHON = "{}.{}".format(*sys.version_info)
# uv has this one built in, so it needs no index.
PACKAGED = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'


def write_index(folder):
    """Each package has a `VERSION`. The program of `base` prints that of a module."""
    program = "def main():\n import sys; print(__import__(sys.argv[1]).VERSION)\n"
    for package, version in ("base", "1"), ("base", "2"), ("plots", "1"), ("lint", "1"):
        files = {f"{package}/__init__.py": f"VERSION = '{version}'\n{program}"}
        if package == "base":
            entries = "[console_scripts]\nversion-of = base:main\n"
            files[f"base-{version}.dist-info/entry_points.txt"] = entries
        write_wheel(folder, version, files, package)


def pyproject(name, dependencies=("base==1",), more=""):
    return (
        f'[project]\nname = "{name}"\nversion = "0"\nrequires-python = ">=3.8"\n'
        f"dependencies = {json.dumps(dependencies)}\n{more}\n"
    )


def write_workspace(folder, version):
    """`app` in a src layout, a member and a path dependency, each of which has this `VERSION`."""
    tables = f"""{PACKAGED}
        [project.scripts]
        app = "app:main"
        [tool.uv.workspace]
        members = ["member"]
        [tool.uv.sources]
        member = {{ workspace = true }}
        beside = {{ path = "vendor/beside" }}"""
    constant = f"VERSION = '{version}'\n"
    main = "def main():\n import base, beside, member\n"
    main += " print(VERSION, member.VERSION, beside.VERSION, base.__file__)\n"
    files = {
        "pyproject.toml": pyproject("app", ["base==1", "member", "beside"], tables),
        "src/app/__init__.py": constant + main,
    }
    for name, place in ("member", "member"), ("beside", "vendor/beside"):
        files[f"{place}/pyproject.toml"] = pyproject(name, [], PACKAGED)
        files[f"{place}/src/{name}/__init__.py"] = constant
    write(folder, files)


def offer_python(folder, url):
    """Offers this Python as uv's makers do theirs. Returns the variables that lead uv there."""
    library = Path(sysconfig.get_path("stdlib"))
    parts = ["collections", "ctypes", "encodings", "importlib", "json", "pathlib", "re"]
    parts += ["sysconfig", "urllib", "lib-dynload", *(file.name for file in library.glob("*.py"))]
    with tarfile.open(folder / "python.tar.gz", "w:gz", compresslevel=0) as archive:
        archive.add(Path(sys.executable).resolve(), f"python/bin/python{PYTHON}")
        for part in parts:
            archive.add(library / part, f"python/lib/python{PYTHON}/{part}")
    build = dict(zip(("major", "minor", "patch"), sys.version_info[:3], strict=True))
    build |= {"name": "cpython", "arch": {"family": "x86_64"}, "os": "linux", "libc": "gnu"}
    (folder / "pythons.json").write_text(
        json.dumps({"ours": {**build, "url": f"{url}/python.tar.gz"}})
    )
    return {"UV_PYTHON_DOWNLOADS": "auto", "UV_PYTHON_DOWNLOADS_JSON_URL": f"{url}/pythons.json"}
