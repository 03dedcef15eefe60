"""Several ranks compute what one does on all their examples, and stop and resume together."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from harness import DEADLINE
from torch import nn
from training_harness import Task, needs_jq_job, write_csv, write_images
from training_ranks_harness import Ranks, rank_variables
from training_reference import Mlp

pytestmark = [needs_jq_job, pytest.mark.filterwarnings("ignore:.*torch.jit")]


@pytest.fixture
def images(tmp_path):
    """133 are trained on."""
    torch.manual_seed(0)
    return write_images(tmp_path / "images", train=148, test=23, side=8)


def scripted(net, tmp_path):
    torch.jit.script(net).save(tmp_path / "net.pt")
    return tmp_path / "net.pt"


def normalizing_net(*layers):
    return nn.Sequential(
        nn.Flatten(), nn.Linear(64, 9, bias=False), nn.BatchNorm1d(9), *layers, nn.Linear(9, 10)
    )


def load(file):
    return dict(torch.load(file, weights_only=True))


def assert_same_run(task, expected):
    torch.testing.assert_close(load(task.weights), load(expected.weights), rtol=1e-5, atol=1e-5)
    for name in ("loss", "val_loss", "accuracy"):
        assert dict(task.series(name)) == pytest.approx(dict(expected.series(name)), rel=1e-5)


def read_to_step(process, step):
    assert any(f" step {step}/".encode() in line for line in process.stdout)


@pytest.mark.parametrize(
    ("size", "batch"), [(2, 32), (3, 11)], ids=["last batch of 3 and 2", "last batch of 1, 0 and 0"]
)
def test_ranks_match_one_process_with_all_their_examples(tmp_path, images, size, batch):
    params = {"data": images, "model": "mlp", "epochs": 3, "log_every": 1, "test_batch_size": 5}
    params |= {"optimizer": "sgd", "momentum": 0.9}

    first, *others = Ranks(size, tmp_path, batch_size=batch, **params).run()

    assert_same_run(first, Task(tmp_path, batch_size=size * batch, **params).run())
    assert first.stderr == ""
    for other in others:
        assert other.result["loss"] == first.result["loss"]
        assert other.events("checkpoint") == other.events("metrics") == []


def test_a_model_of_several_buckets(tmp_path, images):
    params = {"data": images, "model": "mlp", "width": 2600, "optimizer": "sgd", "steps": 2}

    ranks = Ranks(2, tmp_path, batch_size=2, **params).run()

    assert_same_run(ranks[0], Task(tmp_path, batch_size=4, **params).run())


def test_a_standardized_table_reports_losses_in_its_own_units(tmp_path):
    rows = [("x", "target"), *((1000 + x, 5000 * (x % 7)) for x in range(21))]
    params = {"data": write_csv(tmp_path / "table.csv", rows), "model": "linear", "log_every": 1}

    ranks = Ranks(2, tmp_path, batch_size=3, **params).run()

    assert "Standardizing" in ranks[1].stdout
    assert_same_run(ranks[0], Task(tmp_path, batch_size=6, **params).run())


class Awkward(nn.Module):
    """With weights that are tied, never used, used for some examples, transposed and of doubles."""

    def __init__(self):
        super().__init__()
        self.first, self.twin, self.unused = (nn.Linear(64, 10) for _ in range(3))
        self.twin.weight = self.first.weight
        self.rare = nn.Parameter(torch.ones(10, dtype=torch.float64))
        self.transposed = nn.Parameter(torch.randn(10, 64).t() / 8)

    def forward(self, x):
        x = x.flatten(1)
        y = self.first(x) + self.twin(x) + x @ self.transposed
        bright = x[:, :1] > 2.5
        return y + bright * self.rare.float() if bool(bright.any()) else y


def test_a_parameter_moves_if_any_rank_has_used_it_and_not_otherwise(tmp_path, images):
    params = {"data": images, "model": scripted(Awkward(), tmp_path), "optimizer": "sgd"}
    params |= {"momentum": 0.9, "weight_decay": 0.1, "lr": 0.01}

    ranks = Ranks(2, tmp_path, batch_size=4, **params).run()

    assert_same_run(ranks[0], Task(tmp_path, batch_size=8, **params).run())


def test_batch_normalization_is_that_of_distributed_data_parallel(tmp_path):
    images = write_images(tmp_path / "images", train=42, side=8)
    model = scripted(normalizing_net(nn.ReLU()), tmp_path)
    script = [sys.executable, Path(__file__).with_name("training_ddp_reference.py"), images, model]
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    reference = [
        subprocess.Popen([*script, tmp_path / "store", rank, "2", tmp_path / "ddp.pt"], env=env)
        for rank in "01"
    ]
    try:
        assert [process.wait(DEADLINE) for process in reference] == [0, 0]
    finally:
        for process in reference:
            process.kill()

    params = {"optimizer": "sgd", "momentum": 0.9, "batch_size": 8, "epochs": 2, "shuffle": False}
    params["validation"] = 0
    ranks = Ranks(2, tmp_path, data=images, model=model, test_batch_size=3, **params).run()

    torch.testing.assert_close(load(ranks[0].weights), load(tmp_path / "ddp.pt"))
    alone = Task(tmp_path, "evaluate", after=ranks[:1], test_batch_size=3).run()
    assert ranks[0].result["loss"] == pytest.approx(alone.result["loss"], rel=1e-12)


def test_each_rank_drops_out_other_units(tmp_path):
    """Each hidden unit is 1, so one step moves its outgoing weight by the ranks that kept it."""
    net = Mlp(1, 1000, 1)
    for parameter in net.parameters():
        nn.init.zeros_(parameter)
    nn.init.ones_(net.fc1.bias)
    torch.save(net.state_dict(), tmp_path / "init.pt")
    data = write_csv(tmp_path / "two.csv", [("x", "target"), (0, 0.5), (0, 0.5)])
    params = {
        "model": "mlp",
        "depth": 1,
        "width": 1000,
        "dropout": 0.5,
        "optimizer": "sgd",
        "lr": 1,
    }

    ranks = Ranks(2, tmp_path, data=data, holdout=0, init=tmp_path / "init.pt", **params).run()

    assert load(ranks[0].weights)["fc2.weight"].unique().tolist() == [0, 1, 2]


@pytest.mark.parametrize("batch", [5, 12], ids=["uneven shards", "an empty shard"])
def test_evaluation_is_exact(tmp_path, images, batch):
    trained = Task(tmp_path, data=images, model="mlp").run()
    expected = Task(tmp_path, "evaluate", after=[trained], test_batch_size=batch).run().result

    ranks = Ranks(3, tmp_path, "evaluate", after=[trained], test_batch_size=batch).run()

    assert [task.result for task in ranks] == [pytest.approx(expected, rel=1e-12)] * 3


def test_all_take_rank_0s_weights_and_are_warned_if_theirs_differ(tmp_path, images):
    params = {"data": images, "model": "mlp", "depth": 1, "width": 9}
    ranks = Ranks(2, tmp_path, batch_size=32, **params)
    for task in ranks:
        task.params["init"] = task.folder / "init.pt"
        torch.save(Mlp(64, 9, 10).state_dict(), task.params["init"])

    ranks.run()

    assert "Warning: rank 1 has another file of weights" in ranks[0].stdout
    assert_same_run(ranks[0], Task(tmp_path, init=ranks[0].params["init"], **params).run())


def test_ranks_that_disagree_are_all_told_on_what(tmp_path, images):
    ranks = Ranks(2, tmp_path, data=images, model="linear", lr=0.5)
    copy = write_images(tmp_path / "copy", train=148, test=23, side=8)
    ranks[1].params |= {"data": copy, "lr": 0.25}
    for error in ranks.errors():
        assert "disagree on the parameter 'lr': rank 0 has 0.5 and rank 1 has 0.25" in error

    ranks[1].params["lr"] = 0.5
    labels = copy / "train-labels-idx1-ubyte"
    labels.write_bytes(labels.read_bytes()[:-5] + bytes(5))
    for error in ranks.errors():
        assert "disagree on the training set: rank 0 has '133 examples with the checksum" in error


class TestInterruption:
    """A pipe of one page holds a rank back until it is read, and with it the group."""

    @pytest.fixture
    def params(self, tmp_path, images):
        model = scripted(normalizing_net(nn.Dropout()), tmp_path)
        return {"data": images, "model": model, "batch_size": 2, "steps": 200, "log_every": 1}

    def interrupt(self, ranks, victim, how):
        with ranks.started(bufsize=0, pipesize=4096) as processes:
            read_to_step(processes[0], 10)
            processes[victim].send_signal(how)
            for process in processes:  # Lets them go, in whatever order they are read.
                fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 65536)

    def test_the_weights_are_those_of_an_undisturbed_group(self, tmp_path, params):
        undisturbed = Ranks(3, tmp_path, **params).run()[0]
        ranks = Ranks(3, tmp_path, **params)

        self.interrupt(ranks, 2, signal.SIGTERM)
        assert ranks.codes == [143] * 3
        assert ranks[0].events("checkpoint")[-1]["step"] == ranks[0].series("loss")[-1][0] < 200
        ranks.run()
        assert ranks[0].weights.read_bytes() == undisturbed.weights.read_bytes()
        assert ranks[0].series("loss") == undisturbed.series("loss")

        ranks = Ranks(3, tmp_path, checkpoint_every=7, **params)
        self.interrupt(ranks, 1, signal.SIGKILL)
        assert ranks.codes == [1, -signal.SIGKILL, 1]
        for task in ranks[::2]:
            (line,) = task.stderr.splitlines()
            assert line.startswith("jq-job: error: another rank is gone")
        ranks.run()
        assert "Resuming after step" in ranks[2].stdout
        assert ranks[0].weights.read_bytes() == undisturbed.weights.read_bytes()

    def test_the_others_end_when_rank_0_dies(self, tmp_path, params):
        ranks = Ranks(2, tmp_path, **params)

        self.interrupt(ranks, 0, signal.SIGKILL)

        assert ranks.codes == [-signal.SIGKILL, 1]
        assert "another rank is gone" in ranks[1].stderr

    def test_a_frozen_rank_is_given_up(self, tmp_path, params):
        ranks = Ranks(2, tmp_path, rank_timeout=8, **params)

        with ranks.started(bufsize=0, pipesize=4096) as (waiting, frozen):
            read_to_step(waiting, 10)
            frozen.send_signal(signal.SIGSTOP)
            fcntl.fcntl(waiting.stdout, fcntl.F_SETPIPE_SZ, 65536)
            waiting.wait(DEADLINE)
            frozen.kill()

        assert ranks.codes[0] == 1
        assert "another rank has not answered" in ranks[0].stderr


def test_another_number_of_ranks_goes_on_in_mid_epoch(tmp_path, images):
    params = {"data": images, "model": "mlp", "optimizer": "sgd", "momentum": 0.9, "epochs": 2}
    alone = Task(tmp_path, batch_size=30, checkpoint_every=2, **params).run()
    ranks = Ranks(2, tmp_path, batch_size=15, **params)
    for task in ranks:
        task.env["JQ_TASK"] = str(alone.id)

    ranks.run(checkpoint=alone.events("checkpoint")[0]["checkpoint"])

    assert "Resuming after step 2\n" in ranks[1].stdout
    torch.testing.assert_close(load(ranks[0].weights), load(alone.weights))


def test_a_rank_that_fails_to_read_its_data_ends_the_others(tmp_path, images):
    ranks = Ranks(2, tmp_path, data=images)
    ranks[1].params["data"] = tmp_path / "missing"

    waiting, failed = ranks.errors()

    assert "missing" in failed
    assert "see the other ranks' logs" in waiting


@pytest.mark.parametrize(
    ("absent", "message"), [(0, "rank 0 did not answer at 127.0.0.1"), (1, "rank 1 did not join")]
)
def test_a_rank_that_never_comes_is_named(tmp_path, absent, message):
    ranks = Ranks(2, tmp_path, data="line", rank_timeout=1).run(code=1, absent=[absent])

    assert message in ranks[1 - absent].stderr


def test_unusable_variables_are_explained(tmp_path):
    def error(**variables):
        return Task(tmp_path, data="line", env=variables).error()

    with socket.create_server(("127.0.0.1", 0)) as taken:
        place = rank_variables(0, 2, taken.getsockname()[1])
        assert "Address already in use" in error(**place)
    assert "RANK is '2'; set it to a number from 0 to 1" in error(**place | {"RANK": "2"})
    assert "MASTER_ADDR is not set" in error(**place | {"MASTER_ADDR": ""})
