"""What the commands that turn one picture into another share."""

import argparse
from pathlib import Path

from pyfoe.cli.options import add_threads
from pyfoe.cli.outputs import check_outputs
from pyfoe.io import Picture, image_format, read_picture
from pyfoe.prior import FoEPrior, UnrolledPrior, load_prior


def add_picture_arguments(parser: argparse.ArgumentParser) -> None:
    """``IMAGE``, ``-o``, ``--prior`` and ``--threads``."""
    parser.add_argument("image", type=Path, metavar="IMAGE", help="a grey or colour picture")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="the picture to write"
    )
    parser.add_argument(
        "--prior",
        type=Path,
        metavar="FILE",
        help="a prior from 'pyfoe learn', or a Ceres .foe file (default: the one that is shipped)",
    )
    add_threads(parser)


def open_inputs(
    args: argparse.Namespace, *other_inputs: Path
) -> tuple[Picture, FoEPrior | UnrolledPrior | None]:
    """Check that the output can be written, then read the picture and any prior."""
    check_outputs([args.output], [args.image, args.prior, *other_inputs])
    image_format(args.output)
    return read_picture(args.image), load_prior(args.prior) if args.prior else None
