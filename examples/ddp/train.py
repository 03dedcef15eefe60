"""An ordinary DistributedDataParallel script, which knows nothing of jobq. Run it either way:

torchrun --nproc-per-node 2 train.py
jq enqueue --ranks 2 -- python3 train.py --out '{jq.output}'
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path())
    args = parser.parse_args()

    has_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpu else "cpu")
    if has_gpu:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if has_gpu else "gloo")

    x = torch.linspace(-1, 1, 256).unsqueeze(1)  # [256, 1]
    data = TensorDataset(x, 3 * x + 2)
    sampler: DistributedSampler[TensorDataset] = DistributedSampler(data)
    model = DistributedDataParallel(nn.Linear(1, 1).to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)

    for epoch in range(args.epochs):
        sampler.set_epoch(epoch)
        for inputs, targets in DataLoader(data, batch_size=16, sampler=sampler):
            optimizer.zero_grad()
            nn.functional.mse_loss(model(inputs.to(device)), targets.to(device)).backward()
            optimizer.step()

    weight, bias = (parameter.item() for parameter in model.parameters())
    print(f"rank {dist.get_rank()} of {dist.get_world_size()}: y = {weight:.6f} x + {bias:.6f}")
    if dist.get_rank() == 0:
        torch.save(model.module.state_dict(), args.out / "model.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
