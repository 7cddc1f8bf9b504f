import numpy as np
import pytest
from scipy.optimize import minimize
from skimage.restoration import denoise_tv_chambolle

from pyfoe import FoEPrior, InputError, NotFittedError, denoise, kernels
from pyfoe.prior import shipped
from pyfoe.restoration import denoising, estimate_noise


def add_noise(image, sigma):
    return image + np.random.default_rng(0).normal(0, sigma, image.shape)


def error(image, truth):
    return np.sqrt(np.mean(np.square(image - truth)))


@pytest.mark.parametrize("sigma", [5 / 255, 25 / 255, 50 / 255])
def test_default_beats_total_variation_at_its_best(photo, sigma):
    noisy, axis = add_noise(photo, sigma), -1 if photo.ndim == 3 else None
    rivals = [denoise_tv_chambolle(noisy, w * sigma, channel_axis=axis) for w in (0.4, 0.7, 1, 1.4)]
    best = min(error(rival, photo) for rival in rivals)
    assert error(denoise(noisy, sigma), photo) < 0.95 * best
    assert error(denoise(noisy), photo) < 0.97 * best


def test_builds_and_threads_agree(build, photo):
    noisy = add_noise(np.concatenate([photo, photo]), 0.1)
    result = denoise(noisy, 0.1, n_threads=1)
    np.testing.assert_array_equal(denoise(noisy, 0.1, n_threads=3), result)
    kernels.select(kernels.available()[0])
    np.testing.assert_allclose(denoise(noisy, 0.1), result, atol=1e-4)


def test_types_give_the_same_result_in_their_own_units(photo):
    levels = np.rint(add_noise(photo, 0.1).clip(0, 1) * 255).astype(np.uint8)
    expected = denoise(levels / 255, 25 / 255).clip(0, 1)
    for image, white in [(levels, 255), (levels.astype(np.uint16) * 257, 65535)]:
        result = denoise(image, 25 * white / 255)
        assert result.dtype == image.dtype
        np.testing.assert_allclose(result / white, expected, atol=0.5 / white + 1e-5)
        assert estimate_noise(image) / white == pytest.approx(estimate_noise(levels / 255), 1e-4)


def test_floats_are_not_clipped_and_the_input_is_kept(photo):
    noisy = (add_noise(photo, 0.1) + 5).astype(np.float32)
    noisy.flags.writeable = False
    np.testing.assert_allclose(denoise(noisy, 0.1) - 5, denoise(noisy - 5, 0.1), atol=1e-3)


def test_alpha_is_kept_and_grey_stored_as_rgb_is_grey():
    grey = add_noise(np.full((20, 30), 0.5), 0.1)
    result = denoise(np.dstack([grey, grey, grey, grey]), 0.1)
    np.testing.assert_array_equal(result, np.dstack(3 * [denoise(grey, 0.1)] + [grey]))


@pytest.mark.parametrize(("prior", "tolerance"), [(None, 1e-5), (shipped(1), 0.01)])
def test_tiles_leave_no_seam(monkeypatch, photo, prior, tolerance):
    noisy = add_noise(np.tile(np.atleast_3d(photo)[:40], (1, 2, 1)), 0.1)
    whole = denoise(noisy, 0.1, prior, 1)
    monkeypatch.setattr(denoising, "_TILE", 90)
    np.testing.assert_allclose(denoise(noisy, 0.1, prior, 1), whole, atol=tolerance)


def test_a_field_of_experts_gives_the_minimum_of_the_stated_objective():
    prior, noisy = shipped(1), add_noise(np.tri(14, 17) / 2, 0.05)

    def objective(flat):
        image = flat.reshape(noisy.shape)
        value = np.sum((image - noisy) ** 2) / (2 * 0.05**2) + 0.7 * prior.energy(image)
        return value, ((image - noisy) / 0.05**2 + 0.7 * prior.gradient(image)).ravel()

    best = minimize(objective, noisy.ravel(), jac=True, method="L-BFGS-B")
    assert objective(denoise(noisy, 0.05, prior, 0.7))[0] == pytest.approx(best.fun, rel=1e-4)


def test_the_automatic_weight_suits_a_prior_of_any_strength(photo):
    photo = photo[:48, :48]
    noisy, prior = add_noise(photo, 0.08), shipped(1)
    best = min(error(denoise(noisy, 0.08, prior, w), photo) for w in (0.25, 0.5, 1, 2))
    weak = FoEPrior.from_arrays(prior.filters_, None, prior.alphas_ / 20)
    assert error(denoise(noisy, 0.08, weak), photo) < 1.1 * best


@pytest.mark.parametrize("sigma", [0.03, 0.2])
def test_noise_is_estimated_even_beside_a_blank_area(photo, sigma):
    noisy = add_noise(photo, sigma)
    assert estimate_noise(noisy) == pytest.approx(sigma, rel=0.08)
    page = np.concatenate([noisy, np.ones_like(noisy)])
    assert estimate_noise(page) == pytest.approx(sigma, rel=0.1)


@pytest.mark.parametrize("prior", [None, shipped(1)])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (3, 2, 3), (12, 12)])
def test_flat_and_tiny_images_stay_as_they_are(shape, prior):
    image = np.full(shape, 77, np.uint8)
    for sigma in (None, 20):
        np.testing.assert_array_equal(denoise(image, sigma, prior), image)


def test_no_noise_or_no_weight_returns_a_copy(photo):
    for result in (denoise(photo, 0), denoise(photo, 0.1, prior_weight=0)):
        np.testing.assert_array_equal(result, photo)
        assert not np.shares_memory(result, photo)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.full((9, 9), np.nan),), "NaN"),
        ((np.eye(9), -1), "sigma"),
        ((np.eye(9), 25), "own units"),
        ((np.eye(9), 0.1, None, np.inf), "prior_weight"),
        ((np.ones((3, 9, 9)), 0.1), "last axis"),
        ((np.eye(9), 0.1, shipped(3)), "prior is for 3"),
        ((np.eye(9), 0.1, "a.foe"), "load_prior"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        denoise(*arguments)


def test_an_unfitted_prior_is_refused():
    with pytest.raises(NotFittedError):
        denoise(np.eye(9), 0.1, FoEPrior())
