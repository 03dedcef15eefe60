"""lit.py PACKAGE [TRAINER_OPTIONS]: 5 epochs of 6 steps. It overfits, so the first is the best."""

import argparse
import importlib
import json
import random
import sys

import numpy as np
import torch
import watch
from torch.utils.data import DataLoader

L = importlib.import_module(sys.argv[1])


class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        return torch.tensor([index / 24, random.random(), np.random.rand()], dtype=torch.float32)


class Model(L.LightningModule):
    def __init__(self, lr, unsafe_to_load):
        super().__init__()
        self.save_hyperparameters()
        self.net = torch.nn.Sequential(
            torch.nn.Linear(3, 8), torch.nn.Dropout(0.2), torch.nn.Linear(8, 1)
        )

    def on_train_start(self):
        self.began_with = watch.digest(self.parameters())

    def on_train_epoch_start(self):
        self.target = 5 + self.current_epoch

    def training_step(self, batch, index):
        if index % 2 == 1:
            watch.step(self.global_step)
        loss = (self.net(batch) - self.target).square().mean()
        self.log("loss", loss)
        return loss

    def validation_step(self, batch, index):
        self.log("val_loss", (self.net(batch) + 1).square().mean(), sync_dist=True)

    def on_train_epoch_end(self):
        if watch.params.get("own_checkpoints"):
            import jobq

            jobq.checkpoint_values({}, self.current_epoch)

    def test_step(self, batch, index):
        self.log("test_loss", self.net(batch).mean(), sync_dist=True)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.hparams.lr)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1)
        return {"optimizer": optimizer, "lr_scheduler": plateau, "monitor": "val_loss"}


class Other(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(3, 1)

    def training_step(self, batch, index):
        return self.net(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


if __name__ == "__main__":
    watch.enter_new_folder()
    L.seed_everything(1)
    options = {"max_epochs": 5, "accumulate_grad_batches": 2, "log_every_n_steps": 1}
    options |= json.loads(sys.argv[2]) if sys.argv[2:] else {}
    best = L.callbacks.ModelCheckpoint(monitor="val_loss")
    options |= {"callbacks": [best], "enable_progress_bar": False}
    L.Trainer(**options)  # It leaves its callbacks in the list, as in a loop over folds.
    trainer = L.Trainer(**options)
    if watch.params.get("warm_up"):
        quiet = {"max_epochs": 1, "limit_val_batches": 0, "limit_train_batches": 1, "logger": False}
        L.Trainer(**quiet).fit(Other(), DataLoader(Noisy()))
        L.seed_everything(1)
    model = Model(0.02, argparse.Namespace())
    held_out = DataLoader(torch.ones(4, 3), batch_size=2)
    trainer.fit(model, DataLoader(Noisy(), batch_size=2, shuffle=True), held_out)
    last = watch.digest(model.parameters())
    val_loss = trainer.callback_metrics["val_loss"].item()
    if trainer.world_size == 1:
        trainer.test(model, held_out, ckpt_path="best", weights_only=False)
    watch.finish(
        first=getattr(model, "began_with", None),
        last=last,
        best=watch.digest(model.parameters()),
        val_loss=val_loss,
        world=trainer.world_size,
    )
