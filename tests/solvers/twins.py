"""Random labelling problems, and equation 1 in plain NumPy."""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyfoe import ColorCube, FoEPrior


def random_prior(n_experts=6, size=3, channels=3, scale=2.0, seed=0):
    rng = np.random.default_rng(seed)
    filters = scale * rng.normal(size=(n_experts, size, size, channels))
    filters -= filters.mean(axis=(1, 2), keepdims=True) * (size > 1)
    alphas = rng.uniform(0.2, 1, n_experts)
    return FoEPrior.from_arrays(filters, 0.3 * rng.normal(size=n_experts), alphas)


def random_cube(height, width, n_labels=4, channels=3, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    costs = rng.random((height, width, n_labels))
    costs[(rng.random(costs.shape) < missing) & (costs < costs.max(-1, keepdims=True))] = np.inf
    return ColorCube(rng.random((height, width, n_labels, channels)), costs)


def plain_energy(cube, prior, weight, labels):
    """Of one labelling (h, w), or of a stack of them."""
    rows, columns = np.indices(cube.shape[:2])
    images = cube.colors[rows, columns, labels].astype(float)
    size = prior.filters_.shape[1]
    patches = sliding_window_view(images, (size, size), (-3, -2))
    responses = np.einsum("...cij,nijc->...n", patches, prior.filters_, optimize=True)
    experts = np.log1p((responses + prior.biases_) ** 2 / 2) @ prior.alphas_
    data = cube.costs[rows, columns, labels].sum((-2, -1), dtype=float)
    return data + weight * experts.sum((-2, -1))


def all_labellings(cube):
    height, width, n_labels, _ = cube.shape
    return np.array(list(product(range(n_labels), repeat=height * width))).reshape(
        -1, height, width
    )


def single_changes(cube, labels):
    """Every labelling that differs from this one at one pixel at most."""
    rows, columns, others = np.nonzero(np.isfinite(cube.costs))
    stack = np.repeat(labels[None], len(rows), axis=0)
    stack[np.arange(len(rows)), rows, columns] = others
    return stack
