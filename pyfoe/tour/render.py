"""From a fitted synthesizer and a path to files."""

import hashlib
import pickle
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyfoe import __version__
from pyfoe.base.errors import InputError, import_extra
from pyfoe.base.estimator import check_count, check_number
from pyfoe.base.progress import track
from pyfoe.base.storage import PathLike
from pyfoe.scene import Camera, Scene
from pyfoe.synthesizer import NovelViewSynthesizer
from pyfoe.synthesizer.estimator import checked_view
from pyfoe.tour.camera_path import DEFAULT_FPS
from pyfoe.tour.capture import subject_depth, typical_depths
from pyfoe.tour.destination import Destination
from pyfoe.tour.frame import Recipe, Stereo
from pyfoe.tour.paths import MAX_FRAMES
from pyfoe.tour.store import file_stems
from pyfoe.tour.video import check_video
from pyfoe.tour.workers import Frames, render_frames


class Tour:
    """Views of a scene, and the files that they are to become. Making one checks the request.

    Parameters
    ----------
    scene : the scene to be rendered.
    cameras : one for each frame.
    output : a folder for PNG frames, or a file: an .mp4, .webp or .gif video, a .ply point cloud,
        or a picture such as .png or .jpg if there is one camera.
    names : a name or file path for each frame; by default 0000, 0001...
    fps : frames a second, for a video.
    depth : also write depth along z, in scene units (.npy) and as a picture.
    confidence : also write the confidence, as a grey picture.
    stereo : None, "side-by-side" or "anaglyph".
    baseline : the distance between the eyes, in scene units. By default 1/30 of the nearest depth.
    """

    def __init__(
        self,
        scene: Scene,
        cameras: Sequence[Camera],
        output: PathLike,
        *,
        names: Sequence[str] | None = None,
        fps: float = DEFAULT_FPS,
        depth: bool = False,
        confidence: bool = False,
        stereo: str | None = None,
        baseline: float | None = None,
    ) -> None:
        self.cameras, self.fps = list(map(checked_view, cameras)), fps
        count = check_count("the number of views", len(self.cameras), 1, MAX_FRAMES)
        if names is not None and len(names) != count:
            raise InputError(f"there are {count} cameras but {len(names)} names; give one each")
        digits = max(4, len(str(count - 1)))
        self.names = file_stems(names or [f"{index:0{digits}d}" for index in range(count)])
        recipe = Recipe(depth=depth, confidence=confidence)
        if stereo is not None:
            near, far = typical_depths(scene, self.cameras)
            baseline = near / 30 if baseline is None else check_number("baseline", baseline)
            recipe = replace(recipe, stereo=Stereo(stereo, baseline, subject_depth(near, far)))
        self._destination = Destination(Path(output), self.names, recipe)
        if self._destination.kind == "video":
            across = 2 if stereo == "side-by-side" else 1
            check_video(Path(output), {(across * c.width, c.height) for c in self.cameras}, fps)

    def files(self) -> list[Path]:
        """Every file that `render` may write."""
        return self._destination.files()

    def render(
        self,
        synthesizer: NovelViewSynthesizer,
        *,
        executor: Executor | None = None,
        scheduler: str | None = None,
    ) -> int:
        """Write the output, and return how many frames an earlier run had not already finished.

        Frames are rendered here, or on a `concurrent.futures` executor, or on the Dask cluster
        whose scheduler has this address. The pixels are the same.
        """
        synthesizer._require_fit()
        with self._destination.reserved():
            count = self._render_missing(synthesizer, executor, scheduler)
            self._destination.assemble(self.cameras, self.fps)
        self._warn_of_leftovers()
        return count

    def _render_missing(
        self, synthesizer: NovelViewSynthesizer, executor: Executor | None, scheduler: str | None
    ) -> int:
        folder = self._destination.frames
        depths = typical_depths(synthesizer.scene_, self.cameras) if folder.recipe.depth else None
        settings = (_fingerprint(synthesizer), folder.recipe, depths)
        stamps = [_hash(repr((settings, camera.to_dict())).encode()) for camera in self.cameras]
        todo = [i for i, name in enumerate(self.names) if not folder.has(name, stamps[i])]
        cameras = [self.cameras[index] for index in todo]
        with _rendered(synthesizer, folder.recipe, cameras, executor, scheduler) as frames:
            for index, frame in zip(todo, track(frames, "frames", len(todo)), strict=True):
                folder.write(self.names[index], stamps[index], frame, depths)
        return len(todo)

    def _warn_of_leftovers(self) -> None:
        following = f"{len(self.names):0{len(self.names[-1])}d}"
        leftover = self._destination.frames.files(following)["image"]
        if following not in self.names and self.names[-1].isdecimal() and leftover.exists():
            message = f"{leftover} and the frames after it are left from an earlier, longer path"
            warnings.warn(message, stacklevel=3)


def render_path(
    synthesizer: NovelViewSynthesizer,
    cameras: Sequence[Camera],
    output: PathLike,
    *,
    executor: Executor | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> int:
    """Render the cameras to `output`, resuming an interrupted run. The options are `Tour`'s."""
    synthesizer._require_fit()
    tour = Tour(synthesizer.scene_, cameras, output, **options)
    return tour.render(synthesizer, executor=executor, scheduler=scheduler)


@contextmanager
def _rendered(
    synthesizer: NovelViewSynthesizer,
    recipe: Recipe,
    cameras: Sequence[Camera],
    executor: Executor | None,
    scheduler: str | None,
) -> Iterator[Frames]:
    if executor is not None and scheduler is not None:
        raise InputError("give an executor or a scheduler's address, not both")
    eyes = [eye for camera in cameras for eye in recipe.cameras(camera)]
    if scheduler is None or not cameras:
        synthesizer.prepare(eyes)
        with closing(render_frames(synthesizer, recipe, cameras, executor)) as frames:
            yield frames
        return
    import_extra("distributed", "cluster")
    from pyfoe.tour import cluster

    with cluster.connect(scheduler) as client:
        synthesizer.prepare(eyes)
        with closing(cluster.render_frames(synthesizer, recipe, cameras, client)) as frames:
            yield frames


def _fingerprint(synthesizer: NovelViewSynthesizer) -> str:
    """A hash of the photos, cameras and settings."""
    scene = synthesizer.scene_
    settings = synthesizer.get_params(deep=False) | {"n_threads": None}
    views = [scene.digest(index) for index in range(len(scene))]
    parts = [__version__, *settings.items(), views, scene.bounds, scene.points]
    return _hash(b"".join(map(pickle.dumps, parts)))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
