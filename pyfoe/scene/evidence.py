"""Measurements of how well some views of a scene agree with their poses, or with other poses."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from pyfoe.base.arrays import Floats
from pyfoe.base.threads import thread_map
from pyfoe.scene.camera import Camera
from pyfoe.scene.layout import Layout
from pyfoe.scene.matching import match
from pyfoe.scene.mistakes import Mistake
from pyfoe.scene.scene import Scene
from pyfoe.scene.thumbnail import Thumbnail
from pyfoe.scene.tracking import Tracks, epipolar_errors, track

N_PATCHES = 120
_SIDE = 240


class Tally(NamedTuple):
    hits: int
    total: int

    @property
    def share(self) -> float:
        return self.hits / max(1, self.total)

    @classmethod
    def pooled(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(*map(sum, zip((0, 0), *tallies, strict=True)))


class Evidence:
    """Patches that two other photos confirm through the poses, and tracks made without them."""

    def __init__(self, scene: Scene, views: list[int]) -> None:
        self.views = views
        photos, cameras = scene.images.photos, scene.cameras
        made = thread_map(lambda i: Thumbnail.of(photos[i].preview(), cameras[i], _SIDE), views)
        self.thumbnails = dict(zip(views, made, strict=True))
        self._layout = Layout([scene.cameras[view] for view in views])
        self._tracks: dict[int, dict[int, Tracks]] = {}

    def confirmed(self, view: int, photo: Thumbnail | None = None, without: int = -1) -> Tally:
        """How many patches are confirmed in a view's photo, or in another put in its place."""
        partners = [other for other in self._partners(view, self._layout) if other != without]
        own = photo.seen_by(self.thumbnails[view].camera) if photo else self.thumbnails[view]
        return _confirmed(own, {other: self.thumbnails[other] for other in partners})

    def confirmed_without(self, mistake: Mistake, views: Sequence[int]) -> Tally:
        """How many patches of these views are confirmed once a mistake is corrected."""
        layout = Layout([mistake.correct(view) for view in self.views])
        return Tally.pooled(
            _confirmed(
                self._corrected(view, mistake),
                {other: self._corrected(other, mistake) for other in self._partners(view, layout)},
            )
            for view in views
        )

    def violations(self, view: int, mistake: Mistake | None = None) -> list[Tally]:
        """For each photo that a view is tracked into, how many tracks the poses rule out."""
        own, tallies = self._corrected(view, mistake), []
        for other, (pixels, found) in self._tracks_of(view).items():
            errors = epipolar_errors(
                pixels, found, own.camera, self._corrected(other, mistake).camera
            )
            tolerance = 1 + 0.008 * max(own.gray.shape)
            tallies.append(Tally(int((errors > tolerance).sum()), len(errors)))
        return tallies

    def all_violations(self, views: Sequence[int], mistake: Mistake | None = None) -> Tally:
        found = thread_map(lambda view: Tally.pooled(self.violations(view, mistake)), views)
        return Tally.pooled(found)

    def _partners(self, view: int, layout: Layout) -> list[int]:
        return [self.views[place] for place in layout.partners(self.views.index(view))]

    def _corrected(self, view: int, mistake: Mistake | None) -> Thumbnail:
        thumbnail = self.thumbnails[view]
        if mistake is None:
            return thumbnail
        small = mistake.correct(view).resized(thumbnail.camera.width, thumbnail.camera.height)
        return thumbnail.seen_by(Camera(small.width, small.height, small.K, small.cam_from_world))

    @cached_property
    def _gists(self) -> Floats:
        """Each photo as a few pixels, normalised so that their products are correlations."""
        images = (Image.fromarray(thumbnail.gray) for thumbnail in self.thumbnails.values())
        gists = np.array(
            [np.array(image.resize((16, 16), Image.Resampling.BOX)).ravel() for image in images]
        )
        gists -= gists.mean(axis=1, keepdims=True)
        return gists / (np.linalg.norm(gists, axis=1, keepdims=True) + 1e-9)

    def _tracks_of(self, view: int) -> dict[int, Tracks]:
        """Into the view's partners, and into the photos that look most like it."""
        if view not in self._tracks:
            place = self.views.index(view)
            nearby = self._layout.partners(place)[:2]
            alike = set(np.argsort(-self._gists @ self._gists[place])[:3].tolist()) - {place}
            # Two sides of a symmetric object look alike too. A far view is evidence only if the
            # near ones were close enough to have matched.
            chosen = {*nearby, *alike}
            cosines = self._layout.axes @ self._layout.axes[place]
            if cosines[nearby].min(initial=1) < np.cos(np.radians(22)):
                chosen = {other for other in chosen if cosines[other] > np.cos(np.radians(35))}
            others = [self.views[other] for other in chosen]
            found = track(self.thumbnails[view], [self.thumbnails[i] for i in others], N_PATCHES)
            self._tracks[view] = dict(zip(others, found, strict=True))
        return self._tracks[view]


def _confirmed(own: Thumbnail, others: dict[int, Thumbnail]) -> Tally:
    total = min(N_PATCHES, len(own.corners)) if others else 0
    return Tally(len(match(own, others, N_PATCHES).pixels), total)
