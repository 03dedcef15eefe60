"""The data, the models and the training loop in eager PyTorch, which jq-job is compared with."""

import struct
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

import jobq

CLASSES = 10
SIDE = 28


def write_images(folder: Path, counts: dict[str, int]) -> None:
    """An IDX folder in which each class is a coarse pattern under heavy noise."""
    torch.manual_seed(0)
    patterns = F.interpolate(torch.rand(CLASSES, 1, 7, 7), size=SIDE)
    folder.mkdir()
    for part, count in counts.items():
        labels = torch.randint(CLASSES, (count,))
        images = 255 * (0.4 * patterns[labels] + 0.6 * torch.rand(count, 1, SIDE, SIDE))
        # A tenth are mislabelled, so that the loss settles well above zero.
        labels = torch.where(torch.rand(count) < 0.1, torch.randint(CLASSES, (count,)), labels)
        for name, values in (("images-idx3", images[:, 0]), ("labels-idx1", labels)):
            header = struct.pack(f">HBB{values.dim()}I", 0, 8, values.dim(), *values.shape)
            (folder / f"{part}-{name}-ubyte").write_bytes(
                header + bytes(values.byte().flatten().tolist())
            )


def load_part(folder: Path, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    pixels, labels = (
        torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8)
        for path in sorted(folder.glob(f"{part}-*"))
    )
    return pixels[16:].view(-1, 1, SIDE, SIDE), labels[8:].long()


class Cnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 32, 3)
        self.conv2 = nn.Conv2d(32, 64, 3)
        self.fc1 = nn.Linear(64 * 12 * 12, 128)
        self.fc2 = nn.Linear(128, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = F.max_pool2d(self.conv2(self.conv1(x).relu()).relu(), 2)
        x = self.fc1(F.dropout(x.flatten(1), 0.25, self.training)).relu()
        return self.fc2(F.dropout(x, 0.5, self.training))


class FedAvgCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 32, 5, padding=2)
        self.conv2 = nn.Conv2d(32, 64, 5, padding=2)
        self.fc1 = nn.Linear(64 * 7 * 7, 512)
        self.fc2 = nn.Linear(512, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = F.max_pool2d(self.conv2(F.max_pool2d(self.conv1(x).relu(), 2)).relu(), 2)
        return self.fc2(self.fc1(x.flatten(1)).relu())


class Mlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc1 = nn.Linear(SIDE * SIDE, 128)
        self.fc2 = nn.Linear(128, 128)
        self.fc3 = nn.Linear(128, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.fc3(self.fc2(self.fc1(x.flatten(1)).relu()).relu())


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential(*(shortcut if stride > 1 else ()))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + self.downsample(x)).relu()


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(BasicBlock(max(width // 2, 64), width), BasicBlock(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = F.max_pool2d(self.bn1(self.conv1(x.expand(-1, 3, -1, -1))).relu(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


class UsersOwn(nn.Module):
    """For TorchScript. `gain` is neither a parameter nor a buffer, and must reach the GPU too."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = torch.linspace(0.9, 1.1, SIDE)
        self.conv = nn.Conv2d(1, 16, 5, 2)
        self.fc = nn.Linear(16 * 12 * 12, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.fc(self.conv(x * self.gain).relu().flatten(1))


MODELS: dict[str, type[nn.Module]] = {
    "mlp": Mlp,
    "cnn": Cnn,
    "fedavg-cnn": FedAvgCnn,
    "resnet18": ResNet18,
    "script": UsersOwn,
}
OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adadelta": torch.optim.Adadelta}


def prepare(folder: Path, counts: dict[str, int]) -> None:
    write_images(folder / "images", counts)
    write_images(folder / "few-images", {"train": 16, "t10k": 4})
    for name, make in MODELS.items():
        torch.save(make().state_dict(), folder / f"{name}.pt")
    torch.jit.script(UsersOwn()).save(str(folder / "script.torchscript"))


class Run:
    """Does what the job train does with the same parameters."""

    def __init__(self, name: str, weights: str, *, amp: bool) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.amp = amp and (self.device == "cpu" or torch.cuda.get_device_capability()[0] >= 8)
        self.model = MODELS[name]().to(self.device)
        self.model.load_state_dict(torch.load(weights, weights_only=True))
        if name == "script":
            self.model.gain = self.model.gain.to(self.device)

    def loss(self, pixels: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        images = (pixels.to(self.device) / 255 - 0.1307) / 0.3081
        with torch.autocast(self.device, torch.bfloat16, self.amp):
            logits = self.model(images)
        return F.cross_entropy(logits.float(), labels.to(self.device))

    def train(
        self,
        data: tuple[torch.Tensor, torch.Tensor],
        batch_size: int,
        optimizer: torch.optim.Optimizer,
    ) -> None:
        self.model.train()
        for batch in zip(*(part.split(batch_size) for part in data), strict=True):
            optimizer.zero_grad()
            self.loss(*batch).backward()
            optimizer.step()

    def test(self, data: tuple[torch.Tensor, torch.Tensor]) -> float:
        self.model.eval()
        with torch.no_grad():
            batches = zip(*(part.split(128) for part in data), strict=True)
            total = sum(self.loss(*batch) * len(batch[1]) for batch in batches)
        return float(total) / len(data[1])


def main() -> None:
    """As a task: trains from `init`, and also tests the weights that jq-job has trained."""
    params = jobq.params()
    torch.manual_seed(0)
    train, test = (load_part(Path(params["data"]), part) for part in ("train", "t10k"))
    losses = []
    for _ in range(params["runs"]):
        run = Run(params["model"], params["init"], amp=params["amp"])
        kind = OPTIMIZERS[params["optimizer"]]
        optimizer = kind(run.model.parameters(), params["lr"])  # It imports for seconds.
        start = time.perf_counter()
        run.train(train, params["batch_size"], optimizer)
        losses.append(run.test(test))
        speed = len(train[1]) / (time.perf_counter() - start)
    loss = sum(losses) / len(losses)
    theirs = Run(params["model"], params["theirs"], amp=params["amp"]).test(test)
    jobq.result({"loss": loss, "samples_per_second": speed, "loss_of_theirs": theirs})


if __name__ == "__main__":
    main()
