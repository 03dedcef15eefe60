"""Fits y = 3x + 1 by gradient descent. It stands in for your training script."""

import argparse
import json
from pathlib import Path

import jobq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--steps", type=int, required=True)
parser.add_argument("--out", type=Path, required=True)
options = parser.parse_args()

xs = [i / 10 for i in range(-10, 11)]
weight = bias = loss = 0.0
for step in range(1, options.steps + 1):
    errors = [weight * x + bias - (3 * x + 1) for x in xs]
    loss = sum(error * error for error in errors) / len(xs)
    weight -= options.lr * 2 * sum(errors[i] * x for i, x in enumerate(xs)) / len(xs)
    bias -= options.lr * 2 * sum(errors) / len(xs)
    jobq.report({"loss": loss}, step)

(options.out / "model.json").write_text(json.dumps({"weight": weight, "bias": bias}))
jobq.result({"loss": loss, "lr": options.lr})
