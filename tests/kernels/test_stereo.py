"""Each kernel that matches or warps photos, against its NumPy twin."""

import numpy as np
import pytest
from kernels import stereo_twins as twins
from scipy import ndimage

from pyfoe import kernels
from pyfoe.candidates import planes
from pyfoe.candidates.placement import kernel_arguments

pytestmark = pytest.mark.usefixtures("build")
HEIGHT, WIDTH = 9, 21


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def floats(*shape):
    return np.full(shape, np.nan, np.float32)


def assert_nearly_all_close(found, expected, atol):
    """Rounding may send a rare sample to the next texel."""
    assert np.isfinite(found).all()
    assert np.mean(np.abs(found - expected) > atol) < 2e-3


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (20, 37)])
def test_smooth_and_median_equal_scipy(rng, shape):
    plane = rng.random(shape, np.float32)
    blurred = ndimage.gaussian_filter(plane, 2, mode="nearest", truncate=2.5)
    np.testing.assert_allclose(planes.smooth(plane, 2), blurred, atol=1e-5)
    np.testing.assert_array_equal(
        planes.median(plane), ndimage.median_filter(plane, 3, mode="nearest")
    )


def test_resample(rng):
    texels = rng.integers(2**32, size=(12, 14), dtype=np.uint32)
    positions = rng.uniform(-3, 17, (2, HEIGHT, WIDTH)).astype(np.float32)
    out = np.empty((HEIGHT, WIDTH), np.uint32)
    kernels.stereo.resample(texels, positions, out, 0, HEIGHT)
    expected = 255 * np.moveaxis(twins.bilinear(texels, *positions), 0, -1)
    np.testing.assert_allclose(twins.unpack(out), expected, atol=0.51)


@pytest.mark.parametrize("guided", [False, True])
def test_match(rng, guided):
    photos = twins.random_photos(rng, 3, 0.9, (2, -1))
    photos = [photo if guided else photo._replace(depth=None) for photo in photos]
    reference = np.pad(
        twins.random_photos(rng, 1, 1, (0, 0))[0].texture, [(3, 3), (0, 0)], "reflect"
    )
    strictness = rng.uniform(0.002, 0.01, (36, 40, 2)).astype(np.float32)
    depths = np.linspace(0.05, 1, 32, dtype=np.float32)
    windows = np.array([[[0, 31], [3, 15]], [[16, 40], [0, 31]]], np.int32)
    costs = np.empty((34, 38, 32), np.int16)
    for band in range(2):
        arguments = reference, strictness, *kernel_arguments(photos), depths, windows
        kernels.stereo.match(*arguments, costs, band)
    expected = twins.match(reference, strictness, photos, depths)
    expected[:32, 32:, 16:] = expected[32:, :32, :16] = kernels.stereo.MISMATCH
    assert_nearly_all_close(costs, expected, 0.6)


def test_cross_check(rng):
    photos = twins.random_photos(rng, 4, 2, (0, 5))
    q = rng.uniform(0.2, 0.8, (HEIGHT, WIDTH)).astype(np.float32)
    counts = floats(HEIGHT, WIDTH)
    kernels.stereo.cross_check(q, *kernel_arguments(photos), counts)
    y, x = np.indices(q.shape)
    expected = sum(
        (np.abs(twins.clearance(photo, x, y, q)) < 1)
        & (twins.nearest(photo.texture, *twins.project(photo.matrix, x, y, q)[:2]) >> 24 > 0)
        for photo in photos
    )
    assert expected.max() > 1
    np.testing.assert_array_equal(counts, expected)


@pytest.mark.parametrize("shape", [(1, 1, 32), (6, 7, 64)])
def test_aggregate(rng, shape):
    costs = rng.integers(257, size=shape, dtype=np.int16)
    grey = rng.integers(256, size=(shape[0] + 2, shape[1] + 2), dtype=np.uint8)
    jumps = np.linspace(150, 12, 256).astype(np.int16)
    best = floats(*shape[:2])
    kernels.stereo.aggregate(costs, grey, 10, jumps, best)
    np.testing.assert_allclose(best, twins.aggregate(costs, grey, 10, jumps), atol=1e-4)


@pytest.mark.parametrize("magnification", [0.5, 2.5])
def test_scatter(rng, magnification):
    [photo] = twins.random_photos(rng, 1, magnification, (-2, 1))
    out = np.zeros((20, 30), np.float32)
    kernels.stereo.scatter(photo.depth[0], photo.matrix.astype(np.float32), magnification, out)
    assert_nearly_all_close(
        out, twins.scatter(photo.depth[0], photo.matrix, magnification, out.shape), 1e-5
    )


def test_quantiles(rng):
    surfaces = rng.random((4, HEIGHT + 2, WIDTH + 2), np.float32)
    surfaces[rng.random(surfaces.shape) < 0.4] = surfaces[:, :4, :5] = 0
    weights, levels = rng.random(4, np.float32), np.array([0.04, 0.5, 0.96], np.float32)
    out = floats(3, HEIGHT, WIDTH)
    kernels.stereo.quantiles(surfaces, weights, levels, out, 0, HEIGHT)
    np.testing.assert_array_equal(out, twins.quantiles(surfaces, weights, levels, 1))


@pytest.fixture
def view(rng):
    """Photos, rays and three layers of inverse depth."""
    rays = np.array(np.meshgrid(np.linspace(-0.5, 0.5, WIDTH), np.linspace(-0.3, 0.3, HEIGHT)))
    layers = -np.sort(-rng.uniform(0.2, 0.8, (3, HEIGHT, WIDTH)), axis=0)
    return twins.random_photos(rng, 5, 36, (20, 15)), rays.astype("f"), layers.astype("f")


def test_measure_layers(view):
    photos, rays, layers = view
    found = floats(3, 3, HEIGHT, WIDTH), floats(3, kernels.stereo.N_LAYER_MEASURES, HEIGHT, WIDTH)
    kernels.stereo.measure_layers(*kernel_arguments(photos), rays, layers, 7, *found, 0, HEIGHT)
    for part, expected in zip(found, twins.measure_layers(photos, rays, layers, 7), strict=True):
        assert_nearly_all_close(part, expected, 1e-3)


def test_warp_photos(view, rng):
    photos, rays, layers = view
    backdrop = rng.integers(2**32, size=(HEIGHT, WIDTH), dtype=np.uint32)
    counts = (5, 4), (5, kernels.stereo.N_PHOTO_MEASURES), (kernels.stereo.N_OVERVIEW,)
    found = [floats(*count, HEIGHT, WIDTH) for count in counts]
    scenery = rays, layers, backdrop, 0.2, 30
    kernels.stereo.warp_photos(*kernel_arguments(photos), *scenery, *found, 0, HEIGHT)
    for part, expected in zip(found, twins.warp_photos(photos, *scenery), strict=True):
        assert_nearly_all_close(part, expected, 1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e30])
def test_wild_coordinates_stay_inside_the_photos(view, bad):
    photos, rays, layers = view
    rays[0, 0, :5] = layers[:, 1, :5] = bad
    colors = floats(3, 3, HEIGHT, WIDTH)
    measures = floats(3, kernels.stereo.N_LAYER_MEASURES, HEIGHT, WIDTH)
    arguments = *kernel_arguments(photos), rays, layers, 7, colors, measures
    kernels.stereo.measure_layers(*arguments, 0, HEIGHT)
    assert ((colors >= 0) & (colors <= 1.001)).all()
