"""The field under a `PatchLibrary`. Its time goes into the k-d tree, so the rest is plain NumPy."""

from itertools import product

import numpy as np

from pyfoe.base.arrays import Floats, Ints, Mask
from pyfoe.base.estimator import check_count
from pyfoe.cube import ColorCube
from pyfoe.prior.library import MAX_NEIGHBORS, PatchLibrary
from pyfoe.solvers.field import Field, Tile

Indices = np.ndarray


class ExemplarField(Field):
    """While a tile is worked on, each patch matches the best of a shortlist of exemplars. That
    bounds its energy from above, exactly at the start, so a step down the bound is a step down.
    """

    def __init__(self, cube: ColorCube, labels: Ints, weight: float, prior: PatchLibrary) -> None:
        super().__init__(cube, labels, weight, len(prior.mean_))
        check_count("n_neighbors", prior.n_neighbors, 1, MAX_NEIGHBORS)
        self.prior, self.patches = prior, prior.patches(self.image)

    def _score_patches(self, wanted: Mask, energies: Floats, start: int, stop: int) -> None:
        for row in range(start, stop):
            nearest = self.prior.nearest(self.patches[row, wanted[row]])
            energies[row, wanted[row]] = nearest[0][:, 0]

    def _relax_tile(
        self, pending: Mask, temperature: float, key: int, max_sweeps: int, tile: Tile
    ) -> tuple[int, int, float]:
        size, inside = self.patch_size, np.s_[tile.top : tile.bottom, tile.left : tile.right]
        shortlists, rng = Shortlists(self, tile), np.random.default_rng([key, *tile])
        changed = visited = 0
        cost_change = 0.0
        for _, row, column in product(range(max_sweeps), range(size), range(size)):
            phase = np.s_[row::size, column::size]
            y, x = np.nonzero(pending[inside][phase] & self.movable[inside][phase])
            y, x = tile.top + row + size * y, tile.left + column + size * x
            if len(y):
                steps = self._visit(shortlists, y, x, temperature, rng)
                changed, visited = changed + len(steps), visited + len(y)
                cost_change += steps.sum(dtype=float)
            pending[inside][phase] = False
        return changed, visited, cost_change + self.weight * shortlists.energy_change()

    def _visit(
        self,
        shortlists: "Shortlists",
        y: Indices,
        x: Indices,
        temperature: float,
        rng: np.random.Generator,
    ) -> Floats:
        """Relabel pixels that share no patch. Returns the change in cost of each that moves."""
        own, each = self.labels[y, x], np.arange(len(y))
        distances = shortlists.distances_with(y, x, self.colors[y, x])
        energies = self.weight * distances.min(2).sum(1, dtype=float)
        energies[each, own] *= 1 - 1e-5  # smaller gains may be rounding errors
        energies[each, own] -= 1e-6 * self.weight
        energies += self.costs[y, x] - temperature * rng.gumbel(size=energies.shape)
        moved = np.flatnonzero(energies.min(1) < energies[each, own])
        y, x, old, new = y[moved], x[moved], own[moved], energies[moved].argmin(1)
        shortlists.update(y, x, distances[moved, :, :, new])
        self.labels[y, x], self.image[y, x] = new, self.colors[y, x, new]
        reach = self.patch_size - 1
        for row, column in zip(y.tolist(), x.tolist(), strict=True):
            rows = slice(max(row - reach, 0), row + reach + 1)
            self.active[rows, max(column - reach, 0) : column + reach + 1] = True
        return self.costs[y, x, new] - self.costs[y, x, old]


class Shortlists:
    """The exemplars near each patch over a tile, looked up when the patch is first needed."""

    def __init__(self, field: ExemplarField, tile: Tile) -> None:
        self.field, size = field, field.patch_size
        self.count = min(field.prior.n_neighbors, len(field.prior.exemplars_))
        self.down, self.across = np.indices((size, size)).reshape(2, -1)
        self.top, self.left = tile.top - size + 1, tile.left - size + 1
        y, x = np.ogrid[self.top : tile.bottom, self.left : tile.right]
        self.whole = (y >= 0) & (y < field.patch_shape[0]) & (x >= 0) & (x < field.patch_shape[1])
        shape = self.whole.shape
        self.missing, self.touched = self.whole.copy(), np.zeros(shape, bool)
        self.first_energies = np.zeros(shape)
        self.distances = np.zeros((*shape, self.count), np.float32)
        self.exemplars = np.zeros((*shape, self.count, *field.prior.mean_.shape), np.float32)

    def distances_with(self, y: Indices, x: Indices, colors: Floats) -> Floats:
        """Squared distances (pixels, patches, shortlist, labels) under each of these colours."""
        rows, columns = self._patches_over(y, x)
        wanted = self.missing[rows, columns]
        if wanted.any():
            self._look_up(rows[wanted], columns[wanted])
        own = self.field.image[y, x][:, None]
        errors = own[:, None] - self.exemplars[rows, columns, :, self.down, self.across]
        shifts = (colors - own).transpose(0, 2, 1)
        growth = 2 * errors.reshape(len(y), -1, own.shape[2]) @ shifts
        growth += np.square(shifts).sum(1, keepdims=True)
        growth = growth.reshape(*errors.shape[:3], -1) * self.whole[rows, columns][..., None, None]
        return self.distances[rows, columns][..., None] + growth

    def update(self, y: Indices, x: Indices, distances: Floats) -> None:
        patches = self._patches_over(y, x)
        self.distances[patches], self.touched[patches] = distances, True

    def energy_change(self) -> float:
        """Against the whole library, since the patches were looked up."""
        rows, columns = np.nonzero(self.touched & self.whole)
        energies, _ = self.field.prior.nearest(self._patches(rows, columns))
        return float((energies[:, 0] - self.first_energies[rows, columns]).sum())

    def _patches_over(self, y: Indices, x: Indices) -> tuple[Indices, Indices]:
        return y[:, None] - self.down - self.top, x[:, None] - self.across - self.left

    def _patches(self, rows: Indices, columns: Indices) -> Floats:
        return self.field.patches[rows + self.top, columns + self.left]

    def _look_up(self, rows: Indices, columns: Indices) -> None:
        distances, indices = self.field.prior.nearest(self._patches(rows, columns), self.count)
        self.distances[rows, columns] = distances
        self.first_energies[rows, columns] = distances[:, 0]
        self.exemplars[rows, columns] = self.field.prior.exemplars(indices)
        self.missing[rows, columns] = False
