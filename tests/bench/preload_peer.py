"""One step of an optimiser, taken in a fresh process in one of several ways.

Without arguments this is that process. `WAY COUNT` prints the median seconds of COUNT of them.
"""

import sys


def step() -> float:
    import torch

    model = torch.nn.Linear(16, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loss = model(torch.ones(4, 16)).square().mean()
    loss.backward()
    optimizer.step()
    return float(loss.item())


def time_steps(way: str, count: int) -> float:
    import multiprocessing
    import statistics
    import time

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "torch._dynamo"])  # The optimiser imports the second.

    def in_forkserver() -> None:
        process = context.Process(target=step)
        process.start()
        process.join()
        if process.exitcode:
            sys.exit("the step failed")

    def in_task() -> None:
        import jobq

        jobq.task(step).submit().result()

    take = {"forkserver": in_forkserver, "task": in_task}[way]
    seconds = []
    for _ in range(1 + count):
        time.sleep(0.05)
        began = time.perf_counter()
        take()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:])


if __name__ == "__main__":
    if sys.argv[1:]:
        print(time_steps(sys.argv[1], int(sys.argv[2])))
    else:
        step()
