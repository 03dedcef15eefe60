"""Stand-ins for vast.ai and RunPod on loopback, whose machines are containers with a real sshd.

with Vast(folder) as cloud:
    queue.env |= cloud.env
    cloud.fail("create", 500, after=True)
    ...
    assert not cloud.machines()
"""

from clouds.container import needs_containers
from clouds.runpod import Runpod
from clouds.vast import Vast

CLOUDS = {"vast": Vast, "runpod": Runpod}

__all__ = ["CLOUDS", "Runpod", "Vast", "needs_containers"]
