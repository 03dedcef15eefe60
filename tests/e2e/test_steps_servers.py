"""Artifacts from git, HTTP and S3, with real servers on loopback."""

import contextlib
import io
import os
import socket
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import NOWHERE, wait_until
from sshd import USER, free_port
from steps_harness import Workflow, step

RCLONE = os.environ.get("JOBQ_NEW_RCLONE")
LOGIN = {
    "usernameSecret": {"name": "my-login", "key": "user"},
    "passwordSecret": {"name": "my-login", "key": "password"},
}
SECRETS = {"JQ_SECRET_MY_LOGIN_USER": "ada", "JQ_SECRET_MY_LOGIN_PASSWORD": "p%s $w"}
BASIC_AUTH = "Basic YWRhOnAlcyAkdw=="


@pytest.fixture(autouse=True)
def without_users_settings(queue):
    queue.env = {name: v for name, v in queue.env.items() if not name.startswith(("AWS_", "GIT_"))}
    queue.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "no_proxy": "*"}
    queue.env |= {"RCLONE_CONFIG": os.devnull, "AWS_EC2_METADATA_DISABLED": "true"}


def taking(script, **inputs):
    """A step that starts in /in, where each input has its name."""
    artifacts = [{"name": name, "path": f"/in/{name}", **fields} for name, fields in inputs.items()]
    return step(f"cd /in; {script}") | {"inputs": {"artifacts": artifacts}}


def errors_of(queue, env=None, **inputs):
    """Each input gets a step of its own."""
    steps = {name: taking("true", **{name: fields}) for name, fields in inputs.items()}
    workflow = Workflow(queue, steps, env=env).run(state="failed")
    assert {workflow.result(name)["phase"] for name in inputs} == {"Error"}
    return {name: workflow.error(name) for name in inputs}


def write_tar(path, files):
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))


@pytest.fixture
def site(queue):
    (queue.folder / "site/private").mkdir(parents=True)
    return queue.folder / "site"


@pytest.fixture
def url(site):
    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *args):
            super().__init__(*args, directory=site)

        def do_GET(self):
            if self.path.startswith("/private") and self.headers["Authorization"] != BASIC_AUTH:
                self.send_response(401)
                self.send_header("WWW-Authenticate", "Basic")
            elif self.path == "/moved":
                self.send_response(302)
                self.send_header("Location", "/plain")
            elif self.path == "/cut":
                self.send_response(200)
                self.send_header("Content-Length", "100")
            else:
                return super().do_GET()
            return self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def accepts(port):
    with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.fixture
def repository(queue, site):
    """Its file `f` holds 1, 2 and 3 on main, `side` on a branch and `pull` on no branch."""
    folder = site / "private/code"
    queue.run(
        "sh",
        "-ec",
        f"""git init -qb main {folder}; cd {folder}
        commit() {{ echo $1 > f; git add f; git -c user.name=a -c user.email=a@b commit -qm $1; }}
        commit 1; git tag 1.10; commit 2; commit 3
        git checkout -qb side; commit side
        git checkout -q --detach; commit pull; git update-ref refs/pull/7/head HEAD
        git checkout -q main; git update-server-info""",
    )
    return folder


def test_git_gives_the_revision_that_is_asked_for(queue, repository):
    port = free_port()
    daemon = [f"{queue.run('git', '--exec-path').stdout.strip()}/git-daemon", "--export-all"]
    queue.start(*daemon, "--listen=127.0.0.1", f"--port={port}", f"--base-path={repository.parent}")
    wait_until(lambda: accepts(port), "git listens")
    second = queue.run("git", "-C", repository, "rev-parse", "HEAD~").stdout.strip()
    asked = {
        "a": {},
        "b": {"revision": "1.10"},
        "c": {"revision": "side", "depth": 1},
        "d": {"revision": second, "depth": 1},
        "e": {"branch": "side", "singleBranch": True},
        "f": {"fetch": ["refs/pull/7/head:refs/heads/seven"], "revision": "seven"},
    }
    inputs = {n: {"git": {"repo": f"git://127.0.0.1:{port}/code", **g}} for n, g in asked.items()}
    script = "cat ?/f; git -C c rev-list --count HEAD; git -C e branch -r | grep -c main || true"

    workflow = Workflow(queue, {"show": taking(script, **inputs)}).run()

    assert workflow.log("show").split() == ["3", "1", "side", "2", "side", "pull", "1", "0"]


def test_git_logs_in_with_secrets(queue, repository, url, sshd):
    by_ssh = {
        "repo": f"ssh://{USER}@127.0.0.1:{sshd.port}{repository}",
        "sshPrivateKeySecret": {"name": "deploy", "key": "key"},
        "insecureIgnoreHostKey": True,
    }
    by_http = {"repo": f"{url}/private/code/.git", **LOGIN}
    show = taking("cat ?/f; ! grep -rF 'p%s $w' a/.git", a={"git": by_http}, b={"git": by_ssh})
    env = {**SECRETS, "JQ_SECRET_DEPLOY_KEY": sshd.key.read_text().strip()}

    assert Workflow(queue, {"show": show}, env=env).run().log("show") == "3\n3\n"


def test_git_says_why_it_failed_and_asks_nobody(queue, repository, url):
    private = f"{url}/private/code/.git"
    asker = queue.folder / "ask"
    asker.write_text(f"#!/bin/sh\ntouch {queue.folder}/asked\n")
    asker.chmod(0o755)

    errors = errors_of(
        queue,
        env={"GIT_ASKPASS": str(asker)},
        locked={"git": {"repo": private}},
        unset={"git": {"repo": private, **LOGIN}},
        typo={"git": {"repo": str(repository), "revision": "mian"}},
        option={"git": {"repo": str(repository), "revision": "--help"}},
    )

    assert "could not read Username" in errors["locked"]
    assert not (queue.folder / "asked").exists()
    assert "--env JQ_SECRET_MY_LOGIN_USER" in errors["unset"]
    assert "couldn't find remote ref mian" in errors["typo"]
    assert "'--help' is no revision" in errors["option"]


def test_http_gives_files_and_unpacks_archives_as_argo_does(queue, site, url):
    (site / "plain").write_text("#!/bin/sh\necho ran\n")
    (site / "private/f").write_text("private\n")
    write_tar(site / "one.tgz", {"top/a": "one\n"})
    write_tar(site / "two.tar", {"a": "two\n", "b": ""})
    with zipfile.ZipFile(site / "z.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("top/in/a", "zipped\n")
    header = {"name": "Authorization", "value": BASIC_AUTH}
    show = taking(
        "./moved; cat header login one/a two/a zip/in/a; tar -tf kept; test -f whole -a ! -e none",
        moved={"http": {"url": f"{url}/moved"}, "mode": "0755"},
        header={"http": {"url": f"{url}/private/f", "headers": [header]}},
        login={"http": {"url": f"{url}/private/f", "auth": {"basicAuth": LOGIN}}},
        one={"http": {"url": f"{url}/one.tgz"}},
        two={"http": {"url": f"{url}/two.tar"}, "archive": {"tar": {}}},
        zip={"http": {"url": f"{url}/z.zip"}, "archive": {"zip": {}}},
        kept={"http": {"url": f"{url}/one.tgz"}, "archive": {"none": {}}},
        whole={"http": {"url": f"{url}/z.zip"}},
        none={"http": {"url": f"{url}/none"}, "optional": True},
    )

    log = Workflow(queue, {"show": show}, env=SECRETS).run().log("show")

    assert log.split() == ["ran", "private", "private", "one", "two", "zipped", "top/a"]


def test_only_a_missing_download_passes_as_optional(queue, site, url):
    write_tar(site / "up.tgz", {"../escaped": "1"})
    with zipfile.ZipFile(site / "up.zip", "w") as archive:
        archive.writestr("../escaped", "1")

    errors = errors_of(
        queue,
        missing={"http": {"url": f"{url}/none"}},
        locked={"http": {"url": f"{url}/private/f"}, "optional": True},
        cut={"http": {"url": f"{url}/cut"}, "optional": True},
        down={"http": {"url": NOWHERE}, "optional": True},
        file={"http": {"url": (site / "up.zip").as_uri()}},
        tar={"http": {"url": f"{url}/up.tgz"}},
        zip={"http": {"url": f"{url}/up.zip"}, "archive": {"zip": {}}},
    )

    causes = {"missing": "mark it optional", "locked": "401", "cut": "100 bytes", "down": "connect"}
    causes |= {"file": '"file"', "tar": "tar exited", "zip": "without '..'"}
    for name, cause in causes.items():
        assert f"cannot fetch the input '{name}'" in errors[name]
        assert cause in errors[name]


def test_an_argument_carries_a_location_through_nested_templates(queue, site, url):
    (site / "f").write_text("fetched\n")
    given = {"name": "a", "from": "{{inputs.artifacts.a}}"}
    main = {
        "inputs": {"artifacts": [{"name": "a"}]},
        "steps": [[{"name": "show", "template": "show", "arguments": {"artifacts": [given]}}]],
    }
    arguments = {
        "parameters": [{"name": "file", "value": "f"}],
        "artifacts": [{"name": "a", "http": {"url": url + "/{{workflow.parameters.file}}"}}],
    }

    workflow = Workflow(queue, {"show": taking("cat a", a={})}, main=main, arguments=arguments)

    assert workflow.run().log("show") == "fetched\n"


@pytest.fixture
def bucket(queue, site):
    """The fields that reach the folder `private` of the site as a bucket."""
    if not RCLONE:
        pytest.skip("needs JOBQ_NEW_RCLONE, which ./dev sets")
    queue.env["PATH"] += f":{Path(RCLONE).parent}"
    port = free_port()
    address = f"127.0.0.1:{port}"
    queue.start(RCLONE, "serve", "s3", site, "--addr", address, "--auth-key", "ada,s3cret")
    wait_until(lambda: accepts(port), "rclone listens")
    queue.env |= {"JQ_SECRET_S3_ID": "ada", "JQ_SECRET_S3_KEY": "s3cret", "JQ_SECRET_S3_BAD": "x"}
    return {
        "endpoint": address,
        "insecure": True,
        "bucket": "private",
        "accessKeySecret": {"name": "s3", "key": "id"},
        "secretKeySecret": {"name": "s3", "key": "key"},
    }


def test_s3_gives_objects_and_folders_and_takes_outputs(queue, site, bucket):
    (site / "private/set/in").mkdir(parents=True)
    (site / "private/set/in/a").write_text("deep\n")
    first = taking(
        "cat file folder/in/a; test ! -e none",
        file={"s3": bucket | {"key": "set/in/a"}},
        folder={"s3": bucket | {"key": "set/"}},
        none={"s3": bucket | {"key": "se"}, "optional": True},
    )
    sent = [
        {"name": key[-3:], "path": "/in/folder", "s3": bucket | {"key": key}}
        for key in ("runs/out", "runs/out.tgz")
    ]
    first["outputs"] = {"artifacts": sent}
    second = taking("cat back/in/a", back={"s3": bucket | {"key": "runs/out.tgz"}})

    workflow = Workflow(queue, {"first": first}, {"second": second}).run()

    assert workflow.log("first") + workflow.log("second") == "deep\n" * 3
    assert (site / "private/runs/out/in/a").read_text() == "deep\n"


def test_s3_tells_a_missing_key_from_a_refused_login(queue, bucket):
    wrong = bucket | {"key": "k", "secretKeySecret": {"name": "s3", "key": "bad"}}

    errors = errors_of(
        queue,
        missing={"s3": bucket | {"key": "k"}},
        refused={"s3": wrong, "optional": True},
        homeless={"s3": {"key": "k"}},
    )

    assert "there is nothing at the key 'k'" in errors["missing"]
    assert "403" in errors["refused"]
    assert "--env JQ_ARTIFACT_REPOSITORY=" in errors["homeless"]


def test_onepanels_keys_lead_into_the_default_repository(queue, site, bucket, repository):
    (site / "private/annotations").mkdir()
    (site / "private/annotations/a").write_text("labels\n")
    metrics = """echo '[{"name": "loss", "value": 1}]' > /mnt/tmp/sys-metrics.json"""
    train = step(f"cat /mnt/data/sets/a /mnt/src/f; ls /mnt/data; {metrics}", [("d", "/mnt/data")])
    train["inputs"] = {
        "artifacts": [
            {"name": "data", "path": "/mnt/data/sets/", "s3": {"key": "annotations/"}},
            {"name": "models", "path": "/mnt/data/models/", "optional": True, "s3": {"key": ""}},
            {"name": "src", "path": "/mnt/src", "git": {"repo": str(repository)}},
        ]
    }
    given = {"name": "m", "from": "{{steps.train.outputs.artifacts.sys-metrics}}"}
    calls = [[{"name": name, "template": name}] for name in ("train", "tell")]
    calls[1][0]["arguments"] = {"artifacts": [given]}
    remote = {"TYPE": "s3", "PROVIDER": "Other", "ENDPOINT": f"http://{bucket['endpoint']}"}
    remote |= {"ACCESS_KEY_ID": "ada", "SECRET_ACCESS_KEY": "s3cret"}
    env = {f"RCLONE_CONFIG_STORE_{name}": value for name, value in remote.items()}
    env["JQ_ARTIFACT_REPOSITORY"] = "store:private"
    templates = {"train": train, "tell": taking("cat m", m={})}

    workflow = Workflow(queue, templates, main={"steps": calls}, claims=["d"], env=env).run()

    assert workflow.log("train") == "labels\n3\nsets\n"
    assert "loss" in workflow.log("tell")


def test_an_output_with_nowhere_to_go_is_found_before_the_step_runs(queue, bucket):
    train = step(f"touch {queue.folder}/ran /tmp/out", gives={"out": "/tmp/out"})
    train["outputs"]["artifacts"][0]["s3"] = {"key": "k"}

    workflow = Workflow(queue, {"train": train}).run(state="failed")

    assert "cannot send the output 'out'" in workflow.error("train")
    assert not (queue.folder / "ran").exists()
