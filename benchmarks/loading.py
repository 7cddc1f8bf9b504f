"""Time and peak memory of reading large captures, beside Pillow and OpenCV used plainly.

python benchmarks/loading.py
"""

import os
import tempfile
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import best_time, in_fresh_process, machine, print_table, timed
from PIL import Image

from pyfoe import load_scene
from pyfoe.base.threads import thread_map
from pyfoe.io import photos, resample, write_colmap, write_image
from pyfoe.scene import Lens, check_poses
from pyfoe.scene.synthetic import make_scene

LARGE = (4032, 3024)


def write_capture(folder: Path, count: int, size: tuple[int, int]) -> None:
    """Twelve JPEG photos with a sensor's noise, each linked under as many names as are needed."""
    made = make_scene(12, 504, 378)
    noise = np.random.default_rng(0).integers(0, 8, (*size[::-1], 3), np.uint8)
    names = [f"{view:04d}.jpg" for view in range(count)]
    for view, name in enumerate(names):
        if view < 12:
            write_image(
                folder / "images" / name, resample(made.images[view], size).clip(0, 247) + noise
            )
        else:
            os.link(folder / "images" / names[view % 12], folder / "images" / name)
    cameras = [made.cameras[view % 12].resized(*size) for view in range(count)]
    write_colmap(folder / "sparse", cameras, names, made.points)


def use(folder: Path, downscale: int) -> list[float]:
    scene, loading = timed(lambda: load_scene(folder, downscale))
    _, decoding = timed(lambda: thread_map(lambda i: scene.images[i].shape, range(len(scene))))
    return [loading, decoding, timed(lambda: check_poses(scene))[1]]


def compare_decoders(path: Path, downscale: int) -> list[object]:
    size = LARGE[0] // downscale, LARGE[1] // downscale
    decoders = [
        lambda: (photos._cache.clear(), photos.FilePhoto(path, size).layers()),
        lambda: np.asarray(Image.open(path).resize(size, Image.Resampling.BOX)),
    ]
    if find_spec("cv2"):
        cv2 = import_module("cv2")
        cv2.setNumThreads(1)
        decoders.append(
            lambda: cv2.resize(cv2.imread(str(path)), size, interpolation=cv2.INTER_AREA)
        )
    times = [f"{1000 * best_time(decode):.0f}" for decode in decoders]
    return [downscale, *times, *["-"] * (3 - len(times))]


def main() -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        rows = []
        for count, size, downscale in [
            (60, (504, 378), 1),
            (600, (504, 378), 1),
            (12, LARGE, 8),
            (12, LARGE, 1),
        ]:
            folder = Path(scratch, f"{count}_{size[0]}")
            if not folder.exists():
                write_capture(folder, count, size)
            times, _, peak = in_fresh_process(use, folder, downscale)
            rows.append(
                [count, "{}x{}".format(*size), downscale, *(f"{t:.2f}" for t in times), round(peak)]
            )
        print_table(
            ["photos", "size", "downscale", "load s", "decode all s", "check s", "peak MB"], rows
        )
        decoders = [compare_decoders(folder / "images/0000.jpg", factor) for factor in (1, 3, 8)]
        print_table(["downscale of a 12 MP JPEG", "pyfoe ms", "Pillow ms", "OpenCV ms"], decoders)
    camera = make_scene(1).cameras[0].resized(*LARGE)
    lenses = [Lens(), Lens(radial=(0.06, -0.08), tangential=(0.001, 0)), Lens(fisheye=True)]
    times = [
        [lens.name, f"{1000 * best_time(replace(camera, lens=lens).rays):.0f}"] for lens in lenses
    ]
    print_table(["lens", "12 million rays, ms"], times)


if __name__ == "__main__":
    main()
