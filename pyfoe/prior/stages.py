"""Gradient steps on a sequence of Fields of Experts, and their training as one denoiser.

Pixels are in units of the noise's deviation. From x = y, the noisy image, each stage does

    x <- x - gradient of its field at x - fidelity (x - y),

as in Trainable Nonlinear Reaction Diffusion (Chen and Pock, 2017).
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Legendre, Polynomial

from pyfoe.base.arrays import Floats
from pyfoe.base.threads import thread_map
from pyfoe.kernels.experts import Experts, Field
from pyfoe.kernels.layouts import Interleaved, Layout
from pyfoe.prior.adam import Adam
from pyfoe.prior.crops import GROUP, interior_weights, patch_statistics

_TERMS = 4  # of each expert's shape
_RATES = (0.02, 0.06, 0.005)  # for filters, shapes and fidelities
_START_NORM = 0.5  # of a filter


class Stages(NamedTuple):
    """The parameters of s stages of n experts, or the derivatives of something by them."""

    filters: Floats  # (s, n, m, m, channels)
    shapes: Floats  # (s, n, terms, 2): for the least and the most noise that was trained for
    fidelities: Floats  # (s,)

    def fields(self, layout: Layout, level: float) -> list[Field]:
        """The stages' fields at a noise `level`, from 0 for the least to 1 for the most."""
        shapes = self.shapes @ [1 - level, level]
        biases = np.zeros(self.filters.shape[1], np.float32)
        return [
            Field(Experts(filters, biases, stage_shapes), layout)
            for filters, stage_shapes in zip(self.filters, shapes, strict=True)
        ]


def descend(fields: Sequence[Field], fidelities: Floats, noisy: Floats) -> Iterator[Floats]:
    """The pixels after each stage."""
    pixels = noisy
    for field, fidelity in zip(fields, fidelities, strict=True):
        step = field.gradient(pixels)
        step += fidelity * (pixels - noisy)
        pixels = np.subtract(pixels, step, out=step)
        yield pixels


class DenoisingLoss:
    """The logarithm of the squared error left by the stages, on a group of crops."""

    def __init__(
        self, crop_shape: tuple[int, ...], patch_size: int, noise_range: tuple[float, float]
    ) -> None:
        self._layout = Interleaved((GROUP, *crop_shape), patch_size)
        self._weights = self._layout.pack(interior_weights(crop_shape, patch_size - 1))
        self._noise_range = noise_range

    def __call__(self, stages: Stages, crops: Floats, level: float, seed: int) -> float:
        clean, noisy = self._pair(crops, level, seed)
        *_, result = descend(stages.fields(self._layout, level), stages.fidelities, noisy)
        return float(np.log(np.sum(self._weights * np.square(result - clean))))

    def derivatives(self, stages: Stages, crops: Floats, level: float, seed: int) -> Stages:
        """The derivatives of the loss by the parameters, by going back through the stages."""
        clean, noisy = self._pair(crops, level, seed)
        fields = stages.fields(self._layout, level)
        *inputs, result = noisy, *descend(fields, stages.fidelities, noisy)
        errors = result - clean
        d_pixels = self._weights * errors
        d_pixels *= 2 / np.einsum("i,i", d_pixels, errors)
        totals = Stages(*map(np.empty_like, stages))
        for stage in reversed(range(len(fields))):
            d_step = -d_pixels
            totals.fidelities[stage] = np.einsum("i,i", d_step, inputs[stage] - noisy)
            d_pixels *= 1 - stages.fidelities[stage]
            totals.filters[stage], _, d_shapes = fields[stage].differentiate_gradient(
                inputs[stage], d_step, d_pixels if stage else None
            )
            totals.shapes[stage] = np.multiply.outer(d_shapes, [1 - level, level])
        return totals

    def _pair(self, crops: Floats, level: float, seed: int) -> tuple[Floats, Floats]:
        least, most = self._noise_range
        clean = crops / np.float32(least * (most / least) ** level)
        draws = np.random.default_rng(seed).standard_normal(crops.shape, np.float32)
        return self._layout.pack(clean), self._layout.pack(clean + draws)


class Coordinates:
    """The stages' parameters in terms that are of like size and act independently.

    Filters are combinations of partly whitened axes. Shapes are Legendre series on 0 < u < 1,
    divided by the filter's squared norm, so that scaling a filter moves the expert's threshold
    and leaves its step size alone.
    """

    def __init__(
        self, crops: Floats, shape: tuple[int, int, int], noise: float, rng: np.random.Generator
    ) -> None:
        n_stages, n_experts, patch_size = shape
        _, variances, axes = patch_statistics(crops, patch_size, centred=True)
        self._basis = axes / (1 + variances[:, None] / noise**2) ** 0.25
        self._filter_shape = (n_stages, n_experts, patch_size, patch_size, crops.shape[3])
        self._powers = np.zeros((_TERMS, _TERMS))
        for degree in range(_TERMS):
            member = Legendre.basis(degree, domain=[0, 1]).convert(kind=Polynomial)
            self._powers[: degree + 1, degree] = member.coef * crops.shape[3] / n_experts
        weights = rng.normal(0, _START_NORM / np.sqrt(len(axes)), (n_stages, n_experts, len(axes)))
        series = np.zeros((n_stages, n_experts, _TERMS, 2))
        series[:, :, 0] = 1 / n_stages
        self.values: list[np.ndarray] = [weights, series, np.full(n_stages, 0.05)]

    def stages(self) -> Stages:
        weights, series, fidelities = self.values
        filters = weights @ self._basis
        shapes = self._powers @ series / np.square(filters).sum(2)[..., None, None]
        parts = filters.reshape(self._filter_shape), shapes, fidelities
        return Stages(*(part.astype(np.float32) for part in parts))

    def pull_back(self, stages: Stages, derivatives: Stages) -> list[np.ndarray]:
        """Turn derivatives by the stages' parameters into derivatives by `values`."""
        filters = stages.filters.reshape(*stages.filters.shape[:2], -1)
        norms = np.square(filters).sum(2, keepdims=True)
        d_log_norms = -(derivatives.shapes * stages.shapes).sum((2, 3))[..., None]
        d_filters = derivatives.filters.reshape(filters.shape) + 2 * d_log_norms * filters / norms
        d_series = self._powers.T @ derivatives.shapes / norms[..., None]
        return [d_filters @ self._basis.T, d_series, derivatives.fidelities]


def train_stages(
    crops: Floats,
    shape: tuple[int, int, int],
    noise_range: tuple[float, float],
    n_updates: int,
    n_groups: int,
    rng: np.random.Generator,
) -> Iterator[Stages]:
    """Yield stages of `shape` (stages, experts, patch size) at the start and after each update."""
    coordinates = Coordinates(crops, shape, float(np.mean(noise_range)), rng)
    optimiser = Adam(coordinates.values, _RATES, n_updates)
    loss = DenoisingLoss(crops.shape[1:], shape[2], noise_range)

    def derivatives(stages: Stages, job: tuple[int, int]) -> Stages:
        group_rng = np.random.default_rng(job)
        group = crops[group_rng.integers(len(crops), size=GROUP)]
        group = group[:, :: group_rng.choice([-1, 1])]  # mirrored and turned at random
        group = np.rot90(group, int(group_rng.integers(4)), (1, 2))
        level = (job[1] + group_rng.random()) / n_groups
        return loss.derivatives(stages, group, level, int(group_rng.integers(2**63)))

    stages = coordinates.stages()
    yield stages
    for seed in rng.integers(2**63, size=n_updates):
        parts = thread_map(partial(derivatives, stages), [(seed, n) for n in range(n_groups)])
        mean = Stages(*(np.mean(terms, axis=0) for terms in zip(*parts, strict=True)))
        optimiser.step(coordinates.pull_back(stages, mean))
        stages = coordinates.stages()
        yield stages
