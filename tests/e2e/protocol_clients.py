"""Makes a call, written as in protocol/cases.json, with each client of the task protocol."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from harness import BIN

FIXTURES = Path(__file__).parent / "protocol"


def pairs(values):
    return [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in values.items()]


def shell_client(call):
    name, argument = next(iter(call.items()))
    step = ["--step", str(call["step"])] if "step" in call else []
    match name:
        case "report":
            words = pairs(argument)
        case "progress":
            words = ["--progress", str(argument)]
        case "note":
            words = ["--note", argument]
        case "port":
            words = ["--port", f"{argument}={call['number']}"]
        case "result":
            words = ["--result", *pairs(argument)]
        case "checkpoint":
            words = ["--checkpoint", argument, *pairs(call.get("metrics", {}))]
        case "checkpoint_part":
            words = ["--part", "--checkpoint", argument, *pairs(call.get("metrics", {}))]
        case "checkpoint_values":
            words = ["--values", *pairs(argument)]
    return ["jq", "report", *step, *words]


def python_client(call):
    # -S leaves only the standard library.
    return [sys.executable, "-S", str(FIXTURES / "client.py"), json.dumps(call)]


def cpp_client(call):
    return [str(BIN.parent / "tests/protocol_client"), json.dumps(call)]


every_client = pytest.mark.parametrize("client", [shell_client, python_client, cpp_client])
library_clients = pytest.mark.parametrize("client", [python_client, cpp_client])


def script(client, *calls):
    return " && ".join(shlex.join(client(call)) for call in calls)
