import threading
from concurrent.futures import CancelledError

import pytest

from pyfoe.base.memory import MemoryCache
from pyfoe.base.threads import stop_when, thread_count, thread_map, use_threads


def test_results_keep_their_order_and_nested_calls_share_the_threads():
    with use_threads(4):
        assert thread_map(lambda item: item * 2, range(50)) == list(range(0, 100, 2))
        assert thread_map(lambda _: thread_count(), range(2)) == [2, 2]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_stops_nested_work_and_is_the_one_raised(error):
    started, done = threading.Event(), []

    def slow(item):
        started.set()
        done.append(threading.Event().wait(0.01))

    def outer(item):
        if item:
            return thread_map(slow, range(1000))
        started.wait()
        raise error

    with use_threads(2), pytest.raises(error):
        thread_map(outer, range(2))
    assert len(done) < 1000


def test_an_event_cancels_work():
    event, done = threading.Event(), []
    with use_threads(1), stop_when(event), pytest.raises(CancelledError):
        thread_map(lambda item: done.append(item) or event.set(), range(5))
    assert done == [0]


def test_the_memory_cache_forgets_what_was_used_longest_ago():
    cache, made = MemoryCache(2, len), []
    for key in "abacab":
        cache.get(key, lambda key=key: made.append(key) or key)
    assert made == list("abcb")
