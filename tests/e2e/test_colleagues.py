"""Users with queues of their own take turns on one host's GPUs."""

import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BIN, Queue, wait_until
from stand_in_gpus import A100, RTX, driver_says
from terminal import FullScreen

WORKER = ("--devices", "0,1", "--cpus", 8)
ADA, BOB = 1, 65534  # Accounts that every Linux has.


class User(Queue):
    """Runs all commands under another uid."""

    def __init__(self, host, name, uid):
        (host.folder / name).mkdir(mode=0o700)
        super().__init__(host.folder / name)
        os.chown(self.folder, uid, uid)
        self.host = host
        self.name = name
        self.account = pwd.getpwuid(uid).pw_name
        self.launcher = ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups")
        self.env |= {
            "HOME": str(self.folder),
            "JQ_LOCK_DIR": str(host.folder / "locks"),
            "LD_LIBRARY_PATH": host.programs,
            "PATH": f"{host.programs}:{os.environ['PATH']}",
        }
        self.jq("init")

    def run(self, *command, **options):
        return super().run(*self.launcher, *command, **options)

    def start(self, *command, **options):
        return super().start(*self.launcher, *command, **options)

    def add(self, count, *options):
        """Tasks that run until `Host.finish` names them, as ada-1, ada-2 and so on."""
        name = f"{self.name}-$JQ_TASK"
        script = (
            f"cd {self.host.folder}; echo {name} >>order; until [ -e {name} ]; do sleep .05; done"
        )
        self.jq("enqueue", "--array", f"1-{count}", *options, "--", "sh", "-c", script)

    def await_why(self, task, words):
        wait_until(lambda: words in self.jq("why", task).stdout, f"jq why says '{words}'")


class Host:
    def __init__(self, folder, programs):
        self.folder = folder
        self.programs = programs
        self.users = []
        folder.chmod(0o1777)
        (folder / "order").touch()
        (folder / "order").chmod(0o666)

    def user(self, name, uid):
        self.users.append(User(self, name, uid))
        return self.users[-1]

    def finish(self, *tasks):
        for task in tasks:
            (self.folder / task).touch()

    def started(self, count):
        """The tasks in the order of their starts, once there are that many."""
        order = self.folder / "order"
        wait_until(lambda: len(order.read_text().split()) >= count, f"{count} tasks have started")
        return order.read_text().split()


@pytest.fixture(scope="module")
def programs():
    """The build and its libraries may be in a folder that other users cannot enter."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as other users")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        for program in ("jq", "jq-worker", "jq-keeper"):
            shutil.copy(BIN / program, folder)
            needed = subprocess.check_output(["ldd", BIN / program], text=True)
            for library in re.findall(r"=> (/\S+)", needed):
                if not library.startswith(("/lib", "/usr/lib")):
                    shutil.copy(library, folder)
        yield folder


@pytest.fixture
def host(programs):
    host = Host(Path(tempfile.mkdtemp()), programs)
    yield host
    for user in host.users:
        user.close()
    shutil.rmtree(host.folder, ignore_errors=True)


@pytest.fixture
def ada(host):
    """Has both devices, and a sweep that waits."""
    ada = host.user("ada", ADA)
    ada.add(20, "--gpus", 1, "--name", "secret")
    ada.worker(*WORKER)
    host.started(2)
    return ada


def wait_in_line(user, *options):
    """Starts a worker, and returns once it has published that it waits."""
    worker = user.worker(*(options or WORKER))

    def wants_a_device():
        files = Path(user.env["JQ_LOCK_DIR"]).glob("*.standing")
        held = {Path(os.path.realpath(fd)) for fd in Path(f"/proc/{worker.pid}/fd").iterdir()}
        return any(any(file.read_text().split("\n")[2:3]) for file in files if file in held)

    wait_until(wants_a_device, "the worker waits for a device")
    return worker


@pytest.mark.parametrize("uid", [BOB, ADA], ids=["another user", "another queue"])
def test_a_freed_device_goes_to_whoever_has_used_less_and_then_back(host, ada, uid):
    bob = host.user("bob", uid)
    bob.add(1, "--gpus", 1)
    wait_in_line(bob)

    host.finish("ada-1")
    assert host.started(3)[2:] == ["bob-1"]
    host.finish("bob-1")
    assert host.started(4)[3:] == ["ada-3"]


def test_a_second_queue_does_not_get_a_heavy_user_ahead(host, ada):
    again, bob = host.user("again", ADA), host.user("bob", BOB)
    for user in (again, bob):
        user.add(1, "--gpus", 1)
        wait_in_line(user)

    host.finish("ada-1", "bob-1")
    assert host.started(4)[2:] == ["bob-1", "again-1"]


@pytest.mark.usefixtures("network")
@pytest.mark.parametrize("size", [("--gpus", 2), ("--gpus", 1, "--ranks", 2)])
def test_a_large_task_is_passed_neither_by_a_colleagues_small_ones_nor_by_its_own(host, ada, size):
    bob = host.user("bob", BOB)
    bob.add(1, *size)
    bob.add(5, "--gpus", 1)
    wait_in_line(bob)

    host.finish("ada-1")
    ada.await_why(3, f"kept for {bob.account}")
    bob.await_why(1, "is kept for your next task")
    host.finish("ada-2")
    assert host.started(3)[2] == "bob-1"


@pytest.mark.parametrize("gpus", [1, 2])
def test_an_urgent_task_gets_what_it_frees_and_the_colleague_is_next(host, gpus):
    ada, bob = host.user("ada", ADA), host.user("bob", BOB)
    for task in (1, 2):
        saves = f"until [ -e {host.folder}/saved-{task} ]; do sleep .05; done; exit"
        script = f"trap '{saves}' TERM; echo ada-{task} >>{host.folder}/order; sleep 600 & wait"
        ada.shell(script, "--gpus", 1, "--preemptible", "--priority", task)
    ada.worker(*WORKER)
    host.started(2)
    bob.add(1, "--gpus", 1)
    wait_in_line(bob)
    wait_until(lambda: f"kept for {bob.account}" in ada.jq("workers").stdout, "it is Bob's turn")

    ada.add(1, "--gpus", gpus, "--priority", 3, "--preempt")
    for victim in range(1, gpus + 1):
        ada.await_why(3, "it starts once task")
        host.finish(f"saved-{victim}")
        ada.await_state(victim, "ready")
    assert host.started(3)[2:] == ["ada-3"]
    host.finish("ada-3")
    assert "bob-1" in host.started(3 + gpus)
    host.finish("saved-2")


def test_two_large_tasks_do_not_wait_for_each_other(host):
    users = [host.user("ada", ADA), host.user("bob", BOB)]
    for count, user in enumerate(users, 1):
        user.add(1, "--gpus", 1)
        user.worker(*WORKER)
        host.started(count)
    for user in users:
        user.add(3, "--gpus", 2)

    host.finish(*(f"{user.name}-{task}" for user in users for task in range(1, 5)))
    for user in users:
        user.jq("wait", "--all")


def test_shares_that_overlap_do_not_keep_a_device_for_ever(host):
    ada, bob = host.user("ada", ADA), host.user("bob", BOB)
    ada.add(20, "--gpus", 0.5)
    ada.worker("--devices", 0, "--cpus", 8)
    host.started(2)
    bob.add(1, "--gpus", 1)
    wait_in_line(bob, "--devices", 0)

    host.finish("ada-1")
    ada.await_state(1, "succeeded")
    host.finish("ada-2")
    assert host.started(3)[2:] == ["bob-1"]


@pytest.mark.parametrize("fate", ["frozen", "killed", "cancelled"])
def test_a_task_that_waits_no_longer_blocks_nobody(host, ada, fate):
    bob = host.user("bob", BOB)
    bob.add(1, "--gpus", 2)
    worker = wait_in_line(bob)
    host.finish("ada-1")
    ada.await_why(3, "kept for")

    if fate == "cancelled":
        bob.jq("cancel", 1)
    else:
        worker.send_signal(signal.SIGSTOP if fate == "frozen" else signal.SIGKILL)
    assert host.started(3)[2:] == ["ada-3"]


def test_a_colleague_learns_who_holds_a_device_and_no_more(host, ada):
    bob = host.user("bob", BOB)
    bob.add(1, "--gpus", 1)
    wait_in_line(bob)

    bob.await_why(1, f"does not have 1 GPU free; GPU 0, 1 are held by {ada.account};")
    assert f"GPU 1 held by {ada.account}" in bob.jq("workers").stdout
    bob.env["PATH"] = f"{BIN}:{os.environ['PATH']}"
    bob.launcher = ()
    with FullScreen(bob, "jq", "top", width=160) as top:
        top.await_screen(rf" 0 +held by {ada.account}", rf" 1 +held by {ada.account}")
    published = "".join(file.read_text() for file in (host.folder / "locks").iterdir())
    assert set(published) <= set("0123456789.e- ,\n")


def test_a_device_that_does_not_suit_the_waiting_task_is_not_kept_for_it(queue):
    driver_says(queue, RTX, A100)
    queue.shell("sleep 600", "--gpus", 1, "--gpu-type", "A100")
    queue.worker("--cpus", 8)
    queue.await_state(1, "running")
    other = Queue(queue.folder)
    other.path = queue.folder / "other" / "queue.db"
    other.env = {**queue.env, "JQ_QUEUE": str(other.path)}
    try:
        other.shell("true", "--gpus", 1, "--gpu-type", "A100")
        wait_in_line(other, "--cpus", 8)
        queue.await_state(queue.shell("true", "--gpus", 1), "succeeded")
    finally:
        other.close()
