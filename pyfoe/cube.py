"""The colour and cost cubes of the paper's section 1.2: all that a solver knows of a scene."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfoe.base.arrays import Floats, Ints, as_intensities
from pyfoe.base.errors import InputError
from pyfoe.base.threads import thread_map

MAX_LABELS = 1024
MAX_COST = 1e30  # leaves room for sums in float32
MAX_INTENSITY = 32.0  # far above white, and below what floats that run to 255 reach
_PIXELS_PER_TASK = 1 << 16


class ColorCube:
    """A few candidate colours for each pixel of a picture, each with a cost.

    Parameters
    ----------
    colors : (height, width, n_labels, channels) array
        Floats run from 0 to 1; integers are scaled by their type. Grey may omit the last axis.
    costs : (height, width, n_labels) array
        Lower is better. An infinite cost marks a missing candidate, whose colour is ignored.
        Every pixel needs one finite cost.
    depths : (height, width, n_labels) array, optional
        The z of each candidate in scene units; infinite for the background.
    confidence : (height, width) or (height, width, n_labels) array, optional
        From 0 to 1, for each pixel or each candidate.

    Arrays that are already float32 are shared with the caller, and never written to.
    """

    colors: Floats
    costs: Floats
    depths: Floats | None
    confidence: Floats | None

    def __init__(
        self,
        colors: ArrayLike,
        costs: ArrayLike,
        depths: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
    ) -> None:
        self.costs = _checked_costs(costs)
        shape = self.costs.shape
        self.colors = _checked_colors(colors, self.costs)
        self.depths = _optional("depths", depths, [shape])
        self.confidence = _optional("confidence", confidence, [shape[:2], shape])

    @classmethod
    def trusted(
        cls,
        colors: Floats,
        costs: Floats,
        depths: Floats | None = None,
        confidence: Floats | None = None,
    ) -> "ColorCube":
        """A cube of float32 arrays known to be valid, with any strides. Nothing is checked."""
        cube = cls.__new__(cls)
        cube.colors, cube.costs, cube.depths, cube.confidence = colors, costs, depths, confidence
        return cube

    @property
    def shape(self) -> tuple[int, ...]:
        """(height, width, n_labels, channels)."""
        return self.colors.shape

    def crop(self, rows: slice, columns: slice) -> "ColorCube":
        """A rectangle of the cube, which shares its memory."""
        maps = (None if a is None else a[rows, columns] for a in (self.depths, self.confidence))
        return ColorCube.trusted(self.colors[rows, columns], self.costs[rows, columns], *maps)

    def cheapest(self) -> Ints:
        """The labelling of least cost: the paper's maximum-likelihood start."""
        return self.costs.argmin(-1).astype(np.int32)

    def image(self, labels: Ints) -> Floats:
        """The (height, width, channels) picture that a labelling stands for."""
        return select(self.colors, labels)

    def check_labels(self, labels: ArrayLike) -> Ints:
        """A copy of `labels`, if it names an existing candidate for each pixel."""
        array = np.asarray(labels)
        height, width, n_labels = self.costs.shape
        if array.shape != (height, width) or array.dtype.kind not in "iu":
            raise InputError(
                f"labels must be integers of shape {(height, width)}, "
                f"not {array.dtype} of shape {array.shape}"
            )
        if array.min() < 0 or array.max() >= n_labels:
            raise InputError(
                f"labels run from {array.min()} to {array.max()}; "
                f"this cube has labels 0 to {n_labels - 1}"
            )
        checked = np.array(array, np.int32, order="C")
        missing = np.isinf(select(self.costs, checked))
        if missing.any():
            raise InputError(
                f"labels choose a missing candidate (infinite cost) at {_first(missing)}; "
                "choose one with a finite cost"
            )
        return checked

    def __repr__(self) -> str:
        return "ColorCube({1}x{0} pixels, {2} labels, {3} channels)".format(*self.shape)


class GuidedCube(ColorCube):
    """The default renderer's cube. Its costs are minus log probabilities.

    `guides` (n, h, w) set the offsets of the guided experts, which act where `firm` (h, w) is 1.
    """

    depths: Floats
    guides: Floats
    firm: Floats

    @classmethod
    def from_planes(
        cls,
        colors: Floats,
        costs: Floats,
        depths: Floats,
        confidence: Floats,
        guides: Floats,
        firm: Floats,
    ) -> "GuidedCube":
        """A cube over valid arrays whose last two axes are the pixels'. Nothing is copied."""
        cube = cls.__new__(cls)
        cube.colors, cube.costs, cube.depths = (
            np.moveaxis(planes, (-2, -1), (0, 1)) for planes in (colors, costs, depths)
        )
        cube.confidence, cube.guides, cube.firm = confidence, guides, firm
        return cube

    def planes(self) -> list[Floats]:
        """The colours, costs and depths, with the pixels' axes last."""
        return [np.moveaxis(a, (0, 1), (-2, -1)) for a in (self.colors, self.costs, self.depths)]


def select(values: NDArray[Any], labels: Ints) -> NDArray[Any]:
    """``values[y, x, labels[y, x]]`` for every pixel."""
    if not values.flags.c_contiguous:
        return values[(*np.indices(labels.shape, sparse=True), labels)]
    n_labels, rest = values.shape[2], values.shape[3:]
    candidates, chosen = values.reshape(-1, *rest), np.empty((labels.size, *rest), values.dtype)
    flat_labels = labels.ravel()

    def select_from(start: int) -> None:
        stop = min(start + _PIXELS_PER_TASK, labels.size)
        firsts = np.arange(start * n_labels, stop * n_labels, n_labels)
        chosen[start:stop] = candidates.take(firsts + flat_labels[start:stop], axis=0)

    thread_map(select_from, range(0, labels.size, _PIXELS_PER_TASK))
    return chosen.reshape(*labels.shape, *rest)


def _first(mask: NDArray[Any]) -> str:
    row, column = np.unravel_index(mask.argmax(), mask.shape)
    return f"row {row}, column {column}"


def _real(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} must be real numbers, not {array.dtype}")
    with np.errstate(over="ignore"):
        return np.asarray(array, np.float32)


def _checked_costs(values: ArrayLike) -> Floats:
    costs = _real("costs", values)
    if costs.ndim != 3 or costs.size == 0:
        raise InputError(
            f"costs have shape {costs.shape}; expected a non-empty (height, width, n_labels) array"
        )
    if costs.shape[2] > MAX_LABELS:
        raise InputError(
            f"the cube has {costs.shape[2]} labels; keep the best {MAX_LABELS} or fewer"
        )
    least = costs.min(-1)
    if not (least >= -MAX_COST).all():
        raise InputError(
            f"costs are NaN or below {-MAX_COST:g} at {_first(~(least >= -MAX_COST))}; "
            "use finite costs, and +inf for a missing candidate"
        )
    if least.max() > MAX_COST:
        raise InputError(
            f"the pixel at {_first(least > MAX_COST)} has no valid candidate; "
            f"give every pixel at least one finite cost (up to {MAX_COST:g})"
        )
    return costs


def _checked_colors(values: ArrayLike, costs: Floats) -> Floats:
    array = np.asarray(values)
    if array.shape[:3] != costs.shape or array.ndim > 4 or array.size == 0:
        raise InputError(
            f"colors have shape {array.shape} and costs {costs.shape}; "
            "expected (height, width, n_labels, channels) and (height, width, n_labels)"
        )
    array = array.reshape(*costs.shape, -1)
    if array.dtype.kind == "f" and not -MAX_INTENSITY <= array.min() <= array.max() < MAX_INTENSITY:
        array = np.where(np.isinf(costs)[..., None], 0, array)  # missing ones may hold anything
    colors = as_intensities(array, "colors")
    if max(-colors.min(), colors.max()) > MAX_INTENSITY:
        raise InputError(
            f"colors run from {colors.min():g} to {colors.max():g}, but floats must run from "
            "about 0 to 1; divide by the white level, or pass uint8"
        )
    return colors


def _optional(name: str, values: ArrayLike | None, shapes: list[tuple[int, ...]]) -> Floats | None:
    if values is None:
        return None
    array = _real(name, values)
    if array.shape not in shapes:
        raise InputError(
            f"{name} must have shape {' or '.join(map(str, shapes))}, not {array.shape}"
        )
    if np.isnan(array).any():
        raise InputError(f"there are NaNs in {name}; replace them, or leave {name} out")
    return array
