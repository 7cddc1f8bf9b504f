import numpy as np
import pytest
from scipy import stats

from pyfoe import FoEPrior, InputError
from pyfoe.prior import shipped

# (1 + r^2 / 2)^-3 is Student's t with 5 degrees of freedom, scaled.
RESPONSES = stats.t(5, scale=np.sqrt(2 / 5))


@pytest.mark.parametrize("leap_size", [None, 0.5])  # the second is right only thanks to rejections
def test_responses_follow_students_t(build, leap_size):
    filters = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) * 0.9
    biases = np.array([1, 0, -2, 0])
    prior = FoEPrior.from_arrays(filters.reshape(4, 2, 2), biases, np.full(4, 3))
    samples = prior.sample(np.zeros((800, 2, 2)), 50, 8, 0, leap_size=leap_size)
    responses = samples.reshape(-1, 4) @ filters.T + biases
    assert stats.kstest(responses.ravel(), RESPONSES.cdf).pvalue > 0.001


def test_a_large_image_follows_it_too():
    prior = FoEPrior.from_arrays([[[2]]], [-1], [3])
    samples = prior.sample(np.zeros((70, 70)), 40, 150, 0)
    assert stats.kstest(2 * samples.ravel() - 1, RESPONSES.cdf).pvalue > 0.001


def test_default_leaps_are_mostly_accepted_from_the_mode():
    flat = np.full((200, 9, 9, 1), 0.5, np.float32)
    moved = (shipped(1).sample(flat, random_state=0) != flat).any((1, 2, 3))
    assert 0.8 < moved.mean() < 1


def test_seed_fixes_the_result_for_any_threads_and_the_input_is_kept():
    crops = np.random.default_rng(0).random((270, 7, 7, 3), np.float32)
    before = crops.copy()
    one, three = (shipped(3).set_params(n_threads=n).sample(crops, 2, 3, 5) for n in (1, 3))
    np.testing.assert_array_equal(one, three)
    np.testing.assert_array_equal(crops, before)
    assert not np.array_equal(one, shipped(3).sample(crops, 2, 3, 6))


def test_diverged_trajectories_are_rejected():
    crop = np.random.default_rng(0).random((7, 7), np.float32)
    np.testing.assert_array_equal(shipped(1).sample(crop, leap_size=1e6, random_state=0), crop)


@pytest.mark.parametrize(
    "images",
    [
        np.zeros((4, 4)),
        np.zeros((0, 9, 9)),
        np.zeros((9, 9, 3)),
        [np.zeros((9, 9)), np.zeros((8, 8))],
    ],
)
def test_bad_stacks_are_refused(images):
    with pytest.raises(InputError):
        shipped(1).sample(images)
