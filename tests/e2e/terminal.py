"""Runs a program on a pseudo-terminal, as a person would see it."""

import contextlib
import fcntl
import os
import re
import select
import struct
import termios
import unicodedata

from harness import wait_until


def columns(line):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


def without_colour(text):
    return re.sub(r"\x1b\[\d+m", "", text)


class Terminal:
    def __init__(self, queue, *command, width=80, env=None):
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
        self.process = queue.start(
            *("setsid", "--ctty", "--wait", *command),
            env={"TERM": "xterm", "NO_COLOR": "", **(env or {})},
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)
        self._seen = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._master)

    def text(self):
        """All that has been written so far."""
        with contextlib.suppress(OSError):  # The program has closed its end.
            while select.select([self._master], [], [], 0)[0]:
                self._seen += os.read(self._master, 65536)
        return self._seen.decode(errors="replace").replace("\r\n", "\n")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def await_text(self, pattern):
        return wait_until(lambda: re.search(pattern, self.text()), f"{pattern!r} is shown")

    def finish(self):
        wait_until(lambda: (self.text(), self.process.poll())[1] is not None, "it has ended")
        return self.text()


def on_terminal(queue, *args, **options):
    """All that `jq` writes to a terminal."""
    with Terminal(queue, "jq", *args, **options) as terminal:
        return terminal.finish()
