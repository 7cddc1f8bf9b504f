import numpy as np
import pytest
from scipy import ndimage

from pyfoe.kernels.network import Network, trim
from pyfoe.prior.guided import GuidedExperts, descend


def correlate(planes, filters, dilation=1):
    """With the planes' own size; the rim is to be trimmed."""
    size = (filters.shape[1] - 1) * dilation + 1
    spread = np.zeros((len(filters), size, size, len(planes)))
    spread[:, ::dilation, ::dilation] = filters
    return np.array(
        [sum(ndimage.correlate(p, f[..., c]) for c, p in enumerate(planes)) for f in spread]
    )


@pytest.mark.parametrize("shape", [(1, 1), (150, 19), (3, 1300)])
def test_a_network_equals_its_twin_across_bands(build, shape):
    rng = np.random.default_rng(0)
    shapes, dilations = [(6, 1, 1, 3), (6, 3, 3, 6), (6, 3, 3, 6), (2, 1, 1, 6)], [1, 1, 2, 1]
    arrays = {f"filters_{i}": rng.normal(0, 0.3, size) for i, size in enumerate(shapes)}
    arrays |= {f"biases_{i}": rng.normal(size=size[0]) for i, size in enumerate(shapes)}
    planes = rng.normal(size=(3, *shape)).astype(np.float32)
    x = np.pad(planes.astype(float), [(0, 0), (3, 3), (3, 3)], "edge")
    for i, dilation in enumerate(dilations):
        y = correlate(x, arrays[f"filters_{i}"], dilation) + arrays[f"biases_{i}"][:, None, None]
        x = y.clip(0) if i == 0 else y if i == 3 else x + y.clip(0)
    found = Network.from_arrays(dilations, arrays)(planes)
    np.testing.assert_allclose(found, x[:, 3:-3, 3:-3], atol=1e-4)


def test_the_guided_experts_step_down_their_energy(build):
    experts, rng = GuidedExperts.shipped(), np.random.default_rng(0)
    offsets = rng.normal(0, 0.3, (len(experts.filters), 13, 13)).astype(np.float32)
    first, second = experts.steps

    def energy(change):
        r = trim(correlate(change, experts.filters), offsets) - offsets
        prior = np.einsum("i,ijk->", experts.alphas, np.log1p(r**2 / 2))
        return prior + experts.pull * (change**2).sum() / 2

    def slope(change):
        nudge = np.zeros_like(change)
        nudge[1, 7, 7] = 1e-6
        return (energy(change + nudge) - energy(change - nudge)) / 2e-6

    def after(steps):
        change = descend(offsets, experts.analysis, experts.synthesis, steps, experts.pull)
        rim = (15 - change.shape[1]) // 2
        return np.pad(change.astype(float), [(0, 0), (rim, rim), (rim, rim)])

    once, twice = after([first]), after([first, second])
    assert once[1, 7, 7] == pytest.approx(-first * slope(0 * once), rel=1e-3)
    assert twice[1, 7, 7] == pytest.approx(once[1, 7, 7] - second * slope(once), rel=1e-3)
