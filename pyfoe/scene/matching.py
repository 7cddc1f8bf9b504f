"""Sparse stereo: a few hundred patches of a photograph, sought along their epipolar lines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from pyfoe import kernels
from pyfoe.base.arrays import Doubles, Floats, Mask, as_intensities, to_bytes
from pyfoe.scene.camera import Camera
from pyfoe.scene.lens import Lens
from pyfoe.scene.photo import Photo

THUMBNAIL_SIDE = 400
N_PATCHES = 500
N_PARTNERS = 3
# Lengths are in pixels of the thumbnails.
_PATCH_RADIUS = 4
_CELL = 5
_MAX_POSITIONS = 512
_TOLERANCE = 1.5
_WANTED_PARALLAX = 24
_MIN_CORRELATION = 0.7
_MAX_ZOOM = 2.5
_OFFSETS = np.stack(np.meshgrid(*[np.array([-4, -2.5, -1, 0, 1, 2.5, 4])] * 2), -1).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """A small grey copy of a photograph, as a pinhole camera would have taken it."""

    gray: Floats
    usable: Mask
    camera: Camera

    @classmethod
    def of(cls, photo: Photo, camera: Camera) -> "Thumbnail":
        color, _, mask = photo.layers()
        shrink = max(1, max(photo.size) / THUMBNAIL_SIDE)
        size = max(1, round(camera.width / shrink)), max(1, round(camera.height / shrink))
        pixels = color if color.dtype == np.uint8 else as_intensities(color[..., 1], "the image")
        gray = _shrunk(pixels, size)
        gray = ndimage.gaussian_filter(gray / max(gray.max(), 1e-9), 0.6)
        usable = np.ones_like(gray) if mask is None else _shrunk(mask.astype(np.float32), size)
        camera = camera.resized(*size)
        if not camera.is_pinhole:
            camera, distorted = replace(camera, lens=Lens()), camera.with_pose(np.eye(4))
            sources = np.nan_to_num(distorted.project(camera.rays())[0], nan=-9).clip(-9, 9999)
            gray, usable = _sample(gray, sources), _sample(usable, sources, "constant")
        return cls(gray, usable > 0.99, camera)

    @cached_property
    def quads(self) -> NDArray[np.uint32]:
        """Each pixel's level and those to its right, below it and diagonally, in one word."""
        levels = np.pad(to_bytes(self.gray), (0, 1), "edge").astype(np.uint32)
        pairs = levels[:, :-1] | levels[:, 1:] << 8
        return pairs[:-1] | pairs[1:] << 16

    @cached_property
    def corners(self) -> tuple[Doubles, Floats]:
        """The position (n, 2) and strength of the most corner-like pixel of each textured cell."""
        rows, columns = (side // _CELL for side in self.gray.shape)
        if min(rows, columns) < 2:
            return np.empty((0, 2)), np.empty(0, np.float32)
        dy, dx = np.gradient(self.gray)
        xx, xy, yy = (ndimage.uniform_filter(a, 5) for a in (dx * dx, dx * dy, dy * dy))
        strength = (xx * yy - xy * xy) / (xx + yy + 1e-9) + 0.02 * (xx + yy)
        strength *= ndimage.minimum_filter(self.usable, 2 * _PATCH_RADIUS + 1, mode="constant")
        cells = strength[: rows * _CELL, : columns * _CELL].reshape(rows, _CELL, columns, _CELL)
        cells = cells.swapaxes(1, 2).reshape(rows, columns, -1)
        best = cells.max(axis=2)
        row, column = np.nonzero(best > 1e-5)
        down, across = np.divmod(cells[row, column].argmax(axis=1), _CELL)
        pixels = np.column_stack([column * _CELL + across, row * _CELL + down]) + 0.5
        return pixels, best[row, column]

    def patches(self, count: int) -> tuple[Doubles, Floats]:
        """Positions spread over the textured parts, and their patches, ready for correlation."""
        pixels, _ = self.corners
        pixels = pixels[np.random.default_rng(0).permutation(len(pixels))[:count]]
        patches = _sample(self.gray, pixels[:, None] + _OFFSETS)
        patches -= patches.mean(axis=1, keepdims=True)
        return pixels, patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-9)


def _shrunk(pixels: NDArray[np.generic], size: tuple[int, int]) -> Floats:
    image = Image.fromarray(pixels)
    image = image.convert("L") if image.mode == "RGB" else image
    return np.asarray(image.resize(size, Image.Resampling.HAMMING, reducing_gap=2), np.float32)


def _sample(image: Floats, pixels: Doubles, mode: str = "nearest") -> Floats:
    indices = np.moveaxis(pixels, -1, 0)[::-1] - 0.5
    return ndimage.map_coordinates(image, indices, order=1, mode=mode)


class LineSearch(NamedTuple):
    """For each patch, the outcome of searching one other photograph."""

    inverse_depth: Doubles  # NaN where no position matched clearly
    rate: Doubles  # pixels of parallax per unit of inverse depth there
    searched: Mask  # whether the line crosses the photograph at all


def search_lines(pixels: Doubles, patches: Floats, own: Camera, other: Thumbnail) -> LineSearch:
    """Find the patches, taken at these pixels of the camera `own`, in another photograph."""
    other_from_own = other.camera.cam_from_world @ own.world_from_cam
    homography = other.camera.K @ other_from_own[:3, :3] @ np.linalg.inv(own.K)
    epipole = other.camera.K @ other_from_own[:3, 3]
    # A pixel at inverse depth d appears at the homogeneous position at_infinity + d epipole.
    at_infinity = np.column_stack([pixels, np.ones(len(pixels))]) @ homography.T
    baseline = float(np.linalg.norm(other_from_own[:3, 3]))
    with np.errstate(all="ignore"):
        ends, searched = _visible_stretch(at_infinity, epipole, other.camera, 1.5 / baseline)
        homogeneous = at_infinity + ends[..., None] * epipole
        # x, y, 1 / w and d / w all change evenly along a line in the picture.
        first, last = (
            np.dstack([homogeneous[..., :2], np.ones_like(ends), ends]) / homogeneous[..., 2:]
        )
        length = np.where(searched, np.hypot(*(last - first).T[:2]), 0)
        counts = np.clip(length + 2, 3, _MAX_POSITIONS).astype(np.int32) * searched
        steps = (last - first) / (counts[:, None] - 1)
        scores = np.full((len(pixels), _MAX_POSITIONS), -1, np.float32)
        offsets = _OFFSETS @ homography[:, :2].T
        lines = (offsets, first[:, :3] - (0.5, 0.5, 0), steps[:, :3])
        kernels.core.correlate_along_lines(
            other.quads,
            patches,
            *(np.ascontiguousarray(a, np.float32) for a in lines),
            counts,
            scores,
        )
        x, y, scale, scaled_depth = (first + steps * _clear_peaks(scores, counts)[:, None]).T
        rate = np.hypot(epipole[0] - x * epipole[2], epipole[1] - y * epipole[2]) * scale
        return LineSearch(scaled_depth / scale, rate, searched)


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


def _clear_peaks(scores: Floats, counts: NDArray[np.int32]) -> Doubles:
    """Where each row peaks, between positions; NaN if the peak is low or has a rival."""
    scores = scores[:, : counts.max(initial=3)]
    positions, rows = np.arange(scores.shape[1], dtype=np.int32), np.arange(len(scores))
    scores[positions >= counts[:, None]] = -1
    peak = scores.argmax(axis=1).astype(np.int32)
    before, best, after = (scores[rows, np.clip(peak + i, 0, counts - 1)] for i in (-1, 0, 1))
    shift = np.where(peak > 0, (after - before) / (2 * (2 * best - before - after) + 1e-9), 0)
    rival = np.where(np.abs(positions - peak[:, None]) > 3, scores, -1).max(axis=1)
    clear = (best > _MIN_CORRELATION) & (1.01 - best < 0.75 * (1.01 - rival)) & (peak < counts - 1)
    return np.where(clear, peak + shift, np.nan)


class Matches(NamedTuple):
    """The patches of one photograph whose depth the other photographs confirm."""

    pixels: Doubles
    inverse_depth: Doubles
    rate: Doubles  # pixels of parallax per unit of inverse depth
    n_sought: int  # how many patches could have been confirmed
    partners: list[int]


def match(own: Thumbnail, others: dict[int, Thumbnail], n_patches: int = N_PATCHES) -> Matches:
    """Depths on which two other photographs agree, or that the only other one gives."""
    pixels, patches = own.patches(n_patches)
    searches = [search_lines(pixels, patches, own.camera, other) for other in others.values()]
    depth, rate = np.full(len(pixels), np.nan), np.zeros(len(pixels))
    sought = np.zeros(len(pixels), bool)
    for a, b in combinations(searches * 2 if len(searches) == 1 else searches, 2):
        weaker = np.minimum(a.rate, b.rate)
        agreed = (np.abs(a.inverse_depth - b.inverse_depth) * weaker < _TOLERANCE) & (weaker > rate)
        depth[agreed] = np.where(a.rate > b.rate, a.inverse_depth, b.inverse_depth)[agreed]
        rate[agreed] = weaker[agreed]
        sought |= a.searched & b.searched
    kept = np.flatnonzero(rate > 0)
    kept = kept[_has_company(pixels[kept], depth[kept], rate[kept])]
    return Matches(pixels[kept], depth[kept], rate[kept], int(sought.sum()), list(others))


def _has_company(pixels: Doubles, inverse_depth: Doubles, rate: Doubles) -> Mask:
    """Whether two of the eight nearest matches have about the same depth. False matches do not."""
    x, y = pixels.astype(np.float32).T
    nearest = np.argsort((x - x[:, None]) ** 2 + (y - y[:, None]) ** 2, axis=1)[:, 1:9]
    allowed = 0.08 * inverse_depth + 1 / rate
    return (np.abs(inverse_depth[nearest] - inverse_depth[:, None]) < allowed[:, None]).sum(1) >= 2


class Layout:
    """Where a scene's cameras stand and face."""

    def __init__(self, cameras: Sequence[Camera]) -> None:
        self.centers = np.array([camera.center for camera in cameras])
        self.axes = np.array([camera.rotation[2] for camera in cameras])
        self.extent = float(np.linalg.norm(np.ptp(self.centers, axis=0)))
        # Centres that are closer than this differ by rounding alone.
        self.resolution = 1e-6 * self.extent + 1e-12 * float(np.abs(self.centers).max()) + 1e-30

    def nearest(self, center: Doubles, axis: Doubles, beyond: float = -1) -> NDArray[np.intp]:
        """The views farther away than `beyond`, those most like a camera in this pose first."""
        distance = np.linalg.norm(self.centers - center, axis=1)
        angle = np.degrees(np.arccos(np.clip(self.axes @ axis, -1, 1)))
        order = np.lexsort(((distance + self.resolution) * (1 + (angle / 30) ** 2), angle > 60))
        return order[distance[order] > beyond]

    def partners(self, index: int, beyond: float = 0) -> list[int]:
        """Views to match this one with. Those with next to no baseline are passed over."""
        center, axis = self.centers[index], self.axes[index]
        order = self.nearest(center, axis, max(beyond, self.resolution))[: 2 * N_PARTNERS]
        distance = np.linalg.norm(self.centers[order] - center, axis=1)
        apart = distance > 0.15 * distance[: N_PARTNERS + 1].max(initial=0)
        return order[np.argsort(~apart, kind="stable")][:N_PARTNERS].tolist()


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
        baselines = np.linalg.norm(layout.centers - layout.centers[index], axis=1)
        reach = baselines[matches.partners].min() * wanted / max(parallax, wanted / 20)
        partners = layout.partners(index, min(reach, 0.5 * baselines.max()))
        if len(partners) < min(2, len(matches.partners)) or partners == matches.partners:
            break
        wider = attempt(partners)
        if len(wider.pixels) < len(matches.pixels) / 4:
            break
        matches = wider
    return matches
