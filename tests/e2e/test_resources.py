"""CPUs, memory, labels, pools and volumes, through real workers."""

import os
import sys

from harness import until_exists


def python(queue, script, *options):
    return queue.enqueue(*options, "--", sys.executable, "-c", script)


def test_tasks_run_together_only_as_far_as_the_cpus_go(queue):
    tasks = [queue.shell(until_exists("go"), "--cpus", 2) for _ in range(3)]
    queue.worker("--cpus", 5)
    queue.await_state(tasks[1], "running")
    assert [queue.state(task) for task in tasks] == ["running", "running", "ready"]

    (queue.folder / "go").touch()
    queue.jq("wait", "--all")


def test_a_task_gets_as_many_threads_as_cpus_unless_the_user_chose(queue):
    allotted = queue.shell("echo $OMP_NUM_THREADS", "--cpus", 3)
    chosen = queue.shell("echo $OMP_NUM_THREADS", "--cpus", 3, "--env", "OMP_NUM_THREADS=7")
    queue.work("--cpus", 4)

    assert [queue.log(allotted), queue.log(chosen)] == ["3\n", "7\n"]


def test_a_worker_offers_only_the_cpus_that_it_may_run_on(queue):
    queue.run("taskset", "--cpu-list", min(os.sched_getaffinity(0)), "jq-worker", "--until-idle")

    assert queue.column("select cpus from workers") == [1]


def test_tasks_run_together_only_as_far_as_the_memory_goes(queue):
    tasks = [queue.shell(until_exists("go"), "--memory", size) for size in ("600M", "600M")]
    too_large = queue.shell("true", "--memory", "2G")
    queue.worker("--cpus", 4, "--memory", "1G")
    queue.await_state(tasks[0], "running")
    assert queue.state(tasks[1]) == "ready"

    (queue.folder / "go").touch()
    queue.jq("wait", *tasks)
    assert queue.state(too_large) == "ready"


def test_a_task_whose_children_go_over_its_memory_ends_as_oom(queue):
    script = "import os, time; os.fork(); os.fork(); held = b'x' * (40 << 20); time.sleep(1000)"
    task = python(queue, script, "--memory", "100M", "--retries", 1, "--backoff", "0s")
    queue.work()

    assert queue.outcomes(task) == ["oom", "oom"]
    assert queue.state(task) == "failed"
    assert "100M" in queue.task(task)["error"]


def test_pages_shared_with_forked_loaders_count_once(queue):
    # The sleep is the work: it spans several of the keeper's samples.
    script = "import os, time; held = b'x' * (60 << 20); os.fork(); os.fork(); time.sleep(1.5)"
    task = python(queue, script, "--memory", "150M")
    queue.work()

    assert queue.outcomes(task) == ["succeeded"]


def test_a_task_needs_a_worker_with_all_its_labels(queue):
    task = queue.shell("true", "--label", "disk=ssd", "--label", "site=lab")
    queue.work("--label", "disk=ssd")
    queue.work("--label", "disk=hdd", "--label", "site=lab")
    assert queue.state(task) == "ready"

    queue.work("--label", "disk=ssd", "--label", "site=lab", "--label", "more=yes")
    assert queue.state(task) == "succeeded"


def test_a_worker_takes_only_the_tasks_of_its_pool(queue):
    night, default = queue.shell("true", "--pool", "night"), queue.shell("true")
    queue.work("--pool", "night")
    assert [queue.state(night), queue.state(default)] == ["succeeded", "ready"]

    again = queue.shell("true", "--pool", "night")
    queue.work()
    assert [queue.state(again), queue.state(default)] == ["ready", "succeeded"]


def test_a_volume_outlives_tasks_and_decides_where_they_run(queue):
    (queue.folder / "my data").mkdir()
    write = queue.shell('echo kept > "$JQ_VOLUME_IMAGE_NET/file"', "--volume", "image-net")
    read = queue.shell(
        'cat "$JQ_VOLUME_IMAGE_NET/file"', "--volume", "image-net", "--after", write, "--cwd", "/"
    )
    queue.work()
    assert queue.state(write) == "ready"

    queue.work("--volume", "image-net=my data")
    assert queue.log(read) == "kept\n"
    assert (queue.folder / "my data/file").exists()
