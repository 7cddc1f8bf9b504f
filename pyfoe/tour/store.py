"""A folder of finished frames, which lets an interrupted run resume.

Each frame's picture is written last and carries a stamp: a hash of everything that decides its
pixels. A frame is finished if its picture is intact and has the stamp that it would get now.
"""

import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from pyfoe.base.arrays import Bytes
from pyfoe.base.errors import InputError
from pyfoe.base.storage import atomic_write
from pyfoe.io.false_color import depth_map
from pyfoe.io.images import FORMATS, open_image, read_image
from pyfoe.tour.frame import Frame, Recipe

_STAMP_KEY = "pyfoe frame 1"


def file_stems(names: Sequence[str]) -> list[str]:
    """A different plain file name for each path: its stem, with its folders if stems collide."""
    paths = [PurePosixPath(name.replace("\\", "/").replace("\0", "")) for name in names]
    paths = [path.with_suffix("") if path.suffix.lower() in FORMATS else path for path in paths]
    words = [[part for part in path.parts if part.strip("./")] or ["view"] for path in paths]
    uses = Counter(parts[-1].casefold() for parts in words)
    stems: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for parts in words:
        stem = base = parts[-1] if uses[parts[-1].casefold()] == 1 else "_".join(parts)
        while stem.casefold() in stems:
            repeats[base] += 1
            stem = f"{base}-{repeats[base] + 1}"
        stems[stem.casefold()] = stem
    return list(stems.values())


@dataclass(frozen=True)
class FrameFolder:
    """The files of frames that were rendered by one recipe."""

    folder: Path
    recipe: Recipe

    def files(self, name: str) -> dict[str, Path]:
        """Where each layer of a frame goes."""
        files = {layer: self.folder / layer / f"{name}.png" for layer in self.recipe.layers}
        if self.recipe.depth:
            files["depth array"] = self.folder / "depth" / f"{name}.npy"
        return files | {"image": self.folder / f"{name}.png"}

    def has(self, name: str, stamp: str) -> bool:
        """Whether this frame is finished."""
        files = self.files(name)
        if all(path.is_file() for path in files.values()):
            with suppress(InputError), open_image(files["image"]) as image:
                found = image.info.get(_STAMP_KEY)
                image.verify()
                return found == stamp
        return False

    def write(
        self, name: str, stamp: str, frame: Frame, depths: tuple[float, float] | None
    ) -> None:
        """Save a frame. `depths` are the near and far ends of the colours that show depth."""
        files = self.files(name)
        if self.recipe.layers:  # an old picture must not vouch for layers that are half replaced
            files["image"].unlink(missing_ok=True)
        if frame.depth is not None and depths is not None:
            with atomic_write(files["depth array"]) as file:
                np.save(file, frame.depth)
            _write_png(files["depth"], depth_map(frame.depth, *depths))
        if frame.confidence is not None:
            _write_png(files["confidence"], frame.confidence)
        text = PngInfo()
        text.add_text(_STAMP_KEY, stamp)
        _write_png(files["image"], frame.image, text)

    def read(self, name: str) -> Frame:
        files = self.files(name)
        return Frame(
            read_image(files["image"]),
            np.load(files["depth array"]) if self.recipe.depth else None,
            read_image(files["confidence"]) if self.recipe.confidence else None,
        )

    def remove(self, names: Sequence[str]) -> None:
        """Delete these frames, and the folders of their layers if nothing else is in them."""
        for name in names:
            for path in self.files(name).values():
                path.unlink(missing_ok=True)
        for partial in self.folder.rglob(".*.partial"):  # left by a run that was killed
            partial.unlink()
        for layer in self.recipe.layers:
            with suppress(OSError):
                (self.folder / layer).rmdir()


def _write_png(path: Path, pixels: Bytes, text: PngInfo | None = None) -> None:
    with atomic_write(path) as file:
        Image.fromarray(pixels).save(file, "PNG", pnginfo=text, compress_type=zlib.Z_RLE)
