import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from solvers.twins import random_cube, single_changes

from pyfoe import ColorCube, InputError, NotFittedError, PatchLibrary
from pyfoe.base.threads import use_threads
from pyfoe.solvers import SOLVERS, energy, solve

PHOTOS = np.random.default_rng(0).random((2, 12, 12, 3)).astype(np.float32)


def library(**settings):
    return PatchLibrary(40, 3, **{"random_state": 0} | settings).fit(PHOTOS)


@pytest.mark.parametrize("n_components", [4, 27])
def test_energy_is_the_distance_to_the_nearest_exemplar(n_components):
    prior = library(n_components=n_components)
    image = np.random.default_rng(1).random((6, 7, 3))
    patches = [image[y : y + 3, x : x + 3].ravel() for y, x in np.ndindex(4, 5)]
    exemplars = prior.exemplars(np.arange(40)).reshape(40, -1)
    expected = cdist(patches, exemplars, "sqeuclidean").min(1)
    np.testing.assert_allclose(prior.patch_energies(image).ravel(), expected, 1e-5)
    assert prior.energy(image[:2]) == 0


def test_with_every_component_the_exemplars_are_patches_of_the_photos():
    prior = library(n_components=99)
    cut = np.concatenate([prior.patches(photo).reshape(-1, 27) for photo in PHOTOS])
    assert cdist(prior.exemplars(np.arange(40)).reshape(40, -1), cut).min(1).max() < 1e-5


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_every_solver_takes_it_and_keeps_the_true_energy(solver):
    cube, prior = random_cube(8, 45, missing=0.3), library()
    options = {} if solver == "icm" else {"max_iter": 3}
    result = solve(cube, prior, 0.5, solver, random_state=0, **options)
    assert result.trace[-1].energy == pytest.approx(energy(cube, prior, 0.5, result.labels), 1e-5)
    assert result.energy < 0.95 * result.trace[0].energy
    with use_threads(1):
        assert solve(cube, prior, 0.5, solver, random_state=0, **options).energy == result.energy


def test_with_the_whole_library_in_reach_icm_ends_in_a_true_local_minimum():
    cube, prior = random_cube(6, 7, 3), library(n_neighbors=40)
    result = solve(cube, prior, 1)
    others = [energy(cube, prior, 1, labels) for labels in single_changes(cube, result.labels)]
    assert min(others) >= result.energy - 1e-3


def test_speckle_is_replaced_by_the_photos_texture():
    stripes = np.tile([0.2, 0.2, 0.8], (30, 10))
    speckled = np.random.default_rng(0).random(stripes.shape) < 0.05
    costs = np.stack([0 * stripes, np.where(speckled, -0.1, 0.1)], axis=-1)
    cube = ColorCube(np.stack([stripes, 1 - stripes], axis=-1), costs)
    assert not solve(cube, PatchLibrary(200, random_state=0).fit([stripes]), 0.1).labels.any()


def test_it_follows_the_estimator_conventions(tmp_path):
    prior = library(n_neighbors=7)
    prior.save(tmp_path / "library.npz")
    loaded = PatchLibrary.load(tmp_path / "library.npz")
    for copy in (loaded, pickle.loads(pickle.dumps(prior)), clone(prior).fit(PHOTOS)):
        assert copy.get_params() == prior.get_params()
        assert copy.energy(PHOTOS[0]) == prior.energy(PHOTOS[0])
    with pytest.raises(NotFittedError):
        clone(prior).energy(PHOTOS[0])
    prior.mean_ = prior.mean_[:2]
    prior.save(tmp_path / "library.npz")
    with pytest.raises(InputError, match="damaged"):
        PatchLibrary.load(tmp_path / "library.npz")
