"""Folders of JPEG and PNG images, and fine-tuning a ResNet on them."""

import csv
import io
import json
import os
import random
import shutil
import struct
import zlib

import fedavg_harness
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from safetensors.torch import save_file
from torch import nn
from training_harness import Task, needs_jq_job, write_images
from training_ranks_harness import Ranks
from training_reference import MODELS, score

pytestmark = [needs_jq_job, pytest.mark.filterwarnings("ignore:.*torch.jit")]

SIDE = 32
ORIENTATION = 0x0112
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
TINTS = {"amber": (255, 160, 0), "blue": (0, 0, 255), "green": (0, 255, 0), "red": (255, 0, 0)}


def picture(width=75, height=45, seed=0, mode="RGB"):
    """Smooth blotches, with no symmetry."""
    noise = random.Random(seed).randbytes(4 * 3 * len(mode))
    return Image.frombytes(mode, (4, 3), noise).resize((width, height), Image.Resampling.BICUBIC)


def save(image, path, *arguments, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, *arguments, **options)
    return path


def write_photos(folder, count, classes=("blue", "green", "red")):
    for name in classes:
        for i in range(count):
            image = picture(40 + i, 60 - i, seed=f"{folder.name}{name}{i}")
            tinted = Image.blend(image, Image.new("RGB", image.size, TINTS[name]), 0.7)
            save(tinted, folder / name / f"{i:02}.{'png' if i % 2 else 'jpg'}")
    return folder


@pytest.fixture
def photos(tmp_path):
    for part, count in ("train", 8), ("val", 2), ("test", 3):
        write_photos(tmp_path / "photos" / part, count)
    return tmp_path / "photos"


def as_pillow_shows(path):
    """The centre square, upright and on white, from 0 to 255."""
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode == "I;16":
        image = image.point(lambda value: value / 257).convert("L")
    white = Image.new("RGBA", image.size, "white")
    image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    square = image.crop((left, top, left + side, top + side))
    scaled = square.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return torch.tensor(np.array(scaled)).permute(2, 0, 1).float()


class Recorder(nn.Module):
    """Keeps its last batch of training, which so comes back in the checkpoint."""

    def __init__(self, count):
        super().__init__()
        self.fc = nn.Linear(3, 2)
        self.register_buffer("seen", torch.zeros(count, 3, SIDE, SIDE))

    def forward(self, x):
        if self.training:
            self.seen.copy_(x)
        return self.fc(x.mean((2, 3)))


def recording(tmp_path, data, count, **params):
    torch.jit.script(Recorder(count)).save(tmp_path / "recorder.pt")
    params |= {"shuffle": False, "holdout": 0, "pixel_mean": 0, "pixel_std": 1, "resize": SIDE}
    return Task(tmp_path, data=data, model=tmp_path / "recorder.pt", **params)


def seen(task):
    return 255 * load(task.weights)["seen"]


def load(file):
    return torch.load(file, weights_only=True)


def record(task):
    return json.loads((task.checkpoint / "jq-job.json").read_text())


def test_every_kind_of_image_reaches_the_model_as_pillow_shows_it(tmp_path):
    kinds = tmp_path / "data" / "a"
    for mode in "RGB", "L", "CMYK":
        save(picture(mode=mode), kinds / f"{mode}.jpg", subsampling=0)
    for mode in "RGB", "RGBA", "L", "LA":
        save(picture(mode=mode), kinds / f"{mode}.PNG")
    save(picture().convert("1"), kinds / "one-bit.png")
    save(picture().quantize(7), kinds / "palette.png", transparency=2)
    save(picture(mode="L").convert("I;16").point(lambda v: v * 257), kinds / "sixteen.png")
    save(picture(301, 451), kinds / "progressive.JPEG", progressive=True, quality=95)
    save(picture(1003, 601), kinds / "large.Jpg", quality=95)
    save(picture(9, 5), kinds / "tiny.png")
    save(picture(1, 1), kinds / "dot.jpg")
    save(picture(), kinds / "really-a-png.jpg", "PNG")
    save(picture(), kinds / "without-an-extension", "JPEG", subsampling=0)
    for value in range(10):
        exif = Image.Exif()
        exif[ORIENTATION] = value
        for suffix in "jpg", "png":
            save(picture(), tmp_path / f"data/b/{value}.{suffix}", exif=exif, subsampling=0)
    files = sorted((tmp_path / "data").glob("*/*"))

    task = recording(tmp_path, tmp_path / "data", len(files), crop=False, flip=False).run()

    for file, pixels in zip(files, seen(task), strict=True):
        error = (pixels - as_pillow_shows(file)).abs()
        is_scaled_while_decoding = file.stem in ("progressive", "large")
        assert error.max() < (8 if is_scaled_while_decoding else 2.5), file.name
        assert error.mean() < 1, file.name


def test_crops_and_flips_differ_by_image_and_by_epoch(tmp_path):
    ramps = np.zeros((128, 256, 3), np.uint8)  # Red is a pixel's column, and green its row.
    ramps[..., 0], ramps[..., 1] = np.meshgrid(range(256), range(128))
    for i in range(40):
        suffix = "png" if i % 2 else "jpg"
        save(Image.fromarray(ramps), tmp_path / f"data/{i // 20}/{i}.{suffix}", quality=100)
    task = recording(tmp_path, tmp_path / "data", 40, epochs=2).run()

    first, second = (
        255 * load(f"{event['checkpoint']}/model.pt")["seen"] for event in task.events("checkpoint")
    )
    widths = (second[:, 0, 0, -1] - second[:, 0, 0, 0]) * SIDE / (SIDE - 1)
    heights = (second[:, 1, -1, 0] - second[:, 1, 0, 0]) * SIDE / (SIDE - 1)
    assert 10 < (widths < 0).sum() < 30
    assert 72 < heights.min() < 90 < 115 < heights.max() < 131
    assert ((widths.abs() / heights).log().abs() < 0.35).all()
    assert second[:, 0].min() < 20 < 235 < second[:, 0].max()
    assert not any(map(torch.equal, first, second))


def test_a_folder_as_people_have_it(tmp_path):
    root = tmp_path / "download" / "flowers"
    write_photos(root / "Train", 2, ["blue", "red"])
    write_photos(root / "valid", 1, ["red"])
    write_photos(root / "TEST", 2, ["red"])
    (root / "TEST/red").rename(root / "TEST/Red")
    train = root / "Train"
    (train / "green").symlink_to(write_photos(tmp_path / "elsewhere", 3) / "green")
    (train / "red/link.jpg").symlink_to(tmp_path / "elsewhere/red/00.jpg")
    (train / "red/loop").symlink_to(train)
    save(picture(), train / "red/2024/summer/é 1.jpg")
    (train / "empty").mkdir()
    for copy in ".ipynb_checkpoints/a.png", "red/.ipynb_checkpoints/a.png", "__MACOSX/a.png":
        save(picture(), train / copy)
    for stray in ".DS_Store", "red/._00.jpg", "red/Thumbs.db", "red/notes.txt":
        (train / stray).write_text("stray")
    os.mkfifo(train / "red/pipe")

    task = Task(tmp_path, data=root.parent, model="linear").run()

    assert "Training on 9 examples and validating on 1" in task.stdout
    (line,) = (line for line in task.stdout.splitlines() if line.startswith("Passing over"))
    assert line.endswith(f": '{train}/red/notes.txt', '{train}/red/pipe'")
    assert record(task)["setup"]["labels"] == ["blue", "green", "red"]
    assert 40 <= record(task)["setup"]["resize"] <= 45  # The images are not scaled up.
    assert Task(tmp_path, "evaluate", after=[task]).run().result["examples"] == 2

    write_photos(root / "TEST", 1, ["amber"])
    assert "is in the class 'amber'" in Task(tmp_path, "evaluate", after=[task]).error()


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        (["seg_train/seg_train/a", "seg_train/seg_train/b", "seg_test/seg_test/a"], ["a", "b"]),
        (["train/a", "train/b", "test", "to-predict"], ["a", "b"]),
        (["test_tube", "train"], ["test_tube", "train"]),
        (["bus", "train", "train/steam"], ["bus", "train"]),
    ],
)
def test_parts_are_told_from_classes(tmp_path, folders, labels):
    for folder in folders:
        save(picture(), tmp_path / "data" / folder / "a.png")

    task = Task(tmp_path, data=tmp_path / "data", model="linear", holdout=0).run()

    assert record(task)["setup"]["labels"] == labels


def test_loose_images_are_classified(tmp_path, photos):
    task = Task(tmp_path, data=photos, model="linear", resize=4, lr=0.1, epochs=5).run()
    new = tmp_path / "new"
    save(Image.new("RGB", (9, 7), "red"), new / "a.jpg")
    save(Image.new("RGB", (7, 9), "blue"), new / "june/b, c.png")

    tested = Task(tmp_path, "evaluate", after=[task], data=new, predictions=True).run()

    rows = csv.reader((tested.output / "predictions.csv").read_text().splitlines())
    assert [row[:3] for row in rows] == [
        ["file", "target", "prediction"],
        [f"{new}/a.jpg", "", "red"],
        [f"{new}/june/b, c.png", "", "blue"],
    ]
    elsewhere = {"JQ_COPIES": json.dumps({"/home/new": str(new)})}
    copied = Task(tmp_path, "evaluate", after=[task], env=elsewhere, data=new, predictions=True)
    assert "\n/home/new/a.jpg," in (copied.run().output / "predictions.csv").read_text()
    assert "in a folder of its name" in Task(tmp_path, data=new / "june").error()


def encoded(kind):
    picture(200, 200).save(data := io.BytesIO(), kind)
    return data.getvalue()


def png_that_claims(side):
    header = b"IHDR" + struct.pack(">II", side, side) + encoded("PNG")[24:29]
    return encoded("PNG")[:12] + header + zlib.crc32(header).to_bytes(4) + encoded("PNG")[33:]


def jpeg_that_claims(side):
    return encoded("JPEG").replace(struct.pack(">HH", 200, 200), struct.pack(">HH", side, side), 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded("JPEG")[:-40], "it is cut off"),
        (encoded("PNG")[:-40], "it is cut off"),
        (encoded("PNG")[:99] + b"rot" + encoded("PNG")[102:], "it is damaged"),
        (encoded("GIF"), "cannot read a JPEG or PNG image"),
        (png_that_claims(60_000), "it has 60000 by 60000 pixels, and the limit is"),
        (jpeg_that_claims(60_000), "it has 60000 by 60000 pixels, and the limit is"),
    ],
    ids=["cut-jpeg", "cut-png", "rotten-png", "gif", "png-bomb", "jpeg-bomb"],
)
def test_an_image_that_cannot_be_used_is_named(tmp_path, photos, content, cause):
    (photos / "train/red/03.png").write_bytes(content)

    error = Task(tmp_path, data=photos, model="linear", resize=8).error()

    assert f"'{photos}/train/red/03.png'" in error
    assert cause in error


def test_a_jpeg_with_a_damaged_part_is_named_once_and_used(tmp_path, photos):
    (photos / "train/red/00.jpg").write_bytes(encoded("JPEG")[:700] + b"\xff\xd9")

    task = Task(tmp_path, data=photos, model="linear", resize=8, epochs=3).run()

    assert task.stdout.count(f"a part of the image '{photos}/train/red/00.jpg' is damaged") == 1


def test_resuming_and_ranks_take_the_same_crops(tmp_path, photos):
    params = {"data": photos, "model": "linear", "resize": 8, "optimizer": "sgd", "epochs": 2}
    whole = Task(tmp_path, batch_size=10, checkpoint_every=1, **params).run()
    expected = whole.weights

    assert whole.run(checkpoint=whole.events("checkpoint")[3]["checkpoint"]).weights != expected
    assert "Resuming after step 4" in whole.stdout
    assert whole.weights.read_bytes() == expected.read_bytes()

    ranks = Ranks(2, tmp_path, batch_size=5, **params)
    ranks[1].params["data"] = shutil.copytree(photos, tmp_path / "copy")
    torch.testing.assert_close(load(ranks.run()[0].weights), load(expected))

    save(picture(), tmp_path / "copy/train/red/00.jpg")
    assert "the ranks disagree on the training set" in ranks.errors()[0]


def pretrained(tmp_path, name="resnet18", classes=1000):
    torch.manual_seed(0)
    net = MODELS[name]()
    net.fc = nn.Linear(net.fc.in_features, classes)
    save_file(net.state_dict(), tmp_path / "model.safetensors")
    return net, tmp_path / "model.safetensors"


def test_one_command_fine_tunes_a_resnet(tmp_path, photos):
    net, weights = pretrained(tmp_path)

    task = Task(tmp_path, data=photos, init=weights, resize=SIDE).run()

    assert record(task)["optimizer"] == "adamw"
    assert (task.result["steps"], task.result["accuracy"]) == (5, 1)
    tuned = load(task.weights)
    moved = (tuned["conv1.weight"] - net.conv1.weight).abs().max()
    assert 1e-4 < moved < 6e-4

    # A resumed run keeps those defaults, and its head.
    expected = task.weights.read_bytes()
    task.run(checkpoint=task.events("checkpoint")[3]["checkpoint"])
    assert task.weights.read_bytes() == expected

    # Other classes get a new head, though they are as many.
    others = write_photos(tmp_path / "others", 8, ["amber", "blue", "green"])
    again = Task(tmp_path, data=others, init=task.checkpoint, steps=1, lr=0, holdout=0).run()
    assert record(again)["setup"]["labels"] == ["amber", "blue", "green"]
    assert again.result["accuracy"] == 1


def test_weights_from_elsewhere_give_the_model_and_the_normalisation(tmp_path):
    net, weights = pretrained(tmp_path, "resnet50", classes=3)
    files = sorted(write_photos(tmp_path / "data", 2).glob("*/*"))

    task = Task(tmp_path, "evaluate", checkpoint=weights, data=tmp_path / "data", resize=SIDE).run()

    inputs = (torch.stack([as_pillow_shows(file) for file in files]) / 255 - MEAN) / STD
    expected = score(net, inputs, torch.arange(6) // 2)
    assert task.result["loss"] == pytest.approx(expected["loss"], rel=1e-4)


def test_grey_arrays_are_normalised_for_each_channel(tmp_path):
    images = write_images(tmp_path / "images", train=4, side=SIDE)
    net = Recorder(4)
    net.fc = nn.Linear(3, 10)
    torch.jit.script(net).save(tmp_path / "net.pt")
    params = {"data": images, "model": tmp_path / "net.pt", "validation": 0, "shuffle": False}

    task = Task(tmp_path, pixel_mean="0,0.5,1", pixel_std=[1, 2, 4], **params).run()

    grey = torch.tensor(list((images / "train-images-idx3-ubyte").read_bytes()[16:])) / 255
    expected = torch.stack([grey, (grey - 0.5) / 2, (grey - 1) / 4]).view(3, 4, SIDE, SIDE)
    torch.testing.assert_close(seen(task) / 255, expected.transpose(0, 1))
    assert "one number, or three" in Task(tmp_path, pixel_std=[1, 2], **params).error(code=2)


def test_fedavg_fine_tunes_on_a_folder(queue, tmp_path, photos):
    net, weights = pretrained(tmp_path)
    run = fedavg_harness.enqueue(queue, data=photos, init=weights, resize=SIDE, clients=2, rounds=1)

    queue.work()

    assert fedavg_harness.result(queue, run)["rounds"] == 1
    clients = fedavg_harness.clients(queue, run)
    assert [(c["train"]["lr"], c["train"]["resize"]) for c in clients] == [(0.005, SIDE)] * 2
    first, last = (fedavg_harness.weights(queue, run, number) for number in (0, 1))
    assert first["fc.weight"].shape == (3, 512)
    assert first["conv1.weight"].equal(net.conv1.weight)
    assert not last["conv1.weight"].equal(net.conv1.weight)


def test_a_folder_without_a_test_set_is_tested_on_val(tmp_path, photos):
    shutil.rmtree(photos / "test")

    task = Task(tmp_path, data=photos, model="linear").run()

    assert "its 6 validation examples are kept for the test" in task.stdout
    assert "Training on 22 examples and validating on 2" in task.stdout
    on_val = Task(tmp_path, "evaluate", after=[task], data=photos / "val").run().result
    assert task.result["loss"] == pytest.approx(on_val["loss"])
    assert Task(tmp_path, "evaluate", after=[task]).run().result == on_val


def test_removing_an_image_or_moving_the_folder_keeps_the_test_set(tmp_path):
    data = write_photos(tmp_path / "photos", 20)
    task = Task(tmp_path, data=data, model="linear").run()

    def tested_in(folder):
        params = {"data": folder, "holdout": 0.2, "predictions": True}
        check = Task(tmp_path, "evaluate", after=[task], **params).run()
        rows = list(csv.reader((check.output / "predictions.csv").read_text().splitlines()))
        return {os.path.relpath(folder / row[0], folder) for row in rows[1:]}

    before = tested_in(data)
    next(f for f in sorted(data.glob("*/*")) if str(f.relative_to(data)) not in before).unlink()

    assert len(before) == 12
    assert tested_in(data.rename(tmp_path / "moved")) == before
