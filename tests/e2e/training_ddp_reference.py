"""One rank of PyTorch's own DistributedDataParallel: IMAGES MODEL_FILE STORE RANK SIZE WEIGHTS."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from training_reference import read_images


def main(images: str, model_file: str, store: str, rank: str, size: str, weights: str) -> None:
    dist.init_process_group("gloo", f"file://{store}", rank=int(rank), world_size=int(size))
    net = torch.jit.load(model_file).train()
    replica = torch.nn.parallel.DistributedDataParallel(net)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.05, momentum=0.9)
    data = TensorDataset(*read_images(Path(images), "train", side=8))
    for _ in range(2):
        for inputs, labels in DataLoader(data, 8, sampler=DistributedSampler(data, shuffle=False)):
            optimizer.zero_grad()
            F.cross_entropy(replica(inputs), labels).backward()
            optimizer.step()
    if dist.get_rank() == 0:
        torch.save(net.state_dict(), weights)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
