import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

from pyfoe import FoEPrior, InputError, NotFittedError
from pyfoe.base.storage import save_archive
from pyfoe.prior import UnrolledPrior, load_prior, shipped, shipped_unrolled


@pytest.fixture
def prior():
    rng = np.random.default_rng(0)
    return FoEPrior.from_arrays(rng.normal(size=(4, 3, 3, 3)), rng.normal(size=4), rng.random(4))


@pytest.fixture
def image():
    return np.random.default_rng(1).integers(256, size=(9, 21, 3), dtype=np.uint8)


def patch_energy(prior, patch):
    responses = (prior.filters_ * patch).sum((1, 2, 3)) + prior.biases_
    return prior.alphas_ @ np.log1p(responses**2 / 2)


def test_energies_follow_the_definition(prior, image):
    expected = np.zeros((7, 19))
    covering = [[[] for _ in range(21)] for _ in range(9)]
    for y, x in np.ndindex(expected.shape):
        expected[y, x] = patch_energy(prior, image[y : y + 3, x : x + 3] / 255)
        for i, j in np.ndindex(3, 3):
            covering[y + i][x + j].append(expected[y, x])
    np.testing.assert_allclose(prior.patch_energies(image), expected, rtol=1e-5)
    assert prior.energy(image) == pytest.approx(expected.sum(), rel=1e-6)
    means = [[np.mean(energies) for energies in row] for row in covering]
    np.testing.assert_allclose(prior.energy_map(image), means, rtol=1e-5)


def test_gradient_equals_finite_differences(prior, image):
    floats = image / 255
    step = 1e-2 * np.sign(prior.gradient(floats))
    difference = prior.energy(floats + step) - prior.energy(floats - step)
    assert np.sum(prior.gradient(floats) * step) == pytest.approx(difference / 2, rel=1e-2)


def test_types_strides_and_read_only_arrays_agree(prior, image):
    strided = np.asfortranarray(image / 255)
    strided.flags.writeable = False
    for other in (image.astype(np.uint16) * 257, strided):
        assert prior.energy(other) == pytest.approx(prior.energy(image), rel=1e-6)


def test_threads_do_not_change_the_gradient(prior):
    image = np.random.default_rng(0).random((150, 130, 3))
    expected = prior.set_params(n_threads=1).gradient(image)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(prior.set_params(n_threads=4).gradient, [image] * 3):
            np.testing.assert_array_equal(found, expected)


def test_an_image_smaller_than_a_patch_has_no_energy(prior, image):
    assert prior.energy(image[:2]) == 0
    np.testing.assert_array_equal(prior.energy_map(image[:2]), np.zeros((2, 21)))
    np.testing.assert_array_equal(prior.gradient(image[:2]), np.zeros((2, 21, 3)))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.full((5, 5, 3), np.nan), "NaN"),
        (np.full((5, 5, 3), 1e30), "beyond"),
        (np.zeros((5, 5)), "1 channel"),
        (np.zeros((0, 5, 3)), "non-empty"),
        (np.zeros(5), "shape"),
    ],
)
def test_bad_images_are_refused(prior, bad, message):
    with pytest.raises(InputError, match=message):
        prior.energy(bad)


@pytest.mark.parametrize(
    "arrays",
    [
        (np.ones((2, 3, 4)), None, [1, 1]),
        (np.ones((2, 3, 3)), [0], [1, 1]),
        (np.ones((2, 3, 3)), None, [1, -1]),
        (np.full((2, 3, 3), np.inf), None, [1, 1]),
        (np.ones((0, 3, 3)), None, []),
    ],
)
def test_bad_parameters_are_refused(arrays):
    with pytest.raises(InputError):
        FoEPrior.from_arrays(*arrays)


def test_estimator_conventions(prior, image):
    assert pickle.loads(pickle.dumps(prior)).energy(image) == prior.energy(image)
    fresh = clone(prior)
    assert fresh.get_params() == prior.get_params()
    for method in (fresh.energy, fresh.gradient, fresh.sample, fresh.score, fresh.save):
        with pytest.raises(NotFittedError):
            method("unused.npz")


def test_a_saved_prior_comes_back_whole(tmp_path, image):
    prior = FoEPrior(3, 2, max_iter=2, batch_size=(16, 32), n_crops=40, random_state=1).fit([image])
    prior.save(tmp_path / "prior")
    loaded = load_prior(tmp_path / "prior")
    assert loaded.get_params() == prior.get_params()
    assert loaded.energy(image) == prior.energy(image)
    np.testing.assert_array_equal(loaded.learning_curve_["loss"], prior.learning_curve_["loss"])


def test_damaged_and_mistaken_files_are_named(tmp_path, prior):
    prior.save(tmp_path / "cut.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "cut.npz").read_bytes()[:300])
    save_archive(tmp_path / "bare.npz", "prior", 1, {}, {"filters": prior.filters_})
    shipped_unrolled(1).save(tmp_path / "unrolled.npz")
    for name in ("cut.npz", "bare.npz", "unrolled.npz"):
        with pytest.raises(InputError, match=name):
            FoEPrior.load(tmp_path / name)
    assert isinstance(load_prior(tmp_path / "unrolled.npz"), UnrolledPrior)


def test_filter_picture_shows_each_filter_at_full_contrast():
    prior = FoEPrior.from_arrays([[[2, 0], [0, -2]], [[0, 0], [0, 0]]], None, [1, 1])
    sheet = prior.filter_picture(zoom=1)
    np.testing.assert_array_equal(
        sheet[1:3, 1:6], [[255, 128, 255, 128, 128], [128, 0, 255, 128, 128]]
    )
    assert shipped(3).filter_picture(zoom=2).shape == (62, 74, 3)


@pytest.mark.parametrize("channels", [1, 3])
def test_shipped_priors_prefer_an_edge_to_its_pixels_shuffled(channels):
    edge = np.zeros((16, 16, channels))
    edge[:, 8:] = 0.5
    shuffled = np.random.default_rng(0).permutation(edge.reshape(-1, channels)).reshape(edge.shape)
    assert shipped(channels).energy(edge) < shipped(channels).energy(shuffled) / 3
