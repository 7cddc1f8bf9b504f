"""From a new view's evidence to its colours: how probable each layer is, and each photo's weight."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Floats
from pyfoe.base.threads import for_rows, thread_map
from pyfoe.candidates.planes import smooth
from pyfoe.candidates.warping import Warps
from pyfoe.kernels.network import Network, shipped

# Weights of a layer's measures in its log probability, before a network corrects them.
LAYER_RULE = np.array([0, 4, -3, 5, 0, -1, 0, 2, 0, 0], np.float32)
IN_FRAME, SUPPORT, AGREEMENT, SEEN = 0, 1, 3, 6  # some of a layer's measures
LIGHTER, DEPARTURE, SPREAD = 7, 8, 9  # some of a photo's
N_PHOTO_FEATURES = 14
N_BLENDS = 3  # the picture, and two that only guide the experts
N_GUIDES = 24


def layer_costs(measures: Floats, learned: bool) -> tuple[Floats, Floats]:
    """Minus the log probability of each layer, and the probability, from (layers, n, h, w)."""
    count, _, height, width = measures.shape
    if learned:
        costs = shipped("costs")[0](measures.reshape(-1, height, width))
    else:
        costs = np.zeros((count, height, width), np.float32)
    probabilities = np.empty_like(costs)

    def normalize(start: int, stop: int) -> None:
        scores = costs[:, start:stop] + np.einsum(
            "lmhw,m->lhw", measures[:, :, start:stop], LAYER_RULE
        )
        scores = np.maximum(scores - scores.max(axis=0), -40)
        odds = np.exp(scores)
        total = odds.sum(axis=0)
        costs[:, start:stop], probabilities[:, start:stop] = np.log(total) - scores, odds / total

    for_rows(normalize, height)
    return costs, probabilities


def certainty(measures: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
    """Whether any photo has each pixel in its frame, and how far to trust it; both from 0 to 1."""
    in_frame, support, agreement, seen = (
        np.einsum("lhw,lhw->hw", measures[:, index], probabilities)
        for index in (IN_FRAME, SUPPORT, AGREEMENT, SEEN)
    )
    confidence = np.sqrt(np.minimum(1.5 * seen, 1) * (support + agreement) / 2)
    return np.minimum(200 * in_frame, 1), confidence.clip(0, 1)


def blend(network: Network, warps: Warps, colors: Floats, probabilities: Floats) -> Floats:
    """Shift the layers' colours so that their mean is the learned blend; return the guides."""
    add_context(warps)
    scores = thread_map(network, warps.measures)
    height, width = probabilities.shape[1:]
    out = np.empty((N_GUIDES, height, width), np.float32)

    def mix(start: int, stop: int) -> None:
        rows = np.s_[..., start:stop, :]
        odds = np.exp(np.array([score[rows] for score in scores]).clip(-30, 30))
        odds *= warps.photos[:, 3:][rows] + np.float32(1e-9)
        blends = np.einsum("vchw,vbhw->bchw", warps.photos[:, :3][rows], odds / odds.sum(axis=0))
        mean, doubt = layer_moments(colors[rows], probabilities[rows])
        out[rows] = guides(np.concatenate, blends, warps.overview[rows], mean, doubt)
        colors[rows] += blends[0] - mean

    for_rows(mix, height)
    return out


def layer_moments(colors: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
    """The layers' mean (3, h, w), and the log variance (1, h, w) of their green, near -1 to 1."""
    mean = np.einsum("lchw,lhw->chw", colors, probabilities)
    variance = np.einsum("lhw,lhw->hw", np.square(colors[:, 1] - mean[1]), probabilities)
    return mean, 0.3 * np.log(variance + np.float32(2e-5))[None] + 2


def add_context(warps: Warps) -> None:
    """Complete each photo's features with what only a wide window shows: how sharp it is beside
    the blend, how far it departs from it, and whether it is lighter."""
    first = kernels.stereo.N_PHOTO_MEASURES
    blend_detail = _detail(warps.overview[1])

    def complete(view: int) -> None:
        features = warps.measures[view]
        features[first] = 3 * np.log(_detail(warps.photos[view, 1]) / blend_detail)
        features[first + 1] = 2 * smooth(features[DEPARTURE] - features[SPREAD], 4)
        features[first + 2] = smooth(features[LIGHTER], 4)

    thread_map(complete, range(len(warps.photos)))


def _detail(plane: Floats) -> Floats:
    return smooth(np.abs(plane - smooth(plane, 1)), 5) + np.float32(2e-3)


def guides(
    concatenate: Callable[..., Any], blends: Sequence[Any], overview: Any, mean: Any, doubt: Any
) -> Any:
    """What the experts' network sees, from NumPy's arrays or from training's tensors.

    None of it depends on the order of the photos, which changes as the camera moves.
    """
    picture = blends[0]
    others = [*blends[1:], overview[..., :3, :, :], mean]
    differences = [15 * (other - picture) for other in others]
    extrapolation, facts = 15 * overview[..., 3:6, :, :], overview[..., 6:, :, :]
    return concatenate([4 * picture - 2, *differences, extrapolation, facts, doubt], -3)
