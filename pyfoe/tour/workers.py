"""Rendering a run of frames, here or on an executor, with only a few in memory at a time."""

import copy
import pickle
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import Any

from pyfoe.base.threads import MAX_THREADS, stop_when, thread_count, use_threads
from pyfoe.scene import Camera
from pyfoe.synthesizer import NovelViewSynthesizer
from pyfoe.tour.frame import Frame, Recipe

Frames = Generator[Frame, None, None]

_MAX_PENDING = 64
_MAX_AT_ONCE, _MAX_PIXELS_AT_ONCE = 4, 4_000_000  # of local frames, to bound their memory


def render_frames(
    synthesizer: NovelViewSynthesizer,
    recipe: Recipe,
    cameras: Sequence[Camera],
    executor: Executor | None = None,
) -> Frames:
    """The frames of these cameras, in order."""
    if executor is None:
        return _render_here(synthesizer, recipe, cameras)
    parcel = _Parcel(synthesizer)
    return in_order(lambda camera: executor.submit(_render, parcel, recipe, camera), cameras)


def _render_here(
    synthesizer: NovelViewSynthesizer, recipe: Recipe, cameras: Sequence[Camera]
) -> Frames:
    """A few frames at once keep the threads busier than one frame does."""
    threads = min(synthesizer.n_threads or thread_count(), MAX_THREADS)
    pixels = max((camera.width * camera.height for camera in cameras), default=1)
    at_once = max(1, min(threads, len(cameras), _MAX_AT_ONCE, _MAX_PIXELS_AT_ONCE // pixels))
    sharing = copy.copy(synthesizer).set_params(n_threads=-(-threads // at_once))
    closed = threading.Event()

    def render(camera: Camera) -> Frame:
        with stop_when(closed):
            return recipe.render(sharing, camera)

    with ThreadPoolExecutor(at_once) as pool:
        try:
            yield from in_order(lambda camera: pool.submit(render, camera), cameras, 2 * at_once)
        finally:
            closed.set()


def in_order(
    submit: Callable[[Camera], Future[Frame]],
    cameras: Iterable[Camera],
    max_pending: int = _MAX_PENDING,
) -> Frames:
    """The results of tasks that are submitted a little ahead. Closing it cancels the rest."""
    pending: deque[Future[Frame]] = deque()
    try:
        for camera in cameras:
            pending.append(submit(camera))
            if len(pending) >= max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for task in pending:
            task.cancel()


class _Parcel:
    """A synthesizer that is pickled once, and unpickled once in each process that it reaches."""

    def __init__(self, synthesizer: NovelViewSynthesizer) -> None:
        self.synthesizer = synthesizer

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self.synthesizer)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._pickled,)


@lru_cache(maxsize=1)
def _unpack(pickled: bytes) -> _Parcel:
    return _Parcel(pickle.loads(pickled))


def _render(parcel: _Parcel, recipe: Recipe, camera: Camera) -> Frame:
    with use_threads(1):  # the executor supplies the parallelism
        return recipe.render(parcel.synthesizer, camera)
