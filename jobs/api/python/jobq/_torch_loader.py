"""One rank's shard of a DataLoader."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import data

import jobq
from jobq._torch_position import Epochs, digest, position, seed_cpu, seeded_for_a_while
from jobq._torch_ranks import device, from_all_ranks
from jobq._torch_values import map_values


class PreparedLoader:
    """Its other attributes, such as `dataset`, are those of the loader that it was made from."""

    def __init__(self, loader: data.DataLoader) -> None:
        if not isinstance(loader, data.DataLoader):
            raise TypeError(f"prepare_data_loader takes a DataLoader, not {type(loader).__name__}")
        self._original = loader
        # A copy keeps the settings and the subclass. DataLoader refuses a new sampler by setattr.
        self._loader = copy.copy(loader)
        vars(self._loader).update(generator=torch.Generator(), _iterator=None)
        sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
        self._shard = None
        if obstacle := _obstacle_to_sharding(loader, sampler):
            if jobq.world_size() > 1:
                raise ValueError(
                    f"cannot give the ranks equal shards of a loader with {obstacle};"
                    " shard it by jobq.rank() yourself, and do not prepare it"
                )
            self._kind = type(loader.dataset).__name__
        else:
            self._shard = _Shard(sampler, has_workers=loader.num_workers > 0)
            replaced = "sampler" if loader.batch_sampler is None else "batch_sampler"
            vars(self._loader)[replaced] = self._shard
            # Not the object's identity, since a script may make its loader anew for each epoch.
            self._kind = f"{type(self._shard.sampler).__name__} of {len(self._shard.sampler)}"
        self._pass: object = None
        self._undo: tuple[Epochs, int, int] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(super().__getattribute__("_original"), name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        name, epochs = self._begin_pass()
        this_pass, skipped = self._pass, epochs.taken
        try:
            self._loader.generator.manual_seed(digest(position.seeds[0], name, jobq.rank()))
            if self._shard is not None:
                self._shard.choose(name, epochs.begun - 1, skipped)
            position.seed_at(name)
            batches = iter(self._loader)
            # A stream can only be read again from its start.
            for number in itertools.count(0 if self._shard is None else skipped):
                position.seed_at(f"{name}, batch {number}")
                if number > skipped:
                    self._undo = None
                try:
                    batch = next(batches)
                except StopIteration:
                    return
                if number < skipped:
                    continue
                if self._pass is this_pass:
                    is_last = self._shard is not None and number + 1 == self._shard.batches
                    epochs.taken = 0 if is_last else number + 1
                yield map_values(_to_device, batch, whole="to")
        finally:
            if self._pass is this_pass:
                epochs.reader, epochs.taken = None, 0

    def _begin_pass(self) -> tuple[str, Epochs]:
        # Loaders of one kind that are read side by side count their epochs apart.
        for twin in itertools.count():
            epochs = position.epochs.setdefault(f"{self._kind} {twin}", Epochs())
            if epochs.reader in (None, self):
                break
        if epochs.reader is self:
            epochs.taken = 0
        # A look at one batch before training is no epoch: a resume repeats it, or one rank has it.
        if self._undo is not None and not position.has_trained and epochs is self._undo[0]:
            epochs.begun, epochs.taken = self._undo[1:]
        self._undo = (epochs, epochs.begun, epochs.taken) if self._pass is None else None
        self._pass, epochs.reader = object(), self
        if epochs.taken == 0:
            epochs.begun += 1
        return f"{self._kind} {twin}, epoch {epochs.begun}", epochs


class _Shard:
    """Stands in for a loader's sampler or batch sampler."""

    def __init__(self, sampler: Any, has_workers: bool) -> None:
        # Plain batches are made after sharding, so that each rank has at most one short one.
        self._batching = sampler if type(sampler) is data.BatchSampler else None
        self.sampler = sampler if self._batching is None else sampler.sampler
        self._has_workers = has_workers
        self._parts: list[Any] = [self.sampler, getattr(self.sampler, "sampler", None)]
        is_sharded = any(isinstance(part, data.DistributedSampler) for part in self._parts)
        self._rank, self._ranks = (0, 1) if is_sharded else (jobq.rank(), jobq.world_size())
        is_plain = type(self.sampler) in (data.SequentialSampler, data.RandomSampler)
        is_plain = is_plain and getattr(self.sampler, "generator", None) is None
        self._may_have_state = not is_plain and not is_sharded
        self._order: list[Any] = []
        self._name, self._epoch, self._taken = "", -1, 0
        self.batches = 0
        if self._may_have_state and len(set(from_all_ranks(digest(self._draw("", 0))))) > 1:
            raise ValueError(
                f"the loader's {type(self.sampler).__name__} gives each rank another order, so the"
                " shards would overlap; seed it alike on all ranks, or, if it shards the data"
                " itself, derive it from DistributedSampler"
            )

    def choose(self, name: str, epoch: int, taken: int) -> None:
        if self._may_have_state:
            # A sampler with a generator of its own must go through the epochs before a resume.
            for earlier in range(self._epoch + 1, epoch):
                self._draw("", earlier)
        if epoch != self._epoch or not self._may_have_state:
            self._order = self._draw(name, epoch)
        self._name, self._epoch, self._taken = name, epoch, taken
        self.batches = len(self._batched(range(self._share_of(len(self._order)))))

    def __len__(self) -> int:
        return len(self._batched(range(self._share_of(len(self.sampler)))))

    def __iter__(self) -> Iterator[Any]:
        # Ranks need equally many batches, so the order starts over if it does not divide evenly.
        end = self._share_of(len(self._order)) * self._ranks
        own = list(itertools.islice(itertools.cycle(self._order), self._rank, end, self._ranks))
        batches = itertools.islice(enumerate(self._batched(own)), self._taken, None)
        if not self._has_workers:
            return (batch for _, batch in batches)
        seed = digest(position.seeds[0], self._name, jobq.rank())
        return (_Seeded(digest(seed, number), batch) for number, batch in batches)

    def _draw(self, name: str, epoch: int) -> list[Any]:
        with seeded_for_a_while(digest(position.seeds[0], name)):
            for part in self._parts:
                if hasattr(part, "set_epoch"):
                    part.set_epoch(epoch)
            # A tensor prints only its ends, so equal text would not mean an equal order.
            return [item.tolist() if hasattr(item, "tolist") else item for item in self.sampler]

    def _share_of(self, count: int) -> int:
        drops_last = self._batching is not None and self._batching.drop_last
        return count // self._ranks if drops_last else -(-count // self._ranks)

    def _batched(self, items: Any) -> Any:
        if self._batching is None:
            return items
        return data.BatchSampler(items, self._batching.batch_size, self._batching.drop_last)


@dataclass
class _Seeded:
    """Indices that seed a loader's worker as it unpickles them, just before it loads them.

    Seeding for each batch resumes exactly also within an epoch, and with persistent workers.
    """

    seed: int
    indices: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _seed_worker, (self.seed, self.indices)


def _seed_worker(seed: int, indices: Any) -> Any:
    seed_cpu(seed)
    return indices


def _obstacle_to_sharding(loader: data.DataLoader, sampler: Any) -> str | None:
    if isinstance(loader.dataset, data.IterableDataset):
        return "an IterableDataset"
    if not isinstance(sampler.sampler if type(sampler) is data.BatchSampler else sampler, Sized):
        return "a sampler that has no length"
    if type(loader).__iter__ is not data.DataLoader.__iter__:
        return "an __iter__ of its own"
    return None


def _to_device(value: Any) -> Any:
    if torch.is_tensor(value):
        return value.to(device(), non_blocking=device().type == "cuda")
    return value.to(device()) if hasattr(value, "to") else value
