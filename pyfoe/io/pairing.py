"""Finding each camera's photograph and mask, among the sizes that a capture holds."""

import glob
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pyfoe.base.errors import InputError
from pyfoe.io.formats.capture import Capture, Shot
from pyfoe.io.images import list_images, without_picture_suffix
from pyfoe.io.photos import MaskFile

_REDUCED = re.compile(r"(.*)_(\d+|\d+x\d+)")
_MASK_PREFIX = "dynamic_mask_"


class NoPhotosError(InputError):
    """None of a capture's photographs is there, so another set of cameras may be meant."""


def _loosely(name: str) -> str:
    """What is left of a name after other systems and converters have respelled it."""
    stem = without_picture_suffix(name)
    return unicodedata.normalize("NFC", stem).casefold().replace(" ", "_")


class Folder:
    """Finds pictures by name, forgiving another suffix, case or spelling of accents."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._listings: dict[str, dict[str, list[Path]]] = {}

    @cached_property
    def pictures(self) -> list[Path]:
        return [path for path in list_images(self.path) if not path.name.startswith(_MASK_PREFIX)]

    def find(self, name: str) -> Path | None:
        if "\0" in name:
            return None
        parent, base = posixpath.split(name)
        if parent not in self._listings:
            self._listings[parent] = defaultdict(list)
            for path in list_images(self.path / parent):
                self._listings[parent][_loosely(path.name)].append(path)
        alike = self._listings[parent].get(_loosely(base), [])
        if not alike and os.path.isfile(self.path / name):  # noqa: PTH113 (never raises)
            return self.path / name  # with an unusual suffix, or none
        preferred = [base, f"{base}.png"]
        return min(alike, key=lambda path: [*preferred, path.name].index(path.name), default=None)


class Copy(NamedTuple):
    """The photographs at one size: a file for each shot, or None where it is absent."""

    folder: Folder
    files: list[Path | None]

    @property
    def n_found(self) -> int:
        return sum(file is not None for file in self.files)


def with_reduced(folder: Path) -> list[Folder]:
    """The folder and its reduced copies, such as images_4 or images_504x378, if they exist."""
    try:
        siblings = sorted(folder.parent.glob(f"{glob.escape(folder.name)}_*"))
        reduced = [p for p in siblings if (m := _REDUCED.fullmatch(p.name)) and m[1] == folder.name]
        return [Folder(path) for path in (folder, *reduced) if path.is_dir()]
    except (OSError, ValueError):
        return []


def find_photos(capture: Capture, folders: list[Path]) -> list[Copy]:
    """The complete copies in the likeliest place that has any, the full-size one first."""
    names = [shot.name.removeprefix(capture.prefix) for shot in capture.shots]
    # Beside the capture's own folder, a name such as garden_2 is another capture.
    own = capture.files[0].parents
    places = [[Folder(f)] if f in own else with_reduced(f) for f in dict.fromkeys(folders)]
    if not capture.by_order:
        for place in places:
            copies = [Copy(folder, [folder.find(name) for name in names]) for folder in place]
            if any(copy.n_found for copy in copies):
                return _complete(copies)
    if capture.by_order or capture.are_matrices:
        for place in places:
            if any(folder.pictures for folder in place):
                return _paired_in_order(capture, place)
    raise NoPhotosError(
        f"none of the {len(names)} photos of {capture.files[0]}, such as {capture.shots[0].name}, "
        f"was found; put them in {_expected_folder(capture, folders)}, "
        "or give their folder (--images)"
    )


def _expected_folder(capture: Capture, folders: list[Path]) -> Path:
    if not capture.format.startswith("COLMAP"):
        return folders[0]
    return next((folder for folder in reversed(folders) if folder.name == "images"), folders[0])


def _complete(copies: list[Copy]) -> list[Copy]:
    """LLFF's resizer renames its copies, and keeps their order."""
    best = max(copies, key=lambda copy: copy.n_found)
    for index, (folder, _) in enumerate(copies):
        if not copies[index].n_found and len(folder.pictures) == len(best.folder.pictures):
            renamed = dict(zip(best.folder.pictures, folder.pictures, strict=True))
            copies[index] = Copy(
                folder, [renamed.get(file) if file else None for file in best.files]
            )
    present = [file is not None for file in best.files]
    return [copy for copy in copies if [file is not None for file in copy.files] == present]


def _paired_in_order(capture: Capture, place: list[Folder]) -> list[Copy]:
    count = len(capture.shots)
    if copies := [
        Copy(folder, list(folder.pictures)) for folder in place if len(folder.pictures) == count
    ]:
        return copies
    folder = next(folder for folder in place if folder.pictures)
    raise InputError(
        f"there are {count} cameras in {capture.files[0]} but {len(folder.pictures)} photos in "
        f"{folder.path}, and only their order pairs them; keep exactly the photos that have poses"
    )


class Masks:
    """Finds the masks that a capture lists, or keeps in a folder beside its photographs."""

    def __init__(self, capture: Capture, photos: Folder, given: Path | None) -> None:
        self.root, self.photos, self.given = capture.files[0].parent, photos, given
        beside = [
            parent / name
            for parent in (photos.path.parent, photos.path)
            for name in ("masks", "mask")
        ]
        if photos.path in (
            self.root,
            self.root.parent,
        ):  # what lies outside the capture is not its own
            beside = beside[2:]
        self.folders = [
            folder for path in ([given] if given else beside) for folder in with_reduced(path)
        ]
        self._listed: dict[Path, list[Folder]] = {}

    def of(self, shot: Shot, name: str, photo: Path) -> MaskFile | None:
        if shot.mask and not self.given:
            return MaskFile(self._find_listed(self.root / shot.mask))
        for folder in self.folders:
            if path := folder.find(f"{name}.png") or folder.find(name):
                return MaskFile(path)
        dynamic = photo.with_name(f"{_MASK_PREFIX}{photo.stem}.png")
        return MaskFile(dynamic, inverted=True) if dynamic.is_file() else None

    def _find_listed(self, path: Path) -> Path:
        if path.parent not in self._listed:
            self._listed[path.parent] = with_reduced(path.parent)
        for folder in self._listed[path.parent]:
            if found := folder.find(path.name):
                return found
        raise InputError(f'the mask {path} is missing; restore it, or remove its "mask_path"')
