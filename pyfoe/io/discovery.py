"""Recognising the cameras in a file or a folder."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike
from pyfoe.io.formats import colmap, llff, matrices, transforms
from pyfoe.io.formats.arrays import read_npy
from pyfoe.io.formats.capture import Capture, usual_folders
from pyfoe.io.formats.text import read_bytes, records
from pyfoe.io.images import is_visible, list_images

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".mpg")

Reader = Callable[[], Capture]


def find_cameras(given: PathLike, pixel_center: float) -> list[tuple[Path, Reader]]:
    """Each set of cameras at this path, with the function that reads it, the best first."""
    path = Path(os.path.abspath(Path(given).expanduser()))  # noqa: PTH100 (keeps symbolic links)
    try:
        if path.is_file():
            return [(path, _reader_of_file(path, pixel_center))]
        if not path.is_dir():
            raise InputError(f"{given} does not exist; check the path")
        found = dict(_readers_in(path, pixel_center)) or _only_candidate(path, pixel_center)
        if not found:
            raise InputError(f"no cameras were found in {given}; {_advice(path)}")
        return list(found.items())
    except OSError as error:
        raise InputError(f"{error.filename or given} cannot be read: {error.strerror}") from error


def _children(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if is_visible(child.name))


def _reader_of_file(path: Path, pixel_center: float) -> Reader:
    suffix = path.suffix.lower()
    if path.name in colmap.FILE_NAMES and (suffix == ".bin" or colmap.is_model(path.parent)):
        return partial(colmap.read, path.parent, suffix)
    if suffix == ".json":
        return partial(transforms.read, {path: None})
    if suffix == ".camera":
        return partial(matrices.read_strecha, [path], pixel_center)
    if suffix == ".npy" and (path.name == llff.FILE_NAME or read_npy(path).shape[1:] == (17,)):
        return partial(llff.read, path)
    if suffix == ".txt" and _is_middlebury(path):
        return partial(matrices.read_middlebury, path, pixel_center)
    if suffix in (".npy", ".txt", ".p"):
        return partial(matrices.read_projections, [path], pixel_center)
    if suffix in VIDEO_SUFFIXES:
        raise InputError(f"{path} is a video, with no poses; `pyfoe poses` can find them")
    raise InputError(f"{path} is not a file of cameras that pyfoe knows; name the capture's folder")


def _is_middlebury(path: Path) -> bool:
    lengths = [len(line.split()) for _, line in records(path)]
    return path.name.endswith("_par.txt") or 22 in lengths[:2]


def _readers_in(folder: Path, pixel_center: float) -> Iterator[tuple[Path, Reader]]:
    def colmap_models(*places: Path) -> Iterator[tuple[Path, Reader]]:
        for place in places:
            if models := colmap.models_in(place):
                yield place, partial(colmap.read_largest, models)

    children = _children(folder)
    subfolders = [child for child in children if child.is_dir() and os.access(child, os.R_OK)]
    yield from colmap_models(*([folder] if colmap.is_model(folder) else []), folder / "sparse")
    if files := transforms.files_in(folder):
        yield next(iter(files)), partial(transforms.read, files)
    if (path := folder / llff.FILE_NAME).is_file():
        yield path, partial(llff.read, path)
    for path in children:
        if path.name.endswith("_par.txt"):
            yield path, partial(matrices.read_middlebury, path, pixel_center)
    # nerfstudio keeps its model in colmap/sparse, and COLMAP's undistorter in dense/0/sparse.
    named = [child for child in subfolders if child.name.startswith(colmap.FOLDER_NAMES)]
    if any(child.name.isdigit() and colmap.is_model(child) for child in subfolders):
        named.insert(0, folder)
    yield from colmap_models(
        *(place / rest for place in named for rest in ("", "sparse", "0/sparse"))
    )
    for place in (folder, *subfolders):
        yield from _matrix_readers(place, pixel_center)


def _matrix_readers(folder: Path, pixel_center: float) -> Iterator[tuple[Path, Reader]]:
    children = _children(folder)

    def ending(suffix: str) -> list[Path]:
        return [child for child in children if child.suffix.lower() == suffix and child.is_file()]

    if paths := ending(".camera"):
        yield folder, partial(matrices.read_strecha, paths, pixel_center)
    elif paths := ending(".p") or list(filter(matrices.looks_like_projection, ending(".txt"))):
        yield folder, partial(matrices.read_projections, paths, pixel_center)


def _captures_in(folder: Path) -> list[Path]:
    inside = [
        child for child in _children(folder)[:50] if child.is_dir() and os.access(child, os.R_OK)
    ]
    return [child for child in inside if any(_readers_in(child, 0))]


def _only_candidate(folder: Path, pixel_center: float) -> dict[Path, Reader]:
    """A transforms file under another name, or a capture that unzipping has wrapped in a folder."""
    files = [child for child in _children(folder) if child.suffix == ".json" and child.is_file()]
    files = [file for file in files if b'"transform_matrix"' in read_bytes(file)]
    if len(files) == 1:
        return {files[0]: partial(transforms.read, {files[0]: None})}
    captures = _captures_in(folder)
    return dict(_readers_in(captures[0], pixel_center)) if len(captures) == 1 and not files else {}


def _advice(folder: Path) -> str:
    children = _children(folder)
    if captures := _captures_in(folder):
        return f"name one of the captures in it, such as {captures[0]}"
    if list_images(folder) and any(_readers_in(folder.parent, 0)):
        return f"name the folder above it, {folder.parent}"
    if files := [c for c in children if c.suffix.lower() in (".json", ".npy", ".txt")]:
        hint = f"if {files[0].name} holds them, name that file; "
    else:
        hint = ""
    if any(list_images(place) for place in usual_folders(folder)):
        return f"{hint}to find the poses of bare photos, run `pyfoe poses`"
    return (
        f"{hint}pyfoe looks for a COLMAP model (sparse/0), transforms.json, poses_bounds.npy, "
        "*_par.txt, *.camera and 3x4 matrices in *.P or *.txt"
    )
