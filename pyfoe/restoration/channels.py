"""From the caller's array to the channels that a prior restores, and back."""

from collections.abc import Callable

import numpy as np

from pyfoe.base.arrays import Floats, full_scale
from pyfoe.base.errors import InputError
from pyfoe.prior import FoEPrior, UnrolledPrior, shipped_unrolled

Prior = FoEPrior | UnrolledPrior

# Brightness and two colour differences. The rows are orthonormal, so white noise stays white.
_OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype("f4")


def distinct_channels(pixels: Floats, prior: Prior | None = None) -> Floats:
    """A view of the image without its alpha, and with one channel if it is grey stored as RGB.

    An image with as many channels as the given prior is taken as it is.
    """
    if prior is not None and prior.channels == pixels.shape[2]:
        return pixels
    colors = _without_alpha(pixels)
    if colors.shape[2] == 3 and (prior is None or prior.channels == 1):
        is_grey = all((row == row[:, :1]).all() for row in colors)
        return colors[..., :1] if is_grey else colors
    return colors


def _without_alpha(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., :-1] if pixels.shape[2] in (2, 4) else pixels


def check_prior(prior: object) -> None:
    """Refuse anything but None and the two classes of prior."""
    if prior is not None and not isinstance(prior, FoEPrior | UnrolledPrior):
        raise InputError(
            f"prior must be a FoEPrior or an UnrolledPrior, not {type(prior).__name__}; "
            "read a file with pyfoe.prior.load_prior"
        )


def apply_prior(
    restore: Callable[[Floats, Prior], Floats], colors: Floats, prior: Prior | None
) -> Floats:
    """``restore(colors, prior)``. A grey prior takes a colour image one channel at a time."""
    prior = shipped_unrolled(colors.shape[2]) if prior is None else prior
    if (prior.channels, colors.shape[2]) != (1, 3):
        prior.check_channels(colors.shape[2])
        return restore(colors, prior)
    planes = colors @ _OPPONENT.T
    for channel in range(3):
        planes[..., channel, None] = restore(planes[..., channel, None], prior)
    return planes @ _OPPONENT


def with_colors(image: np.ndarray, colors: Floats) -> np.ndarray:
    """A copy of the caller's array with these colours, which are used up. Integers are rounded."""
    if image.dtype.kind in "iu":
        colors *= full_scale(image.dtype)
        np.rint(colors, out=colors).clip(np.iinfo(image.dtype).min, full_scale(image.dtype), colors)
    elif image.dtype.kind == "b":
        colors = colors.clip(0, 1).round()
    result = image.copy()
    channels = np.atleast_3d(result)
    if channels.shape[2] != colors.shape[2]:
        channels = _without_alpha(channels)
    channels[...] = colors
    return result
