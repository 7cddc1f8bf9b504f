import numpy as np
import pytest
from solvers.twins import random_cube

from pyfoe import ColorCube, InputError
from pyfoe.prior import shipped
from pyfoe.solvers import choose_prior_weight, guess_prior_weight, solve

RNG, PRIOR = np.random.default_rng(0), shipped(3)
RAMP = np.broadcast_to(np.linspace(0.2, 0.8, 30)[:, None], (24, 30, 3))
NOISE = RNG.random(RAMP.shape)
COSTS = np.stack([RNG.random((24, 30)), 0.3 + RNG.random((24, 30))], axis=-1)


def cube_of(first, second, costs=COSTS):
    return ColorCube(np.stack([first, second], axis=2), costs)


def test_the_chosen_weight_removes_speckle():
    cube = cube_of(RAMP, NOISE)
    assert cube.cheapest().mean() > 0.15
    assert solve(cube, PRIOR, choose_prior_weight([(cube, RAMP)], PRIOR)).labels.mean() < 0.01


def test_a_prior_that_only_harms_is_turned_off():
    cube = cube_of(NOISE, RAMP, np.stack([0 * COSTS[..., 0], COSTS[..., 0]], axis=-1))
    assert choose_prior_weight([(cube, NOISE)], PRIOR) == 0


def test_weights_follow_the_units_of_the_costs():
    small, large = cube_of(RAMP, NOISE), cube_of(RAMP, NOISE, 1024 * COSTS)
    assert guess_prior_weight([large], PRIOR) == 1024 * guess_prior_weight([small], PRIOR) > 0
    weights = [choose_prior_weight([(cube, RAMP)], PRIOR) for cube in (small, large)]
    assert weights[1] == 1024 * weights[0]


def test_cubes_with_no_choice_or_no_patch_get_zero():
    for cube in (random_cube(9, 9, 1), random_cube(2, 2)):
        assert choose_prior_weight([(cube, cube.colors[:, :, 0])], PRIOR) == 0


def test_bad_pairs_are_named():
    with pytest.raises(InputError, match="at least one"):
        choose_prior_weight([], PRIOR)
    with pytest.raises(InputError, match=r"shape \(23, 30, 3\)"):
        choose_prior_weight([(cube_of(RAMP, NOISE), RAMP[1:])], PRIOR)
