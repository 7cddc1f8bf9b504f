"""nerfstudio's camera_path.json, whose poses are in the frame that it trained in."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError
from pyfoe.io.formats.capture import Capture, Shot
from pyfoe.io.formats.colmap_models import unsupported
from pyfoe.io.formats.text import json_number, json_objects, read_json
from pyfoe.io.formats.transforms import focal_from_angle, pose_from_gl
from pyfoe.scene.blame import blaming
from pyfoe.scene.camera import Camera, checked_size, intrinsic_matrix, rigid_transform
from pyfoe.scene.lens import Lens

DATAPARSER_FILE = "dataparser_transforms.json"


def read(path: Path, document: dict[str, Any], applied_transform: Doubles | None) -> Capture:
    """The path in the scene's world, if the training run's transform lies beside the file."""
    with blaming(path):
        entries = json_objects(document, "camera_path")
        size = (json_number(document, f"render_{side}") for side in ("width", "height"))
        width, height = checked_size(*size)
        kind = str(document.get("camera_type") or "perspective").lower()
        if kind not in ("perspective", "fisheye"):
            raise unsupported(kind)
    files, scale, trained_from_world = [path], 1.0, np.eye(4)
    in_scene = document.get("coordinates") == "scene"  # as pyfoe writes it
    if not in_scene and (dataparser := path.with_name(DATAPARSER_FILE)).is_file():
        files.append(dataparser)
        scale, trained_from_world = _training_frame(dataparser, applied_transform)
    elif not in_scene and document.get("keyframes"):
        warnings.warn(
            f"{path} is taken to be in the scene's coordinates; if nerfstudio's viewer made it, "
            f"copy the run's {DATAPARSER_FILE} beside it",
            stacklevel=2,
        )
    shots = []
    for index, entry in enumerate(entries):
        with blaming(f"{path}, camera {index}"):
            focal = focal_from_angle(math.radians(json_number(entry, "fov")), height, "fov")
            pose = pose_from_gl(entry.get("camera_to_world"), '"camera_to_world"')
            pose[:3, 3] /= scale
            K = intrinsic_matrix(focal, focal, width / 2, height / 2)
            camera = Camera(
                width, height, K, pose @ trained_from_world, Lens(fisheye=kind == "fisheye")
            )
        shots.append(Shot(f"{index:05d}", camera))
    return Capture("camera_path.json", files, shots, [])


def _training_frame(path: Path, applied_transform: Doubles | None) -> tuple[float, Doubles]:
    document = read_json(path)
    with blaming(path):
        scale = json_number(document, "scale")
        if scale < 1e-30:
            raise InputError(f'"scale" must be positive, not {scale}')
        trained_from_original = rigid_transform(document.get("transform", ()), '"transform"')
    if applied_transform is None:
        return scale, trained_from_original
    return scale, trained_from_original @ np.linalg.pinv(applied_transform)
