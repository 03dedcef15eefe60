"""The file in a task's output that holds what one rank's function returned or raised."""

from __future__ import annotations

import os
import threading
import traceback
from typing import IO, Any

import jobq
from jobq_client import rented_values
from jobq_client.errors import Error, RemoteTraceback, TaskFailedError
from jobq_client.pickling import Pickler, Unpickler, read_header, write_header

COMMAND = ["{jq.python}", "-m", "jobq_client.run"]
# Set while a task imports the modules of its function and arguments.
loading_call = threading.Event()


def file_name(rank: int) -> str:
    return f".value.{rank}"


def write_value(path: str, value: Any) -> None:
    with open(path, "wb") as file:
        write_header(file, {})
        Pickler(file).dump(value)


def write_exception(path: str, attempt: int, error: BaseException) -> None:
    """The header has it in words too, since many exceptions do not survive a pickle."""
    words = {
        "summary": "".join(traceback.format_exception_only(type(error), error)).strip(),
        "traceback": "".join(traceback.format_exception(type(error), error, error.__traceback__)),
    }
    with open(path, "wb") as file:
        write_header(file, {"attempt": attempt, **words})
        file.flush()
        Pickler(file).dump(error)


def open_value(output: str | None, task: int, rank: int) -> IO[bytes]:
    if output is None:
        raise TaskFailedError(f"task {task} has no value any more: its files were pruned")
    try:
        return open(os.path.join(output, file_name(rank)), "rb")
    except FileNotFoundError:
        raise TaskFailedError(
            f"task {task} has no value in {output}: its function never returned, or it was pruned"
        ) from None


def read_value(file: IO[bytes], task: int, is_rented: bool) -> Any:
    return load(file, task, read_header(file)["python"], is_rented)


def load(file: IO[bytes], task: int, python: str, is_rented: bool) -> Any:
    if is_rented:
        return rented_values.Unpickler(file, task).load()
    return Unpickler(file, task, python).load()


def read_exception(file: IO[bytes], task: int, attempt: int, is_rented: bool) -> BaseException:
    header = read_header(file)
    if header.get("attempt") != attempt:
        raise Error("the exception is that of an earlier attempt")
    error: object
    try:
        error = load(file, task, header["python"], is_rented)
    except Exception:
        error = None
    if not isinstance(error, Exception):
        error = TaskFailedError(f"task {task} failed: {header['summary']}")
    error.__cause__ = RemoteTraceback(f"in task {task}\n\n{header['traceback']}".rstrip())
    return error


def value_of_input(task: int, is_function: bool) -> Any:
    """What a Task among the arguments is unpickled as."""
    (found,) = (each for each in jobq.inputs() if each["id"] == task)
    if not is_function:
        return found["result"]
    with open_value(found["output"], task, 0) as file:
        return read_value(file, task, found["rented"])
