"""A user's script. It does one kind of work COUNT times, and prints the seconds that each took."""

import sys
import time
from collections.abc import Callable
from statistics import median

import jobq


def double(number: int) -> int:
    return 2 * number


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def round_trips(submit: Callable[[int], int], count: int) -> float:
    def check(number: int) -> None:
        assert submit(number) == 2 * number

    return median(timed(lambda: check(count)) for _ in range(count))


def with_jobq(count: int) -> float:
    return round_trips(lambda number: jobq.Executor().submit(double, number).result(), count)


def with_submitit(count: int) -> float:
    import submitit

    executor = submitit.AutoExecutor("submitit", cluster="local")
    return round_trips(lambda number: int(executor.submit(double, number).result()), count)


def enqueue(count: int) -> float:
    queue = jobq.Queue()
    return timed(lambda: [queue.enqueue(["/bin/true"]) for _ in range(count)]) / count


def map_over(count: int) -> float:
    executor = jobq.Executor(jobq.Queue(linger=None))
    return timed(lambda: executor.map(double, range(count))) / count


if __name__ == "__main__":
    works = {"jobq": with_jobq, "submitit": with_submitit, "enqueue": enqueue, "map": map_over}
    print(works[sys.argv[1]](int(sys.argv[2])))
