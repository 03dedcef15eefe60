"""hf.py [callback] [tensorboard]: 28 steps in epochs of 6. It overfits, so step 4 is the best."""

import sys

import transformers
import watch
from transformers import Trainer, TrainingArguments


class Watch(transformers.TrainerCallback):
    def on_step_begin(self, args, state, control, **_):
        if not watch.steps:
            self.first = watch.digest(model.parameters())
        watch.step(state.global_step)

    def on_log(self, args, state, control, logs, **_):
        if "train_runtime" in logs:  # The best is loaded after this.
            self.last = watch.digest(model.parameters())


class Patient(transformers.EarlyStoppingCallback):
    def __init__(self, evaluations):
        super().__init__(early_stopping_patience=evaluations)


watch.enter_new_folder()
transformers.set_seed(1)
config = transformers.DistilBertConfig(vocab_size=32, dim=8, n_layers=1, n_heads=1, hidden_dim=8)
model = transformers.DistilBertForSequenceClassification(config)
arguments = TrainingArguments(
    "out",
    max_steps=28,
    per_device_train_batch_size=2,
    learning_rate=0.02,
    logging_steps=1,
    eval_strategy="steps",
    eval_steps=4,
    save_steps=4,
    save_total_limit=2,
    load_best_model_at_end=True,
    disable_tqdm=True,
    report_to="tensorboard" if "tensorboard" in sys.argv else "none",
)
rows = [{"input_ids": [n, n + 1, 3], "labels": 1} for n in range(1, 13)]
held_out = [{**row, "labels": 0} for row in rows[:4]]
watcher, patient = Watch(), Patient(100)
trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=held_out, callbacks=[watcher])
trainer.add_callback(patient)
if "callback" in sys.argv:
    from jobq_transformers import JobqCallback

    import jobq

    trainer.add_callback(JobqCallback())
    trainer.train(resume_from_checkpoint=jobq.last_checkpoint())
else:
    trainer.train()
watch.finish(
    first=getattr(watcher, "first", None),
    last=watcher.last,
    best=watch.digest(model.parameters()),
    worse_evaluations=patient.early_stopping_patience_counter,
    world=arguments.world_size,
)
