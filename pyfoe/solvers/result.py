"""What every solver returns: the picture, and an account of the run."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pyfoe.base.arrays import Floats, Ints
from pyfoe.cube import ColorCube, select

StopReason = Literal["converged", "iterations", "time_budget", "callback"]


class Step(NamedTuple):
    """The state after one sweep or round. Step 0 is the start."""

    iteration: int
    seconds: float
    energy: float
    changed: int  # labels changed by this step


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A rendered picture and how it was reached.

    Attributes
    ----------
    image : (height, width, channels) float32, from 0 to 1
    labels : (height, width) int32, the chosen candidate of each pixel
    data_energy : the sum of the chosen candidates' costs
    prior_energy : the prior's energy of the labelled picture, unweighted; 0 with no prior
    prior_weight : the lambda of equation 1
    depth : (height, width) z in scene units, infinite for the background; None if unknown
    confidence : (height, width) from 0 to 1; None if unknown
    solver : the solver's name
    stop_reason : "converged", "iterations", "time_budget" or "callback"
    trace : energy against time, a `Step` for each sweep or round
    """

    image: Floats
    labels: Ints
    data_energy: float
    prior_energy: float = 0.0
    prior_weight: float = 0.0
    depth: Floats | None = None
    confidence: Floats | None = None
    solver: str = "none"
    stop_reason: StopReason = "converged"
    trace: tuple[Step, ...] = ()

    @classmethod
    def from_labels(cls, cube: ColorCube, labels: Ints, **fields: Any) -> "Result":
        """Read the picture, depth, confidence and data energy off the cube."""
        confidence = cube.confidence
        if confidence is not None and confidence.ndim == 3:
            confidence = select(confidence, labels)
        return cls(
            cube.image(labels),
            labels,
            float(select(cube.costs, labels).sum(dtype=float)),
            depth=None if cube.depths is None else select(cube.depths, labels),
            confidence=confidence,
            **fields,
        )

    @property
    def energy(self) -> float:
        """Equation 1 at `labels`."""
        return self.data_energy + self.prior_weight * self.prior_energy

    @property
    def seconds(self) -> float:
        """The solver's running time."""
        return self.trace[-1].seconds if self.trace else 0.0

    def __repr__(self) -> str:
        height, width = self.labels.shape
        start = f" from {self.trace[0].energy:.6g}" if self.trace else ""
        return (
            f"Result({width}x{height}, solver={self.solver!r}, energy {self.energy:.6g}{start} "
            f"in {self.seconds:.2f} s, stop_reason={self.stop_reason!r})"
        )
