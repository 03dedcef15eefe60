import shutil
import signal

import pytest
from far_workers import Far
from harness import BIN, Queue, wait_until
from remote_hosts import Network, why_unavailable
from sshd import SSHD, Sshd
from stand_in_docker import Daemon
from torch_index import write_real_wheel

# A shell starts background commands with SIGINT ignored, which their children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def queue(tmp_path):
    queue = Queue(tmp_path)
    yield queue
    queue.close()


@pytest.fixture
def docker(queue):
    daemon = Daemon(queue.folder / "docker", BIN.parent / "share/jobq/bwrap")
    yield daemon
    daemon.close()


@pytest.fixture
def make_sshd(tmp_path):
    """Starts servers on loopback: `make_sshd("gpu1", shell="zsh")`."""
    if not SSHD:
        pytest.skip("needs openssh-server")
    servers = []

    def make(name="server", **options):
        servers.append(Sshd(tmp_path / name, name, **options))
        return servers[-1]

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def sshd(make_sshd):
    return make_sshd()


@pytest.fixture
def agent(queue):
    """The environment that leads to an agent."""
    path = queue.folder / "agent"
    queue.start("ssh-agent", "-D", "-a", path.name)
    wait_until(path.exists, "the agent listens")
    return {"SSH_AUTH_SOCK": path.name}  # A socket's whole path would be too long.


@pytest.fixture
def far(queue, sshd):
    far = Far(queue, sshd)
    yield far
    far.link.close()


@pytest.fixture(scope="session")
def torch_wheels(tmp_path_factory):
    """For an Index whose PyTorch really trains."""
    folder = tmp_path_factory.mktemp("wheels")
    write_real_wheel(folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def large_folder(tmp_path):
    """pytest keeps the folders of its last runs."""
    (tmp_path / "large").mkdir()
    yield tmp_path / "large"
    shutil.rmtree(tmp_path / "large")


@pytest.fixture
def network(tmp_path):
    if reason := why_unavailable():
        pytest.skip(reason)
    with Network(tmp_path) as network:
        yield network
