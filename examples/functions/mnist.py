"""Trains on MNIST or Fashion-MNIST with four ranks, and prints what each rank returns.

python mnist.py /usr/share/datasets/fashion-mnist --epochs 3

Kill a rank at any time. The task resumes, and ends with the same weights. On a host with fewer
than four CPUs, start `jq-worker --cpus 4` first.
"""

from __future__ import annotations

import argparse
import gzip
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import jobq
import jobq.torch


def read_idx(path: Path, header: int, size: int) -> torch.Tensor:
    with open(path, "rb") if path.exists() else gzip.open(f"{path}.gz") as file:
        file.seek(header)
        return torch.frombuffer(bytearray(file.read(size)), dtype=torch.uint8)


def read_images(folder: str, part: str, most: int) -> TensorDataset:
    images = read_idx(Path(folder, f"{part}-images-idx3-ubyte"), 16, most * 28 * 28)
    labels = read_idx(Path(folder, f"{part}-labels-idx1-ubyte"), 8, most)
    return TensorDataset(images.view(-1, 1, 28, 28) / 255, labels.long())


def make_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 5, stride=2),  # [batch, 16, 12, 12]
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(16 * 12 * 12, 10),
    )


# Optimizers import that module, which would take each rank seconds.
@jobq.task(retries=3, keep=1, preload=["torch._dynamo"])
def train(folder: str, epochs: int, images: int) -> dict[str, float]:
    torch.manual_seed(jobq.rank())
    model = jobq.torch.prepare_model(make_model())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    loader = jobq.torch.prepare_data_loader(
        DataLoader(read_images(folder, "train", images), batch_size=32, shuffle=True)
    )

    done = 0
    if state := jobq.torch.load_checkpoint():
        model.load_state_dict(state["model"])
        if jobq.resumed():
            optimizer.load_state_dict(state["optimizer"])
            done = state["epoch"]

    for epoch in range(done + 1, epochs + 1):
        total = 0.0
        for inputs, labels in loader:
            loss = nn.functional.cross_entropy(model(inputs), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        metrics = {"loss": total / len(loader)}
        jobq.torch.save_checkpoint(
            step=epoch, metrics=metrics, model=model, optimizer=optimizer, epoch=epoch
        )

    model.eval()
    tests = jobq.torch.prepare_data_loader(DataLoader(read_images(folder, "t10k", images), 256))
    with torch.no_grad():
        hits = torch.cat([model(inputs).argmax(1) == labels for inputs, labels in tests])
    return {"tested": len(hits), "accuracy": hits.float().mean().item()}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, help="holds the four IDX files, gzipped or not")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--images", type=int, default=60_000, help="use at most so many")
    parser.add_argument("--gpus", type=float, default=0, help="for each rank")
    args = parser.parse_args()

    run = train.options(ranks=4, gpus=args.gpus).submit(
        str(args.folder.absolute()), args.epochs, args.images
    )
    for rank, value in enumerate(run.results()):
        print(f"rank {rank}: {value}")


if __name__ == "__main__":
    main()
