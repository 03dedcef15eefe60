"""The programs that a pool sends to its hosts."""

import json
import shutil

import pytest
from harness import BIN, until_exists, wait_until
from pool_harness import (
    LAB,
    add_lab,
    await_metric,
    await_trouble,
    jobq_folder,
    names_in,
    output_of,
    run_pools,
)
from sshd import joint_config

TRAIN = ("--job", "train", "--param", "data=line", "--param", "steps=5", *LAB)
needs_jq_job = pytest.mark.skipif(not (BIN / "jq-job").exists(), reason="built without LibTorch")


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def host_with_tool(make_sshd, folder, name, script):
    write_script(folder / "tools" / name, script)
    return make_sshd(environment={"PATH": f"{folder}/tools:/usr/bin:/bin"})


def error_of(queue, task):
    queue.jq("wait", task, code=1)
    return queue.task(task)["error"]


def test_the_worker_runs_in_a_root_that_holds_only_glibc(queue, network):
    host = network.add_host("bare", bare=True)
    # Then a program does not start unless its libraries have every symbol.
    add_lab(queue, network.config, ["bare"], "--setup", "export LD_BIND_NOW=yes")
    run_pools(queue)

    script = f"[ ! -e '{BIN}' ] && jq report --result ok=1 && echo $LD_BIND_NOW"
    assert output_of(queue, script, *LAB) == "yes\n"
    libraries = jobq_folder(host.home).glob("programs/*/lib/*")
    assert sum(library.lstat().st_size for library in libraries) < 25_000_000


@needs_jq_job
def test_sent_jobs_train_in_a_root_that_holds_only_glibc(queue, network):
    network.add_host("bare", bare=True)
    add_lab(queue, network.config, ["bare"], "--send-jobs")
    run_pools(queue)

    task = queue.enqueue(*TRAIN, "--param", "model=mlp")

    queue.jq("wait", task, timeout=600)
    assert float(queue.jq("result", task, "loss").stdout) > 0


@needs_jq_job
def test_a_host_with_a_gpu_is_sent_what_cuda_opens_as_it_runs(queue, make_sshd):
    files = ["torch/lib/libtorch_cuda_linalg.so", "nvidia/cudnn/lib/libcudnn_graph.so.9"]
    files += ["nvidia/cu13/lib/libnvrtc-builtins.so.13.0", "torch/lib/libtorch_cpu.so"]
    for name in [*files, "torch/lib/libtorch_python.so", "nvidia/cudnn/include/cudnn.h"]:
        write_script(queue.folder / "site" / name, "")
    queue.env["JQ_LIBTORCH"] = str(queue.folder / "site/torch")
    host = host_with_tool(make_sshd, queue.folder, "nvidia-smi", "echo 0, GPU-0, 570.86.10, 8.9")
    add_lab(queue, host.config, [host.name], "--send-jobs")
    run_pools(queue)

    listing = output_of(queue, 'cd "$JQ_LIBTORCH/.." && basename "$PWD" && find * -type f', *LAB)

    bundle, *sent = listing.split()
    assert bundle.startswith("libtorch-cu128-")
    assert sorted(sent) == sorted(files)


@needs_jq_job
def test_a_job_runs_with_no_option_and_a_prefix_names_another_jq_job(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name])
    run_pools(queue)
    queue.jq("wait", queue.enqueue(*TRAIN))

    queue.jq("pool", "set", "lab", "--jobs-prefix", "~/own")
    await_trouble(queue, f"no {sshd.home}/own/bin/jq-job")
    write_script(sshd.home / "own/bin/jq-job", 'echo "own $1"')
    wait_until(lambda: len(queue.sql("select 1 from workers")) == 2, "the worker is replaced")
    task = queue.enqueue(*TRAIN)
    queue.jq("wait", task)
    assert queue.log(task) == "own train\n"


def test_the_users_own_job_descriptions_go_along(queue, sshd):
    jobs = queue.folder / "config/jobq/jobs.d"
    write_script(jobs / "private.sh", "echo private")
    (jobs / "greet.json").write_text(json.dumps({"command": ["echo", "hello"]}))
    (jobs / "beside.json").write_text(json.dumps({"command": ["./private.sh"]}))
    (jobs / "broken.json").write_text("{")
    add_lab(queue, sshd.config, [sshd.name])
    run_pools(queue)

    assert queue.jq("run", "--job", "greet", *LAB).stdout == "hello\n"
    assert "--send-jobs" in error_of(queue, queue.enqueue("--job", "beside", *LAB))


def test_hosts_and_pools_that_share_a_home_folder_share_one_bundle(queue, make_sshd):
    first = make_sshd("first")
    second = make_sshd("second", environment={"HOME": first.home})
    config = joint_config(queue.folder / "config_of_both", [first, second])
    add_lab(queue, config, ["first", "second"])
    queue.jq("pool", "add", "other", "--provider", "ssh", "--host", "first", "--ssh-config", config)
    run_pools(queue)
    wait_until(lambda: len(queue.sql("select 1 from workers")) == 3, "all have joined")
    (bundle,) = (jobq_folder(first.home) / "programs").iterdir()
    assert names_in(bundle) == ["bin", "lib", "share"]

    queue.jq("pool", "rm", "lab")

    assert output_of(queue, "echo still here", "--pool", "other") == "still here\n"


def test_an_upload_goes_on_where_it_was_cut_and_is_not_repeated(queue, make_sshd):
    pieces, stall = queue.folder / "pieces", queue.folder / "stalled"
    dd = f"""echo "$1 $6" >> '{pieces}'
        if [ $(wc -l < '{pieces}') = 15 ]; then echo > '{stall}'; sleep 1000; fi
        exec /bin/dd "$@" """
    host = host_with_tool(make_sshd, queue.folder, "dd", dd)
    add_lab(queue, host.config, [host.name])
    run_pools(queue)
    queue.await_file(stall.name)

    host.restart()
    output_of(queue, "true", *LAB)

    sent = pieces.read_text().splitlines()
    # A file's last piece goes again in any case, since that is what syncs the file.
    assert sum(piece.endswith("/jobq seek=0") for piece in sent) == 1
    assert sent.count(sent[14]) == 2

    queue.jq("pool", "rm", "lab")
    add_lab(queue, host.config, [host.name])
    output_of(queue, "true", *LAB)
    assert pieces.read_text().splitlines() == sent


def test_a_bundle_that_has_lost_a_file_is_sent_again(queue, sshd):
    add_lab(queue, sshd.config, [sshd.name])
    run_pools(queue)
    output_of(queue, "true", *LAB)
    queue.jq("pool", "rm", "lab")
    (keeper,) = jobq_folder(sshd.home).glob("programs/*/bin/jq-keeper")

    keeper.unlink()

    add_lab(queue, sshd.config, [sshd.name])
    assert output_of(queue, "echo mended", *LAB) == "mended\n"


def test_a_damaged_upload_is_not_installed(queue, make_sshd):
    dd = '/bin/dd "$@"; printf oops | /bin/dd "$1" conv=notrunc 2> /dev/null'
    host = host_with_tool(make_sshd, queue.folder, "dd", dd)
    add_lab(queue, host.config, [host.name])
    run_pools(queue)

    await_trouble(queue, "arrived damaged")
    assert names_in(jobq_folder(host.home) / "programs") == []


def test_an_upgrade_waits_for_the_task_and_bundles_out_of_use_go(queue, sshd):
    def upgrade(number):
        prefix = queue.folder / f"version {number}"
        shutil.copytree(BIN.parent / "share", prefix / "share")
        (prefix / "bin").mkdir()
        for program in ("jobq", "jq-keeper", "jq-pool", "jq-probe", "jq-ssh", "jq-uv", "jq-worker"):
            shutil.copy(BIN / program, prefix / "bin")
        (prefix / "share/jobq/python/version.py").write_text(f"{number}\n")
        pools.kill()
        pools.wait()
        return run_pools(queue, prefix / "bin/jobq")

    def await_workers(count):
        wait_until(lambda: len(queue.sql("select 1 from workers")) == count, "it is replaced")

    add_lab(queue, sshd.config, [sshd.name])
    pools = run_pools(queue)
    task = queue.shell(f"jq report --step 1 ready=1; {until_exists(sshd.home / 'go')}", *LAB)
    await_metric(queue, task)
    programs = jobq_folder(sshd.home) / "programs"
    (oldest,) = names_in(programs)

    pools = upgrade(2)
    wait_until(lambda: len(names_in(programs)) == 2, "the new bundle is there")
    (sshd.home / "go").touch()
    await_workers(2)
    assert queue.outcomes(task) == ["succeeded"]
    assert output_of(queue, 'cat "${PYTHONPATH##*:}/version.py"', *LAB) == "2\n"

    pools = upgrade(3)
    await_workers(3)
    assert oldest not in names_in(programs)


@pytest.mark.parametrize(
    ("tool", "script", "words"),
    [
        ("uname", '[ "$1" = -m ] && echo riscv64 || echo Linux', "it runs Linux on riscv64"),
        ("getconf", "echo glibc 2.17", "it has glibc 2.17; jobq needs a Linux with glibc 2.28"),
    ],
)
def test_a_host_that_cannot_run_the_programs_says_why(queue, make_sshd, tool, script, words):
    host = host_with_tool(make_sshd, queue.folder, tool, script)
    add_lab(queue, host.config, [host.name])
    run_pools(queue)

    await_trouble(queue, words)
    queue.jq("pool", "rm", "lab")
    assert names_in(jobq_folder(host.home) / "machines") == []


@pytest.mark.parametrize(("option", "words"), [("noexec", "noexec"), ("size=4M", "No space left")])
def test_a_home_folder_that_cannot_hold_the_programs_says_why(queue, network, option, words):
    host = network.add_host("gpu1")
    host.run("mount", "-t", "tmpfs", "-o", option, "none", host.home)
    add_lab(queue, network.config, ["gpu1"])
    run_pools(queue)

    assert "--folder DIR" in await_trouble(queue, words)
    assert host.run("find", host.home, "-size", "+100k").stdout == ""
