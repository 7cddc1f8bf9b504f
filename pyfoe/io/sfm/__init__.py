"""Finding the poses of bare photographs, or of a video's frames, with COLMAP (the `sfm` extra)."""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from pyfoe.base.errors import InputError, import_extra
from pyfoe.base.progress import track
from pyfoe.base.storage import PathLike
from pyfoe.base.threads import thread_count
from pyfoe.io.folders import new_folder
from pyfoe.io.formats import colmap
from pyfoe.io.loading import load_scene
from pyfoe.io.sfm.gathering import copy_photos, extract_frames
from pyfoe.scene.scene import Scene

DEFAULT_FRAMES = 60
MAX_PHOTOS = 2000
LENSES = {
    "pinhole": "SIMPLE_PINHOLE",
    "radial": "SIMPLE_RADIAL",
    "opencv": "OPENCV",
    "fisheye": "OPENCV_FISHEYE",
}
_MOST_PHOTOS_IN_ALL_PAIRS = 60


def find_poses(
    source: PathLike, output: PathLike, *, n_frames: int = DEFAULT_FRAMES, lens: str = "radial"
) -> Scene:
    """Make a COLMAP capture in the new folder `output`, and load it.

    Parameters
    ----------
    source : a folder of photographs, which is left as it is, or a video.
    n_frames : how many frames to take from a video: the sharpest of each equal stretch.
    lens : the model to fit: "pinhole", "radial", "opencv" or "fisheye".
    """
    source = Path(source)
    if lens not in LENSES:
        raise InputError(f"lens must be one of {', '.join(LENSES)}, not {lens!r}")
    if not (isinstance(n_frames, int) and 3 <= n_frames <= MAX_PHOTOS):
        raise InputError(f"n_frames must be from 3 to {MAX_PHOTOS}, not {n_frames!r}")
    if not source.exists():
        raise InputError(f"{source} does not exist; check the path")
    if find_spec("pycolmap") is None:  # importing it here has crashed Pillow's encoders
        import_extra("pycolmap", "sfm")
    with new_folder(output) as folder:
        images = folder / "images"
        if source.is_dir():
            count = copy_photos(source, images, MAX_PHOTOS)
        else:
            count = extract_frames(source, images, n_frames)
        if count < 3:
            raise InputError(f"{source} holds {count} pictures; finding poses takes 3 or more")
        extract = "extract_photos" if source.is_dir() else "extract_frames"
        all_pairs = source.is_dir() and count <= _MOST_PHOTOS_IN_ALL_PAIRS
        _run_stages(
            [extract, "match_all" if all_pairs else "match_in_order", "map"], folder, LENSES[lens]
        )
        if not colmap.models_in(folder / "sparse"):
            raise InputError(
                f"no poses were found for the {count} pictures of {source}; they must show a "
                "still, textured scene from different places, and overlap by two thirds or more"
            )
    return load_scene(output)


def _run_stages(stages: list[str], folder: Path, model: str) -> None:
    """Run each of COLMAP's stages in a process of its own, where a crash harms nothing."""
    script = Path(__file__).with_name("stages.py")
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        for stage in track(stages, "COLMAP"):
            arguments = [script, stage, folder, scratch, model, thread_count()]
            process = subprocess.run(
                [sys.executable, *map(str, arguments)], capture_output=True, check=False
            )
            if process.returncode:
                said = process.stderr.decode(errors="replace").strip().splitlines()
                reason = said[-1] if said else f"status {process.returncode}"
                raise InputError(f"COLMAP failed in its {stage} stage ({reason}); try fewer photos")
