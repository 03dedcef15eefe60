"""jobq.Queue and jobq.Task, from a user's script."""

import os
import signal
import subprocess
import sys
import textwrap

from harness import DEADLINE, WITH_CLIENT, is_alive, until_exists, wait_until


def test_commands_are_futures_with_logs_metrics_and_files(queue):
    queue.python("""
        import concurrent.futures, datetime, pathlib, jobq, pytest

        queue = jobq.Queue()
        script = '''echo hello; echo 1 >w; jq report loss=0.5 --step 3 --checkpoint w
                    jq report --result score=7; touch "$JQ_OUTPUT/made"'''
        task = queue.enqueue(["sh", "-c", script], group="g", timeout=datetime.timedelta(minutes=1))
        assert isinstance(task, concurrent.futures.Future)
        assert task.result() == {"score": 7}
        assert (task.state, task.logs()) == ("succeeded", "hello\\n")
        assert [(p["name"], p["step"], p["value"]) for p in task.metrics()] == [("loss", 3, 0.5)]
        assert (task.checkpoint() / "w").read_text() == "1\\n"
        assert (task.output / "made").exists()
        row = {"id": task.id, "state": "succeeded", "score": 7, "loss": 0.5}
        assert queue.table(group="g") == [row]

        bad = queue.enqueue("echo broken >&2; exit 3", shell=True, after=task)
        never = queue.enqueue([pathlib.Path("/bin/true")], after=[bad])
        with pytest.raises(jobq.TaskFailedError, match="broken"):
            bad.result()
        assert "was skipped" in str(never.exception()) and never.checkpoint() is None

        grid = queue.enqueue(["echo", "{x}"], grid={"x": [1, 2]})
        concurrent.futures.wait(grid)
        assert [task.logs() for task in grid] == ["1\\n", "2\\n"]
    """)


def test_bad_requests_name_their_cause_and_add_nothing(queue):
    queue.python("""
        import jobq, pytest

        queue = jobq.Queue(linger=None)
        for request, message in [
            (lambda: queue.enqueue(["true"], gpu=1), "^unknown key 'gpu'; did you mean 'gpus'"),
            (lambda: queue.enqueue("echo a"), "array of words"),
            (lambda: queue.enqueue_many([{"command": ["true"]}, {"cpus": 0}]), "entry 2.*cpus"),
            (lambda: queue.task(5), "no task 5"),
            (lambda: queue.task(key="--x"), "no task has the key '--x'"),
            (lambda: jobq.Queue("host:queue.db").enqueue(["true"]), "write ssh://"),
        ]:
            with pytest.raises(jobq.Error, match=message):
                request()
        task = queue.enqueue(["true"])
        assert task.id == 1
        with pytest.raises(jobq.Error, match="another queue"):
            jobq.Queue("other.db").enqueue(["true"], after=task)
    """)
    assert queue.column("select id from workers") == []


def test_a_task_has_the_folder_variables_and_umask_of_its_moment(queue):
    (queue.folder / "sub").mkdir()
    printed = queue.python("""
        import os, jobq

        def look():
            task = jobq.Queue().enqueue('echo "${PWD##*/}" "$COLOUR" $(umask)', shell=True)
            task.result()
            print(task.logs(), end="")

        os.umask(0o22); look()
        os.chdir("sub"); look()
        os.environ["COLOUR"] = "red"; look()
        os.umask(0o77); look()
    """)
    assert printed.splitlines() == [
        f"{queue.folder.name}  0022",
        "sub  0022",
        "sub red 0022",
        "sub red 0077",
    ]


def test_cancelling_wakes_those_who_wait_whoever_does_it(queue):
    queue.python("""
        import concurrent.futures as futures, subprocess, time, jobq

        queue = jobq.Queue()
        running = queue.enqueue(["sleep", "600"])
        held = queue.enqueue(["true"], hold=True)
        while not running.running():
            time.sleep(0.01)
        assert running.cancel() and running.cancelled()
        subprocess.run(["jq", "cancel", str(held.id)], check=True)
        assert len(futures.wait([running, held]).done) == 2 and held.cancelled()

        done = queue.enqueue(["true"])
        done.result()
        assert not done.cancel() and queue.task(done.id).done()
    """)
    queue.await_state(1, "cancelled")


def test_callbacks_may_add_tasks_while_thousands_end(queue):
    queue.python("""
        import os, threading, jobq

        queue, added = jobq.Queue(linger=None), threading.Event()
        first, *_ = queue.enqueue(["true"], array="1-2000")
        first.add_done_callback(lambda _: (queue.enqueue(["true"], array="1-30000"), added.set()))
        os.system("jq cancel 1-2000")
        added.wait()
    """)


def test_submitters_that_start_together_share_one_worker_which_then_leaves(queue):
    script = f"import jobq; jobq.Queue(linger=1).enqueue({until_exists('go')!r}, shell=True)"
    submitters = [queue.start(sys.executable, "-c", script, env=WITH_CLIENT) for _ in range(4)]
    assert [submitter.wait() for submitter in submitters] == [0] * 4
    queue.await_state(1, "running")
    (queue.folder / "go").touch()

    wait_until(lambda: queue.column("select state from workers") == ["stopped"], "it has left")
    assert queue.column("select state from tasks") == ["succeeded"] * 4
    (pid,) = queue.column("select pid from workers")
    wait_until(lambda: not is_alive(pid), "its process is gone")


def test_no_worker_is_started_beside_another_or_for_another_pool_or_to_look(queue):
    queue.python("import jobq; jobq.Queue().enqueue(['true'], pool='lab')")
    task = queue.enqueue("true")
    queue.python(f"import jobq; assert jobq.Queue().task({task}).state == 'ready'")
    worker = queue.worker()
    queue.python("import jobq; jobq.Queue().enqueue(['true']).result()")
    assert queue.column("select pid from workers") == [worker.pid]


def test_whoever_waits_for_an_old_task_gets_a_worker(queue):
    task = queue.enqueue("true")
    queue.python(f"import jobq; jobq.Queue().task({task}).result()")
    assert queue.state(task) == "succeeded"


def test_a_wait_that_cannot_end_says_why_and_survives_its_watcher(queue):
    script = "import jobq; print(jobq.Queue().enqueue(['true'], label={'a': 'b'}).exception())"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    waiter = queue.start(sys.executable, "-c", script, env=WITH_CLIENT, **pipes)
    assert "task 1 cannot move" in waiter.stderr.readline()

    with open(f"/proc/{waiter.pid}/task/{waiter.pid}/children") as children:
        for pid in children.read().split():
            os.kill(int(pid), signal.SIGKILL)
    assert "trying again" in waiter.stderr.readline()
    queue.work("--label", "a=b")
    assert waiter.stdout.readline() == "None\n"


def test_threads_and_forked_children_get_their_own_tasks(queue):
    queue.python("""
        import multiprocessing.pool, jobq

        def echo(number):
            task = jobq.Queue().enqueue(["jq", "report", "--result", f"n={number}"])
            return task.result()["n"]

        assert echo(0) == 0
        for pool in multiprocessing.get_context("fork").Pool(2), multiprocessing.pool.ThreadPool(4):
            assert pool.map(echo, range(8)) == list(range(8))
        assert echo(9) == 9
    """)


def test_a_queue_that_is_removed_fails_its_futures_and_is_made_anew(queue):
    queue.python("""
        import concurrent.futures, os, shutil, jobq

        queue = jobq.Queue(linger=None)
        task = queue.enqueue(["true"], hold=True)
        other = queue.enqueue(["true"])
        os.system(f"jq cancel {other.id}")
        concurrent.futures.wait([other])  # So the watcher has the queue open.
        shutil.rmtree(os.path.dirname(queue.address))
        assert "removed or replaced" in str(task.exception())
        assert queue.enqueue(["true"], name="new").id == 1
    """)
    assert queue.column("select name from tasks") == ["new"]


def test_a_queue_on_another_host_takes_functions_and_survives_a_cut(queue, sshd):
    queue.worker()
    script = """
        import os, time, jobq, pytest

        @jobq.task
        def grow(data):
            while not os.path.exists("go"):
                time.sleep(0.01)
            return data * 3

        data = os.urandom(1 << 20)
        run = grow.submit(data)
        assert run.result() == data * 3
        assert jobq.Queue().task(run.id).result() == data * 3
        with pytest.raises(TypeError):
            grow.remote(None)
        assert jobq.Queue().enqueue(["echo", "far"]).exception() is None
    """
    env = {**WITH_CLIENT, **sshd.env, "JQ_QUEUE": sshd.url(queue.path)}
    submitter = queue.start(sys.executable, "-c", textwrap.dedent(script), env=env)
    wait_until(lambda: queue.column("select state from tasks") == ["running"], "it runs")
    wait_until(lambda: sshd.logins() == 2, "it is being watched")
    sshd.cut()
    wait_until(lambda: sshd.logins() == 3, "it is being watched again")
    (queue.folder / "go").touch()
    assert submitter.wait(DEADLINE) == 0
    wait_until(lambda: not sshd.processes(), "nothing is left on the queue's host")
