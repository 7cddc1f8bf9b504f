"""Photograph a built-in scene, render a view that was not photographed, and score it.

Needs no download. The photos are saved too, as a scene on which to try the other commands.
"""

import argparse
import shlex
from pathlib import Path

import numpy as np

from pyfoe.base.arrays import Bytes
from pyfoe.cli.options import add_seed, add_threads
from pyfoe.cli.outputs import check_outputs
from pyfoe.evaluation import error_map, evaluate
from pyfoe.io import write_image, write_transforms
from pyfoe.scene.synthetic import make_scene
from pyfoe.synthesizer import NovelViewSynthesizer

N_PHOTOS, WIDTH, HEIGHT = 16, 480, 360


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("pyfoe-demo"),
        metavar="DIR",
        help="the folder to write (default: pyfoe-demo)",
    )
    add_threads(parser)
    add_seed(parser)


def run(args: argparse.Namespace) -> None:
    folder = args.output
    pictures = [folder / f"{name}.png" for name in ("render", "truth", "error", "comparison")]
    cameras_file = folder / "still-life" / "transforms.json"
    check_outputs([*pictures, cameras_file])
    scene = make_scene(N_PHOTOS + 1, WIDTH, HEIGHT, random_state=args.seed)
    unseen, photos = scene[:1], scene[1:]

    def save(_index: int, render: Bytes) -> None:
        panels = [render, unseen.images[0], error_map(render, unseen.images[0])]
        for path, picture in zip(pictures, [*panels, np.hstack(panels)], strict=True):
            write_image(path, picture)

    synthesizer = NovelViewSynthesizer(random_state=args.seed).fit(photos)
    score = evaluate(synthesizer, unseen, save).mean
    names = [f"images/{name}" for name in photos.names]
    for name, image in zip(names, photos.images, strict=True):
        write_image(cameras_file.parent / name, image)
    write_transforms(cameras_file, photos.cameras, names)
    quoted = shlex.quote(str(cameras_file.parent))
    print(
        f"Rendered a new view from {len(photos)} photos: PSNR {score.psnr:.1f} dB, "
        f"SSIM {score.ssim:.3f} (the nearest photo: {score.nearest_photo_psnr:.1f} dB).\n"
        f"{pictures[-1]} shows the render, the truth and the error.\n"
        f"Next, try:\n  pyfoe render {quoted} -o tour.webp\n  pyfoe view {quoted}"
    )
