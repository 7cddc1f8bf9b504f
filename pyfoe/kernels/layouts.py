"""Two ways to lay images out in a flat buffer, so that a vector's lanes hold different patches."""

import math
from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyfoe import kernels
from pyfoe.base.arrays import Floats, Mask

Offsets = NDArray[np.intp]

_CACHE_LINE = 16  # floats
_BAND_PATCHES = 16384


def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector of them straddles two."""
    spare = np.zeros(size + _CACHE_LINE, np.float32)
    start = -spare.ctypes.data // spare.itemsize % _CACHE_LINE
    return spare[start : start + size]


class Layout(ABC):
    """Where the patches of a stack of images lie in a buffer. Padding is zero and in no patch."""

    lanes: int
    size: int  # of the buffer
    taps: Offsets  # from a patch's corner to its values, in (column, row, channel) order
    corners: Offsets  # of the first patch of each site, a vector of patches
    live: Offsets  # how many lanes of each site hold a patch
    phases: list[list[tuple[int, int]]]  # ranges of sites; those of one phase share no pixel

    @abstractmethod
    def pack(self, images: Floats) -> Floats:
        """A new buffer that holds (n, h, w, channels) images."""

    @abstractmethod
    def unpack(self, buffer: Floats) -> Floats:
        """The (n, h, w, channels) images in a buffer, possibly as a view of it."""

    @abstractmethod
    def patches(self, values: Floats) -> Floats:
        """Arrange one value for each lane of each site as (n, rows, columns) of patches."""


class Planar(Layout):
    """One image, at least as large as a patch. Lanes are neighbouring pixels of a row.

    With `focus`, patches that hold none of its pixels may be left out, and have no energy.
    """

    def __init__(self, shape: tuple[int, ...], patch_size: int, focus: Mask | None = None) -> None:
        height, self._width, channels = shape
        self.lanes = kernels.core.VECTOR_WIDTH
        self._rows, self._columns = height - patch_size + 1, self._width - patch_size + 1
        starts = np.arange(0, self._columns, self.lanes)
        lines = math.ceil((starts[-1] + self.lanes + patch_size - 1) / _CACHE_LINE)
        stride = (lines | 1) * _CACHE_LINE  # odd, so that rows fall in different sets of the cache
        self._shape = (height, channels, stride)
        self.size = math.prod(self._shape)
        # Columns come first because stores to neighbouring columns overlap, and would stall.
        column, row, channel = np.indices((patch_size, patch_size, channels)).reshape(3, -1)
        self.taps = (row * channels + channel) * stride + column
        self._kept = np.ones((self._rows, len(starts)), bool)
        if focus is not None:
            self._kept = _touching(focus, starts, patch_size)
        site_rows, site_columns = np.nonzero(self._kept)
        self.corners = site_rows * channels * stride + starts[site_columns]
        self.live = np.minimum(self._columns - starts[site_columns], self.lanes)
        band_rows = max(patch_size, math.ceil(self._rows / _band_count(self.live.sum())))
        edges = np.searchsorted(site_rows, np.arange(0, self._rows + band_rows, band_rows))
        bands = list(pairwise(edges.tolist()))
        self.phases = [bands[::2], bands[1::2]]

    def pack(self, images: Floats) -> Floats:
        buffer = aligned_zeros(self.size)
        self.unpack(buffer)[...] = images
        return buffer

    def unpack(self, buffer: Floats) -> Floats:
        return buffer.reshape(self._shape)[None, :, :, : self._width].swapaxes(2, 3)

    def patches(self, values: Floats) -> Floats:
        if not self._kept.all():
            kept, values = values, np.zeros((*self._kept.shape, self.lanes), np.float32)
            values[self._kept] = kept.reshape(-1, self.lanes)
        return values.reshape(1, self._rows, -1)[..., : self._columns]


def _band_count(n_patches: int) -> int:
    """One band if threads would not pay, else a number that two phases can share out evenly."""
    return 1 if n_patches < _BAND_PATCHES else 8 * math.ceil(n_patches / (8 * _BAND_PATCHES))


def _touching(focus: Mask, starts: Offsets, patch_size: int) -> Mask:
    """Which sites hold a pixel of `focus`, judged by whole cache lines, alike in every build."""
    firsts = starts - starts % _CACHE_LINE
    span = _CACHE_LINE + patch_size - 1
    across = np.stack([focus[:, first : first + span].any(1) for first in firsts], 1)
    return sliding_window_view(across, patch_size, 0).max(2)


class Interleaved(Layout):
    """A few small crops. Lanes are the same pixel of different crops, so none idles at a border."""

    def __init__(self, shape: tuple[int, ...], patch_size: int) -> None:
        self._count, height, width, channels = shape
        self.lanes = kernels.core.VECTOR_WIDTH
        firsts = np.arange(0, self._count, self.lanes)
        self._shape = (len(firsts), height, width, channels, self.lanes)
        self.size = math.prod(self._shape)
        offsets = np.arange(0, self.size, self.lanes).reshape(self._shape[:-1])
        corners = offsets[:, : height - patch_size + 1, : width - patch_size + 1, 0]
        self._patch_shape = (*corners.shape, self.lanes)
        self.taps = offsets[0, :patch_size, :patch_size].swapaxes(0, 1).ravel()
        self.corners = corners.ravel()
        self.live = np.minimum(self._count - firsts, self.lanes).repeat(corners[0].size)
        self.phases = [[(0, corners.size)]]

    def pack(self, images: Floats) -> Floats:
        buffer = aligned_zeros(self.size)
        for index, group in enumerate(buffer.reshape(self._shape)):
            members = images[index * self.lanes : (index + 1) * self.lanes]
            group[..., : len(members)] = members.transpose(1, 2, 3, 0)
        return buffer

    def unpack(self, buffer: Floats) -> Floats:
        return self._lanes_first(buffer.reshape(self._shape))

    def patches(self, values: Floats) -> Floats:
        return self._lanes_first(values.reshape(self._patch_shape))

    def _lanes_first(self, groups: Floats) -> Floats:
        return np.moveaxis(groups, -1, 1).reshape(-1, *groups.shape[1:-1])[: self._count]
