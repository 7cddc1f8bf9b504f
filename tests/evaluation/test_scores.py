import math

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from pyfoe import InputError
from pyfoe.evaluation import psnr, ssim


def noisy_pair(shape):
    rng = np.random.default_rng(0)
    truth = np.sin(np.cumsum(rng.normal(0, 0.2, shape), axis=1)) * 0.5 + 0.5
    return np.clip(truth + rng.normal(0, 0.05, shape), 0, 1), truth


def reference_ssim(image, truth):
    return structural_similarity(
        image,
        truth,
        gaussian_weights=True,
        use_sample_covariance=False,
        data_range=1,
        channel_axis=2 if truth.ndim == 3 else None,
    )


@pytest.mark.parametrize("shape", [(11, 11), (11, 13, 3), (40, 27), (37, 53, 3), (20, 64, 4)])
def test_scores_equal_scikit_image(build, shape):
    image, truth = noisy_pair(shape)
    assert ssim(image, truth) == pytest.approx(reference_ssim(image, truth), abs=1e-5)
    assert psnr(image, truth) == pytest.approx(peak_signal_noise_ratio(truth, image), abs=1e-4)


@pytest.mark.parametrize("level", [0.0, 0.99])
def test_ssim_is_accurate_on_flat_dark_and_bright_pictures(build, level):
    image, truth = (level + 0.01 * picture for picture in noisy_pair((30, 40, 3)))
    assert ssim(image, truth) == pytest.approx(reference_ssim(image, truth), abs=3e-5)


def test_bytes_and_strided_views_score_as_their_intensities():
    image, truth = ((picture * 255).astype(np.uint8)[::2] for picture in noisy_pair((40, 30, 3)))
    for score in (psnr, ssim):
        assert score(image, truth) == pytest.approx(score(image / 255, truth / 255), abs=1e-5)


def test_equal_pictures_score_perfectly():
    image, _ = noisy_pair((20, 20, 3))
    assert psnr(image, image) == math.inf
    assert ssim(image, image) == 1


def test_unscorable_pictures_are_refused():
    with pytest.raises(InputError, match="must be equal"):
        psnr(np.zeros((20, 20)), np.zeros((20, 21)))
    with pytest.raises(InputError, match="at least 11x11"):
        ssim(np.zeros((10, 20)), np.zeros((10, 20)))
