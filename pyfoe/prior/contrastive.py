"""Learning by contrastive divergence, as in section 2.3 of the paper."""

from collections.abc import Iterator, Sequence

import numpy as np

from pyfoe.base.arrays import Floats
from pyfoe.base.threads import thread_map
from pyfoe.kernels.experts import Experts
from pyfoe.prior.crops import patch_statistics
from pyfoe.prior.hmc import fields_for, hmc_step, safe_leap_size

_TARGET_ACCEPTANCE = 0.9


def contrastive_divergence(
    crops: Floats,
    batch_sizes: Sequence[int],
    rng: np.random.Generator,
    *,
    n_experts: int,
    patch_size: int,
    fit_biases: bool,
    n_leaps: int,
    max_change: float,
) -> Iterator[tuple[Experts, float]]:
    """Yield the experts and the acceptance rate: at the start, and after each update."""
    experts = _eigenvector_start(crops, n_experts, patch_size, fit_biases, rng)
    leap_size = safe_leap_size(experts, *crops.shape[1:3])
    yield experts, np.nan
    for batch_size in batch_sizes:
        batch = crops[rng.choice(len(crops), min(batch_size, len(crops)), replace=False)]
        at_data = _energy_derivatives(experts, batch)
        acceptance = float(hmc_step(experts, batch, leap_size, n_leaps, rng).mean())
        at_samples = _energy_derivatives(experts, batch)
        d_filters, d_biases, d_alphas = map(np.subtract, at_samples, at_data)  # equation 5
        if not fit_biases:
            d_filters -= d_filters.mean((1, 2), keepdims=True)
            d_biases[:] = 0
        d_log_alphas = d_alphas * experts.shapes
        largest = max(np.abs(change).max() for change in (d_filters, d_biases, d_log_alphas))
        rate = np.float32(max_change / largest if largest > 0 else 0)
        filters, biases, alphas = (part.copy() for part in experts)
        filters += rate * d_filters
        biases += rate * d_biases
        alphas *= np.exp(rate * d_log_alphas)
        experts = Experts(filters, biases, alphas)
        leap_size *= 2 ** (acceptance - _TARGET_ACCEPTANCE)
        yield experts, acceptance


def _eigenvector_start(
    crops: Floats, n_experts: int, patch_size: int, fit_biases: bool, rng: np.random.Generator
) -> Experts:
    """The axes of least variance; random directions once there are more experts than axes."""
    axes = patch_statistics(crops, patch_size, centred=not fit_biases).axes
    extra = rng.standard_normal((max(0, n_experts - len(axes)), len(axes))) @ axes
    filters = np.vstack([axes[:n_experts], extra / np.linalg.norm(extra, axis=1, keepdims=True)])
    return Experts(
        filters.reshape(n_experts, patch_size, patch_size, -1).astype(np.float32),
        np.zeros(n_experts, np.float32),
        np.ones((n_experts, 1), np.float32),
    )


def _energy_derivatives(experts: Experts, images: Floats) -> list[Floats]:
    parts = thread_map(
        lambda job: job[0].differentiate_energy(job[0].layout.pack(images[job[1]])),
        fields_for(experts, images),
    )
    return [np.sum(terms, axis=0) for terms in zip(*parts, strict=True)]
