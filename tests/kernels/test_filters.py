import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from pyfoe.kernels.filters import FilterBank


@pytest.mark.parametrize("width", [9, 16, 33, 57, 110])
@pytest.mark.parametrize(("n", "size", "dilation"), [(1, 1, 1), (7, 5, 1), (8, 3, 3)])
def test_responses_equal_numpy(build, width, n, size, dilation):
    rng = np.random.default_rng(0)
    planes = rng.random((3, 24, width + 2), np.float32)[:, 1:, 2:]
    filters, biases = rng.normal(size=(n, size, size, 3)), rng.normal(size=n)
    reach = (size - 1) * dilation + 1
    windows = sliding_window_view(planes, (reach, reach), (1, 2))[..., ::dilation, ::dilation]
    expected = np.einsum("cyxij,nijc->nyx", windows, filters) + biases[:, None, None]
    bank = FilterBank(filters, biases, dilation=dilation)
    np.testing.assert_allclose(bank(planes), expected, atol=2e-5)
    np.testing.assert_allclose(bank(planes, rectify=True), expected.clip(0), atol=2e-5)
