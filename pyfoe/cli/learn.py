"""Learn a prior from pictures, all grey or all colour, and save it for the --prior option of other
commands. A name that ends in .foe gives a grey prior in Ceres Solver's format."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pyfoe.base.arrays import as_image
from pyfoe.base.errors import InputError
from pyfoe.cli.options import add_seed, add_threads, whole_number
from pyfoe.cli.outputs import check_outputs
from pyfoe.io import image_format, list_images, read_image, write_image
from pyfoe.prior import PAPER_SCHEDULE, FoEPrior, UnrolledPrior
from pyfoe.prior.ceres import is_foe

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_METHODS: dict[str, tuple[type[FoEPrior | UnrolledPrior], dict[str, Any]]] = {
    "score": (FoEPrior, {}),
    "paper": (FoEPrior, dict(PAPER_SCHEDULE)),
    "unrolled": (UnrolledPrior, {}),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "images", type=Path, nargs="+", metavar="IMAGES", help="pictures, or folders of them"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="an .npz or .foe file"
    )
    parser.add_argument(
        "--method",
        choices=_METHODS,
        default="score",
        help="score: a Field of Experts by score matching, in seconds (the default); "
        "paper: the same by the paper's contrastive divergence, in about 20 minutes on two cores; "
        "unrolled: the kind that denoise and inpaint use by default, in a minute or two",
    )
    for option, meaning in [
        ("--experts", "number of filters (default: 30; unrolled: 25 a stage)"),
        ("--patch-size", "side of a filter (default: 5)"),
        ("--iterations", "number of updates (default: 2000)"),
    ]:
        parser.add_argument(option, type=whole_number(), metavar="N", help=meaning)
    parser.add_argument("--grey", action="store_true", help="turn colour pictures grey")
    parser.add_argument("--picture", type=Path, metavar="PNG", help="also draw the filters")
    add_threads(parser)
    add_seed(parser)


def run(args: argparse.Namespace) -> None:
    paths = [file for path in args.images for file in _pictures_at(path)]
    check_outputs([args.output, *filter(None, [args.picture])], paths)
    if args.picture:
        image_format(args.picture)
    prior = _estimator(args)
    pictures = _Pictures(paths, grey=args.grey or is_foe(args.output))
    try:
        prior.fit(pictures)
    except InputError as error:  # the estimator knows pictures by number only
        raise InputError(
            str(error).replace(f"image {pictures.last}", str(paths[pictures.last]))
        ) from error
    prior.save(args.output)
    if args.picture:
        write_image(args.picture, prior.filter_picture())
    print("update  seconds  held-out loss")
    for update, seconds, loss, _ in prior.learning_curve_:
        print(f"{update:6d} {seconds:8.1f} {loss:14.4f}")
    print(f"wrote {args.output}")


def _estimator(args: argparse.Namespace) -> FoEPrior | UnrolledPrior:
    if args.output.suffix.lower() in Image.registered_extensions():
        raise InputError(f"{args.output} is named as a picture; end -o in .npz or .foe")
    kind, settings = _METHODS[args.method]
    given = {"n_experts": args.experts, "patch_size": args.patch_size, "max_iter": args.iterations}
    settings = settings | {name: value for name, value in given.items() if value is not None}
    if is_foe(args.output):
        if kind is not FoEPrior:
            raise InputError("a .foe file cannot hold an unrolled prior; end -o in .npz")
        settings["fit_biases"] = False
    return kind(**settings, random_state=args.seed)


def _pictures_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (found := list_images(path)):
        raise InputError(f"{path} holds no pictures; name the folder that they are directly in")
    return found


class _Pictures(Sequence):
    """Files that are decoded one at a time, when asked for."""

    def __init__(self, paths: list[Path], *, grey: bool) -> None:
        self._paths, self._grey = paths, grey
        self.last = 0

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: Any) -> Any:
        self.last = index
        pixels = read_image(self._paths[index])
        return as_image(pixels) @ _LUMA if self._grey and pixels.ndim == 3 else pixels
