"""The built-in models and data as a PyTorch user would write them."""

import torch
import torch.nn.functional as F
from torch import nn

torch.set_num_threads(1)


def read_images(folder, part, side=28):
    def read(name, header):
        data = bytearray((folder / f"{part}-{name}-ubyte").read_bytes()[header:])
        return torch.frombuffer(data, dtype=torch.uint8)

    images = read("images-idx3", 16).view(-1, 1, side, side)
    return (images / 255 - 0.1307) / 0.3081, read("labels-idx1", 8).long()


def score(model, inputs, labels):
    with torch.no_grad():
        logits = model.eval()(inputs)
    return {
        "loss": F.cross_entropy(logits, labels).item(),
        "accuracy": (logits.argmax(1) == labels).sum().item() / len(labels),
        "examples": len(labels),
    }


class Linear(nn.Linear):
    def forward(self, x):
        return super().forward(x.flatten(1))


class Mlp(nn.Module):
    def __init__(self, *sizes):
        super().__init__()
        for i in range(1, len(sizes)):
            self.add_module(f"fc{i}", nn.Linear(sizes[i - 1], sizes[i]))

    def forward(self, x):
        *hidden, last = self.children()
        x = x.flatten(1)
        for layer in hidden:
            x = F.relu(layer(x))
        return last(x)


class Cnn(nn.Module):
    """Without its dropout, which only training has."""

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 32, 3), nn.Conv2d(32, 64, 3)
        self.fc1, self.fc2 = nn.Linear(9216, 128), nn.Linear(128, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv2(F.relu(self.conv1(x)))), 2)
        return F.log_softmax(self.fc2(F.relu(self.fc1(x.flatten(1)))), dim=1)


class FedAvgCnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 32, 5, padding=2), nn.Conv2d(32, 64, 5, padding=2)
        self.fc1, self.fc2 = nn.Linear(3136, 512), nn.Linear(512, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv1(x)), 2)
        x = F.max_pool2d(F.relu(self.conv2(x)), 2)
        return self.fc2(F.relu(self.fc1(x.flatten(1))))


def conv(inputs, outputs, kernel, stride=1):
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs, width, stride, bottleneck):
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        self.conv1 = conv(inputs, width, 1) if bottleneck else conv(inputs, width, 3, stride)
        self.conv2 = conv(width, width, 3, stride if bottleneck else 1)
        self.bn1, self.bn2 = nn.BatchNorm2d(width), nn.BatchNorm2d(width)
        self.conv3 = conv(width, self.outputs, 1) if bottleneck else None
        self.bn3 = nn.BatchNorm2d(self.outputs) if bottleneck else None
        self.downsample = nn.Sequential()
        if stride != 1 or inputs != self.outputs:
            self.downsample += nn.Sequential(
                conv(inputs, self.outputs, 1, stride), nn.BatchNorm2d(self.outputs)
            )

    def forward(self, x):
        y = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)))))
        if self.conv3:
            y = self.bn3(self.conv3(F.relu(y)))
        return F.relu(y + self.downsample(x))


class ResNet(nn.Module):
    """With torchvision's names, and for grey images too."""

    def __init__(self, depths, bottleneck):
        super().__init__()
        self.conv1, self.bn1 = conv(3, 64, 7, 2), nn.BatchNorm2d(64)
        channels = 64
        for stage, depth in enumerate(depths):
            layer = nn.Sequential()
            for i in range(depth):
                layer.append(Block(channels, 64 << stage, 2 if stage and not i else 1, bottleneck))
                channels = layer[-1].outputs
            self.add_module(f"layer{stage + 1}", layer)
        self.fc = nn.Linear(channels, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x.expand(-1, 3, -1, -1)))), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(F.adaptive_avg_pool2d(x, 1).flatten(1))


MODELS = {
    "linear": lambda: Linear(784, 10),
    "mlp": lambda: Mlp(784, 128, 128, 10),
    "2nn": lambda: Mlp(784, 200, 200, 10),
    "cnn": Cnn,
    "fedavg-cnn": FedAvgCnn,
    "resnet18": lambda: ResNet((2, 2, 2, 2), bottleneck=False),
    "resnet34": lambda: ResNet((3, 4, 6, 3), bottleneck=False),
    "resnet50": lambda: ResNet((3, 4, 6, 3), bottleneck=True),
    "resnet101": lambda: ResNet((3, 4, 23, 3), bottleneck=True),
}
