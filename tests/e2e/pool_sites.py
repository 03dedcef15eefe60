"""A place for each provider to make machines in, which tells what is really there."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from clouds import CLOUDS, needs_containers
from harness import until_exists, wait_until
from pool_harness import worker_among
from slurm import Slurm, why_no_slurm
from sshd import SSHD, Sshd, command_of, joint_config


def count_workers(processes):
    # By their command lines, which a child shares until it has become a keeper.
    return len({line for line in processes.values() if " --listen " in line})


class Site:
    """It has room for two machines. Its pools are all called "p"."""

    def __init__(self, queue, stack):
        self.queue = queue
        self.stack = stack
        self.go = queue.folder / "go"
        # A command that blocks until `release`.
        self.gate = until_exists(self.go)

    def add(self, *options, queue=None):
        (queue or self.queue).jq("pool", "add", "p", *self.options, *options)

    def release(self):
        self.go.touch()

    def count(self):
        """How many machines there are, whatever the queue believes."""
        return count_workers(self.processes())

    def await_nothing_left(self):
        assert self.count() == 0
        wait_until(lambda: not self.processes(), "the last connection has closed")


class Local(Site):
    options = ("--provider", "local")

    def add(self, *options, queue=None):
        super().add(*options, queue=queue)
        self.stack.callback((queue or self.queue).jq, "pool", "rm", "p", "--force", code=None)

    def processes(self):
        lines = {int(path.name): command_of(path.name) for path in Path("/proc").glob("[0-9]*")}
        own = f"{self.queue.folder}/"
        return {pid: line for pid, line in lines.items() if own in line and "/pools/" in line}

    def lose_machine(self):
        os.kill(worker_among(self.processes()), signal.SIGKILL)


class Hosts(Site):
    def __init__(self, queue, stack):
        super().__init__(queue, stack)
        if not SSHD:
            pytest.skip("needs openssh-server")
        self.hosts = [stack.enter_context(Sshd(queue.folder / name, name)) for name in "ab"]
        config = joint_config(queue.folder / "ssh_config", self.hosts)
        self.options = ("--provider", "ssh", "--ssh-config", config, "--host=a", "--host=b")

    def processes(self):
        return {pid: line for host in self.hosts for pid, line in host.processes().items()}

    def lose_machine(self):
        for host in self.hosts:
            host.restart()


class Cluster(Site):
    options = ("--provider", "slurm", "--poll", "1s")

    def __init__(self, queue, stack):
        super().__init__(queue, stack)
        if reason := why_no_slurm():
            pytest.skip(reason)
        self.slurm = stack.enter_context(Slurm(queue.folder / "slurm"))
        queue.env |= self.slurm.env

    def processes(self):
        return self.slurm.processes()

    def count(self):
        return len(self.slurm.jobs())

    def lose_machine(self):
        self.slurm.run("scancel", *self.slurm.jobs())


class Cloud(Site):
    def __init__(self, queue, stack, provider):
        super().__init__(queue, stack)
        self.cloud = stack.enter_context(CLOUDS[provider](queue.folder / provider))
        self.options = ("--provider", provider, "--budget", 10, "--poll", "200ms")
        queue.env |= self.cloud.env

    def release(self):
        for machine in self.cloud.machines():
            machine.container.write(self.go, "")

    def count(self):
        return len(self.cloud.machines())

    def await_nothing_left(self):
        assert self.count() == 0

    def lose_machine(self):
        self.cloud.stop(*self.cloud.machines())


SITES = {"local": Local, "ssh": Hosts, "slurm": Cluster}
PROVIDERS = [*SITES, *(pytest.param(name, marks=needs_containers) for name in CLOUDS)]


@contextlib.contextmanager
def open_site(queue, provider):
    with contextlib.ExitStack() as stack:
        yield SITES[provider](queue, stack) if provider in SITES else Cloud(queue, stack, provider)
        queue.close()
