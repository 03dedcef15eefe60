"""Pools of SSH hosts: what reaches them, what they are told, and what is left on them."""

import signal
import socket
import time
from pathlib import Path

import pytest
from harness import until_exists, wait_until
from pool_harness import (
    LAB,
    SAVES_ON_SIGTERM,
    add_lab,
    await_metric,
    await_trouble,
    jobq_folder,
    names_in,
    output_of,
    run_pools,
)
from sshd import command_of, descendants_of, joint_config


@pytest.mark.parametrize("transport", ["libssh2", "openssh"])
def test_a_host_with_nothing_installed_runs_tasks_and_is_left_clean(queue, make_sshd, transport):
    host = make_sshd(shell="zsh", banner="Welcome!\n\x1b[1mno line end")
    add_lab(queue, host.config, [host.name], "--transport", transport)
    run_pools(queue)

    assert output_of(queue, 'echo "$HOME"', *LAB) == f"{host.home}\n"
    wait_until(lambda: host.logins() == 2, "there is one connection for each pipe")

    queue.jq("pool", "rm", "lab")
    wait_until(lambda: not host.processes(), "the last connection has closed")
    assert names_in(jobq_folder(host.home) / "machines") == []


def test_the_pools_settings_reach_its_workers(queue, sshd):
    odd = "it's $(odd)"
    (sshd.home / odd).mkdir()
    settings = ["--cpus", 3, "--memory", "2G", "--devices", "5,6", "--label", f"room={odd}"]
    settings += ["--volume", f"data=~/{odd}", "--folder", f"~/{odd}/jobq", "--storage", "/nowhere"]
    add_lab(queue, sshd.config, [sshd.name], *settings)
    run_pools(queue)

    script = 'printf "%s\n" "$JQ_VOLUME_DATA" "$CUDA_VISIBLE_DEVICES" "$JQ_OUTPUT"'
    needs = ["--gpus", 2, "--volume", "data", "--label", f"room={odd}"]
    volume, devices, output = output_of(queue, script, *LAB, *needs).splitlines()

    assert (volume, devices) == (str(sshd.home / odd), "5,6")
    assert Path(output).is_relative_to(sshd.home / odd / "jobq/hosts")
    assert queue.sql("select cpus, memory from workers") == [{"cpus": 3, "memory": 2 << 30}]
    assert names_in(sshd.home) == [odd]


def test_a_setting_that_the_worker_refuses_is_shown_until_it_is_mended(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name], "--volume", "data=~/data")
    run_pools(queue)

    assert "is not a folder" in await_trouble(queue, "jq-worker did not start")
    (sshd.home / "data").mkdir()
    assert output_of(queue, "echo mended", *LAB) == "mended\n"


def test_a_worker_that_fails_once_attached_says_why(queue, sshd):
    jobq_folder(sshd.home).mkdir(parents=True)
    (jobq_folder(sshd.home) / "hosts").touch()
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nowhere")
    run_pools(queue)

    assert "jq-worker: error" in await_trouble(queue, "jobq/hosts")
    (jobq_folder(sshd.home) / "hosts").unlink()
    assert output_of(queue, "echo mended", *LAB) == "mended\n"


def test_files_are_copied_only_for_a_host_that_does_not_mount_the_storage(queue, network):
    storage, code = queue.folder / "storage", queue.folder / "code"
    queue.jq("init", "--storage", storage)
    code.mkdir()
    (code / "words").write_text("uploaded\n")
    near = network.add_host("near", mounts={storage: Path("/tmp/mounted")})
    far = network.add_host("far")
    add_lab(queue, network.config, ["near"], "--storage", "/tmp/mounted")
    queue.jq("pool", "add", "far", "--provider=ssh", "--host=far", "--ssh-config", network.config)
    run_pools(queue)

    first = queue.shell('cp words "$JQ_OUTPUT"', "--upload", code, "--name", "a", "--pool", "far")
    after = ["--after", first, "--shell", "--", "cat {jq.input.a.output}/words; echo $JQ_OUTPUT"]

    there = {pool: queue.jq("run", "--pool", pool, *after).stdout for pool in ("lab", "far")}
    assert there["lab"].startswith("uploaded\n/tmp/mounted/")
    assert there["far"].startswith(f"uploaded\n{far.home}/")
    assert names_in(jobq_folder(near.home)) == ["machines", "programs"]


@pytest.mark.parametrize("shared", [False, True])
def test_set_up_runs_once_and_its_variables_reach_the_tasks(queue, sshd, shared):
    (sshd.home / "activate").write_text('export PATH="$HOME/venv:$PATH" ODD="it\'s\n\\$two lines"')
    set_up = ["--setup", "echo ran >> count", "--setup", "source activate; unset LOGNAME"]
    set_up += ["--setup", "trap true EXIT"]
    add_lab(queue, sshd.config, [sshd.name], *set_up, *(["--shared-home"] if shared else []))
    queue.env |= {"MINE": "mine", "LOGNAME": "me"}
    first = run_pools(queue)

    script = 'printf "%s|" "$ODD" "${LOGNAME-unset}" "$MINE" "$PATH" "$PWD"'
    odd, name, mine, path, folder, _ = output_of(queue, script, *LAB).split("|")

    assert (odd, name, mine) == ("it's\n$two lines", "unset", "mine" if shared else "")
    assert f"{sshd.home}/venv" in path.split(":")
    assert (folder == str(queue.folder)) == shared

    first.kill()
    first.wait()
    sshd.restart()
    run_pools(queue)
    assert output_of(queue, 'echo "$ODD"', *LAB) == odd + "\n"
    assert (sshd.home / "count").read_text() == "ran\n"


def test_a_failed_set_up_is_shown_and_a_changed_one_runs(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name], "--setup", "seq 1000; echo no such package >&2; false")
    run_pools(queue)

    trouble = await_trouble(queue, "--setup command failed")
    assert trouble.splitlines()[0].endswith("its last output: no such package")
    assert "1000\nno such package\nexit code 1 from --setup command 1" in trouble
    assert "\n900\n" not in trouble

    queue.jq("pool", "set", "lab", "--unset", "setup", "--setup", "export MENDED=yes")
    assert output_of(queue, "echo $MENDED", *LAB) == "yes\n"


def test_set_up_outlives_a_cut_and_ends_with_the_pool(queue, sshd):
    set_up = f"echo ran >> count; sleep 1000 & {until_exists('go')}"
    add_lab(queue, sshd.config, [sshd.name], "--setup", set_up)
    run_pools(queue)
    wait_until((sshd.home / "count").exists, "the set-up has begun")

    logins = sshd.logins()
    sshd.cut()
    wait_until(lambda: sshd.logins() >= logins + 2, "it has connected again")
    (sshd.home / "go").touch()

    output_of(queue, "true", *LAB)
    assert (sshd.home / "count").read_text() == "ran\n"
    assert "sleep 1000" in sshd.processes().values()
    queue.jq("pool", "rm", "lab")
    wait_until(lambda: not sshd.processes(), "nothing runs there")


def test_no_secret_of_ours_reaches_a_host_or_the_programs_that_carry_its_pipes(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name])
    queue.env |= {"VAST_API_KEY": "hunter2", "SOME_TOKEN": "hunter2"}
    pools = run_pools(queue)

    assert "hunter2" not in output_of(queue, "env", *LAB)

    def carriers():
        """Both ends of both pipes, once they run their own programs."""
        found = {pid: command_of(pid) for pid in descendants_of(pools.pid)}
        return [pid for pid, line in found.items() if "/jq-ssh " in line or " serve " in line]

    wait_until(lambda: len(carriers()) == 4, "both pipes are attached")
    for pid in [*carriers(), *sshd.processes()]:
        assert b"hunter2" not in Path(f"/proc/{pid}/environ").read_bytes()


def test_dead_and_silent_hosts_delay_no_other_and_are_tried_again(queue, make_sshd):
    dead, good = make_sshd("dead"), make_sshd("good")
    dead.close()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = joint_config(queue.folder / "config_of_all", [dead, good])
        port = silent.getsockname()[1]
        config.write_text(f"{config.read_text()}Host silent\n HostName 127.0.0.1\n Port {port}\n")
        add_lab(queue, config, ["silent", "dead", "good"])
        run_pools(queue)

        assert output_of(queue, 'echo "$HOME"', *LAB) == f"{good.home}\n"
        assert queue.column("select trouble from machines where host = 'silent'") == [None]

    await_trouble(queue, "refused")
    dead.restart()
    wait_until(lambda: len(queue.sql("select 1 from workers")) == 2, "the host has joined")


@pytest.mark.parametrize("transport", ["libssh2", "openssh"])
def test_a_host_that_refuses_the_login_is_not_pestered(queue, sshd, transport):
    sshd.authorized_keys.write_text("")
    add_lab(queue, sshd.config, [sshd.name], "--transport", transport)
    start = time.monotonic()
    run_pools(queue)

    await_trouble(queue, {"libssh2": "cannot log in", "openssh": "Permission denied"}[transport])
    time.sleep(2)

    tries = sshd.log.read_text().count("authenticating user")
    assert 1 <= tries <= 1 + (time.monotonic() - start) / 5


def test_removing_a_pool_has_its_tasks_checkpoint_even_with_no_pool_run(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nowhere")
    pools = run_pools(queue)
    task = queue.shell(SAVES_ON_SIGTERM, *LAB)
    await_metric(queue, task)
    pools.send_signal(signal.SIGTERM)
    pools.wait()

    queue.jq("pool", "rm", "lab")

    wait_until(lambda: not sshd.processes(), "the last connection has closed")
    assert (queue.state(task), queue.outcomes(task)) == ("ready", ["stopped"])
    assert (Path(queue.jq("checkpoint", task).stdout.strip()) / "weights").read_text() == "saved\n"


def test_a_pool_whose_host_is_out_of_reach_is_not_removed_in_silence(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name])
    run_pools(queue)
    output_of(queue, "true", *LAB)
    sshd.close()

    refusal = queue.jq("pool", "rm", "lab", "--timeout", "1s", code=1).stderr

    assert "may still be running" in refusal
    assert sshd.name in refusal
