"""Small convolutional networks on the compiled filter bank.

`Network.valid` uses only slicing and addition, so training runs the same code on its own layers.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Floats, cuts
from pyfoe.base.storage import load_archive
from pyfoe.base.threads import thread_map
from pyfoe.kernels.filters import FilterBank

WEIGHTS = Path(__file__).parents[1] / "weights"
KIND, FORMAT_VERSION = "network", 1
BAND_ROWS, BAND_COLUMNS = 64, 640  # the pixels that pass through all layers together


def trim(planes: Any, like: Any) -> Any:
    """The middle of `planes`, as large as `like`."""
    rows, columns = ((planes.shape[axis] - like.shape[axis]) // 2 for axis in (-2, -1))
    return planes[..., rows : rows + like.shape[-2], columns : columns + like.shape[-1]]


def in_bands(
    function: Callable[[Floats], Floats], margin: int, n_outputs: int, *parts: Floats
) -> Floats:
    """Apply a function that uses up `margin` pixels on each side to the planes of all the parts,
    repeating their rim."""
    channels, (height, width) = sum(map(len, parts)), parts[0].shape[1:]
    out = np.empty((n_outputs, height, width), np.float32)

    def band(bounds: tuple[tuple[int, int], ...]) -> None:
        rows, columns = (slice(max(start - margin, 0), stop + margin) for start, stop in bounds)
        pieces = [part[:, rows, columns] for part in parts]
        top, left = (max(margin - start, 0) for start, _ in bounds)
        bottom, right = top + pieces[0].shape[1], left + pieces[0].shape[2]
        shape = [stop - start + 2 * margin for start, stop in bounds]
        padded = np.empty((channels, *shape), np.float32)
        np.concatenate(pieces, out=padded[:, top:bottom, left:right])
        filled = padded[:, top:bottom]
        filled[..., :left], filled[..., right:] = filled[..., [left]], filled[..., [right - 1]]
        padded[:, :top], padded[:, bottom:] = padded[:, [top]], padded[:, [bottom - 1]]
        out[:, slice(*bounds[0]), slice(*bounds[1])] = function(padded)

    thread_map(band, product(cuts(height, BAND_ROWS), cuts(width, BAND_COLUMNS)))
    return out


class Network:
    """A rectified layer, rectified layers that each add to their input, and a linear layer."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self.layers = layers
        self.margin = sum(layer.shrink[0] for layer in layers) // 2

    @classmethod
    def from_arrays(cls, dilations: Sequence[int], arrays: Mapping[str, Floats]) -> "Network":
        return cls(
            [
                FilterBank(arrays[f"filters_{i}"], arrays[f"biases_{i}"], dilation=dilation)
                for i, dilation in enumerate(dilations)
            ]
        )

    def valid(self, planes: Any) -> Any:
        """The outputs for pixels that are `margin` or more from the edge."""
        first, *middle, last = self.layers
        planes = first(planes, rectify=True)
        for layer in middle:
            change = layer(planes, rectify=True)
            planes = trim(planes, change) + change
        return last(planes)

    def __call__(self, planes: Floats) -> Floats:
        """From (channels, h, w) to (outputs, h, w)."""
        return in_bands(self.valid, self.margin, self.layers[-1].n_filters, planes)


def shipped(name: str) -> tuple[Network, Mapping[str, Floats]]:
    """One of pyfoe's own networks, and all the arrays of its file."""
    return _shipped(name, kernels.active)


@cache
def _shipped(name: str, build: str) -> tuple[Network, Mapping[str, Floats]]:
    header, arrays = load_archive(WEIGHTS / f"{name}.npz", KIND, FORMAT_VERSION)
    return Network.from_arrays(header["dilations"], arrays), arrays
