"""A loop on jobq.torch. With the parameter `dies`, its first attempt is killed in an epoch."""

import os
import signal

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import jobq
import jobq.torch

torch.manual_seed(0)
x = torch.randn(256, 8)
layers = nn.Linear(8, 64), nn.BatchNorm1d(64), nn.Dropout(0.1), nn.Linear(64, 1)
model = jobq.torch.prepare_model(nn.Sequential(*layers), amp=True)
optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.5)
loader = jobq.torch.prepare_data_loader(DataLoader(TensorDataset(x, x[:, :1]), 16, shuffle=True))
if state := jobq.torch.load_checkpoint():
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])

for epoch in range(state["step"] + 1 if state else 0, 4):
    for inputs, targets in loader:
        loss = nn.functional.mse_loss(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if epoch == 2 and not state and jobq.param("dies"):
            os.kill(os.getpid(), signal.SIGKILL)
    jobq.torch.save_checkpoint(epoch, model=model, optimizer=optimizer)
jobq.result({"loss": loss.item(), "device": inputs.device.type, "resumed": jobq.resumed()})
