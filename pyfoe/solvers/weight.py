"""Choose the lambda of equation 1 from pictures whose truth is known."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Floats, as_image
from pyfoe.base.errors import InputError
from pyfoe.base.threads import thread_map
from pyfoe.cube import ColorCube
from pyfoe.solvers.driver import Prior, solve

STEP = 2.0  # between the weights tried
POWERS = range(-9, 2, 2)  # of STEP, tried first; the best of them is then refined


def choose_prior_weight(pairs: Iterable[tuple[ColorCube, ArrayLike]], prior: Prior) -> float:
    """The prior weight with which ICM comes closest to the true pictures, in squared error.

    Each pair is a cube and the picture that it should give, such as a crop of an input photo and
    the candidates for it from the other photos. ICM runs about eight times on each, so 100,000
    pixels in all take a second or so. The answer is 0 if the prior only does harm.
    """
    examples = [_checked_pair(*pair) for pair in pairs]
    if not examples:
        raise InputError("there are no pairs of a cube and its true picture; give at least one")
    balance = _balancing_weight([cube for cube, _ in examples], prior)

    @cache
    def error(weight: float) -> float:
        def squared_error(example: tuple[ColorCube, Floats]) -> float:
            cube, truth = example
            return float(np.square(solve(cube, prior, weight).image - truth).sum(dtype=float))

        return sum(thread_map(squared_error, examples))

    coarse = min((balance * STEP**power for power in POWERS), key=error)
    return min([0.0, coarse / STEP, coarse, coarse * STEP], key=error)


def guess_prior_weight(cubes: list[ColorCube], prior: Prior) -> float:
    """A mild weight in the units of these cubes' costs, for when no true picture is known."""
    return _balancing_weight(cubes, prior) / 16


def _balancing_weight(cubes: list[ColorCube], prior: Prior) -> float:
    """A weight in the right units: going from every pixel's cheapest candidate to its second
    then adds as much to the costs as the weighted prior holds at the start.
    """
    gaps = energies = 0.0
    for cube in cubes:
        if cube.shape[2] > 1:
            two = np.partition(cube.costs, 1, axis=-1)
            gap = two[..., 1] - two[..., 0]
            gaps += float(gap[np.isfinite(gap)].sum(dtype=float))
            energies += solve(cube, prior, 1.0, "none").prior_energy
    return (gaps or 1.0) / energies if energies > 0 else 0.0


def _checked_pair(cube: ColorCube, truth: ArrayLike) -> tuple[ColorCube, Floats]:
    picture = as_image(truth, "the true picture")
    expected = (*cube.shape[:2], cube.shape[3])
    if picture.shape != expected:
        raise InputError(f"a true picture has shape {picture.shape}, but its cube gives {expected}")
    return cube, picture
