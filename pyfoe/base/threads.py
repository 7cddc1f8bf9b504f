"""Share kernels that release the GIL among threads. OpenMP is avoided: it hangs after a fork."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from threading import Event
from typing import TypeVar

from pyfoe.base.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

MAX_THREADS = 256
_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_stops: ContextVar[tuple[Event, ...]] = ContextVar("stop_events", default=())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="pyfoe")


os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count() -> int:
    """How many threads the calling code may use: by default, one per usable core."""
    if limit := _limit.get():
        return limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Set the number of threads inside the block; None leaves it as it is."""
    if count is not None and not (isinstance(count, Integral) and 1 <= count <= MAX_THREADS):
        raise InputError(f"the number of threads must be from 1 to {MAX_THREADS}, not {count!r}")
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def stop_when(event: Event) -> Iterator[None]:
    """Once the event is set, work inside the block ends soon with a `CancelledError`."""
    token = _stops.set((*_stops.get(), event))
    try:
        yield
    finally:
        _stops.reset(token)


def _unless_stopped(function: Callable[[Item], Value], item: Item) -> Value:
    if any(event.is_set() for event in _stops.get()):
        raise CancelledError
    return function(item)


def thread_map(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """``[function(item) for item in items]``, on the calling thread and its helpers.

    Nested calls divide the threads between them. After an error or Ctrl-C no further item starts,
    here or in a nested call, so the innermost items should take well under a second.
    """
    pending = list(enumerate(items))[::-1]
    workers = min(thread_count(), len(pending))
    if workers <= 1:
        return [_unless_stopped(function, item) for _, item in reversed(pending)]
    share = thread_count() // workers
    results: dict[int, Value] = {}
    errors: list[BaseException] = []
    abandoned = Event()

    def work() -> None:
        _limit.set(share)
        _stops.set((*_stops.get(), abandoned))
        try:
            while True:
                try:
                    index, item = pending.pop()
                except IndexError:
                    return
                results[index] = _unless_stopped(function, item)
        except BaseException as error:
            errors.append(error)
            abandoned.set()

    helpers = [_pool().submit(copy_context().run, work) for _ in range(workers - 1)]
    try:
        copy_context().run(work)
        wait([helper for helper in helpers if not helper.cancel()])
    finally:
        abandoned.set()
    if errors:
        raise next((error for error in errors if isinstance(error, KeyboardInterrupt)), errors[0])
    return [results[index] for index in range(len(results))]


def for_rows(kernel: Callable[..., Value], height: int, *arguments: object) -> list[Value]:
    """Call ``kernel(*arguments, start, stop)`` on bands of rows, in parallel.

    The bands depend on the height alone, so sums of their results do not vary with the threads.
    """
    rows = max(8, min(32, -(-height // 16)))
    return thread_map(
        lambda start: kernel(*arguments, start, min(start + rows, height)), range(0, height, rows)
    )
