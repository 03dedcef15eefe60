"""Getting Fashion-MNIST, from a mirror and an APT repository on loopback."""

import gzip
import hashlib
import http.server
import shutil
import subprocess
import threading

import pytest
from harness import BIN, DEADLINE, ROOT
from training_harness import DEBIAN_FASHION_MNIST, Task, needs_fashion_mnist, needs_jq_job

pytestmark = [needs_jq_job, needs_fashion_mnist]

FILES = sorted(file.stem for file in DEBIAN_FASHION_MNIST.glob("*.gz"))
TASKS_OWN = ("JQ_TASK", "JQ_EVENTS", "JQ_INPUTS", "JQ_OUTPUT", "JQ_STAGING")


class Site:
    """Serves `root`, and remembers what was asked for."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "site"
        self.root.mkdir()
        self.cache = folder / "cache/jobq/data/fashion-mnist"
        self.requests = []
        self.open = threading.Event()
        self.open.set()
        site = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def __init__(self, *args):
                super().__init__(*args, directory=site.root)

            def send_head(self):
                site.requests.append(self.path)
                site.open.wait(DEADLINE)
                return super().send_head()

            def log_message(self, *args):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,)).start()

        # An APT with none of this host's settings or lists, whose only source is this site.
        for empty in ("apt/etc/apt/apt.conf.d", "apt/etc/apt/preferences.d", "apt/var/lib/dpkg"):
            (folder / empty).mkdir(parents=True)
        (folder / "apt/var/lib/dpkg/status").touch()
        (folder / "apt/etc/apt/sources.list").write_text(f"deb [trusted=yes] {self.url}/ ./\n")
        (folder / "apt.conf").write_text(f'Dir "{folder}/apt";\nAcquire::Retries "0";\n')

    def publish_files(self):
        shutil.copytree(DEBIAN_FASHION_MNIST, self.root / "fashion-mnist")

    def publish_package(self):
        tree = self.folder / "package"
        shutil.copytree(DEBIAN_FASHION_MNIST, tree / "usr/share/datasets/fashion-mnist")
        control = "Package: dataset-fashion-mnist\nVersion: 1\nArchitecture: all\n"
        (tree / "DEBIAN").mkdir()
        (tree / "DEBIAN").chmod(0o755)
        (tree / "DEBIAN/control").write_text(control)
        deb = self.root / "data.deb"
        subprocess.run(["dpkg-deb", "-Znone", "--build", tree, deb], check=True)
        digest = hashlib.sha256(deb.read_bytes()).hexdigest()
        location = f"Filename: data.deb\nSize: {deb.stat().st_size}\nSHA256: {digest}\n"
        (self.root / "Packages").write_text(control + location)

    def task(self, search_path="/nowhere"):
        env = {
            "JQ_DATA_MIRROR": self.url,
            "JQ_DATA_PATH": search_path,
            "APT_CONFIG": self.folder / "apt.conf",
            "no_proxy": "127.0.0.1",
        }
        return Task(self.folder, data="fashion-mnist", model="linear", dry_run=True, env=env)

    def cached(self):
        return sorted(file.name for file in self.cache.iterdir())


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.open.set()
    site.server.shutdown()
    site.server.server_close()


def read_until(process, text):
    assert any(text in line for line in process.stdout)


def test_a_local_copy_comes_first(site):
    task = site.task(search_path=f"/nowhere:{DEBIAN_FASHION_MNIST.parent}").run()

    assert "Training on 54000 examples" in task.stdout
    assert site.requests == []


def test_a_download_shows_progress_and_happens_once(site):
    site.publish_files()

    first, second = site.task().run(), site.task().run()

    assert "100% of 26 MB" in first.stdout
    assert second.result["loss"] == first.result["loss"]
    assert len(site.requests) == 4
    assert site.cached() == FILES


def test_a_task_waits_for_anothers_download_and_takes_over_if_it_is_killed(site):
    site.publish_files()
    site.open.clear()

    with site.task().popen(text=True) as first:
        read_until(first, "Downloading")
        with site.task().popen(text=True) as second, site.task().popen(text=True) as third:
            read_until(second, "Waiting for another task")
            read_until(third, "Waiting for another task")
            first.kill()
            site.open.set()
            logs = second.stdout.read() + third.stdout.read()

    assert (second.returncode, third.returncode) == (0, 0)
    assert logs.count("Downloading") == 4
    assert site.cached() == FILES
    assert not site.cache.with_suffix(".partial").exists()


def test_a_file_with_the_wrong_checksum_is_never_used(site):
    site.publish_files()
    file = site.root / "fashion-mnist/t10k-labels-idx1-ubyte.gz"
    file.write_bytes(gzip.compress(gzip.decompress(file.read_bytes())[:-1] + b"\0"))

    error = site.task().error()

    assert "t10k-labels-idx1-ubyte has the wrong checksum" in error
    assert f"put its four IDX files in {site.cache}" in error
    assert [file.name for file in site.cache.parent.iterdir()] == ["fashion-mnist.lock"]


def test_a_job_that_cannot_download_says_what_to_do_and_leaves_apt_alone(site):
    site.publish_package()

    error = site.task().error()

    assert "404" in error
    assert "install Debian's package dataset-fashion-mnist, put its four IDX files in" in error
    assert site.requests == ["/fashion-mnist/train-images-idx3-ubyte.gz"]


def test_the_demo_turns_to_debians_package(site):
    site.publish_package()
    (site.folder / "bin").symlink_to(BIN)
    demo = [ROOT / "tools/demo.sh", site.folder, "--param", "dry_run=true"]
    env = {name: value for name, value in site.task().env.items() if name not in TASKS_OWN}

    done = subprocess.run(
        demo, env=env, capture_output=True, text=True, timeout=DEADLINE, check=False
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert '"examples":10000' in done.stdout.replace(" ", "")
    assert site.requests[-1].endswith("/data.deb")
    assert site.cached() == [f"{name}.gz" for name in FILES]
