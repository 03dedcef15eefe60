"""The unpacked copies of large IDX files change nothing but the time that a task takes."""

import gzip
import time

import fedavg_harness as fedavg
import pytest
from harness import wait_until
from training_harness import needs_jq_job, write_images

pytestmark = needs_jq_job


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = write_images(tmp_path_factory.mktemp("images"), train=1400)
    plain = folder / "train-images-idx3-ubyte"
    packed = plain.with_suffix(".gz")
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    wait_until(lambda: time.time() > packed.stat().st_ctime + 2, "it is old enough to be cached")
    return folder


def federate(queue, images, *options):
    params = {"model": "2nn", "clients": 20, "clients_per_round": 2, "rounds": 2}
    return fedavg.enqueue(queue, *options, data=images, **params)


def test_a_federation_with_warm_starts_and_a_cache_ends_as_one_without(queue, images):
    quick = federate(queue, images, "--env", f"XDG_CACHE_HOME={queue.folder}/cache")
    slow = federate(queue, images, "--env", "XDG_CACHE_HOME=/dev/null", "--env", "JQ_KEEP_WARM=0")

    queue.work()

    assert len(list((queue.folder / "cache/jobq/unpacked").iterdir())) == 1
    assert fedavg.result(queue, quick) == fedavg.result(queue, slow)
    first, second = (fedavg.weights_file(queue, task).read_bytes() for task in (quick, slow))
    assert first == second


def test_a_read_only_cache_is_passed_over(queue, images):
    private_mounts = ("unshare", "--map-root-user", "--mount")
    if queue.run(*private_mounts, "true", code=None).returncode != 0:
        pytest.skip("needs user namespaces")
    folder = queue.folder / "cache/jobq/unpacked"
    folder.mkdir(parents=True)
    script = 'mount -t tmpfs -o ro none "$1" && jq-job train --param steps=1 --param data="$2"'
    cache = {"XDG_CACHE_HOME": str(queue.folder / "cache")}

    done = queue.run(*private_mounts, "sh", "-c", script, "sh", folder, images, env=cache)

    assert "Training on 1260 examples" in done.stdout
    assert done.stderr == ""
