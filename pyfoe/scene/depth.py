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
from pyfoe.scene.matching import Layout, Thumbnail, match_view
from pyfoe.scene.photo import Photo

N_WITNESSES = 4
MAX_RATIO = 200  # of far to near; anything farther shows no parallax worth a depth
_ENOUGH_POINTS = 30
_OUTLIER_SHARE = 0.004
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
        self._matched: dict[int, Doubles] = {}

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
        order = self.layout.nearest(camera.center, camera.rotation[2]).tolist()
        if self.bounds is not None:
            return self._from_bounds(camera, order[:N_WITNESSES], self.bounds)
        for count in (N_WITNESSES, 3 * N_WITNESSES):
            points = self._surface_points(order[:count])
            depths = _depths_in_view(camera, points)
            if len(depths) >= _ENOUGH_POINTS:
                return _range_around(depths)
        if len(depths) >= 5:
            return _range_around(depths, 3 * _MARGIN)
        if len(points) >= 5:  # the camera faces away from everything known
            return _range_around(np.linalg.norm(points - camera.center, axis=1), 3 * _MARGIN)
        return self._from_layout(camera)

    def _surface_points(self, views: list[int]) -> Doubles:
        sparse = np.empty((0, 3)) if self.points is None else self.points
        if self.observations is not None:
            sparse = sparse[np.unique(np.concatenate([self.observations[view] for view in views]))]
        if len(sparse) >= 2 * _ENOUGH_POINTS:
            return sparse
        missing = [view for view in views if view not in self._matched]
        self._matched.update(zip(missing, thread_map(self._match, missing), strict=True))
        return np.concatenate([sparse, *(self._matched[view] for view in views)])

    def _match(self, view: int) -> Doubles:
        matches = match_view(view, self.layout, self.thumbnail)
        depths = 1 / np.maximum(matches.inverse_depth, 0.1 / matches.rate)
        return self.thumbnail(view).camera.unproject(matches.pixels, depths)

    def _from_bounds(
        self, camera: Camera, views: list[int], bounds: Doubles
    ) -> tuple[float, float]:
        """Bounds are depths in their own views, so they move with the camera along its axis."""
        advance = np.einsum(
            "ni,ni->n", camera.center - self.layout.centers[views], self.layout.axes[views]
        )
        near, far = bounds[views].T
        nearest = np.maximum(near - advance, near / 10).min()
        farthest = np.maximum(far - advance, far / 2).max()
        return 0.9 * float(nearest), 1.1 * float(max(nearest, farthest))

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


def _depths_in_view(camera: Camera, points: Doubles) -> Doubles:
    pixels, depths, _ = camera.project(points)
    return depths[(np.abs(pixels / (camera.width, camera.height) - 0.5) < 0.55).all(axis=1)]


def _range_around(depths: Doubles, margin: float = _MARGIN) -> tuple[float, float]:
    """Drop stray points, and leave room for surfaces on which no point was found."""
    shares = (_OUTLIER_SHARE, 0.5, 1 - _OUTLIER_SHARE)
    low, middle, high = np.quantile(1 / np.maximum(depths, 1e-30), shares)
    high = min(high, MAX_RATIO * middle)
    room = margin * (high - low + 0.2 * middle)
    return float(1 / (high + room)), float(1 / max(low - room, (high + room) / MAX_RATIO))
