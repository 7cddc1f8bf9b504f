"""Choose the lambda of equation 1 from pictures whose truth is known."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Floats, as_image
from pyfoe.base.errors import InputError
from pyfoe.base.threads import thread_map
from pyfoe.cube import ColorCube
from pyfoe.prior import PatchLibrary
from pyfoe.solvers.driver import Prior, solve

GUESSED_SHARE = 0.1
EXPERT_PIXELS, LIBRARY_PIXELS = 200_000, 6_000  # the most to try weights on
STEP = 2.0  # between the weights tried
POWERS = range(-5, 6, 2)  # of STEP, around the guess, tried before their best is refined


def choose_prior_weight(pairs: Iterable[tuple[ColorCube, ArrayLike]], prior: Prior) -> float:
    """The prior weight with which ICM comes closest to the true pictures, in squared error.

    Each pair is a cube and the picture that it should give, such as a crop of an input photo and
    the candidates for it from the other photos. ICM runs eight times on each, so only the
    middles of large ones are used, which takes a second or two. The answer is 0 if the prior only
    does harm.
    """
    examples = [_checked_pair(*pair) for pair in pairs]
    if not examples:
        raise InputError("there are no pairs of a cube and its true picture; give at least one")
    pixels = LIBRARY_PIXELS if isinstance(prior, PatchLibrary) else EXPERT_PIXELS
    examples = [_middle(*example, pixels / len(examples)) for example in examples]
    guess = guess_prior_weight([cube for cube, _ in examples], prior)

    @cache
    def error(weight: float) -> float:
        def squared_error(example: tuple[ColorCube, Floats]) -> float:
            cube, truth = example
            return float(np.square(solve(cube, prior, weight).image - truth).sum(dtype=float))

        return sum(thread_map(squared_error, examples))

    coarse = min((guess * STEP**power for power in POWERS), key=error)
    return min([0.0, coarse / STEP, coarse, coarse * STEP], key=error)


def guess_prior_weight(cubes: Iterable[ColorCube], prior: Prior) -> float:
    """A mild weight in the units of these cubes' costs, for when no true picture is known.

    The weighted prior of the cheapest labels is then a tenth of what it costs to give every pixel
    its second cheapest candidate instead.
    """
    gaps = energies = 0.0
    for cube in cubes:
        if cube.shape[2] > 1:
            two = np.partition(cube.costs, 1, axis=-1)
            gap = two[..., 1] - two[..., 0]
            gaps += float(gap[np.isfinite(gap)].sum(dtype=float))
            energies += solve(cube, prior, 1.0, "none").prior_energy
    return GUESSED_SHARE * (gaps or 1.0) / energies if energies > 0 else 0.0


def _checked_pair(cube: ColorCube, truth: ArrayLike) -> tuple[ColorCube, Floats]:
    picture = as_image(truth, "the true picture")
    expected = (*cube.shape[:2], cube.shape[3])
    if picture.shape != expected:
        raise InputError(f"a true picture has shape {picture.shape}, but its cube gives {expected}")
    return cube, picture


def _middle(cube: ColorCube, truth: Floats, pixels: float) -> tuple[ColorCube, Floats]:
    """The central part, of about this many pixels but not under 32 a side."""
    height, width = truth.shape[:2]
    scale = min(1, (pixels / (height * width)) ** 0.5)
    top, left = (max(0, side - max(32, round(scale * side))) // 2 for side in (height, width))
    window = slice(top, height - top), slice(left, width - left)
    return cube.crop(*window), truth[window]
