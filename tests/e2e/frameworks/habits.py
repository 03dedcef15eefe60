"""habits.py CASE: small Lightning scripts with habits that jobq must not break."""

import os
import sys
from pathlib import Path

import lightning.pytorch as L  # noqa: N812
import torch
import watch
from torch.utils.data import DataLoader


class Model(L.LightningModule):
    def __init__(self, first_step=0):
        super().__init__()
        self.first_step = first_step
        self.lr = 0.01
        self.net = torch.nn.Linear(1, 1)

    def training_step(self, batch, index):
        if not isinstance(self.logger, L.loggers.logger.DummyLogger):
            watch.step(self.first_step + self.global_step)
        return self.net(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)


class Unpicklable(L.Callback):
    def state_dict(self):
        return {"function": lambda: None}


def fit(model, *callbacks, **options):
    trainer = L.Trainer(max_epochs=2, callbacks=[*callbacks], enable_progress_bar=False, **options)
    trainer.fit(model, DataLoader(torch.ones(4, 1)))


output = Path(os.environ["JQ_OUTPUT"])
case = sys.argv[1]
if case == "skips_finished_folds":
    for fold in range(3):
        folder = output / f"fold{fold}"
        if not (folder / "done").exists():
            fit(Model(10 * fold), default_root_dir=folder)
            (folder / "done").touch()
elif case == "fixed_folder":
    fit(Model(), L.callbacks.ModelCheckpoint(output))
elif case == "unpicklable":
    fit(Model(), Unpicklable(), L.callbacks.ModelCheckpoint(save_weights_only=True))
elif case == "finder":
    fit(Model(), L.callbacks.LearningRateFinder(num_training_steps=2, update_attr=False))
watch.finish()
