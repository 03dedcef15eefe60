"""What the two stand-ins share: the HTTP server, keys, the record of requests, and faults."""

import contextlib
import http.server
import json
import re
import secrets
import shutil
import ssl
import subprocess
import threading
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from clouds.container import Container


@dataclass
class Request:
    name: str
    query: dict
    body: object
    # The machine whose own key it carries; None for the account's key.
    machine: object = None
    at: float = field(default_factory=time.monotonic)


@dataclass
class Reply:
    """A status of None closes the connection without an answer. Bytes are sent as they are."""

    status: int | None
    body: object = b""
    headers: dict = field(default_factory=dict)


class RefusalError(Exception):
    def __init__(self, status, body):
        self.reply = Reply(status, body)


@dataclass
class Fault:
    name: str
    reply: Reply
    after: bool
    times: float


class Machine:
    def __init__(self, cloud, identifier, label, request):
        self.id = identifier
        self.label = label
        # The body of the request that made it.
        self.request = request
        self.key = secrets.token_hex(16)
        self.container = Container(cloud.folder / str(identifier))
        self.is_stranger = False
        self.is_stopped = False
        # What the service reports whatever the container does: "loading" for a stuck host.
        self.stuck = None
        # Once it is gone: "account" or "itself".
        self.destroyed_by = None


class Service:
    """Listens until `close`, which also ends its machines and fails on any malformed request.

    hook:      called with each request and "before" or "after" it takes effect
    installed: paths of this host that the image holds
    boots:     False for machines that never start, which need no root
    own_key_may: the requests that a machine's own key may make, about that machine
    forbidden: the requests that the account's key may not make
    """

    # Of (name, method, pattern of the path). Each name is a method of the subclass.
    ROUTES = ()

    def __init__(self, folder, *, tls=False, boots=True):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.key = "account-" + secrets.token_hex(16)
        self.hook = lambda request, when: None
        self.own_key_may = {"change", "destroy"}
        self.forbidden = set()
        self.installed = []
        self.boots = boots
        self.requests = []
        self.mistakes = []
        # All that were ever made, in order.
        self.rented = []
        self.lock = threading.RLock()
        self._faults = []
        self._is_closed = False
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._server.handle_error = lambda *_: None  # Clients are killed in mid-request.
        self.certificate = self._use_tls() if tls else None
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def machines(self):
        """Those that would be billed for, apart from the strangers'."""
        return [m for m in self.existing() if not m.is_stranger]

    def existing(self):
        return [machine for machine in self.rented if not machine.destroyed_by]

    def asked(self, name):
        return [request for request in self.requests if request.name == name]

    def fail(self, name, status, body=b"", headers=None, *, after=False, times=1):
        """Answers so to the next requests of that name, `after` carrying them out or instead."""
        self._faults.append(Fault(name, Reply(status, body, headers or {}), after, times))

    def lose_reply(self, name):
        self.fail(name, None, after=True)

    def mend(self):
        self._faults.clear()

    def stop(self, machine):
        """Also what a pre-emption does: there is no warning."""
        with self.lock:
            machine.is_stopped = True
            machine.container.stop()

    def remove(self, machine, request=None):
        """Without a request, as the user would at the vendor's console."""
        with self.lock:
            machine.container.stop()
            machine.destroyed_by = "itself" if request and request.machine else "account"

    def run_container(self, machine, command, env, **options):
        machine.is_stopped = False
        if self.boots and not machine.stuck:
            trust = {"CURL_CA_BUNDLE": str(self.certificate)} if self.certificate else {}
            installed = [*self.installed, *trust.values()]
            machine.container.start(command, env | trust, installed=installed, **options)

    def require(self, condition, what):
        """A request that the real service would refuse is a fault of jobq's."""
        if not condition:
            self.mistakes.append(what)
            raise self.malformed(what)

    def authorise(self, request, key, identifier=None):
        if own := request.machine:
            is_allowed = request.name in self.own_key_may and identifier in (None, str(own.id))
        elif key == self.key:
            is_allowed = request.name not in self.forbidden
        else:
            raise self.unauthorised(key)
        if not is_allowed:
            raise self.denied()

    def _use_tls(self):
        key, certificate = self.folder / "tls.key", self.folder / "tls.crt"
        command = "openssl req -x509 -newkey ed25519 -nodes -days 2 -subj /CN=stand-in"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", key, "-out", certificate]
        subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self._server.socket = context.wrap_socket(
            self._server.socket, server_side=True, do_handshake_on_connect=False
        )
        return certificate

    def _answer(self, method, address, headers, content):
        url = urlsplit(address)
        routes = [
            (name, match)
            for name, verb, pattern in self.ROUTES
            if verb == method and (match := re.fullmatch(pattern, url.path))
        ]
        self.require(routes, f"there is no {method} {url.path}")
        name, match = routes[0]
        self.require(not content or headers["Content-Type"] == "application/json", "not JSON")
        key = headers.get("Authorization", "").removeprefix("Bearer ")
        owner = next((machine for machine in self.rented if machine.key == key), None)
        request = Request(name, dict(parse_qsl(url.query)), json.loads(content or "{}"), owner)
        self.requests.append(request)
        self.authorise(request, key, *match.groups())

        self.hook(request, "before")
        with self.lock:
            fault = next((f for f in self._faults if f.name == name and f.times > 0), None)
            if fault:
                fault.times -= 1
            if self._is_closed or (fault and not fault.after):
                return fault.reply if fault else Reply(None)
            reply = getattr(self, f"on_{name}")(request, *match.groups())
        self.hook(request, "after")
        return fault.reply if fault else reply

    def _handler(self):
        service = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def answer(self):
                length = int(self.headers.get("Content-Length", 0))
                content = self.rfile.read(length)
                reply = Reply(None)
                try:
                    if len(content) == length:
                        reply = service._answer(self.command, self.path, self.headers, content)
                except RefusalError as refusal:
                    reply = refusal.reply
                except Exception:
                    service.mistakes.append(traceback.format_exc())
                if reply.status is None:
                    self.close_connection = True
                    return
                is_raw = isinstance(reply.body, bytes)
                body = reply.body if is_raw else json.dumps(reply.body).encode()
                kind = "text/plain" if is_raw else "application/json"
                self.send_response(reply.status)
                headers = {"Content-Type": kind, "Content-Length": len(body), **reply.headers}
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_DELETE = answer  # noqa: N815

            def log_message(self, *_):
                pass

        return Handler

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        with self.lock:
            self._is_closed = True
        for machine in self.rented:
            machine.container.stop()
            # Logs stay, to explain a failure; the programs are large.
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(machine.container.path("/root/.local/state/jobq/programs"))
        assert not self.mistakes

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
