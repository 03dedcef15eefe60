"""What the tests of pools on SSH hosts and on Slurm have in common."""

import os
from pathlib import Path

from harness import wait_until
from sshd import joint_config

LAB = ("--pool", "lab")

# Saves a checkpoint when it is told to stop, and succeeds only if it is resumed from that.
SAVES_ON_SIGTERM = """
    if [ -n "$JQ_CHECKPOINT" ]; then cat "$JQ_CHECKPOINT/weights"; exit; fi
    cd "$JQ_OUTPUT"
    trap 'trap "" TERM; echo saved > weights; jq report --checkpoint weights; exit 0' TERM
    jq report --step 1 ready=1
    while :; do sleep 0.1; done
"""


def add_lab(queue, config, hosts, *options):
    named = [word for host in hosts for word in ("--host", host)]
    queue.jq("pool", "add", "lab", "--provider", "ssh", "--ssh-config", config, *named, *options)


def run_pools(queue, program="jq", **options):
    return queue.start(program, "pool", "run", **options)


def await_metric(queue, task):
    wait_until(
        lambda: queue.sql(
            "select 1 from metrics where task = ? and step and name not like 'sys/%'", task
        ),
        "it reports",
    )


def await_trouble(queue, words):
    """Returns the whole of what a machine's row says against it, once that holds `words`."""

    def troubles():
        rows = queue.sql("select trouble, reason from machines")
        return [text for row in rows for text in row.values() if words in (text or "")]

    return wait_until(troubles, f"a machine's trouble is {words!r}")[0]


def output_of(queue, script, *options):
    """Runs a task to its success."""
    task = queue.shell(script, *options)
    queue.jq("wait", task)
    return queue.log(task)


def jobq_folder(home):
    return Path(home) / ".local/state/jobq"


def names_in(folder):
    return sorted(os.listdir(folder)) if folder.exists() else []


def worker_among(processes):
    """A child that is about to become a keeper has the same command line, and a later id."""
    workers = {pid: line for pid, line in processes.items() if " --listen " in line}
    assert len(set(workers.values())) == 1, workers
    return min(workers)


def run_lab_of_four_gpus(queue, make_sshd):
    """Two hosts. They are one machine, so each has its own two of the stand-in driver's GPUs."""
    shared = {name: queue.env[name] for name in ("LD_LIBRARY_PATH", "NVML_STAND_IN", "JQ_LOCK_DIR")}
    hosts = [
        make_sshd(name, environment={**shared, "CUDA_VISIBLE_DEVICES": devices})
        for name, devices in (("a", "0,1"), ("b", "2,3"))
    ]
    add_lab(queue, joint_config(queue.folder / "ssh_config", hosts), "ab", "--cpus", 2)
    run_pools(queue)
