"""What every reader returns, before any photograph is opened."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyfoe.base.arrays import Doubles
from pyfoe.scene.camera import Camera


@dataclass
class Shot:
    """One camera, and what the file says of its photograph."""

    name: str
    # Some formats leave the size to the photograph; they give a function of width and height.
    camera: Camera | Callable[[int, int], Camera]
    mask: str | None = None  # relative to the file that lists it
    split: str | None = None
    bounds: tuple[float, float] | None = None
    seen: NDArray[np.intp] | None = None  # indices of the capture's points

    def camera_for(self, size: tuple[int, int]) -> Camera:
        """The camera as calibrated, or at this size if the file gives none."""
        return self.camera if isinstance(self.camera, Camera) else self.camera(*size)


@dataclass
class Capture:
    format: str
    files: list[Path]  # all that were read; messages name the first
    shots: list[Shot]
    folders: list[Path]  # where the photographs may be, the likeliest first
    prefix: str = ""  # the start of every name, which the folders stand for
    by_order: bool = False  # names are made up, and shot i is the folder's i-th photograph
    are_matrices: bool = False  # cameras come from projection matrices, and may face backwards
    points: Doubles | None = None
    applied_transform: Doubles | None = None
    notes: list[str] = field(default_factory=list)


def usual_folders(root: Path) -> list[Path]:
    """Where a capture in `root` tends to keep its photographs."""
    names = ("images", "image", "rgb", "input", "photos", "frames", "imgs", "visualize")
    return [*(root / name for name in names), root]


def other_folders(root: Path) -> list[Path]:
    """Folders whose names merely suggest photographs, such as "Images" or "my photos"."""
    return [
        folder
        for folder in sorted(root.glob("[!.]*/"))
        if re.search("image|img|photo|pic|frame|rgb|colou?r|jpe?g", folder.name, re.IGNORECASE)
        and not re.search("mask|depth|normal|seg|render", folder.name, re.IGNORECASE)
        and folder.is_dir()
    ]
