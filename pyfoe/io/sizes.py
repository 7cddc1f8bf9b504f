"""Choosing the size at which a capture is loaded."""

import math
from pathlib import Path

from pyfoe.base.errors import InputError
from pyfoe.io.formats.capture import Capture
from pyfoe.io.images import stored_size
from pyfoe.io.pairing import Copy
from pyfoe.io.photos import Size
from pyfoe.scene.camera import Camera

DEFAULT_SIDE = 1600
# Resizers round in their own ways: LLFF's makes images_8 at 12%, not 12.5%.
_ROUNDING = 0.045


def choose_copy(
    capture: Capture, copies: list[Copy], downscale: float | None
) -> tuple[Copy, float]:
    """The folder to read, and the factor by which to divide the calibrated size."""
    index = next(index for index, file in enumerate(copies[0].files) if file)
    sizes = [stored_size(file) for copy in copies if (file := copy.files[index])]
    camera = capture.shots[index].camera_for(sizes[0])
    sides, full = [max(size) for size in sizes], max(camera.width, camera.height)
    if downscale is None:
        # Photos may differ in size, and the largest must fit too.
        cameras = [shot.camera for shot in capture.shots if isinstance(shot.camera, Camera)]
        limit = DEFAULT_SIDE * full / max([full, *(max(c.width, c.height) for c in cameras)])
        fitting = [side for side in sides if side <= limit]
        downscale = full / max(fitting) if fitting else math.ceil(full / limit)
    wanted = full / downscale
    large_enough = [side for side in sides if side >= wanted * (1 - _ROUNDING) - 1]
    if not large_enough:
        largest = sides.index(max(sides))
        width, height = sizes[largest]
        raise InputError(
            f"the cameras were calibrated at {camera.width}x{camera.height}, but the largest "
            f"photos, in {copies[largest].folder.path}, are {width}x{height}; "
            f"use a downscale of {full / max(sides):.3g} or more, or leave it out"
        )
    return copies[sides.index(min(large_enough))], downscale


def reduced_size(camera: Camera, actual: Size, downscale: float) -> Size:
    """The calibrated size over `downscale`, or the file's own if that is smaller or as good."""
    width, height = camera.width / downscale, camera.height / downscale
    if max(actual) < max(width, height) + 1:
        return actual
    return max(1, round(width)), max(1, round(height))


def check_shape(path: Path, actual: Size, expected: Size, owner: str) -> None:
    """Refuse a picture that is not a resampled copy of one of the expected size."""

    def fits(width: int, height: int) -> bool:
        across, down = width / expected[0], height / expected[1]
        return abs(across - down) <= max(1, across) * (1 / expected[0] + 1 / expected[1]) * 1.01

    if fits(*actual):
        return
    mismatch = f"{path} is {actual[0]}x{actual[1]}, but {owner} is {expected[0]}x{expected[1]}"
    if fits(*actual[::-1]):
        raise InputError(
            f"{mismatch}: it has been rotated, perhaps by a program that applied its EXIF "
            "orientation; poses describe the pixels as stored, so rotate it back"
        )
    raise InputError(
        f"{mismatch}: it is cropped or undistorted, or is another file; use the original"
    )
