"""Small grey copies of photographs, and the patches in them that are worth matching."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from pyfoe.base.arrays import Doubles, Floats, Mask, as_intensities, to_bytes
from pyfoe.scene.camera import Camera
from pyfoe.scene.lens import Lens
from pyfoe.scene.photo import Photo

THUMBNAIL_SIDE = 400
PATCH_RADIUS = 4
_STEPS = np.array([-4, -2, -1, 0, 1, 2, 4])
PATCH_OFFSETS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
_MIN_STRENGTH = 1e-5  # a squared gradient: about one grey level a pixel


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """A small grey copy of a photograph, as a pinhole camera would have taken it."""

    gray: Floats
    usable: Mask
    camera: Camera

    @classmethod
    def of(cls, photo: Photo, camera: Camera, side: int = THUMBNAIL_SIDE) -> "Thumbnail":
        color, _, mask = photo.layers()
        shrink = max(1, max(camera.width, camera.height) / side)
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
        return np.asarray(pairs[:-1] | pairs[1:] << 16, np.uint32)

    @cached_property
    def corners(self) -> NDArray[np.intp]:
        """The column and row of the most corner-like pixel of each textured cell, shuffled."""
        cell = 5 if self.gray.size > 10_000 else 3
        rows, columns = (side // cell for side in self.gray.shape)
        if min(self.gray.shape) <= 2 * PATCH_RADIUS:
            return np.empty((0, 2), np.intp)
        dy, dx = np.gradient(self.gray)
        xx, xy, yy = (ndimage.uniform_filter(a, 5) for a in (dx * dx, dx * dy, dy * dy))
        strength = (xx * yy - xy * xy) / (xx + yy + 1e-9) + 0.02 * (xx + yy)
        strength *= ndimage.minimum_filter(self.usable, 2 * PATCH_RADIUS + 1, mode="constant")
        cells = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell)
        cells = cells.swapaxes(1, 2).reshape(rows, columns, -1)
        row, column = np.nonzero(cells.max(axis=2) > _MIN_STRENGTH)
        down, across = np.divmod(cells[row, column].argmax(axis=1), cell)
        corners = np.column_stack([column * cell + across, row * cell + down])
        return np.random.default_rng(0).permutation(corners)

    def patches(self, count: int) -> tuple[Doubles, Floats]:
        """Pixel positions spread over the textured parts, and their normalised patches."""
        corners = self.corners[:count]
        columns, rows = np.moveaxis(corners[:, None] + PATCH_OFFSETS, -1, 0)
        patches = self.gray[rows, columns]
        patches -= patches.mean(axis=1, keepdims=True)
        return np.add(corners, 0.5), patches / (
            np.linalg.norm(patches, axis=1, keepdims=True) + 1e-9
        )

    def seen_by(self, camera: Camera) -> "Thumbnail":
        """The same pixels with another camera, sharing what has been computed from them."""
        moved = copy(self)
        vars(moved).update(camera=camera, quads=self.quads, corners=self.corners)
        return moved


def _shrunk(pixels: NDArray[np.generic], size: tuple[int, int]) -> Floats:
    image = Image.fromarray(pixels)
    image = image.convert("L") if image.mode == "RGB" else image
    return np.asarray(image.resize(size, Image.Resampling.HAMMING, reducing_gap=2), np.float32)


def _sample(image: Floats, pixels: Doubles, mode: str = "nearest") -> Floats:
    indices = np.moveaxis(pixels, -1, 0)[::-1] - 0.5
    return ndimage.map_coordinates(image, indices, order=1, mode=mode)
