"""Find the poses of a folder of photos, or of a video's frames, and write them as a scene.

This runs COLMAP, which comes with the sfm extra. The input is left as it is.
"""

import argparse
import shlex
import warnings
from pathlib import Path

from pyfoe.cli.options import add_threads, whole_number
from pyfoe.io.images import list_images
from pyfoe.io.sfm import DEFAULT_FRAMES, LENSES, MAX_PHOTOS, find_poses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="INPUT", help="a folder of photos, or a video")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        help="a new folder (default: INPUT's name + _scene)",
    )
    parser.add_argument(
        "--frames",
        type=whole_number(3, MAX_PHOTOS),
        default=DEFAULT_FRAMES,
        metavar="N",
        help=f"how many frames to take from a video (default: {DEFAULT_FRAMES})",
    )
    parser.add_argument(
        "--lens", choices=LENSES, default="radial", help="the model to fit (default: radial)"
    )
    add_threads(parser)


def run(args: argparse.Namespace) -> None:
    output = args.output or Path(f"{args.source.resolve().stem}_scene")
    scene = find_poses(args.source, output, n_frames=args.frames, lens=args.lens)
    total = len(list_images(output / "images", recursive=True))
    if len(scene) < 0.8 * total:
        warnings.warn(
            f"{total - len(scene)} pictures got no pose; they are blurred or overlap too little",
            stacklevel=1,
        )
    print(
        f"{len(scene)} of {total} pictures have poses. Next: pyfoe view {shlex.quote(str(output))}"
    )
