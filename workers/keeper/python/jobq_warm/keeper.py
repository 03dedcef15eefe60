"""Speaks with the keeper as <jobq/warm.hpp> does, which describes the messages."""

from __future__ import annotations

import _socket
import contextlib
import ctypes
import os
import struct
import sys
from collections.abc import Callable, Iterator
from typing import NoReturn

libc = ctypes.CDLL(None)
libc.sbrk.restype = ctypes.c_size_t
libc.sbrk.argtypes = [ctypes.c_ssize_t]
libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]

_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_SET_MM, _PR_SET_MM_MAP = 1, 15, 35, 14
_SIGKILL = 9
_LONGEST_MESSAGE = 128 * 1024
_MOST_DESCRIPTORS = 253


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _variables_in(words: list[bytes]) -> dict[bytes, bytes]:
    return dict(word.partition(b"=")[::2] for word in words)


class Identity:
    """A command line and an environment."""

    def __init__(self, message: bytes) -> None:
        count, _, self.text = message.partition(b"\0")
        words = self.text.split(b"\0")[:-1]
        self.words = [os.fsdecode(word) for word in words[: int(count)]]
        self.variables = _variables_in(words[int(count) :])
        self.command_size = sum(len(word) + 1 for word in words[: int(count)])
        self._folder = os.getcwd()

    def start_cold(self) -> NoReturn:
        os.chdir(self._folder)
        os.execve(sys.executable, self.words, self.variables)


class Origin:
    """This process as exec made it."""

    def __init__(self) -> None:
        self.words = _read("/proc/self/cmdline").split(b"\0")[:-1]
        self.variables = _variables_in(_read("/proc/self/environ").split(b"\0")[:-1])
        head, _, rest = _read("/proc/self/stat").rpartition(b")")
        self.name = head.partition(b"(")[2]
        self._fields = {number: int(word) for number, word in enumerate(rest.split()[1:], 4)}

    def can_show(self) -> bool:
        return self._set_addresses(*(self._fields[number] for number in (48, 49, 50, 51)))

    def show(self, identity: Identity, name: bytes) -> None:
        """Makes /proc show these. Recovery knows a task's processes by their JQ_MARKER there."""
        text = ctypes.create_string_buffer(identity.text + name)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(text))  # The kernel reads it until the end.
        start = ctypes.addressof(text)
        middle, end = start + identity.command_size, start + len(identity.text)
        if not self._set_addresses(start, middle, middle, end):
            os._exit(1)
        libc.prctl(_PR_SET_NAME, end, 0, 0, 0)

    def _set_addresses(self, *texts: int) -> bool:
        program = [self._fields[number] for number in (26, 27, 45, 46, 47)]
        packed = struct.pack("11QPIi", *program, libc.sbrk(0), self._fields[28], *texts, 0, 0, -1)
        mm_map = ctypes.create_string_buffer(packed)
        return not libc.prctl(_PR_SET_MM, _PR_SET_MM_MAP, ctypes.addressof(mm_map), len(packed), 0)


@contextlib.contextmanager
def _borrowed(descriptor: int) -> Iterator[_socket.socket]:
    socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET, 0, descriptor)
    socket.setblocking(True)  # A package may have set a default time-out.
    try:
        yield socket
    finally:
        socket.detach()


def _receive(descriptor: int) -> tuple[bytes, list[int]]:
    """Without descriptors if the other end has hung up."""
    with _borrowed(descriptor) as socket:
        room = _socket.CMSG_SPACE(4 * _MOST_DESCRIPTORS)
        text, rights, _, _ = socket.recvmsg(_LONGEST_MESSAGE, room)
    return text, list(memoryview(rights[0][2]).cast("i")) if rights else []


class _Spare:
    """A child of the keeper, which is a subreaper and so adopts what a process between leaves."""

    def __init__(self, settle: Callable[[int], None]) -> None:
        """In the child, this returns once it has been given a line, and has settled with it."""
        pair = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        self._ours, theirs = (end.detach() for end in pair)
        between = os.fork()
        self.is_this_process = between == 0
        if self.is_this_process:
            try:
                os.close(self._ours)
                if os.fork() != 0:
                    os._exit(0)
                (line,) = _receive(theirs)[1]
                settle(line)
                os.close(line)
            except BaseException:
                os._exit(1)
        else:
            os.waitpid(between, 0)  # A parent-death signal that was set earlier would go off.
        os.close(theirs)

    def give(self, line: int) -> None:
        """Returns when the child has settled, or has died."""
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", line))
        with contextlib.suppress(ConnectionError), _borrowed(self._ours) as socket:
            socket.sendmsg([b"line"], [rights], _socket.MSG_NOSIGNAL)
            socket.recv(1)
        os.close(self._ours)


class Offer:
    """The keeper's offer to keep a copy of this process."""

    def __init__(self) -> None:
        self.origin = Origin()
        numbers = map(int, os.environ.pop("JQ_WARM_START").split())
        _, self._keeper, self._first_line, *self._first_tasks_own = numbers
        self._task: Identity

    def first_task(self) -> Identity:
        """Ends the offer for this process, which already has that task's folder and streams."""
        text, given = _receive(self._first_line)
        for descriptor in (self._keeper, self._first_line, *given):
            os.close(descriptor)
        return Identity(text)

    def serve(self, is_current: Callable[[], bool]) -> Identity:
        """Leaves a copy, and returns as the first task. The copy's forks return as later ones."""
        copy = _Spare(self._become_copy)
        if copy.is_this_process:
            self._fork_tasks(is_current)
        else:
            copy.give(self._keeper)
            self._task = self.first_task()
            self.origin.show(self._task, self.origin.name)
        for name in self._task.variables.keys() - self.origin.variables.keys():
            os.environb[name] = self._task.variables[name]
        return self._task

    def _fork_tasks(self, is_current: Callable[[], bool]) -> None:
        """All that the copy gets of a task is a socket, so none is left in its memory.

        It forks ahead of each request, since with PyTorch that takes longer than a short task.
        """
        while not (spare := _Spare(self._become_task)).is_this_process:
            given = _receive(self._keeper)[1]
            if not given or not is_current():
                os._exit(0)
            spare.give(given[0])
            os.close(given[0])
        os.close(self._keeper)

    def _become_copy(self, line: int) -> None:
        for descriptor in (self._first_line, *self._first_tasks_own):
            os.close(descriptor)
        self._become(line, b"jq-warm")

    def _become_task(self, line: int) -> None:
        self._become(line, self.origin.name)

    def _become(self, line: int, name: bytes) -> None:
        """Does what the keeper does between fork and exec, and tells it so."""
        text, (folder, cgroup, stdin, stdout, stderr, *_) = _receive(line)
        os.setpgid(0, 0)
        libc.prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)
        os.fchdir(folder)
        os.write(cgroup, b"0")
        for standard, stream in enumerate((stdin, stdout, stderr)):
            os.dup2(stream, standard)
        for descriptor in (folder, cgroup, stdin, stdout, stderr):
            os.close(descriptor)
        self._task = Identity(text)
        self.origin.show(self._task, name)
        os.write(line, struct.pack("i", os.getpid()))
