"""Matching two photographs without their poses, to get evidence that is independent of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from pyfoe.base.arrays import Doubles, Floats
from pyfoe.scene.camera import Camera
from pyfoe.scene.matching import epipolar_geometry, has_company
from pyfoe.scene.thumbnail import PATCH_OFFSETS, PATCH_RADIUS, Thumbnail

_MIN_CORRELATION = 0.85
_FLOOR = 1.02  # as if even a perfect match missed by this much over 1


class Tracks(NamedTuple):
    pixels: Doubles  # (n, 2) in one photograph
    found: Doubles  # (n, 2) in another


def track(own: Thumbnail, others: Sequence[Thumbnail], n_patches: int) -> list[Tracks]:
    """Pixels of one photograph, and where they clearly are in each of some others.

    Patches that recur in their own photograph are left out, and so are those that stay where they
    were: a watermark, or the room behind a turntable, says nothing about the poses.
    """
    corners = own.corners[:n_patches]
    if not len(corners) or max(own.gray.shape) < 8 * PATCH_RADIUS:
        return [Tracks(np.empty((0, 2)), np.empty((0, 2))) for _ in others]
    windows = _windows(own)
    patches = windows[:, corners[:, 1] - PATCH_RADIUS, corners[:, 0] - PATCH_RADIUS].T
    *_, recurrence = _best_two(patches, windows)
    pixels, found = np.add(corners, 0.5), []
    for other in others:
        places, best, rival = _best_two(patches, _windows(other))
        motion = (places - pixels) @ (1, 1j)
        is_clear = _FLOOR - best < 0.6 * (_FLOOR - np.maximum(rival, recurrence))
        kept = np.flatnonzero(is_clear & (best > _MIN_CORRELATION) & (motion != 0))
        kept = kept[has_company(pixels[kept], motion[kept], np.full(len(kept), 3))]
        found.append(Tracks(pixels[kept], places[kept]))
    return found


def _windows(thumbnail: Thumbnail) -> Floats:
    """The normalised patch (samples, rows, columns) at every place, blurred against aliasing."""
    side = 2 * PATCH_RADIUS + 1
    gray = ndimage.gaussian_filter(thumbnail.gray, 0.7)
    gray = np.pad(gray, [(0, max(0, side - length)) for length in gray.shape])
    columns, rows = (PATCH_OFFSETS + PATCH_RADIUS).T
    windows = sliding_window_view(gray, (side, side)).transpose(2, 3, 0, 1)[rows, columns]
    windows -= windows.mean(axis=0)
    windows /= np.sqrt(np.einsum("sij,sij->ij", windows, windows) + 1e-4)
    return windows


def _best_two(patches: Floats, windows: Floats) -> tuple[Doubles, Floats, Floats]:
    """Where each patch correlates best, that correlation, and the best one anywhere else."""
    scores = np.tensordot(patches, windows, 1)
    flat = scores.reshape(len(patches), -1)
    row, column = np.unravel_index(flat.argmax(axis=1), scores.shape[1:])
    best = scores[np.arange(len(patches)), row, column]
    for score, y, x in zip(scores, row, column, strict=True):
        score[max(0, y - 3) : y + 4, max(0, x - 3) : x + 4] = -1
    return np.add(np.column_stack([column, row]), PATCH_RADIUS + 0.5), best, flat.max(axis=1)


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
