"""From files to a scene, or to cameras alone."""

import math
import posixpath
import warnings
from collections import Counter
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike
from pyfoe.io.discovery import find_cameras
from pyfoe.io.formats import camera_path
from pyfoe.io.formats.capture import Capture, Shot
from pyfoe.io.formats.text import read_json
from pyfoe.io.images import stored_size
from pyfoe.io.pairing import Copy, Masks, NoPhotosError, find_photos
from pyfoe.io.photos import FilePhoto, Size
from pyfoe.io.sizes import check_shape, choose_copy, reduced_size
from pyfoe.scene.camera import Camera
from pyfoe.scene.photo import WHITE, as_color
from pyfoe.scene.projection import mirrored
from pyfoe.scene.scene import SPLITS, Scene, Source


def load_scene(
    path: PathLike,
    downscale: float | None = None,
    *,
    images: PathLike | None = None,
    masks: PathLike | None = None,
    background: ArrayLike = WHITE,
    alpha: str = "background",
    pixel_center: float = 0.0,
) -> Scene:
    """Read a capture as it is: COLMAP, transforms.json, LLFF, Middlebury, Strecha or matrices.

    Views are in the order of their names, and keep the capture's coordinates and units.
    Photographs are decoded when they are first needed.

    Parameters
    ----------
    path : the capture's folder, or the file or model folder that holds its cameras.
    downscale : divides the size at which the cameras were calibrated; a folder such as images_4
        is used if it fits. By default, the largest size available up to 1600 pixels a side.
    images : the folder of the photographs, if it is not in a usual place.
    masks : likewise for the masks, whose black pixels are ignored.
    background : the colour behind transparent pixels: one or three numbers from 0 to 1.
    alpha : "background" renders transparent pixels as that colour; "mask" ignores them.
    pixel_center : the coordinate of the first pixel's centre in Middlebury, Strecha and projection
        files, which do not record it: 0 (OpenCV), 0.5 (COLMAP) or 1 (MATLAB).
    """
    if downscale is not None and not (isinstance(downscale, Real) and 1 <= downscale < math.inf):
        raise InputError(f"downscale must be 1 or more, not {downscale!r}; 2 halves each side")
    if alpha not in ("background", "mask"):
        raise InputError(f'alpha must be "background" or "mask", not {alpha!r}')
    color = as_color(background)
    capture, copies = _find_capture(path, _existing_folder(images), pixel_center)
    copy, factor = choose_copy(capture, copies, downscale)
    finder = Masks(capture, copy.folder, _existing_folder(masks))
    views = _views(capture, copies[0], copy)
    photos, cameras, full_sizes = [], [], []
    for view in views:
        actual = stored_size(view.file)
        camera = view.shot.camera_for(
            actual if view.file == view.original else stored_size(view.original)
        )
        check_shape(view.file, actual, (camera.width, camera.height), "its camera")
        mask = finder.of(view.shot, view.name, view.original)
        if mask:
            check_shape(mask.path, stored_size(mask.path), actual, "its photo")
        size = reduced_size(camera, actual, factor)
        photos.append(FilePhoto(view.file, size, mask, color, alpha == "mask"))
        cameras.append(camera.resized(*size))
        full_sizes.append((camera.width, camera.height))

    if masks is not None and not any(photo.mask for photo in photos):
        raise InputError(f"{masks} holds no mask for any photo; name them like {views[0].name}.png")

    def each(field: str) -> Any:
        values = [getattr(view.shot, field) for view in views]
        return None if any(value is None for value in values) else values

    return Scene(
        photos,
        # Given as matrices, they leave it to the scene to find out which way they face.
        [c.K @ c.cam_from_world[:3] for c in cameras] if capture.are_matrices else cameras,
        [view.name for view in views],
        points=capture.points,
        observations=each("seen"),
        bounds=each("bounds"),
        splits=each("split"),
        background=color,
        source=_source(capture, copy, full_sizes[0]),
    )


def _existing_folder(given: PathLike | None) -> Path | None:
    if given is not None and not Path(given).is_dir():
        raise InputError(f"{given} is not a folder; check the path")
    return None if given is None else Path(given).absolute()


def _find_capture(
    path: PathLike, images: Path | None, pixel_center: float
) -> tuple[Capture, list[Copy]]:
    """The best set of cameras whose photographs are there."""
    found, failures = find_cameras(path, pixel_center), []
    for place, read in found:
        capture = read()
        try:
            copies = find_photos(capture, [images] if images else capture.folders)
        except NoPhotosError as error:
            failures.append(error)
            continue
        if others := [other.name for other, _ in found if other != place]:
            capture.notes.append(
                f"there are also cameras in {', '.join(others)}; name one to use it"
            )
        return capture, copies
    raise failures[0]


class _View(NamedTuple):
    name: str
    shot: Shot
    file: Path
    original: Path  # the same photograph in the capture's first folder, usually at full size


def _views(capture: Capture, original: Copy, copy: Copy) -> list[_View]:
    """The shots that have photographs, by split and then by name."""
    views, absent = [], []
    for shot, file, first in zip(capture.shots, copy.files, original.files, strict=True):
        if file is None or first is None:
            absent.append(shot.name)
        else:
            parent = posixpath.dirname(shot.name.removeprefix(capture.prefix))
            views.append(_View(posixpath.join(parent, first.name), shot, file, first))
    if absent:
        message = (
            f"{len(absent)} of the {len(capture.shots)} photos listed in {capture.files[0]} are "
            f"missing from {copy.folder.path}, such as {absent[0]}"
        )
        if len(views) < 2:
            raise InputError(f"{message}; too few are left, so restore them")
        warnings.warn(f"{message}; using the other {len(views)}", stacklevel=3)
    repeated, count = Counter(view.file for view in views).most_common(1)[0]
    if count > 1:
        raise InputError(f"{capture.files[0]} gives {repeated} {count} cameras; keep one of them")
    by_split = sum(file.suffix == ".json" for file in capture.files) > 1
    return sorted(
        views, key=lambda view: (SPLITS.index(view.shot.split or "") if by_split else 0, view.name)
    )


def _source(capture: Capture, copy: Copy, full_size: Size) -> Source:
    notes = list(capture.notes)
    if unposed := sorted(set(copy.folder.pictures) - set(copy.files)):
        total = len(unposed) + copy.n_found
        notes.append(f"{copy.n_found} of {total} photos have poses; {unposed[0].name} has none")
    applied = None if capture.applied_transform is None else capture.applied_transform.tolist()
    return Source(
        capture.format,
        tuple(capture.files),
        copy.folder.path,
        tuple(notes),
        full_size,
        applied_transform=applied,
    )


class NamedCameras(NamedTuple):
    cameras: list[Camera]
    names: list[str]


def load_cameras(
    path: PathLike, scene: Scene | None = None, *, pixel_center: float = 0.0
) -> NamedCameras:
    """Read cameras from any format of `load_scene`, or from nerfstudio's camera_path.json.

    No photographs are needed. Cameras come in the file's order (COLMAP's, by name) and at the
    size that it gives. If it gives none, they take the calibrated size of `scene`, or else that
    of their photographs. `scene` also says how its world relates to that of a camera path.
    """
    place, read = find_cameras(path, pixel_center)[0]
    source = Source() if scene is None else scene.source
    document = read_json(place) if place.suffix.lower() == ".json" and place.is_file() else {}
    if "camera_path" in document:
        applied = None if source.applied_transform is None else np.array(source.applied_transform)
        capture = camera_path.read(place, document, applied)
    else:
        capture = read()
    cameras = [
        shot.camera_for(size)
        for shot, size in zip(capture.shots, _sizes(capture, scene), strict=True)
    ]
    if capture.are_matrices and source.mirrored:
        cameras = [mirrored(camera) for camera in cameras]
    return NamedCameras(cameras, [shot.name for shot in capture.shots])


def _sizes(capture: Capture, scene: Scene | None) -> list[Size]:
    """The size for each camera whose file gives none."""
    if all(isinstance(shot.camera, Camera) for shot in capture.shots):
        return [(0, 0)] * len(capture.shots)
    if scene is not None:
        return [scene.source.full_size or scene.images.photos[0].size] * len(capture.shots)
    try:
        files = find_photos(capture, capture.folders)[0].files
    except InputError as error:
        raise InputError(
            f"{capture.files[0]} gives no picture size, and has no photos to take it from; "
            "pass the scene that the cameras belong to"
        ) from error
    some = next(file for file in files if file)
    return [stored_size(file or some) for file in files]
