"""The non-parametric prior of Fitzgibbon et al. (2003), the paper's reference [4]."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from pyfoe.base.arrays import Floats
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import Seed, check_count, generator
from pyfoe.base.threads import thread_map
from pyfoe.prior.base import (
    MAX_COUNT,
    MAX_EXPERTS,
    MAX_PATCH_SIZE,
    LearnedPrior,
    as_parameter,
    check_filter_shape,
)
from pyfoe.prior.crops import bounded_image, cut_crops, patch_statistics

MAX_NEIGHBORS = 256


class PatchLibrary(LearnedPrior):
    """A prior whose energy is the sum, over patches wholly inside an image, of the squared
    distance to the nearest exemplar in a library cut from photos.

    Exemplars are stored by their leading principal components. That smooths them a little, and
    makes an exact search by k-d tree affordable.

    Parameters
    ----------
    n_patches, patch_size
        The number of exemplars, and their side in pixels.
    n_components
        The components kept. More keep finer texture, and slow the search sharply.
    n_neighbors
        When a solver weighs a pixel's labels, each patch around it may match any of this many
        exemplars nearest to it beforehand. That never overstates a gain, but may miss one.
    random_state
        Chooses the exemplars.

    Attributes
    ----------
    mean_, filters_, exemplars_
        The mean patch (m, m, channels), the components (n_components, m, m, channels), and the
        exemplars' coordinates (n_patches, n_components).
    """

    mean_: Floats
    exemplars_: Floats

    def __init__(
        self,
        n_patches: int = 20_000,
        patch_size: int = 5,
        *,
        n_components: int = 12,
        n_neighbors: int = 4,
        random_state: Seed = None,
    ) -> None:
        self.n_patches = n_patches
        self.patch_size = patch_size
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def fit(self, images: Iterable[ArrayLike], y: None = None) -> "PatchLibrary":
        """Cut the library from a sequence of images, all grey or all colour."""
        size = check_count("patch_size", self.patch_size, 1, MAX_PATCH_SIZE)
        check_count("n_patches", self.n_patches, 1, MAX_COUNT)
        check_count("n_components", self.n_components, 1, MAX_EXPERTS)
        patches = cut_crops(images, self.n_patches, size, size, generator(self.random_state))
        mean, _, axes = patch_statistics(patches, size)
        axes = axes[::-1][: self.n_components].astype(np.float32)
        exemplars = (patches.reshape(len(patches), -1) - mean.astype(np.float32)) @ axes.T
        shape = patches.shape[1:]
        return self._adopt(mean.reshape(shape), axes.reshape(-1, *shape), exemplars)

    def energy(self, image: ArrayLike) -> float:
        """The energy of an image; zero if it is smaller than a patch."""
        return float(self.patch_energies(image).sum(dtype=np.float64))

    def patch_energies(self, image: ArrayLike) -> Floats:
        """Each patch's squared distance to the library, as (h - m + 1, w - m + 1)."""
        pixels = bounded_image(image)
        self.check_channels(pixels.shape[2])
        shape = np.maximum(np.subtract(pixels.shape[:2], len(self.mean_) - 1), 0)
        if not shape.all():
            return np.zeros(shape, np.float32)
        return np.array(thread_map(lambda row: self.nearest(row)[0][:, 0], self.patches(pixels)))

    def patches(self, image: Floats) -> Floats:
        """A view (rows, columns, m, m, channels) of an image's patches."""
        return sliding_window_view(image, self.mean_.shape)[:, :, 0]

    def nearest(self, patches: Floats, count: int = 1) -> tuple[Floats, NDArray[np.intp]]:
        """Squared distances and indices (n, count) of the exemplars nearest to n patches."""
        centered = (patches - self.mean_).reshape(len(patches), self.mean_.size)
        axes = self.filters_.reshape(len(self.filters_), -1)
        coordinates = centered @ axes.T
        outside = np.square(centered - coordinates @ axes).sum(1, keepdims=True)
        distances, indices = self._tree.query(coordinates, range(1, count + 1))
        return (distances**2).astype(np.float32) + outside, indices

    def exemplars(self, indices: NDArray[np.intp]) -> Floats:
        """These exemplars as patches, (..., m, m, channels)."""
        return self.mean_ + np.tensordot(self.exemplars_[indices], self.filters_, 1)

    @classmethod
    def _restore(cls, arrays: Mapping[str, np.ndarray]) -> "PatchLibrary":
        mean, filters, exemplars = arrays["mean"], arrays["filters"], arrays["exemplars"]
        check_filter_shape(*filters.shape)
        if filters.shape != (*exemplars.shape[1:], *mean.shape) or (exemplars.ndim, mean.ndim) != (
            2,
            3,
        ):
            raise InputError("the shapes of its arrays disagree")
        check_count("n_patches", len(exemplars))
        return cls()._adopt(mean, filters, exemplars)

    def _adopt(self, mean: ArrayLike, filters: ArrayLike, exemplars: ArrayLike) -> "PatchLibrary":
        from scipy.spatial import KDTree  # slow to import, and every command imports this module

        self.mean_, self.filters_ = as_parameter(mean, "mean"), as_parameter(filters, "filters")
        self.exemplars_ = as_parameter(exemplars, "exemplars")
        self._tree = KDTree(self.exemplars_, leafsize=48, balanced_tree=False)
        return self
