"""RunPod's REST API, version 2, as its OpenAPI file and its own client describe it."""

import re
import shlex
from http import HTTPStatus

from clouds.service import Machine, RefusalError, Reply, Service

RTX_4090 = "NVIDIA GeForce RTX 4090"
POD_FIELDS = {
    *("name", "image", "gpu", "cpu", "cloud", "dataCenterIds", "disk", "ports", "startSsh"),
    *("env", "mounts", "args", "entrypoint", "cmd"),
}
GPU_FIELDS = {"id", "count", "minCudaVersion", "minRamPerGpu", "minVcpuCountPerGpu"}
PAGE = 25
GRAPHQL = r'\s*\w+ (?:\w+ )?{\s*(\w+)\(input: { ?podId: "(\w+)" ?}\)\s*({.*})?\s*}\s*'


def problem(status, detail):
    body = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return RefusalError(status, body)


class Runpod(Service):
    """`gpus` maps an id to its name, its price and its stock by data centre.

    The catalogue shows stock of the types in `sold_out`, but there is none. The next pods take
    their `stuck` status from `stuck`. US-KS-2 has no network volumes. `entrypoint` is the image's,
    and `cuda` is the newest that the hosts' drivers support.
    """

    ROUTES = (
        ("gpus", "GET", r"/v2/catalog/gpus"),
        ("cpus", "GET", r"/v2/catalog/cpus"),
        ("centres", "GET", r"/v2/catalog/datacenters"),
        ("create", "POST", r"/v2/pods"),
        ("list", "GET", r"/v2/pods"),
        ("show", "GET", r"/v2/pods/(\w+)"),
        ("graphql", "POST", r"/graphql"),
        ("change", "POST", r"/v2/pods/(\w+)/action"),
        ("destroy", "DELETE", r"/v2/pods/(\w+)"),
        ("volumes", "GET", r"/v2/network-volumes"),
        ("make_volume", "POST", r"/v2/network-volumes"),
    )

    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.env = {"RUNPOD_URL": self.url, "RUNPOD_API_KEY": self.key}
        self.centres = {"US-KS-2": [], "EU-SE-1": ["STANDARD"], "EU-RO-1": ["STANDARD"]}
        stock = {"US-KS-2": "HIGH", "EU-SE-1": "LOW", "EU-RO-1": "MEDIUM"}
        self.gpus = {
            "NVIDIA H100 80GB HBM3": ("H100 SXM", 2.99, dict(stock)),
            RTX_4090: ("RTX 4090", 0.69, dict(stock)),
            "NVIDIA GeForce RTX 3090": ("RTX 3090", 0.46, dict(stock)),
            "NVIDIA RTX A5000": ("RTX A5000", 0.27, {}),
        }
        # The price of a CPU, and its gigabytes.
        self.cpus = {"cpu3m": (0.055, 8), "cpu3c": (0.03, 2)}
        self.entrypoint = []
        self.cuda = 12.8
        self.sold_out = set()
        self.stuck = []
        self.volumes = []

    def add_stranger(self, label):
        pod = self._add({"name": label, "gpu": {"id": RTX_4090, "count": 1}}, "EU-RO-1", 0.69)
        pod.is_stranger = True
        pod.stuck = "RUNNING"
        return pod

    def add_volume(self, name, size=10, centre="EU-SE-1"):
        volume = {"id": f"vol{len(self.volumes)}", "name": name, "size": size, "dataCenter": centre}
        self.volumes.append(volume | {"type": "STANDARD"})
        (self.folder / volume["id"]).mkdir()
        return self.volumes[-1]

    def leave_the_next_loading(self):
        """Returns what the service says of it."""
        self.stuck.append("STARTING")
        return "STARTING"

    def blank_listing(self, pod, status):
        """A list of that one, in which all that may be null is."""
        known = {"id": pod.id, "name": pod.label, "status": status}
        return {"pods": [dict.fromkeys(self._pod(pod)) | known], "pagination": None}

    def malformed(self, what):
        return problem(422, what)

    def unauthorised(self, key):
        return problem(401, f"invalid token {key}")

    def denied(self):
        return problem(403, "access denied")

    def authorise(self, request, key, identifier=None):
        if request.name == "graphql" and request.machine and "graphql" not in self.own_key_may:
            raise RefusalError(200, {"errors": [{"message": "Unauthorized"}], "data": None})
        super().authorise(request, key, identifier)

    def on_gpus(self, request):
        self._require_stock_query(request, {"count", "cloud", "minCudaVersion"})
        has_hosts = float(request.query.get("minCudaVersion", 0)) <= self.cuda
        gpus = [
            {"id": gpu, "name": name, "memory": 24, "maxCount": {"secure": 8, "community": 0}}
            | {"price": {"secure": price, "community": None}}
            | self._stock(stock if has_hosts else {})
            for gpu, (name, price, stock) in self.gpus.items()
        ]
        return Reply(200, {"gpus": gpus})

    def on_cpus(self, request):
        self._require_stock_query(request, {"vcpuCount"})
        self._require_power_of_two(int(request.query.get("vcpuCount", 2)))
        cpus = [
            {"id": flavour, "vcpu": {"min": 2, "max": 32}, "ramGbPerVcpu": memory}
            | {"price": {"securePerVcpu": price}}
            | self._stock(dict.fromkeys(self.centres, "HIGH"))
            for flavour, (price, memory) in self.cpus.items()
        ]
        return Reply(200, {"cpus": cpus})

    def on_centres(self, request):
        centres = [{"id": c, "networkVolumeTypes": kinds} for c, kinds in self.centres.items()]
        return Reply(200, {"dataCenters": centres})

    def on_create(self, request):
        body = request.body
        self.require(body.keys() <= POD_FIELDS, f"unknown fields in {list(body)}")
        self.require(body.get("name") and body.get("image"), "no name or no image")
        self.require(("gpu" in body) != ("cpu" in body), "not exactly one of gpu and cpu")
        self.require(isinstance(body.get("disk", 1), int), "disk is not an integer")
        self.require(all(isinstance(v, str) for v in body.get("env", {}).values()), "bad env")
        if gpu := body.get("gpu"):
            self.require(gpu.keys() <= GPU_FIELDS and gpu["id"] in self.gpus, f"bad gpu {gpu}")
            _, price, stock = self.gpus[gpu["id"]]
            cost, centres = price * gpu.get("count", 1), list(stock)
        else:
            cpu = body["cpu"]
            self.require(cpu.keys() == {"id", "vcpuCount"} and cpu["id"] in self.cpus, "bad cpu")
            self._require_power_of_two(cpu["vcpuCount"])
            cost, centres = self.cpus[cpu["id"]][0] * cpu["vcpuCount"], list(self.centres)
        centres = [c for c in centres if c in body.get("dataCenterIds", centres)]
        if not centres or (gpu or body["cpu"])["id"] in self.sold_out:
            raise problem(400, "There are no longer any instances available")
        self._require_good_mounts(body, centres[0])
        pod = self._add(body, centres[0], cost)
        pod.stuck = self.stuck.pop(0) if self.stuck else None
        reply = self._pod(pod) | {"status": "PROVISIONING"}
        self.start(pod)
        return Reply(201, reply)

    def on_list(self, request):
        return self._page(request, "pods", [self._pod(pod) for pod in self.existing()])

    def on_show(self, request, identifier):
        return Reply(200, self._pod(self._find(identifier)))

    def on_graphql(self, request):
        """Only what a pod may ask about itself."""
        parts = re.fullmatch(GRAPHQL, request.body["query"], re.DOTALL)
        self.require(parts, f"a bad query {request.body}")
        field, identifier, selection = parts.groups()
        self.require(field in ("pod", "podStop", "podTerminate"), f"no field {field}")
        self.require(bool(selection) == (field != "podTerminate"), "a bad selection")
        pod = self._find(identifier)
        if field == "podTerminate":
            self.remove(pod, request)
        elif field == "podStop":
            self.stop(pod)
        return Reply(200, {"data": {field: {"id": pod.id} if selection else None}})

    def on_change(self, request, identifier):
        pod, action = self._find(identifier), request.body.get("action")
        self.require(action in ("start", "stop"), f"no action {action}")
        if pod.is_stopped == (action == "stop"):
            raise problem(409, f"cannot {action} a pod in this state")
        if action == "stop":
            self.stop(pod)
        elif pod.has_lost_its_host:
            raise problem(400, "There are not enough free GPUs on the host machine")
        else:
            self.start(pod)
        return Reply(200, self._pod(pod))

    def on_destroy(self, request, identifier):
        self.remove(self._find(identifier), request)
        return Reply(204)

    def on_volumes(self, request):
        return self._page(request, "networkVolumes", self.volumes)

    def on_make_volume(self, request):
        body = request.body
        self.require(body.keys() == {"name", "size", "dataCenter"}, f"bad volume {body}")
        self.require(isinstance(body["size"], int) and 10 <= body["size"] <= 4096, "a bad size")
        self.require(self.centres.get(body["dataCenter"]), "that data centre has no volumes")
        return Reply(201, self.add_volume(body["name"], body["size"], body["dataCenter"]))

    def preempt(self, pod):
        """Its host fails, for good."""
        pod.has_lost_its_host = True
        self.stop(pod)

    def stop(self, machine):
        with self.lock:
            super().stop(machine)
            machine.container.erase()

    def start(self, pod):
        request = pod.request
        mounts = request.get("mounts", {})
        volumes = {m["path"]: self.folder / m["volumeId"] for m in mounts.get("network", [])}
        if "persistent" in mounts:
            folder = volumes[mounts["persistent"]["path"]] = self.folder / pod.id / "volume"
            folder.mkdir(parents=True, exist_ok=True)
        own = {"RUNPOD_POD_ID": pod.id, "RUNPOD_DC_ID": pod.centre, "RUNPOD_API_KEY": pod.key}
        gpu = request.get("gpu")
        arguments = request.get("cmd") or shlex.split(request.get("args", ""))
        self.run_container(
            pod,
            [*request.get("entrypoint", self.entrypoint), *arguments],
            request.get("env", {}) | own,
            gpus=[gpu["id"]] * gpu.get("count", 1) if gpu else [],
            volumes=volumes,
        )

    def _add(self, request, centre, cost):
        pod = Machine(self, f"pod{len(self.rented):04}", request["name"], request)
        pod.centre, pod.cost, pod.has_lost_its_host = centre, cost, False
        self.rented.append(pod)
        return pod

    def _find(self, identifier):
        for pod in self.existing():
            if pod.id == identifier:
                self.require(not pod.is_stranger, f"touched the stranger {pod.label}")
                return pod
        raise problem(404, "pod not found")

    def _require_stock_query(self, request, more):
        query = request.query
        self.require(query.keys() <= {"include", "product", *more}, f"bad parameters {query}")
        wanted = (query.get("include"), query.get("product"))
        self.require(not query or wanted == ("AVAILABILITY", "POD"), query)

    def _require_power_of_two(self, count):
        self.require(count >= 2 and count.bit_count() == 1, f"{count} CPUs")

    def _require_good_mounts(self, body, centre):
        mounts = body.get("mounts", {})
        self.require(list(mounts) in ([], ["network"], ["persistent"]), f"bad mounts {mounts}")
        if persistent := mounts.get("persistent"):
            self.require("gpu" in body and persistent["size"] >= 10, "a bad persistent mount")
        if "network" in mounts:
            (mount,) = mounts["network"]
            there = [volume["id"] for volume in self.volumes if volume["dataCenter"] == centre]
            self.require(mount["volumeId"] in there, f"the volume is not in {centre}")
            self.require(body.get("cloud", "SECURE") == "SECURE", "a volume outside Secure Cloud")

    @staticmethod
    def _stock(stock):
        centres = [{"id": c, "name": c, "availability": level} for c, level in stock.items()]
        return (
            {"availability": "HIGH", "dataCenters": centres} if stock else {"availability": "NONE"}
        )

    @staticmethod
    def _page(request, member, rows):
        start = int(request.query.get("cursor", "from=0").removeprefix("from="))
        cursor = f"from={start + PAGE}" if len(rows) > start + PAGE else None
        pagination = {"hasNextPage": bool(cursor), "nextCursor": cursor}
        return Reply(200, {member: rows[start : start + PAGE], "pagination": pagination})

    @staticmethod
    def _pod(pod):
        status, direct = "STARTING", None
        if pod.stuck:
            status = pod.stuck
        elif pod.is_stopped:
            status = "EXITED"
        elif pod.container.listens():
            status = "RUNNING"
            if "22/tcp" in pod.request.get("ports", []):
                direct = {"host": "127.0.0.1", "port": pod.container.port, "username": "root"}
        return {
            **{name: pod.request.get(name) for name in ("name", "image", "gpu", "cpu", "env")},
            "disk": pod.request.get("disk"),
            "mounts": pod.request.get("mounts", {}),
            "id": pod.id,
            "status": status,
            "dataCenterId": pod.centre,
            "runtime": None,
            "cost": 0 if pod.is_stopped else pod.cost,
            "ssh": {"proxy": None, "direct": direct},
        }
