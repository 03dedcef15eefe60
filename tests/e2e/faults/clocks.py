"""The clocks of the test's own processes. The other half is shifted_clock.cpp."""

import struct

from harness import BIN

from faults import preload


class Clocks:
    def __init__(self, queue):
        self._file = queue.folder / "clock-shifts"
        self._file.touch()
        self._since_boot = 0
        self.calendar = 0
        self.jump(0)
        preload(queue, BIN.parent / "tests/shifted_clock.so")
        queue.env["CLOCK_SHIFTS"] = str(self._file)

    def jump(self, seconds):
        self.calendar += seconds
        with self._file.open("r+b") as file:
            file.write(struct.pack("qq", self.calendar, self._since_boot))

    def sleep(self, seconds):
        self._since_boot += seconds
        self.jump(seconds)
