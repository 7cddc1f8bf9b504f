"""A labelling that knows its energy, and the three moves that every solver is made of."""

import math
import time
from abc import ABC, abstractmethod
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyfoe import kernels
from pyfoe.base.arrays import Floats, Ints, Mask
from pyfoe.base.threads import for_rows, thread_map
from pyfoe.cube import ColorCube, select

TILE_SIDE = 40  # the responses and candidates of such a tile fit in a core's own cache
SWEEPS_PER_VISIT = 4


class Tile(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


class Field(ABC):
    """The Markov random field of equation 1, at one labelling. Subclasses supply the prior.

    `active` marks the pixels whose label may not be their best one, and `movable` those that may
    be visited. Past the `deadline`, a time on `time.perf_counter`, nothing moves.
    """

    def __init__(self, cube: ColorCube, labels: Ints, weight: float, patch_size: int) -> None:
        height, width, _, channels = cube.shape
        self.cube, self.labels, self.weight, self.patch_size = cube, labels, weight, patch_size
        self.colors = np.ascontiguousarray(cube.colors)
        self.costs = np.ascontiguousarray(cube.costs)
        pixels = np.zeros(labels.size * channels + kernels.core.IMAGE_OVERRUN, np.float32)
        self.image = pixels[: labels.size * channels].reshape(height, width, channels)
        self.image[:] = select(self.colors, labels)
        self.active = np.ones((height, width), bool)
        self.movable = np.ones((height, width), bool)
        self.patch_shape = (height - patch_size + 1, width - patch_size + 1)
        self.deadline = math.inf
        self.visited = 0  # pixels so far
        self.energy = math.nan

    @abstractmethod
    def _relax_tile(
        self, pending: Mask, temperature: float, key: int, max_sweeps: int, tile: Tile
    ) -> tuple[int, int, float]:
        """Visit and clear the pending pixels. Returns changes, visits and energy change."""

    @abstractmethod
    def _score_patches(self, wanted: Mask, energies: Floats, start: int, stop: int) -> None:
        """Write the prior's energy of the wanted patches in rows start..stop."""

    @property
    def expired(self) -> bool:
        return time.perf_counter() >= self.deadline

    def patch_energies(self, wanted: Mask | None = None) -> Floats:
        """The prior's energy of each patch, or of those wanted, with zero for the rest."""
        wanted = np.ones(self.patch_shape, bool) if wanted is None else wanted
        energies = np.zeros(self.patch_shape, np.float32)
        for_rows(self._score_patches, len(energies), wanted, energies)
        return energies

    def measure(self) -> None:
        """Compute `energy` afresh. The moves below keep it up to date."""
        self.energy = float(
            select(self.costs, self.labels).sum(dtype=float)
            + self.weight * self.patch_energies().sum(dtype=float)
        )

    def assign(self, labels: Ints) -> None:
        """Take other labels. `energy` is the caller's to restore, or to splice from."""
        self.labels[:], self.image[:] = labels, select(self.colors, labels)
        self.active[:] = True

    def descend(self) -> int:
        """One pass of ICM over the active pixels (equation 6). Returns the changes made."""
        return self._relax(self.active, 0.0, 0, SWEEPS_PER_VISIT)

    def sample(self, pixels: Mask, temperature: float, rng: np.random.Generator) -> int:
        """Draw each of these pixels' labels once, by equation 7. Returns the changes made."""
        return self._relax(pixels.copy(), temperature, int(rng.integers(2**63)), 1)

    def splice(self, old_labels: Ints, old_energies: Floats) -> int:
        """Go back to `old_labels` in each fragment where the present ones are no better.

        `old_energies` are their patch energies, and become those of the result. Returns the number
        of pixels that keep a new label. `energy` must be that of the old labels.
        """
        differs = self.labels != old_labels
        touched = window_reduce(np.logical_or, differs, self.patch_size)
        members = np.empty(np.count_nonzero(differs), np.int32)
        kept, change = kernels.core.splice(
            self.colors, self.costs, old_labels, old_energies, self.labels, self.image,
            self.patch_energies(touched), differs, touched, members, self.weight,
        )  # fmt: skip
        self.energy += change
        return kept

    def _relax(self, pending: Mask, temperature: float, key: int, max_sweeps: int) -> int:
        relax_tile = partial(self._relax_tile, pending, temperature, key, max_sweeps)

        def relax(tile: Tile) -> tuple[int, int, float]:
            return (0, 0, 0.0) if self.expired else relax_tile(tile)

        total = 0
        for parities in product(range(2), repeat=2):
            for changed, visited, energy_change in thread_map(
                relax, self._tiles(pending, *parities)
            ):
                total += changed
                self.visited += visited
                self.energy += energy_change
        return total

    def _tiles(self, pending: Mask, row_parity: int, column_parity: int) -> list[Tile]:
        """Every other tile of every other row, if it has work: no pixel is in reach of two. The
        busiest come first, so that threads finish together, and equals go down the columns, so that
        threads write to different cache lines.
        """
        height, width = pending.shape
        side = self.patch_size * max(2, TILE_SIDE // self.patch_size)
        lefts, loads = range(0, width, side), {}
        for top in range(row_parity * side, height, 2 * side):
            counts = np.add.reduceat(pending[top : top + side].any(0), lefts, dtype=int).tolist()
            for left, count in list(zip(lefts, counts, strict=True))[column_parity::2]:
                if count:
                    loads[Tile(top, left, min(top + side, height), min(left + side, width))] = count
        return sorted(loads, key=lambda tile: (-loads[tile], tile.left))


def window_reduce(operation: np.ufunc, values: NDArray[Any], size: int) -> NDArray[Any]:
    """Combine the values in every size x size window that lies wholly inside a 2-D array."""
    height, width = values.shape[0] - size + 1, values.shape[1] - size + 1
    rows = values[:height].copy()
    for shift in range(1, size):
        operation(rows, values[shift : shift + height], out=rows)
    windows = rows[:, :width].copy()
    for shift in range(1, size):
        operation(windows, rows[:, shift : shift + width], out=windows)
    return windows
