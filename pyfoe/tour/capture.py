"""The shape of a capture: where the photos were taken from, and what they look at."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pyfoe.base.arrays import Doubles
from pyfoe.base.estimator import check_number
from pyfoe.scene import Camera, Scene
from pyfoe.scene.camera import checked_size, intrinsic_matrix, look_at

Item = TypeVar("Item")
Size = tuple[int, int]

MAX_CAMERAS = 1000  # more than this many add nothing to the shape
_DEPTH_SAMPLES = 3


def evenly(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` of the items, evenly spaced from the first to the last."""
    positions = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[round(position)] for position in positions]


def unit(vectors: Doubles) -> Doubles:
    """Vectors along the last axis, scaled to length 1. Zero vectors stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def typical_depths(scene: Scene, cameras: Sequence[Camera]) -> tuple[float, float]:
    """The near and far depths that these cameras usually see."""
    ranges = [scene.depth_range(camera) for camera in evenly(cameras, _DEPTH_SAMPLES)]
    near, far = np.median(ranges, axis=0)
    return float(near), float(far)


def subject_depth(near: float, far: float) -> float:
    """A guess at the subject's depth: it is nearer the front than the back, in parallax too."""
    return 1 / (0.4 / near + 0.6 / far)


def reframed(camera: Camera, size: Size | None = None, fov: float | None = None) -> Camera:
    """The camera with another size or vertical field of view, in degrees.

    Nothing is stretched. Without `fov`, the view is the largest one that fits inside the old.
    """
    if size is None and fov is None:
        return camera
    width, height = checked_size(*(size or (camera.width, camera.height)))
    (fx, skew, cx), (_, fy, cy) = camera.K[:2]
    if fov is not None:
        focal = focal_length(height, fov)
        K = intrinsic_matrix(focal, focal, width / 2, height / 2)
        return Camera(width, height, K, camera.cam_from_world)
    zoom = max(width / camera.width, height / camera.height)
    K = intrinsic_matrix(
        zoom * fx,
        zoom * fy,
        zoom * (cx - camera.width / 2) + width / 2,
        zoom * (cy - camera.height / 2) + height / 2,
    )
    K[0, 1] = zoom * skew
    return Camera(width, height, K, camera.cam_from_world, camera.lens)


def focal_length(height: int, fov: float) -> float:
    """In pixels, for a vertical field of view in degrees."""
    return height / 2 / np.tan(np.radians(check_number("fov", fov, 0.1, 179)) / 2)


class Capture:
    """What paths and the viewer need to know about a scene's cameras."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.cameras = evenly(scene.cameras, MAX_CAMERAS)
        self.centers = np.array([camera.center for camera in self.cameras])
        rotations = np.array([camera.rotation for camera in self.cameras])
        self.rights, self.ups, self.forwards = rotations[:, 0], -rotations[:, 1], rotations[:, 2]

    @cached_property
    def depths(self) -> tuple[float, float]:
        """The usual near and far depths."""
        return typical_depths(self.scene, self.cameras)

    @cached_property
    def focus(self) -> Doubles:
        """The point nearest to all optical axes, or at the subject's depth if they do not meet."""
        across = np.eye(3) - self.forwards[:, :, None] * self.forwards[:, None, :]
        guess = (self.centers + subject_depth(*self.depths) * self.forwards).mean(axis=0)
        misses = np.einsum("nij,nj->i", across, self.centers - guess) / len(across)
        # The guess holds until the axes spread by more than about 5 degrees.
        meeting = guess + np.linalg.solve(across.mean(axis=0) + 0.008 * np.eye(3), misses)
        depth = np.median(np.sum((meeting - self.centers) * self.forwards, axis=1))
        return meeting if self.depths[0] < depth < self.depths[1] else guess

    @cached_property
    def distance(self) -> float:
        """How far the cameras usually are from what they look at."""
        if self.faces_focus:
            return float(np.median(np.linalg.norm(self.focus - self.centers, axis=1)))
        return subject_depth(*self.depths)

    @cached_property
    def faces_focus(self) -> bool:
        """Whether nearly every photo shows the focus, well inside its frame."""
        pixels = [
            camera.project(self.focus)[0] / (camera.width, camera.height) for camera in self.cameras
        ]
        return bool((np.abs(np.array(pixels) - 0.5) < 0.45).all(axis=1).mean() >= 0.8)

    @cached_property
    def spread(self) -> float:
        """The angle, in degrees, within which nearly all photos face their mean direction."""
        cosines = self.forwards @ unit(self.forwards.mean(axis=0))
        return float(np.degrees(np.arccos(np.clip(np.quantile(cosines, 0.1), -1, 1))))

    @cached_property
    def axis(self) -> Doubles:
        """The direction about which the photographer went round: usually the vertical."""
        mean_up = self.ups.mean(axis=0)
        directions = unit(self.centers - self.focus)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(directions.T, bias=True)))
        if self.spread > 30 and variances[0] < 0.02 * variances[1]:  # a ring, however it lies
            axis = axes[:, 0]
        else:  # people hold a camera level: its x axis is horizontal
            tilt = self.rights.T @ self.rights / len(self.rights)
            axis = np.linalg.eigh(tilt - 0.05 * np.outer(mean_up, mean_up))[1][:, 0]
        return axis if axis @ mean_up >= 0 else -axis

    @cached_property
    def _roll(self) -> Doubles:
        """The quarter turns by which most photos differ from one with `axis` at its top."""
        angles = np.arctan2(self.rights @ self.axis, self.ups @ self.axis)
        quarters = Counter(np.rint(angles / (np.pi / 2)).astype(int) % 4).most_common(1)[0][0]
        roll = np.eye(4)
        roll[:2, :2] = np.linalg.matrix_power([[0, -1], [1, 0]], int(quarters))
        return roll

    def facing_focus(self, center: Doubles) -> Doubles:
        """The cam_from_world of a camera at `center` that is held as the photos were."""
        return self._roll @ look_at(center, self.focus, self.axis)

    @cached_property
    def home(self) -> int:
        """The index in `cameras` of the most central photo."""
        return int(np.linalg.norm(self.centers - self.centers.mean(axis=0), axis=1).argmin())

    @cached_property
    def template(self) -> Camera:
        """A pinhole camera like the typical photo's: the commonest size, at its median zoom."""
        size = Counter((c.width, c.height) for c in self.cameras).most_common(1)[0][0]
        alike = [camera for camera in self.cameras if (camera.width, camera.height) == size]
        typical = sorted(alike, key=lambda camera: camera.K[0, 0])[len(alike) // 2]
        return Camera(*size, typical.K, typical.cam_from_world)

    def _gaps(self, cameras: Sequence[Camera]) -> Doubles:
        """From each camera to each photo: about the angle between their views of the subject."""
        centers = np.array([camera.center for camera in cameras])
        forwards = np.array([camera.rotation[2] for camera in cameras])
        moves = np.linalg.norm(centers[:, None] - self.centers, axis=2) / self.distance
        return np.maximum(moves, np.arccos((forwards @ self.forwards.T).clip(-1, 1)))

    def strays(self, cameras: Sequence[Camera]) -> bool:
        """Whether most of these cameras are too far from every photo to see much."""
        return bool(np.median(self._gaps(evenly(cameras, MAX_CAMERAS)).min(axis=1)) > 1)

    def supports(self, cameras: Sequence[Camera]) -> bool:
        """Whether these cameras are within 16 degrees of a photo, or twice the photos' spacing."""
        spacing = np.median(np.sort(self._gaps(self.cameras))[:, :2].max(axis=1))
        gap = np.quantile(self._gaps(cameras).min(axis=1), 0.9)
        return bool(gap <= max(2 * spacing, np.radians(16)))

    def route(self) -> list[Camera]:
        """The cameras in the order of the walk, which is that of their names unless it leaps."""
        from scipy.sparse import csgraph  # slow to import, and needed by few paths

        gaps = self._gaps(self.cameras) + 1e-6
        tree, steps = csgraph.minimum_spanning_tree(gaps), gaps.diagonal(1)
        longest_step = max(np.radians(60), 2 * tree.max())
        if steps.sum() <= 2.5 * tree.sum() and (steps <= longest_step).all():
            return self.cameras
        start = int(csgraph.dijkstra(tree, directed=False, indices=0).argmax())
        lengths, previous = csgraph.dijkstra(
            tree, directed=False, indices=start, return_predecessors=True
        )
        return [self.cameras[index] for index in _walk_back(previous, int(lengths.argmax()))]


def _walk_back(previous: NDArray[np.integer], end: int) -> list[int]:
    steps = [end]
    while previous[steps[-1]] >= 0:
        steps.append(int(previous[steps[-1]]))
    return steps
