"""One entry to every solver: checks, budgets, callbacks and the record of the run."""

import inspect
import math
import time
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from pyfoe.base.arrays import Ints
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import Seed, check_number, generator
from pyfoe.cube import ColorCube, select
from pyfoe.prior import FoEPrior, PatchLibrary
from pyfoe.solvers.cluster import cluster
from pyfoe.solvers.exemplars import ExemplarField
from pyfoe.solvers.experts import ExpertField
from pyfoe.solvers.field import Field
from pyfoe.solvers.methods import Steps, anneal, clo, icm, quench
from pyfoe.solvers.result import Result, Step, StopReason

Prior = FoEPrior | PatchLibrary
Callback = Callable[[Step], object]

MAX_WEIGHT = 1e20
_METHODS: dict[str, Callable[..., Steps]] = {
    "icm": icm,
    "sa": anneal,
    "clo": clo,
    "cluster": cluster,
}
SOLVERS = ("none", *_METHODS)


def energy(cube: ColorCube, prior: Prior | None, prior_weight: float, labels: ArrayLike) -> float:
    """Equation 1 for any labelling, by the prior's own code and none of the solvers'."""
    weight = _check_problem(cube, prior, prior_weight)
    checked = cube.check_labels(labels)
    data = float(select(cube.costs, checked).sum(dtype=float))
    return data + weight * _prior_energy(cube, prior, weight, checked)


def solve(
    cube: ColorCube,
    prior: Prior | None,
    prior_weight: float,
    solver: str = "icm",
    *,
    labels: ArrayLike | None = None,
    time_budget: float | None = None,
    callback: Callback | None = None,
    random_state: Seed = None,
    **options: Any,
) -> Result:
    """Look for the labelling of least energy: data costs plus `prior_weight` times the prior.

    Parameters
    ----------
    cube : the candidates.
    prior : a fitted `FoEPrior` or `PatchLibrary` with the cube's channels, or None.
    prior_weight : the lambda of equation 1, in the units of the costs. More of it gives a smoother
        picture, and too much a worse one: see `choose_prior_weight`.
    solver : "none" keeps the start; "icm" is fast; "sa", "clo" and "cluster" search further.
    labels : where to start; by default, the cheapest labels. It is not modified.
    time_budget : seconds after which to return the best labelling so far. "sa" cools
        faster to fit, and "cluster" goes on until they are spent, unless given `max_iter`.
    callback : called with a `Step` after each sweep or round. A true value stops the run.
    random_state : a seed fixes the result for any number of threads, unless time runs out.
    max_iter : the number of passes of "icm" (until still), sweeps of "sa" (250), or rounds of
        "clo" (100) and "cluster" (42).
    temperature : of "sa" and "clo", as a share of a pixel's mean conditional energy (0.1).
    fraction : the share of pixels that "clo" heats in each round (0.1).

    Only patches wholly inside the picture count, so one smaller than a patch gets its cheapest
    labels. Time grows with pixels x labels x experts x the patch's area.
    """
    start = time.perf_counter()
    weight = _check_problem(cube, prior, prior_weight)
    _check_solver(solver, options, callback)
    budget = (
        math.inf if time_budget in (None, math.inf) else check_number("time_budget", time_budget)
    )
    rng = generator(random_state)
    reason: StopReason = "converged"
    trace: list[Step] = []
    if solver == "none" or prior is None or not _has_cliques(cube, prior, weight):
        given = None if labels is None else cube.check_labels(labels)
        best = given if given is not None and solver == "none" else cube.cheapest()
    else:
        first = cube.cheapest() if labels is None else cube.check_labels(labels)
        field = make_field(cube, prior, weight, first)
        field.deadline = start + budget
        best, reason, trace = _follow(
            field, _METHODS[solver](field, rng, **options), start, callback
        )
    prior_energy = _prior_energy(cube, prior, weight, best)
    if not trace:
        total = float(select(cube.costs, best).sum(dtype=float)) + weight * prior_energy
        trace = [Step(0, time.perf_counter() - start, total, 0)]
    return Result.from_labels(
        cube, best, prior_energy=prior_energy, prior_weight=weight, solver=solver,
        stop_reason=reason, trace=tuple(trace),
    )  # fmt: skip


def make_field(cube: ColorCube, prior: Prior, weight: float, labels: Ints) -> Field:
    """The field of a checked problem. It works on `labels` in place."""
    field = (
        ExpertField(cube, labels, weight, prior)
        if isinstance(prior, FoEPrior)
        else ExemplarField(cube, labels, weight, prior)
    )
    field.measure()
    return field


def _follow(
    field: Field, steps: Steps, start: float, callback: Callback | None
) -> tuple[Ints, StopReason, list[Step]]:
    """Run a method until it or its caller has had enough. Returns the best labels that it saw."""
    trace = [Step(0, time.perf_counter() - start, field.energy, 0)]
    best, least = field.labels.copy(), field.energy

    def to_the_end() -> Steps:
        reason = yield from steps
        if field.energy > least:  # annealing left a better labelling behind: finish that one
            field.assign(best)
            field.energy = least
            yield quench(field)
        return reason

    run = to_the_end()
    while True:
        try:
            changed = next(run)
        except StopIteration as end:
            return best, end.value, trace
        trace.append(Step(len(trace), time.perf_counter() - start, field.energy, changed))
        if field.energy <= least:
            best[:], least = field.labels, field.energy
        if callback is not None and callback(trace[-1]):
            return best, "callback", trace
        if field.expired:
            return best, "time_budget", trace


def _has_cliques(cube: ColorCube, prior: Prior, weight: float) -> bool:
    return weight > 0 and min(cube.shape[:2]) >= prior.filters_.shape[1]


def _prior_energy(cube: ColorCube, prior: Prior | None, weight: float, labels: Ints) -> float:
    if prior is None or not _has_cliques(cube, prior, weight):
        return 0.0
    return float(prior.energy(cube.image(labels)))


def _check_problem(cube: ColorCube, prior: Prior | None, prior_weight: float) -> float:
    if not isinstance(cube, ColorCube):
        raise InputError(f"expected a ColorCube(colors, costs), not a {type(cube).__name__}")
    if prior is not None:
        if not isinstance(prior, Prior):
            raise InputError(
                f"prior must be a fitted FoEPrior or PatchLibrary, or None, not {prior!r}"
            )
        if prior.channels != cube.shape[-1]:
            raise InputError(
                f"the prior is for {prior.channels} channels and the cube has {cube.shape[-1]}; "
                "fit the prior on pictures with the cube's channels"
            )
    return check_number("prior_weight", prior_weight, high=MAX_WEIGHT)


def _check_solver(solver: str, options: dict[str, Any], callback: Callback | None) -> None:
    if solver not in SOLVERS:
        raise InputError(f"there is no solver {solver!r}; choose one of {', '.join(SOLVERS)}")
    known = list(inspect.signature(_METHODS[solver]).parameters)[2:] if solver in _METHODS else []
    for name in options:
        if name not in known:
            raise InputError(
                f"solver {solver!r} has no option {name!r}; it has {', '.join(known) or 'none'}"
            )
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one Step, not {callback!r}")
