"""Weights as Python saves them."""

import os
import zipfile

import pytest
import safetensors.torch
import torch
from training_harness import Task, needs_jq_job, write_csv

pytestmark = [needs_jq_job, pytest.mark.filterwarnings("ignore:.*torch.jit")]

WEIGHT = [[1.0, -2.0], [0.5, 4.0], [3.0, 0.25]]
BIAS = [5.0, 6.0, 7.0]


@pytest.fixture
def net():
    net = torch.nn.Linear(2, 3)
    net.load_state_dict({"weight": torch.tensor(WEIGHT), "bias": torch.tensor(BIAS)})
    return net


@pytest.fixture
def evaluate(tmp_path):
    """A task that evaluates the file `tmp_path / "weights"` as a linear model."""
    data = write_csv(tmp_path / "data.csv", [("a", "b", "target"), (1, 2, 0)])
    weights = tmp_path / "weights"
    return Task(tmp_path, "evaluate", checkpoint=weights, model="linear", classes=3, data=data)


def as_views(net):
    flat = torch.cat([torch.zeros(2), net.weight.t().flatten(), net.bias]).detach()
    return {"weight": flat[2:8].view(2, 3).t(), "bias": flat[8:]}


SAVERS = {
    "state dict": lambda net, path: torch.save(net.state_dict(), path),
    "plain dict": lambda net, path: torch.save(dict(net.state_dict()), path),
    "parameters": lambda net, path: torch.save(dict(net.named_parameters()), path),
    "module prefix": lambda net, path: torch.save(net.state_dict(prefix="module."), path),
    "compiled": lambda net, path: torch.save(net.state_dict(prefix="_orig_mod.module."), path),
    "views of one storage": lambda net, path: torch.save(as_views(net), path),
    "double": lambda net, path: torch.save(net.double().state_dict(), path),
    "half": lambda net, path: torch.save(net.half().state_dict(), path),
    "protocol 5": lambda net, path: torch.save(net.state_dict(), path, pickle_protocol=5),
    "beside other things": lambda net, path: torch.save(
        {"epoch": 2**70, "loss": 0.1, "seen": {1}, "dir": path, "model": net.state_dict()}, path
    ),
    "beside other things in protocol 5": lambda net, path: torch.save(
        {"ids": frozenset({1}), "raw": bytearray(2), "model": net.state_dict()},
        path,
        pickle_protocol=5,
    ),
    "safetensors": lambda net, path: safetensors.torch.save_file(net.state_dict(), path),
    "bfloat16 safetensors": lambda net, path: safetensors.torch.save_file(
        net.bfloat16().state_dict(prefix="module."), path, metadata={"by": "a test"}
    ),
}


@pytest.mark.parametrize("form", SAVERS)
def test_each_way_of_saving_gives_the_same_weights(tmp_path, net, evaluate, form):
    SAVERS[form](net, tmp_path / "weights")

    result = evaluate.run().result

    assert (result["weight"], result["bias"]) == (WEIGHT, BIAS)


def rewrite(path, record, change):
    with zipfile.ZipFile(path) as archive:
        records = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in records.items():
            archive.writestr(name, change(data) if name.endswith(record) else data)


def test_weights_saved_on_a_gpu_load_without_one(tmp_path, net, evaluate):
    torch.save(net.state_dict(), tmp_path / "weights")

    def move_to_gpu(pickle):
        assert b"\x03\0\0\0cpu" in pickle
        return pickle.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:3")

    rewrite(tmp_path / "weights", "data.pkl", move_to_gpu)

    assert evaluate.run().result["bias"] == BIAS


def test_a_folder_from_another_program_needs_only_one_file_of_weights(tmp_path, net, evaluate):
    (tmp_path / "weights").mkdir()
    assert "has no model.pt and 0 other files" in evaluate.error()

    torch.save(net.state_dict(), tmp_path / "weights/best.pth")
    assert evaluate.run().result["bias"] == BIAS


def test_every_mismatch_is_listed(tmp_path, evaluate):
    torch.save({"weight": torch.zeros(3, 5), "extra": torch.zeros(1)}, tmp_path / "weights")

    error = evaluate.error()

    assert "missing: 'bias'" in error
    assert "'weight' is [3, 5] in place of [3, 2]" in error
    assert "unexpected: 'extra'" in error


def test_code_in_a_file_is_not_run(tmp_path, net, evaluate):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": net.weight, "bias": MakesAFolder()}, tmp_path / "weights")

    assert "'bias' is not a plain tensor" in evaluate.error()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-4], "'weight' reaches byte 24 of a record of 20"),
        (lambda data: bytes(10_000_000), "'data/0' is missing or larger than the file"),
    ],
)
def test_a_record_of_the_wrong_size_is_refused(tmp_path, net, evaluate, change, message):
    torch.save(net.state_dict(), tmp_path / "weights")
    rewrite(tmp_path / "weights", "data/0", change)

    assert message in evaluate.error()


def test_files_that_hold_no_state_dict_are_explained(tmp_path, net, evaluate):
    path = tmp_path / "weights"
    torch.save(net, path)
    assert "'torch.nn.modules.linear.Linear' in place of a state dict" in evaluate.error()
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut off or damaged" in evaluate.error()
    torch.jit.script(net).save(path)
    assert "it is a TorchScript model" in evaluate.error()
    torch.save(net.state_dict(), path, _use_new_zipfile_serialization=False)
    assert "as PyTorch wrote before 1.6" in evaluate.error()
    path.write_text("<html>Not found</html>")
    assert "neither a torch.save nor a safetensors file" in evaluate.error()
