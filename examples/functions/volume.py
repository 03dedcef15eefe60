"""Trains in one task and evaluates in another, which may be on another machine.

python volume.py [POOL]
"""

import sys

import jobq

pool = sys.argv[1] if len(sys.argv) > 1 else "default"
models = jobq.Volume("models")


@jobq.task(pool=pool, volumes=[models])
def train() -> None:
    import torch  # Only the task's host needs it.

    x = torch.linspace(-1, 1, 100).unsqueeze(1)
    y = 3 * x + 1
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(300):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
    torch.save(model.state_dict(), models.path / "line.pt")


@jobq.task(pool=pool, volumes=[models])
def evaluate() -> float:
    import torch

    model = torch.nn.Linear(1, 1)
    model.load_state_dict(torch.load(models.path / "line.pt", weights_only=True))
    return float(model.weight.item())


if __name__ == "__main__":
    train.remote()
    print(f"weight: {evaluate.remote():.3f}")
