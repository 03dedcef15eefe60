"""Checks jobq on this host's GPUs, through a real queue and worker."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from tools.gpu_check.checks import Checks
from tools.gpu_check.eager import prepare
from tools.gpu_check.queue import CheckError, Queue


def passes(name: str, check: Callable[[], str], queue: Queue) -> bool:
    start = time.monotonic()
    queue.start_worker()  # A new one, so that a check starts with no device ruled out.
    try:
        print(f"ok       {name}: {check()} ({time.monotonic() - start:.0f} s)")
    except CheckError as error:
        print(f"FAILED   {name}: {error}")
        queue.run("jobq", "cancel", "--all", check=False)
        return False
    finally:
        queue.stop_worker()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="run them on the CPU, at small sizes")
    parser.add_argument(
        "--folder", type=Path, help="keep the queue and its logs in this new folder"
    )
    parser.add_argument(
        "words", nargs="*", help="run only the checks whose names hold one of these"
    )
    options = parser.parse_args()
    if torch.__version__.partition("+")[0] != "2.11.0":
        sys.exit(f"this needs PyTorch 2.11.0, not {torch.__version__}; name another in $PYTHON")

    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        queue = Queue(folder, Path(torch.__file__).parent)
        checks = Checks(queue, on_cpu=options.cpu)
        prepare(folder, {"train": checks.sizes.train, "t10k": checks.sizes.test})
        print(f"{queue.run('jobq', 'version').splitlines()[0]}, PyTorch {torch.__version__}")
        for name, check in checks.all():
            if options.words and not any(word in name for word in options.words):
                continue
            if check is None:
                print(f"skipped  {name}: it needs a GPU")
            else:
                failures += not passes(name, check, queue)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
