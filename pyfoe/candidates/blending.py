"""From a new view's evidence to its colours: how probable each layer is, and each photo's weight."""

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Floats
from pyfoe.base.threads import for_rows, thread_map
from pyfoe.candidates.planes import fill, smooth
from pyfoe.candidates.warping import Warps
from pyfoe.kernels.network import Network

# Weights of a layer's measures in its log probability, before a network corrects them.
LAYER_RULE = np.array([0, 4, -3, 5, 0, -1, 0, 2, 0, 0], np.float32)
N_PHOTO_FEATURES = 14
N_BLENDS = 3  # the picture, and two that only guide the experts
N_GUIDES = 24


def softmax(scores: Floats) -> Floats:
    """Along the first axis."""
    weights = np.exp(scores - scores.max(axis=0))
    return weights / weights.sum(axis=0)


def rule_scores(measures: Floats) -> Floats:
    """(layers, h, w) scores from (layers, n, h, w) measures, with nothing learned."""
    return np.einsum("lmhw,m->lhw", measures, LAYER_RULE)


def learned_scores(network: Network, measures: Floats) -> Floats:
    return rule_scores(measures) + network(measures.reshape(-1, *measures.shape[2:]))


def doubt(colors: Floats, probabilities: Floats, mean: Floats) -> Floats:
    """(1, h, w): the log variance of the layers' green, on a scale of about -1 to 1."""
    variance = np.einsum("lhw,lhw->hw", np.square(colors[:, 1] - mean[1]), probabilities)
    return 0.3 * np.log(variance + np.float32(2e-5))[None] + 2


def mean_color(colors: Floats, weights: Floats) -> Floats:
    """The (3, h, w) sum of (n, 3, h, w) colours with (n, h, w) weights."""
    return np.einsum("nchw,nhw->chw", colors, weights)


def add_context(warps: Warps) -> None:
    """Complete each photo's features with what only a wide window shows: how sharp it is beside
    the blend, how far it departs from it, and whether it is lighter."""
    assert warps.measures is not None
    first = kernels.stereo.N_PHOTO_MEASURES
    blend_detail = _detail(warps.overview[1])

    def complete(view: int) -> None:
        features = warps.measures[view]
        features[first] = 3 * np.log(_detail(warps.photos[view, 1]) / blend_detail)
        features[first + 1] = 2 * smooth(features[8] - features[9], 4)
        features[first + 2] = smooth(features[7], 4)

    thread_map(complete, range(len(warps.photos)))


def _detail(plane: Floats) -> Floats:
    return smooth(np.abs(plane - smooth(plane, 1)), 5) + np.float32(2e-3)


def guides(concatenate, blends, overview, layer_mean, doubt):
    """What the experts' network sees. Written for NumPy's arrays and training's tensors alike."""
    picture = blends[0]
    others = [*blends[1:], overview[..., :3, :, :], layer_mean]
    return concatenate([
        4 * picture - 2,
        *(15 * (other - picture) for other in others),
        15 * overview[..., 3:6, :, :],
        overview[..., 6:, :, :],
        doubt,
    ], -3)  # fmt: skip
