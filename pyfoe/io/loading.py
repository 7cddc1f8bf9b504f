"""From a folder to a scene."""

from pathlib import Path

import numpy as np

from pyfoe.base.storage import PathLike
from pyfoe.io.images import list_images, stored_size
from pyfoe.io.photos import FilePhoto
from pyfoe.scene import Camera, Scene
from pyfoe.scene.camera import intrinsic_matrix, invert_pose, rigid_transform


def load_scene(path: PathLike, downscale: float | None = None) -> Scene:
    """Read an LLFF folder."""
    rows = np.load(Path(path, "poses_bounds.npy"))
    files = list_images(Path(path, f"images_{downscale or 8}"))
    photos = [FilePhoto(file, stored_size(file)) for file in files]
    cameras = []
    for row, photo in zip(rows, photos, strict=True):
        down, right, back, center, (height, width, focal) = row[:15].reshape(3, 5).T
        pose = invert_pose(rigid_transform(np.column_stack([right, down, -back, center])))
        K = intrinsic_matrix(focal, focal, width / 2, height / 2)
        cameras.append(Camera(width, height, K, pose).resized(*photo.size))
    return Scene(photos, cameras, [file.name for file in files], bounds=rows[:, 15:])
