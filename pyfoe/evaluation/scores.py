"""How close a picture is to the truth. Floats run from 0 to 1; integers are scaled by type."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pyfoe import kernels
from pyfoe.base.arrays import Floats, as_image
from pyfoe.base.errors import InputError
from pyfoe.base.threads import for_rows

WINDOW = 11
_GAUSSIAN = np.exp(-0.5 * ((np.arange(WINDOW) - WINDOW // 2) / 1.5) ** 2)
_TAPS = (_GAUSSIAN / _GAUSSIAN.sum()).astype(np.float32)


def psnr(image: ArrayLike, truth: ArrayLike) -> float:
    """Peak signal-to-noise ratio in dB, over all pixels and channels; infinite for no error."""
    first, second = _pair(image, truth)
    difference = first - second
    error = float(np.square(difference, out=difference).mean())
    return -10 * math.log10(error) if error else math.inf


def ssim(image: ArrayLike, truth: ArrayLike) -> float:
    """Structural similarity, averaged over channels and over windows wholly inside the picture.

    The window is an 11x11 Gaussian of sigma 1.5 and the range is 1, as in Wang et al. (2004) and in
    scikit-image with ``gaussian_weights=True, use_sample_covariance=False, data_range=1``.
    """
    pair = _pair(image, truth)
    height, width, channels = pair[0].shape
    if min(height, width) < WINDOW:
        raise InputError(
            f"SSIM needs pictures of at least {WINDOW}x{WINDOW} pixels, not {width}x{height}; "
            "use larger ones"
        )
    first, second = (picture.reshape(height, -1) for picture in pair)
    length = (width - WINDOW + 1) * channels
    if spare := max(0, kernels.core.VECTOR_WIDTH - length):
        first, second = (np.pad(rows, [(0, 0), (0, spare)]) for rows in (first, second))
    out = np.empty((height - WINDOW + 1, length + spare), np.float32)
    for_rows(kernels.core.similarity, len(out), first, second, _TAPS, out, channels)
    return float(out[:, :length].mean())


def _pair(image: ArrayLike, truth: ArrayLike) -> tuple[Floats, Floats]:
    first, second = as_image(image), as_image(truth, "truth")
    if first.shape != second.shape:
        raise InputError(
            f"the image has shape {first.shape} and the truth {second.shape}; they must be equal"
        )
    return first, second
