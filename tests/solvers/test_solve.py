import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from solvers.twins import all_labellings, plain_energy, random_cube, random_prior, single_changes

from pyfoe import ColorCube, FoEPrior, InputError, NotFittedError, kernels
from pyfoe.base.threads import use_threads
from pyfoe.solvers import SOLVERS, energy, solve

SEARCHES = [name for name in SOLVERS if name != "none"]
PRIOR, WEIGHT = random_prior(), 0.3
every_search = pytest.mark.parametrize("solver", SEARCHES)


def brief(cube, solver, prior=PRIOR, **settings):
    options = {} if solver in ("none", "icm") else {"max_iter": 6}
    return solve(cube, prior, WEIGHT, solver, **{"random_state": 0, **options, **settings})


@pytest.mark.parametrize("solver", SOLVERS)
def test_reported_energies_are_equation_1(build, solver):
    cube = random_cube(45, 90, missing=0.3)
    result = brief(cube, solver)
    expected = plain_energy(cube, PRIOR, WEIGHT, result.labels)
    assert result.energy == pytest.approx(expected, 1e-6)
    assert energy(cube, PRIOR, WEIGHT, result.labels) == pytest.approx(expected, 1e-6)
    assert result.trace[-1].energy == pytest.approx(expected, 1e-6)
    start = plain_energy(cube, PRIOR, WEIGHT, cube.cheapest())
    assert result.trace[0].energy == pytest.approx(start, 1e-6)
    np.testing.assert_array_equal(result.image, cube.image(result.labels))


@every_search
@pytest.mark.parametrize("shape", [(5, 90), (85, 4)])
def test_searches_end_in_a_true_local_minimum(solver, shape):
    cube = random_cube(*shape, 3, missing=0.2)
    labels = brief(cube, solver).labels
    neighbors = plain_energy(cube, PRIOR, WEIGHT, single_changes(cube, labels))
    assert neighbors.min() >= plain_energy(cube, PRIOR, WEIGHT, labels) - 1e-4


def test_annealing_that_passes_its_best_labelling_goes_back_and_finishes_it():
    prior, went_back = random_prior(4, 2, scale=4), 0
    for seed in range(30):
        cube = random_cube(3, 3, 3, seed=seed)
        result = solve(cube, prior, 1, "sa", random_state=seed, max_iter=8, temperature=0.3)
        neighbors = plain_energy(cube, prior, 1, single_changes(cube, result.labels))
        assert neighbors.min() >= result.energy - 1e-4
        assert result.energy <= min(step.energy for step in result.trace) + 1e-4
        went_back += result.trace[-2].energy > min(step.energy for step in result.trace[:-2])
    assert went_back


@pytest.mark.parametrize("solver", [name for name in SEARCHES if name != "sa"])
def test_descents_never_go_up(solver):
    energies = [step.energy for step in brief(random_cube(50, 50), solver).trace]
    assert (np.diff(energies) <= 0).all()
    assert energies[-1] < energies[0]


def test_searches_against_the_true_minimum():
    prior, found = random_prior(4, 2, scale=4), dict.fromkeys(SEARCHES, 0)
    for seed in range(12):
        cube = random_cube(3, 4, 2, seed=seed)
        least = plain_energy(cube, prior, 1, all_labellings(cube)).min()
        for solver in SEARCHES:
            options = {"temperature": 0.5, "fraction": 1} if solver == "clo" else {}
            reached = solve(cube, prior, 1, solver, random_state=seed, **options).energy
            assert reached >= least - 1e-4
            found[solver] += reached <= least + 1e-4
    assert 0 < found.pop("icm") < 9
    assert min(found.values()) >= 11, found


@every_search
def test_a_seed_gives_one_result_for_any_number_of_threads(solver):
    cube, results = random_cube(90, 130), []
    for count in (1, 2, 5):
        with use_threads(count):
            results.append(brief(cube, solver))
    for result in results[1:]:
        np.testing.assert_array_equal(result.labels, results[0].labels)
        assert [s.energy for s in result.trace] == [s.energy for s in results[0].trace]
    assert (solver == "icm") == (brief(cube, solver, random_state=1).energy == results[0].energy)


def test_every_build_agrees(build):
    cube = random_cube(30, 50)
    labels = solve(cube, PRIOR, WEIGHT).labels
    kernels.select(kernels.available()[0])
    np.testing.assert_array_equal(labels, solve(cube, PRIOR, WEIGHT).labels)


def test_threads_may_share_a_cube_and_a_prior():
    cube = random_cube(50, 50)
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: brief(cube, "clo").energy, range(3)))) == 1


@every_search
def test_a_start_is_used_and_left_alone(solver):
    cube = random_cube(20, 20)
    start = solve(cube, PRIOR, WEIGHT, "sa", random_state=0).labels
    start.flags.writeable = False
    result = brief(cube, solver, labels=start)
    assert result.trace[0].energy == pytest.approx(energy(cube, PRIOR, WEIGHT, start))
    assert result.energy <= result.trace[0].energy + 1e-3
    np.testing.assert_array_equal(brief(cube, "none", labels=start).labels, start)


@every_search
def test_a_callback_stops_the_run_with_the_best_so_far(solver):
    cube, seen = random_cube(50, 50), []
    result = brief(cube, solver, callback=lambda step: seen.append(step) or step.iteration == 2)
    assert result.stop_reason == "callback"
    assert list(result.trace[1:]) == seen and len(seen) == 2
    assert result.energy == pytest.approx(min(step.energy for step in result.trace))


@every_search
def test_a_spent_budget_stops_the_run(solver, monkeypatch):
    cube, ticks = random_cube(90, 90), iter(range(10**6))
    np.testing.assert_array_equal(brief(cube, solver, time_budget=0).labels, cube.cheapest())
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))  # a second for each look
    with use_threads(1):
        result = brief(cube, solver, time_budget=16, max_iter=10**6)
    assert result.stop_reason == "time_budget"
    assert result.energy == pytest.approx(min(step.energy for step in result.trace))
    assert result.energy < result.trace[0].energy


def test_stop_reasons_and_summary():
    cube = random_cube(50, 50)
    assert brief(cube, "icm").stop_reason == "converged"
    assert brief(cube, "icm", max_iter=1).stop_reason == "iterations"
    result = pickle.loads(pickle.dumps(brief(cube, "clo")))
    assert "50x50" in repr(result) and "iterations" in repr(result)


@pytest.mark.parametrize("solver", SOLVERS)
def test_without_cliques_the_cheapest_labels_win(solver):
    for cube, prior, weight in [
        (random_cube(2, 9), PRIOR, 1),
        (random_cube(1, 1), PRIOR, 1),
        (random_cube(9, 9), PRIOR, 0),
        (random_cube(9, 9), None, 1),
        (random_cube(9, 9, 1), PRIOR, 1e-12),
    ]:
        result = solve(cube, prior, weight, solver)
        np.testing.assert_array_equal(result.labels, cube.cheapest())
        assert result.energy == pytest.approx(cube.costs.min(-1).sum())


@every_search
def test_strided_read_only_and_shifted_arrays_give_the_same_labels(solver):
    cube = random_cube(20, 24, missing=0.3)
    colors, costs = np.asfortranarray(cube.colors), np.repeat(cube.costs, 2, axis=1)[:, ::2]
    colors.flags.writeable = costs.flags.writeable = False
    expected = brief(cube, solver).labels
    np.testing.assert_array_equal(brief(ColorCube(colors, costs), solver).labels, expected)
    negative = brief(ColorCube(colors, costs - 8), solver)
    assert negative.energy < negative.trace[0].energy < 0


def test_depth_and_confidence_follow_the_labels():
    cube = random_cube(9, 9)
    numbers = np.broadcast_to(np.arange(4), cube.costs.shape)
    result = brief(ColorCube(cube.colors, cube.costs, numbers + 1, numbers / 4), "icm")
    np.testing.assert_array_equal(result.depth, result.labels + 1)
    np.testing.assert_array_equal(result.confidence, result.labels / 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cube": np.zeros((9, 9, 4))}, "ColorCube"),
        ({"prior": "foe"}, "FoEPrior"),
        ({"prior": random_prior(channels=1)}, "1 channels and the cube has 3"),
        ({"prior_weight": -1}, "prior_weight"),
        ({"prior_weight": np.nan}, "prior_weight"),
        ({"solver": "cuts"}, "choose one of none, icm"),
        ({"temperature": 1}, "no option 'temperature'"),
        ({"solver": "sa", "temperature": -1}, "temperature"),
        ({"solver": "clo", "fraction": 2}, "fraction"),
        ({"max_iter": 0}, "max_iter"),
        ({"time_budget": -1}, "time_budget"),
        ({"callback": 3}, "callback"),
        ({"labels": np.zeros((9, 8), int)}, "shape"),
        ({"labels": np.full((9, 9), 4)}, "labels 0 to 3"),
        ({"labels": np.zeros((9, 9), int)}, "missing candidate"),
    ],
)
def test_bad_arguments_are_named(change, message):
    problem = {"cube": random_cube(9, 9, missing=0.3), "prior": PRIOR, "prior_weight": 1}
    with pytest.raises(InputError, match=message):
        solve(**problem | change)


def test_an_unfitted_prior_is_refused():
    with pytest.raises(NotFittedError):
        solve(random_cube(9, 9), FoEPrior(), 1)
