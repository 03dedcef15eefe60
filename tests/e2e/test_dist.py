"""`./dev dist` and `./dev install`, as a newcomer meets what they make."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from clouds import Vast
from harness import ROOT, until_exists
from installing import installer, make_packages
from manual import blocks
from newcomer import HOME, Newcomer, needs_dev
from pool_harness import LAB, add_lab, output_of, run_pools
from torch_index import Index
from training_harness import needs_jq_job, write_images
from user_systemd import UserSystemd

pytestmark = [needs_dev, needs_jq_job]

GLIBC = re.compile(r"ld-linux|lib(anl|c|dl|m|mvec|pthread|resolv|rt|util)\.so")
APP = f"{HOME}/my apps/jobq"


def newcomer_with(tarball, home, mounts=(), **options):
    newcomer = Newcomer(home, ["--ro-bind", tarball, "/jobq.tar.gz", *mounts], **options)
    newcomer.run(f"mkdir 'my apps'; tar -xf /jobq.tar.gz; mv jobq-* '{APP}'", timeout=600)
    newcomer.env["PATH"] = f"{APP}/bin:{newcomer.env['PATH']}"
    assert newcomer.run(f"id -u; test ! -e '{ROOT}'; test ! -e '{sys.prefix}'") != "0\n"
    return newcomer


def check_libraries(newcomer):
    """None is the host's, which another host might lack, even where it has one of that name."""
    programs = f"'{APP}'/bin/* '{APP}'/share/jobq/{{bwrap,py-spy,uv}}"
    listing = newcomer.run(f'for program in {programs}; do ldd "$program" 2>&- || :; done')
    found = re.findall(r"(?m)^\t(?!linux-vdso)(?:\S+ => )?(.*?)(?: \(0x.*)?$", listing)
    strangers = {path for path in found if not path.startswith(APP) and not GLIBC.search(path)}
    assert any("libstdc++" in path for path in found)
    assert not strangers


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    yield make_packages(folder, "--level=0")[1]
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def unpacked(tarball):
    subprocess.run(["tar", "-xf", tarball], cwd=tarball.parent, check=True)
    return tarball.parent / tarball.name.removesuffix(".tar.gz")


def test_the_tarball_fetches_libtorch_trains_and_evaluates(tarball, large_folder, torch_wheels):
    newcomer = newcomer_with(tarball, large_folder / "home", loopback=True)
    write_images(newcomer.home / "images")

    with Index(torch_wheels) as index:
        newcomer.env |= index.env
        newcomer.run(
            """
            train=$(jq enqueue --job train --param data=line --param steps=200)
            jq enqueue --job evaluate --after "$train"
            jq enqueue --job train --param model=cnn --param data=./images --param steps=1
            jq-worker --until-idle
            jq wait --all""",
            timeout=600,
        )

    result = json.loads(newcomer.run("jq result 2"))
    assert (result["weight"], result["bias"]) == pytest.approx((3, 1), abs=0.1)
    check_libraries(newcomer)
    share = newcomer.home / "my apps/jobq/share"
    assert "batch_size" in (share / "man/man1/jq-job.1").read_text()
    assert any((share / "doc/jobq/licenses/uv").iterdir())


@pytest.mark.skipif(not Path("/usr/bin/python3").exists(), reason="needs the system's python3")
def test_the_tarball_probes_tasks_and_runs_workflows(tarball, large_folder):
    newcomer = newcomer_with(tarball, large_folder / "home")
    (newcomer.home / "hello.yaml").write_text(blocks("docs/reference/workflows.md", "yaml")[0])
    (newcomer.home / "nap.py").write_text(
        "import jobq, time\n"
        "def nap(): jobq.report({'loss': 1}, 1); open('napping', 'w'); time.sleep(600)\n"
        "nap()"
    )

    printed = newcomer.run(
        f"""
        jq-worker --quiet &
        task=$(jq enqueue -- python3 nap.py)
        {until_exists("napping")}
        jq stack "$task"
        jq cancel "$task"
        jq wait "$(jq submit hello.yaml -p who=you)"
        jq logs "$(jq list --ids --name cheer)"
        """
    )

    assert "nap (nap.py:2)" in printed
    assert "hooray\n" in printed
    check_libraries(newcomer)


def test_https_trusts_the_certificates_of_the_host_that_it_runs_on(tarball, large_folder):
    with Vast(large_folder / "vast", tls=True) as cloud:
        trust = ["--perms", "755", "--tmpfs", "/etc/ssl/certs"]
        trust += ["--ro-bind", cloud.certificate, "/etc/ssl/certs/ca-certificates.crt"]
        # OpenSSL looks for its settings where it was built, which may be closed to this user.
        closed = ["--perms", "0", "--tmpfs", Path(sys.prefix).parent]
        newcomer = newcomer_with(tarball, large_folder / "home", trust + closed, loopback=True)
        newcomer.env |= cloud.env

        assert "would rent" in newcomer.run("jq pool add p --provider vast --budget 1 --dry-run")


def test_a_tarball_is_one_folder_that_all_may_read_and_no_link_leaves(tarball):
    with tarfile.open(tarball) as archive:
        members = archive.getmembers()

    assert {Path(member.name).parts[0] for member in members} == {tarball.name[: -len(".tar.gz")]}
    assert {(m.uid, m.mode) for m in members if not m.issym()} == {(0, 0o644), (0, 0o755)}
    assert [m.name for m in members if "/" in m.linkname] == []
    assert [m.name for m in members if re.search(r"lib(torch|mkl).*\.so", m.name)] == []


def test_it_has_the_clients_completions_and_licences(unpacked):
    for name in (
        "include/jobq/task.hpp",
        "share/cmake/jobq/jobqConfig.cmake",
        "share/bash-completion/completions/jq",
        "share/zsh/site-functions/_jobq",
        "share/doc/jobq/docs/reference/installation.md",
        "share/doc/jobq/licenses/openssl/LICENSE.txt",  # A library that another one needs.
        "share/doc/jobq/licenses/cxxopts/LICENSE",  # Only headers.
        "share/doc/jobq/licenses/bubblewrap/COPYING",
        "share/doc/jobq/licenses/libgcc/RUNTIME.LIBRARY.EXCEPTION",
    ):
        assert (unpacked / name).is_file(), name


@pytest.mark.skipif(not shutil.which("man"), reason="needs man-db")
@pytest.mark.parametrize("command", ["jobq", "jq enqueue", "jq pool", "jq pool add", "jq-worker"])
def test_a_manual_page_has_every_word_of_the_help(queue, unpacked, command):
    env = {"PATH": f"{unpacked}/bin:/usr/bin:/bin", "MANPATH": "", "MANWIDTH": "2000"}
    name = command.replace(" ", "-")

    page = queue.run("man", "--warnings", name, env=env)

    assert page.stderr == ""
    said = queue.run(*command.split(), "--help", env=env).stdout.partition(": ")[2]
    words = iter(page.stdout.split())
    for word in re.sub(r"(?m)^(Usage:|(?<=\n\n)[A-Z][\w ]*:$)", "", said).split():
        assert word in words, word  # In order, since this uses up those before it.


def test_every_command_has_a_manual_page_and_the_json_processor_keeps_its_own(queue, unpacked):
    offered = queue.jq("completion", "--complete", "--", "").stdout.splitlines()[1:]
    pages = {page.stem for page in (unpacked / "share/man/man1").iterdir()}

    assert {f"jq-{line.split()[0]}" for line in offered} < pages
    assert "jq" not in pages


def test_the_units_run_from_wherever_they_are(queue, unpacked):
    queue.path = queue.folder / ".local/state/jobq/queue.db"
    queue.env["JQ_QUEUE"] = str(queue.path)
    systemd = UserSystemd(queue)
    try:
        systemd.await_ready()

        systemd.control("enable", "--now", *unpacked.glob("share/systemd/user/*.service"))

        assert queue.jq("run", "echo", "done").stdout == "done\n"
        for unit, program in (("jq-worker", "jq-worker"), ("jq-pool", "jq-pool")):
            running = Path(f"/proc/{systemd.show('MainPID', unit)}/exe").resolve()
            assert running == unpacked / "bin" / program
    finally:
        systemd.close()


def test_an_installation_sends_itself_to_a_bare_host(queue, unpacked, network):
    queue.env["PATH"] = f"{unpacked}/bin:/usr/bin:/bin"
    host = network.add_host("bare", bare=True)
    add_lab(queue, network.config, ["bare"])
    run_pools(queue)

    script = "cd ~/.local/state/jobq/programs/worker-*/bin && ./py-spy -V && ./bwrap --version"
    assert output_of(queue, script, *LAB).split()[::2] == ["py-spy", "bubblewrap"]
    assert not list(host.home.rglob("libicu*"))


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_installing_again_and_removing_spare_running_tasks_and_other_software(queue, large_folder):
    prefix = large_folder / ".local"
    theirs = {"bin/jq", "bin/py-spy", "lib/libstdc++.so.6", "share/jobq/jobs.d/notes.txt"}
    for name in theirs:
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text("theirs")
    assert "has another jq" in installer("install", prefix).stderr
    (prefix / "lib/jobq/libold.so").touch()
    with (prefix / "share/jobq/installed-files").open("a") as manifest:
        manifest.write("lib/jobq/libold.so\n")
    task = queue.shell(f"{until_exists('go')}; jq report --result ok=1")
    worker = queue.start(prefix / "bin/jq-worker", "--until-idle")
    queue.await_state(task, "running")

    installer("install", prefix)

    (queue.folder / "go").touch()
    assert (worker.wait(), queue.outcomes(task)) == (0, ["succeeded"])
    assert "lib/jobq/libold.so" not in files_in(prefix)

    [removal] = [
        block for block in blocks("docs/reference/installation.md") if "installed-files" in block
    ]
    queue.run("sh", "-ec", removal, env={"HOME": str(large_folder)})

    assert {name: (prefix / name).read_text() for name in files_in(prefix)} == dict.fromkeys(
        theirs, "theirs"
    )


def test_a_failed_install_changes_nothing(large_folder):
    (large_folder / "bin").mkdir()
    (large_folder / "bin/jobq").write_text("the old one")
    (large_folder / "lib").write_text("not a folder")

    assert "/lib" in installer("install", large_folder, code=1).stderr
    assert files_in(large_folder) == {"bin/jobq", "lib"}
    assert (large_folder / "bin/jobq").read_text() == "the old one"
