"""`--upload`: a task runs in a snapshot of a folder."""

import os
import random
import shutil
import stat

import pytest


@pytest.fixture
def project(queue):
    write(queue.folder / "project", {"run.sh": "#!/bin/sh\ncat data/a\n", "data/a": "first"})
    (queue.folder / "project/run.sh").chmod(0o750)
    return queue.folder / "project"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def snapshots(queue):
    return sorted(queue.folder.glob("state/queue.db.storage/*/uploads/*"))


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def uploaded(queue, folder):
    for snapshot in snapshots(queue):
        shutil.rmtree(snapshot)
    queue.enqueue("--upload", folder, "true")
    (snapshot,) = snapshots(queue)
    return snapshot


def test_later_edits_stay_out_of_a_queued_task(queue, project):
    before = queue.enqueue("--upload", "project", "./run.sh")
    write(project, {"data/a": "second"})
    after = queue.enqueue("--upload", "project", "./run.sh")
    shutil.rmtree(project)

    queue.work()

    assert [queue.log(before), queue.log(after)] == ["first", "second"]


def test_equal_content_is_stored_once(queue, project):
    shutil.copytree(project, queue.folder / "copy")
    queue.jq("enqueue", "--upload", "project", "--array", "1-3", "true")
    queue.enqueue("--upload", "copy", "true")
    assert len(snapshots(queue)) == 1

    (project / "run.sh").chmod(0o640)
    queue.enqueue("--upload", "project", "true")
    assert len(snapshots(queue)) == 2


def test_modes_links_and_empty_folders_are_kept(queue, project):
    (project / "empty").mkdir()
    (project / "sets").symlink_to("/no/such/data")
    (project / "up").symlink_to("..")
    os.mkfifo(project / "pipe")

    snapshot = uploaded(queue, project)

    assert {path.name for path in snapshot.iterdir()} == {"run.sh", "data", "empty", "sets", "up"}
    assert stat.S_IMODE((snapshot / "run.sh").stat().st_mode) == 0o750
    targets = [str((snapshot / link).readlink()) for link in ("sets", "up")]
    assert targets == ["/no/such/data", str(project.parent)]


def test_gitignore_counts_outside_a_repository(queue, project):
    write(project, {".gitignore": "\ufeffdata/\r\n*.pt \r\n", "model.pt": ""})

    assert files_in(uploaded(queue, project)) == {".gitignore", "run.sh"}


@pytest.mark.skipif("JOBQ_OLD_GIT" not in os.environ, reason="needs the environment of ./dev")
@pytest.mark.parametrize("is_repository", [False, True])
def test_an_old_git_leaves_out_secrets_in_untracked_folders(queue, project, is_repository):
    write(project, {".gitignore": ".env\nkeys/\n", "data/.env": "", "data/keys/id": ""})
    if is_repository:
        queue.run("git", "init", cwd=project)
    queue.env["PATH"] = f"{os.environ['JOBQ_OLD_GIT']}:{queue.env['PATH']}"

    assert queue.run("git", "--version").stdout == "git version 2.30.2\n"
    assert files_in(uploaded(queue, project)) == {".gitignore", "run.sh", "data/a"}


def test_a_folder_of_ignored_files_stays_outside_a_repository(queue, project):
    write(project, {"data/.gitignore": "*.pt\n", "data/saved/model.pt": ""})

    assert list((uploaded(queue, project) / "data/saved").iterdir()) == []


def test_the_other_rules_count_in_a_folder_that_is_itself_ignored(queue, project):
    rules = "data/\n*.pt\n/data/deep/secret\n/a\n"
    write(project, {".gitignore": rules})
    write(project / "data/deep", {"a": "", "secret": "", "model.pt": ""})
    queue.run("git", "init", cwd=project)

    assert files_in(uploaded(queue, project / "data/deep")) == {"a"}


@pytest.mark.parametrize("rules", [".gitignore", "data/.gitignore", ".git/info/exclude"])
def test_without_git_only_a_folder_without_rules_is_uploaded(queue, project, rules):
    no_git = {"PATH": queue.env["PATH"].split(":")[0]}
    queue.enqueue("--upload", project, "true", env=no_git)
    write(project, {rules: "secret\n", "data/secret": ""})

    refusal = queue.jq("enqueue", "--upload", project, "true", env=no_git, code=2).stderr

    assert "install or mend git" in refusal
    assert [files_in(snapshot) for snapshot in snapshots(queue)] == [{"run.sh", "data/a"}]


def test_what_is_ignored_is_what_git_ignores(queue):
    repository = queue.folder / "repository"
    folders = ["top/", "top/a/", "top/b/", "top/a/b/", "top/a/b/a/", "top/[a]/"]
    names = ["x.py", "x.pt", "y", "#z", "!w", "sp ", ".hidden"]
    write(repository, {folder + name: "" for folder in folders for name in names})
    queue.run("git", "init", cwd=repository)
    patterns = [
        *("*.pt", "x.*", "y", "y/", "/y", "a", "a/", "/a", "b/", "a/b", "a/*", "a/**", "a/**/"),
        *("**/b/y", "a/**/y", "*/y", "top/a", "top/*/x.p[!y]", "?", "\\#z", "#z", "\\!w", "sp\\ "),
        *("sp ", ".h*", "\\[a]", "", "x**t"),
    ]
    places = [
        ".git/info/exclude",
        ".gitignore",
        *(f"{f}.gitignore" for f in folders[::5] + folders[1:2]),
    ]
    draw = random.Random(1)

    for _ in range(40):
        rules = {
            place: "\n".join(draw.choice(["", "", "!"]) + p for p in draw.sample(patterns, 3))
            for place in places
        }
        write(repository, rules)
        listing = ["git", "-c", "core.excludesFile=", "ls-files", "-z", "-o", "--exclude-standard"]
        expected = set(queue.run(*listing, cwd=repository / "top").stdout.split("\0")[:-1])

        assert files_in(uploaded(queue, repository / "top")) == expected, rules


def test_the_queue_and_the_repository_are_left_out(queue):
    write(queue.folder, {"train.py": "", ".git/HEAD": "", "state/queue.db.txt": ""})
    queue.enqueue("true")
    (queue.folder / "alias.db").hardlink_to(queue.path)

    assert files_in(uploaded(queue, ".")) == {"train.py", "state/queue.db.txt"}


def test_a_large_folder_is_refused_until_the_limit_is_raised(queue, project):
    with (project / "data/big").open("wb") as file:
        file.truncate(2**40)
    refusal = queue.jq("enqueue", "--upload", "project", "true", code=2).stderr
    assert "over the limit of 256M, with 1T or more in 'data'" in refusal
    assert snapshots(queue) == []

    os.truncate(project / "data/big", 2000)
    queue.jq("enqueue", "--upload", "project", "--upload-limit", "1K", "true", code=2)
    assert queue.enqueue("--upload", "project", "--upload-limit", "3K", "true") == 1


def test_a_folder_with_nothing_to_upload_is_refused(queue, project):
    write(project, {".gitignore": "*"})

    assert (
        ".gitignore names everything"
        in queue.jq("enqueue", "--upload", project, "a", code=2).stderr
    )
