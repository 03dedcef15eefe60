"""Packs a finished tree as a wheel, whose files pip lays out as that tree again."""

import base64
import hashlib
import platform
import zipfile
from collections.abc import Iterator
from pathlib import Path

from tools.install.commands import version_of
from tools.install.prefix import SHORT_NAMES

TAG = f"py3-none-manylinux_2_28_{platform.machine()}"

METADATA = """\
Metadata-Version: 2.1
Name: jobq
Version: {version}
Summary: A durable job queue for model training, in one SQLite file
Requires-Python: >=3.8
Description-Content-Type: text/markdown

{readme}"""

WHEEL = f"Wheel-Version: 1.0\nGenerator: jobq\nRoot-Is-Purelib: false\nTag: {TAG}\n"


def pack_wheel(tree: Path, folder: Path, *, level: int) -> Path:
    version = version_of(tree)
    name = f"jobq-{version}"
    aside = folder / f".{name}.whl.part"
    record = f"{name}.dist-info/RECORD"
    lines = [f"{record},,\n"]
    try:
        with zipfile.ZipFile(aside, "w") as wheel:

            def add(member: str, content: bytes, mode: int) -> None:
                entry = zipfile.ZipInfo(member)
                entry.external_attr = mode << 16
                wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, level)

            for member, content, mode in _members(tree, name, version):
                add(member, content, mode)
                digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
                lines.append(f'"{member}",sha256={digest.decode()},{len(content)}\n')
            add(record, "".join(lines).encode(), 0o100644)
        return aside.replace(folder / f"{name}-{TAG}.whl")
    finally:
        aside.unlink(missing_ok=True)


def _members(tree: Path, name: str, version: str) -> Iterator[tuple[str, bytes, int]]:
    """A wheel cannot hold links, so each becomes a copy. pip would overwrite another `jq`."""
    for path in sorted(tree.rglob("*")):
        place = path.relative_to(tree)
        if path.is_file() and place not in SHORT_NAMES:
            part = f"scripts/{path.name}" if place.parent.name == "bin" else f"data/{place}"
            yield f"{name}.data/{part}", path.read_bytes(), path.stat().st_mode
    python = tree / "share/jobq/python"
    for path in sorted(python.rglob("*")):
        place = path.relative_to(python)
        if path.is_file() and place.parts[0] != "startup" and path.name != "METADATA":
            yield str(place), path.read_bytes(), 0o100644
    readme = (tree / "share/doc/jobq/README.md").read_text()
    metadata = METADATA.format(version=version, readme=readme)
    yield f"{name}.dist-info/METADATA", metadata.encode(), 0o100644
    yield f"{name}.dist-info/WHEEL", WHEEL.encode(), 0o100644
