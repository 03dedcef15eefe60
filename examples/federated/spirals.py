"""The model and the data: three spirals, of which each client sees mostly one."""

from __future__ import annotations

import math
from collections.abc import Iterator

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

CLASSES = 3


def make_model() -> nn.Module:
    return nn.Sequential(
        nn.Linear(2, 64),
        nn.BatchNorm1d(64),
        nn.ReLU(),
        nn.Linear(64, 64),
        nn.ReLU(),
        nn.Linear(64, CLASSES),
    )


def load_shard(rank: int, *, test: bool = False) -> TensorDataset:
    """A real client would read its own files here. The higher its rank, the more it has."""
    random = torch.Generator().manual_seed(2 * rank + test)
    count = 100 * (rank + 1)
    shares = torch.ones(CLASSES)
    shares[rank % CLASSES] = 3
    labels = torch.multinomial(shares, count, replacement=True, generator=random)
    radius = 0.2 + torch.rand(count, generator=random)
    angle = 2 * radius + 2 * math.pi * labels / CLASSES + 0.1 * torch.randn(count, generator=random)
    points = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)  # [count, 2]
    return TensorDataset(points, labels)


def batches(shard: TensorDataset, size: int) -> Iterator[list[torch.Tensor]]:
    """Goes round the shard for ever, in a new order each time."""
    if len(shard) < 2:
        raise ValueError(f"batch normalisation cannot train on a shard of {len(shard)} examples")
    # Were the batch larger than the shard, drop_last would leave nothing to go round.
    loader = DataLoader(shard, min(size, len(shard)), shuffle=True, drop_last=True)
    while True:
        yield from loader
