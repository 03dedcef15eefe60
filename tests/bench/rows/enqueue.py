"""One enqueue after another from a shell loop. No task of these runs meanwhile."""

from ..bench import Bench, Lines
from ..queues import TRUE, Queue, Spooler, behind_a_task
from ..shell import require
from ..table import MILLISECONDS, Goal

TRACKED_FILES = 200


def make_repository(queue: Queue) -> None:
    for number in range(TRACKED_FILES):
        (queue.folder / f"{number}.py").write_text(f"print({number})\n")
    # Git reads a file again while it is no older than the index.
    queue.run("sh", "-c", "touch -d '1 hour ago' ./*.py")
    queue.environment |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_SYSTEM": "/dev/null"}
    queue.run("git", "init")
    queue.run("git", "add", "*.py")
    queue.run("git", "-c", "user.name=bench", "-c", "user.email=", "commit", "--message=Start")


def measure(bench: Bench) -> Lines:
    count = bench.size(300, 50)  # task-spooler holds fewer than 1,000.

    def loop(queue: Queue | Spooler) -> float:
        before = queue.count()
        each = queue.milliseconds_each(count, *queue.enqueue_words, TRUE)
        require(queue.count() == before + count, "some enqueues added no task")
        return each

    def beside_a_task(queue: Queue | Spooler) -> float:
        return behind_a_task(queue, count, lambda: loop(queue))

    def in_a_repository() -> float:
        queue = bench.queue()
        make_repository(queue)
        each = loop(queue)
        require(queue.value("select count(git_commit) from tasks") == count, "no commit recorded")
        return each

    def synced_write() -> float:
        words = ("if=/dev/zero", "of=page", "bs=4k", "count=1", "conv=notrunc,fsync", "status=none")
        return bench.shell().milliseconds_each(count, "dd", *words)

    def spooler() -> float:
        return beside_a_task(bench.spooler())

    ours = {
        "One `jq enqueue` from a shell loop": lambda: loop(bench.queue()),
        "The same beside a busy worker": lambda: beside_a_task(bench.queue()),
        f"The same in a git repository of {TRACKED_FILES} files": in_a_repository,
    }
    yield from bench.beside_spooler(ours, spooler, MILLISECONDS, Goal(1.6, 1))
    least = {"Not jobq, but the least that is durable: `dd` syncs one page": synced_write}
    yield from bench.beside_spooler(least, spooler, MILLISECONDS, None)
