"""Scoring a synthesizer on photographs that it has not seen."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Bytes, as_image, to_bytes
from pyfoe.base.errors import InputError
from pyfoe.base.progress import track
from pyfoe.evaluation.scores import psnr, ssim
from pyfoe.io import resample
from pyfoe.io.false_color import heat_map
from pyfoe.scene import Camera, Scene
from pyfoe.synthesizer import NovelViewSynthesizer

FULL_ERROR = 0.25  # the error that is brightest in an error map


class Score(NamedTuple):
    """Of one view, or the means over views."""

    psnr: float
    ssim: float
    nearest_photo_psnr: float  # of showing the nearest photo instead of rendering
    nearest_photo_ssim: float
    seconds: float  # to render, once the depth maps are made


@dataclass(frozen=True)
class Evaluation:
    """The score of each held-out view, in the order of `names`."""

    names: list[str]
    scores: list[Score]

    @property
    def mean(self) -> Score:
        return Score(*map(fmean, zip(*self.scores, strict=True)))


def evaluate(
    synthesizer: NovelViewSynthesizer,
    held_out: Scene,
    on_render: Callable[[int, Bytes], None] | None = None,
) -> Evaluation:
    """Render each held-out view and score the whole frame, rounded to 8 bits.

    ``on_render(index, image)`` receives each render. Photographs that the synthesizer was fitted
    on are refused, since their scores would mean nothing.
    """
    synthesizer._require_fit()
    sources = synthesizer.scene_
    seen = {sources.digest(index) for index in range(len(sources))}
    for index, name in enumerate(held_out.names):
        if held_out.digest(index) in seen:
            raise InputError(
                f"the synthesizer was fitted on {name}, so it is not held out; "
                "fit on the first scene of scene.split(), and evaluate on the second"
            )
    synthesizer.prepare(held_out.cameras)
    scores = []
    for index, camera in enumerate(track(held_out.cameras, "views")):
        start = time.perf_counter()
        image = to_bytes(synthesizer.optimize(camera).image)
        seconds = time.perf_counter() - start
        truth = held_out.images[index]
        photo = sources.images[nearest_photo(sources, camera)]
        photo = resample(photo, (camera.width, camera.height))
        measures = [score(shown, truth) for shown in (image, photo) for score in (psnr, ssim)]
        scores.append(Score._make([*measures, seconds]))
        if on_render is not None:
            on_render(index, image)
    return Evaluation(held_out.names, scores)


def nearest_photo(scene: Scene, camera: Camera) -> int:
    """The index of the photo taken nearest to the camera, of those that face much the same way."""
    distances = np.array([np.linalg.norm(c.center - camera.center) for c in scene.cameras])
    cosines = np.array([c.rotation[2] @ camera.rotation[2] for c in scene.cameras])
    return int(np.lexsort((-cosines, distances, cosines < np.cos(np.radians(45))))[0])


def error_map(image: ArrayLike, truth: ArrayLike) -> Bytes:
    """A heat map of the mean absolute error of each pixel, on one scale for every picture."""
    return heat_map(np.abs(as_image(image) - as_image(truth, "truth")).mean(axis=2) / FULL_ERROR)
