"""Training on a folder of photographs in eager PyTorch, with the Pillow calls of torchvision.

python -m bench.photos_peer prepare FOLDER TRAIN VAL | train FOLDER MODEL BATCH STEPS
"""

import itertools
import random
import sys
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader

from .models_peer import ResNet18

SIDE = 224
CLASSES = 10
SIZES = [(500, 375), (375, 500), (640, 480), (1024, 768)]
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)


def make_small() -> nn.Module:
    """Loading sets its pace, as it does a ResNet's on a GPU."""
    return nn.Sequential(nn.AvgPool2d(16), nn.Flatten(), nn.Linear(3 * 14 * 14, CLASSES))


def photograph(size: tuple[int, int], noise: np.random.Generator) -> Image.Image:
    """Detail at every scale, which takes about 2 bits a pixel in a JPEG, as real ones do."""
    total = np.zeros((size[1], size[0], 3), np.float32)
    for grain in 128, 32, 8, 2:
        coarse = noise.integers(0, 256, (size[1] // grain, size[0] // grain, 3), np.uint8)
        total += np.asarray(Image.fromarray(coarse).resize(size)) / 4
    return Image.fromarray(total.astype(np.uint8))


def prepare(folder: Path, counts: dict[str, int]) -> None:
    noise = np.random.default_rng(0)
    images = itertools.cycle([photograph(size, noise) for size in SIZES * 3])
    for part, count in counts.items():
        for i in range(count):
            (place := folder / part / str(i % CLASSES)).mkdir(parents=True, exist_ok=True)
            next(images).save(place / f"{i}.jpg", quality=85)
    torch.jit.script(make_small()).save(folder.parent / "small.pt")


class Photos:
    def __init__(self, folder: Path, *, varies: bool) -> None:
        self.files, self.varies = sorted(folder.glob("*/*")), varies

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        with Image.open(self.files[index]) as file:
            image = file.convert("RGB")
        ratio, area, x, y = 1.0, 1.0, 0.5, 0.5
        if self.varies:
            ratio, area = (4 / 3) ** random.uniform(-1, 1), random.uniform(0.35, 1)
            x, y = random.random(), random.random()
        width = min(image.width, image.height * ratio) * area**0.5
        left, top = (image.width - width) * x, (image.height - width / ratio) * y
        image = image.crop((left, top, left + width, top + width / ratio))
        image = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        if self.varies and random.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()
        return pixels.float().div_(255).sub_(MEAN).div_(STD), int(self.files[index].parent.name)


def train(folder: Path, name: str, batch: int, steps: int) -> None:
    """Prints the images a second, over all that the job `train` counts."""
    model = make_small() if name == "small" else ResNet18()
    optimizer = torch.optim.AdamW(model.parameters())
    photos = Photos(folder / "train", varies=True)
    chosen = random.sample(range(len(photos)), batch * steps)
    training = DataLoader(photos, batch, sampler=chosen, num_workers=2)
    validation = DataLoader(Photos(folder / "val", varies=False), batch // 2, num_workers=2)
    model(torch.zeros(batch, 3, SIDE, SIDE)).mean().backward()  # To warm it up.

    started = time.perf_counter()
    for images, labels in training:
        optimizer.zero_grad()
        F.cross_entropy(model(images), labels).backward()
        optimizer.step()
    model.eval()
    with torch.inference_mode():
        for images, labels in validation:
            F.cross_entropy(model(images), labels).item()
    torch.save([model.state_dict(), optimizer.state_dict()], "checkpoint.pt")
    print(len(chosen) / (time.perf_counter() - started))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["prepare", folder, for_training, for_validation]:
            prepare(
                Path(folder), {"train": int(for_training), "val": int(for_validation), "test": 1}
            )
        case ["train", folder, name, batch, steps]:
            train(Path(folder), name, int(batch), int(steps))
        case _:
            sys.exit(__doc__)
