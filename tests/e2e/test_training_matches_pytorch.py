"""From the same weights and batches, jq-job computes what Python does."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn, optim
from training_harness import Task, needs_jq_job, write_csv, write_images
from training_reference import MODELS, Mlp, read_images, score

pytestmark = [needs_jq_job, pytest.mark.filterwarnings("ignore:.*torch.jit")]


@pytest.fixture
def images(tmp_path):
    torch.manual_seed(0)
    return write_images(tmp_path / "images")


def start_from(net, tmp_path, **params):
    torch.save(net.state_dict(), tmp_path / "init.pt")
    settings = {"init": tmp_path / "init.pt", "shuffle": False, "batch_size": 12, "log_every": 1}
    return Task(tmp_path, validation=0, **settings, **params).run()


def train(net, optimizer, data, steps, loss=F.cross_entropy, schedule=None, amp=False):
    """The loss of each step."""
    losses = []
    while True:
        for inputs, targets in zip(data[0].split(12), data[1].split(12), strict=True):
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled=amp):
                value = loss(net.train()(inputs), targets)
            value.backward()
            optimizer.step()
            losses.append(value.item())
            if len(losses) == steps:
                return losses
        if schedule:
            schedule.step()


def assert_same_run(task, net, losses, tolerance=1e-5):
    assert [value for _, value in task.series("loss")] == pytest.approx(losses, rel=10 * tolerance)
    ours = torch.load(task.weights, weights_only=True)
    torch.testing.assert_close(ours, dict(net.state_dict()), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (optim.SGD, {"lr": 0.05}),
        (optim.SGD, {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.1}),
        (optim.Adam, {}),
        (optim.Adam, {"lr": 0.002, "weight_decay": 0.1}),
        (optim.AdamW, {}),
        (optim.AdamW, {"lr": 0.002, "weight_decay": 0.5}),
        (optim.Adadelta, {}),
        (optim.Adadelta, {"lr": 0.5, "weight_decay": 0.1}),
    ],
)
def test_ten_steps_of_each_optimizer(tmp_path, images, kind, options):
    net = Mlp(784, 9, 10)
    params = {"model": "mlp", "depth": 1, "width": 9, "optimizer": kind.__name__.lower()}
    task = start_from(net, tmp_path, data=images, steps=10, **params, **options)

    losses = train(net, kind(net.parameters(), **options), read_images(images, "train"), 10)

    assert_same_run(task, net, losses)


@pytest.mark.parametrize("step_size", [1, 2])
def test_step_decay(tmp_path, images, step_size):
    net = MODELS["linear"]()
    decay = {"gamma": 0.5, "step_size": step_size}
    task = start_from(net, tmp_path, data=images, model="linear", epochs=5, **decay)

    optimizer = optim.Adadelta(net.parameters())
    schedule = optim.lr_scheduler.StepLR(optimizer, **decay)
    losses = train(net, optimizer, read_images(images, "train"), 20, schedule=schedule)

    assert_same_run(task, net, losses)


@pytest.mark.parametrize(
    ("name", "function"), [("mse", F.mse_loss), ("bce", F.binary_cross_entropy_with_logits)]
)
def test_losses_on_a_table(tmp_path, images, name, function):
    inputs, targets = torch.randn(30, 2), torch.randint(2, (30, 1)).float()
    rows = [("a", "b", "target"), *torch.cat([inputs, targets], 1).tolist()]
    net = nn.Linear(2, 1)
    data = write_csv(tmp_path / "table.csv", rows)
    task = start_from(net, tmp_path, data=data, model="linear", loss=name, holdout=0, steps=10)

    losses = train(net, optim.Adadelta(net.parameters()), (inputs, targets), 10, loss=function)

    assert_same_run(task, net, losses)
    assert task.result["loss"] == pytest.approx(function(net(inputs), targets).item(), rel=1e-4)
    right = ((net(inputs) > 0) == targets).float().mean().item()
    assert task.result.get("accuracy") == (pytest.approx(right) if name == "bce" else None)


def test_mixed_precision_is_pythons_autocast(tmp_path, images):
    net = MODELS["2nn"]()
    params = {"data": images, "model": "2nn", "optimizer": "sgd", "lr": 0.1, "steps": 6}
    mixed = start_from(net, tmp_path, amp=True, **params)
    full = start_from(net, tmp_path, **params)

    data = read_images(images, "train")
    losses = train(net, optim.SGD(net.parameters(), lr=0.1), data, 6, amp=True)

    assert_same_run(mixed, net, losses, tolerance=1e-4)
    assert mixed.series("loss") != full.series("loss")


def test_a_step_of_the_cnn_in_mixed_precision_is_that_in_float32_but_for_rounding(tmp_path, images):
    """The same seed gives both the same dropout, which Python's cannot be given."""
    net = MODELS["cnn"]()
    params = {"data": images, "model": "cnn", "optimizer": "sgd", "lr": 0.1, "steps": 1}

    tasks = [start_from(net, tmp_path, amp=amp, **params) for amp in (True, False)]

    mixed, full = (torch.load(task.weights, weights_only=True) for task in tasks)
    for name, start in net.state_dict().items():
        assert 0 < (mixed[name] - full[name]).norm() < 0.1 * (full[name] - start).norm(), name


def test_mixed_precision_warns_of_a_cpu_that_only_emulates_it(tmp_path):
    native = {"avx512_bf16", "bf16"} & set(Path("/proc/cpuinfo").read_text().split())

    task = Task(tmp_path, data="line", steps=1, amp=True).run()

    assert ("Warning: this CPU has no bfloat16" in task.stdout) == (not native)


@pytest.mark.parametrize("name", ["fedavg-cnn", "resnet18"])
def test_a_step_of_a_convolutional_model(tmp_path, images, name):
    net = MODELS[name]()
    task = start_from(net, tmp_path, data=images, model=name, optimizer="sgd", lr=0.01, steps=1)

    losses = train(net, optim.SGD(net.parameters(), lr=0.01), read_images(images, "train"), 1)

    assert_same_run(task, net, losses, tolerance=1e-4)


@pytest.mark.parametrize("kind", [optim.Adadelta, optim.AdamW])
def test_the_state_of_channels_last_weights_is_saved_as_python_has_it(tmp_path, images, kind):
    net = MODELS["fedavg-cnn"]()
    params = {"model": "fedavg-cnn", "optimizer": kind.__name__.lower(), "lr": 1e-5, "steps": 2}
    task = start_from(net, tmp_path, data=images, env={"OMP_NUM_THREADS": "2"}, **params)

    optimizer = kind(net.parameters(), lr=1e-5)
    losses = train(net, optimizer, read_images(images, "train"), 2)

    assert_same_run(task, net, losses, tolerance=1e-4)
    saved = torch.load(task.checkpoint / "optimizer.pt", weights_only=True)
    assert all(t.is_contiguous() for t in [*saved.values(), *torch.load(task.weights).values()])
    for key, theirs in optimizer.state[net.conv2.weight].items():
        if key != "step":
            assert (saved[f"conv2.weight.{key}"] - theirs).norm() < 0.01 * theirs.norm(), key


@pytest.mark.parametrize("name", MODELS)
def test_python_loads_each_model_and_gets_the_same_score(tmp_path, images, name):
    task = Task(tmp_path, data=images, model=name, optimizer="sgd", lr=1e-4, batch_size=4, steps=2)
    task.params["test_batch_size"] = 3
    task.run()

    net = MODELS[name]()
    net.load_state_dict(torch.load(task.weights, weights_only=True))

    expected = score(net, *read_images(images, "t10k"))
    assert task.result["loss"] == pytest.approx(expected["loss"], rel=1e-3)
    assert task.result["accuracy"] == expected["accuracy"]


def test_resize_and_normalisation_carry_over_to_evaluate(tmp_path, images):
    trained = Task(tmp_path, data=images, model="linear", resize=9, pixel_mean=0, pixel_std=1).run()

    result = Task(tmp_path, "evaluate", after=[trained]).run().result

    net = nn.Linear(81, 10)
    net.load_state_dict(
        {"weight": torch.tensor(result["weight"]), "bias": torch.tensor(result["bias"])}
    )
    inputs, labels = read_images(images, "t10k")
    inputs = F.interpolate(inputs * 0.3081 + 0.1307, (9, 9), mode="bilinear").flatten(1)
    assert result["loss"] == pytest.approx(score(net, inputs, labels)["loss"], rel=1e-5)


def test_dropout_drops_its_share_and_scales_up_the_rest(tmp_path):
    """Each hidden unit is 1, so one step moves its outgoing weight by what dropout left of it."""
    net = Mlp(1, 10000, 1)
    for parameter in net.parameters():
        nn.init.zeros_(parameter)
    nn.init.ones_(net.fc1.bias)
    data = write_csv(tmp_path / "one.csv", [("x", "target"), (0, 0.5)])
    shape = {"model": "mlp", "depth": 1, "width": 10000, "dropout": 0.25}

    task = start_from(net, tmp_path, data=data, holdout=0, optimizer="sgd", lr=1, **shape)

    moved = torch.load(task.weights, weights_only=True)["fc2.weight"]
    assert moved.unique().tolist() == pytest.approx([0, 4 / 3])
    assert moved.mean().item() == pytest.approx(1, abs=0.02)


def test_a_torchscript_model_trains_as_in_python(tmp_path, images):
    net = nn.Sequential(nn.Conv2d(1, 2, 5, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(128, 10))
    net[0].bias.requires_grad = False
    torch.jit.script(net.eval()).save(tmp_path / "net.pt")
    task = Task(tmp_path, model=tmp_path / "net.pt", data=images, steps=10, log_every=1)
    task.params |= {"shuffle": False, "batch_size": 12, "validation": 0}
    task.run()

    losses = train(net, optim.Adadelta(net.parameters()), read_images(images, "train"), 10)

    assert_same_run(task, net, losses)
    result = Task(tmp_path, "evaluate", after=[task]).run().result
    assert result == pytest.approx(score(net, *read_images(images, "t10k")), rel=1e-4)


class Viewing(nn.Module):
    """Its `view`s would fail on channels-last tensors."""

    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(1, 6, (3, 5), stride=(2, 1), padding=(1, 3), dilation=(1, 2))
        self.norm = nn.BatchNorm2d(6, track_running_stats=False)  # Tracing freezes its mode.
        self.grouped = nn.Conv2d(6, 6, 3, groups=2, padding="same")
        self.second = nn.Conv2d(6, 5, 3, bias=False)
        self.last = nn.Linear(5 * 5 * 11, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.norm(self.first(x)), inplace=True), 2)
        x = self.second(self.grouped(x)).tanh()
        return self.last(x.view(x.size(0), -1)) * self.second.weight.view(-1)[7].exp()


class WritingThroughAView(Viewing):
    def forward(self, x):
        x = self.second(F.max_pool2d(self.first(x), 2))
        x.view(x.size(0), -1)[:, ::3].zero_()
        return self.last(x.flatten(1))


class Striding(Viewing):
    def forward(self, x):
        x = self.second(F.max_pool2d(self.first(x), 2))
        return self.last(x.as_strided([x.size(0), 275], [275, 1]))


@pytest.mark.parametrize(
    ("make", "traced", "has_own_layers"),
    [
        (Viewing, False, True),
        (Viewing, True, True),
        (WritingThroughAView, False, False),
        (Striding, False, False),
    ],
)
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_torchscript_model_cannot_tell_its_layout(tmp_path, images, make, traced, has_own_layers):
    net, data = make(), read_images(images, "train")
    (torch.jit.trace(net, data[0]) if traced else torch.jit.script(net)).save(tmp_path / "net.pt")
    options = {"lr": 0.01, "momentum": 0.9}
    params = {"model": tmp_path / "net.pt", "optimizer": "sgd", "steps": 4, "profile": True}
    task = start_from(net, tmp_path, data=images, **params, **options)

    losses = train(net, optim.SGD(net.parameters(), **options), data, 4)

    assert_same_run(task, net, losses)
    assert ("jobq::conv" in (task.output / "trace.json").read_text()) == has_own_layers


def test_a_torchscript_model_with_dropout_resumes_exactly(tmp_path, images):
    layers = nn.Conv2d(1, 4, 3, 2), nn.Dropout(), nn.Conv2d(4, 4, 3, 2), nn.Flatten()
    layers += nn.Linear(144, 16), nn.BatchNorm1d(16), nn.Dropout(), nn.Linear(16, 10)
    torch.jit.script(nn.Sequential(*layers)).save(tmp_path / "net.pt")
    task = Task(tmp_path, model=tmp_path / "net.pt", data=images, batch_size=7, epochs=3).run()
    undisturbed = task.weights.read_bytes()

    task.run(checkpoint=task.events("checkpoint")[0]["checkpoint"])

    assert task.weights.read_bytes() == undisturbed


def test_a_torchscript_model_that_does_not_suit_the_data_is_explained(tmp_path, images):
    torch.jit.script(nn.Sequential(nn.Flatten(), nn.Linear(784, 3))).save(tmp_path / "three.pt")
    torch.jit.script(nn.Linear(5, 10)).save(tmp_path / "narrow.pt")

    error = Task(tmp_path, model=tmp_path / "three.pt", data=images).error()
    assert "returns [36, 3], but the data and the loss need [36, 10]" in error
    failed = Task(tmp_path, model=tmp_path / "narrow.pt", data=images).run(code=1)
    assert "shapes cannot be multiplied" in failed.stderr.splitlines()[-1]
    assert "frame #" not in failed.stderr
