"""Enqueues runs of fedavg, and reads what they leave."""

import json
from pathlib import Path

import torch


def enqueue(queue, *options, **params):
    def typed(value):
        return json.dumps(value) if isinstance(value, list) else value

    assignments = [f"--param={name}={typed(value)}" for name, value in params.items()]
    return queue.enqueue("--job", "fedavg", *options, *assignments)


def result(queue, task):
    row = queue.task(task)
    assert row["state"] == "succeeded", row["error"]
    return json.loads(row["result"])


def weights_file(queue, task, round_number=None):
    query = "select path from checkpoints where task = ? and step = coalesce(?, step) order by id"
    return Path(queue.column(query, task, round_number)[-1], "model.pt")


def weights(queue, task, round_number=None):
    return torch.load(weights_file(queue, task, round_number), weights_only=True)


def curve(queue, task, name):
    query = "select step, value from metrics where task = ? and name = ? order by step"
    return [(row["step"], row["value"]) for row in queue.sql(query, task, name)]


def clients(queue, task):
    rows = queue.sql("select * from tasks where parent = ? order by id", task)
    return [{**row, **json.loads(row["params"])} for row in rows]


def notes(queue, task):
    return queue.column("select detail from events where task = ? and kind = 'note'", task)
