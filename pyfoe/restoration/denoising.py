"""Removing white noise."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Floats, full_scale
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import check_number
from pyfoe.base.progress import track
from pyfoe.base.threads import use_threads
from pyfoe.prior import FoEPrior
from pyfoe.prior.crops import MAX_VALUE, bounded_image
from pyfoe.restoration.channels import (
    Prior,
    apply_prior,
    check_prior,
    distinct_channels,
    with_colors,
)
from pyfoe.restoration.minimize import most_probable
from pyfoe.restoration.noise import noise_level
from pyfoe.restoration.tiles import grid, with_margin

_TILE = 768
_MARGIN = 40  # around a tile that is minimised, past which the minimum no longer feels its edge
_MAX_ITER = 200
_SAMPLE_BLOCK, _SAMPLE_ITER = 40, 25  # for choosing the weight


def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    prior: Prior | None = None,
    prior_weight: float | None = None,
    *,
    n_threads: int | None = None,
) -> np.ndarray:
    """Remove white Gaussian noise from a grey or colour image.

    Parameters
    ----------
    image
        (height, width) or (height, width, channels). The last of 2 or 4 channels is alpha, and is
        left alone. Floats run from 0 to 1, and integers are scaled by their type.
    sigma
        The noise's deviation in the image's own units: 25 for uint8 is 25 / 255 for floats. More
        gives a smoother picture. Left out, it comes from `estimate_noise`.
    prior
        By default a shipped `UnrolledPrior`. With a `FoEPrior`, the result minimises
        ``sum((x - image)^2) / (2 sigma^2) + prior_weight * prior.energy(x)``.
    prior_weight
        Zero returns the image. With a `FoEPrior` the default is the weight of least estimated
        error. With an `UnrolledPrior` it multiplies the noise's variance, and the default is 1.

    Returns
    -------
    An array of the image's shape and type. Integers are rounded; floats are not clipped.
    """
    array = np.asarray(image)
    check_prior(prior)
    colors = distinct_channels(bounded_image(array), prior)
    if sigma is None:
        noise = noise_level(colors)
    else:
        noise = check_number("sigma", sigma, 0, MAX_VALUE) / full_scale(array.dtype)
    peak = float(max(colors.max(), -colors.min()))
    if noise > 2 * max(peak, 1):
        raise InputError(
            f"sigma is {sigma}, far more than any value in the image; "
            "give it in the image's own units, such as 25 / 255 for floats from 0 to 1"
        )
    if prior_weight is not None:
        prior_weight = check_number("prior_weight", prior_weight, 0, MAX_VALUE)
    strength = noise * math.sqrt(1 if prior_weight is None else prior_weight)
    with use_threads(n_threads):
        if strength <= 1e-7 * max(peak, 1e-6):  # below float32's steps
            return array.copy()
        return with_colors(
            array, apply_prior(partial(_denoise, noise, prior_weight), colors, prior)
        )


def _denoise(sigma: float, weight: float | None, noisy: Floats, prior: Prior) -> Floats:
    if isinstance(prior, FoEPrior):
        precision = 1 / (sigma**2 * (weight or _safest_weight(prior, noisy, sigma)))
        return _in_tiles(
            lambda tile: most_probable(prior, tile, precision, _MAX_ITER), noisy, _MARGIN
        )
    sigma *= math.sqrt(weight or 1)
    return _in_tiles(lambda tile: prior.remove_noise(tile, sigma), noisy, prior.reach)


def _in_tiles(restore: Callable[[Floats], Floats], image: Floats, margin: int) -> Floats:
    result = np.empty(image.shape, np.float32)
    for box in track(grid(image.shape, _TILE), "denoising"):
        tile = with_margin(box, margin)
        result[box] = restore(image[tile.outer])[tile.kept]
    return result


def _safest_weight(prior: FoEPrior, noisy: Floats, sigma: float) -> float:
    """The weight that minimises Stein's unbiased estimate of the error, on a sample of the image.

    The estimate needs the divergence of the denoiser, which one random probe measures (Ramani,
    Blu and Unser, 2008).
    """
    from scipy.optimize import minimize_scalar  # slow to import, and seldom needed

    sample = noisy[np.ix_(*map(_spread_blocks, noisy.shape[:2]))]
    probe = sigma / 10 * np.random.default_rng(0).standard_normal(sample.shape, np.float32)

    def risk(log_weight: float) -> float:
        precision = 1 / (sigma**2 * math.exp(log_weight))
        plain, probed = (
            most_probable(prior, start, precision, _SAMPLE_ITER)
            for start in (sample, sample + probe)
        )
        divergence = np.sum(probe * (probed - plain)) / np.sum(probe**2)
        return float(np.mean(np.square((plain - sample) / sigma)) + 2 * divergence)

    best = minimize_scalar(risk, bounds=(-4, 5), method="bounded", options={"xatol": 0.15})
    return math.exp(best.x)


def _spread_blocks(length: int) -> np.ndarray:
    """The indices of the middles of three thirds, or all of a short axis."""
    starts = (np.array([1, 3, 5]) * length // 6 - _SAMPLE_BLOCK // 2)[:, None]
    return np.unique((starts + np.arange(_SAMPLE_BLOCK)).clip(0, length - 1))
