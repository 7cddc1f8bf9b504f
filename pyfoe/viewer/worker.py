"""The one thread that renders for the viewer, and drops work that nobody wants any more."""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from pyfoe.base.errors import InputError
from pyfoe.base.threads import MAX_THREADS, stop_when, use_threads

Value = TypeVar("Value")

_IDLE = object()
_IDLE_SECONDS = 0.3


class Worker:
    """Runs jobs in turn. A client's new job stops its old one, whether waiting or under way.

    When there has been no job for a moment it runs `when_idle`, which any job stops.
    """

    def __init__(self, when_idle: Callable[[], None], n_threads: int) -> None:
        self._when_idle, self._n_threads = when_idle, min(n_threads, MAX_THREADS)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="pyfoe-viewer")
        self._stops: dict[Hashable, threading.Event] = {}
        self._idling: asyncio.Task[None] | None = None
        self._closed = False

    async def run(self, client: Hashable, job: Callable[[], Value]) -> Value | None:
        """The job's result, or None if it went stale first."""
        if self._idling is not None:
            self._idling.cancel()
        try:
            return await self._run(client, job)
        finally:
            if not self._closed and not self._stops.keys() - {_IDLE}:
                self._idling = asyncio.create_task(self._idle())

    def close(self) -> None:
        self._closed = True
        if self._idling is not None:
            self._idling.cancel()
        for stop in self._stops.values():
            stop.set()
        self._thread.shutdown(wait=False)

    async def _idle(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        with suppress(InputError):  # the view that needs a bad photo will report it
            await self._run(_IDLE, self._when_idle)

    async def _run(self, client: Hashable, job: Callable[[], Value]) -> Value | None:
        if client in self._stops:
            self._stops[client].set()
        stop = self._stops[client] = threading.Event()

        def work() -> Value | None:
            with suppress(CancelledError), stop_when(stop), use_threads(self._n_threads):
                return None if stop.is_set() else job()
            return None

        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            stop.set()  # in case the client has hung up
            if self._stops.get(client) is stop:
                del self._stops[client]
