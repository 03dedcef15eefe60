"""`jq stack` and `jq flame`, on real Python and real native code."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import BIN, DEADLINE, wait_until
from probing import NATIVE, PYTHON, await_ready, finish, shares_in, trainer
from sshd import command_of, descendants_of
from terminal import on_terminal

LIBPYTHON = Path(sys.base_prefix, f"lib/libpython3.{sys.version_info.minor}.so")
MULTIPLY = "Model::multiply (probed_trainer)"


def started(queue, script, *wrapper, **options):
    """A task that is at work, and its worker."""
    task = queue.shell(script)
    worker = queue.start(*wrapper, "jq-worker", **options)
    await_ready(queue, task)
    return task, worker


def prober_of(worker):
    def find():
        return [pid for pid in descendants_of(worker.pid) if "jq-probe " in command_of(pid)]

    return wait_until(find, "jq-probe has started")[0]


def test_native_code_has_names_and_only_work_counts(queue):
    task, _ = started(queue, f"exec {trainer(queue, NATIVE)}")

    stack = queue.jq("stack", task)
    flame = queue.jq("flame", task, "--duration", "1s")

    assert stack.stdout.startswith(f"Task {task}, rank 0, on ")
    assert "      main (probed_trainer)\n" in stack.stdout
    assert "      wait_for_data (probed_trainer)\n" in stack.stdout
    shares = shares_in(flame.stdout)
    assert shares[MULTIPLY] > 50
    assert shares.get("wait_for_data (probed_trainer)", 0) < shares[MULTIPLY] / 2
    assert stack.stderr + flame.stderr == ""
    finish(queue, task)


def test_python_is_found_under_a_wrapper_and_in_its_forks(queue):
    task, _ = started(queue, f"{trainer(queue, PYTHON)}; exit $?")

    stack = queue.jq("stack", task).stdout
    shares = shares_in(queue.jq("flame", task, "-d", "1s").stdout)

    shell, parent, child = stack.split("\nProcess ")[1:]
    assert "sh -c" in shell
    assert re.search(r"\(libc\.so\.6\)\n(.*\n)* +wait_for_batch \(trainer\.py:17\)", parent)
    assert "decode_images (trainer.py:" in child
    assert shares["decode_images (trainer.py)"] > 80
    assert shares.get("wait_for_batch (trainer.py)", 0) < 10
    finish(queue, task)


def test_a_native_thread_of_python_is_in_the_graph(queue):
    # A thread that Python knows nothing of, as OpenMP's are, spins on a lock that is never freed.
    code = """if True:
        import ctypes, time
        libc, lock, thread = ctypes.CDLL(None), ctypes.c_int(), ctypes.c_ulong()
        libc.pthread_spin_init(ctypes.byref(lock), 0)
        libc.pthread_spin_lock(ctypes.byref(lock))
        libc.pthread_create(ctypes.byref(thread), None, libc.pthread_spin_lock, ctypes.byref(lock))
        print("ready")
        time.sleep(600)"""
    task, _ = started(queue, trainer(queue, [sys.executable, "-c", code]))

    shares = shares_in(queue.jq("flame", task, "-d", "1s").stdout)

    assert shares["pthread_spin_lock (libc.so.6)"] > 80


@pytest.mark.skipif(not LIBPYTHON.exists(), reason="needs Python as a shared library")
def test_a_native_program_that_embeds_python_keeps_its_own_frames(queue):
    task, _ = started(queue, trainer(queue, [*NATIVE, str(LIBPYTHON)]))

    assert shares_in(queue.jq("flame", task, "-d", "2s").stdout)[MULTIPLY] > 50
    assert "      main (probed_trainer)\n" in queue.jq("stack", task).stdout


def test_a_constructor_has_only_its_own_frame(queue):
    code = """if True:
        class Loader:
            def __init__(self, stays):
                if stays: print("ready")
                while stays: pass
        for count in range(1000): Loader(count == 999)"""
    task, _ = started(queue, trainer(queue, [sys.executable, "-c", code]))

    for words in ("stack",), ("flame", "--folded", "-d", "1s"):
        frames = re.findall(r"__init__ \(([^:)]*)", queue.jq(*words, task).stdout)
        assert frames == ["<string>"]


def test_a_recording_that_falls_behind_ends_in_time_and_recursion_is_counted(queue):
    code = """if True:
        import sys
        sys.setrecursionlimit(5000)
        def descend(depth):
            if depth: return descend(depth - 1)
            print("ready")
            while True: pass
        descend(3000)"""
    # It asks for far more samples than it can take, as it does of a task with hundreds of threads.
    hasty = queue.folder / "py-spy"
    hasty.write_text(
        f'#!/bin/sh\nexec {shutil.which("py-spy")} $(echo "$@" | sed "s/rate [0-9]*/&000/")'
    )
    hasty.chmod(0o755)
    task, _ = started(
        queue, trainer(queue, [sys.executable, "-c", code]), env={"JQ_PY_SPY": str(hasty)}
    )

    assert "descend (<string>:5), 3000 times\n" in queue.jq("stack", task).stdout
    assert shares_in(queue.jq("flame", task, "-d", "3s").stdout)["descend (<string>)"] > 50


def test_work_in_processes_too_brief_to_catch_is_owned_up_to(queue):
    task, _ = started(queue, "echo ready; while :; do env true; done")

    error = queue.jq("flame", task, "-d", "3s", code=None).stderr

    assert re.search(r"\d+% of the task's CPU time is missing, as it went to processes", error)


def test_an_orphan_belongs_to_its_task(queue):
    task, _ = started(queue, f"(setsid {trainer(queue, NATIVE)} &); exec sleep 600")
    assert "wait_for_data" in queue.jq("stack", task).stdout


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_sandbox_with_its_own_pids_and_files_is_seen_into(queue):
    sandbox = f"bwrap --unshare-pid --dev-bind / / --proc /proc --tmpfs /srv --ro-bind {NATIVE[0]}"
    both = f"{trainer(queue, ['/srv/inside'])} & {trainer(queue, PYTHON)}"
    task, _ = started(queue, f'{sandbox} /srv/inside sh -c "{both}"')
    wait_until(lambda: queue.log(task).count("ready") == 2, "both are at work")

    stack = queue.jq("stack", task).stdout
    shares = shares_in(queue.jq("flame", task, "-d", "1s").stdout)

    assert {"Model::multiply (inside)", "decode_images (trainer.py)"} <= shares.keys()
    assert shares.get("wait_for_batch (trainer.py)", 0) < 10
    assert "wait_for_data (inside)" in stack
    assert re.search(r"Thread \d+ .*\n(      .*\n)+ +wait_for_batch \(trainer\.py", stack)
    finish(queue, task)


def test_a_prober_that_is_killed_leaves_the_task_running(queue):
    task, worker = started(queue, f"{trainer(queue, NATIVE)} & {trainer(queue, PYTHON)}; wait")
    flame = queue.start("jq", "flame", task, "-d", "5m", stderr=subprocess.PIPE, text=True)
    prober = prober_of(worker)
    spies = wait_until(lambda: descendants_of(prober), "py-spy has started")
    # The worker goes on with its other work meanwhile.
    assert "wait_for_batch" in queue.jq("stack", task).stdout

    os.kill(prober, signal.SIGKILL)

    assert "ended by signal 9; the task runs on" in flame.communicate(timeout=DEADLINE)[1]
    assert flame.returncode == 1
    wait_until(lambda: not any(map(command_of, spies)), "py-spy has gone too")
    finish(queue, task)


def test_a_suspended_task_stays_suspended_and_can_go_on(queue):
    task, _ = started(queue, f"exec {trainer(queue, NATIVE)}")
    pid = wait_until(lambda: queue.column("select pid from attempts")[0], "the pid is known")
    os.kill(pid, signal.SIGSTOP)

    def is_suspended():
        return "T (stopped)" in Path(f"/proc/{pid}/status").read_text()

    wait_until(is_suspended, "it has stopped")
    assert "(probed_trainer): suspended\n" in queue.jq("stack", task).stdout
    assert "no thread was on a CPU" in queue.jq("flame", task, "-d", "1s", code=1).stderr

    wait_until(is_suspended, "it has stopped again")
    os.kill(pid, signal.SIGCONT)
    finish(queue, task)


def test_a_task_that_ends_cuts_the_recording_short(queue):
    task, worker = started(queue, trainer(queue, NATIVE))
    flame = queue.start("jq", "flame", task, "-d", "5m", stderr=subprocess.PIPE, text=True)
    prober_of(worker)

    finish(queue, task)

    assert "the task ended during the recording" in flame.communicate(timeout=DEADLINE)[1]


def test_without_py_spy_there_are_native_frames_and_advice(queue):
    task, _ = started(queue, trainer(queue, PYTHON), env={"JQ_PY_SPY": "/nowhere/py-spy"})

    for answer in queue.jq("stack", task), queue.jq("flame", task, "-d", "1s"):
        assert "Py_RunMain" in answer.stdout
        assert "py-spy is missing on the worker's host; run 'pip install py-spy'" in answer.stderr


def test_a_missing_jq_probe_is_named(queue):
    own = queue.folder / "bin"
    own.mkdir()
    for program in "jq-worker", "jq-keeper", "jobq":
        shutil.copy(BIN / program, own)
    task = queue.shell("echo ready; exec sleep 600")
    queue.start(own / "jq-worker")
    await_ready(queue, task)

    error = queue.jq("stack", task, code=1).stderr

    assert "jq-probe" in error
    assert "build or install jobq again on the worker's host" in error


def test_a_denied_attach_says_what_to_do(queue):
    undumpable = (
        "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); print('ready'); time.sleep(600)"
    )
    as_a_user = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    script = f"exec {trainer(queue, [sys.executable, '-c', undumpable])}"
    task, _ = started(queue, script, *as_a_user)

    for words in ("stack",), ("flame", "-d", "1s"):
        error = queue.jq(*words, task, code=1).stderr
        assert re.search(r"\(pid \d+\): the kernel denies attaching.*(SYS_PTRACE|sysctl)", error)


def test_a_debugger_that_is_attached_is_named(queue):
    code = """if True:
        import ctypes, os, time
        if child := os.fork():
            ptrace_seize = 0x4206
            print("ready", ctypes.CDLL(None).ptrace(ptrace_seize, child, None, None))
        time.sleep(600)"""
    task, _ = started(queue, trainer(queue, [sys.executable, "-c", code]))
    assert queue.log(task) == "ready 0\n"

    answer = queue.jq("stack", task)

    assert "<module> (<string>:6)" in answer.stdout
    assert re.search(r"cannot attach, because \S+ \(pid \d+\) traces it; detach", answer.stderr)


def test_names_in_a_task_stay_text(queue):
    (queue.folder / "odd.py").write_text(r"""if True:
        import ctypes, threading
        threading.current_thread().name = odd = "<b>&\x1b[2J\u202e"
        ctypes.CDLL(None).prctl(15, b"a) b;\x1b[2J\xff")
        exec(compile("print('ready')\nwhile True: pass", odd + ".py", "exec"))""")
    task, _ = started(queue, f"exec {sys.executable} odd.py '\x1b[2J'")

    stack = queue.jq("stack", task).stdout
    folded = queue.jq("flame", task, "-d", "1s", "--folded").stdout
    shares = shares_in(queue.jq("flame", task, "-d", "1s").stdout)

    odd = r"<b>&\x1b[2J\u202e"
    assert f"({odd}): running\n      <module> ({odd}.py:" in stack
    assert {r"a) b:\x1b[2J\xff", f"<module> ({odd}.py)"} <= shares.keys()
    assert not re.search("[\x1b\u202e]", stack + folded)


@pytest.mark.parametrize("env", [{}, {"JQ_PY_SPY": "/nowhere"}], ids=["py-spy", "native"])
def test_no_signal_is_lost_or_added_by_a_recording(queue, env):
    # Real-time signals queue up, and each writes a byte to the wake-up file.
    code = """if True:
        import os, signal, sys
        signal.set_wakeup_fd(os.open("heard", os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK))
        for number in signal.SIGRTMIN, signal.SIGCONT: signal.signal(number, lambda *_: None)
        print("ready", os.getpid())
        while not os.path.exists(sys.argv[1]): pass"""
    task, _ = started(queue, trainer(queue, [sys.executable, "-c", code]), env=env)
    pid = int(queue.log(task).split()[1])
    flame = queue.start("jq", "flame", task, "-d", "1s", "-o", "flame.svg")

    sent = 0
    while flame.poll() is None:
        os.kill(pid, signal.SIGRTMIN)
        sent += 1
        time.sleep(0.001)

    finish(queue, task)
    assert flame.returncode == 0
    assert (queue.folder / "heard").read_bytes() == bytes([signal.SIGRTMIN]) * sent


def test_a_task_that_signals_itself_all_the_time_hears_every_signal(queue):
    # So one is under way at nearly every sample, which a sender that needs a core seldom achieves.
    code = """if True:
        import os, signal, sys
        heard = []
        signal.signal(signal.SIGRTMIN, lambda *_: heard.append(1))
        print("ready")
        while not os.path.exists(sys.argv[1]):
            signal.raise_signal(signal.SIGRTMIN)
            heard.pop()"""
    task, _ = started(queue, f"exec {trainer(queue, [sys.executable, '-c', code])}")

    flame = queue.jq("flame", task, "-d", "2s", "--folded")
    stack = queue.jq("stack", task)

    finish(queue, task)
    assert "<module> (<string>)" in flame.stdout
    assert "<module> (<string>:" in stack.stdout


def test_what_cannot_be_probed_is_refused_with_the_reason(queue):
    task = queue.shell("echo ready; exec sleep 600")
    assert f"its state is ready; see 'jq why {task}'" in queue.jq("stack", task, code=1).stderr
    worker = queue.worker()
    await_ready(queue, task)

    for words, reason in [
        (("stack", 99), "no task 99"),
        (("stack", task, "--rank", 1), "has no rank 1; its highest is 0"),
        (("stack", task, "--local-rank", 2), "has no local rank 2"),
        (("stack", task, "--rank", 0, "--local-rank", 0), "--local-rank"),
        (("flame", task, "-d", "1h"), "from 1s to 5m"),
        (("flame", task, "-o", "no/such/folder.svg"), "cannot write 'no/such/folder.svg'"),
        (("flame", task, "-o", queue.path / "in-a-file.svg"), "name another file with --output"),
        (("flame", task, "-o", "x" * 300), "name another file with --output"),
    ]:
        assert reason in queue.jq(*words, code=2).stderr

    worker.kill()
    worker.wait()
    assert "has gone; see 'jq workers'" in queue.jq("stack", task, code=1).stderr


def test_the_graph_goes_to_a_file_on_the_callers_host(queue, sshd):
    task, _ = started(queue, trainer(queue, NATIVE))
    here = queue.folder / "here"
    here.mkdir()

    assert f"wrote flame-{task}.svg" in on_terminal(queue, "flame", task, "-d", "1s", width=80)
    remote = ["--queue", sshd.url(queue.path), "flame", task, "-d", "1s"]
    assert queue.jq(*remote, "-o", "far.svg", env=sshd.env, cwd=here).stdout == ""
    folded = queue.jq(*remote, "--folded", env=sshd.env).stdout

    assert MULTIPLY in shares_in((queue.folder / f"flame-{task}.svg").read_text())
    assert MULTIPLY in shares_in((here / "far.svg").read_text())
    assert re.search(r"^probed_trainer;.*;Model::multiply \(\w+\) \d+$", folded, re.MULTILINE)


def test_under_yama_each_python_names_its_worker_and_keeps_its_own_customisation(queue):
    # A stand-in for ctypes shows the calls, which only a kernel with Yama would take.
    (queue.folder / "ctypes.py").write_text(
        "c_ulong = int\nclass CDLL:\n  def __init__(self, _): self.prctl = print"
    )
    (queue.folder / "sitecustomize.py").write_text("mine = True")
    code = "import os, sitecustomize; print(sitecustomize.mine); os.fork() and os.wait()"
    path = f"{BIN.parent}/share/jobq/python/startup:{queue.folder}"

    done = queue.run(sys.executable, "-uc", code, env={"PYTHONPATH": path, "JQ_PTRACER": "77"})

    call = f"{0x59616D61} 77"
    assert (done.stdout.splitlines(), done.stderr) == ([call, "True", call], "")
