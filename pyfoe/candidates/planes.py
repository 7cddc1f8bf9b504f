"""Smoothing and hole filling for (h, w) planes of floats."""

from functools import cache

import numpy as np
from PIL import Image

from pyfoe import kernels
from pyfoe.base.arrays import Floats


@cache
def _gaussian(sigma: float) -> Floats:
    reach = int(2.5 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def widened(planes: Floats) -> Floats:
    """Contiguous planes at least one vector wide: the last column is repeated if need be."""
    spare = kernels.stereo.VECTOR_WIDTH - planes.shape[-1]
    if spare > 0:
        planes = np.pad(planes, [(0, 0)] * (planes.ndim - 1) + [(0, spare)], "edge")
    return np.ascontiguousarray(planes, np.float32)


def smooth(plane: Floats, sigma: float) -> Floats:
    """A Gaussian blur that repeats the rim."""
    wide = widened(plane)
    out = np.empty_like(wide)
    kernels.stereo.smooth(wide, _gaussian(sigma), out)
    return out[:, : plane.shape[1]]


def median(plane: Floats) -> Floats:
    """The median of each 3x3 window, repeating the rim."""
    wide = widened(plane)
    out = np.empty_like(wide)
    kernels.stereo.median(np.pad(wide, 1, "edge"), out)
    return out[:, : plane.shape[1]]


def shrink(plane: Floats, factor: int) -> Floats:
    """The means of square blocks."""
    return np.asarray(Image.fromarray(plane).reduce(factor))


def enlarge(plane: Floats, shape: tuple[int, ...], factor: int) -> Floats:
    """Interpolate the result of `shrink` to the shape that it came from."""
    height, width = shape
    box = (0, 0, width / factor, height / factor)
    return np.asarray(
        Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR, box)
    )


def fill(plane: Floats, known: Floats, default: float) -> Floats:
    """Where `known` falls from 1 to 0, blend into the mean of what is known close by."""
    if known.min() >= 1:
        return plane
    if plane.size == 1:
        return plane if known.item() > 0 else np.full_like(plane, default)
    weight = shrink(known, 4)
    means = np.divide(shrink(plane * known, 4), weight.clip(1e-20), dtype=np.float32)
    coarse = enlarge(fill(means, np.minimum(8 * weight, 1), default), plane.shape, 4)
    return coarse + known * (plane - coarse)
