"""A coloured point cloud, merged from rendered views and written as binary PLY."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pyfoe.base.arrays import Doubles, Floats, Mask
from pyfoe.base.storage import atomic_write
from pyfoe.scene import Camera
from pyfoe.tour.frame import Frame

_VERTEX = np.dtype([("position", "<f4", 3), ("color", "u1", 3)])
_MIN_CONFIDENCE = 64  # of 255
_SAME_SURFACE = 0.03  # relative difference in depth
_REMEMBERED_VIEWS = 3


def write_cloud(path: Path, views: Iterable[tuple[Camera, Frame]]) -> None:
    """Write the trusted pixels of each view, in world coordinates, less those just written."""
    recent: list[tuple[Camera, Floats]] = []
    count = 0
    with atomic_write(path) as file:
        file.write(_header(count))
        for camera, frame in views:
            assert frame.depth is not None and frame.confidence is not None
            trusted = _is_smooth(frame.depth) & (frame.confidence >= _MIN_CONFIDENCE)
            points = camera.unproject(np.argwhere(trusted)[:, ::-1] + 0.5, frame.depth[trusted])
            new = np.isfinite(points[:, 0])
            for earlier in recent:
                new[new] = ~_is_seen(points[new], *earlier)
            vertices = np.empty(np.count_nonzero(new), _VERTEX)
            vertices["position"], vertices["color"] = points[new], frame.image[trusted][new]
            file.write(vertices.tobytes())
            count += len(vertices)
            recent = [(camera, np.where(trusted, frame.depth, np.nan)), *recent][:_REMEMBERED_VIEWS]
        file.seek(0)
        file.write(_header(count))


def _is_smooth(depth: Floats) -> Mask:
    """False on the background, and at steps in depth, whose pixels float between two surfaces."""
    padded = np.pad(depth, 1, "edge")
    neighbours = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    with np.errstate(invalid="ignore"):
        return np.all([abs(other - depth) < 2 * _SAME_SURFACE * depth for other in neighbours], 0)


def _is_seen(points: Doubles, camera: Camera, depth: Floats) -> Mask:
    pixels, z, seen = camera.project(points)
    x, y = np.minimum(pixels[seen], (camera.width - 1, camera.height - 1)).astype(int).T
    seen[seen] = np.abs(depth[y, x] - z[seen]) < _SAME_SURFACE * z[seen]
    return seen


def _header(count: int) -> bytes:
    """Always of one length, so that it can be rewritten when the count is known."""
    lines = [
        "ply",
        "format binary_little_endian 1.0",
        "comment made by pyfoe".ljust(40 - len(str(count))),
        f"element vertex {count}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        "end_header\n",
    ]
    return "\n".join(lines).encode()
