"""The depth map of one photo: plane sweeps against its neighbours, with semi-global matching.

A rough map comes first, at half size and over a generous range. The neighbours' rough maps then
tell the fine sweep where to look, what each neighbour cannot see, and what it agrees with.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Bytes, Floats, Ints
from pyfoe.base.threads import thread_map
from pyfoe.candidates.geometry import focal_length, from_indices, scaled
from pyfoe.candidates.placement import DepthMap, Placed, kernel_arguments
from pyfoe.candidates.planes import median, smooth
from pyfoe.candidates.textures import Texels, words
from pyfoe.scene import Camera

PLANE_BLOCK = 32  # planes come in blocks that fill the widest vector
MAX_PLANES = 224  # a sweep holds four bytes for each pixel and plane
# As shares of a complete mismatch: the price of a step of one plane, and of a jump in a flat area.
STEP_PENALTY, JUMP_PENALTY = 0.03, 0.3
WINDOW_MARGIN = 10  # planes
EDGE_CONTRAST = 13  # the change in grey level that halves the price of a jump

Span = tuple[float, float]  # of inverse depth: far, near


class MatchView(NamedTuple):
    """A photo at the size at which it is matched."""

    camera: Camera
    channels: Bytes
    texture: Texels  # at twice the camera's size
    depth: DepthMap | None = None  # a rough map, once there is one


def rough_depth(view: MatchView, neighbors: Sequence[MatchView], span: Span) -> DepthMap:
    """Look beyond the expected depths too: sparse points miss the sky and near, plain things."""
    low, high = span
    margin = high - low
    return _sweep(view, neighbors, (max(low - 0.3 * margin, 1e-3 * high), high + 0.6 * margin))


def fine_depth(view: MatchView, neighbors: Sequence[MatchView], span: Span) -> DepthMap:
    """The final map, for photos that all have a rough one, cross-checked against those."""
    depth = _sweep(view, neighbors, span)
    confirmed = support(view._replace(depth=depth), neighbors) > 0
    confirmed &= smooth(confirmed.astype(np.float32), 4) > 0.65  # small islands agree by chance
    np.negative(depth.inverse_depth, out=depth.inverse_depth, where=~confirmed)
    return depth


def confirmed_span(view: MatchView, neighbors: Sequence[MatchView], expected: Span) -> Span:
    """The expected inverse depths, widened to the rough ones that other photos confirm."""
    assert view.depth is not None
    inverse_depth, step = view.depth
    confirmed = inverse_depth[support(view, neighbors) >= min(2, len(neighbors))]
    if len(confirmed) < 0.02 * inverse_depth.size:
        return expected
    low, high = np.quantile(confirmed, (0.002, 0.998))
    return min(expected[0], max(low - step, low / 2)), max(expected[1], high + step)


def support(view: MatchView, neighbors: Sequence[MatchView]) -> Floats:
    """For each pixel of a view's depth map, how many neighbours' maps agree with it."""
    assert view.depth is not None
    counts = np.empty_like(view.depth.inverse_depth)
    kernels.stereo.cross_check(view.depth.inverse_depth, *_placed(view, neighbors), counts)
    return counts


def _placed(
    view: MatchView, neighbors: Sequence[MatchView]
) -> tuple[list[Texels], list[Floats], Floats]:
    return kernel_arguments(
        [
            Placed(other.texture, other.depth, from_indices(view.camera, scaled(other.camera, 2)))
            for other in neighbors
        ]
    )


def _parallax_rate(camera: Camera, neighbors: Sequence[MatchView]) -> float:
    """Pixels of parallax in a typical neighbour, per unit of inverse depth."""
    offsets = np.array([other.camera.center - camera.center for other in neighbors])
    sideways = np.linalg.norm(offsets @ camera.rotation.T * (1, 1, 0.4), axis=1)
    return focal_length(camera) * float(np.median(sideways))


def _sweep(view: MatchView, neighbors: Sequence[MatchView], span: Span) -> DepthMap:
    """Search planes about a pixel of parallax apart."""
    height, width = view.camera.height, view.camera.width
    rate = _parallax_rate(view.camera, neighbors)
    wanted = min(rate * (span[1] - span[0]), MAX_PLANES)
    n_planes = PLANE_BLOCK * max(1, int(wanted / PLANE_BLOCK + 0.75))
    planes, spacing = np.linspace(*span, n_planes, retstep=True, dtype=np.float32)
    reference = np.pad(words(view.channels), 1, "edge")
    channels = reference.view(np.uint8).reshape(*reference.shape, 4)
    costs = np.empty((height, width, n_planes), np.int16)
    windows = _windows(view, planes)
    arguments = reference, _strictness(channels[..., 3]), *_placed(view, neighbors), planes, windows
    thread_map(lambda band: kernels.stereo.match(*arguments, costs, band), range(len(windows)))
    best = _aggregate(costs, np.ascontiguousarray(channels[..., 1]))
    return DepthMap(planes[0] + median(best) * np.float32(spacing), max(float(spacing), 1 / rate))


def _windows(view: MatchView, planes: Floats) -> Ints:
    """The first and last plane to try in each tile: those near what the rough map shows there."""
    tile = kernels.stereo.MATCH_TILE
    rows, columns = -(-view.camera.height // tile), -(-view.camera.width // tile)
    if view.depth is None:
        return np.tile(np.array([0, len(planes)], np.int32), (rows, columns, 1))
    rough = view.depth.inverse_depth
    down, across = np.divide(rough.shape, (view.camera.height, view.camera.width))
    windows = np.empty((rows, columns, 2), np.int32)
    for row, column in np.ndindex(rows, columns):
        top, left = (
            max(0, int((row - 0.4) * tile * down)),
            max(0, int((column - 0.4) * tile * across)),
        )
        near = rough[
            top : int((row + 1.4) * tile * down), left : int((column + 1.4) * tile * across)
        ]
        near = near[near > 0]
        ends = np.searchsorted(planes, (near.min(), near.max())) if near.size else (len(planes), 0)
        windows[row, column] = np.add(ends, (-WINDOW_MARGIN, WINDOW_MARGIN))
    return windows


def _strictness(detail: Bytes) -> Floats:
    """Where a photo is busy, even the right depth matches poorly, so the costs saturate later."""
    contrast = smooth(np.abs(detail - np.float32(128)), 1.5)
    return np.dstack([0.5 / (45 + 6 * contrast), 0.5 / (6 + 2.5 * contrast)])


def _aggregate(costs: np.ndarray, grey: Bytes) -> Floats:
    unit = kernels.stereo.MISMATCH
    jumps = np.maximum(JUMP_PENALTY / (1 + np.arange(256) / EDGE_CONTRAST), STEP_PENALTY) * unit
    best = np.empty(costs.shape[:2], np.float32)
    kernels.stereo.aggregate(costs, grey, round(STEP_PENALTY * unit), jumps.astype(np.int16), best)
    return best
