"""The Adam optimiser (Kingma and Ba, 2015), with a rate that warms up and then decays to zero."""

import math
from collections.abc import Sequence

import numpy as np

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99
_WARM_UP = 0.03  # of the steps


class Adam:
    """Updates the given arrays in place, over `n_steps` calls of `step`."""

    def __init__(self, parameters: Sequence[np.ndarray], rates: Sequence[float], n_steps: int):
        self._parameters, self._rates, self._n_steps = parameters, rates, n_steps
        self._means = [np.zeros_like(parameter) for parameter in parameters]
        self._squares = [np.zeros_like(parameter) for parameter in parameters]
        self._count = 0

    def step(self, gradients: Sequence[np.ndarray]) -> None:
        """Move each parameter against its gradient."""
        self._count += 1
        progress = self._count / (self._n_steps + 1)
        scale = min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
        scale *= math.sqrt(1 - _SQUARE_DECAY**self._count) / (1 - _MEAN_DECAY**self._count)
        for parameter, rate, mean, square, gradient in zip(
            self._parameters, self._rates, self._means, self._squares, gradients, strict=True
        ):
            mean += (1 - _MEAN_DECAY) * (gradient - mean)
            square += (1 - _SQUARE_DECAY) * (np.square(gradient) - square)
            parameter -= scale * rate * mean / (np.sqrt(square) + 1e-12)
