"""fedavg with its own clients, against the same arithmetic in PyTorch."""

import json
import math
import shlex
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from fedavg_harness import clients, curve, enqueue, notes, result, weights, weights_file
from harness import BIN, until_exists
from torch import nn
from training_harness import needs_jq_job, write_csv, write_images
from training_reference import Linear, Mlp, read_images, score

pytestmark = needs_jq_job


def descend(model, start, images, steps, lr, mu=0.0):
    """Full-batch steps from the state dict `start`."""
    model.load_state_dict(start)
    for _ in range(steps):
        pull = sum((p - start[name]).square().sum() for name, p in model.named_parameters())
        loss = F.cross_entropy(model(images[0]), images[1]) + mu / 2 * pull
        model.zero_grad()
        loss.backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.sub_(lr * parameter.grad)
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}


def validate_on_test_set(folder):
    for name in "images-idx3-ubyte", "labels-idx1-ubyte":
        (folder / f"val-{name}").symlink_to(f"t10k-{name}")


def test_a_full_batch_round_is_one_step_on_the_pooled_data(queue):
    data = write_images(queue.folder / "images", train=200, side=6)
    validate_on_test_set(data)
    shards = {"clients": 4, "partition": "dirichlet", "alpha": 0.1}
    task = enqueue(queue, model="2nn", data=data, rounds=1, batch_size=200, lr=0.5, **shards)
    evaluate = queue.enqueue("--job", "evaluate", "--after", task)

    queue.work()

    sizes = [json.loads(client["result"])["examples"] for client in clients(queue, task)]
    assert sum(sizes) == 200
    assert max(sizes) > 2 * min(sizes)
    model = Mlp(36, 200, 200, 10)
    pooled = descend(model, weights(queue, task, 0), read_images(data, "train", 6), 1, lr=0.5)
    torch.testing.assert_close(weights(queue, task), pooled, rtol=0, atol=1e-7)

    expected = score(model, *read_images(data, "t10k", 6))
    assert result(queue, evaluate) == pytest.approx(expected)
    del expected["examples"]
    validated = {f"val_{name}": value for name, value in expected.items()}
    assert result(queue, task) == pytest.approx({**expected, **validated, "rounds": 1})
    assert curve(queue, task, "accuracy") == [(1, expected["accuracy"])]


@pytest.mark.parametrize("kind", ["images", "table"])
def test_clients_take_the_same_steps_with_and_without_libtorch(queue, kind):
    if kind == "images":
        data = write_images(queue.folder / "images", side=6)
    else:
        rows = [(math.sin(i), math.cos(3 * i), i % 3) for i in range(50)]
        data = write_csv(queue.folder / "table.csv", [("x", "y", "target"), *rows])
    setting = {"model": "mlp", "width": 20, "data": data, "clients": 2, "rounds": 2}
    setting |= {"batch_size": 3, "local_epochs": 2, "gamma": 0.5}
    # Any weight decay takes LibTorch's optimiser, and this one changes no weight.
    without, with_it = (enqueue(queue, weight_decay=decay, **setting) for decay in (0, 1e-20))

    queue.work()

    torch.testing.assert_close(weights(queue, without), weights(queue, with_it), rtol=0, atol=1e-6)
    assert weights_file(queue, without).read_bytes() != weights_file(queue, with_it).read_bytes()
    assert dict(curve(queue, without, "loss")) == pytest.approx(dict(curve(queue, with_it, "loss")))


def test_clients_on_other_hosts_keep_their_data_and_follow_fedprox_and_momentum(queue, far):
    sizes = [10, 30]
    for rank, size in enumerate(sizes):
        write_images(queue.folder / f"site-{rank}", train=size, side=4)
    test_set = write_images(queue.folder / "test", side=4)
    for file in test_set.glob("train-*"):
        file.unlink()
    task = enqueue(
        queue,
        "--label=site=head",
        model="linear",
        data=test_set,
        client_data=queue.folder / "site-{rank}",
        client_labels="site=a,site=b",
        rounds=2,
        local_steps=3,
        lr=0.2,
        gamma=0.5,
        proximal=0.7,
        server_momentum=0.9,
        server_lr=0.8,
        validation=0,
    )
    workers = [far.worker("--label", f"site={site}", host=site) for site in "ab"]
    queue.worker("--label", "site=head")
    queue.jq("wait", task)

    model, expected = Linear(16, 10), weights(queue, task, 0)
    velocity = dict.fromkeys(expected, 0)
    for lr in (0.2, 0.1):
        shards = [read_images(queue.folder / f"site-{rank}", "train", 4) for rank in (0, 1)]
        few, many = (descend(model, expected, shard, 3, lr, mu=0.7) for shard in shards)
        for name, start in expected.items():
            velocity[name] = 0.9 * velocity[name] + start - (few[name] + 3 * many[name]) / 4
            expected[name] = start - 0.8 * velocity[name]
    torch.testing.assert_close(weights(queue, task), expected, rtol=0, atol=1e-6)
    query = "select w.pid from attempts join workers as w on w.id = worker where task = ?"
    for client in clients(queue, task):
        assert queue.column(query, client["id"]) == [workers[client["rank"]].pid]
    assert queue.column("select shares_storage from workers order by id") == [0, 0, 1]
    assert not list(queue.path.parent.rglob("*ubyte"))


def test_batch_normalisation_ends_with_the_mean_of_the_pooled_data(queue):
    data = write_images(queue.folder / "images", side=4)
    layers = [nn.Flatten(), nn.BatchNorm1d(16, momentum=1.0), nn.Linear(16, 10)]
    torch.jit.script(nn.Sequential(*layers)).save(queue.folder / "net.pt")
    shards = {"clients": 2, "partition": "dirichlet", "validation": 0}
    task = enqueue(queue, model="net.pt", data=data, rounds=1, server_lr=3, **shards)

    queue.work()

    few, many = sorted(json.loads(client["result"])["examples"] for client in clients(queue, task))
    assert few < many
    found = weights(queue, task)
    pooled = read_images(data, "train", 4)[0].flatten(1).mean(0)
    torch.testing.assert_close(found["1.running_mean"], pooled)
    torch.testing.assert_close(found["1.num_batches_tracked"], torch.tensor(1))


def test_a_clients_table_needs_only_the_features_but_one_without_rows_is_left_out(queue):
    (queue.folder / "0.csv").write_text("x,target\n1,2.5\n-1,0.5\n")
    (queue.folder / "1.csv").write_text("x,target\n")
    (queue.folder / "test.csv").write_text("id,target,x\n1,1.5,0\n2,0.5,-1\n")
    setting = {"data": "test.csv", "exclude": "id", "rounds": 1, "local_steps": 5}
    task = enqueue(queue, client_data="0.csv,1.csv", client_retries=0, **setting)

    queue.work()

    assert curve(queue, task, "clients") == [(1, 1)]
    assert "no rows" in clients(queue, task)[1]["error"]


def test_the_encoding_is_that_of_data_or_else_of_the_clients_tables(queue):
    text = "größe,target\n" + "1,grün\n-1,weiß\n" * 10
    (queue.folder / "plain.csv").write_text(text, encoding="utf-8")
    (queue.folder / "excel.csv").write_text(text, encoding="utf-16")
    torch.save(Linear(1, 2).state_dict(), queue.folder / "first.pt")

    def federate(**data):
        setting = {"model": "linear", "init": "first.pt", "clients": 1, "rounds": 1}
        return enqueue(queue, client_retries=0, **setting, **data)

    shared = federate(data="plain.csv"), federate(data="excel.csv", encoding="utf-16")
    own = (
        federate(client_data="plain.csv"),
        federate(client_data="excel.csv", encoding="utf-16"),
    )
    mixed = (
        federate(data="plain.csv", client_data="plain.csv"),
        federate(data="excel.csv", client_data="plain.csv", encoding="utf-16"),
    )
    unstated = federate(client_data="excel.csv")

    queue.work()

    for plain, encoded in (shared, own, mixed):
        assert result(queue, encoded) == result(queue, plain)
        torch.testing.assert_close(weights(queue, encoded), weights(queue, plain), rtol=0, atol=0)
    assert "line 1 is not UTF-8" in clients(queue, unstated)[0]["error"]


def test_a_server_without_data_has_its_clients_test_the_weights(queue):
    data = write_images(queue.folder / "images", test=30, side=4)
    validate_on_test_set(data)
    model = Linear(16, 10)
    torch.save(model.state_dict(), queue.folder / "first.pt")
    queue.env |= {"RANK": "1", "WORLD_SIZE": "2"}  # The submitter's; no process group must start.
    task = enqueue(queue, model="linear", init="first.pt", client_data=data, clients=1, rounds=2)

    queue.work()

    for step, loss in curve(queue, task, "val_loss"):
        model.load_state_dict(weights(queue, task, step))
        assert loss == pytest.approx(score(model, *read_images(data, "t10k", 4))["loss"])
    assert (step, loss) == (2, result(queue, task)["loss"])


def test_it_stops_at_the_target_and_leaves_only_its_own_files(queue):
    rows = "".join(f"{x / 20},{int(x > 0)}\n" for x in range(-40, 40))
    (queue.folder / "table.csv").write_text("x,target\n" + rows)
    setting = {"data": "table.csv", "model": "linear", "lr": 1, "clients": 5, "batch_size": 4}
    task = enqueue(queue, rounds=500, target_accuracy=0.9, clients_per_round=2, **setting)

    queue.work()

    *earlier, (last, accuracy) = curve(queue, task, "accuracy")
    assert all(value < 0.9 for _, value in earlier)
    assert result(queue, task)["rounds"] == last
    assert result(queue, task)["val_accuracy"] == accuracy >= 0.9
    assert len(clients(queue, task)) == 2 * last
    assert queue.task(task)["keep"] == 20
    outputs = Path(queue.task(task)["output"]).parent
    assert [folder.name for folder in outputs.iterdir() if folder.is_dir()] == [str(task)]


def sabotage(queue, job, script):
    """Runs `script` in place of each attempt of a job. In it, `run` is the real program."""
    description = json.loads((BIN.parent / f"share/jobq/jobs.d/{job}.json").read_text())
    run = f"run() {{ {shlex.quote(str(BIN / 'jq-job'))} {job}; }}"
    description["command"] = ["sh", "-c", f"{run}\n{script}"]
    (queue.folder / "jobs").mkdir(exist_ok=True)
    (queue.folder / f"jobs/{job}.json").write_text(json.dumps(description))


def test_whatever_is_killed_the_run_ends_with_the_same_weights(queue):
    data = write_images(queue.folder / "images", side=4)
    setting = {"model": "mlp", "dropout": 0.3, "data": data, "batch_size": 3, "rounds": 3}
    setting |= {"clients": 4, "clients_per_round": 2, "partition": "shards", "server_momentum": 0.5}
    undisturbed = enqueue(queue, **setting)
    queue.work()

    # The server dies between a checkpoint and its spawn, at the start and in round 1, and then
    # before a checkpoint.
    sabotage(
        queue,
        "fedavg",
        """case $JQ_ATTEMPT in
             1|3) run; kill -9 $$;;
             5) JQ_EVENTS=/dev/null; run; kill -9 $$;;
           esac; run""",
    )
    sabotage(
        queue,
        "fedavg-client",
        f"""round=${{JQ_PARAMS%%,*}}; round=${{round##*:}}
            if mkdir "once-$round"; then
              [ "$round" = 1 ] && run && kill -9 $$
              echo > "stuck-$round"; {until_exists("never")}
            fi; run""",
    )
    queue.env["JQ_JOBS_PATH"] = str(queue.folder / "jobs")
    task = enqueue(queue, "--retries", 3, "--backoff", 0, **setting)
    worker = queue.worker()
    queue.await_file("stuck-2")
    worker.kill()
    worker.wait()
    queue.worker()
    queue.await_file("stuck-3")
    queue.jq("cancel", task)
    queue.jq("retry", task)
    queue.jq("wait", task)

    assert queue.outcomes(task).count("failed") == 3
    outcomes = queue.column("select outcome from attempts where task > ?", task)
    assert {"failed", "lost", "cancelled"} <= set(outcomes)
    assert weights_file(queue, task).read_bytes() == weights_file(queue, undisturbed).read_bytes()
    assert curve(queue, task, "val_loss") == curve(queue, undisturbed, "val_loss")
    assert notes(queue, task) == []


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"clients": 41}, "cutting 36 training examples into 41 leaves an empty shard"),
        ({"data": "line", "partition": "dirichlet"}, "the loss mse has none"),
        ({"target_accuracy": 0.9, "validation": 0}, "'target_accuracy' needs validation data"),
        ({"client_command": "./client"}, "the run has no first weights"),
        ({"init": "/elsewhere/first.pt"}, "first.pt, which is not on the server's host"),
    ],
)
def test_a_run_that_cannot_work_fails_before_it_spawns(queue, params, message):
    data = write_images(queue.folder / "images", side=8)
    task = enqueue(queue, **{"data": data, **params})

    queue.work()

    assert message in queue.task(task)["error"]
    assert clients(queue, task) == []
