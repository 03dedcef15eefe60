"""Ranks learn from different rows, so only a group ends with equal weights."""

import torch
import watch
from accelerate import Accelerator, PartialState

PartialState()  # As a library may do, for its logs.
accelerator = Accelerator()
torch.manual_seed(accelerator.process_index)
model = torch.nn.Linear(1, 1)
rows = torch.utils.data.DataLoader(torch.arange(6.0).view(6, 1))
model, optimizer, rows = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.01), rows)
for number, row in enumerate(rows):
    watch.step(number)
    accelerator.backward(model(row).square().sum())
    optimizer.step()
watch.finish(last=watch.digest(model.parameters()), world=accelerator.num_processes)
