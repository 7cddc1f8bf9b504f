"""Choose one candidate of a `ColorCube` for each pixel, under a prior."""

from pyfoe.solvers.driver import SOLVERS, energy, solve
from pyfoe.solvers.result import Result, Step
from pyfoe.solvers.weight import choose_prior_weight, guess_prior_weight

__all__ = [
    "SOLVERS",
    "Result",
    "Step",
    "choose_prior_weight",
    "energy",
    "guess_prior_weight",
    "solve",
]
