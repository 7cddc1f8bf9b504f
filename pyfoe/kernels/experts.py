"""Energies, gradients and parameter derivatives of a Field of Experts, on packed images."""

import math
from typing import NamedTuple

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Floats
from pyfoe.base.errors import InputError
from pyfoe.base.threads import thread_map
from pyfoe.kernels.layouts import Layout, aligned_zeros


class Experts(NamedTuple):
    """The parameters of n experts, or the derivatives of something by them.

    An expert's influence, the slope of its energy at response r, is r u P(u) with
    u = 1 / (1 + r^2 / 2). `shapes` holds the coefficients of P, the constant first. A single
    column is the alphas of Student-t experts, and only these have their energy computed.
    """

    filters: Floats  # (n, m, m, channels)
    biases: Floats  # (n,)
    shapes: Floats  # (n, terms)


class Field:
    """Experts applied to every patch of a layout. Arguments and results are its flat buffers."""

    def __init__(self, experts: Experts, layout: Layout) -> None:
        if not len(experts.filters) == len(experts.biases) == len(experts.shapes):
            raise InputError("the numbers of filters, biases and alphas differ; make them equal")
        self.layout = layout
        self._experts = experts
        block = kernels.core.EXPERT_BLOCK
        self._counts = len(experts.filters), len(layout.taps)
        self._padded = n, n_taps = tuple(count + -count % block for count in self._counts)
        weights = _enlarged(
            experts.filters.swapaxes(1, 2).reshape(self._counts), self._padded, np.float32
        )
        self._compiled = kernels.core.Experts(
            weights.reshape(-1, block, n_taps).transpose(0, 2, 1).copy(),
            weights.reshape(n, -1, block).transpose(1, 0, 2).copy(),
            _enlarged(experts.biases, (n,), np.float32),
            np.ascontiguousarray(experts.shapes, np.float32),
            _enlarged(layout.taps, (n_taps,), np.intp),
            len(layout.taps),
            np.arange(len(experts.filters)) * layout.lanes,
            layout.corners,
            layout.live,
        )

    def energies(self, pixels: Floats) -> Floats:
        """The energy of every patch, as (images, rows, columns)."""
        energies = self._room_for_energies()
        self._evaluate(pixels, None, energies)
        return self.layout.patches(energies)

    def gradient(self, pixels: Floats) -> Floats:
        """The derivative of the total energy by the pixels."""
        gradient = aligned_zeros(self.layout.size)
        self._evaluate(pixels, gradient, None)
        return gradient

    def energies_and_gradient(self, pixels: Floats) -> tuple[Floats, Floats]:
        """Both, in one pass."""
        energies, gradient = self._room_for_energies(), aligned_zeros(self.layout.size)
        self._evaluate(pixels, gradient, energies)
        return self.layout.patches(energies), gradient

    def leapfrog(
        self, pixels: Floats, momenta: Floats, gradient: Floats, leap_size: float, n_leaps: int
    ) -> Floats:
        """Advance all three buffers along a trajectory; return the patch energies at its end."""
        energies = self._room_for_energies()
        self._compiled.leapfrog(
            pixels, momenta, gradient, energies, self._scratch(), leap_size, n_leaps
        )
        return self.layout.patches(energies)

    def differentiate_energy(self, pixels: Floats) -> Experts:
        """The derivatives of the total energy by the parameters."""
        totals = self._room_for_derivatives()
        self._compiled.differentiate_energy(pixels, *totals, self._scratch())
        return self._sum_lanes(totals)

    def differentiate_gradient(
        self, pixels: Floats, direction: Floats, d_pixels: Floats | None = None
    ) -> Experts:
        """The derivatives of ``direction @ gradient(pixels)`` by the parameters.

        Its derivative by the pixels is added to `d_pixels`.
        """
        totals = self._room_for_derivatives()
        self._compiled.differentiate_gradient(pixels, direction, d_pixels, *totals, self._scratch())
        return self._sum_lanes(totals)

    def _evaluate(self, pixels: Floats, gradient: Floats | None, energies: Floats | None) -> None:
        def evaluate(sites: tuple[int, int]) -> None:
            self._compiled.evaluate(pixels, gradient, energies, self._scratch(), *sites)

        for phase in self.layout.phases:
            thread_map(evaluate, phase)

    def _scratch(self) -> Floats:
        return aligned_zeros(2 * kernels.core.EXPERT_RUN * self._padded[0] * self.layout.lanes)

    def _room_for_energies(self) -> Floats:
        return np.empty(len(self.layout.corners) * self.layout.lanes, np.float32)

    def _room_for_derivatives(self) -> tuple[Floats, Floats, Floats]:
        size = self._padded[0] * self.layout.lanes
        n_taps, n_terms = self._padded[1], self._experts.shapes.shape[1]
        return aligned_zeros(size * n_taps), aligned_zeros(size), aligned_zeros(size * n_terms)

    def _sum_lanes(self, totals: tuple[Floats, ...]) -> Experts:
        def trimmed(total: Floats, like: Floats) -> Floats:
            sums = np.einsum("etl->et", total.reshape(self._padded[0], -1, self.layout.lanes))
            return sums[: len(like), : math.prod(like.shape[1:])].reshape(like.shape)

        filters, biases, shapes = map(trimmed, totals, self._experts)
        return Experts(filters.swapaxes(1, 2), biases, shapes)


def _enlarged(array: np.ndarray, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """`array` followed by zeros. np.pad takes longer than a kernel does on a small crop."""
    result: np.ndarray = np.zeros(shape, dtype)
    result[tuple(map(slice, array.shape))] = array
    return result
