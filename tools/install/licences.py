"""Gathers the licences of the conda packages that an installation holds parts of."""

import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

type Package = dict[str, Any]

HEADING = """\
This installation of jobq holds parts of these packages, as conda-forge built them. Each one's
licence, if it comes with a text, is in the folder of its name. The recipe of a package, at
conda-forge, names its source. The libraries in lib/jobq have no debugging information, and one has
another list of the libraries that it needs. They are otherwise unchanged. You may replace them
with builds of your own. This software is based in part on the work of the Independent JPEG Group.

"""


def write_licences(
    folder: Path, environment: Path, borrowed: Iterable[Path], package_list: Path
) -> list[str]:
    """Returns the packages whose licences have been cleaned out of the installer's cache."""
    files = {file.resolve() for file in borrowed}
    owned = {str(file.relative_to(environment.resolve())) for file in files}
    compiled_in = _compiled_in(package_list)
    records = (json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json"))
    packages = [p for p in records if p["name"] in compiled_in or not owned.isdisjoint(p["files"])]
    packages.sort(key=lambda package: package["name"])

    folder.mkdir()
    lines = (f"{p['name']} {p['version']} ({p['build']}): {p['license']}\n" for p in packages)
    (folder / "README").write_text(HEADING + "".join(lines))
    return [p["name"] for p in packages if not _copy_texts(p, environment, folder / p["name"])]


def _compiled_in(package_list: Path) -> set[str]:
    """Headers and static libraries leave no file to go by."""
    section = package_list.read_text().partition("\n# Libraries")[2].partition("\n\n")[0]
    return set(re.findall(r"(?m)^[\w.-]+(?==)", section))


def _copy_texts(package: Package, environment: Path, folder: Path) -> bool:
    info = Path(package["extracted_package_dir"]) / "info"
    if (info / "licenses").is_dir():
        shutil.copytree(info / "licenses", folder)
    for name in package["files"]:
        if name.startswith("share/licenses/"):
            folder.mkdir(exist_ok=True)
            shutil.copy(environment / name, folder)
    return info.is_dir()
