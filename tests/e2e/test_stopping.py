"""A trainer that handles SIGTERM gets to save, whatever surrounds it."""

import pytest

TRAINER = """
import pathlib, sys, time
import jobq

if __name__ == "__main__":
    jobq.catch_stop()
    batches = range(10**9)
    if len(sys.argv) > 1:
        import torch
        torch.multiprocessing.set_sharing_strategy(sys.argv[2])
        rows = torch.utils.data.TensorDataset(torch.zeros(10**6, 4))
        batches = torch.utils.data.DataLoader(
            rows, 8, num_workers=1, multiprocessing_context=sys.argv[1])
    steps_since_stop = 0
    for step, _ in enumerate(batches):
        print("step", step)
        pathlib.Path("started").write_text("yes\\n")
        time.sleep(0.01)
        steps_since_stop += jobq.stop_requested()
        if steps_since_stop == 30:  # More than the loader has fetched ahead.
            jobq.checkpoint_values({}, step)
            print("saved")
            sys.exit(jobq.stop_exit_code())
"""


@pytest.mark.parametrize(
    "line",
    [
        "python train.py | tee log",
        "python train.py 2>&1 | cat | while read -r line; do echo $line; done",
        "exec python train.py > >(tee log)",
        "python train.py spawn file_descriptor",
        "python train.py forkserver file_descriptor",
        "python train.py fork file_system | tee log",
    ],
)
def test_it_saves_and_nothing_waits_for_the_grace(queue, line):
    (queue.folder / "train.py").write_text(TRAINER)
    task = queue.enqueue("--grace", "1h", "--", "bash", "-c", line)
    worker = queue.worker()
    queue.await_file("started")

    worker.terminate()
    worker.wait(60)

    assert queue.outcomes(task) == ["stopped"]
    assert "\nsaved\n" in queue.log(task)
    assert queue.column("select count(*) from checkpoints") == [1]


def test_the_default_grace_lets_a_large_model_save(queue):
    assert queue.task(queue.enqueue("true"))["grace_seconds"] == 60
