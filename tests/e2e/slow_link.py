"""A relay on loopback that a test can meter, hold and cut."""

import contextlib
import socket
import threading


class SlowLink:
    """Carries connections to `sshd`, whose client files are rewritten to go through it."""

    def __init__(self, sshd):
        self.carried = 0
        self._allowance = None
        self._changed = threading.Condition()
        self._sockets = []
        self._target = (sshd.address, sshd.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        for path in (sshd.config, sshd.known_hosts):
            path.write_text(path.read_text().replace(f"{sshd.port}", f"{port}", 1))
        threading.Thread(target=self._accept, daemon=True).start()

    def hold_bulk(self, after):
        """Stalls each connection once it has carried that many bytes. None lets them all go on."""
        with self._changed:
            self._allowance = after
            self._changed.notify_all()

    def cut(self):
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        self.hold_bulk(None)
        for each in [self._listener, *self._sockets]:
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(self._target)
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        total = 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                with self._changed:
                    while self._allowance is not None and total >= self._allowance:
                        self._changed.wait()
                    self.carried += len(data)
                total += len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
