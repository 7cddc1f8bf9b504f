"""Fill the part of a picture that is white in a mask. The other pixels, the bit depth, alpha and
colour profile are kept, as far as the output's format can hold them."""

import argparse
from pathlib import Path

import numpy as np

from pyfoe.base.errors import InputError
from pyfoe.cli.retouching import add_picture_arguments, open_inputs
from pyfoe.io import read_picture, write_image
from pyfoe.restoration.inpainting import as_holes, inpaint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_picture_arguments(parser)
    parser.add_argument(
        "mask", type=Path, metavar="MASK", help="a picture of the same size, white where to fill"
    )


def run(args: argparse.Namespace) -> None:
    picture, prior = open_inputs(args, args.mask)
    mask = read_picture(args.mask)
    marks = mask.pixels if mask.alpha is None else np.dstack([mask.pixels, mask.alpha])
    try:
        holes = as_holes(marks, picture.pixels.shape)
    except InputError as error:
        raise InputError(f"{args.mask}: {error}") from error
    write_image(args.output, picture.with_pixels(inpaint(picture.pixels, holes, prior)))
    print(f"wrote {args.output} ({np.count_nonzero(holes)} pixels filled)")
