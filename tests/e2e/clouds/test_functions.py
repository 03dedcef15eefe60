"""Python functions on rented machines."""

import sys

from harness import TORCH
from test_function_hosts import EXAMPLE, python

from clouds.container import needs_containers

pytestmark = needs_containers

VALUES = """
import jobq, numpy

class Model:
    pass

with jobq.Executor(pool="p") as pods:
    own = pods.submit(Model)
    array = pods.submit(lambda: {"a": numpy.arange(6.0).reshape(2, 3)})
print(array.result()["a"].tolist())
here = jobq.Executor()
print(here.submit(lambda value: float(value["a"].sum()), array).result())
for task in (own, here.submit(repr, own)):
    try:
        task.result()
    except jobq.UnsafeValueError as error:
        print(error)
"""


def test_a_volume_goes_from_pod_to_pod_and_only_data_comes_back(runpod):
    queue = runpod.queue
    runpod.cloud.installed += [sys.base_prefix, sys.prefix, TORCH.parent]
    setup = f"export JQ_PYTHON='{sys.executable}' PYTHONPATH='{TORCH.parent}'"
    runpod.add("--gpu-type", "4090", "--dedicated", "--setup", setup)
    runpod.start()

    assert python(queue, EXAMPLE, "p").endswith("weight: 3.000\n")
    assert len(set(queue.column("select host from attempts"))) == len(runpod.cloud.rented) == 2

    queue.worker()
    array, total, *refusals = python(queue, "-c", VALUES).splitlines()
    assert (array, total) == ("[[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]", "15.0")
    assert ["holds '__main__.Model'" in refusal for refusal in refusals] == [True, True]


def test_a_task_that_moves_home_is_told_that_a_stranger_wrote_its_files(runpod):
    queue = runpod.queue
    runpod.add()
    runpod.start()
    task = queue.shell('echo "[$JQ_WAS_RENTED]"; false', "--pool", "p")
    queue.await_state(task, "failed")
    logs = [queue.log(task)]

    queue.jq("edit", task, "--pool", "default")
    for options in [], ["--fresh"]:
        queue.jq("retry", task, *options)
        queue.work()
        logs.append(queue.log(task))

    assert logs == ["[]\n", "[1]\n", "[]\n"]
