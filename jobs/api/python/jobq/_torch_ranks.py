"""This rank's device, and its link to the other ranks."""

from __future__ import annotations

import atexit
import functools
import os
import socket
import sys
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import jobq


@functools.lru_cache(maxsize=None)
def device() -> torch.device:
    """This rank's GPU, which becomes the current one, or else the CPU."""
    allotted = os.environ.get("JQ_GPUS")
    if not torch.cuda.is_available():
        if allotted:
            raise RuntimeError(
                f"this task has a GPU, but PyTorch {torch.__version__} cannot use it; install a"
                " build that suits the host's driver, or ask for no GPU"
            )
        return torch.device("cpu")
    count = torch.cuda.device_count()
    for_each_rank = max(count // _local_world_size(), 1) if allotted else 1
    index = int(os.environ.get("LOCAL_RANK") or 0) * for_each_rank % count
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def from_all_ranks(number: int) -> list[int]:
    """Each rank's number, of at most 63 bits. Starts the process group if the script has not."""
    if jobq.world_size() == 1:
        return [number]
    if not dist.is_initialized():
        _start_process_group()
    own = torch.tensor([number], dtype=torch.int64, device=device())
    numbers = [torch.empty_like(own) for _ in range(jobq.world_size())]
    dist.all_gather(numbers, own)
    return [int(each) for each in numbers]


class DistributedModel(DistributedDataParallel):
    """It has the attributes and the state dict of its model, so one rank and many look alike."""

    def __init__(self, model: torch.nn.Module, **options: Any) -> None:
        super().__init__(model, **options)
        # It regroups the gradients once, normally after a process's first step. A resumed run would
        # then round one step's sums differently, so regroup now, as Join does for an idle rank.
        self.reducer._push_all_rebuilt_params()
        self._has_rebuilt_buckets = self.reducer._rebuild_buckets()

    def _ddp_init_helper(
        self, weights: list[Any], are_sparse: list[bool], names: dict[int, str], *args: Any
    ) -> None:
        # That regrouping keeps this order, and the last layers' gradients are ready first.
        if not self.find_unused_parameters:
            weights, are_sparse = weights[::-1], are_sparse[::-1]
            names = {len(weights) - 1 - index: name for index, name in names.items()}
        super()._ddp_init_helper(weights, are_sparse, names, *args)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("module"), name)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self.module.state_dict(*args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self.module.load_state_dict(*args, **kwargs)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        # What holds this model, as torch.compile does, calls this and not load_state_dict.
        own = {key[len(prefix) :]: state.pop(key) for key in list(state) if key.startswith(prefix)}
        state.update({f"{prefix}module.{key}": value for key, value in own.items()})
        super()._load_from_state_dict(state, prefix, *args)


def _local_world_size() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE") or 1)


def _open_store(rank: int, size: int) -> dist.Store:
    address = os.environ.get("MASTER_ADDR")
    if address != "127.0.0.1" or os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True":
        return next(dist.rendezvous("env://"))[0]
    # PyTorch would listen on every interface, with no password, even for the ranks of one host.
    port = int(os.environ["MASTER_PORT"])
    listener = socket.create_server((address, port)).detach() if rank == 0 else None
    timeout = dist.default_pg_timeout
    return dist.TCPStore(address, port, size, rank == 0, timeout, master_listen_fd=listener)


def _start_process_group() -> None:
    rank, size = jobq.rank(), jobq.world_size()
    store = _open_store(rank, size)
    # NCCL refuses two ranks on one GPU, and the ranks of all hosts must choose alike.
    has_own_gpu = device().type == "cuda" and torch.cuda.device_count() >= _local_world_size()
    store.set(f"jobq/own-gpu/{rank}", str(has_own_gpu))
    use_nccl = all(store.get(f"jobq/own-gpu/{other}") == b"True" for other in range(size))
    backend = "cpu:gloo,cuda:nccl" if use_nccl else "gloo"
    dist.init_process_group(backend, store=store, rank=rank, world_size=size)
    atexit.register(_end_process_group)


def _end_process_group() -> None:
    # After an exception the others may be in a collective, and NCCL would wait for them.
    if dist.is_initialized() and not hasattr(sys, "last_value"):
        dist.destroy_process_group()
