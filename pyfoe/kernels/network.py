"""Small convolutional networks on the compiled filter bank.

`Network.valid` uses only slicing and addition, so training runs the same code on its own layers.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Floats
from pyfoe.base.storage import load_archive
from pyfoe.base.threads import thread_map
from pyfoe.kernels.filters import FilterBank

WEIGHTS = Path(__file__).parents[1] / "weights"
KIND, FORMAT_VERSION = "network", 1
BAND = 64  # rows that pass through all layers together


def trim(planes: Any, like: Any) -> Any:
    """The middle of `planes`, as large as `like`."""
    rows, columns = ((planes.shape[axis] - like.shape[axis]) // 2 for axis in (-2, -1))
    return planes[..., rows : rows + like.shape[-2], columns : columns + like.shape[-1]]


def in_bands(function: Callable[[Floats], Floats], margin: int, *parts: Floats) -> Floats:
    """Apply a function that uses up `margin` pixels on each side to the planes of all the parts,
    repeating their rim."""
    channels, (height, width) = sum(map(len, parts)), parts[0].shape[1:]
    bounds = np.linspace(0, height, -(-height // BAND) + 1).astype(int)

    def band(index: int) -> Floats:
        top, bottom = bounds[index] - margin, bounds[index + 1] + margin
        padded = np.empty((channels, bottom - top, width + 2 * margin), np.float32)
        first, last = max(top, 0) - top, min(bottom, height) - top
        inside = padded[:, first:last, margin : margin + width]
        np.concatenate([part[:, max(top, 0) : bottom] for part in parts], out=inside)
        padded[:, first:last, :margin] = padded[:, first:last, margin, None]
        padded[:, first:last, margin + width :] = padded[:, first:last, margin + width - 1, None]
        padded[:, :first], padded[:, last:] = padded[:, first, None], padded[:, last - 1, None]
        return function(padded)

    return np.concatenate(thread_map(band, range(len(bounds) - 1)), axis=1)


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
        return in_bands(self.valid, self.margin, planes)


def shipped(name: str) -> tuple[Network, Mapping[str, Floats]]:
    """One of pyfoe's own networks, and all the arrays of its file."""
    return _shipped(name, kernels.active)


@cache
def _shipped(name: str, build: str) -> tuple[Network, Mapping[str, Floats]]:
    header, arrays = load_archive(WEIGHTS / f"{name}.npz", KIND, FORMAT_VERSION)
    return Network.from_arrays(header["dilations"], arrays), arrays
