"""The field under a Field of Experts, on compiled kernels."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyfoe import kernels
from pyfoe.base.arrays import Floats, Ints, Mask
from pyfoe.base.errors import InputError
from pyfoe.cube import MAX_INTENSITY, ColorCube
from pyfoe.prior import FoEPrior
from pyfoe.solvers.field import Field, Tile

PRODUCT_BITS = 250  # float32 spans 2^-126 to 2^127
MAX_RESPONSE = 1e15


class ExpertField(Field):
    def __init__(self, cube: ColorCube, labels: Ints, weight: float, prior: FoEPrior) -> None:
        n_experts, size, _, channels = prior.filters_.shape
        limits = kernels.core.LABELLING_LIMITS
        if size > limits["patch_size"] or channels > limits["channels"]:
            raise InputError(
                f"this prior has {size}x{size} patches of {channels} channels; solvers take up to "
                f"{limits['patch_size']} pixels a side and {limits['channels']} channels"
            )
        super().__init__(cube, labels, weight, size)
        order = _heaviest_first(prior, self.image)
        filters, biases = prior.filters_[order] / math.sqrt(2), prior.biases_[order] / math.sqrt(2)
        reach = MAX_INTENSITY * np.abs(filters).reshape(n_experts, -1).sum(1) + np.abs(biases)
        if not reach.max() < MAX_RESPONSE:
            raise InputError("this prior's filters are too large for float32; learn it again")
        self._labeller = kernels.core.Labeller(
            self.colors, self.costs, self.labels, self.image, self.active, self.movable,
            _as_lanes(filters), _as_lanes(biases), _as_lanes(prior.alphas_[order]), weight,
            int(PRODUCT_BITS / math.log2(2 + float(reach.max()) ** 2)),
        )  # fmt: skip

    def _relax_tile(
        self, pending: Mask, temperature: float, key: int, max_sweeps: int, tile: Tile
    ) -> tuple[int, int, float]:
        return self._labeller.relax(pending, temperature, key, max_sweeps, *tile)

    def _score_patches(self, wanted: Mask, energies: Floats, start: int, stop: int) -> None:
        self._labeller.score_patches(wanted, energies, start, stop)


def _heaviest_first(prior: FoEPrior, image: Floats) -> NDArray[np.intp]:
    """The experts by their energy on a grid of patches. The heavy ones rule most labels out."""
    patches = sliding_window_view(image, prior.filters_.shape[1:])[:, :, 0]
    sample = patches[:: 1 + patches.shape[0] // 24, :: 1 + patches.shape[1] // 24]
    responses = np.einsum("yxijc,nijc->yxn", sample, prior.filters_) + prior.biases_
    energies = prior.alphas_ * np.log1p(np.square(responses, dtype=float) / 2).sum((0, 1))
    return np.argsort(-energies, kind="stable")


def _as_lanes(values: NDArray[np.floating]) -> Floats:
    """The experts' axis moved last and padded with zeros to whole vectors, on a cache line."""
    n_experts = len(values)
    shape = (*values.shape[1:], n_experts + -n_experts % kernels.core.VECTOR_WIDTH)
    memory = np.zeros(math.prod(shape) + 16, np.float32)
    lanes = memory[-memory.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)
    lanes[..., :n_experts] = np.moveaxis(values, 0, -1)
    return lanes
