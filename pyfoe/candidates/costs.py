"""How probable each layer of a new view is.

The kernel gives ten measures of a layer. As shares of the photos, with the near ones counting most:
(0) how many have the point in their frame; and of those, how many (1) have their own surface there,
(2) see past it, and (3) agree with its colour. The log variance of the photos' colours, (4) of all
in the frame and (5) of those that see it. With the blend's own weights, how many (6) see it and
(7) have their surface there. (8) Its depth and (9) its brightness, less the middle layer's.
"""

import numpy as np

from pyfoe.base.arrays import Floats
from pyfoe.base.threads import for_rows
from pyfoe.kernels.network import shipped

# Weights of a layer's measures in its log probability, before a network corrects them.
LAYER_RULE = np.array([0, 4, -3, 5, 0, -1, 0, 2, 0, 0], np.float32)
IN_FRAME, SUPPORT, AGREEMENT, SEEN = 0, 1, 3, 6


def layer_costs(measures: Floats, network: str | None) -> tuple[Floats, Floats]:
    """Each layer's cost (minus its log probability) and probability, from its measures.

    `network` names a shipped one, which corrects the fixed rule.
    """
    count, _, height, width = measures.shape
    if network:
        costs = shipped(network)[0](measures.reshape(-1, height, width))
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
    confidence = np.sqrt(np.minimum(3 * seen, 1) * (support + agreement) / 2)
    return np.minimum(200 * in_frame, 1), confidence.clip(0, 1)
