"""Each check returns what it has measured, or raises CheckError."""

import json
import math
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from tools.gpu_check.queue import Queue, require, wait_until

HOLD_MEMORY = "import sys, torch; x = torch.ones(1 << 29, device='cuda'); print(); sys.stdin.read()"
REPORT_UUID = """import jobq, torch
jobq.result({"uuid": str(torch.cuda.get_device_properties(0).uuid)})"""


# With their learning rates. Each kind of step has its own code for a GPU.
OTHER_OPTIMIZERS = {"mlp": ("adam", 0.0003), "fedavg-cnn": ("adadelta", 0.1)}


@dataclass(frozen=True)
class Sizes:
    train: int
    test: int
    batch: int


ON_GPU = Sizes(train=64_000, test=2048, batch=128)
ON_CPU = Sizes(train=2048, test=256, batch=16)


class Checks:
    def __init__(self, queue: Queue, *, on_cpu: bool) -> None:
        self.queue = queue
        self.on_cpu = on_cpu
        self.gpus = 0 if on_cpu else 1
        self.sizes = ON_CPU if on_cpu else ON_GPU

    def all(self) -> Iterator[tuple[str, Callable[[], str] | None]]:
        """A check is None if it means nothing without a GPU."""
        yield "NVML finds the GPUs", None if self.on_cpu else self.discovery
        yield "a task gets its own GPU", None if self.on_cpu else self.identity
        yield "a busy GPU is passed over", None if self.on_cpu else self.busy_gpu
        for model in ("cnn", "resnet18", "script"):
            yield model, partial(self.against_eager, model, amp=False)
            yield f"{model} with amp", partial(self.against_eager, model, amp=True)
        for model, (optimizer, _) in OTHER_OPTIMIZERS.items():
            yield f"{model} with {optimizer}", partial(self.against_eager, model, amp=False)
        yield "use is sampled, and a stop resumes", self.samples_and_resuming
        yield "two ranks", self.two_ranks
        yield "jobq.torch", self.python_loop
        yield "fedavg", self.fedavg

    def discovery(self) -> str:
        gpus = self.queue.host()["gpus"]
        require(gpus, "jq-worker --describe lists no GPU")
        verdicts = [row for row in self.queue.json("doctor") if row["check"] == "train"]
        require([row["status"] for row in verdicts] == ["ok"] * len(gpus), f"doctor: {verdicts}")
        return ", ".join(gpu["model"] for gpu in gpus)

    def identity(self) -> str:
        task = self.queue.enqueue("--gpus", 1, "--", sys.executable, "-c", REPORT_UUID)
        uuid = f"GPU-{self.queue.result(task)['uuid']}"
        allotted = self.queue.json("show", task)["runs"][-1]["gpus"]
        names = {gpu["id"]: gpu["cuda_name"] for gpu in self.queue.host()["gpus"]}
        require(names[allotted] == uuid, f"it was allotted {names[allotted]}, and ran on {uuid}")
        return uuid

    def busy_gpu(self) -> str:
        self.queue.stop_worker()  # Its locks would make the device look taken.
        gpu = self.queue.host()["gpus"][0]

        def is_passed_over() -> bool:
            return gpu["id"] in self.queue.host()["unavailable_gpus"]

        wait_until(lambda: not is_passed_over(), "the GPU is free")
        with subprocess.Popen(
            [sys.executable, "-u", "-c", HOLD_MEMORY],
            env={**self.queue.env, "CUDA_VISIBLE_DEVICES": gpu["cuda_name"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as holder:
            require(holder.stdout and holder.stdout.readline(), "PyTorch could not take memory")
            require(is_passed_over(), "a GPU on which PyTorch holds 2 GB counts as free")
        wait_until(lambda: not is_passed_over(), "the GPU is free again")
        return f"GPU {gpu['id']}"

    def _params(self, model: str) -> dict[str, Any]:
        # Under amp, a CPU without bfloat16 trains it on three images a second.
        is_too_slow = self.on_cpu and model == "resnet18"
        optimizer, lr = OTHER_OPTIMIZERS.get(model, ("sgd", 0.01))
        return {
            "data": self.queue.folder / ("few-images" if is_too_slow else "images"),
            "model": self.queue.folder / "script.torchscript" if model == "script" else model,
            "init": self.queue.folder / f"{model}.pt",
            "batch_size": self.sizes.batch,
            "optimizer": optimizer,
            "lr": lr,
            "shuffle": False,
            "classes": 10,
            "validation": 0,  # The eager loop trains on all the images, and tests once.
        }

    def _train(self, model: str, *options: object, **more: object) -> int:
        options = options or ("--gpus", self.gpus)
        return self.queue.enqueue("--job", "train", *options, **self._params(model) | more)

    def _require_device(self, task: int) -> None:
        device = "on the CPU" if self.on_cpu else "on the GPU"
        require(device in self.queue.log(task), f"task {task} did not compute {device}")

    def against_eager(self, model: str, *, amp: bool) -> str:
        queue = self.queue
        train = self._train(model, amp=amp)
        ours = queue.result(train)
        self._require_device(train)
        evaluate = queue.enqueue(
            "--job", "evaluate", "--gpus", self.gpus, "--after", train, amp=amp
        )
        tested = queue.result(evaluate)["loss"]
        self._require_device(evaluate)
        weights = queue.run("jobq", "checkpoint", train).strip() + "/model.pt"
        # Dropout alone moves the loss of a short run by a sixth, so several runs are averaged.
        runs = 4 if model == "cnn" else 1
        others = [self._train(model, amp=amp, seed=seed) for seed in range(2, runs + 1)]
        mean = statistics.mean(queue.result(task)["loss"] for task in [train, *others])
        params = self._params(model) | {"model": model, "amp": amp, "theirs": weights, "runs": runs}
        command = (sys.executable, "-B", "-m", "tools.gpu_check.eager")
        eager = queue.result(queue.enqueue("--gpus", self.gpus, "--", *command, **params))

        # The same weights differ by rounding alone. Two trainings also differ in their dropout.
        close = 0.03 if amp else 0.01
        for name, own, loss, tolerance in (
            ("evaluate", ours["loss"], tested, 0.01),
            ("PyTorch on the same weights", ours["loss"], eager["loss_of_theirs"], close),
            ("PyTorch's own training", mean, eager["loss"], 0.15),
        ):
            require(
                math.isclose(own, loss, rel_tol=tolerance),
                f"train's loss is {own:.4f}, and that of {name} is {loss:.4f}",
            )
        has_learnt = ours["steps"] == 1 or ours["accuracy"] > 0.5
        require(has_learnt, f"train's accuracy is only {ours['accuracy']:.2f}")
        speed, theirs = ours["samples_per_second"], eager["samples_per_second"]
        report = (
            f"loss {mean:.4f} (eager {eager['loss']:.4f}), "
            f"{speed:,.0f} images/s (eager {theirs:,.0f})"
        )
        require(self.on_cpu or speed > theirs / 2, f"less than half of PyTorch's speed: {report}")
        return report

    def samples_and_resuming(self) -> str:
        queue = self.queue
        task = self._train("script", steps=10**9, log_every=1)
        names = ["sys/cpu"] if self.on_cpu else ["sys/gpu_util", "sys/gpu_memory"]

        def peak(name: str) -> float:
            rows = queue.run("jobq", "metrics", task, name, "--json", check=False)
            return float(max((row["value"] for row in json.loads(rows or "[]")), default=0))

        wait_until(lambda: all(map(peak, ["loss", *names])), "its use has been sampled")
        queue.stop_worker()
        step = max(row["step"] for row in queue.json("metrics", task, "loss"))
        queue.run("jobq", "edit", task, f"--param=steps={step + 20}")
        queue.start_worker()
        require(queue.result(task)["steps"] == step + 20, "it did not end at its last step")
        require("Resuming after step" in queue.log(task), "it did not resume")
        return f"stopped near step {step}; " + ", ".join(f"{n} {peak(n):,.0f}" for n in names)

    def _share_of_two(self) -> float:
        has_two = not self.on_cpu and len(self.queue.host()["gpus"]) > 1
        return self.gpus if has_two else self.gpus / 2

    def two_ranks(self) -> str:
        share = self._share_of_two()
        alone = self.queue.result(self._train("script"))["loss"]
        task = self._train(
            "script", "--ranks", 2, "--gpus", share, batch_size=self.sizes.batch // 2
        )
        together = self.queue.result(task)["loss"]
        self._require_device(task)
        backend = "NCCL" if share == 1 else "Gloo"
        require(backend in self.queue.log(task), f"the ranks did not use {backend}")
        require(
            math.isclose(alone, together, rel_tol=0.01),
            f"two ranks reach the loss {together:.4f}, and one reaches {alone:.4f}",
        )
        return f"loss {together:.4f} (alone {alone:.4f}), by {backend}"

    def python_loop(self) -> str:
        queue = self.queue
        options = ("--ranks", 2, "--gpus", self._share_of_two())
        command = ("--", sys.executable, "-B", "-m", "tools.gpu_check.loop")
        whole = queue.result(queue.enqueue(*options, *command))
        require(whole["device"] == ("cpu" if self.on_cpu else "cuda"), f"it reports {whole}")
        require(whole["loss"] < 0.3, f"its loss is still {whole['loss']:.2f}")
        task = queue.enqueue(*options, *command, dies=True)
        queue.run("jobq", "wait", task, check=False)
        queue.run("jobq", "retry", task)
        resumed = queue.result(task)
        require(resumed == whole | {"resumed": True}, f"killed, {resumed}; undisturbed, {whole}")
        return f"loss {whole['loss']:.4f}, also after a kill"

    def fedavg(self) -> str:
        task = self.queue.enqueue(
            *("--job", "fedavg", "--gpus", self.gpus),
            data=self.queue.folder / "images",
            model="2nn",
            clients=2,
            clients_per_round=2,
            rounds=2,
            local_steps=50,
            lr=0.05,
            client_gpus=self.gpus,
        )
        accuracy = self.queue.result(task)["accuracy"]
        require(accuracy > 0.5, f"its accuracy is only {accuracy:.2f}")
        return f"accuracy {accuracy:.2f}"
