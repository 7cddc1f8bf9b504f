"""What a scene needs of a photograph, wherever its pixels are kept."""

import hashlib
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from pyfoe.base.arrays import Mask, as_intensities, full_scale
from pyfoe.base.errors import InputError

Color = tuple[float, float, float]
Pixels = NDArray[Any]
WHITE: Color = (1.0, 1.0, 1.0)


class Layers(NamedTuple):
    """The read-only arrays of one photograph."""

    color: Pixels  # (h, w, 3) uint8, uint16 or float32, already over the background
    alpha: Pixels | None  # (h, w) coverage, in one of the same types
    mask: Mask | None  # (h, w), true where the pixel may be used

    def frozen(self) -> "Layers":
        for layer in self:
            if layer is not None:
                layer.flags.writeable = False
        return self


class Photo(ABC):
    """A photograph whose pixels are fetched when they are needed. Safe to share among threads."""

    size: tuple[int, int]  # width, height

    @abstractmethod
    def layers(self) -> Layers:
        """The pixels."""

    @abstractmethod
    def digest(self) -> bytes:
        """A hash that changes whenever the pixels do."""

    def preview(self) -> "Photo":
        """The same photograph, smaller if it is large and that makes it quicker to fetch."""
        return self

    @property
    def files(self) -> list[Path]:
        """The files that hold the pixels."""
        return []


class ArrayPhoto(Photo):
    """A photograph held in memory."""

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self.size = layers.color.shape[1], layers.color.shape[0]

    @classmethod
    def copy_of(
        cls, image: ArrayLike, mask: ArrayLike | None, background: Color, name: str
    ) -> "ArrayPhoto":
        """Check a caller's grey, RGB or RGBA array and copy it, so that it cannot change later."""
        pixels = np.asarray(image)
        if pixels.dtype.kind in "USO":
            raise InputError(
                f"{name} is a {type(image).__name__}, not an array of numbers; "
                "read files with pyfoe.load_scene or pyfoe.io.read_image"
            )
        if pixels.dtype not in (np.uint8, np.uint16):
            pixels = as_intensities(pixels, name)
            if pixels.size and pixels.mean() > 2:
                raise InputError(
                    f"{name} has floats up to {pixels.max():g}, but floats run from 0 to 1; "
                    "divide by 255, or pass uint8"
                )
        if pixels.ndim == 2:
            pixels = pixels[..., None]
        if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0:
            raise InputError(
                f"{name} has shape {np.shape(image)}; "
                "expected (height, width) or (height, width, 1 to 4 channels)"
            )
        alpha = None
        if pixels.shape[2] in (2, 4):
            pixels, alpha = (
                pixels[..., :-1],
                pixels[..., -1].clip(0, full_scale(pixels.dtype)).astype(pixels.dtype),
            )
        color = over_background(as_rgb(pixels), alpha, background)
        if mask is not None:
            mask = np.array(mask, bool)
            if mask.shape != color.shape[:2]:
                raise InputError(
                    f"the mask of {name} has shape {mask.shape}; expected {color.shape[:2]}"
                )
        return cls(Layers(np.array(color, order="C"), alpha, mask))

    def layers(self) -> Layers:
        return self._layers.frozen()

    def digest(self) -> bytes:
        return self._digest

    @cached_property
    def _digest(self) -> bytes:
        digest = hashlib.sha256()
        for layer in self._layers:
            digest.update(b"none" if layer is None else f"{layer.dtype}{layer.shape}".encode())
            digest.update(b"" if layer is None else np.ascontiguousarray(layer).data)
        return digest.digest()


def as_rgb(pixels: Pixels) -> Pixels:
    """Grey or colour pixels as (h, w, 3)."""
    pixels = np.atleast_3d(pixels)
    return pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)


def over_background(color: Pixels, alpha: Pixels | None, background: Color) -> Pixels:
    """``alpha color + (1 - alpha) background``, in the type of `color`."""
    if alpha is None:
        return color
    if color.dtype == alpha.dtype == np.uint8:
        red, green, blue = (round(255 * level) for level in background)
        canvas = Image.new("RGB", color.shape[1::-1], (red, green, blue))
        canvas.paste(Image.fromarray(color), mask=Image.fromarray(alpha))
        return np.asarray(canvas)
    alpha, blended = as_intensities(alpha, "alpha"), np.empty(color.shape, color.dtype)
    rounding = 0.5 if color.dtype.kind == "u" else 0
    for channel, level in enumerate(background):
        behind = np.float32(level * full_scale(color.dtype))
        blended[..., channel] = (color[..., channel] - behind) * alpha + (behind + rounding)
    return blended


def as_color(color: ArrayLike) -> Color:
    """A background given as a grey level or as red, green and blue, each from 0 to 1."""
    try:
        red, green, blue = np.broadcast_to(np.asarray(color, float), 3).tolist()
        if all(0 <= level <= 1 for level in (red, green, blue)):
            return red, green, blue
    except (TypeError, ValueError):
        pass
    raise InputError(f"background must be one or three numbers from 0 to 1, not {color!r}")
