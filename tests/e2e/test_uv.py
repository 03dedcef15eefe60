"""`uv run` in tasks, with the real uv and an index on loopback."""

import os
import sys
import time
from pathlib import Path

import pytest
from harness import WITH_CLIENT, until_exists, wait_until
from pool_harness import LAB, add_lab, await_metric, await_trouble, jobq_folder, run_pools
from remote_hosts import QUEUE_HOST
from test_pool_bundle import write_script
from test_upload import write
from torch_index import Index
from uv_projects import PACKAGED, PYTHON, UV, offer_python, pyproject, write_index, write_workspace

WHERE = "import sys; print(sys.prefix)"
VERSIONS = """if 1:
    import importlib.metadata
    found = importlib.metadata.distributions()
    print(*sorted(each.name + each.version for each in found if each.name != "jobq"))"""


@pytest.fixture
def index(queue):
    write_index(queue.folder / "index")
    with Index(queue.folder / "index") as index:
        index.env = {"UV_DEFAULT_INDEX": index.url}
        queue.env |= {**index.env, "UV_CACHE_DIR": str(queue.folder / "cache"), "PYTHONPATH": ""}
        yield index


@pytest.fixture
def project(queue, index):
    tables = """[project.optional-dependencies]\nplots = ["plots"]
        [dependency-groups]\nlint = ["lint"]"""
    write(queue.folder / "project", {"pyproject.toml": pyproject("app", more=tables)})
    queue.run(UV, "lock", cwd=queue.folder / "project")
    return queue.folder / "project"


@pytest.fixture
def host(queue, index, make_sshd):
    """Its PATH has a Python, and no uv."""
    tools = queue.folder / "tools"
    tools.mkdir()
    (tools / f"python{PYTHON}").symlink_to(sys.executable)
    host = make_sshd(environment={**index.env, "PATH": f"{tools}:/usr/bin:/bin"})
    add_lab(queue, host.config, [host.name], "--storage", "/nowhere", "--cpus", 2)
    run_pools(queue)
    return host


def printed(queue, project, script, *options):
    """The lines on stdout of a task that succeeds."""
    task = queue.shell(f"set -e; {{ {script}\n}} > $JQ_OUTPUT/out", "--upload", project, *options)
    assert queue.jq("wait", task, code=None).returncode == 0, queue.log(task)
    return (Path(queue.task(task)["output"]) / "out").read_text().splitlines()


def environments_in(folder):
    return sorted(path.parent for path in folder.glob("**/environments/*/packages"))


def kept_work(queue, task):
    work = Path(queue.task(task)["output"]) / "work"
    return sorted(str(path.relative_to(work)) for path in work.rglob("*"))


def test_tasks_that_start_together_share_an_environment_and_run_their_own_code(queue, index, host):
    project, tasks = queue.folder / "project", []
    write_workspace(project, "none")
    queue.run(UV, "sync", cwd=project)
    index.downloads.clear()
    index.gate.clear()
    script = f"""uv run app && jq report --step 1 built=1 && {until_exists(host.home / "go")}
        uv run sh -c 'app; version-of app; python -Ic "import app; app.main()"'"""
    for version in "first", "second":
        write_workspace(project, version)
        tasks.append(queue.shell(script, "--upload", project, *LAB))
    wait_until(lambda: "waiting for another task" in "".join(map(queue.log, tasks)), "one waits")
    index.gate.set()
    for task in tasks:
        await_metric(queue, task)
    (host.home / "go").touch()
    queue.jq("wait", *tasks)

    (environment,) = environments_in(jobq_folder(host.home))
    (base,) = environment.glob("venv/lib/*/site-packages/base/__init__.py")
    for task, version in zip(tasks, ("first", "second"), strict=True):
        lines = queue.log(task).splitlines()
        assert lines.count(f"{version} {version} {version} {base}") == 3
        assert version in lines
        assert kept_work(queue, task) == []
    assert len(index.downloads) == 1


def test_tasks_with_the_same_code_share_its_build_and_not_its_files(queue, index):
    project = queue.folder / "project"
    write_workspace(project, "first")
    settings = project / "pyproject.toml"
    settings.write_text(settings.read_text().replace('beside" }', 'beside", editable = true }'))
    queue.worker()
    script = """uv run true; sed -i s/first/$JQ_TASK/ src/app/__init__.py
        uv run app; uv run python -c 'import member; print(member.__file__)'"""

    for task in 1, 2:
        line, member = printed(queue, project, script)
        assert line.startswith(f"{task} first first")
        assert member.endswith(f"/work/{task}/member/src/member/__init__.py")
    assert ["Building" in queue.log(task) for task in (1, 2)] == [True, False]

    settings.write_text(settings.read_text().replace("app = ", "renamed = "))
    assert printed(queue, project, "uv run renamed")[0].startswith("first")


def test_extras_groups_pythons_and_locks_each_have_their_environment(queue, project):
    write(project, {"show.py": VERSIONS})
    queue.worker()
    script = """uv run show.py; uv run --extra plots show.py; uv -q run --only-group=lint show.py
        uv run --frozen -m show"""
    assert printed(queue, project, script) == ["base1", "base1 plots1", "lint1", "base1"]
    assert len(environments_in(queue.path.parent)) == 3

    write(project, {".python-version": "/usr/bin/python3"})
    script = "uv run python -c 'import sys; print(sys.base_prefix)'"
    assert printed(queue, project, script) == ["/usr"]
    assert printed(queue, project, script.replace("run", f"run -p {sys.executable}")) != ["/usr"]

    write(project, {"pyproject.toml": pyproject("app", ["base==2"])})
    script = "uv run --frozen show.py; uv run --locked show.py || echo stale; uv run show.py"
    assert printed(queue, project, script) == ["base1", "stale", "base2"]
    assert kept_work(queue, 4) == ["uv.lock"]


def test_a_project_without_a_lock_in_a_subfolder(queue, index):
    files = {"pyproject.toml": pyproject("app"), "where.py": f"import base, jobq; {WHERE}"}
    write(queue.folder / "top/sub", files)
    queue.worker()

    script = """uv run sub/where.py; uv run --project sub -m sub.where
        uv --directory sub run python where.py; cd sub; uv run -- where.py"""
    places = printed(queue, queue.folder / "top", script)

    (environment,) = environments_in(queue.path.parent)
    assert places == 4 * [str(environment / "venv")]


def test_a_script_with_its_own_dependencies(queue, project):
    script = f"# /// script\n# dependencies = ['plots']\n# ///\n{VERSIONS}\n{WHERE}\n"
    write(project, {"script.py": script})
    queue.worker()
    first = printed(queue, project, "uv run script.py")

    write(project, {"script.py": script + "print('edited')"})
    assert printed(queue, project, "uv run script.py") == [*first, "edited"]
    assert first[0] == "plots1"

    write(project, {"script.py": script.replace("plots", "lint")})
    assert printed(queue, project, "uv run script.py")[0] == "lint1"


def test_a_script_imports_its_own_copy_of_a_local_package(queue, index):
    project = queue.folder / "project"
    sources = "# [tool.uv.sources]\n# lib = { path = 'lib', editable = true }\n"
    script = f"# /// script\n# dependencies = ['lib']\n{sources}# ///\nimport lib\n"
    write(project, {"script.py": script, "lib/pyproject.toml": pyproject("lib", [], PACKAGED)})
    write(project, {"lib/src/lib/__init__.py": "print('mine')"})
    queue.worker()

    assert printed(queue, project, "uv run script.py") == ["mine"]
    assert environments_in(queue.path.parent) == []


def test_the_submitters_environment_is_left_alone(queue, index):
    project = queue.folder / "project"
    write_workspace(project, "mine")
    queue.run(UV, "sync", cwd=project)
    (project / ".venv/.gitignore").unlink()  # So it is uploaded.
    queue.env |= dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(project / ".venv"))
    queue.env["PATH"] = f"{project}/.venv/bin:{queue.env['PATH']}"
    queue.worker()

    (line,) = printed(queue, project, "uv run app")

    assert str(environments_in(queue.path.parent)[0]) in line
    (link,) = project.glob(".venv/lib/*/site-packages/app.pth")
    assert link.read_text().strip() == str(project / "src")


def test_what_a_task_installs_reaches_no_other(queue, project):
    write(project, {"show.py": VERSIONS})
    queue.worker()

    script = """uv run sh -c 'uv pip install base==2 && version-of base'
        uv run --with plots show.py; uv sync --group lint; uv run show.py"""
    assert printed(queue, project, script) == ["2", "base1 plots1", "base1 lint1"]
    assert kept_work(queue, 1) == []
    assert printed(queue, project, "uv run show.py") == ["base1"]
    assert len(environments_in(queue.path.parent)) == 1

    printed(queue, project, f"uv run '{UV}' pip install plots")  # As pip would, past jobq.
    assert printed(queue, project, "uv run show.py") == ["base1"]


def test_a_build_that_was_killed_is_made_again(queue, index, project):
    index.gate.clear()
    index.downloads.clear()
    queue.worker()
    killed = queue.enqueue("--upload", project, "--", "uv", "run", "version-of", "base")
    wait_until(lambda: index.downloads, "it downloads")
    (site,) = queue.path.parent.glob("**/environments/*/venv/lib/*/site-packages")
    write(site, {"base-1.dist-info/METADATA": "Name: base\nVersion: 1\n"})
    queue.jq("cancel", killed)
    queue.await_state(killed, "cancelled")
    index.gate.set()

    assert printed(queue, project, "uv run version-of base") == ["1"]


def test_a_failed_build_fails_the_task_with_uvs_reason(queue, project):
    (queue.folder / "index/base/base-1-py3-none-any.whl").unlink()
    queue.worker()
    task = queue.enqueue("--upload", project, "--", "uv", "run", "python")

    queue.jq("wait", task, code=1)

    assert "404" in queue.log(task)
    assert environments_in(queue.path.parent) == []


def test_the_command_gets_one_sigterm(queue, project):
    script = """if 1:
        import jobq, os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        jobq.report({"ready": 1}, 1)
        sender = signal.sigwaitinfo([signal.SIGTERM]).si_pid
        print("sent by uv:", sender == os.getppid(), signal.sigtimedwait([signal.SIGTERM], 0.5))"""
    queue.worker()
    task = queue.enqueue("--upload", project, "--", "uv", "run", "python", "-c", script)
    await_metric(queue, task)

    queue.jq("cancel", task)

    queue.await_state(task, "cancelled")
    assert "sent by uv: False None" in queue.log(task)


def test_du_counts_environments_and_prune_spares_one_in_use(queue, project):
    queue.worker()
    printed(queue, project, "uv run --extra plots true")
    script = f"jq report --step 1 ready=1; {until_exists(queue.folder / 'go')}; version-of base"
    task = queue.enqueue("--upload", project, "--", "uv", "run", "sh", "-c", script)
    await_metric(queue, task)
    before = queue.json("du")["environments"]

    queue.jq("prune", 1)
    queue.jq("prune", "--all", "--dry-run")
    queue.jq("prune", "--all", "--older-than", "1d")
    assert len(environments_in(queue.path.parent)) == 2
    queue.jq("prune", "--all")

    assert 0 < queue.json("du")["environments"] < before
    (queue.folder / "go").touch()
    queue.jq("wait", task)


def test_a_host_evicts_environments_and_their_cache_unless_they_are_in_use(queue, project, host):
    printed(queue, project, "uv run --extra plots true", *LAB)
    (unused,) = environments_in(jobq_folder(host.home))
    script = f"jq report --step 1 ready=1; {until_exists(host.home / 'go')}; version-of base"
    task = queue.enqueue("--upload", project, *LAB, "--", "uv", "run", "sh", "-c", script)
    await_metric(queue, task)

    for folder in unused.parent.iterdir():
        os.utime(folder, 2 * (time.time() - 8 * 24 * 3600,))
    queue.jq("run", *LAB, "--", "true")
    wait_until(lambda: not unused.exists(), "the unused one is evicted")
    assert (unused.parent / "cache/uv").exists()
    (host.home / "go").touch()
    queue.jq("wait", task)

    wait_until(lambda: not any(unused.parent.iterdir()), "all are evicted")
    assert not (host.home / ".cache/uv").exists()


def test_the_users_own_uv_comes_first_even_if_it_is_old_or_leads_back(queue, project):
    tools = queue.folder / "tools"
    queue.env["PATH"] = f"{tools}:{queue.env['PATH']}"
    queue.worker()

    old = f"""case "$*" in --version) echo mine; exit ;; *-local*) exit 2 ;; esac
        exec '{UV}' "$@" """
    write_script(tools / "uv", old)
    assert printed(queue, project, "uv --version; uv run version-of base") == ["mine", "1"]

    write_script(tools / "uv", 'exec uv "$@"')
    assert printed(queue, project, "uv run version-of base") == ["1"]


def test_a_function_runs_in_the_locked_environment_with_the_submitters_extras(queue, project, host):
    script = f"""if 1:
        import importlib.metadata, jobq, sys

        def look():
            names = sorted(each.name for each in importlib.metadata.distributions())
            return sys.version_info[:2], [name for name in names if name != "jobq"], sys.prefix

        here, there = look(), jobq.task(look, pool="lab", env={{"A": "b"}}).submit().result()
        assert here[:2] == there[:2] and "plots" in there[1], (here, there)
        assert there[2].startswith("{host.home}")"""
    write(project, {"main.py": script, ".python-version": "/usr/bin/python3"})
    client = {"PYTHONPATH": WITH_CLIENT["PYTHONPATH"].partition(":")[0]}

    queue.run(UV, "run", "-p", sys.executable, "--extra=plots", "main.py", cwd=project, env=client)


def test_a_host_with_only_glibc_is_sent_uv_which_fetches_python(queue, network):
    write_index(queue.folder / "index")
    write(queue.folder / "project", {"pyproject.toml": pyproject("app")})
    with Index(queue.folder / "index", QUEUE_HOST) as index:
        environment = index.env | offer_python(queue.folder / "index", index.url)
        network.add_host("bare", bare=True, environment=environment)
        add_lab(queue, network.config, ["bare"])
        run_pools(queue)

        script = "command -v python3 || uv run python -c 'import base, jobq; print(base.VERSION)'"
        assert printed(queue, queue.folder / "project", script, *LAB) == ["1"]


@pytest.mark.parametrize("has_room", [True, False])
def test_tasks_start_while_uv_is_on_its_way(queue, make_sshd, has_room):
    end = 'exec /bin/dd "$@"' if has_room else "echo No space left; exit 1"
    dd = f"""[ "$1" = of=bin/uv ] || exec /bin/dd "$@"
        {until_exists(queue.folder / "go")}; {end}"""
    write_script(queue.folder / "tools/dd", dd)
    host = make_sshd(environment={"PATH": f"{queue.folder}/tools:/usr/bin:/bin", "JQ_UV": ""})
    add_lab(queue, host.config, [host.name], "--cpus", 2)
    run_pools(queue)
    task = queue.enqueue(*LAB, "--", "uv", "--version")
    wait_until(lambda: "waiting for the pool to send uv" in queue.log(task), "it waits")

    (queue.folder / "go").touch()

    if has_room:
        queue.jq("wait", task)
    else:
        assert "No space left" in await_trouble(queue, "it lacks uv")
        queue.jq("run", *LAB, "--", "true")
