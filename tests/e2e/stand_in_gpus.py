"""GPUs for workers to find, through the stand-in for NVML in tests/unit/workers/host/."""

from harness import BIN

RTX = "gpu 24000 NVIDIA GeForce RTX 4090"
A100 = "gpu 80000 NVIDIA A100-SXM4-80GB"
COLLEAGUE = "compute 4242 9000"


def uuid(index):
    return f"GPU-{index}badcafe-0000-0000-0000-000000000000"


def driver_says(queue, *lines):
    """Takes effect at once, in workers that already run too."""
    file = queue.folder / "nvml"
    aside = file.with_suffix(".new")
    aside.write_text("\n".join(lines))
    aside.replace(file)
    queue.env |= {"LD_LIBRARY_PATH": str(BIN.parent / "tests/nvml"), "NVML_STAND_IN": str(file)}
