"""Remove white noise from a picture. Its bit depth, alpha and colour profile are kept, as far as
the output's format can hold them."""

import argparse

from pyfoe.cli.options import real_number
from pyfoe.cli.retouching import add_picture_arguments, open_inputs
from pyfoe.io import write_image
from pyfoe.restoration import denoise, estimate_noise


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_picture_arguments(parser)
    parser.add_argument(
        "--sigma",
        type=real_number(),
        metavar="S",
        help="the noise's deviation in the file's own levels: out of 255 for 8 bits, "
        "out of 65535 for 16 (default: estimated)",
    )
    parser.add_argument(
        "--prior-weight",
        type=real_number(),
        metavar="W",
        help="more is smoother, and 0 changes nothing (default: chosen to suit the prior)",
    )


def run(args: argparse.Namespace) -> None:
    picture, prior = open_inputs(args)
    sigma = estimate_noise(picture.pixels) if args.sigma is None else args.sigma
    pixels = denoise(picture.pixels, sigma, prior, args.prior_weight)
    write_image(args.output, picture.with_pixels(pixels))
    print(f"wrote {args.output} (sigma {sigma:.4g}{', estimated' if args.sigma is None else ''})")
