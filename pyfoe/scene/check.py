"""Whether photographs agree with their poses, and if not, why.

Few matches prove nothing: good captures can be smooth, noisy or far apart. A scene is refused on
evidence only: a usual mistake, once corrected, makes the photographs match far better; or they
match each other well without their poses, in places that the poses rule out.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from pyfoe.base.arrays import Doubles, Floats
from pyfoe.base.errors import InputError
from pyfoe.base.threads import thread_map
from pyfoe.scene.camera import Camera
from pyfoe.scene.layout import Layout
from pyfoe.scene.matching import match
from pyfoe.scene.mistakes import Mistake, usual_mistakes
from pyfoe.scene.scene import Scene
from pyfoe.scene.thumbnail import Thumbnail
from pyfoe.scene.tracking import epipolar_errors, track

_SIDE = 240
_N_PATCHES = 120
_N_PROBES = 5  # views on which each explanation is tried
_BUDGET = 16_000_000  # pixels, or bytes of files, that a quick check decodes
_PLAINLY_RIGHT = 0.65  # a share of confirmed patches that wrong poses seldom reach
_TURNS: dict[str, Callable[[Floats], Floats]] = {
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
    return _Inquiry(scene, thorough).report()


class _Tally(NamedTuple):
    hits: int
    total: int

    @property
    def share(self) -> float:
        return self.hits / max(1, self.total)

    def beats(self, other: "_Tally", factor: float) -> bool:
        """Whether this has more hits than chance or a near miss could give it."""
        return self.hits >= max(factor * other.hits, other.hits + max(20, 0.15 * self.total))


def _pooled(tallies: Sequence[_Tally]) -> _Tally:
    return _Tally(sum(tally.hits for tally in tallies), sum(tally.total for tally in tallies))


def _spread(views: Sequence[int], count: int) -> list[int]:
    count = min(count, len(views))
    return [views[(2 * i + 1) * len(views) // (2 * count)] for i in range(count)]


def _sample(scene: Scene) -> list[int]:
    """All views if they are quick to decode; otherwise a few groups of neighbours."""
    photo = scene.images.photos[0]
    cost = max(100_000, photo.size[0] * photo.size[1], *(f.stat().st_size for f in photo.files))
    affordable = max(12, _BUDGET // cost)
    if len(scene) <= affordable:
        return list(range(len(scene)))
    layout = Layout(scene.cameras)
    seeds = _spread(range(len(scene)), affordable // 4)
    return sorted({view for seed in seeds for view in (seed, *layout.partners(seed))})


class _Inquiry:
    def __init__(self, scene: Scene, thorough: bool) -> None:
        self.scene = scene
        self.views = list(range(len(scene))) if thorough else _sample(scene)
        made = thread_map(
            lambda view: Thumbnail.of(scene.images.photos[view], scene.cameras[view], _SIDE),
            self.views,
        )
        self.thumbnails = dict(zip(self.views, made, strict=True))
        self.layout = Layout([scene.cameras[view] for view in self.views])
        self._tracks: dict[int, dict[int, tuple[Doubles, Doubles]]] = {}

    def report(self) -> PoseReport:
        tallies = dict(zip(self.views, thread_map(self.agreement, self.views), strict=True))
        tallies = {view: tally for view, tally in tallies.items() if tally.total}
        shares = {view: tally.share for view, tally in tallies.items()}
        if not shares:
            return PoseReport(shares)
        typical, good = np.quantile(list(shares.values()), (0.5, 0.75))
        probes = _spread(list(shares), _N_PROBES)
        suspects = [view for view, share in shares.items() if share < max(0.1, good / 2)]
        suspects = _spread(sorted(suspects, key=shares.__getitem__)[: 3 * _N_PROBES], 2 * _N_PROBES)
        possible = [m for m in self.mistakes if m.is_subtle or typical < _PLAINLY_RIGHT]
        problem = self.common_mistake(possible, probes, tallies) if typical < 0.85 else None
        if not problem and suspects and (good > 0.25 or self.is_trackable(probes)):
            problem = self.single_mistakes(suspects, tallies)
        if problem or typical >= 0.55:
            doubtful = [] if problem else [view for view in suspects if shares[view] < 0.1]
            return PoseReport(shares, problem, tuple(filter(self.is_contradicted, doubtful)))
        if 2 * sum(thread_map(self.is_contradicted, probes)) > len(probes):
            problem = self.likeliest_by_tracks(probes)
        return PoseReport(shares, problem)

    def partners(self, view: int, layout: Layout) -> list[int]:
        return [self.views[place] for place in layout.partners(self.views.index(view))]

    def agreement(self, view: int, own: Thumbnail | None = None) -> _Tally:
        """How many patches of a view's photo, or of another in its place, are confirmed."""
        others = {other: self.thumbnails[other] for other in self.partners(view, self.layout)}
        return _confirmed(own or self.thumbnails[view], others)

    def posed(self, view: int, camera: Camera) -> Thumbnail:
        thumbnail = self.thumbnails[view]
        small = camera.resized(thumbnail.camera.width, thumbnail.camera.height)
        return thumbnail.seen_by(Camera(small.width, small.height, small.K, small.cam_from_world))

    @cached_property
    def mistakes(self) -> list[Mistake]:
        return usual_mistakes(self.scene.cameras, self.scene.names)

    def common_mistake(
        self, possible: list[Mistake], probes: list[int], tallies: dict[int, _Tally]
    ) -> str | None:
        """A mistake in every view whose correction makes the photos agree."""

        def corrected(mistake: Mistake, views: list[int]) -> _Tally:
            cameras = {view: mistake.correct(view) for view in self.views}
            layout, found = Layout(list(cameras.values())), []
            for view in views:
                others = {i: self.posed(i, cameras[i]) for i in self.partners(view, layout)}
                found.append(_confirmed(self.posed(view, cameras[view]), others))
            return _pooled(found)

        glances = thread_map(lambda m: corrected(m, _spread(probes, 2)).hits, possible)
        promising = [
            m for m, hits in zip(possible, glances, strict=True) if hits >= 0.8 * max(glances)
        ]
        if max(glances) <= _pooled([tallies[view] for view in _spread(probes, 2)]).hits:
            return None
        results = thread_map(lambda mistake: corrected(mistake, probes), promising)
        most = max(result.hits for result in results)
        # Several corrections can fit a symmetric rig. Name the likeliest of them.
        best = next(i for i, result in enumerate(results) if result.hits >= 0.95 * most)
        given = _pooled([tallies[view] for view in probes])
        if not (results[best].beats(given, 1.2) and self.is_trackable(probes)):
            return None
        before, after = (self.violated_share(probes, m) for m in (None, promising[best]))
        return promising[best].cause if after < before + 0.05 else None

    def single_mistakes(self, suspects: list[int], tallies: dict[int, _Tally]) -> str | None:
        """Photos that agree with their neighbours once turned, or once put in another's place."""
        names = self.scene.names

        def explain(view: int) -> str | None:
            own, trials = self.thumbnails[view], {}
            for how, undo in _TURNS.items():
                if undo(own.gray).shape == own.gray.shape:
                    turned = Thumbnail(undo(own.gray), undo(own.usable), own.camera)
                    cause = f"{names[view]} is {how}; restore the photo as it was when posed"
                    trials[cause] = self.agreement(view, turned)
            for other in suspects:
                if other != view and self.thumbnails[other].gray.shape == own.gray.shape:
                    cause = (
                        f"photos and poses are paired in the wrong order: {names[view]} fits the "
                        f"pose of {names[other]}; check the names"
                    )
                    trials[cause] = self.moved(view, other)
            cause = max(trials, key=lambda cause: trials[cause].hits)
            return (
                cause
                if trials[cause].share > 0.3 and trials[cause].beats(tallies[view], 2)
                else None
            )

        found = {
            view: cause
            for view, cause in zip(suspects, thread_map(explain, suspects), strict=True)
            if cause
        }
        if not found:
            return None
        first, *rest = sorted(found)
        also = f" (look at {', '.join(names[view] for view in rest)} too)" if rest else ""
        return found[first] + also

    def moved(self, view: int, place: int) -> _Tally:
        """The agreement of a view's photo in the pose of another."""
        others = {i: self.thumbnails[i] for i in self.partners(place, self.layout) if i != view}
        return _confirmed(self.thumbnails[view].seen_by(self.thumbnails[place].camera), others)

    @cached_property
    def likeness(self) -> Floats:
        """The correlation between every two photos, reduced to a few pixels."""
        box = Image.Resampling.BOX
        tiny = np.array(
            [Image.fromarray(t.gray).resize((16, 16), box) for t in self.thumbnails.values()]
        )
        tiny = tiny.reshape(len(tiny), -1) - tiny.mean(axis=(1, 2))[:, None]
        tiny /= np.linalg.norm(tiny, axis=1, keepdims=True) + 1e-9
        return tiny @ tiny.T

    def tracks(self, view: int) -> dict[int, tuple[Doubles, Doubles]]:
        """A view's matches, found without poses, in its partners and its look-alikes."""
        if view not in self._tracks:
            place = self.views.index(view)
            nearby = self.layout.partners(place)[:2]
            alike = [i for i in np.argsort(-self.likeness[place])[:3].tolist() if i != place]
            # Two sides of a symmetric object look alike too. A far view is evidence only if the
            # near ones were close enough to have matched.
            cosines = self.layout.axes @ self.layout.axes[place]
            if cosines[nearby].min(initial=1) < np.cos(np.radians(22)):
                alike = [i for i in alike if cosines[i] > np.cos(np.radians(35))]
            self._tracks[view] = {
                self.views[i]: track(
                    self.thumbnails[view], self.thumbnails[self.views[i]], _N_PATCHES
                )
                for i in {*nearby, *alike}
            }
        return self._tracks[view]

    def violations(self, view: int, mistake: Mistake | None = None) -> _Tally:
        """How many of a view's tracks lie off their epipolar lines."""

        def camera(index: int) -> Camera:
            thumbnail = (
                self.posed(index, mistake.correct(index)) if mistake else self.thumbnails[index]
            )
            return thumbnail.camera

        tallies = []
        for other, (pixels, found) in self.tracks(view).items():
            errors = epipolar_errors(pixels, found, camera(view), camera(other))
            tolerance = 1 + 0.008 * max(self.thumbnails[other].gray.shape)
            tallies.append(_Tally(int((errors > tolerance).sum()), len(errors)))
        return _pooled(tallies)

    def violated_share(self, views: list[int], mistake: Mistake | None) -> float:
        return _pooled([self.violations(view, mistake) for view in views]).share

    def is_trackable(self, views: list[int]) -> bool:
        """Stripes and tiles can match in wrong poses by luck. They yield no tracks."""
        return _pooled(thread_map(self.violations, views)).total >= 15

    def is_contradicted(self, view: int) -> bool:
        tally = self.violations(view)
        return tally.hits >= 12 and tally.share > 0.2

    def likeliest_by_tracks(self, probes: list[int]) -> str:
        shares = [self.violated_share(probes, mistake) for mistake in self.mistakes]
        if min(shares) < 0.05:
            return next(
                m.cause
                for m, s in zip(self.mistakes, shares, strict=True)
                if s < min(shares) + 0.01
            )
        return (
            "photos and poses are paired in the wrong order, or the poses or focal lengths belong "
            "to other photos; check the names, or find the poses again with `pyfoe poses`"
        )


def _confirmed(own: Thumbnail, others: dict[int, Thumbnail]) -> _Tally:
    total = min(_N_PATCHES, len(own.corners)) if others else 0
    return _Tally(len(match(own, others, _N_PATCHES).pixels), total)
