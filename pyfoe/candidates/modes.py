"""The paper's kind of candidates: colours on which the photos agree at some depth along a ray."""

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Floats
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import check_count, check_number
from pyfoe.base.threads import thread_map
from pyfoe.candidates.geometry import focal_length, from_rays, pinhole_cover, scaled
from pyfoe.candidates.planes import fill
from pyfoe.candidates.selection import Rig
from pyfoe.candidates.textures import color_texture
from pyfoe.cube import MAX_LABELS, ColorCube
from pyfoe.scene import Camera, Scene

MAX_DEPTHS = 4096
MAX_CANDIDATES = 1 << 29  # pixels x labels, at 20 bytes each
AUTOMATIC_DEPTHS = (16, 192)
SAMPLES_PER_BAND = 20_000_000  # a tenth of a second


def color_modes(
    scene: Scene,
    camera: Camera,
    n_views: int = 8,
    n_depths: int | None = None,
    n_labels: int = 8,
    *,
    truncation: float = 0.3,
    merge_distance: float = 0.02,
) -> ColorCube:
    """The cheapest distinct colours along each ray of a new view.

    At one depth a colour c costs ``mean(min(|c - c_i|, truncation) ** 2)`` over the colours c_i of
    the photos there. A photo that does not show the point pays the full price.

    Parameters
    ----------
    n_views : how many photos to read, up to 16. Time grows in proportion.
    n_depths : how many depths to try, evenly spaced in inverse depth. By default, enough for steps
        of half a pixel in the photos, from 16 to 192. Time grows in proportion.
    n_labels : the most candidates to keep for a pixel, at 20 bytes each.
    truncation : the RGB distance, on a scale of 0 to 1, past which a photo counts as occluded.
        Raising it blends more photos, and leaves ghosts at edges.
    merge_distance : a colour this close to a cheaper one is dropped.

    Confidence is 1 where all the photos agree, and 0 where no two do. A pixel that no photo shows
    gets one candidate, filled in from the pixels around it, at infinite depth.
    """
    check_count("n_views", n_views, high=kernels.stereo.MAX_VIEWS)
    check_count("n_labels", n_labels, high=MAX_LABELS)
    limit = check_number("truncation", truncation, 1e-3, 2) ** 2
    merge_limit = check_number("merge_distance", merge_distance, high=2) ** 2
    if camera.width * camera.height * n_labels > MAX_CANDIDATES:
        raise InputError(
            f"{camera.width}x{camera.height} pixels with {n_labels} labels are past the limit of "
            f"{MAX_CANDIDATES:,} candidates; render a smaller view, or lower n_labels"
        )
    near, far = scene.depth_range(camera)
    chosen, _ = Rig(list(map(pinhole_cover, scene.cameras))).sources(
        pinhole_cover(camera), (near, far), n_views
    )
    sources = [_no_finer_than(pinhole_cover(scene.cameras[index]), camera) for index in chosen]
    matrices = np.array([from_rays(camera, source) for source in sources], np.float32)
    if n_depths is None:
        n_depths = _depth_count(matrices, near, far)
    planes = 1 / np.linspace(1 / far, 1 / near, check_count("n_depths", n_depths, high=MAX_DEPTHS))
    textures = thread_map(
        lambda pair: color_texture(scene, *pair, 1), zip(chosen, sources, strict=True)
    )
    rays = camera.rays()
    shape = (*rays.shape[:2], n_labels)
    colors, costs, depths = (np.empty(s, np.float32) for s in ((*shape, 3), shape, shape))
    arguments = textures, matrices, rays, planes.astype(np.float32), limit, merge_limit
    rows = int(np.clip(SAMPLES_PER_BAND // (shape[1] * n_depths * len(chosen)), 1, 4))
    thread_map(
        lambda top: kernels.stereo.color_modes(
            *arguments, colors, costs, depths, top, min(top + rows, len(rays))
        ),
        range(0, len(rays), rows),
    )
    _fill_unseen(colors[:, :, 0], costs[:, :, 0], limit, scene.background)
    agreeing = len(chosen) * (1 - costs[:, :, 0] / np.float32(limit))
    confidence = ((agreeing - 1) / max(len(chosen) - 1, 1)).clip(0, 1)
    return ColorCube.trusted(colors, costs, depths, confidence)


def _no_finer_than(source: Camera, camera: Camera) -> Camera:
    """A photo much finer than the new view is reduced, or its samples would alias."""
    scale = 1.5 * focal_length(camera) / focal_length(source)
    return scaled(source, min(scale, 1))


def _depth_count(matrices: Floats, near: float, far: float) -> int:
    """Twice the longest shift, from near to far, of the view's axis in a photo."""
    ends = matrices @ np.array([[0, 0], [0, 0], [1, 1], [1 / near, 1 / far]])
    in_front = ends[(ends[:, 2] > 0).all(axis=1)]
    shifts = np.abs(np.diff(in_front[:, :2] / in_front[:, 2:]))
    return int(np.clip(2 * shifts.max(initial=0), *AUTOMATIC_DEPTHS))


def _fill_unseen(
    colors: Floats, costs: Floats, limit: float, background: tuple[float, ...]
) -> None:
    """Give each pixel with no mode the colour of its surroundings, at the full price."""
    unseen = np.isinf(costs)
    if unseen.any():
        known = (~unseen).astype(np.float32)
        for channel, default in enumerate(background):
            plane = np.ascontiguousarray(colors[..., channel])
            np.copyto(colors[..., channel], fill(plane, known, default), where=unseen)
        costs[unseen] = limit
