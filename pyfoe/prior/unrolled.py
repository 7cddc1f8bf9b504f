"""Fields of Experts trained for denoising."""

import math
import time
from collections import deque
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Floats, Mask
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import Seed, check_count, check_number, generator
from pyfoe.base.threads import thread_map, use_threads
from pyfoe.kernels.layouts import Planar
from pyfoe.prior.base import MAX_COUNT, LearnedPrior, as_parameter, check_filter_shape
from pyfoe.prior.crops import GROUP, MAX_VALUE, cut_crops
from pyfoe.prior.stages import DenoisingLoss, Stages, descend, train_stages

MAX_STAGES = 64
_CHECK_GROUPS = 8
_SCORED_SIDE = 27  # of a training crop, inside a margin that lacks some of its patches


class UnrolledPrior(LearnedPrior):
    """A few gradient steps, each on a Field of Experts of its own, trained together to denoise.

    Pass it to `pyfoe.denoise` or `pyfoe.inpaint` as `prior`. It restores far better and faster
    than a `FoEPrior` does, but it has no single energy, so it cannot be sampled or used to render.

    Parameters
    ----------
    n_experts, patch_size, n_stages
        The filters in each step, their side, and the number of steps. Time, in training and in
        use, grows with n_experts x patch_size^2 x n_stages x channels.
    noise_range
        The least and the most deviation of noise to train for, on the scale 0 to 1.
    max_iter, batch_size, n_crops
        The number of updates, the crops in each, and the crops that are cut from the images.
    n_threads, random_state
        Training uses one thread for every 16 crops of a batch. A seed gives the same prior for any
        number of threads.

    Attributes
    ----------
    filters_, shapes_, fidelities_, noise_range_
        See `pyfoe.prior.stages.Stages`.
    learning_curve_
        As in `FoEPrior`. The loss is the share of the noise's variance that is left, on crops that
        were not trained on, as a geometric mean over the range of noise.
    """

    def __init__(
        self,
        n_experts: int = 25,
        patch_size: int = 5,
        n_stages: int = 6,
        *,
        noise_range: tuple[float, float] = (5 / 255, 50 / 255),
        max_iter: int = 2000,
        batch_size: int = 32,
        n_crops: int = 12000,
        n_threads: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_experts = n_experts
        self.patch_size = patch_size
        self.n_stages = n_stages
        self.noise_range = noise_range
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.n_crops = n_crops
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, images: Iterable[ArrayLike], y: None = None) -> "UnrolledPrior":
        """Learn from a sequence of clean images, all grey or all colour, of any sizes."""
        started = time.perf_counter()
        check_filter_shape(self.n_experts, self.patch_size, self.patch_size)
        check_count("patch_size", self.patch_size, 2)
        shape = (
            check_count("n_stages", self.n_stages, 1, MAX_STAGES),
            self.n_experts,
            self.patch_size,
        )
        n_updates = check_count("max_iter", self.max_iter, 0, MAX_COUNT)
        n_groups = math.ceil(check_count("batch_size", self.batch_size, 1, 4096) / GROUP)
        count = check_count("n_crops", self.n_crops, 1, MAX_COUNT) + _CHECK_GROUPS * GROUP
        noise_range = _checked_range(self.noise_range)
        rng, margins = generator(self.random_state), 2 * (self.patch_size - 1)
        crops = cut_crops(images, count, _SCORED_SIDE + margins, 1 + margins, rng)
        crops, check_groups = crops[: self.n_crops], np.split(crops[self.n_crops :], _CHECK_GROUPS)
        loss = DenoisingLoss(crops.shape[1:], self.patch_size, noise_range)

        def check(stages: Stages) -> float:
            losses = thread_map(
                lambda n: loss(stages, check_groups[n], (n + 0.5) / _CHECK_GROUPS, n),
                range(_CHECK_GROUPS),
            )
            return math.exp(np.mean(losses))

        with use_threads(self.n_threads):
            updates = train_stages(crops, shape, noise_range, n_updates, n_groups, rng)
            stages = self._follow(((each, math.nan) for each in updates), check, started)
        self.filters_, self.shapes_, self.fidelities_ = stages
        self.noise_range_ = noise_range
        return self

    @property
    def reach(self) -> int:
        """How far away a pixel can be and still affect another."""
        self._require_fit()
        return len(self.filters_) * (self.filters_.shape[2] - 1)

    def remove_noise(self, pixels: Floats, sigma: float, focus: Mask | None = None) -> Floats:
        """Run the stages on (h, w, channels) intensities. `pyfoe.denoise` adds checks and tiles.

        With `focus`, only the patches over its pixels need take part, which saves time.
        """
        self.check_channels(pixels.shape[2])
        stages = Stages(self.filters_, self.shapes_, self.fidelities_)
        level = float(np.interp(math.log(sigma), np.log(self.noise_range_), (0, 1)))
        patch_size = self.filters_.shape[2]
        border = patch_size + 1
        padded = np.pad(pixels, [(border, border), (border, border), (0, 0)], "symmetric")
        focus = None if focus is None else np.pad(focus, border, "symmetric")
        layout = Planar(padded.shape, patch_size, focus)
        noisy = layout.pack(padded[None])
        noisy /= sigma
        (result,) = deque(descend(stages.fields(layout, level), stages.fidelities, noisy), maxlen=1)
        return layout.unpack(result)[0, border:-border, border:-border] * np.float32(sigma)

    @classmethod
    def _restore(cls, arrays: Mapping[str, np.ndarray]) -> "UnrolledPrior":
        filters, shapes, fidelities = (as_parameter(arrays[name], name) for name in Stages._fields)
        n_stages, n_experts, rows, columns, channels = filters.shape
        check_filter_shape(n_experts, rows, columns, channels)
        prior = cls(n_experts, rows, check_count("n_stages", n_stages, 1, MAX_STAGES))
        n_terms = max(1, shapes.size // (2 * n_stages * n_experts))
        if shapes.shape != (n_stages, n_experts, n_terms, 2) or fidelities.shape != (n_stages,):
            raise InputError("its arrays do not agree in size")
        prior.filters_, prior.shapes_, prior.fidelities_ = filters, shapes, fidelities
        prior.noise_range_ = _checked_range(arrays["noise_range"].tolist())
        return prior


def _checked_range(noise_range: Iterable[float]) -> tuple[float, float]:
    ends = list(noise_range) if isinstance(noise_range, Iterable) else []
    if len(ends) != 2:
        raise InputError(f"noise_range must be a pair (least, most), not {noise_range!r}")
    least = check_number("the least noise", ends[0], 1e-5, MAX_VALUE)
    return least, check_number("the most noise", ends[1], least, MAX_VALUE)
