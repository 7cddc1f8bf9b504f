"""Pinhole stand-ins for cameras, so that no kernel needs to know about lenses."""

from functools import lru_cache

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.scene import Camera
from pyfoe.scene.camera import intrinsic_matrix

MAX_TANGENT = 2.5  # a stand-in reaches 68 degrees from the axis, across and down


def pinhole_cover(camera: Camera) -> Camera:
    """A camera with the same pose and focal lengths and no distortion, which sees all it sees."""
    if camera.is_pinhole:
        return camera
    return _cover(camera.with_pose(np.eye(4))).with_pose(camera.cam_from_world)


@lru_cache(256)
def _cover(camera: Camera) -> Camera:
    grid = np.meshgrid(np.linspace(0, camera.width, 33), np.linspace(0, camera.height, 33))
    rays = camera.rays_at(np.stack(grid, axis=-1))[..., :2].reshape(-1, 2)
    rays = np.vstack([rays[np.isfinite(rays).all(axis=1)], (0, 0)]).clip(-MAX_TANGENT, MAX_TANGENT)
    focal = camera.K.diagonal()[:2]
    low, high = rays.min(axis=0) * focal, rays.max(axis=0) * focal
    width, height = np.ceil(high - low).clip(1, 3 * max(camera.width, camera.height))
    return Camera(width, height, intrinsic_matrix(*focal, *-low), np.eye(4))


def scaled(camera: Camera, scale: float) -> Camera:
    """The camera at another size, but no narrower than the widest vector."""
    return camera.resized(
        max(16, round(camera.width * scale)), max(4, round(camera.height * scale))
    )


def cropped(camera: Camera, left: int, top: int, width: int, height: int) -> Camera:
    """The camera of a rectangle of the picture, which may reach outside it."""
    K = camera.K - [[0, 0, left], [0, 0, top], [0, 0, 0]]
    return Camera(width, height, K, camera.cam_from_world, camera.lens)


def within_pixels(camera: Camera, pixels: float) -> Camera:
    """The camera, reduced if it has more than this many pixels."""
    return scaled(camera, min(1, (pixels / (camera.width * camera.height)) ** 0.5))


def focal_length(camera: Camera) -> float:
    return float(np.sqrt(camera.K[0, 0] * camera.K[1, 1]))


def index_matrix(camera: Camera) -> Doubles:
    """K for array indices, which put the first pixel's centre at (0, 0)."""
    return camera.K - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]


def from_rays(source: Camera, target: Camera) -> Doubles:
    """The 3x4 matrix from (x, y, 1, inverse depth) on a ray of `source` to indices in `target`."""
    offset = target.rotation @ (source.center - target.center)
    return index_matrix(target) @ np.column_stack([target.rotation @ source.rotation.T, offset])


def from_indices(source: Camera, target: Camera) -> Doubles:
    """As `from_rays`, but from (column, row, 1, inverse depth)."""
    matrix = from_rays(source, target)
    matrix[:, :3] = matrix[:, :3] @ np.linalg.inv(index_matrix(source))
    return matrix
