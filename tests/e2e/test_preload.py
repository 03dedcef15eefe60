"""A Python task with --preload does what it would do without."""

import json
import re
import sys
from pathlib import Path

import pytest
from harness import WITH_CLIENT, wait_until
from pool_harness import LAB, add_lab, run_pools
from test_warm import warm_processes, writable_memory

# Installed as `heavy`. A task was forked if another process has imported it.
HEAVY = """
import logging, multiprocessing, os, sys
PID = os.getpid()
SETTING = os.environ.get("SETTING")
os.environ["SET_BY_HEAVY"] = "yes"
log = logging.getLogger("heavy")
log.addHandler(logging.StreamHandler(sys.stdout))
held = []
def note_start():
    with open(os.environ["JQ_OUTPUT"] + "/forked", "a") as file:
        file.write(str(PID != os.getpid()))
"""
NOTE = "import heavy; heavy.note_start()\n"
PORTRAIT = """
import atexit, multiprocessing, os, resource, signal, subprocess, sys, threading, time
class Finalised:
    def __del__(self):
        print("finalised")
if __name__ == "__main__":
    print(sys.argv, getattr(sys, "orig_argv", 0), sys.path, sys.flags)
    print(sys.warnoptions, sys._xoptions)
    print(sys.executable, os.getcwd(), sys.modules["__main__"].__dict__ is globals())
    print(sorted(globals()), globals().get("__file__"), type(__loader__))
    print(__spec__ and __spec__.name)
    print(sorted(os.environ), os.environ["SET_BY_HEAVY"], os.umask(0), os.getpgrp() == os.getpid())
    shown = open("/proc/self/environ").read().split("\\0")
    print(len(shown), "JQ_MARKER=" + os.environ["JQ_MARKER"] in shown)
    print(subprocess.getoutput("echo $JQ_TASK") == os.environ["JQ_OUTPUT"].split("/")[-1])
    print([open("/proc/self/" + name).read() for name in ("cmdline", "limits")])
    print(sorted(os.listdir("/proc/self/fd")), os.listdir("/proc/self/task") == [str(os.getpid())])
    print([signal.getsignal(number) for number in range(1, 32)], signal.pthread_sigmask(0, []))
    print(repr(sys.stdin.read()), sys.stdout, sys.stdout.write_through)
    heavy.log.warning("through a handler")
    child = multiprocessing.get_context("spawn").Process(target=print, args=["spawned"])
    child.start()
    child.join()
    os.chdir(os.environ["JQ_OUTPUT"])
    kept = Finalised()
    heavy.held.append(open("held", "w"))
    heavy.held[0].write("held")
    atexit.register(print, "at exit")
    threading.Thread(target=lambda: (threading.main_thread().join(), print("joined"))).start()
    (lambda: 1 / 0)()
"""


@pytest.fixture(autouse=True)
def site(queue):
    """A folder of installed packages, as `pip install --target` makes it."""
    folder = queue.folder / "site"
    (folder / "heavy-1.dist-info").mkdir(parents=True)
    (folder / "__pycache__").mkdir()
    (folder / "heavy.py").write_text(HEAVY)
    queue.env["PYTHONPATH"] = f"{folder}:{queue.env.get('PYTHONPATH', '')}".rstrip(":")
    queue.env["JQ_PYTHON"] = sys.executable
    return folder


@pytest.fixture(autouse=True)
def worker(queue, site):
    return queue.worker("--cpus", 2)


def write(queue, name, text):
    path = queue.folder / name
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text(text)
    return path


def run(queue, *command, preload="heavy", options=(), **more):
    options = (*options, "--preload", preload) if preload else options
    task = queue.enqueue(*options, "--", *command, **more)
    queue.jq("wait", task, code=None)
    return task


def output(queue, task):
    return Path(queue.task(task)["output"])


def was_forked(queue, task):
    note = output(queue, task) / "forked"
    assert note.exists(), queue.log(task)
    return note.read_text().startswith("True")


def observed(queue, task):
    """stdout and stderr are two pipes, so their lines may mix in any way."""
    end = queue.sql("select exit_code, signal from attempts where task = ?", task)
    return end, sorted(queue.log(task).splitlines())


def compare(queue, *command, preload="heavy", **more):
    """Runs it cold, as the task that loads, and as a later one. Returns the last."""
    cold, first, later = (run(queue, *command, preload=it, **more) for it in ("", preload, preload))
    assert observed(queue, first) == observed(queue, cold)
    assert observed(queue, later) == observed(queue, cold)
    return later


@pytest.mark.parametrize(
    "command",
    [
        ["python", "-u", "-X", "utf8", "-Wignore", "code/../code/portrait.py"],
        ["{jq.python}", "-Bm", "portrait"],
        ["python3", "-O", "-c", NOTE + PORTRAIT],
        ["/usr/bin/python3", "portrait.py"],
        ["./portrait.py"],
    ],
    ids=["script", "module", "code", "another-python", "executable"],
)
def test_a_forked_task_cannot_be_told_from_a_cold_one(queue, command):
    for name in ("portrait.py", "code/portrait.py"):
        write(queue, name, "#!/usr/bin/env python3\n" + NOTE + PORTRAIT).chmod(0o755)

    task = compare(queue, *command, "two words", "-c", "é", umask=0o027)

    assert was_forked(queue, task)
    for fact in (
        "through a handler",
        "spawned",
        "joined",
        "at exit",
        "finalised",
        "ZeroDivisionError",
    ):
        assert fact in queue.log(task)
    assert (output(queue, task) / "held").read_text() == "held"


@pytest.mark.parametrize(
    "ending",
    [
        "raise SystemExit(7)",
        "raise SystemExit('enough')",
        "raise KeyboardInterrupt",
        "import ctypes; ctypes.CDLL(None).printf(b'held by C')",
        "this is not Python",
    ],
)
def test_it_ends_as_a_cold_one(queue, ending):
    write(queue, "end.py", NOTE + ending)

    compare(queue, "python", "end.py", env={"PYTHONUNBUFFERED": ""})


def test_seeds_threads_and_cuda_are_as_in_a_cold_start(queue, site):
    own = "import random, numpy; generators = [random.Random(), numpy.random.default_rng()]"
    (site / "own.py").write_text(own)
    script = """
import json, os, random, numpy, own, torch
facts = [torch.get_num_threads(), torch.cuda.is_initialized(), os.environ["CUDA_VISIBLE_DEVICES"]]
draws = [random.random(), numpy.random.rand(), torch.rand(1, dtype=torch.float64).item()]
draws += [generator.random() for generator in own.generators]
torch.manual_seed(1)
model = torch.nn.Linear(256, 256)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
model(torch.rand(256, 256)).square().mean().backward()
optimizer.step()
facts += [model.weight.sum().item(), (numpy.ones((300, 300)) @ numpy.ones((300, 300))).sum()]
facts.append(len(os.listdir("/proc/self/task")))
facts.append([int(batch) for batch in torch.utils.data.DataLoader(range(3), num_workers=1)])
print(json.dumps([facts, draws]))
"""
    write(queue, "project/step.py", NOTE + script)

    tasks = [
        run(
            queue,
            "python",
            "step.py",
            preload=preload,
            options=("--cpus", 2, "--upload", "project"),
        )
        for preload in ("", *["heavy,own,torch"] * 3)
    ]

    assert [was_forked(queue, task) for task in tasks] == [False, False, True, True]
    facts, draws = zip(*(json.loads(queue.log(task)) for task in tasks), strict=True)
    assert facts[0][1:3] == [False, ""]
    assert facts[1:] == (facts[0],) * 3
    assert [len(set(column)) for column in zip(*draws, strict=True)] == [4] * 5


def test_an_edit_or_an_upgrade_counts(queue, site):
    queue.env["PYTHONPATH"] += f":{queue.folder}/library"
    queue.env["PYTHONDONTWRITEBYTECODE"] = "1"
    write(queue, "main.py", NOTE + "import beside, mine; print(beside.X, mine.X, heavy.X)")
    logs, forked = [], []

    for own, installed in ((1, 1), (2, 1), (2, 3), (4, 3)):
        for name in ("beside.py", "library/mine.py"):
            write(queue, name, f"X = {own}")
        if (text := f"{HEAVY}X = {installed}") != (site / "heavy.py").read_text():
            (site / "heavy.py").write_text(text)
        task = run(queue, "python", "main.py", preload="mine,beside,heavy")
        logs.append(queue.log(task))
        forked.append(was_forked(queue, task))

    assert logs == ["1 1 1\n", "2 2 1\n", "2 2 3\n", "4 4 3\n"]
    assert forked == [False, True, False, True]


@pytest.mark.parametrize("name", ["heavy", "multiprocessing", "plugin"])
def test_own_code_is_found_where_a_cold_start_finds_it(queue, site, name):
    (site / "heavy.py").write_text(HEAVY + "try: import plugin\nexcept ImportError: pass")
    write(queue, "main.py", "import heavy")
    run(queue, "python", "main.py")
    write(queue, f"{name}.py", "print('mine')")

    assert queue.log(run(queue, "python", "main.py")) == "mine\n"


@pytest.mark.parametrize(
    "text",
    [
        "print('partly'); raise RuntimeError('broken')",
        "import mine",
        "import os; print(os.environ.get('JQ_PARAMS'))",
        "file = open(__file__); print(file.read(4))",
        "import threading; t = threading.Timer(99, int); t.daemon = True; t.start()",
        "import sys; print('loaded'); print('a warning', file=sys.stderr)",
        "import random; random.seed(1)",
    ],
    ids=["fails", "own-code", "reads-the-task", "open-file", "thread", "prints", "seeds"],
)
def test_a_package_that_forks_cannot_share_is_left_to_each_task(queue, site, text):
    queue.env["PYTHONPATH"] += f":{queue.folder}/library"
    write(queue, "library/mine.py", "import os; print('mine', 'JQ_TASK' in os.environ)")
    (site / "odd.py").write_text(text)
    script = """
import os, sys
if sys.argv[1:]:
    import odd
    print(len(os.listdir("/proc/self/task")), hasattr(odd, "file") and odd.file.buffer.raw.tell())
    hasattr(odd, "file") and odd.file.seek(0)
    print(__import__("random").random() == __import__("random").Random(1).random())
    import absent
"""
    write(queue, "main.py", NOTE + script)

    compare(queue, "python", "main.py", "use", preload="heavy,odd,absent")
    unused = run(queue, "python", "main.py", preload="heavy,odd,absent")

    assert (queue.state(unused), queue.log(unused)) == ("succeeded", "")
    assert was_forked(queue, unused) == ("JQ_PARAMS" not in text)


def test_what_a_script_changes_before_its_imports_counts(queue):
    write(queue, "settings.py", "import os; os.environ['SETTING'] = 'early'")
    write(queue, "threads.py", "import os; os.environ['OMP_NUM_THREADS'] = '3'")
    write(queue, "other/heavy.py", HEAVY + "SETTING = 'shadowed'")
    run(queue, "python", "-c", "")

    def outcome(before, after=""):
        task = run(queue, "python", "-c", f"{before}\n{NOTE}{after}\nprint(heavy.SETTING)")
        lines = queue.log(task).splitlines()
        return was_forked(queue, task), *(line for line in lines if not line.startswith("jobq:"))

    in_the_script = "import os; print('once'); os.environ['SETTING'] = 'early'"
    assert outcome(in_the_script) == (False, "once", "early")
    assert outcome("import settings") == (False, "early")
    assert outcome("import threads") == (False, "None")
    assert outcome("import sys; sys.path.insert(0, 'other')") == (False, "shadowed")
    assert outcome("", "import settings, threads, heavy") == (True, "None")


def test_each_task_imports_from_its_own_copy_of_an_upload(queue):
    queue.env["PYTHONPATH"] += f":{queue.folder}/project/library:relative"
    script = """
import multiprocessing.process, os, absolute, near
print(absolute.X, [os.path.relpath(it) for it in (absolute.__file__, near.__file__, __file__)])
print(multiprocessing.process.ORIGINAL_DIR == os.getcwd())
"""
    write(queue, "project/main.py", NOTE + script)
    write(queue, "project/relative/near.py", "")
    for value in range(2):
        write(queue, "project/library/absolute.py", f"X = {value}")
        task = run(
            queue, "python", "main.py", options=("--upload", "."), cwd=queue.folder / "project"
        )

        paths = ["library/absolute.py", "relative/near.py", "main.py"]
        assert queue.log(task) == f"{value} {paths}\nTrue\n"
    assert was_forked(queue, task)


def test_a_function_is_forked_unless_it_sets_a_variable_first(queue):
    script = """
import os, jobq
def plain():
    import heavy
    return heavy.PID != os.getpid()
def setting():
    print("once")
    os.environ["SETTING"] = "early"
    import heavy
    return heavy.SETTING
with jobq.Executor() as pool:
    tasks = [(task := pool.submit(it), task.result())[0] for it in (plain, plain, setting)]
print([task.result() for task in tasks], tasks[2].logs())
"""
    write(queue, "main.py", script)
    queue.env["PYTHONPATH"] += ":" + WITH_CLIENT["PYTHONPATH"].rstrip(":")

    assert queue.run("python", "main.py").stdout.strip() == "[False, True, 'early'] once"


def test_a_pools_host_forks_tasks(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nowhere")
    run_pools(queue)
    code = "import os, heavy; print(heavy.PID != os.getpid())"
    options = (*LAB, "--env", f"PYTHONPATH={queue.folder}/site")

    tasks = [run(queue, "/usr/bin/python3", "-c", code, options=options) for _ in range(2)]

    assert [queue.log(task) for task in tasks] == ["False\n", "True\n"]


def test_a_python_without_ctypes_starts_cold(queue, site):
    (site / "ctypes.py").write_text("raise ImportError")
    code = NOTE + "import os, sys; print(sys.argv, os.listdir('/proc/self/fd'), sorted(os.environ))"

    assert not was_forked(queue, compare(queue, "python", "-c", code, "word"))


def test_ranks_are_forked_with_their_own_variables(queue):
    code = NOTE + "import os; print(os.environ['RANK'], os.environ['TORCHELASTIC_RUN_ID'])"
    code += "\nprint(heavy.PID != os.getpid())"

    # A rank may get either of the two keepers.
    tasks = [run(queue, "python", "-c", code, options=("--ranks", 2)) for _ in range(3)]

    log = "".join(queue.jq("logs", tasks[-1], "--rank", rank).stdout for rank in (0, 1))
    assert sorted(re.findall(r"\d jobq-\d", log)) == [f"{rank} jobq-{tasks[-1]}" for rank in (0, 1)]
    assert log.count("True") == 2


def test_nothing_of_a_task_stays_in_the_warm_process(queue, worker):
    queue.env["SETTING"] = "for-all-to-see"
    for _ in range(2):
        options = ("--param", "key=secret-parameter")
        task = run(queue, "python", "-c", NOTE + "'secret-code'", "secret-word", options=options)
    wait_until(lambda: len(warm_processes(worker)) == 2, "the next fork is ready")

    assert was_forked(queue, task)
    memory = b"".join(map(writable_memory, warm_processes(worker)))
    assert b"for-all-to-see" in memory
    assert b"secret-" not in memory
    assert b"JQ_MARKER=" not in memory


def test_a_forked_task_shows_its_stack_and_is_stopped(queue):
    script = """
import os, time
def rest_here():
    print(os.getpid(), file=open("pid", "w"), flush=True)
    time.sleep(999)
rest_here()
"""
    write(queue, "main.py", NOTE + script)
    run(queue, "python", "-c", "")
    task = queue.enqueue("--preload", "heavy", "--", "python", "main.py")
    pid = int(queue.await_file("pid"))
    wait_until(lambda: queue.column("select 1 from attempts where pid = ?", pid), "it is known")

    assert was_forked(queue, task)
    assert "rest_here" in queue.jq("stack", task).stdout
    queue.jq("cancel", task)
    queue.await_state(task, "cancelled")
    assert was_forked(queue, run(queue, "python", "-c", NOTE))


def test_the_option_is_checked_and_is_not_handed_down(queue):
    for words, complaint in (
        (["heavy", "--", "sh", "run.sh"], "is for a Python command, and this one runs 'sh'"),
        (["heavy", "--shell", "--", "python x.py"], "is for a Python command"),
        (["scikit-learn", "--", "python", "x.py"], "'scikit-learn' cannot name a module"),
    ):
        assert complaint in queue.jq("enqueue", "--preload", *words, code=2).stderr
    script = """
import subprocess, sys, jobq
print("heavy" in sys.modules)
if sys.argv[1:] and not jobq.inputs():
    jobq.spawn([{"command": ["python", "main.py"]}])
    subprocess.run(["jq", "enqueue", "python", "main.py"], stdout=subprocess.DEVNULL)
"""
    write(queue, "main.py", script)
    entry = {"command": ["python", "main.py", "parent"], "preload": ["json", "heavy"]}

    queue.jq("wait", queue.enqueue("--from", "-", input=json.dumps(entry)))
    queue.jq("wait", 2, 3)

    assert [queue.log(task).split()[-1] for task in (1, 2, 3)] == ["True", "False", "False"]
