"""Saves fresh weights in the file that its argument names."""

import sys

import torch
from spirals import make_model

torch.manual_seed(0)
torch.save(make_model().state_dict(), sys.argv[1])
