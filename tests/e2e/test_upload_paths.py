"""An uploaded task runs its snapshot, whatever leads to the original, and stores no file twice."""

import os
import sys
from pathlib import Path

import pytest
from pool_harness import LAB, add_lab

FILES = {
    ".gitignore": "*.bin\n_built.py\n.venv\n",
    "train.py": "import pkg.model",
    "src/pkg/__init__.py": "",
    "src/pkg/model.py": "print('queued')",
    "bin/tool": "#!/bin/sh\necho queued",
    "my configs/a.yaml": "queued\n",
    "configs/a.yaml": "queued\n",
    "data/README": "",
    "data/rows.bin": "rows\n",
}


@pytest.fixture
def project(queue):
    folder = queue.folder / "project"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "bin/tool").chmod(0o755)
    return folder


def run_after_an_edit(queue, project, *words, **options):
    task = queue.enqueue("--upload", ".", *words, cwd=options.pop("cwd", project), **options)
    for name, text in FILES.items():
        (project / name).write_text(text.replace("queued", "edited"))
    queue.work()
    return queue.log(task)


@pytest.mark.parametrize(
    "words",
    [
        ["python", "HERE/src/pkg/model.py"],
        ["cat", "HERE/my configs/a.yaml"],
        ["sed", "", "--", "HERE/configs/a.yaml"],
        ["--shell", "cd HERE && cat configs/a.yaml"],
        ["--shell", "PYTHONPATH=HERE/src python 'HERE/train.py'"],
        ["--param", "name=a", "cat", "HERE/configs/{name}.yaml"],
        ["--param", "config=HERE/configs/a.yaml", "cat", "{config}"],
        ["--env", "PYTHONPATH=HERE/src", "python", "train.py"],
        ["--env", f"PATH=HERE/bin:{os.defpath}", "tool"],
    ],
    ids=" ".join,
)
def test_a_path_into_the_folder_leads_to_the_snapshot(queue, project, words):
    words = [word.replace("HERE", str(project)) for word in words]

    assert run_after_an_edit(queue, project, *words) == "queued\n"


def test_also_by_the_link_through_which_the_user_came(queue, project):
    (way := queue.folder / "way").symlink_to(project)
    env = {"PWD": str(way), "PYTHONPATH": f"{way}/src"}

    log = run_after_an_edit(
        queue, project, "--shell", f"python train.py; cat {way}/configs/a.yaml", env=env
    )

    assert log == "queued\nqueued\n"


def test_a_path_to_what_was_left_out_still_leads_to_the_original(queue, project):
    script = (
        f"cat {project}/data/rows.bin {project}/data/*.bin; ls {project}/data; touch {project}/new"
    )

    log = run_after_an_edit(queue, project, "--shell", script)

    assert sorted(log.split()) == ["README", "rows", "rows", "rows.bin"]
    assert (project / "new").exists()


@pytest.mark.parametrize("layout", ["src", "mapped"])
def test_an_editable_install_leads_to_the_snapshot_and_to_the_parts_that_are_built(
    queue, project, layout
):
    # setuptools adds `src` to sys.path, and for any other layout installs a finder.
    folders = {"src": '"" = "src"', "mapped": 'renamed = "src/pkg"'}[layout]
    package = "pkg" if layout == "src" else "renamed"
    (project / "pyproject.toml").write_text(
        f'[project]\nname = "p"\nversion = "1"\n[tool.setuptools]\npackages = ["{package}"]\n'
        f"package-dir = {{{folders}}}\n"
    )
    (project / "src/pkg/_built.py").write_text("print('built')")
    queue.run(sys.executable, "-m", "venv", "--without-pip", project / ".venv")
    (site,) = project.glob(".venv/lib/*/site-packages")
    build = f"from setuptools import build_meta; build_meta.build_editable({str(queue.folder)!r})"
    queue.run(sys.executable, "-c", build, cwd=project)
    queue.run(sys.executable, "-m", "zipfile", "-e", *queue.folder.glob("*.whl"), site)

    code = f"import {package}.model, {package}._built"
    log = run_after_an_edit(queue, project, project / ".venv/bin/python", "-c", code)

    assert log == "queued\nbuilt\n"


def test_links_lead_to_the_snapshot_if_it_has_their_target_and_else_to_the_original(queue, project):
    (queue.folder / "sets").mkdir()
    (queue.folder / "sets/outside").write_text("outside\n")
    links = {
        "out": "../sets/outside",
        "ignored": "data/rows.bin",
        "absolute": project / "configs/a.yaml",
        "round": "../project/configs/a.yaml",
    }
    for name, target in links.items():
        (project / name).symlink_to(target)

    log = run_after_an_edit(queue, project, "cat", *links)

    assert log.split() == ["outside", "rows", "queued", "queued"]


def test_a_link_out_is_refused_for_hosts_that_lack_this_ones_folders(queue, project, sshd):
    (project / "sets").symlink_to("..")
    add_lab(queue, sshd.config, [sshd.name])

    done = queue.jq("enqueue", *LAB, "--upload", project, "true", code=2)

    assert f"{project}/sets' leads out of the upload" in done.stderr
    assert queue.json("list") == []


def test_no_queue_backup_or_storage_is_uploaded(queue, project):
    other = ("--queue", project / "other/queue.db")
    queue.jq("enqueue", *other, "--env", "TOKEN=secret", "true")
    queue.jq("backup", *other, project / "monday")
    queue.jq("restore", *other, "--force", project / "monday")
    queue.run("cp", "-a", project / "other/queue.db.storage", project / "saved")

    log = run_after_an_edit(
        queue, project, "--shell", "find monday other saved -type f 2>/dev/null"
    )

    assert log == ""


def inodes_of(folder, name):
    return [path.stat().st_ino for path in Path(folder).glob(f"**/uploads/*/{name}")]


@pytest.mark.parametrize("submitter", ["here", "on another host"])
def test_after_an_edit_only_that_file_is_stored_and_sent(queue, project, far, submitter):
    (project / "weights").write_bytes(os.urandom(1 << 20))
    where = () if submitter == "here" else ("--queue", far.sshd.url(queue.path))
    tasks = []
    for version in "12":
        # With one size and one time, the two differ by their content alone.
        (project / "version").write_text(version)
        os.utime(project / "version", (0, 0))
        tasks.append(queue.enqueue(*where, "--upload", project, "cat", "version", env=far.sshd.env))
        far.work()

    assert [queue.log(task) for task in tasks] == ["1", "2"]
    for folder in (queue.path.parent, queue.folder / "far"):
        first, second = inodes_of(folder, "weights")
        assert first == second
    queue.jq("prune", "--all")
    assert list(queue.path.parent.glob("**/shared-files/*")) == []
