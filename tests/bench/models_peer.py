"""The models of the row `models`, trained by PyTorch as a careful user would.

The data is in memory, and the clock starts after some steps and a test, which do any compiling.

    python -m bench.models_peer script FILE | eager MODEL FOLDER | compiled MODEL FOLDER
"""

import json
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .pytorch_peer import accuracy, read

BATCH = 64


def make_fedavg_cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, 10)),
    )


def make_users_cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.25), nn.Linear(3136, 128), nn.ReLU(), nn.Linear(128, 10)),
    )


def conv_norm(inputs: int, outputs: int, taps: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = conv_norm(inputs, outputs, 3, stride)
        self.second = conv_norm(outputs, outputs, 3)
        self.shortcut = conv_norm(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.second(self.first(x).relu_())
        return y.add_(self.shortcut(x)).relu_()


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = 64, 64, 64, 128, 128, 256, 256, 512, 512
        self.layers = nn.Sequential(
            *(conv_norm(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)),
            *map(Block, widths, widths[1:]),
            *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10)),
        )

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.layers(x.expand(-1, 3, -1, -1))
        return logits


MODELS = {"resnet18": ResNet18, "fedavg-cnn": make_fedavg_cnn, "script": make_users_cnn}


def epoch(name: str, folder: Path, *, compiled: bool) -> None:
    """One epoch and a test: all that `train` counts in `samples_per_second`."""
    torch.manual_seed(1)
    (images, labels), test, model = read(folder, "train"), read(folder, "t10k"), MODELS[name]()
    optimizer = torch.optim.Adadelta(model.parameters())
    update = torch.compile(optimizer.step) if compiled else optimizer.step
    if compiled:
        model.compile(dynamic=False)

    def train_and_test(count: int) -> float:
        for rows in torch.randperm(count).split(BATCH):
            optimizer.zero_grad()
            F.cross_entropy(model(images[rows]), labels[rows]).backward()
            update()
        return accuracy(model, test)

    train_and_test(3 * BATCH)
    started = time.perf_counter()
    score = train_and_test(len(labels))
    speed = len(labels) / (time.perf_counter() - started)
    print(json.dumps({"samples_per_second": speed, "accuracy": score}))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["script", file]:
            torch.jit.script(make_users_cnn()).save(file)
        case [("eager" | "compiled") as way, name, folder]:
            epoch(name, Path(folder), compiled=way == "compiled")
        case _:
            sys.exit(__doc__)
