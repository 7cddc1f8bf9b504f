"""A bounded cache that threads share."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")


class MemoryCache:
    """Keeps the values used last, up to a number of bytes. Make one per module, not per object."""

    def __init__(self, capacity: int, size_of: Callable[[Any], int]) -> None:
        self._capacity, self._size_of = capacity, size_of
        self._reset()
        os.register_at_fork(after_in_child=self._reset)  # another thread may have held the lock

    def clear(self) -> None:
        with self._lock:
            self._values.clear()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._values: LRUCache[Hashable, Any] = LRUCache(
            self._capacity, lambda value: min(self._capacity, self._size_of(value))
        )

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value kept under `key`, or else ``make()``. Two threads may both make it."""
        with self._lock:
            value = self._values.get(key)
        if value is None:
            value = make()
            with self._lock:
                self._values[key] = value
        return value
