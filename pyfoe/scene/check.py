"""Whether photographs agree with their poses, and if not, why.

Few matches prove nothing: good captures can be smooth, noisy or far apart. A scene is refused on
evidence only: a usual mistake, once corrected, makes the photographs match far better; or they
match each other well without their poses, in places that the poses rule out.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyfoe.base.errors import InputError
from pyfoe.base.threads import thread_map
from pyfoe.scene.evidence import Evidence, Tally
from pyfoe.scene.layout import Layout
from pyfoe.scene.mistakes import WRONG_ORDER, Mistake, usual_mistakes
from pyfoe.scene.scene import Scene
from pyfoe.scene.thumbnail import Thumbnail

_BUDGET = 16_000_000  # pixels, or bytes of files, that a quick check decodes
_N_PROBES = 5  # views on which each explanation is tried
# Shares of confirmed patches. Real captures reach 0.65 to 0.9, and most mistakes stay under 0.3.
_BEYOND_DOUBT = 0.85
_NO_GROSS_MISTAKE = 0.65
_NOT_SHUFFLED = 0.55
_CONVINCING = 0.35  # what a correction must reach
_UNCONFIRMED = 0.1
_TURNS: dict[str, Callable[[Any], Any]] = {
    "rotated by 180 degrees": lambda pixels: np.rot90(pixels, 2),
    "rotated by 90 degrees clockwise": np.rot90,
    "rotated by 90 degrees anticlockwise": lambda pixels: np.rot90(pixels, -1),
    "mirrored": np.fliplr,
    "flipped upside down": np.flipud,
}


@dataclass(frozen=True)
class PoseReport:
    """What `assess_poses` found."""

    shares: dict[int, float]  # of each checked view's patches, confirmed by two other photos
    problem: str | None = None  # the likely cause of a disagreement, and the way out
    doubtful: tuple[int, ...] = ()  # the odd view that contradicts the rest, for no known reason

    def enforce(self, scene: Scene) -> None:
        """Raise the problem, and warn of doubtful views."""
        if self.problem:
            where = f" in {scene.source.files[0]}" if scene.source.files else ""
            raise InputError(
                f"the photos do not agree with the poses{where}. Likely cause: {self.problem}"
            )
        if self.doubtful:
            names = ", ".join(scene.names[view] for view in self.doubtful)
            warnings.warn(
                f"the pose of {names} disagrees with the other photos; leave it out if nearby "
                "views are smeared",
                stacklevel=3,
            )


def check_poses(scene: Scene, *, thorough: bool = False) -> PoseReport:
    """Raise an InputError that names the likely cause if the photos disagree with the poses.

    A large capture is sampled, unless `thorough` is set.
    """
    report = assess_poses(scene, thorough=thorough)
    report.enforce(scene)
    return report


def assess_poses(scene: Scene, *, thorough: bool = False) -> PoseReport:
    """As `check_poses`, but only reporting."""
    views = _sample(scene)
    report = _Inquiry(scene, views).report()
    if thorough and not report.problem and len(views) < len(scene):
        return _Inquiry(scene, list(range(len(scene)))).report()
    return report


def _spread(views: Sequence[int], count: int) -> list[int]:
    count = min(count, len(views))
    return [views[(2 * i + 1) * len(views) // (2 * count)] for i in range(count)]


def _sample(scene: Scene) -> list[int]:
    """All views if they are quick to decode; otherwise a few groups of neighbours."""
    photo = scene.images.photos[0]
    cost = max(200_000, photo.size[0] * photo.size[1], *(f.stat().st_size for f in photo.files))
    affordable = max(12, _BUDGET // cost)
    if len(scene) <= affordable:
        return list(range(len(scene)))
    # Consecutive frames of a video are so alike that they would agree with any poses.
    views = _spread(range(len(scene)), 150)
    layout = Layout([scene.cameras[view] for view in views])
    seeds = _spread(range(len(views)), affordable // 4)
    return sorted({views[place] for seed in seeds for place in (seed, *layout.partners(seed))})


def _is_gain(corrected: Tally, given: Tally, factor: float) -> bool:
    """Whether a correction confirms more patches than luck could."""
    needed = max(factor * given.hits, given.hits + max(20, 0.15 * corrected.total))
    return corrected.hits >= needed and corrected.share >= _CONVINCING


class _Inquiry:
    """Tries the explanations in turn, the most specific first."""

    def __init__(self, scene: Scene, views: list[int]) -> None:
        self.names, self.evidence = scene.names, Evidence(scene, views)
        self.mistakes = usual_mistakes(scene.cameras, scene.names)
        tallies = zip(views, thread_map(self.evidence.confirmed, views), strict=True)
        self.given = {view: tally for view, tally in tallies if tally.total}
        self.shares = {view: tally.share for view, tally in self.given.items()}
        self.probes = _spread(list(self.given), _N_PROBES)

    def report(self) -> PoseReport:
        if not self.shares:
            return PoseReport({})
        typical, good = np.quantile(list(self.shares.values()), (0.5, 0.75)).tolist()
        weak = [view for view, share in self.shares.items() if share < max(_UNCONFIRMED, good / 2)]
        suspects = sorted(sorted(weak, key=self.shares.__getitem__)[: 2 * _N_PROBES])
        problem = self.common_mistake(typical) or self.single_mistakes(suspects, good)
        if not problem and typical < _NOT_SHUFFLED:
            return PoseReport(self.shares, self.contradiction(typical))
        doubtful = [view for view in suspects if self.shares[view] < _UNCONFIRMED and not problem]
        return PoseReport(self.shares, problem, tuple(filter(self.is_contradicted, doubtful)))

    def is_trackable(self) -> bool:
        """Stripes and tiles can match in wrong poses by luck. They yield next to no tracks."""
        return self.evidence.all_violations(self.probes).total >= max(20, 6 * len(self.probes))

    def is_contradicted(self, view: int) -> bool:
        pairs = self.evidence.violations(view)
        return any(
            pair.hits >= max(16, 0.15 * self.given[view].total) and pair.share > 0.6
            for pair in pairs
        )

    def common_mistake(self, typical: float) -> str | None:
        """A mistake in every view whose correction makes the photos agree."""
        if typical >= _BEYOND_DOUBT:
            return None
        possible = [m for m in self.mistakes if m.is_subtle or typical < _NO_GROSS_MISTAKE]
        promising = self.best_of(possible, _spread(self.probes, 2), 0.8)
        # Several corrections can fit a symmetric rig. They stay in order of likelihood.
        for mistake in self.best_of(promising, self.probes, 0.95):
            corrected = self.evidence.confirmed_without(mistake, self.probes)
            if _is_gain(corrected, self.given_in(self.probes), 1.2) and self.is_trackable():
                before, after = (
                    self.evidence.all_violations(self.probes, m).share for m in (None, mistake)
                )
                if after < (before + 0.05 if mistake.is_subtle else before / 2):
                    return mistake.cause
        return None

    def given_in(self, views: list[int]) -> Tally:
        return Tally.pooled(self.given[view] for view in views)

    def best_of(self, mistakes: list[Mistake], views: list[int], margin: float) -> list[Mistake]:
        """The corrections that do better than the given poses, and nearly as well as any other."""
        hits = thread_map(lambda m: self.evidence.confirmed_without(m, views).hits, mistakes)
        least = max(self.given_in(views).hits + 1, margin * max(hits, default=0))
        return [mistake for mistake, count in zip(mistakes, hits, strict=True) if count >= least]

    def single_mistakes(self, suspects: list[int], good: float) -> str | None:
        """Photos that agree with their neighbours once turned, or once put in another's place."""

        def explain(view: int) -> str | None:
            cause, tally = max(self.trials(view, suspects), key=lambda trial: trial[1].hits)
            return cause if _is_gain(tally, self.given[view], 2) else None

        # One wrong photo among a handful spoils the agreement of them all.
        if good < _CONVINCING and len(self.given) > 5:
            return None
        causes = zip(suspects, thread_map(explain, suspects), strict=True)
        found = [(self.names[view], cause) for view, cause in causes if cause]
        if not found or not self.is_trackable():
            return None
        others = ", ".join(name for name, _ in found[1:])
        return found[0][1] + (f" (look at {others} too)" if others else "")

    def trials(self, view: int, suspects: list[int]) -> Iterator[tuple[str, Tally]]:
        own, name = self.evidence.thumbnails[view], self.names[view]
        for how, undo in _TURNS.items():
            if undo(own.gray).shape == own.gray.shape:
                turned = Thumbnail(undo(own.gray), undo(own.usable), own.camera)
                cause = f"{name} is {how}; restore the photo as it was when posed"
                yield cause, self.evidence.confirmed(view, turned)
        for other in suspects:
            if other != view and self.evidence.thumbnails[other].gray.shape == own.gray.shape:
                cause = (
                    f"{WRONG_ORDER}: {name} fits the pose of {self.names[other]}; check the names"
                )
                yield cause, self.evidence.confirmed(other, own, without=view)

    def contradiction(self, typical: float) -> str | None:
        """Most views are contradicted, or several are in part while next to nothing agrees."""
        most = 2 * sum(thread_map(self.is_contradicted, self.probes)) > len(self.probes)
        each = [Tally.pooled(self.evidence.violations(view)) for view in self.probes]
        total, several = Tally.pooled(each), sum(tally.hits >= 8 for tally in each) >= 3
        if not (most or (several and typical < 0.15 and total.hits >= 50 and total.share > 0.3)):
            return None
        left = [self.evidence.all_violations(self.probes, m).share for m in self.mistakes]
        for mistake, share in zip(self.mistakes, left, strict=True):
            if share < min(0.05, min(left) + 0.01):
                return mistake.cause
        return (
            f"{WRONG_ORDER}, or the poses or focal lengths belong to other photos; "
            "check the names, or find the poses again with `pyfoe poses`"
        )
