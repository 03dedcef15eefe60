"""What the tests add to scripts that know nothing of jobq: interruptions, and a summary."""

import hashlib
import json
import os
import signal
import tempfile
import time

steps = []
params = json.loads(os.environ.get("JQ_PARAMS", "{}"))


def enter_new_folder():
    """So that no attempt finds what an earlier one left."""
    os.chdir(tempfile.mkdtemp(dir="."))


def step(number):
    """--param plan=stop:7,kill:20 ends the first attempt at step 7 and the second at step 20."""
    steps.append(number)
    plan = params.get("plan", "").split(",")
    attempt = int(os.environ.get("JQ_ATTEMPT", "1"))
    action, _, at = plan[attempt - 1].partition(":") if attempt <= len(plan) else ("", "", "")
    is_last_rank = int(os.environ.get("RANK", "0")) == int(os.environ.get("WORLD_SIZE", "1")) - 1
    if at != str(number) or not is_last_rank:
        return
    if action == "wait":  # For the test to stop or kill the worker.
        import jobq

        print("waiting")
        while not jobq.stop_requested():
            time.sleep(0.02)
    else:
        os.kill(os.getpid(), signal.SIGTERM if action == "stop" else signal.SIGKILL)


def digest(tensors):
    return hashlib.sha256(repr([each.tolist() for each in tensors]).encode()).hexdigest()[:16]


def finish(**summary):
    print("\nsummary", json.dumps({"steps": steps, **summary}))
