"""The executor for submitit."""

import json
import os
import signal
import subprocess
import sys
import textwrap

from harness import DEADLINE, WITH_CLIENT, wait_until
from plugins_harness import run_far_lab
from pool_harness import await_metric, worker_among

PRELUDE = """
import json, os, pickle, socket, time
from pathlib import Path
import submitit
import jobq

executor = submitit.AutoExecutor("logs/%j", cluster="jobq", jobq_max_num_timeout=1)

class Patient:
    '''Waits to be interrupted until it has been `times` times.'''

    def __init__(self):
        self.hosts = []

    def __call__(self, times):
        self.hosts.append(socket.gethostname())
        jobq.report({"ready": 1}, 1)
        while times:
            time.sleep(0.05)
        return self.hosts

    def checkpoint(self, times):
        return submitit.helpers.DelayedSubmission(self, times - 1) if times > 0 else None
"""


def run(queue, script):
    return queue.python(PRELUDE + textwrap.dedent(script))


def test_jobs_arrays_and_batches_give_values_errors_and_logs(queue):
    run(
        queue,
        """
        def divide(a, b):
            env = submitit.JobEnvironment()
            print("job", env.job_id, "in", env.paths.folder)
            return a / b

        executor.update_parameters(
            name="fit", cpus_per_task=1, mem_gb=0.5, timeout_min=3, slurm_partition="other",
            jobq_priority=4, jobq_array_parallelism=1,
        )
        one = executor.submit(divide, 6, b=3)
        many = executor.map_array(divide, [1, 2], [4, 0])
        with executor.batch():
            batch = [executor.submit(pow, 2, 5), executor.submit(os._exit, 9)]
        executor.update_parameters(jobq_hold=True)
        held = executor.submit(pow, 1, 1)

        assert (one.result(), many[0].results(), batch[0].result()) == (2, [0.25], 32)
        said = f"job 1 in {os.getcwd()}/logs/1\\n"
        assert one.stdout() == one.paths.stdout.read_text() == said
        assert (one.state, one.exception()) == ("COMPLETED", None)
        assert one.submission().kwargs == {"b": 3}
        error = many[1].exception()
        assert type(error).__name__ == "FailedJobError" and "return a / b" in str(error)
        assert many[1].state == "FAILED" and "ZeroDivisionError" in many[1].stderr()
        assert "exit code 9" in str(batch[1].exception())
        assert (held.state, held.done()) == ("PENDING", False)
        held.cancel()
        assert (held.state, held.done()) == ("CANCELLED", True)
        assert type(held.exception()).__name__ == "UncompletedJobError"
        Path("jobs").write_bytes(pickle.dumps(many))

        # Those who do not ask for jobq notice nothing of it.
        assert submitit.AutoExecutor.which() != "jobq"
        usual = submitit.AutoExecutor("other", cluster="local")
        assert usual._deprecated_args["array_parallelism"] == "slurm_array_parallelism"
        """,
    )

    later = "print([job.exception() and job.state or job.result() for job in pickle.load(jobs)])"
    assert run(queue, f"jobs = open('jobs', 'rb')\n{later}") == "[0.25, 'FAILED']\n"
    columns = "name, cpus, memory, timeout_seconds, priority"
    assert [tuple(row.values()) for row in queue.sql(f"select distinct {columns} from tasks")] == [
        ("fit", 1, 512 << 20, 180, 4)
    ]
    alone, *groups, held = queue.column("select group_name from tasks order by id")
    assert (alone, held) == (None, None)
    assert groups[0] == groups[1] != groups[2] == groups[3]
    first, second = queue.sql("select * from attempts where task in (2, 3) order by task")
    assert first["finished_at"] <= second["started_at"]


def test_tasks_of_a_job_are_ranks_with_their_own_gpus(queue):
    queue.worker("--cpus", 2, "--devices", "4,7")

    printed = run(
        queue,
        """
        def where():
            env = submitit.JobEnvironment()
            world = submitit.helpers.TorchDistributedEnvironment().export()
            print("rank", env.global_rank)
            return world.rank, env.num_tasks, world.master_addr, os.environ["CUDA_VISIBLE_DEVICES"]

        executor.update_parameters(tasks_per_node=2, gpus_per_node=2)
        job = executor.submit(where)
        print(json.dumps([job.results(), job.task(1).result()[0], job.task(1).stdout()]))
        """,
    )

    ranks = [[0, 2, "127.0.0.1", "4"], [1, 2, "127.0.0.1", "7"]]
    assert json.loads(printed) == [ranks, 1, "rank 1\n"]


def test_a_timeout_requeues_what_can_checkpoint_but_only_so_often(queue):
    queue.worker("--cpus", 4)

    run(
        queue,
        """
        executor.update_parameters(jobq_timeout_min=0.01)
        once, too_often, unwilling = executor.map_array(Patient(), [1, 2, -1])
        plain = executor.submit(time.sleep, 600)

        assert len(once.result()) == 2
        assert "timed-out too many times" in str(too_often.exception())
        assert "checkpoint function returned None" in str(unwilling.exception())
        assert "timed out" in str(plain.exception())
        """,
    )

    assert [queue.outcomes(task) for task in (1, 2, 3, 4)] == [
        ["stopped", "succeeded"],
        ["stopped", "failed"],
        ["stopped", "failed"],
        ["timeout"],
    ]


def test_a_checkpoint_from_a_rented_machine_is_not_unpickled_at_home(queue):
    run(
        queue,
        """
        executor.update_parameters(jobq_timeout_min=0.01, jobq_env={"JQ_WAS_RENTED": "1"})
        assert "from a rented machine" in str(executor.submit(Patient(), 1).exception())
        """,
    )


def test_a_stopped_job_goes_on_from_its_checkpoint_on_another_host(queue, network):
    hosts = {host.name: host for host in run_far_lab(queue, network, "a", "b")}
    script = "executor.update_parameters(jobq_pool='lab')\n"
    script += "print(*executor.submit(Patient(), 1).result())"
    (queue.folder / "project").mkdir()
    (queue.folder / "project/job.py").write_text(PRELUDE + script)
    submitter = queue.start(
        sys.executable, "project/job.py", env=WITH_CLIENT, stdout=subprocess.PIPE, text=True
    )
    wait_until(lambda: queue.sql("select 1 from tasks"), "it is submitted")
    await_metric(queue, 1)
    (first,) = queue.column("select w.host from workers as w join attempts on worker = w.id")
    wait_until(lambda: len(queue.sql("select 1 from workers")) == 2, "both hosts have joined")

    os.kill(worker_among(hosts.pop(first).processes()), signal.SIGTERM)

    assert submitter.communicate(timeout=DEADLINE)[0].split() == [first, *hosts]
    assert queue.outcomes(1) == ["stopped", "succeeded"]
