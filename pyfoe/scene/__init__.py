"""Cameras, and scenes of posed photographs. Nothing here knows a file format."""

from pyfoe.scene.camera import Camera
from pyfoe.scene.lens import Lens
from pyfoe.scene.scene import Scene

__all__ = ["Camera", "Lens", "Scene", "check_poses"]


def check_poses(scene: Scene) -> None:
    """Not written yet."""
