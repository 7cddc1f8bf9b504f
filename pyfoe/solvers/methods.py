"""The optimisers of the paper's section 3, with the settings of its section 4 as defaults.

Each is a generator that works on a `Field`, yields the number of labels changed after every step,
and returns why it ended. Budgets, callbacks and the record of the run are left to `solve`.
"""

import math
import time
from collections.abc import Callable, Generator
from itertools import islice

import numpy as np

from pyfoe.base.arrays import Floats, Mask
from pyfoe.base.estimator import check_count, check_number
from pyfoe.base.progress import track
from pyfoe.cube import select
from pyfoe.solvers.field import Field, window_reduce
from pyfoe.solvers.result import StopReason

Steps = Generator[int, None, StopReason]

MAX_PASSES = 1000  # ICM needs about ten; this only guards against a cycle of rounding errors
COOLING_SHARE = 0.8  # of a time budget; the rest is kept for the final quench


def icm(field: Field, rng: np.random.Generator, *, max_iter: int = MAX_PASSES) -> Steps:
    """Iterated conditional modes (section 3.1)."""
    for _ in range(check_count("max_iter", max_iter)):
        yield field.descend()
        if not field.active.any():
            return "converged"
    return "iterations"


def anneal(
    field: Field, rng: np.random.Generator, *, max_iter: int = 250, temperature: float = 0.1
) -> Steps:
    """Simulated annealing (section 3.2). It cools faster if the time budget calls for that."""
    check_count("max_iter", max_iter)
    check_number("temperature", temperature)
    everywhere = np.ones_like(field.active)
    sums = clique_sums(field.patch_energies(), field.patch_size)
    hottest = temperature * mean_conditional_energy(field, sums, everywhere)
    start = time.perf_counter()
    span = max(COOLING_SHARE * (field.deadline - start), 1e-9)
    for sweep in track(range(max_iter), "annealing"):
        cooled = max(sweep / max_iter, (time.perf_counter() - start) / span)
        if cooled >= 1:
            yield from icm(field, rng)
            return "time_budget"
        yield field.sample(everywhere, hottest * (1 - cooled), rng)
    yield from icm(field, rng)
    return "iterations"


def clo(
    field: Field,
    rng: np.random.Generator,
    *,
    max_iter: int = 100,
    temperature: float = 0.1,
    fraction: float = 0.1,
) -> Steps:
    """Chained local optimisation (section 3.3), whose kick is the blowtorch."""
    check_number("temperature", temperature)
    check_number("fraction", fraction, high=1)
    counts = clique_sums(np.ones(field.patch_shape, np.float32), field.patch_size)

    def blowtorch(energies: Floats) -> None:
        sums = clique_sums(energies, field.patch_size)
        means = sums / counts
        rank = min(int((1 - fraction) * means.size), means.size - 1)
        hot = means >= np.partition(means, rank, axis=None)[rank]
        field.sample(hot, temperature * mean_conditional_energy(field, sums, hot), rng)
        quench(field)

    return (yield from chain(field, rng, blowtorch, max_iter))


def chain(
    field: Field,
    rng: np.random.Generator,
    propose: Callable[[Floats], None],
    max_iter: int,
    patience: float = math.inf,
) -> Steps:
    """Go from one local minimum to a lower one: propose, given the patch energies, and splice.

    It ends with ICM, since a pixel between a kept and an undone fragment has new surroundings, and
    leaves time for that. It gives up after `patience` rounds in a row with no gain.
    """
    check_count("max_iter", max_iter)
    start = time.perf_counter()
    yield from icm(field, rng)
    last_call = field.deadline - (time.perf_counter() - start) / 2
    energies, idle = field.patch_energies(), 0
    reason: StopReason = "iterations"
    for _ in track(iter(range(max_iter)), "optimising", None if patience < math.inf else max_iter):
        if idle >= patience or time.perf_counter() >= last_call:
            reason = "converged" if idle >= patience else "time_budget"
            break
        labels, energy = field.labels.copy(), field.energy
        propose(energies)
        field.energy = energy
        kept = field.splice(labels, energies)
        idle = 0 if kept else idle + 1
        yield kept
    field.active[:] = True
    yield from icm(field, rng)
    return reason


def quench(field: Field) -> int:
    """ICM from the active pixels to a local minimum, as one step. Returns the changes made."""
    return sum(islice(iter(field.descend, 0), MAX_PASSES))


def clique_sums(energies: Floats, patch_size: int) -> Floats:
    """For each pixel, the sum of the energies of the patches that hold it."""
    return window_reduce(np.add, np.pad(energies, patch_size - 1), patch_size)


def mean_conditional_energy(field: Field, sums: Floats, pixels: Mask) -> float:
    """The scale of temperatures: these pixels' mean cost plus weighted `clique_sums`."""
    costs = np.abs(select(field.costs, field.labels)[pixels])
    return float(costs.mean(dtype=float) + field.weight * sums[pixels].mean(dtype=float))
