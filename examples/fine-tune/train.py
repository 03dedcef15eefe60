"""Fine-tunes DistilBERT to tell praise from complaints. It is an ordinary Hugging Face script.

As a task it gets curves, checkpoints and a result, and it resumes after a stop or a crash:

    jq enqueue --retries 2 --upload examples/fine-tune -- python train.py
"""

from __future__ import annotations

import os
from typing import Any

from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

MODEL = "distilbert/distilbert-base-uncased"
THINGS = ["The food", "The hotel", "This book", "The service", "Our trip", "The film"]
# Each list has the complaints and then the praise. No word of the second is trained on.
TRAINING = [
    ["awful", "boring", "a waste of money", "disappointing"],
    ["wonderful", "great", "worth every penny", "a delight"],
]
HELD_OUT = [["terrible", "dreadful"], ["excellent", "superb"]]

set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(MODEL)


def examples(verdicts: list[list[str]]) -> list[dict[str, Any]]:
    return [
        {**tokenizer(f"{thing} was {verdict}."), "labels": label}
        for label in (0, 1)
        for verdict in verdicts[label]
        for thing in THINGS
    ]


def accuracy(outcome: Any) -> dict[str, float]:
    return {"accuracy": (outcome.predictions.argmax(-1) == outcome.label_ids).mean()}


arguments = TrainingArguments(
    "checkpoints",
    num_train_epochs=3,
    logging_steps=2,
    eval_strategy="epoch",
    save_strategy="epoch",
    save_total_limit=1,
    load_best_model_at_end=True,
)
trainer = Trainer(
    AutoModelForSequenceClassification.from_pretrained(MODEL),
    arguments,
    train_dataset=examples(TRAINING),
    eval_dataset=examples(HELD_OUT),
    processing_class=tokenizer,
    compute_metrics=accuracy,
)
trainer.train()
trainer.save_model(os.environ.get("JQ_OUTPUT", "model"))
