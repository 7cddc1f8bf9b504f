"""Training crops, and the statistics of their patches."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Doubles, Floats, as_image
from pyfoe.base.errors import InputError
from pyfoe.base.progress import track

GROUP = 16  # crops in one thread's share of a batch
MAX_CHANNELS = 4
MAX_VALUE = 1e6  # far past any exposure, and far below where squared responses overflow
_MAX_CROP_VALUES = 2**29  # 2 GB
_SAMPLE_VALUES = 2**24


def bounded_image(image: ArrayLike, name: str = "image") -> Floats:
    """`as_image`, for values that the kernels can square."""
    floats = as_image(image, name)
    if max(floats.max(), -floats.min()) > MAX_VALUE:
        raise InputError(f"{name} has values beyond {MAX_VALUE:g}; scale it so that white is 1")
    return floats


def cut_crops(
    images: Iterable[ArrayLike], count: int, size: int, least: int, rng: np.random.Generator
) -> Floats:
    """`count` square crops from random places of the images in turn. Each image is read once.

    If an image is smaller than `size`, all crops shrink to fit it, down to `least`.
    """
    images = _as_sequence(images)
    chosen = rng.permutation(len(images))[:count].tolist()
    crops = None
    for turn, index in enumerate(track(chosen, "cutting crops")):
        image = bounded_image(images[index], f"image {index}")
        height, width, channels = image.shape
        size = min(size, height, width)
        if size < least:
            raise InputError(
                f"image {index} is {width}x{height}, and learning with these settings needs "
                f"{least}x{least}; leave it out, or lower patch_size or crop_size"
            )
        if crops is None:
            crops = _room_for_crops(count, size, channels)
        if channels != crops.shape[3]:
            raise InputError(
                f"image {index} has {channels} channel(s) and another has {crops.shape[3]}; "
                "make them all grey or all colour"
            )
        slots = np.arange(turn, count, len(chosen))
        windows = sliding_window_view(image, (size, size, channels))[:, :, 0]
        rows, columns = rng.integers(windows.shape[:2], size=(len(slots), 2)).T
        crops[slots, :size, :size] = windows[rows, columns]
    assert crops is not None
    return crops[:, :size, :size]


def _as_sequence(images: Iterable[ArrayLike]) -> Sequence[ArrayLike]:
    if isinstance(images, str) or not isinstance(images, Iterable):
        raise InputError(f"expected a sequence of image arrays, not {type(images).__name__}")
    if isinstance(images, np.ndarray) and (
        images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= MAX_CHANNELS)
    ):
        return [images]
    sequence = images if isinstance(images, Sequence | np.ndarray) else list(images)
    if len(sequence) == 0:
        raise InputError("there are no images to learn from; pass at least one")
    return sequence  # type: ignore[return-value]


def _room_for_crops(count: int, size: int, channels: int) -> Floats:
    if channels > MAX_CHANNELS:
        raise InputError(
            f"the images have {channels} channels, and the limit is {MAX_CHANNELS}; "
            "put the channels on the last axis"
        )
    if count * size**2 * channels > _MAX_CROP_VALUES:
        raise InputError(
            f"{count} crops of {size}x{size} would take over 2 GB; lower n_crops or crop_size"
        )
    return np.empty((count, size, size, channels), np.float32)


def interior_weights(crop_shape: tuple[int, ...], margin: int) -> Floats:
    """Weights that average over a group of crops, except within `margin` of their borders."""
    weights = np.zeros((GROUP, *crop_shape), np.float32)
    weights[:, margin : crop_shape[0] - margin, margin : crop_shape[1] - margin] = 1
    return weights / weights.sum()


class PatchStatistics(NamedTuple):
    """The mean of vectorised patches, and their principal axes by increasing variance."""

    mean: Doubles
    variances: Doubles
    axes: Doubles  # one in each row


def patch_statistics(crops: Floats, patch_size: int, *, centred: bool = False) -> PatchStatistics:
    """Statistics of the patches in the crops, thinned out if there are very many.

    With `centred`, only the axes that sum to zero in each channel are sought.
    """
    channels = crops.shape[3]
    windows = sliding_window_view(crops, (patch_size, patch_size, channels), (1, 2, 3))
    stride = int(np.sqrt(windows.size / _SAMPLE_VALUES)) + 1
    patches = windows[:, ::stride, ::stride].reshape(-1, patch_size**2 * channels)
    mean = patches.mean(0, dtype=np.float64)
    covariance = np.zeros((len(mean), len(mean)))
    for part in np.array_split(patches, 64):
        deviations = part - mean
        covariance += deviations.T @ deviations / len(patches)
    space = np.eye(len(mean))
    if centred:
        flat_patches = np.tile(np.eye(channels), patch_size**2)
        space = np.linalg.svd(flat_patches).Vh[channels:]
    variances, axes = np.linalg.eigh(space @ covariance @ space.T)
    return PatchStatistics(mean, variances.clip(0), axes.T @ space)
