"""Rendering a run of frames, here or on an executor, with only a few in memory at a time."""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from functools import cached_property, lru_cache
from typing import Any

from pyfoe.base.threads import use_threads
from pyfoe.scene import Camera
from pyfoe.synthesizer import NovelViewSynthesizer
from pyfoe.tour.frame import Frame, Recipe

Frames = Generator[Frame, None, None]

_MAX_PENDING = 64


def render_frames(
    synthesizer: NovelViewSynthesizer,
    recipe: Recipe,
    cameras: Iterable[Camera],
    executor: Executor | None = None,
) -> Frames:
    """The frames of these cameras, in order."""
    if executor is None:
        return (recipe.render(synthesizer, camera) for camera in cameras)
    parcel = _Parcel(synthesizer)
    return in_order(lambda camera: executor.submit(_render, parcel, recipe, camera), cameras)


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
