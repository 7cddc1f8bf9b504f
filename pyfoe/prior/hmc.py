"""Hamiltonian Monte Carlo on a Field of Experts."""

import math
from collections.abc import Iterable
from itertools import takewhile
from threading import Event

import numpy as np

from pyfoe.base.arrays import Floats, Mask
from pyfoe.base.threads import thread_map
from pyfoe.kernels.experts import Experts, Field
from pyfoe.kernels.layouts import Interleaved, Planar

# Crops travel in chunks whose positions, momenta and forces stay in cache.
_CHUNK_VALUES, _LEAST_CHUNK = 24000, 32
_LARGEST_CROP = 64 * 64
_WORK_PER_CALL = 2e9  # multiplications, so that Ctrl-C is seen promptly
_JITTER = 0.1  # of the leap size, lest a trajectory be a whole number of oscillations


def fields_for(experts: Experts, images: Floats) -> list[tuple[Field, slice]]:
    """Split a stack of images into chunks, each with a field that suits it."""
    count, height, width, _ = images.shape
    patch_size = experts.filters.shape[1]
    if height * width > _LARGEST_CROP:
        field = Field(experts, Planar(images.shape[1:], patch_size))
        return [(field, slice(index, index + 1)) for index in range(count)]
    length = _LEAST_CHUNK * max(1, min(4, _CHUNK_VALUES // (_LEAST_CHUNK * images[0].size)))
    chunks = [slice(start, min(start + length, count)) for start in range(0, count, length)]
    fields = {
        size: Field(experts, Interleaved((size, *images.shape[1:]), patch_size))
        for size in {chunk.stop - chunk.start for chunk in chunks}
    }
    return [(fields[chunk.stop - chunk.start], chunk) for chunk in chunks]


def hmc_step(
    experts: Experts, images: Floats, leap_size: float, n_leaps: int, rng: np.random.Generator
) -> Mask:
    """Move each of (n, h, w, channels) images by one trajectory, in place; say which moved."""
    seed = int(rng.integers(2**63))
    work_per_leap = 2 * experts.filters.size * images.shape[1] * images.shape[2]
    interrupted = Event()

    def move(job: tuple[Field, slice]) -> Mask:
        field, chunk = job
        leaps_per_call = math.ceil(_WORK_PER_CALL / (work_per_leap * len(images[chunk])))
        calls = np.diff([*range(0, n_leaps, leaps_per_call), n_leaps])
        wanted = takewhile(lambda _: not interrupted.is_set(), calls.tolist())
        chunk_rng = np.random.default_rng([seed, chunk.start])
        try:
            return _move(field, images[chunk], leap_size, wanted, chunk_rng)
        except KeyboardInterrupt:  # the other threads must not finish long trajectories first
            interrupted.set()
            raise

    return np.concatenate(thread_map(move, fields_for(experts, images)))


def _move(
    field: Field, images: Floats, leap_size: float, calls: Iterable[int], rng: np.random.Generator
) -> Mask:
    layout = field.layout
    leap_size *= rng.uniform(1 - _JITTER, 1 + _JITTER)
    drawn = rng.standard_normal(images.shape, np.float32)
    pixels, momenta = layout.pack(images), layout.pack(drawn)
    energies, gradient = field.energies_and_gradient(pixels)
    before = _hamiltonian(energies, drawn)
    for n_leaps in calls:
        energies = field.leapfrog(pixels, momenta, gradient, leap_size, n_leaps)
    with np.errstate(over="ignore", invalid="ignore"):  # a diverged trajectory is rejected
        rise = _hamiltonian(energies, layout.unpack(momenta)) - before
    accepted = rise < rng.standard_exponential(len(images))
    images[accepted] = layout.unpack(pixels)[accepted]
    return accepted


def _hamiltonian(energies: Floats, momenta: Floats) -> np.ndarray:
    kinetic = np.square(momenta).sum((1, 2, 3), dtype=np.float64) / 2
    return energies.sum((1, 2), dtype=np.float64) + kinetic


def safe_leap_size(experts: Experts, height: int, width: int) -> float:
    """A leap size at which about 90% of trajectories, or more, are accepted from any start.

    The worst start is the mode. From there, under a Gaussian with precision H, a trajectory gains
    leap^2 trace(H) / 16 in energy on average, and a gain of 0.1 rejects a tenth. H is taken where
    the experts are stiffest, at zero response. The images play no part, so the chain stays exact.
    """
    patch_size = experts.filters.shape[1]
    n_patches = (height - patch_size + 1) * (width - patch_size + 1)
    stiffness = np.square(experts.filters, dtype=float).sum((1, 2, 3)) @ experts.shapes[:, 0]
    return math.sqrt(16 * 0.1 / (n_patches * stiffness)) if stiffness > 0 else 1.0
