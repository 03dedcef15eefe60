"""Runs a program on a pseudo-terminal, as a person would see it."""

import contextlib
import fcntl
import os
import re
import select
import struct
import termios
import unicodedata

import pyte
from harness import wait_until


def columns(line):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


def without_colour(text):
    return re.sub(r"\x1b\[\d+m", "", text)


class Terminal:
    def __init__(self, queue, *command, width=80, height=24, env=None):
        self._master, slave = os.openpty()
        self._settings = termios.tcgetattr(self._master)
        self.resize(width, height)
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

    def resize(self, width, height):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))

    def text(self):
        """All that has been written so far, or a part of it while the program floods us."""
        enough = len(self._seen) + (1 << 18)
        with contextlib.suppress(OSError):  # The program has closed its end.
            while len(self._seen) < enough and select.select([self._master], [], [], 0)[0]:
                self._seen += os.read(self._master, 65536)
        return self._seen.decode(errors="replace").replace("\r\n", "\n")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def await_text(self, pattern):
        return wait_until(lambda: re.search(pattern, self.text()), f"{pattern!r} is shown")

    def finish(self):
        wait_until(lambda: (self.text(), self.process.poll())[1] is not None, "it has ended")
        return self.text()


class FullScreen(Terminal):
    """For a program that draws: what stands on the screen, and not what was written."""

    def __init__(self, *args, **options):
        self.screen = pyte.Screen(80, 24)
        self._stream = pyte.ByteStream(self.screen)
        self._fed = 0
        super().__init__(*args, **options)

    def resize(self, width, height):
        self.screen.resize(height, width)
        super().resize(width, height)

    def cells(self):
        """The rows, in which the second half of a wide character is a zero byte."""
        self.text()
        self._stream.feed(self._seen[self._fed :])
        self._fed = len(self._seen)
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return ["".join(row[x].data or "\0" for x in range(self.screen.columns)) for row in rows]

    def shown(self):
        return "\n".join(row.replace("\0", "").rstrip() for row in self.cells())

    def await_screen(self, *patterns):
        """The screen, once all of `patterns` are on it together."""

        def matching():
            shown = self.shown()
            return all(re.search(pattern, shown, re.MULTILINE) for pattern in patterns) and shown

        try:
            return wait_until(matching, f"{patterns} are shown")
        except AssertionError as error:
            error.add_note(self.shown())
            raise

    def is_restored(self):
        """Whether the settings, and the modes that a program switches, are as they were."""
        modes = dict(re.findall(r"\x1b\[\?(\d+)([hl])", self.text()))
        usual = {"1049": "l", "25": "h", "7": "h", "2004": "l"}
        return modes == usual and termios.tcgetattr(self._master) == self._settings


def on_terminal(queue, *args, **options):
    """All that `jq` writes to a terminal."""
    with Terminal(queue, "jq", *args, **options) as terminal:
        return terminal.finish()
