import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from pyfoe.kernels.experts import Experts, Field
from pyfoe.kernels.layouts import Interleaved, Planar

CASES = [  # (images, height, width, channels), experts, patch size
    ((1, 9, 37, 3), 7, 5),
    ((1, 140, 130, 1), 3, 2),
    ((1, 7, 7, 1), 11, 7),
    ((19, 8, 7, 3), 10, 3),
    ((3, 4, 4, 2), 1, 1),
]


def responses(experts, images):
    windows = sliding_window_view(images.astype(float), experts.filters.shape[1:], (1, 2, 3))
    return np.einsum("byxijc,nijc->byxn", windows[:, :, :, 0], experts.filters) + experts.biases


def energies(experts, images):
    return np.log1p(responses(experts, images) ** 2 / 2) @ experts.shapes[:, 0]


def gradient(experts, images):
    r = responses(experts, images)
    u = 1 / (1 + r**2 / 2)
    influence = r * sum(terms * u ** (j + 1) for j, terms in enumerate(experts.shapes.T))
    total = np.zeros(images.shape)
    for i, j in np.ndindex(experts.filters.shape[1:3]):
        total[:, i : i + r.shape[1], j : j + r.shape[2]] += influence @ experts.filters[:, i, j]
    return total


def problem(shape, n, size, terms=1):
    rng = np.random.default_rng(0)
    filters = rng.normal(size=(n, size, size, shape[3])) / size
    experts = Experts(filters, rng.normal(size=n), rng.random((n, terms)))
    layout = Planar(shape[1:], size) if shape[0] == 1 else Interleaved(shape, size)
    return experts, *rng.normal(size=(2, *shape)), layout


def assert_close(found, expected, tolerance=2e-5):
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


def assert_derivatives(function, values, derivatives):
    """Compare with central differences along a random direction for each argument."""
    rng = np.random.default_rng(1)
    for index, (value, derivative) in enumerate(zip(values, derivatives, strict=True)):
        step = 1e-6 * rng.normal(size=value.shape)
        ahead, behind = (
            function(*values[:index], value + sign * step, *values[index + 1 :]) for sign in (1, -1)
        )
        slack = 1e-4 * np.abs(step * derivative).sum()
        assert np.sum(step * derivative) == pytest.approx((ahead - behind) / 2, abs=slack)


@pytest.mark.parametrize("case", CASES)
def test_energies_and_gradient_equal_numpy(build, case):
    experts, images, _, layout = problem(*case)
    field = Field(experts, layout)
    found, slope = field.energies_and_gradient(layout.pack(images))
    assert_close(found, energies(experts, images))
    assert_close(layout.unpack(slope), gradient(experts, images))
    np.testing.assert_array_equal(layout.pack(layout.unpack(slope)), slope)
    assert_derivatives(lambda x: energies(experts, x).sum(), [images], [layout.unpack(slope)])


def test_a_focus_keeps_every_patch_over_it_and_skips_most_others(build):
    experts, images, _, _ = problem((1, 30, 90, 3), 4, 5)
    focus = np.zeros((30, 90), bool)
    focus[[0, 12, 29], [16, 51, 89]] = True
    layout = Planar(images.shape[1:], 5, focus)
    found, slope = Field(experts, layout).energies_and_gradient(layout.pack(images))
    assert_close(layout.unpack(slope)[0, focus], gradient(experts, images)[0, focus])
    assert_close(found[found > 0], energies(experts, images)[found > 0])
    assert np.mean(found > 0) < 0.15


@pytest.mark.parametrize("case", CASES)
def test_energy_derivatives_equal_finite_differences(build, case):
    experts, images, _, layout = problem(*case)
    found = Field(experts, layout).differentiate_energy(layout.pack(images))
    assert_derivatives(lambda *parts: energies(Experts(*parts), images).sum(), experts, found)


@pytest.mark.parametrize("terms", [1, 4])
@pytest.mark.parametrize("case", CASES)
def test_shaped_gradient_and_its_derivatives(build, case, terms):
    experts, images, direction, layout = problem(*case, terms)
    field, pixels = Field(experts, layout), layout.pack(images)
    assert_close(layout.unpack(field.gradient(pixels)), gradient(experts, images))
    d_pixels = np.zeros_like(pixels)
    found = field.differentiate_gradient(pixels, layout.pack(direction), d_pixels)
    assert_derivatives(
        lambda x, *parts: np.sum(direction * gradient(Experts(*parts), x)),
        [images, *experts],
        [layout.unpack(d_pixels), *found],
    )


@pytest.mark.parametrize("case", CASES)
def test_leapfrog_equals_numpy(build, case):
    experts, images, momenta, layout = problem(*case)
    field, pixels, packed = Field(experts, layout), layout.pack(images), layout.pack(momenta)
    found = field.leapfrog(pixels, packed, field.gradient(pixels), 0.1, 4)
    for _ in range(4):
        momenta = momenta - 0.05 * gradient(experts, images)
        images = images + 0.1 * momenta
        momenta = momenta - 0.05 * gradient(experts, images)
    assert_close(layout.unpack(pixels), images)
    assert_close(layout.unpack(packed), momenta)
    assert_close(found, energies(experts, images))
