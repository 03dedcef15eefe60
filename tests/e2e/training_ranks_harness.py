"""Runs several jq-job as the ranks of one task, through torchrun's variables."""

import socket
from contextlib import ExitStack, contextmanager

from harness import DEADLINE
from training_harness import Task


@contextmanager
def reserved_port():
    """A port on loopback that rank 0 can listen on, and that no other test is given."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def rank_variables(rank, size, port):
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    place |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    return {name: str(value) for name, value in place.items()}


class Ranks(list):
    """A Task for each rank. All resume from rank 0's last checkpoint."""

    def __init__(self, size, folder, job="train", **params):
        super().__init__(Task(folder, job, **params) for _ in range(size))
        for task in self:
            task.env["JQ_TASK"] = self[0].env["JQ_TASK"]

    @contextmanager
    def started(self, checkpoint=None, absent=(), **options):
        """Yields the processes, then waits for them and keeps `codes`, and each task's output."""
        checkpoint = checkpoint or self[0].checkpoint
        with reserved_port() as port, ExitStack() as stack:
            running = []
            for rank, task in enumerate(self):
                task.env |= rank_variables(rank, len(self), port)
                if rank not in absent:
                    process = stack.enter_context(task.popen(checkpoint, **options))
                    stack.callback(process.kill)
                    running.append((task, process))
            yield [process for _, process in running]
            for task, process in running:
                task.stdout, task.stderr = map(bytes.decode, process.communicate(timeout=DEADLINE))
            self.codes = [process.returncode for _, process in running]

    def run(self, code=0, **options):
        with self.started(**options) as processes:
            pass
        assert self.codes == [code] * len(processes), [getattr(t, "stderr", "") for t in self]
        return self

    def errors(self):
        """Runs them to a failure, and returns the last line that each leaves on stderr."""
        return [task.stderr.splitlines()[-1] for task in self.run(code=1)]
