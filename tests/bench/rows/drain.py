"""Many tasks that do nothing, so that only the queue's own cost is left."""

from ..bench import Bench, Lines
from ..queues import SLOTS, TRUE
from ..table import PER_SECOND, Goal, Line


def measure(bench: Bench) -> Lines:
    count = bench.size(3000, 500)

    def jobq() -> float:
        queue = bench.queue()
        queue.enqueue("--array", f"1-{count}", "--", TRUE, "{i}")
        seconds = queue.drain()
        queue.require_succeeded(count)
        return count / seconds

    def xargs() -> float:
        shell = bench.shell()
        (shell.folder / "tasks").write_text("".join(f"{i + 1}\n" for i in range(count)))
        return count / shell.time("xargs", "-a", "tasks", f"-P{SLOTS}", "-n1", TRUE).seconds

    ours, theirs = bench.alternate(jobq, xargs)
    work = f"Drain {count:,} `{TRUE}` tasks, {SLOTS} slots"
    yield Line(work, PER_SECOND, ours, f"`xargs -P{SLOTS}`", theirs, Goal(0.5, 0.95))
