"""Functions as tasks, from a user's script, package or notebook."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest
from harness import WITH_CLIENT, wait_until

OLD_PYTHON = os.environ.get("JOBQ_OLD_PYTHON")
needs_old_python = pytest.mark.skipif(not OLD_PYTHON, reason="needs the environment of ./dev")


def test_a_newcomers_script_needs_no_set_up(queue):
    printed = queue.python("""
        import os, jobq

        @jobq.task(retries=2)
        def train(lr, tag="a", layers=None):
            "Trains."
            print("training in task", jobq.id())
            return {"loss": lr * 2, "tag": tag}

        @jobq.task
        def evaluate(runs, best):
            return [run["loss"] for run in runs], best["tag"]

        print(train(0.1), train.__doc__)
        print(train.remote(0.1, tag="007", layers=[1]))
        runs = [train.submit(lr) for lr in (1, 2)]
        print(evaluate.options(name="last").submit(runs, best=runs[0]).result())
        print(list(train.map([3, 4], "xy")))
    """)
    assert printed.splitlines() == [
        "training in task None",
        "{'loss': 0.2, 'tag': 'a'} Trains.",
        "training in task 1",
        "{'loss': 0.2, 'tag': '007'}",
        "([2, 4], 'a')",
        "[{'loss': 6, 'tag': 'x'}, {'loss': 8, 'tag': 'y'}]",
    ]
    first, last = queue.task(1), queue.task(4)
    assert (first["name"], first["retries"], last["name"]) == ("train", 2, "last")
    assert json.loads(first["params"]) == {"lr": 0.1, "tag": "007"}
    assert json.loads(first["result"]) == {"loss": 0.2, "tag": "007"}
    assert json.loads(last["result"]) == {"value": [[2, 4], "a"]}
    assert queue.column("select depends_on from dependencies where task = 4") == [2, 3]
    assert "a Python function # lr=0.1" in queue.jq("list").stdout


def test_arguments_and_values_come_back_as_they_went(queue):
    queue.python(r"""
        import dataclasses, enum, functools, jobq

        @dataclasses.dataclass
        class Point:
            x: int

        class Size(enum.IntEnum):
            BIG = 2

        deep = functools.reduce(lambda inner, _: [inner], range(100), [])
        cases = [1, 1.0, -0.0, 1e-7, True, None, 10**30, float("inf"), "1", "true", "", "é{x}",
                 "a\0", "\udc80", "{jq.output}", "x" * 2_000_000, b"x", (1,), {1: 2},
                 {"": {"a": ()}}, Point(1), Size.BIG, deep, bytes(9 << 20), 2,
                 [{"column" * 30: 1}] * 30_000]
        with jobq.Executor() as pool:
            for case, value in zip(cases, pool.map(lambda x: x, cases)):
                assert type(value) is type(case) and repr(value) == repr(case), repr(case)[:50]
            assert pool.submit(divmod, 7, 2).result() == (3, 1)
            assert pool.submit(lambda fn, self: fn + self, fn=1, self=2).result() == 3

            assert list(pool.map(abs, (pool.submit(int, x) for x in ["-1"]))) == [1]

            weights = [0]
            assert pool.submit(lambda given: given is weights, weights).result()
    """)


def test_a_value_leaves_the_scripts_own_class_as_it_is(queue):
    queue.python("""
        import jobq

        class Model:
            def rate(self):
                return RATE

        RATE = 1
        model = jobq.task(Model).remote()
        RATE = 2
        assert type(model) is Model and model.rate() == jobq.task(model.rate).remote() == 2
    """)


def test_an_exception_comes_back_with_its_traceback_and_never_a_stale_one(queue):
    queue.python("""
        import os, sys, threading, traceback, jobq, pytest

        class Diverged(Exception):
            pass

        class Awkward(Exception):
            def __init__(self, one, two):
                super().__init__(one + two)

        def fail(make):
            raise make()  # the very line

        def killed_the_second_time():
            if os.environ["JQ_ATTEMPT"] == "1":
                raise Diverged
            os.kill(os.getpid(), 9)

        pool = jobq.Executor()
        with pytest.raises(Diverged, match="nan") as caught:
            pool.submit(fail, lambda: Diverged("nan")).result()
        assert "# the very line" in "".join(traceback.format_exception(caught.value))

        error = pool.submit(fail, lambda: Awkward("a", "b")).exception()
        assert isinstance(error, jobq.TaskFailedError) and "Awkward: ab" in str(error)
        assert "cannot pickle" in str(pool.submit(threading.Lock).exception())
        assert "3" in str(pool.submit(sys.exit, 3).exception())
        assert pool.submit(sys.exit, 0).result() is None
        error = jobq.Executor(retries=1, backoff=0).submit(killed_the_second_time).exception()
        assert isinstance(error, jobq.TaskFailedError) and "signal 9" in str(error), error
    """)
    assert "Diverged: nan" in queue.task(1)["error"]


def test_each_rank_has_a_value_and_the_first_failure_is_the_exception(queue):
    queue.worker("--cpus", "3")
    queue.python("""
        import time, jobq

        @jobq.task(ranks=3)
        def work(failing):
            if failing:
                time.sleep(0 if jobq.rank() == 2 else 600)
                raise KeyError(jobq.rank())
            return jobq.rank() * 10

        run = work.submit(False)
        assert (run.result(), run.results()) == (0, [0, 10, 20])
        assert work.submit(True).exception().args == (2,)
    """)
    assert json.loads(queue.task(1)["result"]) == {"value": 0}


def test_futures_work_with_wait_as_completed_and_asyncio(queue):
    queue.worker("--cpus", "2")
    queue.python("""
        import asyncio, concurrent.futures as futures, os, time, jobq, pytest

        def until_go():
            while not os.path.exists("go"):
                time.sleep(0.01)
            return "slow"

        async def double(x):
            return 2 * x

        class Unloadable:
            def __reduce__(self):
                return int, ("unloadable",)

        async def wrapped(function):
            return await asyncio.wrap_future(pool.submit(function))

        async def main():
            run = asyncio.get_running_loop().run_in_executor
            doubled = asyncio.wrap_future(pool.submit(double, 2))
            return await asyncio.gather(run(pool, abs, -1), doubled)

        pool = jobq.Executor()
        slow, bad = pool.submit(until_go), pool.submit(int, "x")
        assert futures.wait([slow, bad], return_when=futures.FIRST_EXCEPTION).done == {bad}
        assert next(futures.as_completed([slow, bad])) is bad
        assert asyncio.run(main()) == [1, 4]
        with pytest.raises(ValueError, match="unloadable"):
            asyncio.run(asyncio.wait_for(wrapped(Unloadable), 60))
        with pytest.raises(futures.TimeoutError):
            slow.result(timeout=0)

        waiting = pool.submit(print, slow)
        pool.shutdown(wait=False, cancel_futures=True)
        open("go", "w").close()
        pool.shutdown()
        assert waiting.cancelled() and slow.result(timeout=0) == "slow"
        with pytest.raises(RuntimeError, match="after shutdown"):
            pool.submit(print)
    """)


def test_a_later_process_gets_the_values_of_a_killed_submitter(queue):
    script = """
        import os, jobq

        class Model:
            weight = 3

        @jobq.task(key="fit-{n}", hold=True)
        def fit(n):
            return Model()

        fit.submit(1), fit.submit(2)
        os.kill(os.getpid(), 9)
    """
    queue.python(script, code=-signal.SIGKILL)
    queue.python(script, code=-signal.SIGKILL)
    queue.jq("release", "1-2")
    printed = queue.python("""
        import jobq
        queue = jobq.Queue()
        print(queue.task(1).result().weight, queue.task(key="fit-2").result().weight)
    """)
    assert (printed, queue.column("select id from tasks")) == ("3 3\n", [1, 2])


def test_calls_that_would_share_a_key_are_refused(queue):
    queue.python("""
        import jobq, pytest

        with pytest.raises(jobq.Error, match="two calls have the key"):
            jobq.Executor(key="same").map(lambda x: x, [1, 2])
        with pytest.raises(jobq.Error, match="names 'x'"):
            jobq.Executor(key="run-{x}").submit(lambda x: x, [1])
        with pytest.raises(TypeError, match="use map"):
            jobq.Executor(grid={"x": [1]}).submit(print)
    """)
    assert not queue.path.exists()


def test_ctrl_c_in_remote_cancels(queue):
    script = "import time, jobq; jobq.task(lambda: (print('on'), time.sleep(600))).remote()"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    submitter = queue.start(sys.executable, "-c", script, env=WITH_CLIENT, **options)
    assert submitter.stdout.readline() == "on\n"
    submitter.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in submitter.communicate()[1]
    queue.await_state(1, "cancelled")


def test_ctrl_c_cancels_a_task_that_has_only_just_been_added(queue):
    queue.python("""
        import signal, sys, jobq, pytest

        def interrupt(frame, event, _):
            if event == "return" and frame.f_code.co_name == "enqueue":
                signal.raise_signal(signal.SIGINT)

        sys.setprofile(interrupt)
        with pytest.raises(KeyboardInterrupt):
            jobq.task(print, hold=True).remote()
    """)
    assert queue.state(1) == "cancelled"


def test_a_function_that_returns_at_a_stop_runs_again(queue):
    worker = queue.worker()
    queue.python("""
        import pathlib, time, jobq

        @jobq.task
        def train():
            if jobq.last_checkpoint():
                return "whole"
            jobq.catch_stop()
            jobq.checkpoint_values({})
            pathlib.Path("started").write_text("\\n")
            while not jobq.stop_requested():
                time.sleep(0.01)
            return "half"

        train.submit()
    """)
    queue.await_file("started")
    worker.terminate()
    worker.wait()
    assert queue.python("import jobq; print(jobq.Queue().task(1).result())") == "whole\n"


def test_an_edited_parameter_reaches_the_function(queue):
    queue.python("import jobq; assert jobq.task(lambda lr: 1 / lr).submit(0).exception()")
    queue.jq("edit", 1, "--param", "lr=0.5")
    queue.jq("retry", 1)
    assert queue.python("import jobq; print(jobq.Queue().task(1).result())") == "2.0\n"


def test_a_value_that_a_rented_machine_has_since_replaced_is_not_trusted(queue):
    queue.python("""
        import concurrent.futures, os, sqlite3, types, jobq, pytest

        task = jobq.task(lambda: types.SimpleNamespace()).submit()
        concurrent.futures.wait([task])
        assert os.system("jq retry 1 && jq wait 1") == 0
        with sqlite3.connect(jobq.Queue().address) as db:
            db.execute("update jq_task set was_rented = 1")
        with pytest.raises(jobq.UnsafeValueError):
            task.result()
    """)


def test_a_packages_function_is_imported_afresh_by_each_task(queue):
    package = queue.folder / "code/lab"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "steps.py").write_text(
        "import jobq, numpy\nANSWER = 1\n@jobq.task\ndef answer():\n    return ANSWER\n"
    )
    queue.python(
        """
        import pathlib, pickle
        from lab import steps
        import jobq

        class Own:
            pass

        assert steps.answer.remote() == 1
        file = pathlib.Path(steps.__file__)
        file.write_text(file.read_text().replace("= 1", "= 22"))
        assert steps.answer.options(priority=1).remote() == 22
        assert jobq.task(lambda: len(pickle.dumps(Own()))).remote() > 0
        """,
        name="code/main.py",
    )


def test_a_module_that_submits_as_it_is_imported_starts_no_endless_chain(queue):
    (queue.folder / "eager.py").write_text(
        "import jobq\n@jobq.task\ndef train(): pass\nrun = train.submit()\n"
    )
    assert "as it is imported" in queue.python("import eager; print(eager.run.exception())")
    assert queue.column("select id from tasks") == [1]


def test_a_task_stands_in_for_the_script_that_submitted_it(queue):
    (queue.folder / "settings.py").write_text(
        "import argparse\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--lr', default='default')\nLR = parser.parse_args().lr\n"
    )
    script = """
        import concurrent.futures as futures, multiprocessing, jobq

        class Samples:
            def first(self):
                from settings import LR
                return LR

        def read(samples):
            return samples.first()

        @jobq.task
        def train(samples):
            with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                return read(samples), pool.submit(read, samples).result()

        print(train.submit(Samples()).result())
    """
    assert queue.python(script, "--lr", "given") == "('given', 'given')\n"


def test_a_notebooks_function_shows_its_lines_in_a_traceback(queue):
    cells = ["import jobq", "@jobq.task\ndef f(x):\n    print('hi')\n    return 1 / x  # in a cell"]
    printed = queue.python(
        f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells!r} + ["print(f.remote(4))", "print(f.submit(0).exception().__cause__)"]:
            shell.run_cell(cell, store_history=False).raise_error()
    """,
        env={"IPYTHONDIR": str(queue.folder / "ipython")},
    )
    assert printed.startswith("hi\n0.25\n")
    assert "# in a cell" in printed


@needs_old_python
def test_another_python_version_is_named(queue):
    printed = queue.python(f"""
        import jobq
        print(jobq.Executor(env=["JQ_PYTHON={OLD_PYTHON}"]).submit(lambda: 1).exception())
    """)
    assert f"submitted from cpython 3.13, but {OLD_PYTHON} on" in printed
    assert "is cpython 3.8; give the project a uv.lock, put the right python3" in printed


def test_a_call_is_stored_once_and_goes_with_its_last_task(queue):
    queue.python("""
        import jobq
        square = jobq.task(lambda x: x * x)
        assert [square.remote(2), *square.map([3, 4])] == [4, 9, 16]
    """)
    (uploads,) = queue.folder.glob("state/queue.db.storage/*/uploads")
    queue.jq("prune", "1-2")
    assert len(list(uploads.iterdir())) == 1
    queue.jq("prune", "3")
    wait_until(lambda: not list(uploads.iterdir()), "the call is gone")


@needs_old_python
def test_the_oldest_python_needs_only_its_standard_library(queue):
    script = textwrap.dedent("""
        import sys, jobq, importlib.util
        assert not [name for name in sys.modules if name.startswith("jobq_client")]
        assert not importlib.util.find_spec("cloudpickle")
        double = jobq.task(lambda x: 2 * x)
        assert double.remote(double.submit([1])) == [1, 1, 1, 1]
        assert isinstance(double.submit(None).exception(), TypeError)
    """)
    only_ours = {"PYTHONPATH": WITH_CLIENT["PYTHONPATH"].split(":")[0]}
    queue.run(OLD_PYTHON, "-c", script, env=only_ours)
