"""Time a fly-through of each scene, and measure its flicker. Needs opencv-python-headless.

    python benchmarks/videos.py DATA/llff/horns --downscale 8 --preset fast

Flicker: each frame is warped onto the next by dense optical flow, and the pair is scored by PSNR
over the pixels that stay in view. A pop makes one pair score far below the median.
"""

import argparse
import tempfile
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from common import in_fresh_process, machine, print_table, timed

import pyfoe
from pyfoe.evaluation import psnr
from pyfoe.io import list_images, read_image
from pyfoe.tour import default_kind, render_path
from pyfoe.tour.paths import PATHS
from pyfoe.tour.video import write_video


def aligned_psnr(before, after):
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (after, before)]
    estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = estimator.calc(*grey, None)
    height, width = flow.shape[:2]
    source = flow + np.dstack(np.meshgrid(range(width), range(height))).astype(np.float32)
    inside = ((source >= 1) & (source <= (width - 2, height - 2))).all(axis=2)
    return psnr(cv2.remap(before, source, None, cv2.INTER_CUBIC)[inside], after[inside])


def fly(scene_folder, args, folder):
    scene = pyfoe.load_scene(scene_folder, args.downscale)
    kind = args.path or default_kind(scene)
    path = PATHS[kind](scene, args.frames)
    synthesizer = pyfoe.NovelViewSynthesizer.from_preset(args.preset).fit(scene)
    synthesizer.prepare(path)
    rendering = timed(lambda: render_path(synthesizer, path, folder))[1]
    encoding = timed(lambda: write_video(folder / "tour.mp4", list_images(folder), 30))[1]
    return f"{path[0].width}x{path[0].height}", kind, rendering, encoding


def measure(scene_folder, args):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(args.keep or temporary, scene_folder.name)
        figures, _, megabytes = in_fresh_process(fly, scene_folder, args, folder)
        frames = map(read_image, list_images(folder))
        scores = np.array([aligned_psnr(*pair) for pair in pairwise(frames)])
    median = np.median(scores)
    flicker = [median, median - scores.min(), scores.argmin()]
    return [scene_folder.name, *figures, round(megabytes), *flicker]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--downscale", type=float)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--path", choices=PATHS)
    parser.add_argument("--frames", type=int, default=120)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the frames")
    args = parser.parse_args()
    print(f"{machine()}; {args.frames} frames, preset {args.preset}\n")
    header = ["scene", "size", "path", "render s", "encode s", "peak MB"]
    flicker = ["median pair dB", "worst is lower by dB", "at frame"]
    print_table(header + flicker, (measure(scene, args) for scene in args.scenes))


if __name__ == "__main__":
    main()
