import numpy as np
import pytest

from pyfoe import ColorCube, InputError

RNG = np.random.default_rng(0)
COLORS, COSTS = RNG.random((4, 5, 3, 3)), RNG.random((4, 5, 3))


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def test_integers_are_scaled_and_grey_needs_no_channel_axis():
    cube = ColorCube(np.full((4, 5, 3), 51, np.uint8), COSTS)
    assert cube.shape == (4, 5, 3, 1)
    np.testing.assert_allclose(cube.colors, 0.2)


def test_a_missing_candidate_may_hold_any_colour():
    colors = changed(COLORS, (1, 2, 0), np.nan)
    cube = ColorCube(colors, changed(COSTS, (1, 2, 0), np.inf))
    assert np.isfinite(cube.colors).all() and np.isnan(colors[1, 2, 0]).all()
    assert cube.cheapest()[1, 2] != 0


def test_a_crop_gives_the_crop_of_the_picture():
    cube = ColorCube(COLORS, COSTS, COSTS + 1, COSTS[..., 0])
    crop = cube.crop(slice(1, 3), slice(2, None))
    np.testing.assert_array_equal(crop.image(crop.cheapest()), cube.image(cube.cheapest())[1:3, 2:])
    assert crop.depths.shape == (2, 3, 3) and crop.confidence.shape == (2, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((COLORS, COSTS[0]), r"costs have shape \(5, 3\)"),
        ((COLORS[:0], COSTS[:0]), "non-empty"),
        ((COLORS[:3], COSTS), r"colors have shape \(3, 5, 3, 3\)"),
        ((COLORS, COSTS.astype(complex)), "real numbers"),
        ((COLORS, changed(COSTS, (1, 2, 0), np.nan)), "NaN .* row 1, column 2"),
        ((COLORS, changed(COSTS, (1, 2, 0), -np.inf)), "row 1, column 2"),
        ((COLORS, changed(COSTS, (3, 1), np.inf)), "row 3, column 1 has no valid candidate"),
        ((changed(COLORS, (0, 0, 0), np.nan), COSTS), "NaN"),
        ((COLORS * 255, COSTS), "divide by the white level"),
        ((COLORS, COSTS, COSTS[0]), "depths must have shape"),
        ((COLORS, COSTS, None, COSTS * np.nan), "NaNs in confidence"),
        ((np.zeros((1, 1, 2000)), np.zeros((1, 1, 2000))), "1024 or fewer"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        ColorCube(*arguments)


def test_a_picture_of_many_tasks_equals_plain_indexing():
    cube = ColorCube(RNG.random((300, 250, 2, 1)), RNG.random((300, 250, 2)))
    labels = cube.cheapest()
    np.testing.assert_array_equal(
        cube.image(labels), cube.colors[(*np.indices((300, 250)), labels)]
    )
