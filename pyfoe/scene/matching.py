"""Sparse stereo: a few hundred patches of a photograph, sought along their epipolar lines."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from pyfoe import kernels
from pyfoe.base.arrays import Doubles, Floats, Ints, Mask
from pyfoe.scene.camera import Camera
from pyfoe.scene.layout import Layout
from pyfoe.scene.thumbnail import PATCH_OFFSETS, THUMBNAIL_SIDE, Thumbnail

N_PATCHES = 500
SAME_DEPTH = 0.08  # neighbouring points on one surface differ by less than this share
# Lengths are in pixels of the thumbnails.
_MAX_POSITIONS = 512
_TOLERANCE = 1.5
_WANTED_PARALLAX = 24
_MIN_CORRELATION = 0.7
_MAX_ZOOM = 2.5


class LineSearch(NamedTuple):
    """For each patch, the outcome of searching one other photograph."""

    inverse_depth: Doubles  # NaN where no position matched clearly
    rate: Doubles  # pixels of parallax per unit of inverse depth there


def epipolar_geometry(own: Camera, other: Camera) -> tuple[Doubles, Doubles]:
    """H and e: the pixel (x, y) at inverse depth d appears in the other at H (x, y, 1) + d e."""
    projection = other.K @ (other.cam_from_world @ own.world_from_cam)[:3]
    return projection[:, :3] @ np.linalg.inv(own.K), projection[:, 3]


def search_lines(pixels: Doubles, patches: Floats, own: Camera, other: Thumbnail) -> LineSearch:
    """Find the patches, taken at these pixels of the camera `own`, in another photograph."""
    homography, epipole = epipolar_geometry(own, other.camera)
    at_infinity = np.column_stack([pixels, np.ones(len(pixels))]) @ homography.T
    with np.errstate(all="ignore"):
        # Nothing that is much nearer than the baseline looks alike from both of its ends.
        limit = 1.5 / np.linalg.norm(own.center - other.camera.center)
        ends, is_visible = _visible_stretch(at_infinity, epipole, other.camera, float(limit))
        x, y, w = np.moveaxis(at_infinity + ends[..., None] * epipole, -1, 0)
        # Divided by w, these four all change evenly along a line in the picture.
        first, last = np.dstack([x / w, y / w, 1 / w, ends / w])
        length = np.where(is_visible, np.hypot(*(last - first).T[:2]), 0)
        counts = np.clip(np.nan_to_num(length) + 2, 3, _MAX_POSITIONS).astype(np.int32) * is_visible
        steps = (last - first) / (counts[:, None] - 1)
        scores = _correlate(other, patches, homography, first, steps, counts)
        x, y, scale, scaled_depth = (first + steps * _clear_peaks(scores, counts)[:, None]).T
        rate = np.hypot(epipole[0] - x * epipole[2], epipole[1] - y * epipole[2]) * scale
        return LineSearch(scaled_depth / scale, rate)


def _correlate(
    other: Thumbnail,
    patches: Floats,
    homography: Doubles,
    first: Doubles,
    steps: Doubles,
    counts: Ints,
) -> Floats:
    lanes = kernels.core.VECTOR_WIDTH
    scores = np.empty((len(patches), -(-counts.max(initial=1) // lanes) * lanes), np.float32)
    offsets, starts, strides = (
        np.ascontiguousarray(array, np.float32)
        for array in (
            PATCH_OFFSETS @ homography[:, :2].T,
            first[:, :3] - (0.5, 0.5, 0),
            steps[:, :3],
        )
    )
    kernels.core.correlate_along_lines(
        other.quads, patches, offsets, starts, strides, counts, scores
    )
    return scores


def _visible_stretch(
    at_infinity: Doubles, epipole: Doubles, camera: Camera, limit: float
) -> tuple[Doubles, Mask]:
    """The least and greatest inverse depths (2, n) at which each ray is in the camera's view."""
    # Each row (a, b, c, d) demands a x + b y + c w + d >= 0 of the homogeneous position.
    walls = np.array(
        [
            (1, 0, -1, 0), (-1, 0, camera.width - 1, 0), (0, 1, -1, 0),
            (0, -1, camera.height - 1, 0), (0, 0, 1, -1 / _MAX_ZOOM), (0, 0, -1, _MAX_ZOOM),
        ]
    )  # fmt: skip
    slack, slope = at_infinity @ walls[:, :3].T + walls[:, 3], walls[:, :3] @ epipole
    crossings = -slack / np.where(slope == 0, 1e-300, slope)
    least = np.where(slope >= 0, crossings, 0).max(axis=1, initial=0)
    greatest = np.where(slope < 0, crossings, limit).min(axis=1, initial=limit)
    return np.stack([least, greatest]), least < greatest


def _clear_peaks(scores: Floats, counts: Ints) -> Doubles:
    """Where each row peaks, between positions; NaN if the peak is low or has a rival."""
    positions, rows = np.arange(scores.shape[1], dtype=np.int32), np.arange(len(scores))
    scores[positions >= counts[:, None]] = -1
    peak = scores.argmax(axis=1).astype(np.int32)
    before, best, after = (
        scores[rows, np.minimum(peak + i, counts - 1).clip(0)] for i in (-1, 0, 1)
    )
    shift = np.where(peak > 0, (after - before) / (2 * (2 * best - before - after) + 1e-9), 0)
    rival = np.where(np.abs(positions - peak[:, None]) > 3, scores, -1).max(axis=1)
    clear = (best > _MIN_CORRELATION) & (1.01 - best < 0.75 * (1.01 - rival)) & (peak < counts - 1)
    return np.where(clear, peak + shift, np.nan)


class Matches(NamedTuple):
    """The patches of one photograph whose depth the other photographs confirm."""

    pixels: Doubles
    inverse_depth: Doubles
    rate: Doubles  # pixels of parallax per unit of inverse depth
    partners: list[int]


def match(own: Thumbnail, others: dict[int, Thumbnail], n_patches: int = N_PATCHES) -> Matches:
    """Depths on which two other photographs agree, or that the only other one gives."""
    pixels, patches = own.patches(n_patches)
    searches = [search_lines(pixels, patches, own.camera, other) for other in others.values()]
    depth, rate = np.full(len(pixels), np.nan), np.zeros(len(pixels))
    for a, b in combinations(searches * 2 if len(searches) == 1 else searches, 2):
        weaker = np.minimum(a.rate, b.rate)
        agreed = (np.abs(a.inverse_depth - b.inverse_depth) * weaker < _TOLERANCE) & (weaker > rate)
        depth[agreed] = np.where(a.rate > b.rate, a.inverse_depth, b.inverse_depth)[agreed]
        rate[agreed] = weaker[agreed]
    kept = np.flatnonzero(rate > 0)
    for _ in range(3 if len(searches) == 1 else 1):  # with no third photo, company is the only test
        tolerance = SAME_DEPTH * depth[kept] + 1 / rate[kept]
        kept = kept[has_company(pixels[kept], depth[kept], tolerance)]
    return Matches(pixels[kept], depth[kept], rate[kept], list(others))


def has_company(pixels: Doubles, values: NDArray[np.inexact], tolerance: Doubles) -> Mask:
    """Whether two of each pixel's eight nearest have about its value, as false matches do not."""
    if len(pixels) < 3:
        return np.zeros(len(pixels), bool)
    nearest = KDTree(pixels).query(pixels, min(9, len(pixels)))[1][:, 1:]
    return (np.abs(values[nearest] - values[:, None]) < tolerance[:, None]).sum(axis=1) >= 2


def match_view(
    index: int, layout: Layout, thumbnail: Callable[[int], Thumbnail], n_patches: int = N_PATCHES
) -> Matches:
    """Match a view with its neighbours, or with farther views if those show too little parallax."""

    def attempt(partners: list[int]) -> Matches:
        return match(own, {partner: thumbnail(partner) for partner in partners}, n_patches)

    own = thumbnail(index)
    wanted = _WANTED_PARALLAX * max(own.gray.shape) / THUMBNAIL_SIDE
    matches = attempt(layout.partners(index))
    for _ in range(3):
        if not len(matches.pixels):
            break
        parallax = np.median(matches.inverse_depth * matches.rate)
        if parallax > wanted / 3:
            break
        baselines = layout.distances(layout.centers[index])
        reach = baselines[matches.partners].min() * wanted / max(parallax, wanted / 20)
        partners = layout.partners(index, min(reach, 0.5 * baselines.max()))
        if len(partners) < min(2, len(matches.partners)) or partners == matches.partners:
            break
        wider = attempt(partners)
        if len(wider.pixels) < len(matches.pixels) / 4:
            break
        matches = wider
    if len(matches.pixels) > min(n_patches, len(own.corners)) / 8 or len(matches.partners) < 2:
        return matches
    # Photos that overlap by less than two thirds show few points three times.
    found = [matches, *(attempt([partner]) for partner in matches.partners)]
    pixels, inverse_depth, rate = (np.concatenate([each[i] for each in found]) for i in range(3))
    return Matches(pixels, inverse_depth, rate, matches.partners)
