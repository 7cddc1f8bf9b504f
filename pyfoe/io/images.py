"""The one place where pictures are decoded and encoded."""

import io
import os
import posixpath
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image, UnidentifiedImageError

from pyfoe.base.arrays import as_intensities
from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike, atomic_write
from pyfoe.io import deep
from pyfoe.io.deep import as_type
from pyfoe.scene.camera import checked_size
from pyfoe.scene.photo import WHITE, Pixels, as_rgb, over_background

FORMATS = {
    ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF", ".ppm": "PPM",
    ".pgm": "PPM", ".pnm": "PPM", ".bmp": "BMP", ".webp": "WEBP",
}  # fmt: skip
OTHER_SUFFIXES = (".heic", ".heif", ".avif", ".exr", ".dng")  # of pictures that are not read
_READABLE = [*dict.fromkeys(FORMATS.values()), "GIF"]
_DAMAGE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    TypeError,
    LookupError,
    ArithmeticError,
    RuntimeError,
    struct.error,
    zlib.error,
)
# For each EXIF orientation: whether to mirror the stored pixels, then how many quarter turns
# anticlockwise set them upright.
_ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


@dataclass(frozen=True)
class Picture:
    """Everything in an image file that should survive editing it."""

    pixels: Pixels  # (h, w) grey or (h, w, 3) colour: uint8, uint16 or float32, as in the file
    alpha: Pixels | None = None  # (h, w), of the same type; the pixels are not multiplied by it
    icc_profile: bytes | None = None

    def with_pixels(self, image: ArrayLike) -> "Picture":
        """The same picture with other intensities, rounded to its bit depth."""
        return replace(self, pixels=as_type(np.asarray(image), self.pixels.dtype))

    def flattened(self) -> Pixels:
        """The pixels, with any transparency over white."""
        if self.alpha is None:
            return self.pixels
        color = over_background(as_rgb(self.pixels), self.alpha, WHITE)
        return color if self.pixels.ndim == 3 else color[..., 0]


def is_visible(name: str) -> bool:
    """Whether a file or folder is the user's, not a hidden one or an archiver's."""
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")


def without_picture_suffix(name: str) -> str:
    """The name less its suffix, unless that is only part of it, as in "house.003"."""
    stem, suffix = posixpath.splitext(name)
    return stem if suffix.lower() in (*FORMATS, *OTHER_SUFFIXES) else name


def list_images(folder: PathLike, *, recursive: bool = False) -> list[Path]:
    """The pictures in a folder, in plain string order, without hidden files."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = filter(is_visible, folders) if recursive else []
        found += [Path(parent, name) for name in files if is_visible(name)]
    return sorted((path for path in found if path.suffix.lower() in FORMATS), key=Path.as_posix)


def read_image(path: PathLike, *, upright: bool = True) -> Pixels:
    """A picture's pixels, (h, w) or (h, w, 3), at its own bit depth and over white."""
    return read_picture(path, upright=upright).flattened()


def read_picture(path: PathLike, *, upright: bool = True) -> Picture:
    """Decode a file. `upright` applies its EXIF orientation, as a viewer would."""
    with _decoding(path):
        tiff = deep.read_tiff(path)
    if tiff and tiff.pixels is not None:
        pixels = _orient(tiff.pixels, tiff.orientation if upright else 1)
        icc_profile = tiff.icc_profile
    else:
        pixels, icc_profile = _read_with_pillow(path, upright)
    if pixels.dtype.kind == "f":
        pixels = as_intensities(pixels, str(path))
    alpha = None
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        alpha = np.ascontiguousarray(pixels[..., -1])
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    return Picture(np.ascontiguousarray(pixels), alpha, icc_profile or None)


def _read_with_pillow(path: PathLike, upright: bool) -> tuple[Pixels, bytes | None]:
    with open_image(path) as image:
        icc_profile = None if image.mode in ("CMYK", "LAB") else image.info.get("icc_profile")
        if image.format == "TIFF":  # which Pillow always sets upright
            orientation = 1 if upright else _orientation(image)
            pixels = _orient(_decode(image, path), orientation, undo=True)
        else:
            pixels = _decode(image, path)
            pixels = _orient(pixels, _orientation(image)) if upright else pixels
    return pixels, icc_profile


def stored_size(path: PathLike) -> tuple[int, int]:
    """The width and height of the pixels as they are stored, from the header alone."""
    with _decoding(path):
        if tiff := deep.read_tiff(path, decode=False):
            return tiff.size
    with open_image(path) as image:
        if image.format == "TIFF":
            tags = image.getexif()
            return tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]
        return image.size


@contextmanager
def open_image(path: PathLike) -> Iterator[Image.Image]:
    """Open a picture without decoding it. Failures inside the block become an InputError."""
    with (
        _decoding(path),
        Path(path).open("rb") as file,
        Image.open(file, formats=_READABLE) as image,
    ):
        checked_size(*image.size)
        yield image


@contextmanager
def _decoding(path: PathLike) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist; check the name") from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{path} is damaged or is not a picture that pyfoe reads; "
            "save it as JPEG, PNG, TIFF, PPM, BMP or WebP"
        ) from error
    except Image.DecompressionBombError as error:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise InputError(f"{path} is past the limit of {limit} megapixels; reduce it") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be read: {error.strerror}") from error
        raise InputError(f"{path} is truncated or damaged ({error}); copy it again") from error


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _orient(pixels: Pixels, orientation: int, *, undo: bool = False) -> Pixels:
    mirrored, turns = _ORIENTATIONS.get(orientation, (0, 0))
    if mirrored:  # a reflection is its own inverse
        return np.rot90(pixels[:, ::-1], turns)
    return np.rot90(pixels, -turns if undo else turns)


def _decode(image: Any, path: PathLike) -> Pixels:
    """All channels at the file's own depth, with alpha last."""
    if image.format == "PPM" and image.tile[0][0] == "ppm" and image.tile[0][3][-1] > 255:
        return deep.decode_ppm(image)
    if image.mode in ("RGB", "RGBA") and ";16" in deep.raw_mode(image) and image.format != "BMP":
        return deep.decode_twice(image, path)
    if image.mode == "F":
        return np.array(image)
    if image.mode.startswith("I"):
        levels = np.array(image)
        if levels.min() < 0 or levels.max() > 65535:
            raise InputError("its samples are signed or 32-bit integers; save it with 16 bits")
        return levels.astype(np.uint16)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return np.array(image if image.mode == mode else image.convert(mode))


def image_format(path: PathLike) -> str:
    """The format that a file's suffix asks for."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise InputError(f"cannot tell what to write to {path}; end it in {', '.join(FORMATS)}")
    return FORMATS[suffix]


def write_image(path: PathLike, image: Picture | ArrayLike) -> None:
    """Write a picture, whole or not at all, in the format of the suffix. See `encode_image`."""
    data = encode_image(image, image_format(path))
    with atomic_write(path) as file:
        file.write(data)


def encode_image(image: Picture | ArrayLike, format: str = "PNG", *, quality: int = 95) -> bytes:
    """The bytes of an image file.

    An array is grey, grey and alpha, RGB or RGBA; uint16 keeps 16 bits, and other types get 8.
    A `Picture` keeps its depth, alpha and colour profile, as far as the format can hold them.
    """
    picture = image if isinstance(image, Picture) else _as_picture(np.asarray(image))
    if picture.alpha is None or format not in ("PNG", "TIFF", "WEBP"):
        pixels = picture.flattened()
    else:
        pixels = np.dstack([picture.pixels, picture.alpha])
    if format not in ("PNG", "TIFF", "PPM"):
        pixels = as_type(pixels, np.dtype(np.uint8))
    elif pixels.dtype.kind == "f" and format != "TIFF":
        pixels = as_type(pixels, np.dtype(np.uint16))
    if pixels.dtype != np.uint8 and pixels.ndim == 3:
        encode = {"PNG": deep.encode_png, "TIFF": deep.encode_tiff, "PPM": deep.encode_ppm}
        return encode[format](pixels, picture.icc_profile)
    options: dict[str, Any] = {
        "PNG": {"compress_type": zlib.Z_RLE},  # as small as the default on photos, and faster
        "JPEG": {"quality": quality, "subsampling": 0},
        "WEBP": {"lossless": True, "exact": True},
    }
    if format == "PPM" and pixels.dtype == np.uint16:
        pixels = pixels.astype(np.int32)
    file = io.BytesIO()
    Image.fromarray(pixels).save(
        file, format, icc_profile=picture.icc_profile, **options.get(format, {})
    )
    return file.getvalue()


def _as_picture(array: Pixels) -> Picture:
    if array.ndim not in (2, 3) or array.size == 0 or np.atleast_3d(array).shape[2] > 4:
        raise InputError(f"cannot write an array of shape {array.shape} as a picture")
    array = np.atleast_3d(as_type(array, np.dtype("u2" if array.dtype == np.uint16 else "u1")))
    channels = array.shape[2]
    pixels = array[..., :3] if channels >= 3 else array[..., 0]
    return Picture(pixels, array[..., -1] if channels in (2, 4) else None)
