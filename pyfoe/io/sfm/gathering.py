"""Putting upright pictures where COLMAP will read them."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, ImageOps
from scipy import ndimage

from pyfoe.base.errors import InputError, import_extra
from pyfoe.base.progress import track
from pyfoe.base.threads import thread_map
from pyfoe.io.images import OTHER_SUFFIXES, list_images, open_image, read_picture, write_image

_SHARPNESS_SIDE = 480
_LOCAL_ONLY = {"protocol_whitelist": "file"}  # a playlist in disguise must not reach the network


def copy_photos(source: Path, folder: Path, limit: int) -> int:
    """Copy a folder's photographs, or else those of its sub-folders, and count them."""
    photos = (
        list_images(source)
        or list_images(source / "images", recursive=True)
        or list_images(source, recursive=True)
    )
    if len(photos) > limit:
        raise InputError(f"{source} holds {len(photos)} photos; choose at most {limit}")
    unread = [path for path in source.iterdir() if path.suffix.lower() in OTHER_SUFFIXES]
    if unread and len(photos) < 3:
        raise InputError(f"pyfoe does not read {unread[0].suffix} files; export them as JPEG")
    root = (
        source / "images"
        if photos and all(p.is_relative_to(source / "images") for p in photos)
        else source
    )
    thread_map(lambda photo: _copy_upright(photo, folder / photo.relative_to(root)), photos)
    return len(photos)


def _copy_upright(photo: Path, copy: Path) -> None:
    """Poses describe the pixels as stored, so a portrait stored sideways would render sideways."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    with open_image(photo) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
        is_jpeg = image.format in ("JPEG", "MPO")
        upright = ImageOps.exif_transpose(image) if turned and is_jpeg else None
    if upright:  # with its EXIF data, from which COLMAP takes the focal length
        upright.save(copy, "JPEG", quality=97, subsampling=0, exif=upright.getexif())
    elif turned:
        write_image(copy, read_picture(photo))
    else:
        shutil.copyfile(photo, copy)


def extract_frames(video: Path, folder: Path, n_frames: int) -> int:
    """Write the sharpest frame of each of `n_frames` equal stretches, and count them."""
    av = import_extra("av", "sfm")
    written = 0
    try:
        with video.open("rb") as file, av.open(file, options=_LOCAL_ONLY) as container:
            if not container.streams.video:
                raise InputError(f"{video} holds no video; name a video or a folder of photos")
            total = sum(packet.size > 0 for packet in container.demux(video=0))
        with video.open("rb") as file, av.open(file, options=_LOCAL_ONLY) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            frames = track(container.decode(video=0), "frames", total)
            for index, frame in _sharpest(frames, max(1.0, total / n_frames)):
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                write_image(folder / f"frame_{index:06d}.jpg", pixels)
                written += 1
    except av.FFmpegError as error:
        raise InputError(
            f"{video} is damaged or is not a video ({error.strerror}); "
            "name a video or a folder of photos"
        ) from error
    return written


def _sharpest(frames: Iterable[Any], stretch: float) -> Iterator[tuple[int, Any]]:
    for _, group in groupby(enumerate(frames), lambda item: int(item[0] / stretch)):
        yield max(group, key=lambda item: _sharpness(item[1]))


def _sharpness(frame: Any) -> float:
    shrink = max(1, max(frame.width, frame.height) // _SHARPNESS_SIDE)
    size = {"width": max(1, frame.width // shrink), "height": max(1, frame.height // shrink)}
    gray = frame.to_ndarray(format="gray", **size)
    return float(ndimage.laplace(gray, np.float32).var())
