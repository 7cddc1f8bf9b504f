"""Paths as nerfstudio's camera_path.json. `pyfoe.io.load_cameras` reads their cameras."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike, atomic_write
from pyfoe.io.formats.text import json_number, read_json
from pyfoe.scene import Camera
from pyfoe.scene.blame import blaming
from pyfoe.scene.camera import GL_FLIP

DEFAULT_FPS = 30


def camera_path_json(cameras: Sequence[Camera], fps: float = DEFAULT_FPS) -> str:
    """The text of the file. The format keeps each camera's pose and vertical field of view only."""
    if len({(camera.width, camera.height) for camera in cameras}) != 1:
        raise InputError("a camera path needs at least one camera, and all of one size")
    entries = [
        {
            "camera_to_world": (camera.world_from_cam @ GL_FLIP).ravel().tolist(),
            "fov": math.degrees(2 * math.atan(camera.height / 2 / camera.K[1, 1])),
            "aspect": camera.width / camera.height,
        }
        for camera in cameras
    ]
    document = {
        "version": 1,
        "coordinates": "scene",
        "camera_type": "perspective",
        "render_width": cameras[0].width,
        "render_height": cameras[0].height,
        "fps": fps,
        "seconds": len(cameras) / fps,
        "camera_path": entries,
    }
    return json.dumps(document)


def save_camera_path(path: PathLike, cameras: Sequence[Camera], fps: float = DEFAULT_FPS) -> None:
    """Write cameras, in the scene's coordinates, as a file that ``pyfoe render --path`` takes."""
    with atomic_write(path) as file:
        file.write(camera_path_json(cameras, fps).encode())


def frame_rate(path: Path) -> float:
    """The frames a second that a file of cameras asks for."""
    document = read_json(path) if path.suffix.lower() == ".json" else {}
    with blaming(path):
        seconds = json_number(document, "seconds", 0)
        if seconds > 0 and "camera_path" in document:  # as in nerfstudio, the length wins
            return round(len(document["camera_path"]) / seconds, 3)
        return json_number(document, "fps", DEFAULT_FPS)
