"""What the tests of the Hydra, submitit and Optuna integrations have in common."""

import os
import sys

from pool_harness import add_lab, run_pools

# What a host needs in order to run the tests' Python with its libraries.
PYTHON = {"JQ_PYTHON": sys.executable, "PYTHONPATH": os.environ["PYTHONPATH"]}


def run_far_lab(queue, network, *names):
    """The pool "lab", whose hosts see neither the queue nor the test's folder."""
    hosts = [network.add_host(name, environment=PYTHON) for name in names]
    add_lab(queue, network.config, names, "--cpus", 2)
    run_pools(queue)
    return hosts
