import numpy as np
import pytest
from scipy import ndimage
from solvers.twins import random_cube, random_prior

from pyfoe import ColorCube, kernels
from pyfoe.prior import shipped
from pyfoe.scene.synthetic import make_scene
from pyfoe.solvers import solve

HIDDEN = np.s_[20:52, 26:70]


def occluded_view(order):
    """A view of which most photos cannot see a large part: there they agree on a dark
    occluder, a little better than the rest agree on the truth. Returns the cube and the truth."""
    scene, rng = make_scene(3), np.random.default_rng(0)
    truth, depth = scene.true_image(scene.cameras[0]), scene.true_depth(scene.cameras[0])
    truth = 0.35 + 0.6 * ndimage.gaussian_filter(truth, (1, 1, 0))
    colors = np.stack([truth, truth[::-1, ::-1] - 0.35, *rng.random((2, *truth.shape))], axis=2)
    costs = np.tile([0.010, 0.030, 0.025, 0.028], (*depth.shape, 1))
    costs[(*HIDDEN, 1)] = 0.0095
    depths = np.stack([depth, 0 * depth + 0.4 * depth.min(), 0.6 * depth, 3 * depth], axis=2)
    if order != "by layer":
        index = (*np.indices(depth.shape)[..., None], costs.argsort(-1))
        colors, costs, depths = colors[index], costs[index], depths[index]
    return ColorCube(colors, costs, depths if order == "with depths" else None), truth


@pytest.mark.parametrize("order", ["with depths", "by layer", "by cost"])
def test_a_large_wrong_region_is_repaired(order):
    (cube, truth), prior = occluded_view(order), shipped(3)

    def wrong_share(solver, seed=0):
        image = solve(cube, prior, 0.0015, solver, random_state=seed).image
        return (np.abs(image - truth).max(-1) > 0.05)[HIDDEN].mean()

    assert wrong_share("icm") > 0.8 and wrong_share("clo") > 0.8
    assert max(wrong_share("cluster", seed) for seed in range(2)) < 0.02


def grow(cube, seeds, max_size, size=3):
    labels = np.zeros(cube.shape[:2], np.int32)
    image, movable = cube.image(labels), np.zeros(labels.shape, bool)
    arguments = cube.colors, cube.costs, cube.colors, labels, image, movable.astype(np.uint8)
    grower = kernels.core.RegionGrower(*arguments, movable, size, 2.0, False)
    grower.grow(np.array(seeds, np.int32), max_size, 0)
    np.testing.assert_array_equal(image, cube.image(labels))
    np.testing.assert_array_equal(movable, ndimage.binary_dilation(labels > 0))
    return labels


def test_an_unbounded_region_equals_numpy(build):
    cube = random_cube(20, 23, missing=0.2)
    scores = cube.costs + 2 * np.square(cube.colors - cube.colors[9, 9, 2]).sum(-1)
    nearest = scores.argmin(-1)
    nearest[9, 9] = 2
    parts = ndimage.label(nearest > 0)[0]
    assert 50 < (parts == parts[9, 9]).sum() < (nearest > 0).sum()
    np.testing.assert_array_equal(grow(cube, [(9, 9, 2)], 10**4), nearest * (parts == parts[9, 9]))


def test_regions_are_bounded_and_share_no_patch(build):
    seeds = np.random.default_rng(0).integers([0, 0, 1], [40, 50, 4], (200, 3))
    changed = grow(random_cube(40, 50), seeds, 9) > 0
    fragments, count = ndimage.label(ndimage.maximum_filter(changed, 3), np.ones((3, 3)))
    assert count == ndimage.label(changed)[1] > 20
    assert np.bincount(fragments[changed]).max() == 9


def test_a_generous_budget_is_given_back():
    result = solve(random_cube(6, 6), random_prior(), 0.3, "cluster", time_budget=1e6)
    assert result.stop_reason == "converged"


def test_odd_depths_and_a_flat_picture_are_harmless():
    cube = random_cube(12, 12)
    for depth in (0, -1, np.inf):
        flat = ColorCube(np.zeros(cube.shape), cube.costs, np.full(cube.costs.shape, depth))
        prior = random_prior()
        prior.biases_[:] = 0
        np.testing.assert_array_equal(solve(flat, prior, 1, "cluster").labels, cube.cheapest())
