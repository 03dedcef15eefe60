"""Rounds to 97% on MNIST through a real queue, in the setting of McMahan et al. (2017).

The 2NN, 100 clients, 10 a round, batch 10, one local epoch. It exits 1 if the paper is not matched.

    ./dev bench fedavg-paper MNIST_FOLDER
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(os.environ.get("JOBQ_BUILD", Path(__file__).resolve().parents[3] / "build")) / "bin"
TARGET = 0.97
PAPERS_ROUNDS = {"iid": 87, "shards": 664}


def unpack(source: Path, folder: Path) -> Path:
    """As in the cache of `data=mnist`. From plain files, a client reads only its own images."""
    folder.mkdir()
    for file in source.glob("*ubyte*"):
        packed = file.suffix == ".gz"
        content = gzip.decompress(file.read_bytes()) if packed else file.read_bytes()
        (folder / file.name.removesuffix(".gz")).write_bytes(content)
    # The paper trains on all 60,000 images, and counts the rounds by the test set.
    for file in list(folder.glob("t10k*")):
        (folder / file.name.replace("t10k", "val")).symlink_to(file.name)
    return folder


def run(queue: Path, data: Path, partition: str, options: argparse.Namespace) -> bool:
    def jq(*words: object) -> str:
        command = [str(word) for word in (BIN / "jq", "--queue", queue, *words)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    params = {
        "model": "2nn",
        "data": data,
        "partition": partition,
        "clients": 100,
        "clients_per_round": 10,
        "min_clients": 10,
        "batch_size": 10,
        "local_epochs": 1,
        "lr": options.lr,
        "seed": options.seed,
        "rounds": PAPERS_ROUNDS[partition],
        "target_accuracy": TARGET,
    }
    assignments = [f"--param={name}={value}" for name, value in params.items()]
    task = jq("enqueue", "--job", "fedavg", *assignments).strip()
    started = time.monotonic()
    cpus = [f"--cpus={options.cpus}"] if options.cpus else []
    worker = [str(BIN / "jq-worker"), "--queue", str(queue), "--until-idle", *cpus]
    subprocess.run(worker, check=True, stderr=subprocess.DEVNULL)
    seconds = time.monotonic() - started

    jq("wait", task)
    result = json.loads(jq("result", task, "--json"))
    rounds, accuracy = result["rounds"], result["accuracy"]
    print(
        f"{partition}: accuracy {accuracy:.4f} after {rounds} rounds"
        f" (the paper: {TARGET} after {PAPERS_ROUNDS[partition]}),"
        f" {seconds / rounds:.2f} s a round",
        flush=True,
    )
    return bool(accuracy >= TARGET)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="a folder with MNIST's four IDX files")
    parser.add_argument("--partition", choices=PAPERS_ROUNDS, help="only this one")
    parser.add_argument("--lr", type=float, default=0.05)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cpus", type=int, help="of the worker (default: all)")
    options = parser.parse_args()
    if not any(options.mnist.glob("*ubyte*")):
        parser.error(f"{options.mnist} has no IDX files, such as train-images-idx3-ubyte.gz")

    with tempfile.TemporaryDirectory(prefix="jobq-fedavg-") as scratch:
        data = unpack(options.mnist, Path(scratch, "mnist"))
        partitions = [options.partition] if options.partition else list(PAPERS_ROUNDS)
        matched = [run(Path(scratch, name, "queue.db"), data, name, options) for name in partitions]
    return 0 if all(matched) else 1


if __name__ == "__main__":
    sys.exit(main())
