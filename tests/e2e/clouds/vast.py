"""vast.ai's REST API, as its documents and its own client describe it."""

import json
import operator
import re
import time

from sshd import SSHD, make_key

from clouds.container import hold_port
from clouds.service import Machine, RefusalError, Reply, Service

OPERATORS = {
    "eq": operator.eq,
    "neq": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "in": lambda value, values: value in values,
    "notin": lambda value, values: value not in values,
}
CREATE_FIELDS = {
    *("client_id", "image", "disk", "label", "runtype", "env", "onstart", "price", "args", "user"),
    *("cancel_unavail", "image_login", "template_hash_id", "volume_info", "extra", "force"),
    *("python_utf8", "lang_utf8", "use_jupyter_lab", "jupyter_dir"),
}
RUN_TYPES = {"ssh", "ssh_proxy", "ssh_direct", "ssh_direc ssh_proxy"}
# The least seconds between two requests, for when `throttles` is set.
THRESHOLDS = {"create": 4.5, "list": 1, "destroy": 3}
ROWS_A_DAY = 20_000
DAY = 86400

BOOT = f"{SSHD} -D -e & bash /root/onstart.sh"


def error(status, kind, message):
    return RefusalError(status, {"success": False, "error": kind, "msg": message})


def number(value):
    """The vendor's client sends most numbers as strings."""
    if isinstance(value, list):
        return [number(item) for item in value]
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d.]+", value) else value


class Vast(Service):
    """Has eight offers of one RTX 4090 each, from $0.40 an hour, which a test may replace.

    Besides the service's fields, an offer may have `taken`, `outbids`, `blocks_ports`, or `stuck`
    with the fields that its instances report instead of starting. With a `session_key`, the account
    has two-factor login. The account's `variables` go into each container.
    """

    ROUTES = (
        ("names", "GET", r"/api/v0/gpu_names/unique/"),
        ("search", "POST", r"/api/v0/bundles/"),
        ("create", "PUT", r"/api/v0/asks/(\d+)/"),
        ("list", "GET", r"/api/v1/instances/"),
        ("show", "GET", r"/api/v0/instances/(\d+)/"),
        ("attach", "POST", r"/api/v0/instances/(\d+)/ssh/"),
        ("change", "PUT", r"/api/v0/instances/(\d+)/"),
        ("destroy", "DELETE", r"/api/v0/instances/(\d+)/"),
    )

    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.env = {"VAST_URL": self.url, "VAST_API_KEY": self.key}
        self.throttles = False
        self.session_key = None
        self.variables = {}
        self.rows_left = ROWS_A_DAY
        self.offers = []
        self._next_stuck = None
        self._last_asked = {}
        self._dead_port = hold_port()
        for step in range(8):
            self.offer(0.4 + step / 100)

    def offer(self, price, gpu_name="RTX 4090", **fields):
        """The disk costs $0.01 an hour for 40 GB, on top of `price`."""
        number = len(self.offers)
        offer = {
            "id": 100 + number,
            "machine_id": 5000 + number,
            "host_id": 7,
            "duration": 30.0 * DAY,
            "gpu_name": gpu_name,
            "num_gpus": 1,
            "gpu_ram": 24564,
            "compute_cap": 890,
            "gpu_arch": "nvidia",
            "cpu_cores_effective": 8.0,
            "cpu_ram": 32000,
            "cpu_arch": "amd64",
            "dph_base": price,
            "min_bid": price / 2,
            "storage_cost": 0.18,
            "disk_space": 200.0,
            "inet_up": 800.0,
            "inet_down": 900.0,
            "inet_up_cost": 0.004,
            "inet_down_cost": 0.004,
            "direct_port_count": 12,
            "verified": True,
            "external": False,
            "rentable": True,
            "rented": False,
            "cuda_max_good": 12.8,
            "reliability": 0.99,
            "geolocation": "Oslo, NO",
            **fields,
        }
        self.offers.append(offer)
        return offer

    def add_stranger(self, label):
        machine = self._add(label, {"disk": 10}, dict(self.offers[0]))
        machine.is_stranger = True
        machine.stuck = {"actual_status": "running"}
        return machine

    def leave_the_next_loading(self):
        """Returns what the service says of it."""
        self._next_stuck = {"actual_status": "loading", "status_msg": "Pulling\n"}
        return "loading: Pulling"

    def blank_listing(self, machine, status):
        """A list of that one, in which all that may be null is."""
        known = {"id": machine.id, "label": machine.label, "actual_status": status}
        return {"instances": [dict.fromkeys([*self._row(machine), "ports"]) | known]}

    def malformed(self, what):
        return error(400, "invalid_args", what)

    def unauthorised(self, key):
        return error(404, "auth_error", f"Invalid user key {key}")

    def denied(self):
        return error(403, "forbidden", "Your key lacks proper privileges")

    def authorise(self, request, key, identifier=None):
        if request.name == "names" or key == self.session_key:
            return
        if key.startswith("session-"):
            raise error(404, "not_found", "Session expired. Please log in again.")
        if self.session_key and key == self.key and request.name != "search":
            raise error(401, "auth_error", "This requires Two Factor Authentication")
        super().authorise(request, key, identifier)

    def on_names(self, request):
        return Reply(200, {"gpu_names": sorted({offer["gpu_name"] for offer in self.offers})})

    def on_search(self, request):
        query = dict(request.body)
        kind, order = query.pop("type", "on-demand"), query.pop("order", [])
        limit, disk = query.pop("limit", 64), query.pop("allocated_storage", 8)
        self.require(kind in ("on-demand", "bid", "reserved"), f"no type {kind}")
        base = "min_bid" if kind == "bid" else "dph_base"
        rows = [o | {"dph_total": o[base] + o["storage_cost"] * disk / 720} for o in self.offers]
        rows = self._select(rows, query)
        for column, direction in reversed(order):
            rows.sort(key=lambda row: row.get(column, 0), reverse=direction == "desc")
        if self.rows_left <= 0:
            raise error(429, "search_quota_exceeded", "Daily search quota exceeded")
        rows = rows[: min(limit, 64)]
        self.rows_left -= len(rows)
        return Reply(200, {"offers": rows})

    def on_create(self, request, offer_id):
        self._throttle(request)
        offer = next((o for o in self.offers if o["id"] == int(offer_id)), None)
        if not offer or offer["rented"] or offer.get("taken"):
            raise error(404, "invalid_args", f"error 404/3603: no_such_ask {offer_id}")
        body = request.body
        self.require(body.keys() <= CREATE_FIELDS, f"unknown fields in {list(body)}")
        self.require(body.get("image") and body.get("disk", 8) >= 8, "no image, or a small disk")
        self.require(body.get("runtype") in RUN_TYPES, "a run type without SSH")
        self.require(isinstance(body.get("env", {}), dict), "env is not an object")
        self.require(len(body.get("onstart") or "") <= 4096, "onstart is too long")
        self.require(len(body.get("label") or "") <= 256, "the label is too long")
        self.require(body.get("price") is None or 0.001 <= body["price"] <= 128, "a bad bid")
        offer["rented"] = True
        machine = self._add(body.get("label"), body, offer)
        reply = {"success": True, "new_contract": machine.id, "instance_api_key": machine.key}
        if body.get("price") and (offer.get("outbids") or body["price"] < offer["min_bid"]):
            machine.stuck = dict.fromkeys(("cur_state", "intended_status", "next_state"), "stopped")
            return Reply(200, reply | {"success": False})
        machine.stuck, self._next_stuck = self._next_stuck or offer.get("stuck"), None
        self.start(machine)
        return Reply(200, reply)

    def on_list(self, request):
        self._throttle(request)
        known = {"limit", "after_token", "select_filters", "order_by", "select_cols"}
        self.require(request.query.keys() <= known, f"unknown parameters in {request.query}")
        after = int(request.query.get("after_token", "after=0").removeprefix("after="))
        limit = min(int(request.query.get("limit", 25)), 25)
        rows = [self._row(machine) for machine in self.existing() if machine.id > after]
        rows = self._select(rows, json.loads(request.query.get("select_filters", "{}")))
        token = f"after={rows[limit - 1]['id']}" if len(rows) > limit else None
        return Reply(200, {"success": True, "instances": rows[:limit], "next_token": token})

    def on_show(self, request, identifier):
        rows = [self._row(m) for m in self.existing() if m.id == int(identifier)]
        return Reply(200, {"instances": rows[0] if rows else None})

    def on_attach(self, request, identifier):
        key = request.body.get("ssh_key", "")
        self.require(key.startswith("ssh-"), "not a public key")
        self._find(identifier).container.write("/etc/ssh/attached_keys", key + "\n")
        return Reply(200, {"success": True})

    def on_change(self, request, identifier):
        machine, state = self._find(identifier), request.body.get("state")
        self.require(state in ("running", "stopped") or "label" in request.body, "no change")
        machine.label = request.body.get("label", machine.label)
        if state == "stopped":
            self.stop(machine)
        elif state == "running" and machine.is_stopped:
            if machine.offer.get("outbids"):
                return Reply(200, {"success": False, "error": "resources_unavailable"})
            self.start(machine)
        return Reply(200, {"success": True})

    def on_destroy(self, request, identifier):
        self._throttle(request)
        machine = self._find(identifier)
        machine.offer["rented"] = False
        self.remove(machine, request)
        return Reply(200, {"success": True})

    def preempt(self, machine):
        """Someone outbids it, for good."""
        machine.offer |= {"outbids": True, "rentable": False}
        self.stop(machine)

    def start(self, machine):
        container = machine.container
        if not (host_key := container.path("/etc/ssh/host_key")).exists():
            host_key.parent.mkdir(parents=True, exist_ok=True)
            make_key(host_key)
        container.write("/root/onstart.sh", machine.request.get("onstart") or "")
        container.write("/etc/banner", "Welcome to the stand-in for vast.ai.\n")
        own = {"CONTAINER_ID": str(machine.id), "CONTAINER_API_KEY": machine.key}
        self.run_container(
            machine,
            ["sh", "-c", BOOT],
            self.variables | machine.request.get("env", {}) | own,
            gpus=[f"NVIDIA GeForce {machine.offer['gpu_name']}"] * machine.offer["num_gpus"],
            settings="HostKey /etc/ssh/host_key\nBanner /etc/banner\n"
            "AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/attached_keys",
        )

    def _add(self, label, request, offer):
        machine = Machine(self, 9001 + len(self.rented), label, request)
        machine.offer = offer
        # In kB.
        machine.traffic = {"inet_down_billed": None, "inet_up_billed": None}
        machine.start_date = time.time()
        self.rented.append(machine)
        return machine

    def _find(self, identifier):
        for machine in self.existing():
            if machine.id == int(identifier):
                self.require(not machine.is_stranger, f"touched the stranger {machine.label}")
                return machine
        raise error(404, "no_such_instance", f"Instance {identifier} not found")

    def _throttle(self, request):
        last = self._last_asked.get(request.name, -1e9)
        if self.throttles and request.at - last < THRESHOLDS[request.name]:
            raise RefusalError(429, b"API requests too frequent")
        self._last_asked[request.name] = request.at

    def _select(self, rows, filters):
        for column, tests in filters.items():
            self.require(all(column in row for row in rows), f"no column {column}")
            for name, value in tests.items():
                self.require(name in OPERATORS, f"no operator {name}")
                rows = [row for row in rows if OPERATORS[name](row[column], number(value))]
        return rows

    def _row(self, machine):
        offer, request = machine.offer, machine.request
        disk = offer["storage_cost"] * request.get("disk", 8) / 720
        wish = "stopped" if machine.is_stopped else "running"
        row = {
            **{name: offer[name] for name in ("machine_id", "gpu_name", "num_gpus", "geolocation")},
            **{name: offer[name] for name in ("inet_down_cost", "inet_up_cost")},
            **machine.traffic,
            "id": machine.id,
            "label": machine.label,
            "start_date": machine.start_date,
            **dict.fromkeys(("cur_state", "intended_status", "next_state"), wish),
            **dict.fromkeys(("actual_status", "status_msg", "public_ipaddr", "end_date")),
            **dict.fromkeys(("ssh_host", "ssh_port")),
            "dph_total": (request.get("price") or offer["dph_base"]) + disk,
            "storage_total_cost": disk,
            "is_bid": bool(request.get("price")),
            "image_runtype": request.get("runtype"),
            "extra_env": list(request.get("env", {}).items()),
        }
        if machine.stuck:
            return row | machine.stuck
        if machine.is_stopped:
            return row | {"actual_status": "exited"}
        if not machine.container.listens():
            return row
        port = machine.container.port
        row |= {"actual_status": "running", "public_ipaddr": "127.0.0.1\n", "ssh_host": "127.0.0.1"}
        if "direc" in request["runtype"] and offer["direct_port_count"]:
            # Only one of the two ways is open, so a test shows which was taken.
            dead = self._dead_port.getsockname()[1]
            direct, proxy = (dead, port) if offer.get("blocks_ports") else (port, dead)
            ports = {"22/tcp": [{"HostIp": "0.0.0.0", "HostPort": str(direct)}]}
            return row | {"ports": ports, "ssh_port": proxy}
        return row | {"ssh_port": port}

    def close(self):
        self._dead_port.close()
        super().close()
