"""The Field of Experts as an estimator."""

import time
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Floats, as_intensities
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import Seed, check_count, check_number, generator
from pyfoe.base.progress import track
from pyfoe.base.storage import PathLike
from pyfoe.base.threads import use_threads
from pyfoe.kernels.experts import Experts, Field
from pyfoe.kernels.layouts import Planar
from pyfoe.prior import ceres
from pyfoe.prior.base import MAX_COUNT, LearnedPrior, as_parameter, check_filter_shape
from pyfoe.prior.contrastive import contrastive_divergence
from pyfoe.prior.crops import MAX_VALUE, bounded_image, cut_crops
from pyfoe.prior.hmc import hmc_step, safe_leap_size
from pyfoe.prior.score_matching import ScoreLoss, score_matching

PAPER_SCHEDULE: Mapping[str, Any] = MappingProxyType(
    {
        "method": "cd",
        "max_iter": 2000,
        "n_crops": 12000,
        "crop_size": 15,
        "batch_size": (1000, 12000),
    }
)
"""``FoEPrior(**PAPER_SCHEDULE)`` learns as section 2.3.1 of the paper does."""

_CHECK_CROPS = 512


class FoEPrior(LearnedPrior):
    """A Field of Experts: a prior on images, of energy (equation 4 of the paper)

        E = sum over patches x and experts i of alpha_i log(1 + (J_i . x + b_i)^2 / 2).

    Only patches wholly inside an image count. Floats run from 0 to 1, and integers are scaled by
    their type. Time grows with pixels x n_experts x patch_size^2 x channels.

    Parameters
    ----------
    n_experts, patch_size
        The number of filters, and their side in pixels.
    model
        "foe" learns on crops, allowing for the overlap of patches. "poe" learns on single
        patches: a Product of Experts (equations 2 and 3).
    method
        "score" is denoising score matching, which converges in seconds. "cd" is the paper's
        contrastive divergence; see `PAPER_SCHEDULE`.
    max_iter
        The number of updates. Zero gives the starting point.
    batch_size
        Crops in each update, or a pair (first, last) for a batch that grows so that the variance
        of the gradient falls at a steady pace.
    n_crops, crop_size
        The training set that is cut from the images. The side defaults to 4 patch_size + 3, or
        to what the smallest image allows.
    fit_biases
        If false, biases are zero and each channel of a filter sums to zero, so that the prior
        ignores brightness.
    noise
        The deviation, on the scale 0 to 1, of the noise that score matching and `score` add.
        Detail much fainter than this is not learned; lower values give a sharper prior.
    n_leaps, max_change
        For "cd": the leaps in a trajectory, and the largest change of a parameter in an update.
    n_threads, random_state
        A seed gives the same prior for any number of threads.

    Attributes
    ----------
    filters_, biases_, alphas_
        Of shapes (n, m, m, channels), (n,) and (n,).
    learning_curve_
        After `fit`, records of `update`, `seconds`, `loss` (minus `score`, on crops that were not
        trained on) and, for "cd", the mean `acceptance` since the record before.
    """

    biases_: Floats
    alphas_: Floats

    def __init__(
        self,
        n_experts: int = 30,
        patch_size: int = 5,
        *,
        model: str = "foe",
        method: str = "score",
        max_iter: int = 2000,
        batch_size: int | tuple[int, int] = 64,
        n_crops: int = 12000,
        crop_size: int | None = None,
        fit_biases: bool = True,
        noise: float = 0.01,
        n_leaps: int = 30,
        max_change: float = 0.01,
        n_threads: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_experts = n_experts
        self.patch_size = patch_size
        self.model = model
        self.method = method
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.n_crops = n_crops
        self.crop_size = crop_size
        self.fit_biases = fit_biases
        self.noise = noise
        self.n_leaps = n_leaps
        self.max_change = max_change
        self.n_threads = n_threads
        self.random_state = random_state

    @classmethod
    def from_arrays(
        cls, filters: ArrayLike, biases: ArrayLike | None, alphas: ArrayLike
    ) -> "FoEPrior":
        """A fitted prior with these parameters. Grey filters may be (n, m, m); None is no bias."""
        filters = as_parameter(filters, "filters")
        filters = filters[..., None] if filters.ndim == 3 else filters
        if filters.ndim != 4:
            raise InputError(f"filters have shape {filters.shape}; expected (n, m, m, channels)")
        prior = cls(*filters.shape[:2])
        check_filter_shape(*filters.shape)
        biases = as_parameter(np.zeros(len(filters)) if biases is None else biases, "biases")
        alphas = as_parameter(alphas, "alphas")
        if not biases.shape == alphas.shape == (len(filters),):
            raise InputError(
                f"biases and alphas have shapes {biases.shape} and {alphas.shape}; "
                f"expected one value for each of the {len(filters)} filters"
            )
        if (alphas < 0).any():
            raise InputError("alphas must not be negative")
        prior.filters_, prior.biases_, prior.alphas_ = filters, biases, alphas
        return prior

    @property
    def experts(self) -> Experts:
        """The fitted parameters, as the kernels take them."""
        self._require_fit()
        return Experts(self.filters_, self.biases_, self.alphas_[:, None])

    def fit(self, images: Iterable[ArrayLike], y: None = None) -> "FoEPrior":
        """Learn from a sequence of images, all grey or all colour, of any sizes."""
        started = time.perf_counter()
        self._check_settings()
        rng = generator(self.random_state)
        with use_threads(self.n_threads):
            crops = self._cut_crops(images, self.n_crops + _CHECK_CROPS, self.patch_size, rng)
            crops, check_crops = crops[: self.n_crops], crops[self.n_crops :]
            loss = ScoreLoss(crops.shape[1:], self.patch_size, self.noise)
            updates = self._updates(crops, rng)
            experts = self._follow(updates, lambda each: loss(each, check_crops, 0), started)
        self.filters_, self.biases_, self.alphas_ = *experts[:2], experts.shapes[:, 0]
        return self

    def score(self, images: Iterable[ArrayLike], y: None = None) -> float:
        """Minus the score matching loss at `noise`: -1 with no prior, higher for a better one."""
        experts = self.experts
        side = self.filters_.shape[1]
        crops = self._cut_crops(images, 4 * _CHECK_CROPS, side, generator(0))
        self.check_channels(crops.shape[3])
        with use_threads(self.n_threads):
            return -ScoreLoss(crops.shape[1:], side, self.noise)(experts, crops, 0)

    def energy(self, image: ArrayLike) -> float:
        """The energy of an image; zero if it is smaller than a patch."""
        return float(self.patch_energies(image).sum(dtype=np.float64))

    def patch_energies(self, image: ArrayLike) -> Floats:
        """The energy of each patch (equation 3), as (h - m + 1, w - m + 1)."""
        pixels, field = self._field_for(image)
        if field is None:
            rows, columns = (max(0, side - self.filters_.shape[1] + 1) for side in pixels.shape[:2])
            return np.zeros((rows, columns), np.float32)
        with use_threads(self.n_threads):
            return field.energies(field.layout.pack(pixels[None]))[0]

    def energy_map(self, image: ArrayLike) -> Floats:
        """For each pixel, the mean energy of the patches that hold it (the paper's figure 1)."""
        energies = self.patch_energies(image)
        if energies.size == 0:
            return np.zeros(np.shape(image)[:2], np.float32)
        side = self.filters_.shape[1]
        for _ in range(2):  # down the columns, then along the rows
            padded = np.pad(energies, [(side - 1, side - 1), (0, 0)])
            counts = np.convolve(np.ones(len(energies), np.float32), np.ones(side, np.float32))
            energies = sliding_window_view(padded, side, axis=0).sum(2).T / counts
        return energies

    def gradient(self, image: ArrayLike) -> Floats:
        """The derivative of the energy by each intensity, in the shape of the image."""
        pixels, field = self._field_for(image)
        if field is None:
            return np.zeros(np.shape(image), np.float32)
        with use_threads(self.n_threads):
            gradient = field.layout.unpack(field.gradient(field.layout.pack(pixels[None])))
        return np.ascontiguousarray(gradient).reshape(np.shape(image))

    def sample(
        self,
        images: ArrayLike,
        n_steps: int = 1,
        n_leaps: int = 30,
        random_state: Seed = None,
        *,
        leap_size: float | None = None,
    ) -> Floats:
        """Run a Hamiltonian Monte Carlo chain from each image, and return where the chains end.

        `images` is one image or a stack of equal ones; the result has its shape, and is not
        clipped. Each of the `n_steps` trajectories has `n_leaps` leaps. An image whose trajectory
        is rejected stays as it was; the default `leap_size` has about 90% accepted, or more.
        """
        experts = self.experts
        check_count("n_steps", n_steps, 0)
        check_count("n_leaps", n_leaps, 1, MAX_COUNT)
        rng = generator(random_state)
        stack = self._stack(images)
        if leap_size is None:
            leap_size = safe_leap_size(experts, *stack.shape[1:3])
        check_number("leap_size", leap_size, 0, MAX_VALUE)
        with use_threads(self.n_threads):
            for _ in track(range(n_steps), "sampling"):
                hmc_step(experts, stack, leap_size, n_leaps, rng)
        return stack.reshape(np.shape(images))

    def save(self, path: PathLike) -> None:
        """Write the prior: in Ceres Solver's format if the name ends in .foe, else as an .npz."""
        if ceres.is_foe(path):
            ceres.write_foe(path, self.experts)
        else:
            super().save(path)

    @classmethod
    def load(cls, path: PathLike) -> "FoEPrior":
        """Read a file written by `save`, or a Ceres Solver .foe file."""
        if not ceres.is_foe(path):
            return super().load(path)
        filters, alphas = ceres.read_foe(path)
        try:
            return cls.from_arrays(filters, None, alphas).set_params(fit_biases=False)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    @classmethod
    def _restore(cls, arrays: Mapping[str, np.ndarray]) -> "FoEPrior":
        return cls.from_arrays(arrays["filters"], arrays["biases"], arrays["alphas"])

    def _check_settings(self) -> None:
        check_filter_shape(self.n_experts, self.patch_size, self.patch_size)
        if self.model not in ("foe", "poe"):
            raise InputError(f"model must be 'foe' or 'poe', not {self.model!r}")
        if self.method not in ("score", "cd"):
            raise InputError(f"method must be 'score' or 'cd', not {self.method!r}")
        if self.patch_size == 1 and not self.fit_biases:
            raise InputError("a filter of one pixel cannot ignore brightness; set fit_biases=True")
        check_count("max_iter", self.max_iter, 0, MAX_COUNT)
        check_count("n_crops", self.n_crops, 1, MAX_COUNT)
        check_count("n_leaps", self.n_leaps, 1, MAX_COUNT)
        check_number("noise", self.noise, 1e-4, MAX_VALUE)
        check_number("max_change", self.max_change, 0, 1)
        self._batch_sizes()

    def _batch_sizes(self) -> list[int]:
        ends = self.batch_size
        if not (isinstance(ends, tuple | list) and len(ends) == 2):
            ends = (ends, ends)
        first, last = (check_count("batch_size", end, 1, 10**6) for end in ends)
        sizes = 1 / np.linspace(1 / first, 1 / last, self.max_iter)
        return sizes.round().astype(int).tolist()

    def _cut_crops(
        self, images: Iterable[ArrayLike], count: int, patch_size: int, rng: np.random.Generator
    ) -> Floats:
        size, least = 4 * patch_size + 3, 2 * patch_size - 1
        if self.model == "poe":
            size = least = patch_size
        elif self.crop_size is not None:
            size = least = check_count("crop_size", self.crop_size, least, 256)
        return cut_crops(images, count, size, least, rng)

    def _updates(self, crops: Floats, rng: np.random.Generator) -> Iterator[tuple[Experts, float]]:
        schedule = crops, self._batch_sizes(), rng
        form: dict[str, Any] = {
            name: getattr(self, name) for name in ("n_experts", "patch_size", "fit_biases")
        }
        if self.method == "score":
            return score_matching(*schedule, **form, noise=self.noise)
        return contrastive_divergence(
            *schedule, **form, n_leaps=self.n_leaps, max_change=self.max_change
        )

    def _field_for(self, image: ArrayLike) -> tuple[Floats, Field | None]:
        """The checked image, and its field unless it is smaller than a patch."""
        experts, pixels = self.experts, bounded_image(image)
        self.check_channels(pixels.shape[2])
        side = self.filters_.shape[1]
        if min(pixels.shape[:2]) < side:
            return pixels, None
        return pixels, Field(experts, Planar(pixels.shape, side))

    def _stack(self, images: ArrayLike) -> Floats:
        """A copy of one image or several, as (n, h, w, channels)."""
        if isinstance(images, list | tuple) and len({np.shape(image) for image in images}) > 1:
            raise InputError("the images differ in size; sample each size in a call of its own")
        stack = as_intensities(images, "images").copy()
        _, side, _, channels = self.filters_.shape
        if stack.ndim == 2 or (
            stack.ndim == 3 and channels == 1 and stack.shape[2] >= max(2, side)
        ):
            stack = stack[..., None]
        stack = stack[None] if stack.ndim == 3 else stack
        if stack.ndim != 4 or len(stack) == 0 or min(stack.shape[1:3]) < side:
            raise InputError(
                f"images have shape {np.shape(images)}; "
                f"expected (n, height, width, {channels}), at least {side}x{side} each"
            )
        self.check_channels(stack.shape[3])
        return stack
