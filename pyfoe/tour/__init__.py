"""Camera paths, and their rendering to frames, videos and point clouds."""

from pyfoe.tour.camera_path import save_camera_path
from pyfoe.tour.paths import default_kind, default_path, interpolate, orbit, spiral, stabilize
from pyfoe.tour.render import Tour, render_path

__all__ = [
    "Tour",
    "default_kind",
    "default_path",
    "interpolate",
    "orbit",
    "render_path",
    "save_camera_path",
    "spiral",
    "stabilize",
]
