"""Rounds of federated averaging through the queue: the 2NN, 10 clients of 600, batch 10."""

from datetime import datetime
from pathlib import Path

from ..bench import Bench, Lines
from ..shell import require
from ..table import SECONDS, Goal, Line
from ..training import PEER, job, peers_result, result_of, trains, unpack, validating_on_test_set

WORK = "A FedAvg round, through the queue"
CLIENTS = 10
# On both sides these pay for loading libraries and data, and are left out.
FIRST_ROUNDS = 2


def per_round(ends: list[float]) -> float:
    return (ends[-1] - ends[FIRST_ROUNDS - 1]) / (len(ends) - FIRST_ROUNDS)


@trains(WORK)
def measure(bench: Bench, data: Path) -> Lines:
    rounds = FIRST_ROUNDS + bench.size(10, 2)
    unpacked = validating_on_test_set(unpack(data, bench.folder()))
    accuracies = {}

    def jobq() -> float:
        queue = bench.queue()
        setting = {"clients": 100, "clients_per_round": CLIENTS, "batch_size": 10, "lr": 0.05}
        task = queue.enqueue(*job("fedavg", model="2nn", data=unpacked, rounds=rounds, **setting))
        queue.drain()
        accuracies["jobq"] = result_of(queue, task)["accuracy"]
        queue.require_succeeded(rounds * CLIENTS, first=task + 1)
        query = "select at from metrics where task = ? and name = 'accuracy' order by step"
        ends = [datetime.fromisoformat(at).timestamp() for (at,) in queue.sql(query, task)]
        require(len(ends) == rounds, f"{len(ends)} of {rounds} rounds were tested")
        return per_round(ends)

    def pytorch() -> float:
        result = peers_result(bench.shell().time(*PEER, "fedavg", unpacked, rounds))
        accuracies["PyTorch"] = result["accuracy"]
        return per_round(result["ends"])

    ours, theirs = bench.alternate(jobq, pytorch, rounds=3)
    require(accuracies["jobq"] > accuracies["PyTorch"] - 0.03, f"it learns less: {accuracies}")
    yield Line(WORK, SECONDS, ours, "a one-thread PyTorch loop", theirs, Goal(1, 0.4))
