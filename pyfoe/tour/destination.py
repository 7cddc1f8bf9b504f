"""What the name of an output asks for, and the files that it becomes."""

import fcntl
import mimetypes
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pyfoe.base.errors import InputError
from pyfoe.io.images import FORMATS, read_image, write_image
from pyfoe.scene import Camera
from pyfoe.tour.cloud import write_cloud
from pyfoe.tour.frame import Recipe
from pyfoe.tour.store import FrameFolder
from pyfoe.tour.video import CODECS, write_video


def output_kind(output: Path) -> str:
    """One of "video", "picture", "cloud" and "folder", by the suffix."""
    suffix = output.suffix.lower()
    if output.is_dir():
        return "folder"
    if suffix in CODECS:
        return "video"
    if suffix in FORMATS:
        return "picture"
    if suffix == ".ply":
        return "cloud"
    media_type = mimetypes.guess_type(f"name{suffix}")[0] or ""
    if media_type.startswith(("video", "image")) or suffix in (".mkv", ".webm"):
        raise InputError(
            f"pyfoe does not write {suffix} files; end {output} in "
            f"{', '.join(CODECS)}, .png, .jpg or .ply, or name a folder"
        )
    return "folder"


class Destination:
    """Frames go to a folder. Any other output is assembled from a folder beside it, at the end."""

    def __init__(self, output: Path, names: Sequence[str], recipe: Recipe) -> None:
        self.output, self.names, self.kind = output, names, output_kind(output)
        if self.kind == "picture" and len(names) > 1:
            raise InputError(
                f"{output} holds one picture, and there are {len(names)} views; "
                "name a folder or a video"
            )
        if self.kind == "cloud":
            if recipe.stereo:
                raise InputError(f"{output} is a point cloud, which has no use for stereo")
            recipe = Recipe(depth=True, confidence=True)
        folder = output if self.kind == "folder" else output.with_name(f"{output.name}.frames")
        self.frames = FrameFolder(folder, recipe)

    def files(self) -> list[Path]:
        """Every file that will be written, for good or for a while."""
        files = [path for name in self.names for path in self.frames.files(name).values()]
        if self.kind == "folder":
            return files
        return [*files, *self._layer_outputs().values(), *self._depth_arrays().values()]

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Keep other runs out of the frames that an output is to be assembled from."""
        if self.kind == "folder":
            yield
            return
        folder = self.frames.folder
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _lock(descriptor, self.output)
            try:
                yield
            finally:
                with suppress(OSError):
                    folder.rmdir()  # only if it is empty
        finally:
            os.close(descriptor)

    def assemble(self, cameras: Sequence[Camera], fps: float) -> None:
        """Turn the finished frames into the output."""
        if self.kind == "folder":
            return
        for layer, path in self._layer_outputs().items():
            pictures = [self.frames.files(name)[layer] for name in self.names]
            if self.kind == "video":
                write_video(path, pictures, fps)
            elif self.kind == "picture":
                write_image(path, read_image(pictures[0]))
            else:
                write_cloud(path, zip(cameras, map(self.frames.read, self.names), strict=True))
        for source, path in self._depth_arrays().items():
            path.parent.mkdir(exist_ok=True)
            source.replace(path)
        self.frames.remove(self.names)

    def _layer_outputs(self) -> dict[str, Path]:
        recipe = Recipe() if self.kind == "cloud" else self.frames.recipe
        return {"image": self.output} | {
            layer: self.output.with_stem(f"{self.output.stem}-{layer}") for layer in recipe.layers
        }

    def _depth_arrays(self) -> dict[Path, Path]:
        """Where each frame's depth in scene units moves to."""
        picture = self._layer_outputs().get("depth")
        if picture is None:
            return {}
        arrays = [self.frames.files(name)["depth array"] for name in self.names]
        if self.kind == "picture":
            return {arrays[0]: picture.with_suffix(".npy")}
        return {array: picture.with_suffix("") / array.name for array in arrays}


def _lock(descriptor: int, output: Path) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise InputError(
            f"another run is writing {output}; wait, or choose another name"
        ) from error
    except OSError:
        pass  # some network file systems have no locks
