"""What a keeper runs for `--preload`: python [FLAGS] jobq_loader.py TARGET MODULE,...

TARGET is the place of the script, `-m` or `-c` among the words of each task's command. This file
is the only frame beneath the task's own, and any Python can read it.
"""

import os
import sys

try:
    import jobq_warm
except Exception:  # This Python is too old, or lacks ctypes.
    offer = [int(number) for number in os.environ["JQ_WARM_START"].split()]
    count, _, text = os.read(offer[2], 128 * 1024).partition(b"\0")
    words = text.split(b"\0")[:-1]
    os.close(offer[1])
    os.close(offer[2])
    variables = dict(word.partition(b"=")[::2] for word in words[int(count) :])
    os.execve(sys.executable, words[: int(count)], variables)

try:
    jobq_warm.await_task()()  # A name for it here would keep the task's objects alive at its exit.
except BaseException as error:
    jobq_warm.prepare_to_end_with(error)
    raise
jobq_warm.prepare_to_end_with(SystemExit())
