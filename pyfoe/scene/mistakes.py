"""The usual ways in which poses come to disagree with photographs, each with its correction."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pyfoe.base.arrays import Doubles
from pyfoe.scene.camera import GL_FLIP, Camera, invert_pose

WRONG_ORDER = "photos and poses are paired in the wrong order"
_CONVENTIONS = (
    "pyfoe's Camera and COLMAP have x right, y down, z forward; "
    "transforms.json has x right, y up, z backward"
)
_DIRECTIONS = "COLMAP and pyfoe's Camera take world-to-camera, transforms.json camera-to-world"


class Mistake(NamedTuple):
    cause: str  # with the way out
    correct: Callable[[int], Camera]  # the camera that a view should have had
    is_subtle: bool = False  # whether most patches can match in spite of it


def _axes(*rows: tuple[int, int, int]) -> Doubles:
    matrix = np.eye(4)
    matrix[:3, :3] = rows
    return matrix


def _from_xyzw(pose: Doubles) -> Doubles:
    quaternion = np.roll(Rotation.from_matrix(pose[:3, :3].copy()).as_quat(), 1)
    return np.column_stack([Rotation.from_quat(quaternion).as_matrix(), pose[:3, 3]])


def _other_axes(change: str) -> str:
    return f"the poses use other camera axes: {change} ({_CONVENTIONS})"


_INVERTED = f"the poses are inverted: invert each matrix ({_DIRECTIONS})"
_BOTH = (
    "the poses are inverted and use other camera axes: invert each matrix, and negate the "
    f"camera's y and z axes ({_DIRECTIONS}; {_CONVENTIONS})"
)
_TURNED = "the photos are rotated by {} degrees, or the poses use other camera axes; turn {}"
# Where the cameras converge, this looks much like the right poses with the depths reversed.
_HALF_TURN = _TURNED.format(180, "them back, or negate x and y")
_MIRROR_X, _MIRROR_Z = np.diag([-1.0, 1, 1, 1]), np.diag([1.0, 1, -1, 1])
_POSE_MISTAKES: list[tuple[str, Callable[[Doubles], Doubles]]] = [
    (_other_axes("negate y and z, to go between OpenGL and OpenCV"), lambda P: GL_FLIP @ P),
    (_INVERTED, invert_pose),
    (_INVERTED, lambda P: GL_FLIP @ invert_pose(GL_FLIP @ P)),
    (_BOTH, lambda P: GL_FLIP @ invert_pose(P)),
    (_BOTH, lambda P: invert_pose(GL_FLIP @ P)),
    (_HALF_TURN, lambda P: np.diag([-1, -1, 1, 1]) @ P),
    (_other_axes("negate x and z"), lambda P: np.diag([-1, 1, -1, 1]) @ P),
    (
        _other_axes("swap x and y and negate z, as for LLFF's down, right, backward"),
        lambda P: _axes((0, 1, 0), (1, 0, 0), (0, 0, -1)) @ P,
    ),
    (
        _other_axes("they have x forward, y left, z up, as robots do"),
        lambda P: _axes((0, -1, 0), (0, 0, -1), (1, 0, 0)) @ P,
    ),
    (_TURNED.format(90, "them back"), lambda P: _axes((0, 1, 0), (-1, 0, 0), (0, 0, 1)) @ P),
    (_TURNED.format(90, "them back"), lambda P: _axes((0, -1, 0), (1, 0, 0), (0, 0, 1)) @ P),
    (
        "the photos are mirrored, or the poses use other, left-handed axes; flip the photos back, "
        "or negate x in both the cameras and the world",
        lambda P: _MIRROR_X @ P @ _MIRROR_X,
    ),
    (
        "the photos are flipped upside down, or the poses use other, left-handed axes, as Unity "
        "does; flip the photos back, or negate y in both the cameras and the world",
        lambda P: GL_FLIP @ _MIRROR_Z @ P @ _MIRROR_Z,
    ),
    (
        "the translations hold the cameras' centres C, as in inverted poses; write -R C instead",
        lambda P: np.column_stack([P[:3, :3], -P[:3, :3] @ P[:3, 3]]),
    ),
    (
        "the rotations are inverted, though the centres are right; transpose each rotation",
        lambda P: np.column_stack([P[:3, :3].T, P[:3, :3].T @ P[:3, :3].T @ P[:3, 3]]),
    ),
    (
        "the rotations are inverted, though the translations are right; transpose each rotation",
        lambda P: np.column_stack([P[:3, :3].T, P[:3, 3]]),
    ),
    ("the quaternions are in the order x y z w; COLMAP's order is w x y z", _from_xyzw),
]


def _natural(name: str) -> list[int | str]:
    return [
        int(part) if part.isdecimal() else part for part in re.split(r"(\d{1,18})", name.lower())
    ]


def _pairings(names: Sequence[str]) -> Iterator[tuple[str, Sequence[int]]]:
    """For each kind of slip, the view whose camera each photograph should have had."""
    views = np.arange(len(names))
    by_number = np.array(sorted(views.tolist(), key=lambda view: _natural(names[view])))
    if (by_number != views).any():
        sorting = "one side counts 1, 2, 10 and the other sorts 1, 10, 2; pad the names with zeros"
        yield sorting, np.argsort(by_number).tolist()
        yield sorting, by_number.tolist()
    yield "one list is reversed; turn it round", views[::-1].tolist()
    for shift in (1, -1):
        yield "they are out of step by one; is a file missing?", np.roll(views, shift).tolist()


def usual_mistakes(cameras: Sequence[Camera], names: Sequence[str]) -> list[Mistake]:
    """The mistakes that affect every view, the likeliest first."""

    def of_pose(change: Callable[[Doubles], Doubles]) -> Callable[[int], Camera]:
        return lambda view: cameras[view].with_pose(change(cameras[view].cam_from_world))

    def of_pairing(order: Sequence[int]) -> Callable[[int], Camera]:
        return lambda view: cameras[view].with_pose(cameras[order[view]].cam_from_world)

    def centered(view: int) -> Camera:
        K = cameras[view].K.copy()
        K[:2] *= cameras[view].width / (2 * K[0, 2])
        return replace(cameras[view], K=K)

    mistakes = [
        Mistake(cause, of_pose(change), cause == _HALF_TURN) for cause, change in _POSE_MISTAKES
    ]
    for how, order in _pairings(names):
        cause = f"{WRONG_ORDER}: {how}"
        mistakes.append(Mistake(cause, of_pairing(order), is_subtle=True))
    offsets = np.array([2 * camera.K[0, 2] / camera.width for camera in cameras])
    if ((offsets > 1e-4) & (offsets < 100) & (np.abs(offsets - 1) > 0.2)).all():
        cause = "the focal length and principal point are for photos of another size; scale them"
        mistakes.append(Mistake(cause, centered))
    return mistakes
