"""Makes of a finished tree the folder that checks jobq on a GPU host."""

import shutil
from pathlib import Path

from tools.install.errors import InstallError
from tools.install.tree import HELPERS, ROOT, open_to_all

# What its queue and worker need. The rest would only make it slower to carry.
KEPT = (
    *(f"bin/{program}" for program in ("jobq", "jq-job", "jq-keeper", "jq-worker")),
    "lib",
    *(f"share/jobq/{name}" for name in ("jobs.d", "jobs.so", "libtorch.sh", "nccl.so", "python")),
    "share/doc/jobq/licenses",
)
CHECKS = Path("tools/gpu_check")


def pack_gpu_check(tree: Path, folder: Path) -> Path:
    """The tree lies in `folder`, under a name that begins with a dot."""
    earlier = [path for path in folder.iterdir() if not path.name.startswith(".")]
    # A checkout has CHECKS too, and its tools/ must not be replaced.
    if earlier and not ((folder / "run").is_file() and (folder / CHECKS).is_dir()):
        raise InstallError(f"{folder} holds other files; name a new folder")
    for name in ("bin", "lib", "share", "tools"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for helper in HELPERS:
        shutil.rmtree(tree / "share/doc/jobq/licenses" / helper, ignore_errors=True)
    for name in KEPT:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).rename(folder / name)
    shutil.copytree(ROOT / CHECKS, folder / CHECKS, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "tools/__init__.py").touch()  # Or a package of that name on the host would win.
    (folder / CHECKS / "run").replace(folder / "run")
    open_to_all(folder)
    return folder / "run"
