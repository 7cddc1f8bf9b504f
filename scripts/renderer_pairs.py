"""Training pairs for the renderer: training photos, each beside the evidence for its own view.

A photo is rendered from a fold of the scene that lacks it, so it did not help to make any depth map
that is used. Held-out photos (every 8th, or a data set's own test split) are never read.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import pyfoe
from pyfoe.base.arrays import Floats, as_intensities
from pyfoe.candidates import blending
from pyfoe.candidates.costs import layer_costs
from pyfoe.candidates.layers import Layers
from pyfoe.candidates.renderer import EFFORTS, LEVELS
from pyfoe.candidates.sources import Sources
from pyfoe.candidates.warping import Witnesses

N_PHOTOS = 8


class Folds(NamedTuple):
    """Fold f leaves out training photos f, f + stride, f + 2 stride..."""

    folder: str
    downscale: int
    stride: int
    folds: tuple[int, ...]


# colmap/ollie and strecha/fountain-P11 are left out, to test the weights on unseen scenes.
TRAINING = [
    Folds("llff/fern", 8, 6, (0, 1, 3, 4, 5)),
    Folds("llff/fern", 4, 6, (1, 3)),
    Folds("llff/horns", 8, 7, (0, 2, 5)),
    Folds("colmap/room", 2, 6, (1, 4)),
    Folds("colmap/real_flower", 3, 5, (0, 1, 2, 3)),
    Folds("colmap/table_text", 2, 5, (0, 2, 3)),
    Folds("nerf/fox", 3, 5, (1,)),
    Folds("nerf/lego", 2, 7, (0, 3)),
    Folds("middlebury/templeRing", 1, 7, (2,)),
]
VALIDATION = [Folds("llff/fern", 8, 6, (2,)), Folds("llff/horns", 8, 14, (3,))]


class View(NamedTuple):
    name: str
    truth: Floats  # (3, h, w)
    witnesses: Callable[[int], Witnesses]
    rays: Floats


def views(data: Path, plan: list[Folds]) -> Iterator[View]:
    for folder, downscale, stride, folds in plan:
        train, _ = pyfoe.load_scene(data / folder, downscale=downscale).split()
        for fold in folds:
            kept = [index for index in range(len(train)) if index % stride != fold]
            sources = Sources(train[kept], EFFORTS["default"].depth)
            targets = list(range(fold, len(train), stride))
            if plan is TRAINING and fold == folds[0] and len(train) > 20:
                targets.append(kept[5])  # a view at a photo must give that photo back
            for index in targets:
                camera = train.cameras[index]
                yield View(
                    f"{Path(folder).name}-{downscale}-{fold}-{index}",
                    as_intensities(train.images[index], "photo").transpose(2, 0, 1),
                    lambda count, s=sources, c=camera: Witnesses(s, c, count),
                    np.nan_to_num(camera.rays()[..., :2].transpose(2, 0, 1)).copy(),
                )


def for_costs(view: View, rng: np.random.Generator) -> list[Floats]:
    """Planes: the truth, the fixed rule's picture, then its scores, the colours and measures."""
    witnesses = view.witnesses(int(rng.choice([6, 8, 10, 12])))
    layers, _ = Layers(witnesses, LEVELS).along(view.rays)
    colors, measures = witnesses.measure(view.rays, layers)
    costs, probabilities = layer_costs(measures, None)
    return [view.truth, (colors * probabilities[:, None]).sum(axis=0), -costs, colors, measures]


def for_blend(view: View, rng: np.random.Generator) -> list[Floats]:
    """Planes: the truth, then the `Evidence`."""
    witnesses = view.witnesses(N_PHOTOS)
    layers, _ = Layers(witnesses, LEVELS).along(view.rays)
    colors, measures = witnesses.measure(view.rays, layers)
    _, probabilities = layer_costs(measures, "costs")
    *shared, photos, features = blending.gather(witnesses, view.rays, layers, colors, probabilities)
    spare = [(0, N_PHOTOS - len(photos)), (0, 0), (0, 0), (0, 0)]
    return [view.truth, *shared, np.pad(photos, spare), np.pad(features, spare)]


def stored(
    data: Path, plan: list[Folds], make: Callable[..., list[Floats]], folder: Path
) -> list[np.ndarray]:
    """Each view's planes as one (h, w, channels) float16 array, kept in a file for the next run."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, arrays = np.random.default_rng(0), []
    for view in views(data, plan):
        path = folder / f"{view.name}.npy"
        if not path.exists():
            planes = [part.reshape(-1, *view.rays.shape[1:]) for part in make(view, rng)]
            np.save(path, np.concatenate(planes, dtype=np.float16).transpose(1, 2, 0).copy())
        arrays.append(np.load(path))
    return arrays
