"""transforms.json, as written by Blender for NeRF, by instant-ngp and by nerfstudio."""

import math
import posixpath
import warnings
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError
from pyfoe.io.formats.arrays import read_ply_points
from pyfoe.io.formats.capture import Capture, Shot, other_folders, usual_folders
from pyfoe.io.formats.colmap_models import lens_from_terms, unsupported
from pyfoe.io.formats.text import json_number, json_objects, read_json
from pyfoe.scene.blame import blaming
from pyfoe.scene.camera import (
    GL_FLIP,
    Camera,
    checked_size,
    finite_array,
    intrinsic_matrix,
    invert_pose,
    rigid_transform,
)
from pyfoe.scene.lens import Lens
from pyfoe.scene.scene import SPLITS

TERMS = ("k1", "k2", "k3", "k4", "p1", "p2")
_MODELS = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "OPENCV_FISHEYE")
_UNSUPPORTED_FLAGS = ("latlong", "equirectangular", "orthographic", "ftheta_p0")
_FOCAL_KEYS = {"x_fov", "y_fov", "fl_x", "fl_y", "camera_angle_x", "camera_angle_y"}


def files_in(folder: Path) -> dict[Path, str | None]:
    """The folder's transforms files, each with the split that it holds."""
    splits = {folder / f"transforms_{split}.json": split for split in SPLITS}
    whole = folder / "transforms.json"
    if whole.is_file() and not (folder / "transforms_train.json").is_file():
        return {whole: None}
    return {path: split for path, split in splits.items() if path.is_file()}


def read(files: dict[Path, str | None]) -> Capture:
    documents = {path: read_json(path) for path in files}
    shots: dict[object, Shot] = {}
    for path, document in documents.items():
        earlier = {shot.name for shot in shots.values()}
        for index, shot in enumerate(_shots(path, document, files[path])):
            if shot.name not in earlier:  # a photo in two splits belongs to the first
                shots[path, index] = shot
    path, document = next(iter(documents.items()))
    prefix, folders = _photo_folders(path.parent, [shot.name for shot in shots.values()])
    capture = Capture("transforms.json", list(files), list(shots.values()), folders, prefix)
    if document.get("applied_transform") is not None:
        with blaming(path):
            given = finite_array(
                document["applied_transform"], '"applied_transform"', (3, 4), (4, 4)
            )
        capture.applied_transform = np.vstack([given[:3], (0, 0, 0, 1)])
    if isinstance(document.get("ply_file_path"), str):
        _add_points(capture, path.parent / _clean(document["ply_file_path"]))
    return capture


def _add_points(capture: Capture, path: Path) -> None:
    try:
        capture.points = read_ply_points(path)
        capture.files.append(path)
    except InputError as error:
        warnings.warn(f"{error}; the depths will be found from the photos instead", stacklevel=2)


def _clean(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or "\0" in name:
        raise InputError(f"expected the name of a file, not {str(name)[:40]!r}")
    return posixpath.normpath(name.strip().replace("\\", "/"))


def _photo_folders(root: Path, names: list[str]) -> tuple[str, list[Path]]:
    """The folder that all names share, and where it may be if the capture has been moved."""
    parents = zip(*(PurePosixPath(name).parts[:-1] for name in names), strict=False)
    shared: list[str] = []
    for parts in parents:
        if len(set(parts)) > 1:
            break
        shared.append(parts[0])
    folders = [root.joinpath(*shared[start:]) for start in range(max(1, len(shared)))]
    prefix = posixpath.join(*shared, "") if shared else ""
    return prefix, [*folders, *usual_folders(root), *other_folders(root)]


def _shots(path: Path, document: dict[str, Any], split: str | None) -> list[Shot]:
    with blaming(path):
        frames = json_objects(document, "frames")
        listed = _listed_splits(document)
    shots = []
    for index, frame in enumerate(frames):
        with blaming(place := f"{path}, frame {index}"):
            name = _clean(frame.get("file_path", f"{index:04d}"))
            mask = _clean(frame["mask_path"]) if frame.get("mask_path") else None
            camera = _camera(_merged(document, frame), place)
        unlisted = "val" if "train" in listed.values() else "train"
        shots.append(Shot(name, camera, mask, listed.get(name, unlisted) if listed else split))
    return shots


def _listed_splits(document: dict[str, Any]) -> dict[str, str]:
    """nerfstudio's lists. Its val and test lists are often the same."""
    splits: dict[str, str] = {}
    for split in ("val", "test", "train"):
        names = document.get(f"{split}_filenames") or []
        if not isinstance(names, list):
            raise InputError(f'"{split}_filenames" must be a list of file names')
        splits |= dict.fromkeys(map(_clean, names), split)
    return splits


def _merged(document: dict[str, Any], frame: dict[str, Any]) -> dict[str, Any]:
    """The frame's own values win, even if it spells a focal length in another way."""
    own = {key: value for key, value in frame.items() if value is not None}
    overridden = {
        key
        for axis in "xy"
        for spellings in [{f"{axis}_fov", f"fl_{axis}", f"camera_angle_{axis}"}]
        if spellings & own.keys()
        for key in spellings
    }
    shared = {k: v for k, v in document.items() if v is not None and k not in overridden}
    return shared | own


def pose_from_gl(matrix: Any, name: str) -> Doubles:
    """cam_from_world, from a camera-to-world matrix with OpenGL's axes."""
    if matrix is None:
        raise InputError(f"{name} is missing; add it")
    given = finite_array(matrix, name, (4, 4), (3, 4), (16,), (12,)).reshape(-1, 4)
    scale = np.linalg.norm(given[:3, :3]) / np.sqrt(3)  # Blender includes the camera object's scale
    given[:3, :3] /= scale if abs(scale - 1) > 1e-9 and scale > 0 else 1
    return invert_pose(rigid_transform(given, name) @ GL_FLIP)


def _camera(fields: dict[str, Any], place: str) -> Camera | Callable[[int, int], Camera]:
    pose, lens = pose_from_gl(fields.get("transform_matrix"), '"transform_matrix"'), _lens(fields)
    if not _FOCAL_KEYS & fields.keys():
        raise InputError('there is no focal length; add "fl_x" or "camera_angle_x"')

    def at_size(width: int, height: int) -> Camera:
        fx, fy = _focal(fields, "x", width), _focal(fields, "y", height)
        cx, cy = json_number(fields, "cx", width / 2), json_number(fields, "cy", height / 2)
        return Camera(width, height, intrinsic_matrix(fx or fy, fy or fx, cx, cy), pose, lens)

    for width, height in (("w", "h"), ("width", "height")):
        if width in fields or height in fields:
            return at_size(
                *checked_size(round(json_number(fields, width)), round(json_number(fields, height)))
            )
    return blaming(place)(at_size)


def focal_from_angle(radians: float, side: float, name: str) -> float:
    if not 1e-9 < radians < math.pi:
        raise InputError(
            f'"{name}" gives a field of view of {math.degrees(radians):.4g} degrees; '
            "check whether it should be in radians or in degrees"
        )
    return 0.5 * side / math.tan(radians / 2)


def _focal(fields: dict[str, Any], axis: str, side: int) -> float:
    """0 if the file gives none for this axis."""
    if (key := f"{axis}_fov") in fields:
        return focal_from_angle(math.radians(json_number(fields, key)), side, key)
    if (key := f"fl_{axis}") in fields:
        return json_number(fields, key)
    if (key := f"camera_angle_{axis}") in fields:
        return focal_from_angle(json_number(fields, key), side, key)
    return 0.0


def _lens(fields: dict[str, Any]) -> Lens:
    model = str(fields.get("camera_model") or "OPENCV").strip().upper()
    if model not in _MODELS:
        raise unsupported(model)
    for flag in _UNSUPPORTED_FLAGS:
        if fields.get(flag, False) is not False:
            raise unsupported(flag)
    terms = {term: json_number(fields, term, 0) for term in TERMS}
    if "distortion_params" in fields:
        values = finite_array(fields["distortion_params"], '"distortion_params"', (6,))
        terms = dict(zip(TERMS, values, strict=True))
    fisheye = fields.get("is_fisheye", False)
    if fisheye not in (True, False):
        raise InputError(f'"is_fisheye" must be true or false, not {str(fisheye)[:40]!r}')
    return lens_from_terms(terms, model == "OPENCV_FISHEYE" or bool(fisheye))
