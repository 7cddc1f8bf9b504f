"""A scene's photos with their textures and depth maps, each made when it is first needed."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

import pyfoe
from pyfoe.base.arrays import Doubles
from pyfoe.base.memory import MemoryCache
from pyfoe.base.progress import track
from pyfoe.base.threads import thread_count, thread_map
from pyfoe.candidates import depth_cache, stereo
from pyfoe.candidates.geometry import pinhole_cover, scaled, within_pixels
from pyfoe.candidates.placement import DepthMap
from pyfoe.candidates.selection import Rig
from pyfoe.candidates.stereo import MatchView, Span
from pyfoe.candidates.textures import Texels, color_texture, match_texture, solid
from pyfoe.scene import Camera, Scene

METHOD = 1  # part of each cache key: raise it with any change to the depth maps' values
MAX_SWEEPS = 4  # at once: each holds a cost volume

# Each holds what one view or one batch of depth maps reads, at the largest usual size.
_textures = MemoryCache(320 << 20, lambda texels: texels.nbytes)
_match_views = MemoryCache(192 << 20, lambda view: view.channels.nbytes + view.texture.nbytes)
_depth_maps = MemoryCache(96 << 20, lambda depth: depth.inverse_depth.nbytes)


@dataclass(frozen=True)
class DepthSettings:
    pixels: int  # the most that a depth map has
    n_neighbors: int
    refine: bool  # whether a fine sweep follows a rough one


class Sources:
    """What a new view is made from. Safe among threads; holds no pixels of its own."""

    def __init__(self, scene: Scene, settings: DepthSettings) -> None:
        self.scene, self.settings = scene, settings
        self.cameras = [pinhole_cover(camera) for camera in scene.cameras]
        self.depth_cameras = [within_pixels(camera, settings.pixels) for camera in self.cameras]
        self.rig = Rig(self.cameras)
        self.digests = thread_map(scene.digest, range(len(scene)))
        self.finished: set[int] = set()  # photos whose depth has been made or found
        self.pinned: dict[int, DepthMap] = {}  # maps that came with a saved synthesizer
        self._plans: dict[int, tuple[Span, list[int]]] = {}

    def texture(self, index: int, camera: Camera, detail: float) -> Texels:
        key = self.digests[index], camera.width, camera.height, detail
        return _textures.get(key, lambda: color_texture(self.scene, index, camera, detail))

    def choose(self, camera: Camera, count: int) -> tuple[list[int], Doubles]:
        """The photos to make a view from, and their weights."""
        return self.rig.sources(pinhole_cover(camera), self.scene.depth_range(camera), count)

    def depth_maps(self, indices: Sequence[int]) -> list[DepthMap]:
        self.prepare(indices)
        return [self._depth_map(index) for index in indices]

    def finished_maps(self) -> dict[int, DepthMap]:
        return {index: self._depth_map(index) for index in sorted(self.finished)}

    def pin(self, maps: dict[int, DepthMap]) -> None:
        """Use these maps, which came from a file, and never compute them."""
        for index, depth in maps.items():
            camera = self.depth_cameras[index]
            self.pinned[index] = depth_cache.checked(*depth, (camera.height, camera.width))
        self.finished.update(maps)

    def prepare(self, indices: Iterable[int]) -> None:
        """Make the missing depth maps, a few at a time so that memory stays bounded."""
        missing = sorted(set(indices) - self.finished)
        size = min(thread_count(), MAX_SWEEPS)
        for position in track(range(len(missing)), "depth maps"):
            if position % size == 0:
                self._make(missing[position : position + size])
        if missing:
            depth_cache.trim()
        if len(missing) > MAX_SWEEPS:  # not the one or two that a moving camera adds
            _match_views.clear()  # to make room for rendering

    def _make(self, batch: list[int]) -> None:
        new = [index for index in batch if self._stored(index) is None]
        if self.settings.refine:  # first what the batch shares, so that nothing is made twice
            rough = {other for index in new for other in self._plan(index)[1]}
            thread_map(self._rough_view, rough)
        thread_map(self._depth_map, batch)
        self.finished.update(batch)

    def _stored(self, index: int) -> DepthMap | None:
        camera = self.depth_cameras[index]
        shape = camera.height, camera.width
        return self.pinned.get(index) or depth_cache.load(self._key(index), shape)

    def _depth_map(self, index: int) -> DepthMap:
        def load_or_compute() -> DepthMap:
            found = self._stored(index)
            if found is None:
                found = self._compute(index)
                depth_cache.store(self._key(index), found)
            return found

        return self.pinned.get(index) or _depth_maps.get(self._key(index), load_or_compute)

    def _plan(self, index: int) -> tuple[Span, list[int]]:
        """The inverse depths to expect in a photo, and the photos to match it against."""
        if index not in self._plans:
            near, far = self.scene.depth_range(self.scene.cameras[index])
            count = self.settings.n_neighbors
            neighbors = self.rig.neighbors(index, self.cameras[index], (near, far), count)
            self._plans[index] = (1 / far, max(1 / near, 1.02 / far)), neighbors
        return self._plans[index]

    def _key(self, index: int) -> str:
        """A hash of everything that a photo's depth map depends on."""
        swept = [index, *self._plan(index)[1]] if self.settings.refine else [index]
        inputs = [
            (self._plan(photo)[0], [self.digests[i] for i in (photo, *self._plan(photo)[1])])
            for photo in swept
        ]
        text = repr((pyfoe.__version__, METHOD, self.settings, inputs))
        return hashlib.sha256(text.encode()).hexdigest()

    def _view(self, index: int, scale: float = 1) -> MatchView:
        camera = scaled(self.depth_cameras[index], scale)
        key = self.digests[index], camera.width, camera.height
        return _match_views.get(
            key, lambda: MatchView(camera, *match_texture(self.scene, index, camera))
        )

    def _rough(self, index: int, scale: float) -> DepthMap:
        span, neighbors = self._plan(index)
        view, *others = thread_map(lambda i: self._view(i, scale), [index, *neighbors])
        return self._on_surfaces(index, view.camera, stereo.rough_depth(view, others, span))

    def _rough_view(self, index: int) -> MatchView:
        span, neighbors = self._plan(index)
        key = span, self.settings, *(self.digests[i] for i in (index, *neighbors))
        depth = _depth_maps.get(key, lambda: self._rough(index, 0.5))
        return self._view(index, 0.5)._replace(depth=depth)

    def _compute(self, index: int) -> DepthMap:
        expected, neighbors = self._plan(index)
        camera = self.depth_cameras[index]
        if not neighbors:  # nothing to triangulate from: a plane, which hides nothing
            plane = np.full((camera.height, camera.width), np.mean(expected), np.float32)
            return DepthMap(plane, expected[1])
        if not self.settings.refine:
            return self._rough(index, 1)
        photos = [index, *neighbors]
        rough = thread_map(self._rough_view, photos)
        span = stereo.confirmed_span(rough[0], rough[1:], expected)
        views = thread_map(self._view, photos)
        view, *others = (v._replace(depth=r.depth) for v, r in zip(views, rough, strict=True))
        return self._on_surfaces(index, camera, stereo.fine_depth(view, others, span))

    def _on_surfaces(self, index: int, camera: Camera, depth: DepthMap) -> DepthMap:
        """Clear the depth of transparent and masked pixels."""
        kept = solid(self.scene, index, camera)
        return depth if kept is None else depth._replace(inverse_depth=depth.inverse_depth * kept)
