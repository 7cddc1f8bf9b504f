"""Filter banks over planar images: the arithmetic that experts and networks share."""

import numpy as np
from numpy.typing import ArrayLike

from pyfoe import kernels
from pyfoe.base.arrays import Floats
from pyfoe.base.threads import for_rows


class FilterBank:
    """Filters of shape (n, rows, columns, channels), packed once for the compiled correlation."""

    def __init__(
        self, filters: ArrayLike, biases: ArrayLike | None = None, *, dilation: int = 1
    ) -> None:
        filters = np.asarray(filters, np.float32)
        self.n_filters, rows, columns, self.channels = filters.shape
        self.dilation = dilation
        self.shrink = ((rows - 1) * dilation, (columns - 1) * dilation)
        block = kernels.core.FILTER_BLOCK
        spare = -self.n_filters % block
        padded = np.pad(filters, [(0, spare), (0, 0), (0, 0), (0, 0)])
        blocks = padded.reshape(-1, block, rows, columns, self.channels)
        self._weights = np.ascontiguousarray(np.moveaxis(blocks, 1, -1))
        self._biases = np.zeros(len(padded), np.float32)
        if biases is not None:
            self._biases[: self.n_filters] = biases

    def __call__(self, planes: Floats, *, rectify: bool = False) -> Floats:
        """Correlate (channels, h, w) planes with every filter, over windows wholly inside them.

        With `rectify`, negative responses become zero.
        """
        channels, height, width = planes.shape
        height, width = height - self.shrink[0], width - self.shrink[1]
        if channels != self.channels or min(height, width) < 1:
            raise ValueError(f"planes of shape {planes.shape} do not fit these filters")
        spare = max(0, kernels.core.VECTOR_WIDTH - width)
        if spare:
            planes = np.pad(planes, [(0, 0), (0, 0), (0, spare)])
        if planes.dtype != np.float32 or planes.strides[2] != 4:
            planes = np.ascontiguousarray(planes, np.float32)
        out = np.empty((self.n_filters, height, width + spare), np.float32)
        arguments = planes, self._weights, self._biases, out, self.dilation, rectify
        for_rows(kernels.core.correlate, height, *arguments)
        return out[..., :width]
