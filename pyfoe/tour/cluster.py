"""Rendering on a Dask cluster, whose machines need share no disk. Needs the cluster extra."""

import secrets
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import distributed

from pyfoe.base.errors import InputError
from pyfoe.base.threads import use_threads
from pyfoe.scene import Camera
from pyfoe.synthesizer import NovelViewSynthesizer
from pyfoe.tour.frame import Frame, Recipe
from pyfoe.tour.workers import Frames, in_order

CONNECT_SECONDS = 5
WORKER_SECONDS = 120

_loading = threading.Lock()


class _FittedScene(distributed.WorkerPlugin):
    """A saved synthesizer. The scheduler hands it once to each worker, even one that joins late."""

    def __init__(self, synthesizer: NovelViewSynthesizer) -> None:
        self.name = f"pyfoe-{secrets.token_hex(8)}"
        self._loaded: NovelViewSynthesizer | None = None
        with _temporary_file() as path:
            synthesizer.save(path)
            self._saved = path.read_bytes()

    def synthesizer(self) -> NovelViewSynthesizer:
        with _loading:
            if self._loaded is None:
                with _temporary_file() as path:
                    path.write_bytes(self._saved)
                    self._loaded, self._saved = NovelViewSynthesizer.load(path), b""
        return self._loaded


@contextmanager
def _temporary_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "fitted.npz")


@contextmanager
def connect(address: str) -> Iterator[distributed.Client]:
    """A client of the scheduler at this address, once it has a worker."""
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error}); start one with 'dask scheduler'"
        ) from error
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
        yield client
    except TimeoutError as error:
        raise InputError(
            f"the scheduler at {address} has no workers; start some with 'dask worker {address}'"
        ) from error
    except (distributed.KilledWorker, CancelledError) as error:
        raise ConnectionError(
            f"the cluster at {address} failed ({error}); finished frames are kept, "
            "so run this again to resume"
        ) from error
    finally:
        client.close()


def render_frames(
    synthesizer: NovelViewSynthesizer,
    recipe: Recipe,
    cameras: Iterable[Camera],
    client: distributed.Client,
) -> Frames:
    """The frames of these cameras, in order. Those of a worker that dies are rendered again."""
    plugin = _FittedScene(synthesizer)
    client.register_plugin(plugin)

    def submit(camera: Camera) -> Any:
        return client.submit(_render, plugin.name, recipe, camera, pure=False)

    try:
        yield from in_order(submit, cameras, 8 + 2 * sum(client.nthreads().values()))
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.unregister_worker_plugin(plugin.name)


def _render(plugin_name: str, recipe: Recipe, camera: Camera) -> Frame:
    plugin: Any = distributed.get_worker().plugins[plugin_name]
    with use_threads(1):  # Dask runs one task on each core
        return recipe.render(plugin.synthesizer(), camera)
