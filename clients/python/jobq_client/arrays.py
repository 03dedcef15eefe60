"""Arrays and tensors as their bytes. Their libraries' own pickles call unsafe functions."""

from __future__ import annotations

import importlib
import pickle
import sys
from typing import Any


def reduce(value: Any) -> tuple[Any, ...] | None:
    """None for anything but a plain array, NumPy scalar or dense tensor."""
    numpy, torch, kind = sys.modules.get("numpy"), sys.modules.get("torch"), type(value)
    if numpy and (kind is numpy.ndarray or issubclass(kind, numpy.generic)):
        return _reduce_array(numpy, value)
    if torch and kind in (torch.Tensor, torch.nn.Parameter):
        return _reduce_tensor(torch, value)
    if torch and kind is torch.Size:
        return make_size, (list(value),)
    return None


def _reduce_array(numpy: Any, value: Any) -> tuple[Any, ...] | None:
    dtype = value.dtype
    is_users_type = dtype.isbuiltin == 2 or dtype.metadata
    if dtype.hasobject or is_users_type or dtype.itemsize == 0:
        return None
    data = pickle.PickleBuffer(numpy.ascontiguousarray(value).reshape(-1).view("u1"))
    description = numpy.lib.format.dtype_to_descr(dtype)
    if isinstance(value, numpy.generic):
        return make_scalar, (description, data)
    return make_array, (description, data, value.shape)


def _reduce_tensor(torch: Any, value: Any) -> tuple[Any, ...] | None:
    import ctypes

    if value.layout != torch.strided or value.is_quantized or value.is_meta or value.is_nested:
        return None
    dense = value.detach().cpu().resolve_conj().resolve_neg().contiguous()
    memory = (ctypes.c_ubyte * (dense.numel() * dense.element_size())).from_address(
        dense.data_ptr()
    )
    memory.owner = dense
    dtype = str(value.dtype).partition(".")[2]
    traits = value.requires_grad, type(value) is not torch.Tensor, dict(vars(value))
    return make_tensor, (dtype, pickle.PickleBuffer(memory), tuple(value.shape), *traits)


def make_array(description: Any, data: bytes, shape: tuple[int, ...]) -> Any:
    numpy = importlib.import_module("numpy")
    # frombuffer refuses a type with pointers in it.
    dtype = numpy.lib.format.descr_to_dtype(description)
    return numpy.frombuffer(data, dtype).reshape(shape)


def make_scalar(description: Any, data: bytes) -> Any:
    return make_array(description, data, ())[()]


def make_size(sizes: list[int]) -> Any:
    return importlib.import_module("torch").Size(sizes)


def make_tensor(
    name: str,
    data: bytearray,
    shape: tuple[int, ...],
    requires_grad: bool,
    is_parameter: bool,
    attributes: dict[str, Any],
) -> Any:
    torch = importlib.import_module("torch")
    dtype = vars(torch)[name]
    if name.startswith("q"):
        raise ValueError("a quantized tensor cannot be made of its bytes alone")
    # The view keeps the bytes from being resized, which torch does not.
    view = memoryview(data)
    flat = torch.frombuffer(view, dtype=dtype) if view else torch.empty(0, dtype=dtype)
    tensor = flat.reshape(shape).detach().requires_grad_(requires_grad)
    if is_parameter:
        tensor = torch.nn.Parameter(tensor, requires_grad)
    vars(tensor).update({key: attributes[key] for key in attributes if not key.startswith("__")})
    return tensor
