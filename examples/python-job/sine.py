#!/usr/bin/env python3
"""A job in Python: trains its own model, reports, saves checkpoints, resumes, stops when asked."""

import math
import sys
from pathlib import Path

import torch
from torch import nn

import jobq

CHECKPOINT_EVERY = 100


def main() -> int:
    steps = jobq.param("steps", 500)
    activation = {"tanh": nn.Tanh, "relu": nn.ReLU}[jobq.param("activation", "tanh")]

    torch.manual_seed(0)
    x = torch.linspace(-math.pi, math.pi, 256).unsqueeze(1)  # [256, 1]
    model = nn.Sequential(nn.Linear(1, 32), activation(), nn.Linear(32, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=jobq.param("lr", 0.01))
    step = 0

    def save(folder: Path) -> None:
        torch.save(model.state_dict(), folder / "model.pt")
        torch.save({"optimizer": optimizer.state_dict(), "step": step}, folder / "training.pt")

    if folder := jobq.last_checkpoint():
        model.load_state_dict(torch.load(folder / "model.pt", weights_only=True))
        training = torch.load(folder / "training.pt", weights_only=True)
        optimizer.load_state_dict(training["optimizer"])
        step = training["step"]

    jobq.catch_stop()
    while step < steps:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), x.sin())
        loss.backward()
        optimizer.step()
        step += 1

        stopping = jobq.stop_requested()
        if stopping or step % CHECKPOINT_EVERY == 0 or step == steps:
            jobq.checkpoint_with(save, step, {"loss": loss})
            jobq.progress(step / steps)
        if stopping:
            return jobq.stop_exit_code()

    worst_error = (model(x) - x.sin()).abs().max()
    print(f"worst error {worst_error:.4f}")
    jobq.result({"worst_error": worst_error})
    return 0


if __name__ == "__main__":
    sys.exit(main())
