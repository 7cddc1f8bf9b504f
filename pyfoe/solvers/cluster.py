"""Cluster moves: the kicks after Swendsen and Wang that the paper's conclusion asks for.

A round relabels many separate regions, each toward one colour or one layer, lets them settle, and
splices: a region is kept only if it lowers the energy.
"""

import math
from itertools import cycle
from typing import NamedTuple

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Floats, Ints
from pyfoe.cube import ColorCube
from pyfoe.solvers.field import Field
from pyfoe.solvers.methods import Steps, chain

ROUNDS = 42  # with neither max_iter nor a time budget
PATIENCE = 300  # rounds with no gain, after which the rest of a time budget is given back
SEEDS_PER_PIXEL = 0.01
SEEDS_PER_CALL = 256  # between chances of Ctrl-C
SETTLED_SIZE = 100  # larger regions would take long to settle, and are judged as they are grown

# In units of the weighted energy of the patches over an average pixel:
COLOR_STIFFNESS = 4.0  # the cost worth paying to come a squared unit of colour nearer the target
LAYER_STIFFNESS = 10.0  # the same for layers, which run from 0 to 1
SEED_TEMPERATURE = 0.2


class Pull(NamedTuple):
    by_layer: bool  # or else by colour
    drift: bool  # whether the target follows the region's rim, along a gradient of colour


# Rounds take the next of each list. Their lengths share no factor, so every pair comes up.
PULLS = [Pull(False, drift=True), Pull(False, drift=False), Pull(True, drift=False)]
MAX_SIZES = [40, 8, 20_000, 20, 100, 40, 20_000]


def cluster(field: Field, rng: np.random.Generator, *, max_iter: int | None = None) -> Steps:
    """Chained local optimisation whose kicks relabel whole regions."""
    layers, moves = _layers(field.cube), zip(cycle(PULLS), cycle(MAX_SIZES))

    def kick(energies: Floats) -> None:
        pull, max_size = next(moves)
        unit = field.weight * field.patch_size**2 * float(energies.mean())
        features = layers if pull.by_layer else field.colors
        stiffness = unit * (LAYER_STIFFNESS if pull.by_layer else COLOR_STIFFNESS)
        seeds = _seeds(field, energies, features, stiffness, unit * SEED_TEMPERATURE, rng)
        field.movable[:] = False
        grower = kernels.core.RegionGrower(
            field.colors, field.costs, features, field.labels, field.image,
            np.zeros(field.labels.shape, np.uint8), field.movable, field.patch_size, stiffness,
            pull.drift,
        )  # fmt: skip
        for first in range(0, len(seeds), SEEDS_PER_CALL):
            grower.grow(seeds[first : first + SEEDS_PER_CALL], max_size, int(rng.integers(2**63)))
        if max_size <= SETTLED_SIZE:
            field.active[:] = field.movable
            field.descend()
        field.movable[:] = True

    if max_iter is None and field.deadline < math.inf:
        return (yield from chain(field, rng, kick, 10**9, PATIENCE))
    return (yield from chain(field, rng, kick, ROUNDS if max_iter is None else max_iter))


def _layers(cube: ColorCube) -> Floats:
    """A number from about 0 to 1 for each candidate: its inverse depth, or else its index, which
    in a bare cube often stands for a plane or a photo.
    """
    if cube.depths is None:
        indices = np.linspace(0, 1, cube.shape[2], dtype=np.float32)
        return np.broadcast_to(indices, cube.costs.shape)[..., None]
    step = 1 + cube.shape[0] // 64
    sample = cube.depths[::step, ::step][np.isfinite(cube.costs[::step, ::step])]
    sample = sample[np.isfinite(sample) & (sample > 0)]
    near = np.float32(np.quantile(sample, 0.01) if sample.size else 1)
    layers = np.maximum(cube.depths, near / 2)
    return np.divide(near, layers, out=layers)[..., None]


def _seeds(
    field: Field,
    energies: Floats,
    features: Floats,
    stiffness: float,
    temperature: float,
    rng: np.random.Generator,
) -> Ints:
    """Rows of (y, x, label), mostly where the prior is unhappy. Half of the labels are drawn by
    their costs, to start something new, and half copy a pixel close by, to move an edge.
    """
    count = max(8, int(SEEDS_PER_PIXEL * field.labels.size))
    pool = rng.integers(energies.size, size=8 * count)
    chances = np.square(energies.ravel()[pool], dtype=float) + 1e-30
    corners = np.unravel_index(rng.choice(pool, count, p=chances / chances.sum()), energies.shape)
    y, x = corners + rng.integers(field.patch_size, size=(2, count))
    near = np.array([y, x]) + rng.integers(-2, 3, size=(2, count))
    near_y, near_x = near.clip(0, np.subtract(field.labels.shape, 1)[:, None])
    targets = features[near_y, near_x, field.labels[near_y, near_x]]
    copied = stiffness * np.square(features[y, x] - targets[:, None]).sum(-1, dtype=float)
    drawn = -temperature * rng.gumbel(size=copied.shape)
    drawn[np.arange(count), field.labels[y, x]] = 1e300
    scores = field.costs[y, x] + np.where(rng.random((count, 1)) < 0.5, copied, drawn)
    return np.column_stack([y, x, scores.argmin(1)]).astype(np.int32)
