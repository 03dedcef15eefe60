"""Runs a plain PyTorch loop on any number of ranks, and resumes it exactly.

    model = jobq.torch.prepare_model(model)
    loader = jobq.torch.prepare_data_loader(loader)
    state = jobq.torch.load_checkpoint()
    ...
    jobq.torch.save_checkpoint(step=epoch, model=model, optimizer=optimizer)

It also works outside a task, alone or under torchrun, but saves no checkpoint there.
"""

from __future__ import annotations

import functools
import io
import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, SupportsFloat, SupportsIndex

import torch

import jobq
from jobq._torch_loader import PreparedLoader
from jobq._torch_position import position
from jobq._torch_ranks import DistributedModel, device, from_all_ranks
from jobq._torch_values import map_values

__all__ = [
    "device",
    "load_checkpoint",
    "prepare_data_loader",
    "prepare_model",
    "save_checkpoint",
    "stop_requested",
]

_STATE_FILE = "state.pt"
_POSITION_FILE = "position.pt"


def prepare_model(model: torch.nn.Module, amp: bool = False, **options: Any) -> torch.nn.Module:
    """The model on this rank's device, and with several ranks in DistributedDataParallel.

    With `amp` it computes in bfloat16 and returns float32. `options` go to DistributedDataParallel.
    """
    model = model.to(device())
    if amp:
        _use_mixed_precision(model)
    position.note_prepared("model")
    if jobq.world_size() == 1 or not any(weight.requires_grad for weight in model.parameters()):
        return model
    options.setdefault("device_ids", [device()] if device().type == "cuda" else None)
    return DistributedModel(model, **options)


def prepare_data_loader(loader: torch.utils.data.DataLoader) -> PreparedLoader:
    """This rank's shard of the loader's batches, on its device. Each pass is a new epoch."""
    position.note_prepared("loader")
    return PreparedLoader(loader)


def save_checkpoint(
    step: SupportsIndex | None = None,
    metrics: Mapping[str, SupportsFloat] | None = None,
    **state: Any,
) -> None:
    """Saves rank 0's keywords, and of an object its state dict. Other ranks need not call it."""
    # Every caller gets this far, since some objects ask the other ranks for their state.
    state = map_values(_as_plain, state, whole="state_dict")
    if step is not None:
        state["step"] = _as_plain(step)
    if metrics is not None:
        state["metrics"] = map_values(_as_plain, dict(metrics))

    def write(folder: Path) -> None:
        torch.save(state, folder / _STATE_FILE)
        torch.save(position.state_dict(), folder / _POSITION_FILE)
        try:
            _load(folder / _STATE_FILE, mmap=True)
        except pickle.UnpicklingError as error:
            names = ", ".join(name for name, value in state.items() if not _would_load(value))
            raise TypeError(
                f"cannot save {names}: a checkpoint holds only tensors, numbers, strings, and lists"
                " and dicts of them; convert it, or give its class a state_dict() method"
            ) from error

    if jobq.rank() == 0:
        jobq.checkpoint_with(write, step, metrics)


def load_checkpoint() -> dict[str, Any] | None:
    """The keywords of save_checkpoint(), with tensors on the CPU; None if there is no checkpoint.

    If jobq.resumed(), the loaders and the random generators also go on from where they were.
    """
    folder = jobq.last_checkpoint()
    if folder is None:
        return None
    if not (folder / _STATE_FILE).exists() or not (folder / _POSITION_FILE).exists():
        raise FileNotFoundError(
            f"jobq.torch did not save the checkpoint {folder}; read its files yourself from"
            " jobq.last_checkpoint()"
        )
    if jobq.resumed():
        position.load_state_dict(_load(folder / _POSITION_FILE))
    return dict(_load(folder / _STATE_FILE))


def stop_requested() -> bool:
    """As jobq.stop_requested(), with one answer for all ranks. Every rank must call it."""
    return any(from_all_ranks(jobq.stop_requested()))


def _use_mixed_precision(model: torch.nn.Module) -> None:
    if device().type == "cuda" and torch.cuda.get_device_capability(device()) < (8, 0):
        # float16 would need the loop to scale its loss.
        warnings.warn("this GPU has no bfloat16, so amp=True computes in float32", stacklevel=3)
        return
    # Unlike a closure, a partial follows the model into a deep copy.
    forward = functools.partial(_call_in_bfloat16, model.forward)
    model.forward = functools.update_wrapper(forward, model.forward)


def _call_in_bfloat16(forward: Any, /, *args: Any, **kwargs: Any) -> Any:
    def widen(value: Any) -> Any:
        return value.float() if torch.is_tensor(value) and value.dtype == torch.bfloat16 else value

    with torch.autocast(device().type, dtype=torch.bfloat16):
        return map_values(widen, forward(*args, **kwargs))


def _as_plain(value: Any) -> Any:
    if hasattr(value, "state_dict"):
        return map_values(_as_plain, value.state_dict())
    if torch.is_tensor(value) and hasattr(value, "device_mesh"):
        raise TypeError("cannot save a tensor that the ranks share; use jobq.checkpoint_part_with")
    is_numpy_scalar = type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    return value.item() if is_numpy_scalar else value


def _load(file: Path | io.BytesIO, mmap: bool = False) -> Any:
    # A rented machine may have written it, so it must not run code.
    return torch.load(file, map_location="cpu", weights_only=True, mmap=mmap)


def _would_load(value: Any) -> bool:
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    try:
        _load(file)
    except pickle.UnpicklingError:
        return False
    return True
