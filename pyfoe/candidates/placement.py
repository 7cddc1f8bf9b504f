"""Photos with their depth maps, laid out as the kernels take them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyfoe.base.arrays import Doubles, Floats
from pyfoe.candidates.textures import Texels


class DepthMap(NamedTuple):
    """A photo's depth, at any size, through its pinhole cover.

    Where no other photo confirms it, the inverse depth is negated: such a surface may hide things
    from this photo, but is not proposed to new views. Where the photo shows no surface, it is 0.
    """

    inverse_depth: Floats  # (h, w)
    step: float  # the inverse depth that makes about a pixel of parallax


class Placed(NamedTuple):
    """One photo, relative to the view that reads it. The `Placement` of photos.pxi."""

    texture: Texels
    depth: DepthMap | None
    matrix: Doubles  # 3x4, to the texture
    center: Sequence[float] = (0, 0, 0)
    magnification: float = 1
    weight: float = 1

    def row(self) -> list[float]:
        across, down, steps = 1.0, 1.0, 0.0
        if self.depth is not None:
            down, across = np.divide(self.depth.inverse_depth.shape, self.texture.shape)
            steps = 1 / self.depth.step
        to_map = across, (across - 1) / 2, down, (down - 1) / 2
        return [*self.matrix.flat, *to_map, *self.center, steps, self.magnification, self.weight]


def kernel_arguments(photos: Sequence[Placed]) -> tuple[list[Texels], list[Floats], Floats]:
    """The `textures`, `depth_maps` and `placements` of a kernel. All have a depth map, or none."""
    return (
        [photo.texture for photo in photos],
        [photo.depth.inverse_depth for photo in photos if photo.depth is not None],
        np.array([photo.row() for photo in photos], np.float32),
    )
