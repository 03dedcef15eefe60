"""`jq service`, and the worker under a real systemd."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BIN, is_alive, until_exists, wait_until
from user_systemd import UserSystemd


@pytest.fixture
def systemd(queue):
    systemd = UserSystemd(queue)
    try:
        systemd.await_ready()
        yield systemd
    finally:
        systemd.close()


def test_install_returns_once_the_worker_is_ready(queue, systemd):
    installed = queue.jq("service", "install", "--", "--cpus", 3)

    assert queue.sql("select state, cpus, pid from workers") == [
        {"state": "live", "cpus": 3, "pid": int(systemd.show("MainPID"))}
    ]
    assert systemd.show("UnitFileState") == "enabled"
    assert "journalctl --user-unit jq-worker.service" in installed.stderr
    task = queue.shell('echo "${NOTIFY_SOCKET-unset}"')
    queue.jq("wait", task)
    assert queue.log(task) == "unset\n"


def test_install_keeps_a_logout_and_a_reboot_from_harming_tasks_or_says_how(queue, systemd):
    lingers = Path("/var/lib/systemd/linger/root").exists()

    plain = queue.jq("service", "install").stderr
    hostile = {"REFUSE_LINGER": "1", "USER_MANAGER_TIMEOUT": "5s"}
    warned = queue.jq("service", "install", env=hostile).stderr

    assert "warning" not in plain
    assert "gives your tasks only 5s to save" in warned
    if not lingers:
        assert "enable-linger root\n" in (queue.folder / "loginctl-calls").read_text()
        assert "run 'sudo loginctl enable-linger root'" in warned
    assert systemd.show("LimitMEMLOCK") == "infinity"


def test_a_drained_worker_leaves_only_when_its_last_end_is_told(queue, systemd):
    queue.jq("notify", "add", "--", "sh", "-c", f"{until_exists('left')}; sleep 0.5; touch told")
    queue.jq("service", "install")
    queue.await_state(queue.shell(until_exists("go")), "running")

    queue.jq("drain")
    (queue.folder / "go").touch()
    wait_until(lambda: queue.column("select state from workers") == ["stopped"], "it has left")
    (queue.folder / "left").touch()

    wait_until(lambda: systemd.show("ActiveState") == "inactive", "the unit has stopped")
    assert (queue.folder / "told").exists()


def test_awkward_paths_and_options_arrive_unchanged(queue, systemd):
    folder = queue.folder / "100% $HOME 'a' \"b\" \\n é "
    (folder / "data").mkdir(parents=True)
    queue.path = folder / "queue.db"
    queue.env |= {"JQ_QUEUE": str(queue.path), "JQ_LOCK_DIR": str(folder / "locks")}
    options = ["--label", "a=%h ${HOME} $$ ; \\", "--volume", "data=data", "--devices", "0"]
    queue.jq("service", "install", "--", *options, cwd=folder)

    worker = Path("/proc") / systemd.show("MainPID")
    assert (worker / "cmdline").read_text().split("\0")[1:-1] == [
        *("--queue", str(queue.path)),
        *options,
    ]
    assert (worker / "cwd").readlink() == folder
    assert f"JQ_LOCK_DIR={folder}/locks" in (worker / "environ").read_text().split("\0")


def test_stopping_lets_a_task_checkpoint_and_uses_no_retry(queue, systemd):
    # The task takes longer to save than systemd would wait, had the worker not asked for more.
    systemd.amend("TimeoutStopSec=1")
    queue.jq("service", "install")
    task = queue.shell("""
        if [ -n "$JQ_CHECKPOINT" ]; then exec cat "$JQ_CHECKPOINT/model"; fi
        trap 'sleep 1.5; echo saved > model; jq report --checkpoint model; exit 0' TERM
        echo > started
        while :; do sleep 0.05; done""")
    queue.await_file("started")

    systemd.control("stop", "jq-worker")
    assert systemd.show("Result") == "success"
    assert (queue.state(task), queue.outcomes(task)) == ("ready", ["stopped"])

    systemd.control("start", "jq-worker")
    queue.jq("wait", task)
    assert queue.log(task) == "saved\n"


def test_the_watchdog_spares_a_live_worker_and_replaces_a_frozen_one(queue, systemd):
    systemd.amend("WatchdogSec=3\nRestartSec=0\nLimitCORE=0")
    queue.jq("service", "install")
    frozen = int(systemd.show("MainPID"))
    started = int(systemd.show("ActiveEnterTimestampMonotonic"))
    wait_until(
        lambda: int(systemd.show("WatchdogTimestampMonotonic")) > started + 2_000_000,
        "the idle worker has fed the watchdog twice",
    )
    assert systemd.show("NRestarts") == "0"

    task = queue.shell('[ "$JQ_ATTEMPT" = 2 ] || { echo $$ > pid; exec sleep 1000; }')
    task_pid = int(queue.await_file("pid"))
    os.kill(frozen, signal.SIGSTOP)
    queue.jq("wait", task)
    assert systemd.show("NRestarts") == "1"
    assert not is_alive(frozen)
    assert not is_alive(task_pid)


def test_a_drained_worker_is_not_restarted(queue, systemd):
    queue.jq("service", "install")
    queue.jq("drain")

    wait_until(lambda: systemd.show("ActiveState") == "inactive", "the unit has ended")
    assert (systemd.show("Result"), systemd.show("NRestarts")) == ("success", "0")


def test_a_configuration_error_is_not_retried(queue, systemd):
    systemd.amend(f"ExecStart=\nExecStart={BIN}/jq-worker --cpus many")
    failed = queue.jq("service", "install", code=1)

    assert "journalctl" in failed.stderr
    assert (systemd.show("ActiveState"), systemd.show("ExecMainStatus")) == ("failed", "2")


def test_installing_again_restarts_only_for_a_change_and_uninstall_stops(queue, systemd):
    def install(*options):
        queue.jq("service", "install", "--name", "night", "--", *options)
        return int(systemd.show("MainPID", "night"))

    first = install("--cpus", 1)
    assert install("--cpus", 1) == first
    second = install("--cpus", 2)
    assert queue.column("select state || cpus from workers order by id") == ["stopped1", "live2"]

    queue.jq("service", "uninstall", "--name", "night")
    assert not is_alive(second)
    assert list(systemd.units.rglob("night*")) == []
    assert "nothing to remove" in queue.jq("service", "uninstall", "--name", "night").stderr


def test_a_worker_dials_in_from_its_unit_and_outlasts_a_cut(queue, systemd, make_sshd):
    head = make_sshd("head", banner="Welcome!\n")
    # The unit starts elsewhere, and has none of this shell's variables.
    far = {"JQ_QUEUE": head.url(queue.path), "JQ_SSH_CONFIG": "head/ssh_config"}
    installed = queue.jq("service", "install", env=far)
    assert "warning" not in installed.stderr
    assert queue.sql("select state, pid from workers") == [
        {"state": "live", "pid": int(systemd.show("MainPID"))}
    ]

    task = queue.shell(f"echo > {queue.folder}/started; {until_exists(queue.folder / 'go')}")
    queue.await_file("started")
    head.cut()
    (queue.folder / "go").touch()
    queue.jq("wait", task)
    assert (queue.outcomes(task), systemd.show("NRestarts")) == (["succeeded"], "0")

    queue.jq("service", "uninstall", env=far)
    assert queue.column("select state from workers") == ["stopped"]
    wait_until(lambda: not head.processes(), "nothing is left on the queue's host")


def test_a_unit_keeps_trying_until_the_queues_host_lets_it_in(queue, systemd, make_sshd):
    systemd.amend("RestartSec=1s\nStartLimitInterval=0")
    head = make_sshd("head")
    keys = head.authorized_keys.read_text()
    head.authorized_keys.write_text("")
    failed = queue.jq("service", "install", "--queue", head.url(queue.path), env=head.env, code=1)
    assert "did not accept" in failed.stderr

    head.authorized_keys.write_text(keys)
    queue.jq("wait", queue.enqueue("true"))


@pytest.fixture
def local_pool(queue, systemd):
    queue.jq("pool", "add", "here", "--provider", "local")
    yield
    (queue.folder / "go").touch()
    queue.jq("pool", "rm", "here")


def test_pools_are_looked_after_and_their_tasks_outlast_the_unit(queue, systemd, local_pool):
    installed = queue.jq("service", "install", "--pools")
    assert "not given VAST_API_KEY" in installed.stderr
    assert queue.env["VAST_API_KEY"] not in (systemd.units / "jq-pool.service").read_text()
    task = queue.shell(f"echo $$ > pid; {until_exists('go')}", "--pool", "here")
    pid = int(queue.await_file("pid"))

    systemd.control("stop", "jq-pool")
    assert systemd.show("Result", "jq-pool") == "success"
    assert is_alive(pid)
    (queue.folder / "go").touch()
    queue.jq("service", "install", "--pools")
    queue.jq("wait", task)
    assert queue.outcomes(task) == ["succeeded"]
    queue.jq("service", "install", "--pools")

    queue.jq("service", "uninstall", "--pools")
    by_hand = queue.start("jq", "pool", "run", stderr=subprocess.PIPE, text=True)
    assert "looking after 1 pool" in by_hand.stderr.readline()
    assert "stop it first" in queue.jq("service", "install", "--pools", code=1).stderr
    assert list(systemd.units.rglob("jq-pool*")) == []
    queue.jq("wait", queue.enqueue("--pool", "here", "true"))
    assert queue.column("select state from workers") == ["live"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
@pytest.mark.parametrize("kind", [[], ["--pools"]], ids=["worker", "pools"])
def test_the_system_unit_is_valid_and_runs_as_the_caller_of_sudo(queue, kind):
    del queue.env["JQ_QUEUE"]
    words = ["service", "install", *kind, "--system", "--print"]
    text = queue.jq(*words, env={"SUDO_USER": "daemon"}).stdout
    unit = queue.folder / "jq-worker.service"
    unit.write_text(text)

    assert "jq-worker" not in queue.run("systemd-analyze", "verify", unit).stderr
    assert "\nUser=daemon\n" in text
    assert "--queue" not in text, "the default queue under sudo is root's"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["install", "--", "--cpu", "2"], "did you mean '--cpus'"),
        (["install", "--name", "../x"], "cannot name a unit"),
        (["install", "--run-as", "daemon"], "needs --system"),
        (["install", "--system", "--print", "--run-as", "no-such-account"], "no account"),
        (["install", "--pools", "--", "--cpus", "2"], "takes no worker options"),
        (["install", "--pools", "--queue", "ssh://head"], "run this on head"),
        (["start"], "use install or uninstall"),
    ],
)
def test_misuse_installs_nothing(queue, words, message):
    assert message in queue.jq("service", *words, code=2).stderr
    assert not Path(queue.env["XDG_CONFIG_HOME"]).exists()


def test_without_a_manager_nothing_is_installed(queue):
    nowhere = {"XDG_RUNTIME_DIR": str(queue.folder), "DBUS_SESSION_BUS_ADDRESS": "unix:path=/none"}
    assert "nohup jq-worker" in queue.jq("service", "install", env=nowhere, code=1).stderr
    assert not Path(queue.env["XDG_CONFIG_HOME"]).exists()


@pytest.mark.parametrize("action", ["install", "uninstall"])
def test_a_unit_that_the_user_wrote_is_left_alone(queue, action):
    unit = Path(queue.env["XDG_CONFIG_HOME"]) / "systemd/user/jq-worker.service"
    unit.parent.mkdir(parents=True)
    unit.write_text("[Service]\n")

    assert "not written by jobq" in queue.jq("service", action, code=1).stderr
    assert unit.read_text() == "[Service]\n"
