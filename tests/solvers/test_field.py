from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax
from scipy.stats import chisquare
from solvers.twins import all_labellings, plain_energy, random_cube, random_prior

from pyfoe import ColorCube
from pyfoe.solvers.driver import make_field


def plain_sweep(cube, prior, weight, labels):
    """Equation 6 at every pixel, in stipple order."""
    labels, size = labels.copy(), prior.filters_.shape[1]
    for y, x in sorted(np.ndindex(labels.shape), key=lambda p: (p[0] % size, p[1] % size)):
        stack = np.repeat(labels[None], cube.shape[2], axis=0)
        stack[:, y, x] = range(cube.shape[2])
        labels[y, x] = plain_energy(cube, prior, weight, stack).argmin()
    return labels


@pytest.mark.parametrize(
    ("n_experts", "size", "channels", "n_labels", "scale"),
    [
        (30, 5, 3, 8, 1),
        (30, 5, 3, 6, 300),  # the product of an expert's factors is far past float32
        (8, 3, 1, 2, 5),
        (49, 7, 1, 3, 3),
        (1, 1, 4, 5, 5),
        (17, 2, 2, 32, 5),
    ],
)
def test_a_sweep_equals_numpy(build, n_experts, size, channels, n_labels, scale):
    cube = random_cube(9, 13, n_labels, channels, missing=0.2)
    prior, weight = random_prior(n_experts, size, channels, scale), 1 / n_experts
    expected = plain_sweep(cube, prior, weight, cube.cheapest())
    field = make_field(cube, prior, weight, cube.cheapest())
    assert field.energy == pytest.approx(plain_energy(cube, prior, weight, field.labels), 1e-5)
    changed = field.sample(np.ones_like(field.active), 0.0, np.random.default_rng(0))
    np.testing.assert_array_equal(field.labels, expected)
    np.testing.assert_array_equal(field.image, cube.image(expected))
    assert changed == (expected != cube.cheapest()).sum() > 0
    assert field.energy == pytest.approx(plain_energy(cube, prior, weight, expected), 1e-5)


def test_patch_energies_equal_the_priors_own(build):
    cube, prior = random_cube(21, 37), random_prior(19, 4)
    field = make_field(cube, prior, 1.0, cube.cheapest())
    wanted = np.random.default_rng(0).random(field.patch_shape) < 0.3
    expected = prior.patch_energies(field.image) * wanted
    np.testing.assert_allclose(field.patch_energies(wanted), expected, rtol=1e-4)


def test_gibbs_sampling_matches_the_exact_distribution():
    cube, prior, weight, temperature = random_cube(2, 3, 2), random_prior(3, 2), 0.5, 1.3
    chances = np.exp(-plain_energy(cube, prior, weight, all_labellings(cube)) / temperature)
    field, rng = make_field(cube, prior, weight, cube.cheapest()), np.random.default_rng(0)
    everywhere, counts = np.ones_like(field.active), np.zeros(64)
    for _ in range(6000):
        for _ in range(3):
            field.sample(everywhere, temperature, rng)
        counts[field.labels.ravel() @ 2 ** np.arange(6)[::-1]] += 1
    assert chisquare(counts, 6000 * chances / chances.sum()).pvalue > 0.001
    assert chisquare(counts, 6000 * chances**1.3 / (chances**1.3).sum()).pvalue < 1e-6


def test_many_labels_are_drawn_with_their_exact_chances(build):
    costs = np.linspace(0, 3, 21)
    cube = ColorCube(np.zeros((150, 150, 21, 3)), np.broadcast_to(costs, (150, 150, 21)))
    field = make_field(cube, random_prior(), 1.0, np.full((150, 150), 17, np.int32))
    field.sample(np.ones_like(field.active), 0.8, np.random.default_rng(0))
    expected = field.labels.size * softmax(-costs / 0.8)
    assert chisquare(np.bincount(field.labels.ravel()), expected).pvalue > 0.001


def test_sampling_keeps_to_its_pixels_and_to_existing_candidates():
    cube = random_cube(50, 47, missing=0.4)
    field = make_field(cube, random_prior(), 0.1, cube.cheapest())
    pixels = np.random.default_rng(0).random(field.labels.shape) < 0.3
    assert field.sample(pixels, 1e30, np.random.default_rng(0)) > 100
    np.testing.assert_array_equal(
        cube.check_labels(field.labels)[~pixels], cube.cheapest()[~pixels]
    )


@given(seed=st.integers(0, 10**6), size=st.integers(1, 4))
def test_a_splice_is_the_best_over_all_subsets_of_fragments(seed, size):
    rng = np.random.default_rng(seed)
    cube, prior, weight = random_cube(11, 14, seed=seed), random_prior(size=size), 0.2
    old = rng.integers(4, size=(11, 14), dtype=np.int32)
    spots = np.transpose(np.unravel_index(rng.choice(old.size, 8, replace=False), old.shape))
    new = old.copy()
    new[tuple(spots.T)] = (old[tuple(spots.T)] + rng.integers(1, 4, 8)) % 4
    count, fragment = connected_components(np.abs(spots[:, None] - spots).max(-1) < size)
    mixtures = np.repeat(old[None], 2**count, axis=0)
    for mixture, taken in zip(mixtures, product([False, True], repeat=count), strict=True):
        where = tuple(spots[np.array(taken)[fragment]].T)
        mixture[where] = new[where]
    energies = plain_energy(cube, prior, weight, mixtures)

    field = make_field(cube, prior, weight, old.copy())
    patch_energies = field.patch_energies()
    field.assign(new)
    kept = field.splice(old, patch_energies)
    np.testing.assert_array_equal(field.labels, mixtures[energies.argmin()])
    np.testing.assert_array_equal(field.image, cube.image(field.labels))
    np.testing.assert_allclose(patch_energies, field.patch_energies(), rtol=1e-6)
    assert kept == (field.labels != old).sum()
    assert field.energy == pytest.approx(energies.min(), 1e-6)
    assert field.energy <= min(energies[0], energies[-1]) + 1e-3
