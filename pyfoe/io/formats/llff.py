"""LLFF's poses_bounds.npy: a pose, a size, a focal length and two depths for each photograph."""

from pathlib import Path

import numpy as np

from pyfoe.base.errors import InputError
from pyfoe.io.formats.arrays import read_npy
from pyfoe.io.formats.capture import Capture, Shot, usual_folders
from pyfoe.scene.blame import blaming
from pyfoe.scene.camera import Camera, finite_array, intrinsic_matrix, invert_pose, rigid_transform

FILE_NAME = "poses_bounds.npy"


def read(path: Path) -> Capture:
    rows = read_npy(path)
    if rows.ndim != 2 or rows.shape[1] != 17 or not len(rows):
        raise InputError(f"{path} has shape {rows.shape}; LLFF has 17 numbers for each photo")
    shots = []
    for index, row in enumerate(rows):
        with blaming(f"{path}, row {index}"):
            row = finite_array(row, "the row", (17,))
            down, right, back, center, (height, width, focal) = row[:15].reshape(3, 5).T
            pose = rigid_transform(np.column_stack([right, down, -back, center]), "the pose")
            K = intrinsic_matrix(focal, focal, width / 2, height / 2)
            camera = Camera(round(width), round(height), K, invert_pose(pose))
        shots.append(Shot(f"{index:04d}", camera, bounds=(row[15], row[16])))
    capture = Capture("LLFF", [path], shots, usual_folders(path.parent), by_order=True)
    if not ((rows[:, 15] > 0) & (rows[:, 15] <= rows[:, 16])).all():
        capture.notes.append("the stored depth bounds are not 0 < near <= far, and are ignored")
        for shot in shots:
            shot.bounds = None
    return capture
