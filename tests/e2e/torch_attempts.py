"""Runs a function of torch_loops.py as the ranks of one attempt, by the task protocol.

The ranks are forked from one process that has imported PyTorch, which saves seconds for each.
"""

import json
import multiprocessing
import os
import pickle
import socket
import sys
import traceback
import uuid

from harness import DEADLINE, ROOT

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["torch", "torch._dynamo", "pytest"])


def _be_rank(variables, value_file, function, options):
    for name in [name for name in os.environ if name.startswith("JQ_")]:
        del os.environ[name]
    os.environ.update(variables)
    sys.path.insert(0, str(ROOT / "jobs/api/python"))
    import torch
    import torch_loops

    torch.set_num_threads(1)
    torch.seed()
    try:
        value = getattr(torch_loops, function)(**options)
    except Exception:
        value = RuntimeError(traceback.format_exc())
    value_file.write_bytes(pickle.dumps(value))


class Attempt:
    """Has each rank's `values`, and the `checkpoints` that any rank announced."""

    def __init__(self, parent, function, ranks=1, resume=None, inherit=None, **options):
        folder = parent / uuid.uuid4().hex
        folder.mkdir()
        (folder / "events").touch()
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        variables = {
            "JQ_EVENTS": str(folder / "events"),
            "JQ_STAGING": str(folder),
            "JQ_CHECKPOINT": str(resume or inherit or ""),
            "JQ_RESUMED": "1" if resume else "",
            "CUDA_VISIBLE_DEVICES": "",
            "GLOO_SOCKET_IFNAME": "lo",
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(port),
            "WORLD_SIZE": str(ranks),
        }
        files = [folder / f"value-{rank}" for rank in range(ranks)]
        processes = [
            _FORKS.Process(
                target=_be_rank, args=(variables | {"RANK": str(rank)}, file, function, options)
            )
            for rank, file in enumerate(files)
        ]
        try:
            for process in processes:
                process.start()
            for process in processes:
                process.join(DEADLINE)
                assert process.exitcode == 0
        finally:
            for process in processes:
                process.kill()
        self.values = [pickle.loads(file.read_bytes()) for file in files]
        for value in self.values:
            if isinstance(value, Exception):
                raise value
        events = map(json.loads, (folder / "events").read_text().splitlines())
        self.checkpoints = [event["checkpoint"] for event in events]
