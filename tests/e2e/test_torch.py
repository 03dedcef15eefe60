"""jobq.torch."""

import ast
import functools
import json
import sys
from pathlib import Path

import pytest
from harness import BIN, DEADLINE, ROOT, TORCH
from newcomer import BWRAP, needs_dev
from torch_attempts import Attempt
from training_harness import DEBIAN_FASHION_MNIST, needs_fashion_mnist

WORKERS = {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": "fork"}


@pytest.fixture
def attempt(tmp_path):
    return functools.partial(Attempt, tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {"ranks": 3, "loader": {"shuffle": True}, "saver": 0, "looks": True},
        {"ranks": 2, "loader": {"shuffle": True, **WORKERS}, "loads_first": True},
        {"ranks": 2, "loader": {"shuffle": True, "has_generator": True}},
        {"ranks": 2, "saver": 0},
        {"ranks": 1, "loader": {"shuffle": True}, "looks": True},
        {"ranks": 1, "loads_first": True},
    ],
    ids=["rank 0 saves", "workers", "own generator", "no loader", "alone", "alone with no loader"],
)
def test_a_resumed_run_ends_with_the_undisturbed_weights(attempt, options):
    whole = attempt("train", **options)
    assert len(whole.checkpoints) == 6

    # An epoch has four steps, so one is within an epoch and one at an epoch's end.
    first = attempt("train", resume=whole.checkpoints[0], **options)
    second = attempt("train", resume=first.checkpoints[2], **options)

    assert (len(first.checkpoints), len(second.checkpoints)) == (5, 2)
    assert first.values == second.values == whole.values


def test_an_unseeded_script_that_makes_a_loader_for_each_epoch_resumes(attempt):
    whole = attempt("epochs_with_new_loaders", ranks=2)
    resumed = attempt("epochs_with_new_loaders", ranks=2, resume=whole.checkpoints[0])

    assert resumed.values == [epochs[1:] for epochs in whole.values]
    assert len({str(batches) for epochs in whole.values for _, batches in epochs}) == 6


def test_a_checkpoint_suits_other_ranks_and_an_inherited_one_is_no_resume(attempt):
    options = {"loader": {"shuffle": True}, "every": 6}
    source = attempt("train", ranks=2, **options)
    last = source.checkpoints[-1]

    for ranks in (1, 3):
        assert (
            attempt("load_every_way", ranks, inherit=last).values
            == [[source.values[0]] * 3] * ranks
        )
    assert len(attempt("train", ranks=3, resume=source.checkpoints[0], **options).checkpoints) == 1
    # A resume would take its seeds from the checkpoint.
    seeded = [attempt("epochs_with_new_loaders").checkpoints[0]] * 2
    one, other = (attempt("epochs_with_new_loaders", inherit=start).values for start in seeded)
    assert one[0][0][1] != other[0][0][1]


def test_each_rank_gets_its_own_shard_or_the_loader_is_refused(attempt):
    ranks = attempt("shards", ranks=2).values

    for name in ("shuffled", "sharded", "subset"):
        for epoch in (0, 1):
            batches = [batch for rank in ranks for batch in rank[name][epoch]]
            assert [len(batch) for batch in batches] == [4, 4, 2] * 2
            assert sorted(item for batch in batches for item in batch) == list(range(20))
        assert ranks[0][name][0] != ranks[0][name][1]
    assert [rank["uneven"][0] for rank in ranks] == [[[0, 2], [4]], [[1, 3], [0]]]
    assert [rank["dropped"][0] for rank in ranks] == [[[0, 2]], [[1, 3]]]
    assert [rank["buckets"][0] for rank in ranks] == [[[0, 1, 2], [4, 5]], [[3], [0, 1, 2]]]
    assert [rank["unbatched"][0] for rank in ranks] == [[["a"]], [["b"]]]
    assert attempt("stream").values == [[[0, 1], [2, 3]]]


def test_mixed_precision_returns_float32_and_gradients_are_averaged(attempt):
    expected = (["torch.bfloat16", "torch.float32"], [[0.5, 0.5]])
    assert attempt("mixed_precision", ranks=2).values == [expected] * 2


def test_the_last_layers_are_sent_first_from_the_first_step_on(attempt):
    sent = attempt("buckets", ranks=2).values[0]

    assert sent[:2] == sent[2:]
    assert (1, 520) in sent[0]
    assert (520, 8) in sent[1]


def test_only_what_loads_without_running_code_is_saved_or_loaded(attempt, tmp_path):
    (folder,) = attempt("odd_values").checkpoints
    assert attempt("loaded", resume=folder).values == [
        {"step": 3, "metrics": {"loss": 0.5}, "best": [2], "nets": [{}]}
    ]

    attempt("plant_trap", folder=folder, marker=str(tmp_path / "ran"))
    with pytest.raises(RuntimeError, match="UnpicklingError"):
        attempt("loaded", resume=folder)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(RuntimeError, match="did not save the checkpoint"):
        attempt("loaded", inherit=tmp_path)


def test_the_ranks_agree_on_a_stop(attempt):
    assert attempt("stop_one_rank", ranks=2).values == [(False, True)] * 2


def test_a_task_with_a_gpu_does_not_fall_back_to_the_cpu(attempt):
    with pytest.raises(RuntimeError, match="has a GPU, but PyTorch"):
        attempt("unusable_gpu")


@needs_dev
def test_it_runs_under_torchrun_and_ends_quietly(queue):
    # torchrun listens on every interface, so it gets a network of its own.
    task = queue.enqueue(
        *("--", BWRAP, "--unshare-net", "--dev-bind", "/", "/"),
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
        ROOT / "tools/gpu_check/loop.py",
        env={"GLOO_SOCKET_IFNAME": "lo"},
    )

    queue.work()

    assert queue.state(task) == "succeeded", queue.log(task)
    assert json.loads(queue.task(task)["result"])["loss"] < 0.3
    assert queue.column("select step from checkpoints") == [0, 1, 2, 3]
    assert "Warning" not in queue.log(task)


# An epoch has two steps. Each attempt loses another rank, one epoch later than the attempt before.
KILLED_IN_EVERY_EPOCH = """
import itertools, os, signal, sys
from torch.optim.optimizer import register_optimizer_step_post_hook
import jobq, mnist

@jobq.task(ranks=4, retries=3, backoff=0, preload=["torch._dynamo"])
def train(folder):
    attempt, steps = int(os.environ["JQ_ATTEMPT"]), itertools.count(1)
    def die(*_):
        if next(steps) == (1 if attempt == 1 else 3) and jobq.rank() == attempt - 1:
            os.kill(os.getpid(), signal.SIGKILL)
    register_optimizer_step_post_hook(die)
    return mnist.train(folder, 3, 256)

for rank, value in enumerate(train.submit(sys.argv[1]).results()):
    print(f"rank {rank}: {value}")
"""


@needs_fashion_mnist
def test_the_example_is_killed_in_every_epoch_and_ends_with_the_undisturbed_weights(queue, attempt):
    examples = ROOT / "examples/functions"
    queue.env["PYTHONPATH"] = f"{BIN.parent / 'share/jobq/python'}:{examples}:{TORCH.parent}"
    queue.env["PYTHONDONTWRITEBYTECODE"] = "1"
    queue.worker("--cpus", 4)

    def run(*words):
        return queue.run(sys.executable, *words, timeout=5 * DEADLINE).stdout.splitlines()

    whole = run(examples / "mnist.py", DEBIAN_FASHION_MNIST, "--epochs=3", "--images=256")
    killed = run("-c", KILLED_IN_EVERY_EPOCH, DEBIAN_FASHION_MNIST)

    assert killed == whole
    values = [ast.literal_eval(line.partition(": ")[2]) for line in whole]
    assert [value["tested"] for value in values] == [64] * 4
    assert sum(value["accuracy"] for value in values) / 4 > 0.3
    saves = queue.sql("select attempt, step from checkpoints where task = 2 order by id")
    assert [tuple(save.values()) for save in saves] == [(2, 1), (3, 2), (4, 3)]
    folders = [Path(queue.jq("checkpoint", task).stdout.strip()) for task in (1, 2)]
    first, second = (attempt("saved_weights", inherit=folder).values for folder in folders)
    assert first == second
