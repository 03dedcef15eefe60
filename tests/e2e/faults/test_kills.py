"""SIGKILL for any of jobq's processes, at any moment."""

import signal
import time
from collections import Counter

from harness import wait_until

from faults import amount
from faults.audit import settle
from faults.processes import describe, processes_of
from faults.workload import ONLY_SHORT, WITH_A_POOL, Workload


def is_worker(process):
    return process.name == "jq-worker"


def is_keeper(process):
    # Until its exec, a task has its keeper's name too.
    return process.name == "jq-keeper" and process.session == process.pid


VICTIMS = {
    "a worker": lambda process: is_worker(process) and "--lease" in process.words,
    "a pool's worker": lambda process: is_worker(process) and "--listen" in process.words,
    "a worker with its keepers": is_worker,
    "a keeper": is_keeper,
    "a warm process": lambda process: process.name == "jq-warm",
    "jq-pool": lambda process: process.name == "jq-pool",
    "jq serve": lambda process: "serve" in process.words,
}
KINDS = [*VICTIMS, "jq enqueue"]


def kill_one(queue, kind, chance, family_of=None):
    """False if there is none just now."""
    processes = [one for one in processes_of(queue) if family_of in (None, one.pid, one.parent)]
    candidates = list(filter(VICTIMS[kind], processes))
    if not candidates:
        return False
    victim = chance.choice(candidates)
    if kind == "a worker with its keepers":
        victim.signal(signal.SIGSTOP)
        for process in filter(is_keeper, processes):
            if process.parent == victim.pid:
                process.signal(signal.SIGKILL)
    if kind == "a warm process":
        # It may have been a fork on its way to being a task, whose death would be the task's fault.
        victim.signal(signal.SIGSTOP)
        if describe(victim.pid) != victim:
            victim.signal(signal.SIGCONT)
            return False
    return victim.signal(signal.SIGKILL)


def test_random_kills_lose_nothing_and_leave_nothing(queue, crew, chance):
    workload = Workload(queue, WITH_A_POOL)
    crew.hire(with_pool=True)
    kills = Counter()

    def strike():
        workload.feed()
        # Mostly long enough for a new worker to get into its stride, and often in mid-recovery.
        time.sleep(chance.uniform(0, chance.choice([0.03, 0.5])))
        kind = chance.choice([kind for kind in KINDS if not kills[kind]] + KINDS)
        if kind == "jq enqueue":
            has_hit = workload.kill_an_enqueue(chance)
        else:
            has_hit = kill_one(queue, kind, chance)
        kills[kind] += has_hit
        crew.tend()
        return has_hit

    while kills.total() < amount(48, soak=1000):
        wait_until(strike, "a process is killed")
    if not all(map(kills.get, KINDS)):
        wait_until(lambda: strike() and all(map(kills.get, KINDS)), "every kind has been killed")

    print(kills.total(), "kills:", dict(kills))
    settle(workload, crew, allowed=["lost", "stopped"])


def test_kills_amid_very_short_tasks_lose_none_and_repeat_few(queue, crew, chance):
    workload = Workload(queue, ONLY_SHORT)
    crew.hire()
    kills = amount(12, soak=300)

    def busy_workers():
        crew.tend()
        workload.feed()
        return queue.column(
            "select w.pid from attempts join workers as w on id = worker where outcome is null"
        )

    for _ in range(kills):
        pid = chance.choice(wait_until(busy_workers, "a task is running"))
        kind = chance.choice(["a worker", "a keeper", "a worker with its keepers"])
        kill_one(queue, kind, chance, family_of=pid)
        workload.await_progress(chance.randrange(1, 60), crew.tend)

    settle(workload, crew, allowed=["lost", "stopped"])
    [tasks] = queue.column("select count(*) from tasks")
    assert workload.ledger.read_text().count("began") <= tasks + 2 * kills  # One in each slot.
