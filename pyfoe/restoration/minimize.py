"""The most probable image under a Field of Experts."""

from collections import deque
from collections.abc import Callable

import numpy as np

from pyfoe.base.arrays import Floats, Mask
from pyfoe.base.threads import thread_count
from pyfoe.kernels.experts import Field
from pyfoe.kernels.layouts import Planar
from pyfoe.prior import FoEPrior

Objective = Callable[[Floats], tuple[float, Floats]]
Operator = Callable[[Floats], Floats]
History = deque[tuple[Floats, Floats, float]]  # step, change of gradient, and their product

_SOFTNESS = 0.03  # a typical curvature of an expert, as a share of that at zero response
_HISTORY = 5
_MOST_HALVINGS = 30
_PATIENCE = 10  # iterations over which the fall of the objective is judged
_TOLERANCE = 2e-5  # of the objective


def most_probable(prior: FoEPrior, noisy: Floats, precision: float, max_iter: int) -> Floats:
    """Minimise energy(x) + precision |x - noisy|^2 / 2.

    A Gaussian stand-in for the prior preconditions the search, and its minimum is the start:
    from the noisy image itself, the experts would take the noise for edges.
    """
    patch_size = prior.filters_.shape[1]
    if min(noisy.shape[:2]) < patch_size:
        return noisy.copy()
    layout = Planar(noisy.shape, patch_size)
    field, target = Field(prior.experts, layout), layout.pack(noisy[None])
    solve = _gaussian_solver(prior, noisy.shape, precision)

    def objective(pixels: Floats) -> tuple[float, Floats]:
        energies, gradient = field.energies_and_gradient(pixels)
        change = pixels - target
        gradient += precision * change
        misfit = precision / 2 * np.square(change).sum(dtype=np.float64)
        return float(energies.sum(dtype=np.float64) + misfit), gradient

    def precondition(vector: Floats) -> Floats:
        return layout.pack(solve(layout.unpack(vector)[0])[None])

    mean = noisy.mean((0, 1))
    start = layout.pack((mean + precision * solve(noisy - mean))[None])
    return layout.unpack(lbfgs(objective, start, precondition, max_iter))[0]


def most_probable_fill(prior: FoEPrior, image: Floats, holes: Mask, max_iter: int) -> Floats:
    """Minimise the energy over the pixels in the holes, starting from the image."""
    patch_size = prior.filters_.shape[1]
    if min(image.shape[:2]) < patch_size:
        return image
    layout = Planar(image.shape, patch_size, holes)
    field = Field(prior.experts, layout)
    free = layout.pack(holes[None, ..., None].astype(np.float32))
    stiffness = max(float(np.square(prior.filters_).sum((1, 2, 3)) @ prior.alphas_), 1e-12)

    def objective(pixels: Floats) -> tuple[float, Floats]:
        energies, gradient = field.energies_and_gradient(pixels)
        return float(energies.sum(dtype=np.float64)), gradient * free

    start = layout.pack(image[None])
    return layout.unpack(lbfgs(objective, start, lambda vector: vector / stiffness, max_iter))[0]


def _gaussian_solver(prior: FoEPrior, shape: tuple[int, ...], precision: float) -> Operator:
    """Divide an image by the objective's Hessian, as if that were the same at every pixel."""
    from scipy import fft  # slow to import, and seldom needed

    rows, columns = size = [fft.next_fast_len(side, real=True) for side in shape[:2]]
    span = 2 * prior.filters_.shape[1]
    spectra = np.fft.fft2(prior.filters_.astype(float), (span, span), axes=(1, 2))
    autocorrelation = np.fft.ifft2(np.tensordot(prior.alphas_, np.abs(spectra) ** 2, 1).mean(2))
    lags = -2j * np.pi * np.fft.fftfreq(span, 1 / span)
    down, across = (np.exp(np.outer(f, lags)) for f in (fft.fftfreq(rows), fft.rfftfreq(columns)))
    power = np.abs(down @ autocorrelation @ across.T)
    gains = (1 / (precision + _SOFTNESS * power)).astype(np.float32)

    def solve(image: Floats) -> Floats:
        spectrum = fft.rfft2(image.transpose(2, 0, 1), size, workers=thread_count())
        spectrum *= gains
        planes = fft.irfft2(spectrum, size, overwrite_x=True, workers=thread_count())
        return planes.transpose(1, 2, 0)[: shape[0], : shape[1]]

    return solve


def lbfgs(objective: Objective, point: Floats, precondition: Operator, max_iter: int) -> Floats:
    """Limited-memory BFGS with backtracking.

    SciPy's takes no preconditioner, without which a sharp prior needs ten times the iterations.
    """
    history: History = deque(maxlen=_HISTORY)
    value, gradient = objective(point)
    values = deque([value], maxlen=_PATIENCE + 1)
    for _ in range(max_iter):
        if not gradient.any():
            break
        step = _newton_step(gradient, history, precondition)
        for _ in range(_MOST_HALVINGS):
            trial = point + step
            value, new_gradient = objective(trial)
            if value < values[-1] + 1e-4 * _dot(gradient, step):
                break
            step /= 2
        else:
            break
        turn = new_gradient - gradient
        if (curvature := _dot(step, turn)) > 0:
            history.append((step, turn, curvature))
        point, gradient = trial, new_gradient
        values.append(value)
        if len(values) > _PATIENCE and values[0] - value <= _TOLERANCE * value:
            break
    return point


def _newton_step(gradient: Floats, history: History, precondition: Operator) -> Floats:
    """Minus the gradient, times the inverse Hessian that the history implies."""
    if not history:
        return -precondition(gradient)
    direction, shares = -gradient, []
    for step, turn, curvature in reversed(history):
        shares.append(_dot(step, direction) / curvature)
        direction -= shares[-1] * turn
    _, turn, curvature = history[-1]
    direction = precondition(direction) * (curvature / max(_dot(turn, precondition(turn)), 1e-30))
    for step, turn, curvature in history:
        direction += (shares.pop() - _dot(turn, direction) / curvature) * step
    return direction


def _dot(first: Floats, second: Floats) -> float:
    return float(np.einsum("i,i", first, second))  # BLAS would start threads of its own
