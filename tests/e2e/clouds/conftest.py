import pytest

from clouds import CLOUDS
from clouds.renter import Renter


def rent(queue, kind, **options):
    with CLOUDS[kind](queue.folder / kind, **options) as cloud:
        renter = Renter(queue, cloud)
        yield renter
        queue.close()
        print(renter.log.read_text() if renter.log.exists() else "")


@pytest.fixture(params=list(CLOUDS))
def renter(request, queue):
    yield from rent(queue, request.param)


@pytest.fixture
def vast(queue):
    yield from rent(queue, "vast")


@pytest.fixture
def runpod(queue):
    yield from rent(queue, "runpod")


@pytest.fixture
def vast_over_tls(queue):
    yield from rent(queue, "vast", tls=True)
