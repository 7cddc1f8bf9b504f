"""Formats that list matrices: Middlebury, Strecha, and bare 3x4 projections.

None of them says where the first pixel's centre is. Readers take it as `pixel_center`, and move
it to pyfoe's 0.5.
"""

from functools import partial
from pathlib import Path

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError
from pyfoe.io.formats.arrays import read_npy
from pyfoe.io.formats.capture import Capture, Shot, usual_folders
from pyfoe.io.formats.text import all_fields, numbers, records
from pyfoe.scene.blame import blaming
from pyfoe.scene.camera import Camera, checked_size, invert_pose, rigid_transform
from pyfoe.scene.projection import camera_from_projection


def _to_corner_origin(matrix: Doubles, pixel_center: float) -> Doubles:
    return matrix + (0.5 - pixel_center) * np.outer((1, 1, 0), matrix[2])


def _folders_near(path: Path) -> list[Path]:
    return [*usual_folders(path.parent), *usual_folders(path.parent.parent)]


def read_middlebury(path: Path, pixel_center: float) -> Capture:
    """A count, and then a name, K, R and t on each line."""
    lines = list(records(path))
    declared = lines.pop(0)[1] if lines and lines[0][1].isdecimal() else str(len(lines))
    shots = []
    for place, line in lines:
        with blaming(place):
            name, *fields = line.rsplit(maxsplit=21)
            values = numbers(fields, 21, "K, R and t, after a name")
            K = _to_corner_origin(values[:9].reshape(3, 3), pixel_center)
            pose = rigid_transform(np.column_stack([values[9:18].reshape(3, 3), values[18:]]), "R")
        shots.append(Shot(name, blaming(place)(partial(Camera, K=K, cam_from_world=pose))))
    if not shots or declared.lstrip("0") != str(len(shots)):
        raise InputError(
            f"{path} announces {declared[:20]} cameras and holds {len(shots)}; it may be "
            "truncated, or its first line needs correcting"
        )
    return Capture("Middlebury", [path], shots, _folders_near(path))


def read_strecha(paths: list[Path], pixel_center: float) -> Capture:
    """A file for each photograph: K, distortion, camera-to-world R, the centre and the size."""
    shots = []
    for path in paths:
        fields = all_fields(path)
        with blaming(path):
            values = numbers(fields, 26, "K, distortion, R, the centre and the size")
            if values[9:12].any():
                raise InputError(
                    "the format does not define its distortion values, and these are not zero; "
                    "use the undistorted photos and their cameras"
                )
            K = _to_corner_origin(values[:9].reshape(3, 3), pixel_center)
            pose = rigid_transform(
                np.column_stack([values[12:21].reshape(3, 3), values[21:24]]), "R"
            )
            shots.append(
                Shot(path.stem, Camera(*checked_size(*values[24:].tolist()), K, invert_pose(pose)))
            )
    return Capture("Strecha", paths, shots, _folders_near(paths[0]))


def looks_like_projection(path: Path) -> bool:
    """Whether a text file holds one 3x4 matrix and nothing else."""
    try:
        return path.stat().st_size < 2000 and len(_matrices_in(path)) == 1
    except InputError:
        return False


def _matrices_in(path: Path) -> Doubles:
    if path.suffix.lower() == ".npy":
        values = read_npy(path)
        if values.shape[-2:] != (3, 4) or not values.size:
            raise InputError(f"{path} has shape {values.shape}; expected 3x4 projection matrices")
        return values.reshape(-1, 3, 4)
    fields = [field for field in all_fields(path) if field != "CONTOUR"]  # PMVS's heading
    with blaming(path):
        count = 12 * max(1, round(len(fields) / 12))
        return numbers(fields, count, "12 for each projection matrix").reshape(-1, 3, 4)


def read_projections(paths: list[Path], pixel_center: float) -> Capture:
    """A file for each photograph, named after it, or one file for all of them, in order."""
    shots = []
    for path in paths:
        matrices = _matrices_in(path)
        if len(matrices) > 1 and len(paths) > 1:
            raise InputError(f"{path} holds {len(matrices)} matrices; expected one, of 12 numbers")
        for index, matrix in enumerate(matrices):
            place = path if len(matrices) == 1 else f"{path}, matrix {index}"
            name = path.stem.removesuffix("_P") if len(matrices) == 1 else f"{index:04d}"
            camera = partial(camera_from_projection, _to_corner_origin(matrix, pixel_center))
            shots.append(Shot(name, blaming(place)(camera)))
    folders, by_order = _folders_near(paths[0]), len(shots) > len(paths)
    return Capture(
        "projection matrices", paths, shots, folders, by_order=by_order, are_matrices=True
    )
