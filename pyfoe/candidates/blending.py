"""The colour of each pixel of a new view: learned weights for its photos, and the experts' guides.

The kernel gives ten measures of a photo: the log of (0) its share of the blend and (1) its
nearness; whether it (2) has the point in frame, (3) sees it, (4) has its own surface there; (5) its
weight in extrapolating to the new view; (6) its resolution; (7) how much lighter it is than the
blend; (8) its log error beside (9) that of all the photos. `_add_context` adds four more.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from pyfoe import kernels
from pyfoe.base.arrays import Floats
from pyfoe.base.threads import for_rows, thread_map
from pyfoe.candidates.costs import AGREEMENT
from pyfoe.candidates.planes import median, smooth
from pyfoe.candidates.warping import Warps, Witnesses
from pyfoe.kernels.network import shipped

LIGHTER, DEPARTURE, N_PHOTO_FEATURES = 7, 8, 14
# The kernel's overview: the plain blend; its extrapolation to the new view; five measures of
# agreement and visibility; the backdrop that it holds; the sums that regress colour on backdrop.
EXTRAPOLATION, FACTS, HELD = slice(3, 6), slice(6, 11), slice(11, 14)
COVARIANCE, VARIANCE = 14, 15
N_BLENDS = 3  # the picture, and two that only guide the experts
N_HINTS, N_FACTS = 7, 10
N_DIFFERENCES = N_HINTS + N_BLENDS  # colour guides, which come first
N_GUIDES = 3 * N_DIFFERENCES + N_FACTS + 3
GAIN = 15  # brings a difference of colours to about 1
BACKDROP_WINDOW = 15  # pixels within which the farthest surface is taken to continue behind


class Evidence(NamedTuple):
    """All that is known of a view before any learned blending."""

    mean: Any  # (3, h, w) of the layers
    start: Any  # (3, h, w): that, with the backdrop put right where it shows through
    hints: Any  # (3 N_HINTS + N_FACTS, h, w): changes that may help, then measures
    photos: Any  # (views, 4, h, w): colour, and share of the plain blend
    features: Any  # (views, N_PHOTO_FEATURES, h, w)


def gather(
    witnesses: Witnesses, rays: Floats, layers: Floats, colors: Floats, probabilities: Floats
) -> Evidence:
    """Warp the photos to the most probable depths, and find what shows through the surface."""
    depths = _surface_and_backdrop(layers, probabilities)
    [backdrop], [backdrop_measures] = witnesses.measure(rays, depths[2:])
    warps = witnesses.warp(rays, depths, backdrop, N_PHOTO_FEATURES)
    _add_context(warps)
    overview = warps.overview
    mean = np.einsum("lchw,lhw->chw", colors, probabilities)
    *blurred, covariance, variance = thread_map(
        lambda plane: smooth(plane, 0.7), [*mean, overview[COVARIANCE], overview[VARIANCE]]
    )
    start = np.empty_like(mean)
    hints = np.empty((3 * N_HINTS + N_FACTS, *mean.shape[1:]), np.float32)

    def fill_rows(first: int, stop: int) -> None:
        rows = np.s_[..., first:stop, :]
        apart = ((depths[0][rows] - depths[2][rows]) * np.float32(witnesses.steps) - 1).clip(0, 1)
        openness = apart * (covariance[rows] / (variance[rows] + np.float32(3e-3))).clip(0, 1)
        misplaced = apart * (backdrop[rows] - overview[HELD][rows])
        start[rows] = mean[rows] + 0.7 * openness * misplaced
        offsets = colors[rows] - mean[rows]
        doubt = np.einsum("lhw,lhw->hw", np.square(offsets[:, 1]), probabilities[rows])
        detail = mean[rows] - [plane[rows] for plane in blurred]
        changes = [
            overview[EXTRAPOLATION][rows], openness * misplaced, misplaced / 3, detail,
            (backdrop[rows] - mean[rows]) / 3, offsets[0] / 2, offsets[-1] / 2,
        ]  # fmt: skip
        np.multiply(np.concatenate(changes), GAIN, out=hints[: 3 * N_HINTS][rows])
        facts = apart, 2 * openness, backdrop_measures[AGREEMENT][rows]
        variances = 0.3 * np.log(np.array([doubt, variance[rows]]) + np.float32(2e-5)) + 2
        np.concatenate([overview[FACTS][rows], facts, variances], out=hints[3 * N_HINTS :][rows])

    for_rows(fill_rows, mean.shape[1])
    return Evidence(mean, start, hints, warps.photos, warps.measures)


def blend(evidence: Evidence, colors: Floats) -> Floats:
    """Shift the layers' colours so that their mean is the learned blend; return the guides."""
    network, _ = shipped("blend")
    guides = np.empty((N_GUIDES, *colors.shape[2:]), np.float32)

    def mix(start: int, stop: int) -> None:
        rows = np.s_[..., start:stop, :]
        band = Evidence(*(part[rows] for part in evidence))
        shares = band.photos[:, 3:]
        scores = np.array([network.valid(features) for features in band.features])
        odds = np.exp(scores.clip(-30, 30)) * (shares + np.float32(1e-9))
        changes = np.einsum("vchw,vbhw->bchw", band.photos[:, :3], odds / odds.sum(axis=0) - shares)
        picture, guides[rows] = picture_and_guides(np.concatenate, band, changes)
        colors[rows] += picture - band.mean

    for_rows(mix, colors.shape[2])
    return guides


def picture_and_guides(
    concatenate: Callable[..., Any], evidence: Evidence, changes: Any
) -> tuple[Any, Any]:
    """From what each learned blend changes; for NumPy's arrays and training's tensors alike.

    No guide depends on the order of the photos, which changes as the camera moves.
    """
    picture = evidence.start + changes[0]
    guides = [*(GAIN * change for change in changes), evidence.hints, 4 * picture - 2]
    return picture, concatenate(guides, -3)


def _surface_and_backdrop(layers: Floats, probabilities: Floats) -> Floats:
    """Inverse depths: the quartiles of each pixel's layers, and the farthest surface near it."""
    depths = np.empty((3, *layers.shape[1:]), np.float32)
    depths[:2], nearer = layers[0], probabilities[0].copy()
    for layer, probability in zip(layers[1:], probabilities[1:], strict=True):
        np.copyto(depths[0], layer, where=nearer < 0.25)
        np.copyto(depths[1], layer, where=nearer < 0.75)
        nearer += probability
    depths[2] = median(ndimage.minimum_filter(layers[-2], BACKDROP_WINDOW))
    return depths


def _add_context(warps: Warps) -> None:
    """What only a window shows of a photo: how sharp it is beside the blend, how far it departs
    from it nearby and around, and whether it is lighter."""
    blend_detail = _detail(warps.overview[1])

    def complete(view: int) -> None:
        measures = warps.measures[view]
        context = measures[kernels.stereo.N_PHOTO_MEASURES :]
        context[0] = 3 * np.log(_detail(warps.photos[view, 1]) / blend_detail)
        context[1] = 2 * smooth(measures[DEPARTURE], 1.2)
        context[2] = 2 * smooth(measures[DEPARTURE], 4)
        context[3] = smooth(measures[LIGHTER], 4)

    thread_map(complete, range(len(warps.photos)))


def _detail(plane: Floats) -> Floats:
    return smooth(np.abs(plane - smooth(plane, 1)), 5) + np.float32(2e-3)
