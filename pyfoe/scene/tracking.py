"""Matching two photographs without their poses, to get evidence that is independent of them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyfoe.base.arrays import Doubles
from pyfoe.scene.camera import Camera
from pyfoe.scene.matching import epipolar_geometry, has_company
from pyfoe.scene.thumbnail import PATCH_OFFSETS, PATCH_RADIUS, Thumbnail

_MIN_CORRELATION = 0.85


def track(own: Thumbnail, other: Thumbnail, n_patches: int) -> tuple[Doubles, Doubles]:
    """Pixels (n, 2) of one photograph, and where they clearly are in the other.

    Pixels that stay where they were are left out: a watermark, or the room behind a turntable,
    says nothing about the poses.
    """
    pixels, patches = own.patches(n_patches)
    if not len(pixels) or not len(other.corners):
        return np.empty((0, 2)), np.empty((0, 2))
    side = 2 * PATCH_RADIUS + 1
    columns, rows = (PATCH_OFFSETS + PATCH_RADIUS).T
    windows = sliding_window_view(other.gray, (side, side)).transpose(2, 3, 0, 1)[rows, columns]
    windows -= windows.mean(axis=0)
    windows /= np.sqrt(np.einsum("sij,sij->ij", windows, windows) + 1e-3)
    scores = np.tensordot(patches, windows, 1)
    flat = scores.reshape(len(pixels), -1)
    row, column = np.unravel_index(flat.argmax(axis=1), scores.shape[1:])
    best = scores[np.arange(len(pixels)), row, column]
    for score, y, x in zip(scores, row, column, strict=True):
        score[max(0, y - 3) : y + 4, max(0, x - 3) : x + 4] = -1
    found = np.column_stack([column, row]) + PATCH_RADIUS + 0.5
    motion = (found - pixels) @ (1, 1j)
    clear = (best > _MIN_CORRELATION) & (1.01 - best < 0.6 * (1.01 - flat.max(axis=1)))
    kept = np.flatnonzero(clear & (motion != 0))
    kept = kept[has_company(pixels[kept], motion[kept], np.full(len(kept), 3))]
    return pixels[kept], found[kept]


def epipolar_errors(pixels: Doubles, found: Doubles, own: Camera, other: Camera) -> Doubles:
    """How far each found pixel is from anywhere that a point in front of both cameras could be."""
    homography, epipole = epipolar_geometry(own, other)
    at_infinity = np.column_stack([pixels, np.ones(len(pixels))]) @ homography.T
    # The inverse depth d that best solves found (w + d e.w) = xy + d e.xy
    slope = epipole[:2] - found * epipole[2]
    gap = found * at_infinity[:, 2:] - at_infinity[:, :2]
    inverse_depth = (slope * gap).sum(axis=1) / ((slope * slope).sum(axis=1) + 1e-300)
    nearest = at_infinity + inverse_depth.clip(0)[:, None] * epipole
    with np.errstate(all="ignore"):
        errors = np.linalg.norm(nearest[:, :2] / nearest[:, 2:] - found, axis=1)
    return np.where(nearest[:, 2] > 0, errors, np.inf)
