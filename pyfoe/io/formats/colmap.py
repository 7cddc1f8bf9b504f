"""COLMAP sparse models, binary and text. Rigs and frames are skipped: images hold whole poses."""

import os
import struct
import warnings
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError
from pyfoe.io.formats.capture import Capture, Shot, other_folders, usual_folders
from pyfoe.io.formats.colmap_models import MODELS, camera_from_model, parameter_names, unsupported
from pyfoe.io.formats.text import numbers, read_bytes, read_lines, records
from pyfoe.io.images import is_visible
from pyfoe.scene.blame import blaming
from pyfoe.scene.camera import Camera, finite_array

FILE_NAMES = [
    f"{stem}{end}" for stem in ("cameras", "images", "points3D") for end in (".bin", ".txt")
]
FOLDER_NAMES = ("colmap", "sparse", "dense", "distorted", "undistorted", "model")  # or their starts
_KEYPOINT_BYTES = 24
_POINT_BYTES = 51  # id, position, colour, error and the length of the track


class ImageRecord(NamedTuple):
    place: str
    id: int
    pose: Doubles  # qw qx qy qz tx ty tz
    camera_id: int
    name: str


class Points(NamedTuple):
    ids: NDArray[Any]
    positions: Doubles
    track_lengths: NDArray[np.intp]
    image_ids: NDArray[Any]  # the tracks, end to end


def is_model(folder: Path) -> bool:
    """Even an incomplete one. A lone cameras.txt or images.txt could be anything."""
    present = [name for name in FILE_NAMES if (folder / name).is_file()]
    return len(present) > 1 or any(name.endswith(".bin") for name in present)


def models_in(folder: Path) -> list[Path]:
    """The folder itself if it is a model, or else the models in it, such as 0, 1 and 2."""
    if is_model(folder):
        return [folder]
    children = sorted(folder.iterdir()) if folder.is_dir() else []
    return [child for child in children if is_visible(child.name) and is_model(child)]


def read_largest(models: list[Path]) -> Capture:
    """Several models are separate reconstructions, in unrelated frames."""
    if len(models) == 1:
        return read(models[0])
    counts = [_count_images(model) for model in models]
    largest = models[int(np.argmax(counts))]
    warnings.warn(
        f"{largest.parent} holds {len(models)} models, of {', '.join(map(str, counts))} photos; "
        f"using the largest, {largest.name}",
        stacklevel=2,
    )
    return read(largest)


def _count_images(model: Path) -> int:
    try:
        binary = _suffix(model) == ".bin"
        return len(
            list((_binary_images if binary else _text_images)(model / f"images{_suffix(model)}"))
        )
    except InputError as error:
        raise InputError(f"{error} (or name one of the models in {model.parent})") from error


def _suffix(model: Path) -> str:
    """Binary wins, unless only the text form is complete."""

    def present(suffix: str) -> int:
        return sum((model / f"{stem}{suffix}").is_file() for stem in ("cameras", "images"))

    return max((".bin", ".txt"), key=present)


def read(model: Path, suffix: str | None = None) -> Capture:
    suffix = suffix or _suffix(model)
    binary = suffix == ".bin"
    camera_file, image_file, point_file = (model / name for name in FILE_NAMES if suffix in name)
    cameras = dict((_binary_cameras if binary else _text_cameras)(camera_file))
    images = sorted((_binary_images if binary else _text_images)(image_file), key=lambda i: i.name)
    if not images:
        raise InputError(
            f"{image_file} lists no images; the reconstruction failed, so run it again"
        )
    shots = [Shot(image.name, _posed(image, cameras, camera_file)) for image in images]
    folders = _photo_folders(model)
    capture = Capture(
        "COLMAP binary" if binary else "COLMAP text", [image_file, camera_file], shots, folders
    )
    if point_file.exists():
        points = (_binary_points if binary else _text_points)(point_file)
        capture.files.append(point_file)
        order = np.argsort(points.ids, kind="stable")  # COLMAP writes them in any order
        capture.points = points.positions[order]
        if len(points.image_ids):
            for shot, seen in zip(
                shots, _points_seen(points, np.argsort(order), images), strict=True
            ):
                shot.seen = seen
    return capture


def _photo_folders(model: Path) -> list[Path]:
    """The usual ones, from the model up to the first folder that COLMAP's users did not name."""
    roots = [model]
    for parent in model.parents:
        roots.append(parent)
        if not (parent.name.isdecimal() or parent.name.startswith(FOLDER_NAMES)):
            break
    folders = [folder for root in roots for folder in usual_folders(root)]
    if "distorted" in model.parts[-3:]:  # Gaussian splatting's layout, where images/ is undistorted
        folders.sort(key=lambda folder: folder.name != "input")
    return [*folders, *other_folders(roots[-1])]


def _posed(image: ImageRecord, cameras: dict[int, Camera], camera_file: Path) -> Camera:
    with blaming(image.place):
        if image.camera_id not in cameras:
            raise InputError(
                f"{image.name} uses camera {image.camera_id}, which is not in {camera_file.name}; "
                "the two files must come from the same model"
            )
        pose = finite_array(image.pose, f"the pose of {image.name}", (7,))
        if np.linalg.norm(pose[:4]) < 1e-6:
            raise InputError(f"the quaternion of {image.name} is zero; correct or remove the image")
        rotation = Rotation.from_quat(pose[[1, 2, 3, 0]]).as_matrix()
        return cameras[image.camera_id].with_pose(np.column_stack([rotation, pose[4:]]))


def _points_seen(
    points: Points, indices: NDArray[np.intp], images: list[ImageRecord]
) -> list[NDArray[np.intp]]:
    """For each image the indices of its points, each once, though a track may repeat an image."""
    order = np.argsort(points.image_ids, kind="stable")
    owners = np.repeat(indices, points.track_lengths)[order]
    ids, wanted = points.image_ids[order], [image.id for image in images]
    spans = zip(np.searchsorted(ids, wanted), np.searchsorted(ids, wanted, "right"), strict=True)
    ordered = (np.sort(owners[start:stop]) for start, stop in spans)
    return [seen[np.diff(seen, prepend=-1) > 0] for seen in ordered]


class _BinaryFile:
    """A cursor that checks every count against the bytes that are left."""

    def __init__(self, path: Path) -> None:
        self.path, self.data, self.offset = path, read_bytes(path), 0

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path} is truncated or damaged: {cause}; copy or export it again")

    def skip(self, size: int) -> int:
        """Pass over some bytes, and return where they start."""
        if size > len(self.data) - self.offset:
            raise self.damaged(f"its {len(self.data)} bytes end in the middle of a record")
        self.offset += size
        return self.offset - size

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.data, self.skip(struct.calcsize(layout)))

    def name(self) -> str:
        end = self.data.find(b"\0", self.offset)
        if end < 0:
            raise self.damaged("it ends in the middle of a name")
        return os.fsdecode(self.data[self.skip(end + 1 - self.offset) : end])

    def gather(self, kind: str, offsets: NDArray[np.intp]) -> NDArray[Any]:
        """The numbers of one type that start at these bytes."""
        places = len(self.data) - np.dtype(kind).itemsize + 1
        return np.ndarray(places, kind, self.data, strides=(1,))[offsets]

    def count(self, least_bytes: int) -> int:
        """The number of records, each of which takes at least so many bytes."""
        (count,) = self.unpack("<Q")
        if count * least_bytes > len(self.data):
            raise self.damaged(f"{count} records cannot fit in its {len(self.data)} bytes")
        return count

    def finish(self) -> None:
        if self.offset < len(self.data):
            raise self.damaged("there are bytes left over after its last record")

    def each_record(self, least_bytes: int) -> Iterator[int]:
        yield from range(self.count(least_bytes))
        self.finish()


def _binary_cameras(path: Path) -> Iterator[tuple[int, Camera]]:
    file, models = _BinaryFile(path), dict(enumerate(MODELS))
    for _ in file.each_record(24):
        camera_id, model_id, width, height = file.unpack("<IiQQ")
        place = f"{path}, camera {camera_id}"
        with blaming(place):
            if model_id not in models:
                raise unsupported(f"number {model_id}")
            count = len(parameter_names(models[model_id]))
        values = file.unpack(f"<{count}d")
        with blaming(place):
            yield camera_id, camera_from_model(models[model_id], width, height, values)


def _binary_images(path: Path) -> Iterator[ImageRecord]:
    file = _BinaryFile(path)
    for _ in file.each_record(73):
        image_id, *pose, camera_id = file.unpack("<I7dI")
        name = file.name().replace("\\", "/")
        file.skip(file.unpack("<Q")[0] * _KEYPOINT_BYTES)
        yield ImageRecord(str(path), image_id, np.array(pose), camera_id, name)


def _binary_points(path: Path) -> Points:
    """There can be millions, so the loop only finds where each record starts."""
    file = _BinaryFile(path)
    data, read_length, offset = file.data, struct.Struct("<Q").unpack_from, 8
    offsets = array("q")
    for _ in range(file.count(_POINT_BYTES)):
        if offset + _POINT_BYTES > len(data):
            raise file.damaged("it ends in the middle of a record")
        offsets.append(offset)
        offset += _POINT_BYTES + 8 * read_length(data, offset + _POINT_BYTES - 8)[0]
    file.skip(offset - file.offset)
    file.finish()
    starts = np.array(offsets, np.intp)
    lengths = (np.diff(starts, append=offset) - _POINT_BYTES) // 8
    first_entries = starts + _POINT_BYTES - 8 * (np.cumsum(lengths) - lengths)
    entries = np.repeat(first_entries, lengths) + 8 * np.arange(lengths.sum())
    xyz = file.gather("<f8", starts[:, None] + (8, 16, 24))
    with blaming(path):
        xyz = finite_array(xyz, "a point", xyz.shape)
    return Points(file.gather("<u8", starts), xyz, lengths, file.gather("<u4", entries))


def _text_cameras(path: Path) -> Iterator[tuple[int, Camera]]:
    for place, line in records(path):
        with blaming(place):
            fields = line.split()
            if len(fields) < 4:
                raise InputError("expected CAMERA_ID MODEL WIDTH HEIGHT PARAMS, between spaces")
            model = fields.pop(1).upper()
            names = ["id", "width", "height", *parameter_names(model)]
            camera_id, width, height, *values = numbers(
                fields, len(names), " ".join(names)
            ).tolist()
            yield int(camera_id), camera_from_model(model, width, height, values)


def _text_images(path: Path) -> Iterator[ImageRecord]:
    """Each image has a second line, for its keypoints, which may be blank or a comment."""
    keypoints_due = False
    for number, line in enumerate(read_lines(path), 1):
        fields = line.split(maxsplit=9)
        if not line or line.startswith("#") or (keypoints_due and not _ends_in_name(fields)):
            keypoints_due = keypoints_due and (not line or line.startswith("#"))
            continue
        place = f"{path}, line {number}"
        with blaming(place):
            if not (_ends_in_name(fields) or (len(fields) == 10 and " " not in fields[9])):
                raise InputError(
                    "expected IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME, between spaces; "
                    "the file may be truncated"
                )
            values = numbers(fields[:9])
        yield ImageRecord(
            place, int(values[0]), values[1:8], int(values[8]), fields[9].replace("\\", "/")
        )
        keypoints_due = True


def _ends_in_name(fields: list[str]) -> bool:
    """Tells an image's line from a line of keypoints, which hand-made files sometimes leave out."""
    return len(fields) == 10 and bool(fields[9][-64:].strip("0123456789.+-eE \t"))


def _text_points(path: Path) -> Points:
    rows, lengths, image_ids = [], [], []
    for place, line in records(path):
        fields = line.split()
        if len(fields) < 8 or len(fields) % 2:
            raise InputError(
                f"{place}: expected POINT3D_ID X Y Z R G B ERROR and pairs of numbers, between "
                "spaces; the file may be truncated"
            )
        rows += fields[:4]
        image_ids += fields[8::2]
        lengths.append(len(fields) // 2 - 4)
    with blaming(path):
        table = numbers(rows).reshape(-1, 4)
        return Points(table[:, 0], table[:, 1:], np.array(lengths, np.intp), numbers(image_ids))
