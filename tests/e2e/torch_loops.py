"""What the ranks of test_torch.py run."""

import copy
import hashlib
import itertools
import os
import random
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.utils import data

import jobq
import jobq.torch
from jobq.torch import load_checkpoint, prepare_data_loader, prepare_model, save_checkpoint


def fingerprint(state):
    return {name: hashlib.sha256(t.numpy().tobytes()).hexdigest() for name, t in state.items()}


def noise():
    return torch.rand(()).item() + random.random() + np.random.rand()


class Augmented(data.Dataset):
    def __len__(self):
        return 50

    def __getitem__(self, index):
        return torch.linspace(0, index, 8).sin() + noise()


def make_model():
    # Large enough for DistributedDataParallel to make two buckets.
    layers = nn.Linear(8, 520), nn.BatchNorm1d(520), nn.Dropout(), nn.Linear(520, 520)
    return nn.Sequential(*layers, nn.Linear(520, 1))


def train(seed=0, loader=None, saver=None, every=2, loads_first=False, looks=False):
    """Takes `step`s through three epochs. Without `loader` options it draws its own data."""
    state = load_checkpoint() if loads_first else None
    torch.manual_seed(seed + jobq.rank())
    random.seed(seed)
    np.random.seed(seed)
    model = prepare_model(make_model())
    optimizer = torch.optim.Adam(model.parameters())
    if loader is not None:
        if loader.pop("has_generator", False):
            loader["generator"] = torch.Generator().manual_seed(1)
        split, _ = data.random_split(Augmented(), [46, 4])
        batches = prepare_data_loader(data.DataLoader(split, 12 // jobq.world_size(), **loader))
    state = state or load_checkpoint()
    step = 0
    if state:
        model.load_state_dict(state["model"])
        if jobq.resumed():
            optimizer.load_state_dict(state["optimizer"])
            step = state["step"]
    if looks and jobq.rank() == 0:
        look = iter(batches)
        next(look)

    while step < 12:
        for inputs in [torch.randn(4, 8)] if loader is None else batches:
            optimizer.zero_grad()
            (model(inputs) - noise()).square().mean().backward()
            optimizer.step()
            step += 1
            if step % every == 0 and saver in (None, jobq.rank()):
                save_checkpoint(step, model=model, optimizer=optimizer)
    return fingerprint(model.state_dict() if jobq.rank() == 0 else {})


def epochs_with_new_loaders():
    """With no seed, and with a draw for each epoch."""
    state = load_checkpoint()
    seen = []
    for epoch in range(state["step"] + 1 if state else 0, 3):
        loader = prepare_data_loader(data.DataLoader(range(20), 4, shuffle=True))
        seen.append((noise(), [batch.tolist() for batch in loader]))
        save_checkpoint(epoch)
    return seen


class Buckets:
    def __len__(self):
        return 3

    def __iter__(self):
        return iter([[0, 1, 2], [3], [4, 5]])


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(range(4))


def shards():
    def passes(*args, **options):
        loader = prepare_data_loader(data.DataLoader(*args, collate_fn=list, **options))
        both = [list(loader), list(loader)]
        assert len(loader) == len(both[0])
        assert loader.dataset is args[0]
        return both

    def refused(cause, *args, **options):
        with pytest.raises(ValueError, match=cause):
            passes(*args, **options)

    refused("IterableDataset", Stream())
    refused("no length", range(9), sampler=itertools.count())
    refused("each rank another order", range(9), sampler=range(jobq.rank(), 9, 2))

    def seeded():
        generator = torch.Generator().manual_seed(1)
        return prepare_data_loader(data.DataLoader(range(30), shuffle=True, generator=generator))

    pair = seeded(), seeded()
    for _ in range(2):
        assert all(left == right for left, right in zip(*pair, strict=True))
    return {
        "shuffled": passes(range(20), 4, shuffle=True),
        "sharded": passes(range(20), 4, sampler=data.DistributedSampler(range(20))),
        "subset": passes(range(99), 4, sampler=data.SubsetRandomSampler(range(20))),
        "uneven": passes(range(5), 2),
        "dropped": passes(range(7), 2, drop_last=True),
        "buckets": passes(range(6), batch_sampler=Buckets()),
        "unbatched": passes(["a", "b"], batch_size=None),
    }


def stream():
    return [batch.tolist() for batch in prepare_data_loader(data.DataLoader(Stream(), 2))]


def load_every_way():
    saved = load_checkpoint()["model"]
    before, after, held = make_model(), prepare_model(make_model()), prepare_model(make_model())
    before.load_state_dict(saved)
    after.load_state_dict(saved)
    holder = nn.ModuleDict({"net": held})
    holder.load_state_dict({f"net.{name}": tensor for name, tensor in saved.items()})
    assert all(name[len("net.") :] in saved for name in holder.state_dict())
    return [fingerprint(model.state_dict()) for model in (prepare_model(before), after, held)]


def mixed_precision():
    model = prepare_model(nn.Sequential(nn.Linear(2, 1)), amp=True)
    twin = copy.deepcopy(getattr(model, "module", model))
    computed = []
    layer = model.get_submodule("0")
    layer.register_forward_hook(lambda _layer, _inputs, output: computed.append(output.dtype))
    twin(torch.ones(2))
    output = model(torch.full([2], jobq.rank()).float())
    output.sum().backward()
    return [str(dtype) for dtype in (*computed, output.dtype)], layer.weight.grad.tolist()


def buckets():
    """The shapes in each bucket, in the order of sending, for two steps."""
    model = prepare_model(make_model())
    sent = []

    def note(group, bucket):
        sent.append([tuple(weight.shape) for weight in bucket.parameters()])
        return allreduce_hook(group, bucket)

    model.register_comm_hook(None, note)
    for _ in range(2):
        copy.deepcopy(model)
        model(torch.randn(2, 8)).sum().backward()
    return sent


def odd_values():
    with pytest.raises(TypeError, match="cannot save folder, table: "):
        save_checkpoint(folder=Path(), fine=1, table=np.ones(2))
    save_checkpoint(np.int64(3), {"loss": np.float32(0.5)}, best=[np.float64(2)], nets=[nn.ReLU()])


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def plant_trap(folder, marker):
    torch.save({"model": Trap(marker)}, Path(folder) / "state.pt")


def stop_one_rank():
    jobq.catch_stop()
    before = jobq.torch.stop_requested()
    if jobq.rank() == 1:
        signal.raise_signal(signal.SIGTERM)
    return before, jobq.torch.stop_requested()


def loaded():
    return load_checkpoint()


def unusable_gpu():
    os.environ["JQ_GPUS"] = "0"
    jobq.torch.device()


def saved_weights():
    return fingerprint(load_checkpoint()["model"])
