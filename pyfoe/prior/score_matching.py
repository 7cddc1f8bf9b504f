"""Learning by denoising score matching (Vincent, 2011), which needs no sampling.

For an image x with added noise sigma z, sigma times the gradient of the true energy at the noisy
image is the best guess of z. The experts are fitted to make that guess.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pyfoe.base.arrays import Floats
from pyfoe.base.threads import thread_map
from pyfoe.kernels.experts import Experts, Field
from pyfoe.kernels.layouts import Interleaved
from pyfoe.prior.adam import Adam
from pyfoe.prior.crops import GROUP, interior_weights, patch_statistics

_RATES = (0.03, 0.02, 0.03)  # for whitened filters, biases and log alphas


class ScoreLoss:
    """The mean squared error of the guess of z: 1 with no prior, and lower for a better one."""

    def __init__(self, crop_shape: tuple[int, ...], patch_size: int, noise: float) -> None:
        self._noise = noise
        self._layout = Interleaved((GROUP, *crop_shape), patch_size)
        # Near a crop's border some of a pixel's patches are missing, unless the crop is one patch.
        margin = 0 if crop_shape[0] == patch_size else patch_size - 1
        self._weights = self._layout.pack(interior_weights(crop_shape, margin))

    def __call__(self, experts: Experts, crops: Floats, seed: int) -> float:
        """The loss on as many whole groups as there are in `crops`."""
        field = Field(experts, self._layout)

        def loss(start: int) -> float:
            _, errors = self._errors(field, crops[start : start + GROUP], [seed, start])
            return float(np.sum(np.square(errors) * self._weights))

        return float(np.mean(thread_map(loss, range(0, len(crops) - GROUP + 1, GROUP))))

    def derivatives(self, experts: Experts, crops: Floats, seed: int) -> Experts:
        """The derivatives of the loss by the parameters."""
        starts = range(0, len(crops) - GROUP + 1, GROUP)
        field = Field(experts, self._layout)
        parts = thread_map(partial(self._derivatives, field, crops, seed), starts)
        return Experts(*(np.mean(terms, axis=0) for terms in zip(*parts, strict=True)))

    def _derivatives(self, field: Field, crops: Floats, seed: int, start: int) -> Experts:
        noisy, errors = self._errors(field, crops[start : start + GROUP], [seed, start])
        errors *= self._weights
        errors *= 2 * self._noise
        return field.differentiate_gradient(noisy, errors)

    def _errors(self, field: Field, crops: Floats, seed: list[int]) -> tuple[Floats, Floats]:
        draws = np.random.default_rng(seed).standard_normal(crops.shape, np.float32)
        noisy = self._layout.pack(crops + self._noise * draws)
        errors = field.gradient(noisy)
        errors *= self._noise
        errors -= self._layout.pack(draws)
        return noisy, errors


def score_matching(
    crops: Floats,
    batch_sizes: Sequence[int],
    rng: np.random.Generator,
    *,
    n_experts: int,
    patch_size: int,
    fit_biases: bool,
    noise: float,
) -> Iterator[tuple[Experts, float]]:
    """Yield the experts, and NaN for an acceptance rate: at the start, and after each update.

    Filters are learned in a basis that whitens noisy patches, where one rate suits every axis.
    """
    mean, variances, axes = patch_statistics(crops, patch_size, centred=not fit_biases)
    basis = axes / np.sqrt(variances + noise**2)[:, None]
    weights = rng.standard_normal((n_experts, len(basis))) / np.sqrt(len(basis))
    offsets = np.zeros(n_experts)  # the responses to the mean patch
    log_alphas = np.full((n_experts, 1), np.log(crops.shape[3] / n_experts))
    optimiser = Adam([weights, offsets, log_alphas], _RATES, len(batch_sizes))
    loss = ScoreLoss(crops.shape[1:], patch_size, noise)

    def current() -> Experts:
        filters = weights @ basis
        biases = offsets - filters @ mean if fit_biases else offsets
        filters = filters.reshape(n_experts, patch_size, patch_size, -1)
        return Experts(*(part.astype(np.float32) for part in (filters, biases, np.exp(log_alphas))))

    experts = current()
    yield experts, np.nan
    for batch_size in batch_sizes:
        batch = crops[rng.integers(len(crops), size=batch_size + -batch_size % GROUP)]
        d_filters, d_biases, d_alphas = loss.derivatives(experts, batch, int(rng.integers(2**63)))
        d_offsets = d_biases * fit_biases
        d_weights = (d_filters.reshape(n_experts, -1) - np.outer(d_offsets, mean)) @ basis.T
        optimiser.step([d_weights, d_offsets, d_alphas * experts.shapes])
        experts = current()
        yield experts, np.nan
