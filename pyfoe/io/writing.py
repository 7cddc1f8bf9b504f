"""Writing cameras and scenes for other programs: transforms.json and COLMAP's text form."""

import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike, atomic_write
from pyfoe.base.threads import thread_map
from pyfoe.io.folders import new_folder
from pyfoe.io.formats.colmap_models import focal_and_center, model_of_camera, terms_of_lens
from pyfoe.io.formats.transforms import TERMS
from pyfoe.io.images import without_picture_suffix, write_image
from pyfoe.scene.blame import blaming
from pyfoe.scene.camera import GL_FLIP, Camera
from pyfoe.scene.scene import SPLITS, Scene

# COLMAP would read any of these in place of the files written here.
_RIVAL_FILES = ("cameras.bin", "images.bin", "rigs.bin", "frames.bin", "rigs.txt", "frames.txt")


def write_transforms(
    path: PathLike, cameras: Sequence[Camera], names: Sequence[str] | None = None
) -> None:
    """Write a transforms.json whose frames have these names as their ``file_path``."""
    _write_text(path, json.dumps(_transforms(cameras, _checked_names(cameras, names)), indent=2))


def write_colmap(
    folder: PathLike,
    cameras: Sequence[Camera],
    names: Sequence[str] | None = None,
    points: Doubles | None = None,
) -> None:
    """Write cameras.txt, images.txt and points3D.txt, with no keypoints or tracks."""
    folder, names = Path(folder), _checked_names(cameras, names)
    if rivals := [name for name in _RIVAL_FILES if (folder / name).exists()]:
        raise InputError(
            f"{folder} holds {rivals[0]}, which would be read instead of the new model; "
            "choose another folder"
        )
    models: dict[str, int] = {}
    images = ["# IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME, and then a line of keypoints"]
    for image_id, (camera, name) in enumerate(zip(cameras, names, strict=True), 1):
        with blaming(name):
            model, values = model_of_camera(camera)
        camera_id = models.setdefault(
            _line(model, camera.width, camera.height, *values), len(models) + 1
        )
        x, y, z, w = Rotation.from_matrix(camera.rotation.copy()).as_quat()
        images += [_line(image_id, w, x, y, z, *camera.translation, camera_id, name), ""]
    files = {
        "cameras.txt": [
            "# CAMERA_ID MODEL WIDTH HEIGHT PARAMS",
            *(_line(i, m) for m, i in models.items()),
        ],
        "points3D.txt": [
            "# POINT3D_ID X Y Z R G B ERROR",
            *(
                _line(i, *xyz, 128, 128, 128, 0)
                for i, xyz in enumerate(() if points is None else points, 1)
            ),
        ],
        "images.txt": images,
    }
    for name, lines in files.items():
        _write_text(folder / name, "\n".join(lines))


def write_scene(folder: PathLike, scene: Scene, format: str = "transforms") -> None:
    """Write PNG photographs, masks, and "transforms" or "colmap" cameras to a new folder."""
    if format not in ("transforms", "colmap"):
        raise InputError(f'format must be "transforms" or "colmap", not {format!r}')
    names = _png_names(scene.names)
    has_masks = any(scene.mask(view) is not None for view in range(len(scene)))

    def write_view(view: int) -> None:
        write_image(partial / "images" / names[view], scene.images[view])
        if has_masks:
            mask = scene.mask(view)
            usable = np.ones(scene.images[view].shape[:2], bool) if mask is None else mask
            write_image(partial / "masks" / f"{names[view]}.png", usable)

    with new_folder(folder) as partial:
        if format == "colmap":
            write_colmap(partial / "sparse" / "0", scene.cameras, names, scene.points)
        else:
            document = _transforms(scene.cameras, [f"images/{name}" for name in names])
            for frame, name in zip(document["frames"], names if has_masks else [], strict=False):
                frame["mask_path"] = f"masks/{name}.png"
            for split in SPLITS if scene.splits else ():
                roles = zip(names, scene.splits or [], strict=True)
                document[f"{split}_filenames"] = [
                    f"images/{n}" for n, role in roles if role == split
                ]
            _write_text(partial / "transforms.json", json.dumps(document, indent=2))
        thread_map(write_view, range(len(scene)))


def _png_names(names: Sequence[str]) -> list[str]:
    """The names as PNG files that stay inside their folder."""
    files = []
    for name in names:
        parts = [part.lstrip(".") for part in PurePosixPath(name).parts if part.strip("./")]
        stem = "/".join(parts) or "view"
        files.append(f"{without_picture_suffix(stem)}.png")
    if len({file.casefold() for file in files}) < len(files):
        raise InputError("two views would be written to the same file; give them distinct names")
    return files


def _checked_names(cameras: Sequence[Camera], names: Sequence[str] | None) -> list[str]:
    names = (
        [f"{i:04d}.png" for i in range(len(cameras))] if names is None else list(map(str, names))
    )
    if not names or len(names) != len(cameras):
        raise InputError(f"there are {len(cameras)} cameras and {len(names)} names; give one each")
    for name in names:
        if len(name.strip().splitlines()) != 1 or name != name.strip():
            raise InputError(f"the name {name!r} is empty, padded or has a line break; change it")
    return names


def _transforms(cameras: Sequence[Camera], names: Sequence[str]) -> dict[str, Any]:
    """Readers differ on which level wins, so each key is at the top or in the frames, not both."""
    if len({camera.lens.fisheye for camera in cameras}) > 1:
        raise InputError(
            "transforms.json cannot mix fisheye and other lenses; write COLMAP instead"
        )
    intrinsics = []
    for camera, name in zip(cameras, names, strict=True):
        with blaming(name):
            intrinsics.append(_intrinsics(camera))
    shared = intrinsics[0] if all(each == intrinsics[0] for each in intrinsics) else {}
    frames = [
        {
            "file_path": name,
            **({} if shared else own),
            "transform_matrix": (camera.world_from_cam @ GL_FLIP).tolist(),
        }
        for camera, name, own in zip(cameras, names, intrinsics, strict=True)
    ]
    fisheye = cameras[0].lens.fisheye
    model = {"camera_model": "OPENCV_FISHEYE" if fisheye else "OPENCV", "is_fisheye": fisheye}
    return {**model, **shared, "frames": frames}


def _intrinsics(camera: Camera) -> dict[str, float]:
    terms = terms_of_lens(camera.lens)
    if not set(terms) <= set(TERMS):
        raise InputError(f"transforms.json cannot hold {camera.lens}; write COLMAP instead")
    pinhole = dict(zip(("fl_x", "fl_y", "cx", "cy"), focal_and_center(camera), strict=True))
    angle = 2 * float(np.arctan(camera.width / 2 / pinhole["fl_x"]))
    return {"w": camera.width, "h": camera.height, "camera_angle_x": angle, **pinhole, **terms}


def _line(*fields: object) -> str:
    return " ".join(map(str, fields))


def _write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as file:
        file.write(f"{text}\n".encode(errors="surrogateescape"))
