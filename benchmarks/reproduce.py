"""The paper's table 1 and figures 1 and 2, and the cluster solver against CLO, on fern and horns.

python benchmarks/reproduce.py DATA OUT [--paper-prior FILE] [--priors NAME ...] [--only PART ...]

FILE comes from paper_prior.py; without it, that prior is learned first and kept in OUT. Solvers run
on one thread and are timed in processor seconds, so other work on the machine does not count.
The table uses the first of the priors: "paper" (its schedule) or "default". Needs matplotlib.
"""

import argparse
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import machine, print_table
from matplotlib.figure import Figure
from paper_prior import views

import pyfoe
from pyfoe import ColorCube, FoEPrior, NovelViewSynthesizer, PatchLibrary, Result
from pyfoe.base.arrays import as_image, to_bytes
from pyfoe.base.threads import use_threads
from pyfoe.candidates.modes import color_modes
from pyfoe.evaluation.scores import psnr, ssim
from pyfoe.prior import PAPER_SCHEDULE
from pyfoe.solvers import Step, solve
from pyfoe.solvers.driver import Prior, make_field

SCENES = ("fern", "horns")
PRIORS = ("paper", "default")
WEIGHT = 100 / 255**2  # the paper's lambda, if its colours ran to 255
GIVEN_TIME = "cluster, CLO's time"


class View(NamedTuple):
    name: str
    cube: ColorCube
    truth: np.ndarray

    def middle(self, width: int, height: int) -> "View":
        top, left = (np.subtract(self.truth.shape[:2], (height, width)) // 2).clip(0)
        window = slice(top, top + height), slice(left, left + width)
        return View(self.name, self.cube.crop(*window), self.truth[window])


class Run(NamedTuple):
    result: Result
    seconds: float
    curve: np.ndarray  # rows of processor seconds and energy
    scores: tuple[float, float]


class Study:
    """The views and priors of the experiments, each made once."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        folders = {name: args.data / "llff" / name for name in SCENES}
        self.splits = {n: pyfoe.load_scene(f, downscale=8).split() for n, f in folders.items()}
        self.view, self.prior = cache(self._view), cache(self._prior)

    def _view(self, scene: str, number: int) -> View:
        train, test = self.splits[scene]
        cube = color_modes(train, test.cameras[number // 8])
        return View(f"{scene} {number}", cube, as_image(test.images[number // 8]))

    def _prior(self, name: str) -> FoEPrior:
        settings: dict[str, Any] = {
            "paper": PAPER_SCHEDULE,
            "default": {},
            "PoE start": {**PAPER_SCHEDULE, "max_iter": 0},
            "PoE learned": {"model": "poe"},
        }[name]
        path = (name == "paper" and self.args.paper_prior) or self.args.out / f"{name}.npz"
        if not path.exists():
            FoEPrior(**settings, random_state=0).fit(views(self.args.data, held_out=False)).save(
                path
            )
        return FoEPrior.load(path)

    def tuned(self, scene: str, prior: Prior) -> tuple[Prior, float]:
        """The prior, fitted if it was not, and its automatic weight."""
        synthesizer = NovelViewSynthesizer.from_preset("paper", prior=prior, random_state=0)
        synthesizer.fit(self.splits[scene][0])
        return synthesizer.prior_, synthesizer.prior_weight_


def run(view: View, prior: Prior, weight: float, solver: str, limit: float = 0, **more: Any) -> Run:
    """One run; with a `limit`, for that many processor seconds."""
    curve, start = [], time.process_time()

    def record(step: Step) -> bool:
        curve.append((time.process_time() - start, step.energy))
        return 0 < limit < curve[-1][0]

    with use_threads(1):
        options = {"max_iter": 10**6} if limit else {}
        result = solve(view.cube, prior, weight, solver, callback=record, **options, **more)
    seconds, image = time.process_time() - start, to_bytes(result.image)
    return Run(result, seconds, np.array(curve), (psnr(image, view.truth), ssim(image, view.truth)))


def contest(view: View, prior: Prior, solvers: list[str], seed: int) -> dict[str, Run]:
    runs = {name: run(view, prior, WEIGHT, name, random_state=seed) for name in solvers}
    runs[GIVEN_TIME] = run(view, prior, WEIGHT, "cluster", runs["clo"].seconds, random_state=seed)
    return runs


def best_known(view: View, prior: Prior, results: list[Result]) -> Run:
    """Splice every labelling found, and go on from there: a guide to what is left to gain."""
    field = make_field(view.cube, prior, WEIGHT, min(results, key=lambda r: r.energy).labels.copy())
    energies = field.patch_energies()
    for result in results:
        labels = field.labels.copy()
        field.assign(result.labels)
        field.splice(labels, energies)
    return run(view, prior, WEIGHT, "cluster", labels=field.labels, max_iter=300, random_state=0)


def table(study: Study) -> None:
    """Table 1, figure 2 and energy against time, on the middle of view 8."""
    for scene in SCENES:
        view = study.view(scene, 8).middle(*study.args.crop)
        prior = study.prior(study.args.priors[0])
        solvers = ["none", "icm", "sa", "clo", "cluster"]
        contests = [contest(view, prior, solvers, seed) for seed in range(study.args.runs)]
        runs = {name: [each[name] for each in contests] for name in contests[0]}
        best = best_known(view, prior, [r.result for each in runs.values() for r in each])
        library = run(view, *study.tuned(scene, PatchLibrary()), "icm")
        start, rows = runs["none"][0].result.energy, []
        for name, repeats in runs.items():
            ratios = np.array([each.result.energy for each in repeats]) / start
            means = np.mean([(each.seconds, *each.scores) for each in repeats], axis=0)
            spread = f"{ratios.mean():.4f} ± {ratios.std():.4f}"
            rows.append((name, spread, f"{ratios.min():.4f}", *means))
        rows.append(("all, spliced", "", f"{best.result.energy / start:.4f}", "", *best.scores))
        rows.append(("icm, patch library", "", "", library.seconds, *library.scores))
        print_table([view.name, "energy / start", "least", "s", "PSNR", "SSIM"], rows)
        plot_curves(contests[0], study.args.out / f"{scene}_energy.png")
        pictures = {name: each.result.image for name, each in contests[0].items()}
        pictures |= {"patch library": library.result.image, "photograph": view.truth}
        save_pictures(pictures, study.args.out / f"{scene}_figure_2.png")


def errors(study: Study) -> None:
    """Figure 1: the share of the squared error in the tenth of the pixels with most energy."""
    names, rows = [*study.args.priors, "PoE start", "PoE learned"], []
    for view in held_out(study):
        image = view.cube.image(view.cube.cheapest())
        error = np.square(image - view.truth).sum(-1)
        maps = {name: study.prior(name).energy_map(image) for name in names}
        maps |= {"chance": np.random.default_rng(0).random(error.shape), "omniscient": error}
        marked = {name: values > np.quantile(values, 0.9) for name, values in maps.items()}
        rows.append((view.name, *(f"{error[m].sum() / error.sum():.0%}" for m in marked.values())))
        pictures = {"no prior": image, "error": np.sqrt(error), **marked}
        save_pictures(pictures, study.args.out / f"{view.name.replace(' ', '_')}_figure_1.png")
    print_table(["view", *maps], rows)


def priors(study: Study) -> None:
    """What each prior does to whole pictures, with ICM."""
    for scene in SCENES:
        settings = [("none", None, 0.0)]
        for name in study.args.priors:
            settings.append((f"{name}, the paper's weight", study.prior(name), WEIGHT))
            settings.append((f"{name}, automatic", *study.tuned(scene, study.prior(name))))
        rows = []
        for name, prior, weight in settings:
            scores = [run(v, prior, weight, "icm").scores for v in held_out(study, (scene,))]
            rows.append((name, f"{weight:.2g}", *np.mean(scores, axis=0)))
        print_table([f"{scene}: prior", "weight", "PSNR", "SSIM"], rows)


def cluster(study: Study) -> None:
    """The cluster solver against CLO on whole views. Gains are in per cent of ICM's energy."""
    rows = []
    for view in held_out(study):
        runs = contest(view, study.prior("default"), ["icm", "clo", "cluster"], 0)
        icm, clo, given = runs["icm"], runs["clo"], runs[GIVEN_TIME]
        gains = {n: 100 * (1 - r.result.energy / icm.result.energy) for n, r in runs.items()}
        passed = min(given.curve[given.curve[:, 1] < clo.result.energy, 0], default=np.inf)
        rows.append((
            view.name, f"{gains['clo']:.2f} in {clo.seconds:.1f} s",
            f"{gains['cluster']:.2f} in {runs['cluster'].seconds:.1f} s",
            f"{passed / clo.seconds:.2f}", f"{gains[GIVEN_TIME] / gains['clo']:.2f}",
            " / ".join(f"{each.scores[0]:.2f}" for each in (icm, clo, given)),
        ))  # fmt: skip
    header = "view", "CLO", "cluster", "share of CLO's time to pass it", "gain in its time, x CLO's"
    print_table([*header, "PSNR: ICM / CLO / cluster"], rows)


def held_out(study: Study, scenes: tuple[str, ...] = SCENES) -> Iterator[View]:
    return (study.view(scene, number) for scene in scenes for number in (8, 16))


def plot_curves(runs: dict[str, Run], path: Path) -> None:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    whole, close = figure.subplots(1, 2)
    start = runs["none"].result.energy
    for axes in (whole, close):
        for name in ("sa", "clo", GIVEN_TIME, "icm"):
            axes.semilogx(*(runs[name].curve / (1, start)).T, label=name)
        axes.set(xlabel="processor seconds", ylabel="energy / start")
    low, high = (runs[name].result.energy / start for name in (GIVEN_TIME, "icm"))
    close.set_ylim(low - 0.1 * (high - low), high + 0.3 * (high - low))
    whole.legend()
    figure.savefig(path)


def save_pictures(pictures: dict[str, np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(20, 8.2), layout="constrained")
    for place, (name, picture) in enumerate(pictures.items(), start=1):
        axes = figure.add_subplot(2, 4, place)
        axes.imshow(picture.clip(0, 1), cmap="gray", interpolation="nearest")
        axes.set(title=name, xticks=[], yticks=[])
    figure.savefig(path)


def main() -> None:
    parts = {part.__name__: part for part in (table, errors, priors, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--paper-prior", type=Path)
    parser.add_argument("--priors", nargs="+", choices=PRIORS, default=PRIORS)
    parser.add_argument("--crop", type=int, nargs=2, default=(160, 120), metavar=("W", "H"))
    parser.add_argument("--runs", type=int, default=6)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    print(machine(), end="\n\n")
    study = Study(args)
    for name in args.only:
        parts[name](study)


if __name__ == "__main__":
    main()
