"""Functions as tasks."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar, overload

from jobq_client.calls import Call, packed
from jobq_client.queues import Queue
from jobq_client.tasks import Task, cancel_unstarted

T = TypeVar("T")


class Executor(concurrent.futures.Executor):
    """Runs each call as a task with these options of `jq enqueue`."""

    def __init__(self, queue: Queue | str | None = None, **options: Any) -> None:
        if "max_workers" in options:
            raise TypeError("in place of max_workers=N, give group='NAME' and limit=N")
        self.queue = queue if isinstance(queue, Queue) else Queue(queue)
        self._options = options
        self._unfinished: set[Any] = set()
        self._is_shut = False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Task[T]:
        return self._submit(fn, [Call(args, kwargs, {})])[0]

    def submit_many(
        self,
        fn: Callable[..., T],
        arguments: Iterable[Sequence[Any]],
        options: Iterable[Mapping[str, Any]] | None = None,
    ) -> list[Task[T]]:
        """Adds a task for each tuple of `arguments`, all or none. Each may have more `options`."""
        each = iter(options or ())
        return self._submit(fn, (Call(args, {}, next(each, {})) for args in arguments))

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
    ) -> Iterator[T]:
        """Adds all the tasks now. If the iteration ends early, the unstarted are cancelled."""
        end = None if timeout is None else time.monotonic() + timeout
        return self._values_of(self.submit_many(fn, zip(*iterables)), end)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_shut = True
        tasks = self._unfinished.copy()
        if cancel_futures:
            cancel_unstarted(self.queue.address, tasks)
        if wait:
            concurrent.futures.wait(tasks)

    def _submit(self, fn: Callable[..., T], calls: Iterable[Call]) -> list[Task[T]]:
        fn, own_options = unwrapped(fn)
        options = {**own_options, **self._options, "queue": None}
        if self._is_shut:
            raise RuntimeError("cannot schedule new futures after shutdown")
        with packed(fn, calls, options, self.queue.address) as entries:
            tasks = self.queue.add(entries, are_functions=True)
        self._unfinished.update(tasks)
        for task in tasks:
            task.add_done_callback(self._unfinished.discard)
        return tasks

    def _values_of(self, tasks: list[Task[T]], end: float | None) -> Iterator[T]:
        tasks.reverse()  # Each is let go with its value.
        try:
            while tasks:
                value = tasks[-1].result(None if end is None else end - time.monotonic())
                tasks.pop()
                yield value
        finally:
            if not sys.is_finalizing():  # Tasks outlive their submitter.
                cancel_unstarted(self.queue.address, tasks)


class Function(Generic[T]):
    """What `@jobq.task` makes of a function. Calling it runs the function here."""

    __qualname__: str

    def __init__(self, function: Callable[..., T], options: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._options = options

    def __call__(self, /, *args: Any, **kwargs: Any) -> T:
        return self._function(*args, **kwargs)

    def options(self, **options: Any) -> Function[T]:
        """A copy with these options added or replaced."""
        return Function(self._target(), {**self._options, **options})

    def submit(self, /, *args: Any, **kwargs: Any) -> Task[T]:
        """A Task among the arguments becomes a dependency, and arrives as its value."""
        return self._executor().submit(self, *args, **kwargs)

    def remote(self, /, *args: Any, **kwargs: Any) -> T:
        """Runs it through the queue, prints its log, and returns its value. Ctrl-C cancels it."""
        task = None
        try:
            with _first_interrupt_put_off():  # Until we know which task the queue has added.
                task = self.submit(*args, **kwargs)
            task.follow()
            return task.result()
        except KeyboardInterrupt:
            if task is not None:
                with contextlib.suppress(Exception):
                    task.cancel()
            raise

    def map(self, *iterables: Iterable[Any], timeout: float | None = None) -> Iterator[T]:
        """As `Executor.map`."""
        return self._executor().map(self, *iterables, timeout=timeout)

    def __reduce__(self) -> Any:
        return (
            self.__qualname__
            if self._is_importable()
            else (Function, (self._function, self._options))
        )

    def _is_importable(self) -> bool:
        module = sys.modules.get(self.__module__)
        name = getattr(self, "__qualname__", "")
        return self.__module__ != "__main__" and getattr(module, name, None) is self

    def _target(self) -> Callable[..., T]:
        """In a module the decorated name is ours, so only we can be pickled by that name."""
        return self if self._is_importable() else self._function

    def _executor(self) -> Executor:
        return Executor(**self._options)


def unwrapped(fn: Callable[..., T]) -> tuple[Callable[..., T], Mapping[str, Any]]:
    """What to pickle for `fn`, and the options that `@jobq.task` gave it."""
    return (fn._target(), fn._options) if isinstance(fn, Function) else (fn, {})


@contextlib.contextmanager
def _first_interrupt_put_off() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, handler))
    try:
        yield
    finally:
        if signal.signal(signal.SIGINT, handler) is handler:
            handler(signal.SIGINT, None)


@overload
def task(function: Callable[..., T], /) -> Function[T]: ...
@overload
def task(**options: Any) -> Callable[[Callable[..., T]], Function[T]]: ...
def task(function: Callable[..., T] | None = None, /, **options: Any) -> Any:
    """Lets a function run as a task. The options are those of `jq enqueue`, and `queue`."""
    if function is None:
        return lambda function: Function(function, options)
    return Function(function, options)
