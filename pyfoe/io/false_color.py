"""Pictures of quantities: depth, confidence, error and energy."""

import numpy as np
from numpy.typing import NDArray

from pyfoe.base.arrays import Bytes, to_bytes

# Night to fire. Lightness rises all the way, so the order survives in grey and in any eyesight.
_STOPS = np.array([(0, 0, 8), (60, 18, 110), (168, 46, 98), (243, 122, 32), (252, 250, 180)])
_RAMP = np.column_stack(
    [np.interp(np.arange(256), np.linspace(0, 255, len(_STOPS)), levels) for levels in _STOPS.T]
).astype(np.uint8)


def heat_map(values: NDArray[np.floating]) -> Bytes:
    """An (h, w, 3) picture that runs from black at 0 to pale yellow at 1. NaN is black."""
    return _RAMP.take(to_bytes(np.nan_to_num(values)), axis=0)


def depth_map(depth: NDArray[np.floating], near: float, far: float) -> Bytes:
    """A heat map of parallax: `near` is brightest, and only the background is black."""
    with np.errstate(divide="ignore", invalid="ignore"):
        parallax = (1 / depth - 1 / far) / (1 / near - 1 / far)
    return heat_map(np.where(np.isfinite(depth), 0.08 + 0.92 * parallax.clip(0, 1), 0))
