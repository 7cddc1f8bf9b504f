"""Photographs that stay on disk until they are needed, and then in a cache of bounded size."""

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from pyfoe.base.arrays import Mask, as_intensities, full_scale
from pyfoe.base.errors import InputError
from pyfoe.base.memory import MemoryCache
from pyfoe.io.formats.text import read_bytes
from pyfoe.io.images import FORMATS, open_image, read_picture
from pyfoe.scene.photo import WHITE, Color, Layers, Photo, Pixels, as_rgb, over_background

CACHE_BYTES = 160 * 2**20

Size = tuple[int, int]
Stamp = tuple[int, ...]

_cache = MemoryCache(CACHE_BYTES, lambda layers: sum(x.nbytes for x in layers if x is not None))


@dataclass(frozen=True)
class MaskFile:
    """A picture whose black pixels are to be ignored, or, if `inverted`, the only ones to use."""

    path: Path
    inverted: bool = False

    def read(self, size: Size) -> Mask:
        picture = read_picture(self.path, upright=False)
        levels = np.atleast_3d(as_intensities(picture.pixels, str(self.path))).max(axis=2)
        if picture.alpha is not None:
            levels *= as_intensities(picture.alpha, str(self.path))
        # Masks hold 0 and 1, 0 and 255, or labels. JPEG leaves ripples around their zeros.
        lossy = self.path.suffix.lower() in (".jpg", ".jpeg")
        usable = (levels > (0.5 if lossy else 0)) != self.inverted
        return resample(usable.astype(np.uint8) * 255, size) > 250


@dataclass(frozen=True)
class FilePhoto(Photo):
    """A file's pixels as they are stored, resampled to `size`."""

    path: Path
    size: Size
    mask: MaskFile | None = None
    background: Color = WHITE
    alpha_is_mask: bool = False

    def layers(self) -> Layers:
        key = (self, *map(_stamp, self.files))
        return _cache.get(key, lambda: self._decode().frozen())

    def digest(self) -> bytes:
        contents = [_file_digest(path, _stamp(path)) for path in self.files]
        inverted = self.mask is not None and self.mask.inverted
        settings = (self.size, self.background, self.alpha_is_mask, inverted)
        return hashlib.sha256(repr((contents, settings)).encode()).digest()

    def preview(self) -> Photo:
        width, height = self.size
        is_large = width * height > 2_000_000 and min(width, height) >= 4
        return replace(self, size=(width // 4, height // 4)) if is_large else self

    @property
    def files(self) -> list[Path]:
        return [self.path, self.mask.path] if self.mask else [self.path]

    def _decode(self) -> Layers:
        mask = self.mask.read(self.size) if self.mask else None
        if FORMATS.get(self.path.suffix.lower()) != "TIFF":
            with open_image(self.path) as image:
                if image.format in ("JPEG", "MPO"):
                    return Layers(_decode_jpeg(image, self.size), None, mask)
        picture = read_picture(self.path, upright=False)
        color, alpha = as_rgb(picture.pixels), None
        if picture.alpha is not None and picture.alpha.min() < full_scale(picture.alpha.dtype):
            color = over_background(color, picture.alpha, self.background)
            alpha = resample(picture.alpha, self.size)
        if alpha is not None and self.alpha_is_mask:
            opaque = alpha > 0.98 * full_scale(alpha.dtype)
            alpha, mask = None, opaque if mask is None else mask & opaque
        return Layers(resample(color, self.size), alpha, mask)


def _stamp(path: Path) -> Stamp:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(
            f"{path} can no longer be read ({error.strerror}); put it back, or load the scene again"
        ) from error
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=16384)
def _file_digest(path: Path, stamp: Stamp) -> bytes:
    return hashlib.sha256(read_bytes(path)).digest()


def _decode_jpeg(image: Image.Image, size: Size) -> Pixels:
    """JPEG can be decoded at 1/2, 1/4 or 1/8 of its size, for a fraction of the work."""
    draft = image.draft("RGB", size)
    color = image if image.mode == "RGB" else image.convert("RGB")
    return np.asarray(_resize(color, size, draft[1] if draft else None))


def _resize(
    image: Image.Image, size: Size, box: tuple[int, int, float, float] | None = None
) -> Image.Image:
    """Average whole blocks of pixels if the sizes allow it; else use a filter about as sharp."""
    width, height = box[2:] if box else image.size
    if width % size[0] == 0 and height % size[1] == 0:
        factors = int(width // size[0]), int(height // size[1])
        return image if factors == (1, 1) else image.reduce(factors)
    # Hamming's window is so narrow that, for a slight reduction, it shifts pixels.
    slight = width < 1.9 * size[0]
    return image.resize(size, Image.Resampling.BICUBIC if slight else Image.Resampling.HAMMING, box)


def resample(pixels: Pixels, size: Size) -> Pixels:
    """An (h, w) or (h, w, 3) picture at another size, (width, height), in the same type."""
    if pixels.shape[1::-1] == size:
        return pixels
    if pixels.dtype == np.uint8 or (pixels.ndim == 2 and pixels.dtype == np.float32):
        return np.asarray(_resize(Image.fromarray(pixels), size))
    if pixels.ndim == 3:
        return np.dstack([resample(plane, size) for plane in np.moveaxis(pixels, 2, 0)])
    floats = resample(pixels.astype(np.float32), size)
    return (floats if pixels.dtype.kind == "f" else np.rint(floats)).astype(pixels.dtype)
