"""A client of the job fedavg: it tests the round's weights, and trains them on its own data."""

import argparse
import itertools

import torch
import torch.nn.functional as F
from spirals import batches, load_shard, make_model

import jobq


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--params", required=True, help="the state dict to start from")
    parser.add_argument("--output", required=True, help="where to save the new one")
    parser.add_argument("--rank", type=int, required=True)
    parser.add_argument("--world-size", type=int, required=True)
    parser.add_argument("--local-steps", type=int, required=True)
    parser.add_argument("--lr", type=float, required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    torch.manual_seed(jobq.param("seed", 0))  # So that a client that runs again does the same.
    model = make_model()
    model.load_state_dict(torch.load(arguments.params, weights_only=True))

    points, labels = load_shard(arguments.rank, test=True).tensors
    with torch.no_grad():
        accuracy = (model.eval()(points).argmax(1) == labels).double().mean()
    jobq.result({"accuracy": accuracy, "test_examples": len(labels)})

    shard = load_shard(arguments.rank)
    anchors = [parameter.detach().clone() for parameter in model.parameters()]
    mu = jobq.param("proximal", 0)
    model.train()
    steps = itertools.islice(batches(shard, arguments.batch_size), arguments.local_steps)
    for points, labels in steps:
        model.zero_grad()
        F.cross_entropy(model(points), labels).backward()
        with torch.no_grad():  # SGD, with the gradient of FedProx's term.
            for parameter, anchor in zip(model.parameters(), anchors):
                parameter.sub_(parameter.grad + mu * (parameter - anchor), alpha=arguments.lr)

    torch.save(model.state_dict(), arguments.output)
    jobq.result({"examples": len(shard)})


if __name__ == "__main__":
    main()
