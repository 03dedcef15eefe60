"""The keys that the Python client gives a task: `project` and `attachment`."""

import json
import os
import shutil

import pytest
from test_upload import files_in, snapshots, uploaded, write

CODE = {"main.py": "", "src/deep/model.py": "", "pkg/__init__.py": "", "pkg/sub/net.py": ""}
NO_CODE = {
    ".env": "secret",
    "keys/cloud.json": "secret",
    ".hidden/a.py": "",
    "venv/pyvenv.cfg": "",
    "venv/bin/a.py": "",
    "conda/conda-meta/history": "",
    "conda/lib/a.py": "",
}


def enqueue(queue, code=0, env=None, **entry):
    text = json.dumps({"command": ["true"], **entry})
    return queue.jq("enqueue", "--from", "-", input=text, code=code, env=env)


def sent(queue, folder, pool="elsewhere", **options):
    """The files of the upload that a task of this project gets."""
    for snapshot in snapshots(queue):
        shutil.rmtree(snapshot)
    enqueue(queue, project=str(folder), pool=pool, **options)
    return {name for snapshot in snapshots(queue) for name in files_in(snapshot)}


@pytest.fixture
def project(queue):
    write(queue.folder / "project", CODE | NO_CODE | {"other/a.py": ""})
    queue.run("git", "init", queue.folder / "project/other")
    return queue.folder / "project"


def test_a_project_sends_its_python_files_and_what_git_tracks(queue, project):
    assert sent(queue, project) == set(CODE)
    assert {path.name for path in snapshots(queue)[0].iterdir()} == {"main.py", "src", "pkg"}

    write(project, {"conf/a.yaml": "", "conf/b.yaml": "", "mine.py": "", ".gitignore": "mine.py"})
    assert sent(queue, project) == set(CODE)
    queue.run("git", "init", project)
    queue.run("git", "add", "conf/a.yaml", cwd=project)
    assert sent(queue, project) == {*CODE, "conf/a.yaml"}


def test_a_home_or_shared_folder_sends_only_its_modules_and_packages(queue, project):
    modules = set(CODE) - {"src/deep/model.py"}
    assert sent(queue, project, env={"HOME": str(project)}) == modules
    assert sent(queue, project, env={"HOME": str(project / "src")}) == modules
    project.chmod(0o1777)
    assert sent(queue, project) == modules


def test_code_goes_only_where_the_folder_may_be_missing(queue, far, project):
    queue.jq("pool", "add", "shared", "--provider", "ssh", "--shared-home")
    queue.jq("pool", "add", "apart", "--provider", "ssh")
    queue.work("--pool", "here")
    pools = ["default", "here", "shared", "apart", "unknown"]
    assert [pool for pool in pools if sent(queue, project, pool)] == ["apart", "unknown"]
    assert not sent(queue, project, "apart", cwd="/")

    far.work()
    assert sent(queue, project, "default") == set(CODE)


def test_an_empty_project_a_link_and_tracked_data_leave_a_way_forward(queue, project):
    assert not sent(queue, project / "keys")
    assert not sent(queue, project / "gone")

    (project / "src/common").symlink_to("../pkg")
    warning = enqueue(queue, project="project/src", pool="elsewhere").stderr
    assert "src/common' leads out of the project's code" in warning

    write(project, {"data/big": "x" * 2000})
    queue.run("git", "init", project)
    queue.run("git", "add", "data", cwd=project)
    refusal = enqueue(queue, 2, project="project", pool="elsewhere", upload_limit="1K").stderr
    assert "in 'data'" in refusal
    assert "git rm --cached" in refusal


def test_an_attachment_is_taken_whole_without_git(queue):
    write(queue.folder, {"repo/.gitignore": "*.pickle", "repo/tmp/call.pickle": ""})
    queue.run("git", "init", "repo")
    write(queue.folder, {"bin/git": f"#!/bin/sh\ntouch '{queue.folder}/asked'; exit 1\n"})
    (queue.folder / "bin/git").chmod(0o755)

    enqueue(queue, attachment="repo/tmp", env={"PATH": f"{queue.folder}/bin:{queue.env['PATH']}"})

    assert [files_in(snapshot) for snapshot in snapshots(queue)] == [{"call.pickle"}]
    assert not (queue.folder / "asked").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_nested_repository_that_git_refuses_obeys_the_rules_around_it(queue):
    outer = queue.folder / "outer"
    write(outer, {".gitignore": ".env\n/lib/inner/key\n"})
    write(outer / "lib/inner", {".env": "", "key": "", "own": "", "a.py": "", ".gitignore": "own"})
    for folder in (outer, outer / "lib/inner"):
        queue.run("git", "init", folder)
    queue.run("chown", "-R", "12345", outer / "lib/inner")

    expected = {".gitignore", "lib/inner/.gitignore", "lib/inner/a.py"}
    assert files_in(uploaded(queue, outer)) == expected


def test_a_submitter_on_another_host_sends_its_own_code(queue, network):
    laptop = network.add_host("laptop")
    write(laptop.home / "project", {"main.py": "", ".env": "secret"})
    # Only the queue's host has the second folder.
    write(queue.folder, {"project/private.py": ""})
    entries = [{"project": str(top / "project")} for top in (laptop.home, queue.folder)]
    laptop.run(
        *("sh", "-c", "cd /tmp; jq enqueue --from - ls -A"),
        env={"JQ_QUEUE": network.queue_host().url(queue.path)},
        input=json.dumps(entries),
    )

    queue.work()

    assert [queue.log(1), queue.log(2)] == ["main.py\n", ""]
