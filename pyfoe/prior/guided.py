"""A Field of Experts whose offsets vary over the picture, and are read off the warped photos.

For the blend y, expert i of a patch has the energy ``alpha_i log(1 + r^2 / 2)`` with
``r = J_i . (x - y) - offset_i``. The offsets are the experts' responses to a mixture of the
guides, plus a free term; a small network gives both. Everything was trained together, so that a few
steps down the energy land close to the true picture.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyfoe.base.arrays import Floats
from pyfoe.kernels.filters import FilterBank
from pyfoe.kernels.network import Network, in_bands, shipped, trim


def offsets_of(guides: Any, outputs: Any, n_experts: int, analysis: Any) -> Any:
    """The network's outputs are a free term for each expert, then a gain for each colour guide."""
    free, gains = outputs[..., :n_experts, :, :], outputs[..., n_experts:, :, :]
    guides = trim(guides, gains)
    mixture = sum(
        gains[..., i : i + 1, :, :] * guides[..., 3 * i : 3 * i + 3, :, :]
        for i in range(gains.shape[-3])
    )
    responses = analysis(mixture / 15)
    return responses + trim(free, responses)


def descend(offsets: Any, analysis: Any, synthesis: Any, steps: Any, pull: Any) -> Any:
    """x - y after gradient steps from x = y. `analysis` applies J, and `synthesis` alpha J^T.

    The data term is ``pull |x - y|^2 / 2``. Each step uses up a filter's width of the border.
    """
    change = steps[0] * synthesis(_influence(offsets))
    for step in steps[1:]:
        responses = analysis(change)
        force = synthesis(_influence(trim(offsets, responses) - responses))
        change = (1 - step * pull) * trim(change, force) + step * force
    return change


def _influence(r: Any) -> Any:
    return r / (1 + 0.5 * r * r)


class GuidedExperts:
    """The experts that the default renderer uses. Pictures are planar: (3, h, w)."""

    def __init__(self, network: Network, arrays: Mapping[str, Floats]) -> None:
        self.network = network
        self.filters, self.alphas = arrays["experts"], arrays["alphas"]  # (n, m, m, 3), (n,)
        self.steps, self.pull = arrays["steps"], arrays["pull"]
        self.analysis = FilterBank(self.filters)
        weighted = self.filters * self.alphas[:, None, None, None]
        self.synthesis = FilterBank(weighted[:, ::-1, ::-1].transpose(3, 1, 2, 0))

    @classmethod
    def shipped(cls) -> "GuidedExperts":
        return cls(*shipped("experts"))

    def refine(self, guides: Floats, departure: Floats, weight: float) -> tuple[Floats, float]:
        """The change to the blend, and the experts' energy at ``x - y = departure``.

        `weight` is 1 as trained. The steps shrink as it grows, so that they stay stable.
        """
        reach = self.filters.shape[1] // 2
        margin = self.network.margin + 2 * reach * len(self.steps)
        steps = self.steps * np.float32(2 * weight / (1 + weight))

        def band(planes: Floats) -> Floats:
            outputs = self.network.valid(planes[3:])
            offsets = offsets_of(planes[3:], outputs, len(self.filters), self.analysis)
            change = descend(offsets, self.analysis, self.synthesis, steps, self.pull / weight)
            rim = margin - reach
            r = self.analysis(planes[:3, rim:-rim, rim:-rim]) - trim(offsets, change)
            energy = np.einsum("i,ijk->jk", self.alphas, np.log(1 + 0.5 * r * r))
            return np.concatenate([change, energy[None]])

        out = in_bands(band, margin, 4, departure, guides)
        return out[:3], float(out[3, reach:-reach, reach:-reach].sum(dtype=float))
