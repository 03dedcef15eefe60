"""fedavg with the user's own clients, sound and faulty."""

import json
import math
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import torch
from fedavg_harness import clients, curve, enqueue, notes, result, weights
from harness import ROOT, wait_until
from training_harness import needs_jq_job

pytestmark = needs_jq_job

CLIENT = [sys.executable, "-S", str(Path(__file__).with_name("fedavg_client.py"))]


def state(weight, variance, count):
    return {
        "weight": torch.full([2], float(weight)),
        "norm.running_var": torch.full([1], float(variance)),
        "norm.num_batches_tracked": torch.tensor([count]),
        "mask": torch.tensor([-math.inf]),
    }


def cast(queue, *roles):
    (queue.folder / "roles").write_text(json.dumps(roles))


def start(queue, roles, **params):
    cast(queue, *roles)
    torch.save(state(0, 1, 0), queue.folder / "first.pt")
    defaults = {"init": "first.pt", "client_command": CLIENT, "rounds": 1, "client_retries": 0}
    return enqueue(queue, clients=len(roles), **(defaults | params))


def assert_weights(queue, task, expected):
    torch.testing.assert_close(weights(queue, task), expected, rtol=0, atol=0)


def test_faulty_clients_are_left_out_each_with_an_event(queue):
    faults = {
        "nan": "its 'norm.running_var' holds NaN",
        "misshapen": "'weight' is [3] in place of [2]",
        "dead": "it failed",
        "silent": "it wrote no weights",
        "garbled": "its model.pt: it is neither a torch.save nor a safetensors file",
        "empty": "its number of examples is '0'",
        "uncounted": "its result has no 'examples'",
    }
    task = start(queue, ["sound", *faults, "sound"], min_clients=2)

    queue.work()

    assert result(queue, task) == {"rounds": 1}
    mean = (1 * 1 + 9 * 9) / 10
    assert_weights(queue, task, state(mean, mean, 2**60 + 9))
    assert curve(queue, task, "clients") == [(1, 2)]
    for rank, (note, fault) in enumerate(zip(notes(queue, task), faults.values(), strict=True), 1):
        assert note.startswith(f"client {rank} (task {task + rank + 1}) is left out of round 1: ")
        assert fault in note


def test_a_client_gets_exactly_these_flags_and_without_counts_all_weigh_the_same(queue):
    setting = {"local_steps": 7, "lr": 0.25, "batch_size": 5, "server_lr": 2}
    task = start(queue, ["uncounted"] * 2, client_command=shlex.join(CLIENT), **setting)

    queue.work()

    client = clients(queue, task)[1]
    assert json.loads(queue.log(client["id"])) == {
        "--params": queue.column("select path from checkpoints where step = 0")[0] + "/model.pt",
        "--output": client["output"] + "/model.pt",
        "--rank": "1",
        "--world-size": "2",
        "--local-steps": "7",
        "--lr": "0.25",
        "--batch-size": "5",
    }
    # The server's step doubles the change of the parameter, but not of the statistics.
    assert_weights(queue, task, state(3, 1.5, 2**60 + 2))


def test_clients_that_hang_or_never_start_do_not_hold_up_the_round(queue):
    labels = ["site=here", "site=here", "site=down"]
    task = start(queue, ["sound", "late", "sound"], client_labels=labels, round_timeout="4s")

    queue.work("--label", "site=here", "--cpus", 2)

    assert_weights(queue, task, state(1, 1, 2**60 + 1))
    assert [client["attempts"] for client in clients(queue, task)] == [1, 1, 0]
    assert ["it was late" in note for note in notes(queue, task)] == [True, True]


def test_a_round_with_too_few_clients_fails_the_run_and_a_retry_runs_it_again(queue):
    task = start(queue, ["sound", "nan"], min_clients=2)
    queue.work()
    assert "round 1 has 1 usable clients of 2, and min_clients is 2" in queue.task(task)["error"]

    cast(queue, "sound", "sound")
    queue.jq("retry", task)
    queue.work()

    assert_weights(queue, task, state(5 / 3, 5 / 3, 2**60 + 2))
    assert len(notes(queue, task)) == 1


def test_server_and_clients_run_with_no_shared_disk_and_spent_copies_go(queue, far):
    upload = queue.folder / "code"
    upload.mkdir()
    shutil.copy(CLIENT[-1], upload)
    (upload / "roles").write_text(json.dumps(["sound", "silent", "sound"]))
    torch.save(state(0, 1, 0), queue.folder / "first.pt")
    first = queue.shell("jq report --checkpoint first.pt")
    queue.work()
    options = ["--upload", upload, "--from-checkpoint", first, "--label", "role=server"]
    setting = {"clients": 3, "rounds": 2, "client_labels": "role=client", "server_lr": 0.5}
    task = enqueue(queue, *options, client_command=[*CLIENT[:-1], "fedavg_client.py"], **setting)
    shutil.rmtree(upload)

    for role in ("server", "client"):
        far.worker("--label", f"role={role}", host=role)
    queue.jq("wait", task)

    mean = (1 * 1 + 3 * 3) / 4
    assert_weights(queue, task, state(0.75 * mean, mean, 2**60 + 3))
    assert ["it wrote no weights" in note for note in notes(queue, task)] == [True, True]

    def holders(folder):
        return {int(file.parent.name) for file in folder.glob("**/outputs/*/model.pt")}

    wait_until(lambda: not holders(queue.path.parent), "the queue has let go of the weights")
    # A host tidies when a task has ended there, so the last round's copies may stay a while.
    spent = {client["id"] for client in clients(queue, task) if client["round"] == 1}
    for host in ("server", "client"):
        wait_until(lambda host=host: not spent & holders(queue.folder / host), "copies are gone")


def test_clients_ask_for_their_own_resources(queue):
    resources = {"client_cpus": 2, "client_gpus": 0.5, "client_memory": "1G", "client_pool": "far"}
    task = start(queue, ["sound"], **resources)

    queue.work()

    (client,) = clients(queue, task)
    assert [client[name] for name in ("cpus", "gpus", "memory", "pool")] == [2, 0.5, 2**30, "far"]


@pytest.mark.slow
def test_the_example_learns_from_its_upload(queue):
    folder = shutil.copytree(ROOT / "examples/federated", queue.folder / "federated")
    queue.run(sys.executable, folder / "first_weights.py", "first.pt")
    setting = {"clients": 2, "rounds": 2, "local_steps": 100, "batch_size": 16, "lr": 0.1}
    command = f"{sys.executable} client.py"
    task = enqueue(queue, "--upload", folder, init="first.pt", client_command=command, **setting)
    shutil.rmtree(folder)

    queue.work()

    assert result(queue, task)["accuracy"] > 0.9
    assert [step for step, _ in curve(queue, task, "accuracy")] == [1, 2]
    assert weights(queue, task)["1.num_batches_tracked"].item() == 200
    storage = Path(queue.task(task)["output"]).parents[1]
    assert list((storage / "work").iterdir()) == []
