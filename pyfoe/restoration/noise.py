"""How much white noise an image holds."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Floats, full_scale
from pyfoe.prior.crops import bounded_image
from pyfoe.restoration.channels import distinct_channels

_SIDE = 8
_MOST_PATCHES = 12000
_CALM_SHARE, _LEAST_CALM = 0.03, 50  # of the patches
_MOST_CLIPPED = 0.05  # of a patch's pixels


def estimate_noise(image: ArrayLike) -> float:
    """The deviation of the white noise in an image, in the image's own units.

    Patches with the least power at low frequencies hold little but noise, and their high
    frequencies, which played no part in that choice, measure it (Ponomarenko et al., 2007). Flat
    and clipped areas are left out. A flat image, or one under 3 pixels a side, gives zero.
    """
    array = np.asarray(image)
    return noise_level(distinct_channels(bounded_image(array))) * full_scale(array.dtype)


def noise_level(pixels: Floats) -> float:
    """`estimate_noise` for (h, w, channels) intensities."""
    side = min(_SIDE, *pixels.shape[:2])
    if side < 3 or len(patches := _noisy_patches(pixels, side)) == 0:
        return 0.0
    steps = np.arange(side)
    cosines = np.cos(np.pi / side * np.outer(steps, steps + 0.5), dtype=np.float32)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    powers = np.square(cosines @ patches.reshape(-1, side, side) @ cosines.T.copy())
    frequencies = np.add.outer(steps, steps)
    texture = powers[:, (frequencies > 0) & (frequencies <= side)].sum(1)
    calm = np.argsort(texture)[: max(_LEAST_CALM, int(_CALM_SHARE * len(patches)))]
    return float(np.sqrt(powers[calm][:, frequencies > side].mean()))


def _noisy_patches(pixels: Floats, side: int) -> Floats:
    """Patches of single channels: not flat, and hardly clipped or among the least so."""
    stride = int(np.sqrt(pixels.size / _MOST_PATCHES)) + 1
    windows = sliding_window_view(pixels, (side, side), (0, 1))
    patches = windows[::stride, ::stride].reshape(-1, side**2)
    patches = patches[(patches != patches[:, :1]).any(1)]
    if len(patches) == 0:
        return patches
    clipped = ((patches == patches.min()) | (patches == patches.max())).mean(1)
    return patches[clipped <= max(_MOST_CLIPPED, np.quantile(clipped, 0.1))]
