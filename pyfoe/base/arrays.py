"""The one rule by which arrays become images and back, and how they are cut into tiles."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfoe.base.errors import InputError

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]


def full_scale(dtype: np.dtype) -> float:
    """The value that stands for white in this type."""
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" else 1.0


def as_intensities(values: ArrayLike, name: str) -> Floats:
    """Contiguous finite float32, integers scaled by their type. May be the caller's own array."""
    array = np.asarray(values)
    if array.dtype.kind not in "buif" or (array.dtype.kind in "iu" and array.itemsize > 2):
        raise InputError(
            f"{name} has type {array.dtype}, which has no usual white level; "
            "pass uint8, uint16, or floats that run from 0 to 1"
        )
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(array, np.float32)
    if array.dtype.kind in "iu":
        floats /= full_scale(array.dtype)
    elif not np.isfinite(floats).all():
        raise InputError(f"{name} holds NaN or infinite values; replace them with finite ones")
    return floats


def as_image(image: ArrayLike, name: str = "image") -> Floats:
    """A 2-D or channels-last image as (height, width, channels) intensities."""
    floats = as_intensities(image, name)
    if floats.ndim not in (2, 3) or floats.size == 0:
        raise InputError(
            f"{name} has shape {floats.shape}; "
            "expected a non-empty (height, width) or (height, width, channels) array"
        )
    return floats.reshape(*floats.shape[:2], -1)


def to_bytes(image: NDArray[np.floating]) -> Bytes:
    """Round intensities to 8 bits."""
    return (np.clip(image, 0, 1) * 255 + 0.5).astype(np.uint8)


def cuts(length: int, most: int) -> list[tuple[int, int]]:
    """The starts and stops of nearly equal stretches of an axis, none longer than `most`."""
    count = -(-length // most)
    return [(length * i // count, length * (i + 1) // count) for i in range(count)]
