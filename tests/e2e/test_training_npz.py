"""Arrays give the same run however NumPy has stored them."""

import numpy as np
import pytest
from training_harness import Task, idx, needs_jq_job, write_csv

pytestmark = needs_jq_job


def weights_from(tmp_path, data, **params):
    return Task(tmp_path, data=data, model="linear", **params).run().weights.read_bytes()


def test_a_table_of_any_type_and_order_trains_like_its_csv(tmp_path):
    x = np.random.default_rng(0).integers(-8, 8, (30, 3))
    y = np.arange(30) % 3
    table = write_csv(tmp_path / "t.csv", [("a", "b", "c", "target"), *np.c_[x, y]])
    expected = weights_from(tmp_path, table)

    for save, arrays in [
        (np.savez, {"x": x.astype("f8"), "y": y}),
        (np.savez_compressed, {"X": np.asfortranarray(x.astype(">f4")), "y": np.eye(3)[y]}),
        (np.savez, {"x": x.astype("f2"), "y": np.array(["ant", "bée", "cat"])[y]}),
        (np.savez, {"x": x.astype("i1"), "y": y.astype(">u2")[:, None], "unused": [{}]}),
    ]:
        with open(tmp_path / "no-extension", "wb") as file:
            save(file, **arrays)
        assert weights_from(tmp_path, tmp_path / "no-extension") == expected


def test_images_with_channels_last_train_like_idx_files(tmp_path):
    arrays = {}
    for part, count in ("train", 20), ("val", 3), ("test", 5):
        x = np.random.default_rng(count).integers(0, 256, (count, 5, 6, 3), np.uint8)
        y = (np.arange(count) % 4).astype(np.uint8)
        arrays |= {f"x_{part}": x, f"y_{part}": y}
        first = x.transpose(0, 3, 1, 2)
        (tmp_path / f"{part}-images-idx4-ubyte").write_bytes(idx(first.shape, first.tobytes()))
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(idx(y.shape, y.tobytes()))
    np.savez_compressed(tmp_path / "keras.npz", **arrays)

    ours, expected = (
        Task(tmp_path, data=data, model="linear").run()
        for data in (tmp_path / "keras.npz", tmp_path)
    )

    assert "Training on 20 examples and validating on 3\n" in ours.stdout
    assert ours.weights.read_bytes() == expected.weights.read_bytes()
    assert ours.result["loss"] == expected.result["loss"]
    assert ours.series("val_loss") == expected.series("val_loss")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.array([{}, {}]), "y": [0, 1]}, "x: it holds Python objects"),
        ({"data": [1, 2], "target": [0, 1]}, "no arrays x and y, only 'data', 'target'"),
        ({"x": [1, 2]}, "it has the array x but not y"),
        ({"x": [1, 2, 3], "y": [0, 1]}, "x has 3 examples, but y has 2"),
        ({"x": [[1, 2], [3, np.nan]], "y": [0, 1]}, "x: the example at index 1 has a value"),
        ({"x": [1, 2], "y": [[1, 0], [0.5, 0.5]]}, "not one-hot at index 1"),
        ({"x": [1j, 2], "y": [0, 1]}, "its type '<c16' is not a plain number"),
    ],
)
def test_arrays_that_cannot_be_used_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)

    assert message in Task(tmp_path, data=tmp_path / "bad.npz").error()


def test_a_damaged_file_is_refused(tmp_path):
    file = tmp_path / "t.npz"
    np.savez(file, x=np.zeros((100, 2)), y=np.arange(100))
    whole = file.read_bytes()

    file.write_bytes(whole[:500] + b"\1" + whole[501:])
    assert "t.npz: x: it cannot be unpacked (CRC error)" in Task(tmp_path, data=file).error()
    file.write_bytes(whole[:-30])
    assert "t.npz: it cannot be opened" in Task(tmp_path, data=file).error()
