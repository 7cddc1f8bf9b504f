"""What the learned priors share: limits, the learning curve, and their files."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Bytes, Floats
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import Estimator, check_count
from pyfoe.base.progress import track
from pyfoe.base.storage import PathLike, load_archive, save_archive
from pyfoe.prior.ceres import is_foe
from pyfoe.prior.crops import MAX_CHANNELS, MAX_VALUE
from pyfoe.prior.picture import filter_sheet

Self = TypeVar("Self", bound="LearnedPrior")
Parameters = TypeVar("Parameters")

MAX_EXPERTS = 1024
MAX_PATCH_SIZE = 21
MAX_COUNT = 10**7  # of updates, crops or leaps
WEIGHTS = Path(__file__).parent / "weights"

_KIND, _VERSION = "prior", 1
_CURVE = np.dtype([("update", int), ("seconds", float), ("loss", float), ("acceptance", float)])
_CURVE_POINTS = 20


class LearnedPrior(Estimator):
    """A prior made of filters, learned in `max_iter` updates."""

    n_experts: int
    patch_size: int
    max_iter: int
    filters_: Floats
    learning_curve_: np.ndarray

    @property
    def channels(self) -> int:
        """How many channels its images have."""
        self._require_fit()
        return self.filters_.shape[-1]

    def check_channels(self, channels: int) -> None:
        """Refuse an image of another kind than the prior's."""
        if channels != self.channels:
            raise InputError(
                f"the image has {channels} channel(s) and the prior is for {self.channels}; "
                "convert the image, or use a prior of its kind"
            )

    def filter_picture(self, zoom: int = 12) -> Bytes:
        """The filters side by side, as an 8-bit image with `zoom` pixels to a tap."""
        self._require_fit()
        filters = self.filters_.reshape(-1, *self.filters_.shape[-3:])
        return filter_sheet(filters, check_count("zoom", zoom, 1, 64))

    def save(self, path: PathLike) -> None:
        """Write the prior and its settings as an .npz archive, which holds no pickle."""
        self._require_fit()
        if is_foe(path):
            raise InputError(
                f"cannot write {path}: a .foe file holds only a FoEPrior; save as .npz"
            )
        generators = np.random.Generator, np.random.RandomState
        settings = {
            name: value
            for name, value in self.get_params().items()
            if name != "n_threads" and not isinstance(value, generators)
        }
        arrays = {name[:-1]: value for name, value in vars(self).items() if name.endswith("_")}
        header = {"class": type(self).__name__, "settings": settings}
        save_archive(path, _KIND, _VERSION, header, arrays)

    @classmethod
    def load(cls: type[Self], path: PathLike) -> Self:
        """Read a file written by `save`."""
        header, arrays = read_prior_file(path)
        if header["class"] != cls.__name__:
            raise InputError(
                f"{path} holds a prior of class {header['class']}, and a {cls.__name__} is needed "
                "here; choose another file"
            )
        try:
            prior = cls._restore(arrays)
            for name, value in dict(header["settings"]).items():
                prior.set_params(**{name: tuple(value) if isinstance(value, list) else value})
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} holds a damaged prior ({error}); save it again") from error
        if "learning_curve" in arrays:
            prior.learning_curve_ = arrays["learning_curve"]
        return prior

    @classmethod
    def _restore(cls: type[Self], arrays: Mapping[str, np.ndarray]) -> Self:
        """A fitted prior from stored arrays, which are checked."""
        raise NotImplementedError

    def _follow(
        self,
        updates: Iterable[tuple[Parameters, float]],
        loss: Callable[[Parameters], float],
        started: float,
    ) -> Parameters:
        """Run the updates to their end, and record the learning curve."""
        recorded = set(np.linspace(0, self.max_iter, _CURVE_POINTS + 1).astype(int))
        curve, rates = [], []
        for update, (parameters, rate) in enumerate(track(updates, "learning", self.max_iter + 1)):
            rates.append(rate)
            if update in recorded:
                seconds = time.perf_counter() - started
                curve.append((update, seconds, loss(parameters), np.mean(rates)))
                rates.clear()
        self.learning_curve_ = np.array(curve, _CURVE)
        return parameters


def read_prior_file(path: PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays of a saved prior of any class."""
    header, arrays = load_archive(path, _KIND, _VERSION)
    return {"class": "FoEPrior"} | header, arrays


def check_filter_shape(n_experts: int, rows: int, columns: int, channels: int = 1) -> None:
    """Refuse filters that are not square, or are past the limits."""
    check_count("n_experts", n_experts, 1, MAX_EXPERTS)
    check_count("patch_size", rows, 1, MAX_PATCH_SIZE)
    check_count("the number of channels", channels, 1, MAX_CHANNELS)
    if rows != columns:
        raise InputError(f"filters are {columns}x{rows}; pad them with zeros to a square")


def as_parameter(values: ArrayLike, name: str) -> Floats:
    """A float32 copy of finite numbers of moderate size."""
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers") from error
    if not (np.abs(array) <= MAX_VALUE).all():
        raise InputError(f"{name} must be finite, and at most {MAX_VALUE:g} in size")
    return np.ascontiguousarray(array, np.float32)
