"""Cameras from 3x4 projection matrices, whose scale and sign are arbitrary."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import rq

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError
from pyfoe.scene.camera import Camera, finite_array
from pyfoe.scene.layout import Layout
from pyfoe.scene.matching import match_view
from pyfoe.scene.photo import Photo
from pyfoe.scene.thumbnail import Thumbnail

# Negates the world's z axis.
MIRROR = np.diag([1.0, 1.0, -1.0, 1.0])


def camera_from_projection(matrix: ArrayLike, width: int, height: int) -> Camera:
    """Factor ``P = K [R | t]``, taking the world to be right-handed."""
    P = finite_array(matrix, "the projection matrix", (3, 4))
    if np.linalg.matrix_rank(P[:, :3]) < 3:
        raise InputError(
            "the first three columns of the projection matrix are singular, so the camera has no "
            "centre; pyfoe needs perspective cameras, not affine ones"
        )
    P *= np.linalg.slogdet(P[:, :3])[0] / np.linalg.norm(P[2, :3])
    K, rotation = rq(P[:, :3])
    signs = np.sign(np.diag(K))
    K, rotation = K * signs, signs[:, None] * rotation
    return Camera(width, height, K, np.column_stack([rotation, np.linalg.solve(K, P[:, 3])]))


def mirrored(camera: Camera) -> Camera:
    """The camera of the same projection matrix, in the world whose z axis is negated."""
    return camera.with_pose(-camera.cam_from_world[:3] @ MIRROR)


def world_is_mirrored(
    cameras: Sequence[Camera], photos: Sequence[Photo], points: Doubles | None
) -> bool:
    """Whether the scene lies behind these cameras, as it does if their world is left-handed."""
    if points is not None:
        in_front = [np.mean(camera.project(points)[1] > 0) for camera in cameras[:16]]
        return bool(np.mean(in_front) < 0.25)

    def matches(candidates: Sequence[Camera]) -> int:
        layout = Layout(candidates)
        return sum(
            len(
                match_view(
                    view, layout, lambda i: Thumbnail.of(photos[i], candidates[i]), 200
                ).pixels
            )
            for view in {len(cameras) // 3, 2 * len(cameras) // 3}
        )

    return matches([mirrored(camera) for camera in cameras]) > 2 * matches(cameras) + 10


def warn_if_projective(cameras: Sequence[Camera]) -> None:
    """A projective reconstruction reprojects correctly, but its K and distances mean nothing."""
    skew = max(abs(camera.K[0, 1]) / camera.K[0, 0] for camera in cameras)
    stretch = max(abs(np.log(camera.K[0, 0] / camera.K[1, 1])) for camera in cameras)
    if skew > 0.05 or stretch > 0.4:
        warnings.warn(
            "the projection matrices have strongly skewed or stretched pixels, as those of a "
            "projective reconstruction do; depths and camera paths will be distorted unless "
            "the matrices are upgraded to a metric frame",
            stacklevel=3,
        )
