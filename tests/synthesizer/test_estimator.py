"""Conventions, settings, threads, and the solvers on the default candidates."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

import pyfoe
from pyfoe import ColorCube, FoEPrior, InputError, NovelViewSynthesizer
from pyfoe.prior import shipped
from pyfoe.prior.guided import GuidedExperts
from pyfoe.solvers import energy


@pytest.fixture(scope="module")
def fitted(scene):
    return NovelViewSynthesizer().fit(scene[1:])


def test_use_before_fit(scene):
    with pytest.raises(pyfoe.NotFittedError, match="call fit"):
        NovelViewSynthesizer().predict(scene.cameras[0])


def test_a_clone_forgets_the_scene_and_keeps_a_fitted_prior(scene):
    twin = clone(NovelViewSynthesizer(prior=shipped(), prior_weight=0.1).fit(scene))
    assert not hasattr(twin, "scene_")
    np.testing.assert_array_equal(twin.prior.filters_, shipped().filters_)


def test_an_unfitted_prior_learns_from_the_photos_and_is_left_alone(scene):
    prior = FoEPrior(4, 3, max_iter=2)
    synthesizer = NovelViewSynthesizer(prior=prior, prior_weight=0.01).fit(scene)
    assert synthesizer.prior_.filters_.shape == (4, 3, 3, 3)
    assert not hasattr(prior, "filters_")


def test_pickling(fitted, scene):
    twin = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(twin.predict(scene.cameras[0]), fitted.predict(scene.cameras[0]))


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "magic"}, {"prior_weight": -1}, {"prior_weight": "some"}, {"n_views": 17},
        {"prior_weight": np.nan}, {"effort": None}, {"prior": "file.npz"}, {"n_threads": 0},
        {"solver": "mean", "candidates": "modes"}, {"prior": shipped(1)}, {"max_iter": -1},
    ],
)  # fmt: skip
def test_bad_settings_are_refused_by_fit(scene, settings):
    with pytest.raises(InputError):
        NovelViewSynthesizer(**settings).fit(scene)


def test_bad_arguments(fitted, scene):
    with pytest.raises(InputError, match="load_scene"):
        NovelViewSynthesizer().fit("folder")
    with pytest.raises(InputError, match="Camera"):
        fitted.predict(np.eye(4))
    with pytest.raises(InputError, match="megapixels"):
        fitted.predict(scene.cameras[0].resized(10_000, 10_000))


def test_a_cube_gives_the_same_picture_as_its_camera(fitted, scene):
    cube = fitted.color_cube(scene.cameras[0])
    np.testing.assert_array_equal(
        NovelViewSynthesizer().predict(cube), fitted.predict(scene.cameras[0])
    )
    mean = np.einsum("hwlc,hwl->hwc", cube.colors, np.exp(-cube.costs)).clip(0, 1)
    np.testing.assert_allclose(NovelViewSynthesizer(prior_weight=0).predict(cube), mean, atol=1e-5)


def test_the_mean_solver_reports_the_energy_of_its_labels(fitted, scene):
    cube, experts = fitted.color_cube(scene.cameras[0]), GuidedExperts.shipped()
    result = NovelViewSynthesizer(prior_weight=2).optimize(cube)
    mean = np.einsum("hwlc,hwl->hwc", cube.colors, np.exp(-cube.costs))
    departure = np.moveaxis(cube.image(result.labels) - mean, -1, 0)
    prior_energy = experts.refine(cube.guides, departure, 1)[1]
    assert result.energy == pytest.approx(cube.costs.min(-1).sum() + 2 * prior_energy, rel=1e-4)


@pytest.mark.parametrize("solver", ["icm", "sa", "clo", "cluster"])
def test_labelling_solvers_work_on_the_default_candidates(scene, solver):
    synthesizer = NovelViewSynthesizer(solver=solver, prior_weight=0.05, max_iter=3).fit(scene[1:])
    cube, result = synthesizer.color_cube(scene.cameras[0]), synthesizer.optimize(scene.cameras[0])
    assert result.energy == pytest.approx(energy(cube, shipped(), 0.05, result.labels), rel=1e-5)
    assert result.energy <= result.trace[0].energy * (1 + 1e-6)


def test_the_automatic_weight_is_chosen_in_fit(scene):
    synthesizer = NovelViewSynthesizer(candidates="modes").fit(scene)
    assert 0 < synthesizer.prior_weight_ < 0.1
    assert synthesizer.optimize(scene.cameras[0]).prior_weight == synthesizer.prior_weight_


def test_a_bare_grey_cube_needs_no_scene():
    rng = np.random.default_rng(0)
    cube = ColorCube(rng.random((12, 12, 3)), rng.random((12, 12, 3)))
    result = NovelViewSynthesizer().optimize(cube)
    assert result.solver == "icm"
    assert result.energy < result.trace[0].energy


def test_any_number_of_threads_gives_the_same_pixels(scene, sweeps, monkeypatch, tmp_path):
    pictures = []
    for count in (1, 3):
        monkeypatch.setenv("PYFOE_CACHE", str(tmp_path / str(count)))
        pyfoe.candidates.sources._depth_maps.clear()
        synthesizer = NovelViewSynthesizer(n_threads=count).fit(scene[1:])
        pictures.append(synthesizer.predict(scene.cameras[0]))
    assert len(sweeps) == 18
    np.testing.assert_array_equal(*pictures)


def test_one_synthesizer_serves_several_threads(scene, sweeps):
    synthesizer = NovelViewSynthesizer().fit(scene)
    with ThreadPoolExecutor(3) as pool:
        pictures = list(pool.map(synthesizer.predict, scene.cameras[:3]))
    np.testing.assert_array_equal(pictures, [synthesizer.predict(c) for c in scene.cameras[:3]])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_after_use(fitted, scene):
    expected = fitted.predict(scene.cameras[0])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(fitted.predict, [scene.cameras[0]]).get(60)
    np.testing.assert_array_equal(found, expected)
