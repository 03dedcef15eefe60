"""What may be loaded from a rented machine. clouds/ has the same through a rented pool."""

import collections
import datetime
import importlib
import io
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from harness import BIN


@pytest.fixture
def client(monkeypatch):
    monkeypatch.syspath_prepend(BIN.parent / "share/jobq/python")
    importlib.import_module("jobq_client.values")
    return importlib.import_module("jobq_client")


def load(client, data, python=None, rented=True):
    return client.values.load(io.BytesIO(data), 7, python or client.pickling.PYTHON, rented)


def dump(client, value):
    file = io.BytesIO()
    client.pickling.Pickler(file).dump(value)
    return file.getvalue()


def test_plain_data_and_arrays_load(client):
    plain = [None, 1, 2.5, 1j, "a", b"b", {1}, (2,), range(3), Path("a"), ValueError("x").args]
    plain += [collections.Counter("aab"), datetime.datetime.now(datetime.UTC), np.float32(1.5)]
    plain += [collections.defaultdict(list, loss=[1]), collections.deque([1, 2], 3), KeyError("k")]
    assert repr(load(client, dump(client, plain))) == repr(plain)

    grid = np.arange(6.0).reshape(2, 3)
    records = np.array([(1, "ab")], dtype=[("n", ">i2"), ("s", "U2")])
    for array in grid, grid.T, grid[:0], np.array(3), records, np.array(["2020-01"], "M8[M]"):
        back = load(client, dump(client, array))
        np.testing.assert_array_equal(back, array, strict=True)
        assert back.flags.writeable


def test_tensors_and_state_dicts_load(client):
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    weight = model[0].weight
    tensors = [weight, weight.T, torch.ones(0, 2), torch.tensor(1.5).bfloat16(), torch.ones(2) > 0]
    state, shape, tied, back = load(
        client, dump(client, (model.state_dict(), weight.shape, weight, tensors))
    )

    torch.testing.assert_close(state, model.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(back, tensors, rtol=0, atol=0)
    assert state._metadata == model.state_dict()._metadata
    assert (shape, type(tied), tied.requires_grad) == (weight.shape, torch.nn.Parameter, True)
    assert tied is back[0]


def test_anything_else_is_refused_by_name_before_it_runs(client, tmp_path):
    class Command:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    class Model:
        pass

    for value, name in [
        ({"deep": [Command()]}, "posix.mkdir"),
        (np.array([Command()]), "numpy"),
        (eval, "builtins.eval"),
        (Model(), "Model"),
        (lambda: 1, "<lambda>"),
    ]:
        with pytest.raises(client.errors.UnsafeValueError, match=f"task 7 .*{name}"):
            load(client, dump(client, value))
    assert not (tmp_path / "ran").exists()


class Made:
    """Is pickled as these steps, whatever they do."""

    def __init__(self, *steps):
        self.steps = steps

    def __reduce__(self):
        return self.steps


def test_what_is_allowed_cannot_make_pointers(client):
    for description in "|O", "T", [("field", "|O")], ("<i8", [("field", "|O")]):
        with pytest.raises(ValueError, match=r"(?i)object"):
            load(client, pickle.dumps(Made(client.arrays.make_array, (description, bytes(16), -1))))

    address = {"__array_interface__": {"data": (8, False), "shape": (1,), "typestr": "|u1"}}
    data = bytearray(8)
    tensor = Made(client.arrays.make_tensor, ("uint8", data, (8,), False, False, address))
    loaded, under = load(client, pickle.dumps((tensor, data), 5))
    assert not vars(loaded)
    with pytest.raises(BufferError):
        under.extend(bytes(1000))


def test_only_plain_containers_may_be_changed(client):
    tensor = client.arrays.make_tensor, ("uint8", bytearray(8), (8,), False, False, {})
    for data in [
        pickle.dumps(Made(*tensor, (Made(*tensor), 0, (8,), (1,))), 5),
        pickle.dumps(Made(*tensor, None, None, iter([(0, 1)])), 5),
        pickle.dumps(Made(collections.OrderedDict, (), {"__array_interface__": {}}), 5),
        pickle.dumps(bytearray(8), 5)[:-1] + b"(K\x01e.",
        b"cfractions\nFraction\n(N}Vchanged\nI1\nstb.",
        b"cbuiltins\nUnicodeDecodeError\n)\x81.",
    ]:
        with pytest.raises(client.errors.UnsafeValueError, match="changes"):
            load(client, data)


def test_another_python_loads_data_but_no_code(client):
    assert load(client, dump(client, {"a": [1]}), "cpython 3.8", rented=False) == {"a": [1]}
    with pytest.raises(client.errors.Error, match=r"holds code of cpython 3\.8"):
        load(client, dump(client, lambda: 1), "cpython 3.8", rented=False)
