import numpy as np
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter

from pyfoe import FoEPrior, InputError
from pyfoe.kernels.experts import Experts
from pyfoe.prior import PAPER_SCHEDULE, UnrolledPrior
from pyfoe.prior.score_matching import ScoreLoss
from pyfoe.prior.stages import Coordinates, DenoisingLoss


def blobs(seed, shape=(48, 48, 1)):
    noise = np.random.default_rng(seed).normal(size=shape)
    return (0.3 + 0.05 * noise + 0.4 * (gaussian_filter(noise, (3, 3, 0)) > 0)).astype(np.float32)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "score", "noise": 0.08, "batch_size": 128, "max_iter": 500},
        {"method": "cd", "n_leaps": 5, "batch_size": 256, "max_iter": 400, "max_change": 0.03},
    ],
)
def test_a_planted_field_is_recovered(settings):
    """Rows are walks with Student-t steps, which is exactly a field of one expert."""
    steps = stats.t(5, scale=np.sqrt(2 / 5)).rvs((1500, 6, 6), random_state=0) / 1.5
    images = steps.cumsum(2)
    prior = FoEPrior(1, 2, fit_biases=False, n_crops=1500, random_state=0, **settings).fit(images)
    taps = prior.filters_[0, :, :, 0]
    row = taps[np.abs(taps).sum(1).argmax()]
    assert abs(row[1] - row[0]) / np.sqrt(2) > 0.98 * np.linalg.norm(taps)
    assert np.abs(row).mean() == pytest.approx(1.5, rel=0.25)
    assert prior.alphas_[0] == pytest.approx(3, rel=0.3)


def test_a_planted_product_of_experts_is_recovered():
    filters = 2 * stats.ortho_group.rvs(4, random_state=0)
    biases = np.array([1, -1, 0.5, 0])
    responses = stats.t(3, scale=np.sqrt(2 / 3)).rvs((4000, 4), random_state=0)
    patches = np.linalg.solve(filters, (responses - biases).T).T.reshape(-1, 2, 2, 1)
    settings = {"method": "cd", "n_leaps": 8, "batch_size": 400, "max_change": 0.04}
    prior = FoEPrior(4, 2, model="poe", max_iter=300, n_crops=4000, random_state=0, **settings)
    found = prior.fit(patches).filters_.reshape(4, 4)
    cosines = found @ filters.T / 2 / np.linalg.norm(found, axis=1, keepdims=True)
    assert np.abs(cosines).max(0).min() > 0.98
    offsets = prior.biases_ / np.linalg.norm(found, axis=1)
    np.testing.assert_allclose(offsets @ cosines.round(), biases / 2, atol=0.08)
    np.testing.assert_allclose(prior.alphas_, 2, rtol=0.3)
    assert prior.learning_curve_["acceptance"][-10:].mean() == pytest.approx(0.9, abs=0.02)


def test_the_papers_start_and_capped_update():
    images = [np.random.default_rng(0).random((15, 15, 3)).cumsum(1) / 10]
    settings = dict(PAPER_SCHEDULE, n_crops=32, random_state=0)
    start, moved = (FoEPrior(**settings | {"max_iter": n}).fit(images) for n in (0, 1))
    windows = np.lib.stride_tricks.sliding_window_view(images[0], (5, 5, 3)).reshape(-1, 75)
    least = np.linalg.eigvalsh(np.cov(windows.T, bias=True))[:30]
    np.testing.assert_allclose(
        (windows @ start.filters_.reshape(30, 75).T).var(0), least, rtol=1e-3
    )
    changes = moved.filters_ - start.filters_, moved.biases_, np.log(moved.alphas_)
    assert max(np.abs(change).max() for change in changes) == pytest.approx(0.01, rel=1e-3)


def test_score_loss_derivatives_equal_finite_differences():
    rng = np.random.default_rng(0)
    experts = Experts(rng.normal(size=(3, 3, 3, 1)), rng.normal(size=3), rng.random((3, 1)))
    crops, loss = rng.random((32, 7, 7, 1), np.float32), ScoreLoss((7, 7, 1), 3, 0.5)
    for name, derivative in loss.derivatives(experts, crops, 0)._asdict().items():
        step = 3e-3 * np.sign(derivative)
        ahead, behind = (
            loss(experts._replace(**{name: getattr(experts, name) + change}), crops, 0)
            for change in (step, -step)
        )
        assert np.sum(step * derivative) == pytest.approx((ahead - behind) / 2, rel=0.01)


def test_unrolled_derivatives_equal_finite_differences():
    rng = np.random.default_rng(0)
    crops = rng.random((16, 8, 8, 3), np.float32)
    coordinates = Coordinates(crops, (3, 4, 3), 0.2, rng)
    coordinates.values[1] += 0.05 * rng.normal(size=coordinates.values[1].shape)
    loss, stages = DenoisingLoss((8, 8, 3), 3, (0.1, 0.3)), coordinates.stages()
    derivatives = coordinates.pull_back(stages, loss.derivatives(stages, crops, 0.3, 0))
    for value, derivative in zip(coordinates.values, derivatives, strict=True):
        step, losses = 1e-3 * np.sign(derivative), []
        for change in (step, -2 * step, step):
            value += change
            losses.append(loss(coordinates.stages(), crops, 0.3, 0))
        assert np.sum(step * derivative) == pytest.approx((losses[0] - losses[1]) / 2, rel=0.01)


@pytest.mark.parametrize(
    "prior",
    [
        FoEPrior(8, 3, noise=0.03, max_iter=60, n_crops=200),
        FoEPrior(
            12, 3, method="cd", noise=0.03, max_iter=30, max_change=0.2, n_leaps=5, n_crops=200
        ),
        UnrolledPrior(8, 3, 2, max_iter=40, n_crops=200),
    ],
)
def test_learning_helps_and_does_not_depend_on_threads(prior):
    images = [blobs(0), blobs(1, (40, 60, 1))]
    filters = prior.set_params(random_state=0, n_threads=1).fit(images).filters_
    np.testing.assert_array_equal(prior.set_params(n_threads=3).fit(iter(images)).filters_, filters)
    curve = prior.learning_curve_
    assert curve["update"][-1] == prior.max_iter
    assert curve["loss"][-1] < 0.95 * curve["loss"][0]


def test_score_ranks_priors_on_new_images():
    short, long = (FoEPrior(8, 3, max_iter=n, random_state=0).fit(blobs(0)) for n in (0, 60))
    assert -1 < short.score([blobs(1)]) < long.score([blobs(1)])


@pytest.mark.parametrize("method", ["score", "cd"])
def test_a_flat_image_gives_a_finite_prior(method):
    prior = FoEPrior(4, 2, method=method, max_iter=5, n_crops=32).fit([np.ones((9, 9))])
    assert np.isfinite(prior.energy(blobs(0)))


@pytest.mark.parametrize("kind", [FoEPrior, UnrolledPrior])
@pytest.mark.parametrize(
    ("settings", "images", "message"),
    [
        ({}, [], "no images"),
        ({}, "photos", "sequence of image arrays"),
        ({}, [np.zeros((40, 40)), np.zeros((4, 40))], "image 1 is 40x4"),
        ({}, [np.zeros((40, 40)), np.zeros((40, 40, 3))], "all grey or all colour"),
        ({}, [np.full((40, 40), np.nan)], "NaN"),
        ({"n_experts": 0}, [np.zeros((40, 40))], "n_experts"),
        ({"patch_size": 99}, [np.zeros((40, 40))], "patch_size"),
        ({"batch_size": -1}, [np.zeros((40, 40))], "batch_size"),
        ({"n_crops": 10**7}, [np.zeros((40, 40))], "2 GB"),
    ],
)
def test_bad_training_input_is_refused(kind, settings, images, message):
    with pytest.raises(InputError, match=message):
        kind(**settings).fit(images)
