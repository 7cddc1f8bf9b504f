"""Cameras, and scenes of posed photographs. Nothing here knows a file format."""

from pyfoe.scene.camera import Camera
from pyfoe.scene.check import PoseReport, assess_poses, check_poses
from pyfoe.scene.lens import Lens
from pyfoe.scene.scene import Scene

__all__ = ["Camera", "Lens", "PoseReport", "Scene", "assess_poses", "check_poses"]
