"""The range of depths that any camera sees.

Each view vouches for some world points: the ends of its stored bounds, the sparse points that it
observes, or failing those, what matching finds. A camera's range covers the points of the views
nearest to it that fall in its frame.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfoe.base.arrays import Doubles
from pyfoe.base.threads import thread_map
from pyfoe.scene.camera import Camera
from pyfoe.scene.layout import Layout
from pyfoe.scene.matching import SAME_DEPTH, has_company, match_view
from pyfoe.scene.photo import Photo
from pyfoe.scene.thumbnail import Thumbnail

N_WITNESSES = 4
MAX_RATIO = 200  # of far to near; anything farther shows no parallax worth a depth
_ENOUGH_POINTS = 30
_MAX_POINTS = 1500  # for each view
_OUTLIER_SHARE = 0.002
_MARGIN = 0.15  # of the span of inverse depths, at each end


class DepthRanges:
    """Finds depth ranges from one scene's own views, and remembers the matches that it makes."""

    def __init__(
        self,
        photos: Sequence[Photo],
        cameras: Sequence[Camera],
        bounds: Doubles | None,
        points: Doubles | None,
        observations: Sequence[NDArray[np.intp]] | None,
    ) -> None:
        self.photos, self.cameras = photos, cameras
        self.bounds, self.points, self.observations = bounds, points, observations
        self._vouched: dict[int, Doubles] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "thumbnail"}

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.cameras)

    @cached_property
    def thumbnail(self) -> Callable[[int], Thumbnail]:
        photos, cameras = self.photos, self.cameras
        return lru_cache(maxsize=32)(lambda index: Thumbnail.of(photos[index], cameras[index]))

    def of(self, camera: Camera) -> tuple[float, float]:
        unlikeness = self.layout.unlikeness(camera.center, camera.rotation[2])
        if self.bounds is not None:
            return self._from_bounds(camera, self.bounds, *_witnesses(unlikeness, N_WITNESSES))
        for count in (N_WITNESSES, 3 * N_WITNESSES):
            points, weights = self._points_near(*_witnesses(unlikeness, count))
            pixels, depths, _ = camera.project(points)
            in_view = (np.abs(pixels / (camera.width, camera.height) - 0.5) < 0.55).all(axis=1)
            if weights[in_view].sum() >= _ENOUGH_POINTS:
                return _range_around(depths[in_view], weights[in_view], _MARGIN)
        if weights[in_view].sum() >= 5:
            return _range_around(depths[in_view], weights[in_view], 3 * _MARGIN)
        if weights.sum() >= 5:  # the camera faces away from everything known
            distances = np.linalg.norm(points - camera.center, axis=1)
            return _range_around(distances, weights, 3 * _MARGIN)
        return self._from_layout(camera)

    def vouched_for(self, views: list[int]) -> list[Doubles]:
        """The surface points of each of these views."""
        missing = [view for view in views if view not in self._vouched]
        self._vouched.update(zip(missing, thread_map(self._points_of, missing), strict=True))
        return [self._vouched[view] for view in views]

    def _points_near(self, views: list[int], weights: Doubles) -> tuple[Doubles, Doubles]:
        points = self.vouched_for(views)
        return np.concatenate(points), np.repeat(weights, list(map(len, points)))

    def _points_of(self, view: int) -> Doubles:
        sparse = self._sparse_points(view)
        if len(sparse) >= _ENOUGH_POINTS:
            return sparse
        matches = match_view(view, self.layout, self.thumbnail)
        depths = 1 / np.maximum(matches.inverse_depth, 0.1 / matches.rate)
        matched = self.thumbnail(view).camera.unproject(matches.pixels, depths)
        return np.concatenate([sparse, matched])

    def _sparse_points(self, view: int) -> Doubles:
        """Those that the view sees, less the strays that every reconstruction has."""
        if self.points is None:
            return np.empty((0, 3))
        points = self.points if self.observations is None else self.points[self.observations[view]]
        points = _thinned(points, 20 * _MAX_POINTS)
        points = _thinned(points[self.cameras[view].project(points)[2]], 3 * _MAX_POINTS)
        pixels, depths, _ = self.cameras[view].project(points)
        kept = has_company(pixels, 1 / depths, SAME_DEPTH / depths)
        # Where a large share has no company, the points are too far apart to be judged by it.
        if kept.sum() < max(0.8 * len(kept), 5 * _ENOUGH_POINTS):
            kept[:] = True
        return _thinned(points[kept], _MAX_POINTS)

    def _from_bounds(
        self, camera: Camera, bounds: Doubles, views: list[int], weights: Doubles
    ) -> tuple[float, float]:
        """Bounds are depths in their own views, so they shrink as the camera moves ahead."""
        offsets = camera.center - self.layout.centers[views]
        ahead = np.einsum("ni,ni->n", offsets, self.layout.axes[views])[:, None]
        inverse = 1 / np.maximum(bounds[views] - ahead, bounds[views] * (0.1, 0.5))
        mean = np.average(inverse, axis=0, weights=weights)
        faded = mean + (inverse - mean) * weights[:, None]
        return float(0.9 / faded[:, 0].max()), float(1.1 / faded[:, 1].min())

    def _from_layout(self, camera: Camera) -> tuple[float, float]:
        """With nothing matched: around the point that the cameras face, if they face one."""
        centers, axes = self.layout.centers, self.layout.axes
        across = np.eye(3) - axes[:, :, None] * axes[:, None, :]
        target, _, rank, _ = np.linalg.lstsq(
            across.sum(axis=0), np.einsum("nij,nj->i", across, centers), rcond=1e-3
        )
        distance = float(camera.rotation[2] @ (target - camera.center))
        if self.layout.extent <= self.layout.resolution:
            return 1.0, float(MAX_RATIO)  # from a single place, every depth looks the same
        if rank == 3 and distance > 0.1 * self.layout.extent:
            return distance / 2.5, distance * 10
        near = self.layout.extent / np.sqrt(len(centers))
        return float(near), float(near * MAX_RATIO)


def _witnesses(unlikeness: Doubles, count: int) -> tuple[list[int], Doubles]:
    """The nearest views, with weights that fade to zero before a view gives way to the next."""
    order = np.argsort(unlikeness, kind="stable")
    if len(order) <= count:
        return order.tolist(), np.ones(len(order))
    gaps = unlikeness[order[count]] * (1 + 1e-6) - unlikeness[order[:count]]
    return order[:count].tolist(), np.minimum(1, 3 * gaps / gaps[0])


def _thinned(points: Doubles, limit: int) -> Doubles:
    return points[:: len(points) // limit + 1]


def _range_around(depths: Doubles, weights: Doubles, margin: float) -> tuple[float, float]:
    """Drop stray points, and leave room for surfaces on which no point was found."""
    order = np.argsort(-depths)
    ranks = np.cumsum(weights[order]) - weights[order] / 2
    shares = np.array([_OUTLIER_SHARE, 0.5, 1 - _OUTLIER_SHARE])
    low, middle, high = np.interp(shares * weights.sum(), ranks, 1 / depths[order].clip(1e-30))
    high = min(high, MAX_RATIO * middle)
    room = margin * (high - low + 0.2 * middle)
    return float(1 / (high + room)), float(1 / max(low - room, (high + room) / MAX_RATIO))
