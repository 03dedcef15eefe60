"""The dashboard's pages over a long history, and what open pages cost a busy worker."""

import contextlib
import html
import http.client
import itertools
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

from ..bench import Bench, Lines
from ..history import GROUP, POINTS_A_TASK, History, add_history
from ..queues import TRUE, Queue, wait_until
from ..shell import require
from ..table import MEGABYTES, MILLISECONDS, PER_SECOND, Goal, Line

PAGE_GOAL = Goal(200, relative=False)
# A page rests ten times as long as its update took, or longer. These pages rest far less.
REST = 1


def pages_of(history: History) -> dict[str, str]:
    return {
        "the task list": "/",
        "a page deep in the list": f"/?state=succeeded&from={history.last_step}",
        "a search that finds nothing": f"/?group={GROUP}&q=absent",
        "a task with half the points, in 12 charts": f"/tasks/{history.long_run}",
        "a task with a tenth as children": f"/tasks/{history.workflow}",
        "a task that depends on a tenth": f"/tasks/{history.last_step}",
        "FedAvg's rounds": f"/tasks/{history.federated}/rounds",
        "the groups": "/groups",
        "a group of most tasks": f"/group?name={GROUP}",
        "that group, sorted": f"/group?name={GROUP}&sort=score:loss",
        "the workers": "/workers",
        "`/metrics`": "/metrics",
    }


def load(printed: str, path: str) -> float:
    """Milliseconds to fetch a page and then the points of all its charts, one after another."""
    address = urlsplit(printed)
    token = {"Authorization": f"Bearer {address.fragment.removeprefix('token=')}"}
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:

        def fetch(wanted: str) -> str:
            connection.request("GET", wanted, headers=token)
            response = connection.getresponse()
            text = response.read().decode()
            require(response.status == 200 and text != "[]", f"{wanted} gave {text[-500:]}")
            return text

        start = time.perf_counter()
        for source in re.findall(r'data-source="(/api/curves[^"]*)"', fetch(path)):
            fetch(html.unescape(source))
        return (time.perf_counter() - start) * 1000


@contextlib.contextmanager
def repeating(action: Callable[[], float]) -> Iterator[None]:
    """`action` returns the seconds to wait before it is called again."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(action()):
            pass

    with ThreadPoolExecutor() as threads:
        running = threads.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


def drain(queue: Queue, count: int, look: Callable[[], float]) -> tuple[float, float, float]:
    """Tasks a second, the longest wait for the next start in ms, and the WAL's peak in MB."""
    wal = queue.path.with_name("queue.db-wal")
    sizes: list[int] = []

    def weigh() -> float:
        sizes.append(wal.stat().st_size)
        return 0.01

    first = queue.newest() + 1
    queue.enqueue("--array", f"1-{count}", "--", TRUE)
    with repeating(weigh), repeating(look):
        seconds = queue.drain()
    queue.require_succeeded(count, first)
    starts = queue.sql("select started_at_ms from jq_task where id >= ? order by 1", first)
    pause = max(after - before for (before,), (after,) in itertools.pairwise(starts))
    return count / seconds, pause, max(sizes) / 1e6


def measure_pages(bench: Bench, queue: Queue, history: History) -> Lines:
    pages = pages_of(history)
    many = bench.many_tasks()
    with queue.start("jq", "web", "--port", 0) as web:
        address = wait_until(web.stdout.read_text, "jq web listens").strip()
        loads = [partial(load, address, path) for path in pages.values()]
        lead = f"`jq web`, {many:,} tasks and {many * POINTS_A_TASK:,} points"
        for title, figures in zip(pages, bench.alternate(*loads, rounds=5), strict=True):
            yield Line(f"{lead}: {title}", MILLISECONDS, figures, goal=PAGE_GOAL)
            lead = "The same"

        turns = itertools.cycle(loads)
        ways = (lambda: next(turns)() / 1000 * REST), (lambda: 1.0)
        count = bench.size(3000, 500)
        watched, alone = bench.alternate(
            *(partial(drain, queue, count, way) for way in ways), rounds=3
        )
    for index, (work, unit, goal) in enumerate(
        [
            ("tasks drained", PER_SECOND, None),
            ("the longest pause between starts", MILLISECONDS, Goal(200, relative=False)),
            ("the WAL at its largest", MEGABYTES, Goal(16, relative=False)),
        ]
    ):
        ours, theirs = ([figures[index] for figures in side] for side in (watched, alone))
        yield Line(f"While those pages load in turn: {work}", unit, ours, "no page", theirs, goal)


def measure(bench: Bench) -> Lines:
    queue = bench.queue()
    yield from measure_pages(bench, queue, add_history(queue, bench.many_tasks()))
