"""Speed and memory of colour modes and of the solvers, beside the prototypes that preceded them.

python benchmarks/labelling.py DATA [--prototypes FOLDER] [--only PART ...]

FOLDER holds sweep.c, a plain C sweep of ICM, and candidates.py, colour modes in PyTorch.
"""

import argparse
import ctypes
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import best_time, in_fresh_process, machine, print_table, timed

import pyfoe
from pyfoe import ColorCube, FoEPrior, kernels
from pyfoe.base.threads import thread_count, use_threads
from pyfoe.candidates.geometry import cropped
from pyfoe.candidates.modes import color_modes
from pyfoe.kernels.filters import FilterBank
from pyfoe.prior import shipped
from pyfoe.solvers import guess_prior_weight, solve
from pyfoe.solvers.driver import make_field
from pyfoe.solvers.methods import quench

WEIGHT = 100 / 255**2  # the paper's lambda, if its colours ran to 255


def fern(data: Path, downscale: int) -> tuple[pyfoe.Scene, pyfoe.Camera]:
    """The training photos, and the camera of view 8."""
    train, test = pyfoe.load_scene(data / "llff" / "fern", downscale=downscale).split()
    return train, test.cameras[1]


def pal_cube(data: Path) -> ColorCube:
    """A real cube of the paper's size, with up to 8 labels."""
    scene, camera = fern(data, 4)
    return color_modes(scene, cropped(camera, 144, 90, 720, 576), n_depths=96)


def seconds_on(threads: int, function: Callable[[], object], repeats: int) -> float:
    with use_threads(threads):
        return best_time(function, repeats)


def both_times(function: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and on the processor over all threads."""
    start = time.process_time()
    return timed(function)[1], time.process_time() - start


def icm_rate(cube: ColorCube, prior: FoEPrior, weight: float) -> tuple[float, float]:
    """Labels decided a second by ICM, set-up excluded, and its seconds."""
    field = make_field(cube, prior, weight, cube.cheapest())
    seconds = timed(lambda: quench(field))[1]
    return field.visited * np.isfinite(cube.costs).sum(-1).mean() / seconds, seconds


def prototype_icm_rate(folder: Path, cube: ColorCube, prior: FoEPrior) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as temporary:
        flags = "-O3 -march=native -fno-math-errno -fno-trapping-math -shared -fPIC -lm".split()  # noqa: SIM905
        subprocess.run(["gcc", folder / "sweep.c", *flags, "-o", f"{temporary}/s.so"], check=True)
        sweep = ctypes.CDLL(f"{temporary}/s.so").sweep

    def lanes(values: np.ndarray) -> np.ndarray:
        padded = np.pad(values, [(0, 2)] + [(0, 0)] * (values.ndim - 1))
        return np.ascontiguousarray(np.moveaxis(padded, 0, -1))

    labels, count = cube.cheapest(), ctypes.c_long()
    responses = FilterBank(prior.filters_, prior.biases_)(np.moveaxis(cube.image(labels), -1, 0))
    arrays = (
        cube.colors,
        cube.costs,
        labels,
        *map(lanes, (responses, prior.filters_, prior.alphas_)),
    )
    active = np.ones(labels.shape, np.uint8)
    arguments = (
        *cube.costs.shape, *(array.ctypes for array in arrays), ctypes.c_float(WEIGHT),
        active.ctypes, ctypes.c_float(0), ctypes.byref(count),
    )  # fmt: skip
    seconds = timed(lambda: all(sweep(*arguments) for _ in range(100)))[1]
    return count.value / seconds, seconds


def icm(args: argparse.Namespace) -> None:
    cube, prior, rows = pal_cube(args.data), shipped(), []
    for threads in (1, thread_count()):
        with use_threads(threads):
            runs = [icm_rate(cube, prior, WEIGHT) for _ in range(3)]
        rows.append((f"pyfoe, {threads}", *max(runs)))
    if args.prototypes:
        runs = [prototype_icm_rate(args.prototypes, cube, prior) for _ in range(3)]
        rows.append(("sweep.c, 1", *max(runs)))
    print_table(
        ["ICM at 720x576, threads", "million labels/s", "s", "against the last"],
        [(name, rate / 1e6, seconds, rate / rows[-1][1]) for name, rate, seconds in rows],
    )


def solvers(args: argparse.Namespace) -> None:
    run = partial(solve, pal_cube(args.data), shipped(), WEIGHT, random_state=0)
    rows = [(name, *both_times(partial(run, name))) for name in args.solvers]
    print_table(["720x576", "s", "processor s"], rows)


def modes(args: argparse.Namespace) -> None:
    scene, camera = fern(args.data, 8)
    ours = partial(color_modes, scene, camera, 8, 96)
    rows = [(f"pyfoe, {count}", seconds_on(count, ours, 3)) for count in (1, thread_count())]
    if args.prototypes:
        sys.path.insert(0, str(args.prototypes))
        os.environ["DATA"] = str(args.data)
        peer = importlib.import_module("candidates")
        seconds = timed(partial(peer.paper, peer.Scene("fern"), 8))[1]
        rows.append((f"candidates.py, {peer.torch.get_num_threads()}", seconds))
    print_table(
        ["Modes at 504x378, 8 photos, 96 depths; threads", "s", "against the last"],
        [(name, seconds, rows[-1][1] / seconds) for name, seconds in rows],
    )


def threads(args: argparse.Namespace) -> None:
    run, rows = partial(solve, pal_cube(args.data), shipped(), WEIGHT, random_state=0), []
    for name, steps in [("icm", 1000), ("sa", 3), ("clo", 4), ("cluster", 14)]:
        job = partial(run, name, max_iter=steps)
        one, two = np.min([[seconds_on(count, job, 1) for count in (1, 2)] for _ in range(3)], 0)
        rows.append((name, one, two, one / two))
    print_table(["Shortened runs at 720x576", "1 thread, s", "2 threads, s", "ratio"], rows)


def made_problem(
    height: int,
    width: int,
    n_labels: int = 8,
    size: int = 5,
    n_experts: int = 30,
    channels: int = 3,
) -> tuple[ColorCube, FoEPrior]:
    """Candidates scattered about grey, and random experts."""
    rng = np.random.default_rng(0)
    colors = rng.random((height, width, n_labels, channels), np.float32)
    colors *= 0.2
    filters = 10 / size * rng.normal(size=(n_experts, size, size, channels))
    filters -= filters.mean(axis=(1, 2), keepdims=True)
    prior = FoEPrior.from_arrays(filters, None, rng.uniform(0.1, 1, n_experts))
    return ColorCube(colors, rng.random(colors.shape[:3], np.float32)), prior


def sweep_rate(**shape: int) -> float:
    """One thread's GFLOP/s in a sweep of sampling, as if no label were dropped early."""
    cube, prior = made_problem(200, 240, **shape)
    field = make_field(cube, prior, 1.0, cube.cheapest())
    sweep = partial(field.sample, np.ones_like(field.active), 10.0, np.random.default_rng(0))
    _, _, n_labels, channels = cube.shape
    # For each expert and patch: its response, the own label, the others, and one relabelling.
    flops = (
        2 * channels + 3 + (n_labels - 1) * (2 * channels + 3) + 2 * channels * (1 - 1 / n_labels)
    )
    with use_threads(1):
        seconds = min(both_times(sweep)[1] for _ in range(3))
    return field.labels.size * prior.filters_[..., 0].size * flops / seconds / 1e9


def sizes(args: argparse.Namespace) -> None:
    shapes = [
        {}, {"n_labels": 2}, {"n_labels": 32}, {"channels": 1}, {"n_experts": 8}, {"n_experts": 64},
        {"size": 3, "n_experts": 26}, {"size": 7, "n_experts": 48},
        {"size": 3, "n_experts": 8, "channels": 1},
    ]  # fmt: skip
    rows = [(shape or "8 labels, 30 experts of 5x5x3", sweep_rate(**shape)) for shape in shapes]
    for build in kernels.available()[1:]:
        kernels.select(build)
        rows.append((f"{build} kernels", sweep_rate()))
    kernels.select(kernels.available()[0])
    print_table(["Sweep", "GFLOP/s", "share"], [(*row, row[1] / rows[0][1]) for row in rows])


def solve_made(height: int, width: int, solver: str) -> tuple[float, float]:
    cube, prior = made_problem(height, width)
    weight = guess_prior_weight([cube.crop(slice(99), slice(99))], prior)
    options = {} if solver == "icm" else {"max_iter": 3}
    return both_times(lambda: solve(cube, prior, weight, solver, **options))


def large(args: argparse.Namespace) -> None:
    rows = []
    for width, height, solver in [(1260, 945, "icm"), (4032, 3024, "icm"), (4032, 3024, "cluster")]:
        seconds, _, peak = in_fresh_process(solve_made, height, width, solver)
        rows.append((f"{width}x{height}, {solver}", *seconds, height * width * 128e-6, peak))
    print_table(
        ["8 labels (cluster: 3 rounds)", "s", "processor s", "the cube, MB", "peak, MB"], rows
    )


def main() -> None:
    parts = {part.__name__: part for part in (icm, modes, solvers, threads, sizes, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--prototypes", type=Path)
    parser.add_argument("--solvers", nargs="+", default=["icm", "sa", "clo", "cluster"])
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    print(machine(), end="\n\n")
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
