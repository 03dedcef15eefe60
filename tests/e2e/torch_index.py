"""A package index of the test's own, which has PyTorch."""

import contextlib
import functools
import http.server
import threading
import zipfile

from harness import TORCH

# All that jq-job loads on a CPU, of the 4 GB.
CPU_FILES = [
    "torch/version.py",
    *(f"torch/lib/{name}" for name in ("libc10.so", "libgomp.so.1", "libtorch_cpu.so")),
    *(f"nvidia/cu13/lib/{name}" for name in ("libcudart.so.13", "libcupti.so.13")),
]


def write_wheel(folder, version, files, package="torch"):
    """`files` has the text of each, or its path."""
    (folder / package).mkdir(parents=True, exist_ok=True)
    info = f"{package}-{version}.dist-info"
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    path = folder / package / f"{package}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            if isinstance(content, str):
                wheel.writestr(name, content)
            else:
                wheel.write(content, name)


def write_real_wheel(folder):
    write_wheel(folder, "2.11.0", {name: TORCH.parent / name for name in CPU_FILES})


def empty_torch(build, release="2.11.0"):
    """Files that look like PyTorch, and cannot be loaded."""
    version = f"__version__ = '{release}+{build}'\n"
    return {"torch/__init__.py": "", "torch/version.py": version, "torch/lib/libtorch_cpu.so": ""}


class Index(http.server.ThreadingHTTPServer):
    """Serves a folder of wheels. While `gate` is clear, it holds back every download."""

    def __init__(self, folder, address="127.0.0.1"):
        super().__init__((address, 0), functools.partial(_Handler, directory=folder))
        self.url = f"http://{address}:{self.server_port}"
        # What a host without PyTorch needs in order to use it.
        self.env = {"UV_DEFAULT_INDEX": self.url, "JQ_LIBTORCH": "", "JQ_UV": ""}
        self.gate = threading.Event()
        self.gate.set()
        self.downloads = []
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.gate.set()
        self.shutdown()
        self.server_close()


class _Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(".whl"):
            self.server.downloads.append(self.path)
            self.server.gate.wait()
        with contextlib.suppress(ConnectionError):
            super().do_GET()

    def log_message(self, *_):
        pass
