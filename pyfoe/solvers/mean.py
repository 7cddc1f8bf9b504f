"""The posterior mean of a guided cube: a better picture than any one labelling of it."""

import time

import numpy as np

from pyfoe.base.threads import for_rows
from pyfoe.cube import GuidedCube
from pyfoe.prior.guided import GuidedExperts
from pyfoe.solvers.result import Result, Step


def posterior_mean(cube: GuidedCube, prior_weight: float) -> Result:
    """Average the candidates under ``exp(-cost)``, then let the guided experts move the average.

    The labels are the cheapest. The energy is theirs, with the guided experts as the prior.
    """
    start = time.perf_counter()
    colors, costs, depths = cube.planes()
    height, width = cube.shape[:2]
    labels, depth = np.empty((height, width), np.int32), np.empty((height, width), np.float32)
    picture, departure = np.empty((2, 3, height, width), np.float32)
    guided = prior_weight > 0 and len(cube.guides) > 0

    def average(first: int, stop: int) -> float:
        rows = np.s_[..., first:stop, :]
        labels[rows] = costs[rows].argmin(axis=0)
        chosen = (labels[rows] == np.arange(len(costs))[:, None, None]).astype(np.float32)
        picture[rows] = np.einsum("lchw,lhw->chw", colors[rows], np.exp(-costs[rows]))
        depth[rows] = np.take_along_axis(depths[rows], labels[rows][None], 0)[0]
        if guided:
            departure[rows] = np.einsum("lchw,lhw->chw", colors[rows], chosen) - picture[rows]
        return float(costs[rows].min(axis=0).sum(dtype=float))

    data_energy, prior_energy = sum(for_rows(average, height)), 0.0
    if guided:
        change, prior_energy = GuidedExperts.shipped().refine(cube.guides, departure, prior_weight)
        picture += np.multiply(change, cube.firm, out=change)
    image = np.dstack(list(picture.clip(0, 1, out=picture)))
    step = Step(0, time.perf_counter() - start, data_energy + prior_weight * prior_energy, 0)
    return Result(
        image, labels, data_energy, prior_energy, prior_weight, depth, cube.confidence, "mean",
        trace=(step,),
    )  # fmt: skip
