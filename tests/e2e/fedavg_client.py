"""A client that starts at once, as it needs no PyTorch. It acts as the file `roles` says.

Its tensors hold its rank plus one, and it has that many examples.
"""

import json
import math
import struct
import sys
import time
from pathlib import Path

import jobq

flags = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
print(json.dumps(flags))
assert Path(flags["--params"]).read_bytes().startswith(b"PK")
value = int(flags["--rank"]) + 1
role = json.loads(Path("roles").read_text())[value - 1]

tensors = {
    "weight": ("F32", "f", [value] * (3 if role == "misshapen" else 2)),
    "norm.running_var": ("F32", "f", [math.nan if role == "nan" else value]),
    "norm.num_batches_tracked": ("I64", "q", [2**60 + value]),
    "mask": ("F32", "f", [-math.inf]),
}
header, data = {}, b""
for name, (kind, code, values) in tensors.items():
    start, data = len(data), data + struct.pack(f"<{len(values)}{code}", *values)
    header[name] = {"dtype": kind, "shape": [len(values)], "data_offsets": [start, len(data)]}
text = json.dumps(header).encode()
safetensors = struct.pack("<Q", len(text)) + text + data
if role != "silent":
    Path(flags["--output"]).write_bytes(b"oops" if role == "garbled" else safetensors)
if role != "uncounted":
    jobq.result({"examples": 0 if role == "empty" else value})
if role == "late":
    time.sleep(600)
sys.exit(role == "dead")
