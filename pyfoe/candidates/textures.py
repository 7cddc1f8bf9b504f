"""Photos as the kernels read them: undistorted, oversampled, and packed as one word a texel.

A photo is oversampled twice with a Lanczos filter, so that reading it bilinearly does not blur it.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from pyfoe import kernels
from pyfoe.base.arrays import Bytes, Floats, Mask, as_intensities, to_bytes
from pyfoe.base.memory import MemoryCache
from pyfoe.base.threads import for_rows
from pyfoe.candidates.geometry import focal_length, index_matrix, pinhole_cover, scaled
from pyfoe.candidates.planes import smooth
from pyfoe.scene import Camera, Scene

Texels = NDArray[np.uint32]

FEATHER = 8  # pixels over which a photo fades out at its edge

_positions = MemoryCache(48 << 20, lambda array: array.nbytes)


def words(channels: Bytes) -> Texels:
    """View (h, w, 4) bytes as (h, w) words."""
    return channels.view("<u4")[..., 0]


def resized(channels: Bytes, camera: Camera) -> Bytes:
    """Four channels at a camera's size. As CMYK, Pillow filters each of them alike."""
    image = Image.frombytes("CMYK", channels.shape[1::-1], channels.tobytes())
    return np.array(image.resize((camera.width, camera.height), Image.Resampling.LANCZOS))


def undistorted(scene: Scene, index: int, pinhole: Camera) -> Bytes:
    """A photo as its pinhole cover, of any size, would see it: colour, then a fade at the edge."""
    return _through_cover(_faded(scene, index), scene.cameras[index], pinhole)


def solid(scene: Scene, index: int, pinhole: Camera) -> Mask | None:
    """Where a photo's pinhole cover shows a surface; None if that is everywhere."""
    camera, alpha, mask = scene.cameras[index], scene.alpha(index), scene.mask(index)
    if alpha is None and mask is None and camera.is_pinhole:
        return None
    channels = np.zeros((camera.height, camera.width, 4), np.uint8)
    channels[..., 3] = 255 if alpha is None else to_bytes(alpha)
    channels[..., 3] *= True if mask is None else mask
    return _through_cover(channels, camera, pinhole)[..., 3] > 32


def _through_cover(channels: Bytes, camera: Camera, pinhole: Camera) -> Bytes:
    if camera.is_pinhole:
        return resized(channels, pinhole)
    fine = scaled(camera, min(2, 2 * focal_length(pinhole) / focal_length(camera)))
    source = words(_with_blank_rim(resized(channels, fine)))
    lenses = fine.with_pose(np.eye(4)), pinhole.with_pose(np.eye(4))
    positions = _positions.get(lenses, lambda: _distorted_positions(*lenses))
    out = np.empty((pinhole.height, pinhole.width, 4), np.uint8)
    for_rows(kernels.stereo.resample, pinhole.height, source, positions, words(out))
    return out


def color_texture(scene: Scene, index: int, pinhole: Camera, detail: float) -> Texels:
    """What rendering reads. Below a `detail` of 1, it is first reduced by that factor."""
    if detail == 1:
        return words(_with_blank_rim(undistorted(scene, index, pinhole)))
    coarse = scaled(pinhole_cover(scene.cameras[index]), detail)
    return words(_with_blank_rim(resized(undistorted(scene, index, coarse), pinhole)))


def match_texture(scene: Scene, index: int, pinhole: Camera) -> tuple[Bytes, Texels]:
    """What matching reads: colour and detail at this camera's size, and packed at twice that."""
    channels = undistorted(scene, index, pinhole)
    shown = channels[..., 3] > 8
    grey = channels[..., 0].astype(np.float32)
    grey += channels[..., 1]
    grey += channels[..., 2]
    channels[..., 3] = (128.5 + (grey - smooth(grey, 1.5)) * (2 / 3)).clip(1, 255)
    doubled = resized(channels, scaled(pinhole, 2))
    if not shown.all():
        channels[..., 3] *= shown
        doubled[..., 3] *= shown.repeat(2, axis=0).repeat(2, axis=1)
    return channels, words(_with_blank_rim(doubled))


def _faded(scene: Scene, index: int) -> Bytes:
    color, mask = scene.images[index], scene.mask(index)
    height, width = color.shape[:2]
    channels = np.empty((height, width, 4), np.uint8)
    channels[..., :3] = (
        color if color.dtype == np.uint8 else to_bytes(as_intensities(color, "photo"))
    )
    channels[..., 3] = np.minimum.outer(_ramp(height), _ramp(width))
    if mask is not None and not mask.all():
        inside = ndimage.distance_transform_cdt(mask)
        fade = to_bytes((inside - 2) / FEATHER)  # resampling spreads masked colours by two pixels
        channels[..., 3] = np.minimum(channels[..., 3], fade)
    return channels


def _ramp(size: int) -> Bytes:
    steps = np.arange(1, size + 1)
    return to_bytes(np.minimum(steps, steps[::-1]) / FEATHER)


def _with_blank_rim(channels: Bytes) -> Bytes:
    """Kernels read the rim for all points outside, so it must show nothing."""
    channels[[0, -1], :, 3] = channels[:, [0, -1], 3] = 0
    return channels


def _distorted_positions(camera: Camera, pinhole: Camera) -> Floats:
    """For each pixel of `pinhole`, the array indices at which `camera` shows it."""
    (fx, skew, cx), (_, fy, cy) = index_matrix(camera)[:2]
    rays = pinhole.rays()
    positions = np.empty((2, pinhole.height, pinhole.width), np.float32)

    def distort(start: int, stop: int) -> None:
        with np.errstate(all="ignore"):
            x, y = camera.lens.distort(*np.moveaxis(rays[start:stop, :, :2], -1, 0))
        positions[:, start:stop] = fx * x + skew * y + cx, fy * y + cy

    for_rows(distort, pinhole.height)
    return positions
