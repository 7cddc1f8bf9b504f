"""Candidates with soft visibility: a few layers for each pixel, with learned costs and colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from pyfoe.base.arrays import Floats, cuts
from pyfoe.candidates import blending
from pyfoe.candidates.costs import certainty, layer_costs
from pyfoe.candidates.layers import Layers
from pyfoe.candidates.planes import fill, widened
from pyfoe.candidates.sources import DepthSettings, Sources
from pyfoe.candidates.warping import Witnesses
from pyfoe.cube import GuidedCube
from pyfoe.scene import Camera

LEVELS = (0.04, 0.27, 0.5, 0.73, 0.96)  # the quantiles that the shipped costs were trained on
TILE = 512  # a tile takes about 1.3 kB a pixel
HALO = 24  # pixels beyond a tile that its networks look at


@dataclass(frozen=True)
class Effort:
    """How much work goes into depth maps and views."""

    depth: DepthSettings
    n_views: int
    levels: tuple[float, ...] = LEVELS
    cost_network: str | None = "costs"
    learned_blend: bool = True


EFFORTS = {
    "preview": Effort(DepthSettings(50_000, 4, False), 5, (0.15, 0.5, 0.85), None, False),
    "fast": Effort(DepthSettings(200_000, 6, False), 6, LEVELS, "quick_costs", False),
    "default": Effort(DepthSettings(450_000, 6, True), 10),
    "best": Effort(DepthSettings(800_000, 10, True), 16),
}


class Planes(NamedTuple):
    """A part of the cube, with the pixels' axes last."""

    colors: Floats  # (layers, 3, h, w)
    costs: Floats  # (layers, h, w)
    inverse_depths: Floats  # (layers, h, w)
    confidence: Floats
    shown: Floats  # 0 where no photo has the pixel in its frame
    solid: Floats  # 0 far from any surface
    guides: Floats  # (n, h, w); none without a learned blend


def layered_cube(sources: Sources, camera: Camera, effort: Effort, n_views: int) -> GuidedCube:
    """The candidates of a new view. Their mean under ``exp(-cost)`` is the blend of the photos."""
    witnesses = Witnesses(sources, camera, n_views)
    transparent = sources.scene.alpha(witnesses.indices[0]) is not None
    planes = _tiled(witnesses, camera, effort)
    del witnesses  # for large photos, they hold more textures than the cache does
    background = np.array(sources.scene.background, np.float32)
    if transparent:
        _cover(planes, planes.solid, background[:, None, None])
        planes.inverse_depths[:, planes.solid == 0] = 0
        planes.confidence[:] += (1 - planes.solid) * (1 - planes.confidence)
        firm = planes.solid
    else:
        firm = planes.shown
        if firm.min() < 1:
            picture = planes.colors[len(effort.levels) // 2]
            _cover(planes, firm, [fill(picture[c], firm, background[c]) for c in range(3)])
    with np.errstate(divide="ignore"):
        depths = np.reciprocal(planes.inverse_depths, out=planes.inverse_depths)
    return GuidedCube.from_planes(
        planes.colors, planes.costs, depths, planes.confidence, planes.guides, firm
    )


def _cover(planes: Planes, keep: Floats, picture: Sequence[Floats] | Floats) -> None:
    """Fade every layer into a picture where `keep` is below 1."""
    share = 1 - keep
    for colors in planes.colors:
        for plane, target in zip(colors, picture, strict=True):
            plane += share * (target - plane)


def _tiled(witnesses: Witnesses, camera: Camera, effort: Effort) -> Planes:
    layers = Layers(witnesses, effort.levels)
    rays = np.moveaxis(camera.rays()[..., :2], -1, 0)
    height, width = camera.height, camera.width
    if height * width <= TILE * TILE:
        return _tile(witnesses, layers, rays, effort)
    whole = None
    for (top, bottom), (left, right) in product(cuts(height, TILE), cuts(width, TILE)):
        above, before = min(top, HALO), min(left, HALO)
        window = rays[:, top - above : bottom + HALO, left - before : right + HALO]
        tile = _tile(witnesses, layers, window, effort)
        if whole is None:
            whole = Planes(*(np.empty((*a.shape[:-2], height, width), a.dtype) for a in tile))
            if height * width > 16 * TILE * TILE:  # the guides were trained at half precision
                whole = whole._replace(guides=np.empty(whole.guides.shape, np.float16))
        for target, part in zip(whole, tile, strict=True):
            target[..., top:bottom, left:right] = part[
                ..., above : above + bottom - top, before : before + right - left
            ]
    assert whole is not None
    return whole


def _tile(witnesses: Witnesses, layers: Layers, rays: Floats, effort: Effort) -> Planes:
    width = rays.shape[2]
    rays = widened(rays)
    has_ray = np.isfinite(rays[0])
    if not has_ray.all():
        rays = np.where(has_ray, rays, np.float32(0))
    inverse_depths, solid = layers.along(rays)
    colors, measures = witnesses.measure(rays, inverse_depths)
    costs, probabilities = layer_costs(measures, effort.cost_network)
    shown, confidence = certainty(measures, probabilities)
    del measures
    guides = np.empty((0, *has_ray.shape), np.float32)
    if effort.learned_blend:
        evidence = blending.gather(witnesses, rays, inverse_depths, colors, probabilities)
        guides = blending.blend(evidence, colors)
    shown, confidence, solid = (plane * has_ray for plane in (shown, confidence, solid))
    parts = colors, costs, inverse_depths, confidence, shown, solid, guides
    return Planes(*(part[..., :width] for part in parts))
