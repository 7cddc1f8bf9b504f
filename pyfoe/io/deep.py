"""Colour pictures of more than 8 bits, which Pillow would reduce to 8 or refuse."""

import io
import struct
import sys
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from pyfoe.base.arrays import as_intensities, full_scale, to_bytes
from pyfoe.base.storage import PathLike
from pyfoe.scene.camera import checked_size
from pyfoe.scene.photo import Pixels

_PLAIN_OR_DEFLATED = (1, 8, 32946)  # the compressions that tifffile undoes by itself


class Tiff(NamedTuple):
    size: tuple[int, int]
    pixels: Pixels | None
    orientation: int
    icc_profile: bytes | None


def read_tiff(path: PathLike, *, decode: bool = True) -> Tiff | None:
    """A TIFF with several deep channels, as it is stored; None for any file that Pillow suits."""
    with Path(path).open("rb") as file:
        if file.read(2) not in (b"II", b"MM"):
            return None
    import tifffile  # slow to import, and seldom needed

    try:
        with tifffile.TiffFile(path) as tiff:
            return _read_page(tiff.pages.first, decode)
    except tifffile.TiffFileError as error:
        raise ValueError(error) from error


def _read_page(page: Any, decode: bool) -> Tiff | None:
    is_deep = page.dtype in (np.uint16, np.float16, np.float32, np.float64)
    is_known = (page.photometric, page.samplesperpixel) in ((1, 2), (2, 3), (2, 4))
    if not (is_deep and is_known and page.compression in _PLAIN_OR_DEFLATED):
        return None
    size, pixels = checked_size(page.imagewidth, page.imagelength), None
    if decode:
        pixels = np.moveaxis(page.asarray(), page.axes.index("S"), -1)
        pixels = _straightened(pixels) if page.extrasamples == (1,) else pixels
    return Tiff(size, pixels, page.tags.valueof("Orientation", 1), page.iccprofile)


def _straightened(pixels: Pixels) -> Pixels:
    """Undo the multiplication of colour by alpha."""
    floats = as_intensities(pixels, "the picture").copy()
    floats[..., :-1] /= np.maximum(floats[..., -1:], 1e-6)
    return as_type(floats, pixels.dtype)


def raw_mode(image: Any) -> str:
    """How Pillow is about to unpack the file's bytes, such as "RGB;16B"."""
    arguments = image.tile[0][3] if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def decode_twice(image: Any, path: PathLike) -> Pixels:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low."""

    def unpacked_as(unpacking: str) -> Pixels:
        with Image.open(path) as again:
            tiles: Any = []
            for tile in again.tile:
                rest: Any = tile[3]
                tiles.append(
                    tile._replace(
                        args=unpacking if isinstance(rest, str) else (unpacking, *rest[1:])
                    )
                )
            again.tile = tiles
            return np.array(again)

    channels, order = raw_mode(image).split(";16")
    if channels == "LA":
        return unpacked_as("RGBA").view(">u2").astype(np.uint16)
    little = order == "L" or (order == "N" and sys.byteorder == "little")
    low = unpacked_as(f"{channels};16{'B' if little else 'L'}")
    return np.asarray(image).astype(np.uint16) << 8 | low


def decode_ppm(image: Any) -> Pixels:
    _, _, offset, (_, white) = image.tile[0]
    shape = (image.height, image.width, 3) if image.mode == "RGB" else (image.height, image.width)
    image.fp.seek(offset)
    levels = np.frombuffer(image.fp.read(), ">u2", int(np.prod(shape))).reshape(shape)
    return as_type(levels / np.float32(white), np.dtype(np.uint16))


def as_type(pixels: Pixels, dtype: np.dtype) -> Pixels:
    if pixels.dtype == dtype:
        return pixels
    floats = as_intensities(pixels, "the picture")
    if dtype == np.uint16:
        return np.rint(floats.clip(0, 1) * full_scale(dtype)).astype(dtype)
    return to_bytes(floats) if dtype == np.uint8 else floats


def encode_png(pixels: Pixels, icc_profile: bytes | None) -> bytes:
    """Pillow writes 16 bits for plain grey only."""
    height, width, channels = pixels.shape
    rows = np.ascontiguousarray(pixels, ">u2").view(np.uint8).reshape(height, -1)
    up_filter = 2  # each row is stored as its difference from the row above
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, up_filter, axis=1)
    color_type = {2: 4, 3: 2, 4: 6}[channels]
    file = io.BytesIO()
    file.write(b"\x89PNG\r\n\x1a\n")
    header = struct.pack(">2I5B", width, height, 16, color_type, 0, 0, 0)
    PngImagePlugin.putchunk(file, b"IHDR", header)
    if icc_profile:
        PngImagePlugin.putchunk(file, b"iCCP", b"ICC Profile\0\0", zlib.compress(icc_profile))
    PngImagePlugin.putchunk(file, b"IDAT", zlib.compress(filtered.tobytes(), 1))
    PngImagePlugin.putchunk(file, b"IEND")
    return file.getvalue()


def encode_tiff(pixels: Pixels, icc_profile: bytes | None) -> bytes:
    import tifffile  # slow to import, and seldom needed

    file = io.BytesIO()
    tifffile.imwrite(
        file,
        pixels,
        photometric="rgb" if pixels.shape[2] >= 3 else "minisblack",
        planarconfig="contig",
        extrasamples=None if pixels.shape[2] == 3 else ["unassalpha"],
        iccprofile=icc_profile,
        metadata=None,
    )
    return file.getvalue()


def encode_ppm(pixels: Pixels, icc_profile: bytes | None) -> bytes:
    return b"P6 %d %d 65535\n" % pixels.shape[1::-1] + pixels.astype(">u2").tobytes()
