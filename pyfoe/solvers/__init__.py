"""Choose one candidate of a `ColorCube` for each pixel, under a prior."""

from pyfoe.solvers.result import Result, Step

__all__ = ["Result", "Step"]
