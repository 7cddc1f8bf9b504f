"""Options that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import ImageColor


def whole_number(low: int = 1, high: float = math.inf) -> Callable[[str], int]:
    """An argparse type: an integer within low..high."""

    def integer(text: str) -> int:
        _check_range(int(text), low, high)
        return int(text)

    return integer


def real_number(low: float = 0, high: float = math.inf) -> Callable[[str], float]:
    """An argparse type: a finite number within low..high."""

    def number(text: str) -> float:
        _check_range(float(text), low, high)
        return float(text)

    return number


def _check_range(value: float, low: float, high: float) -> None:
    if value == math.inf or not low <= value <= high:
        span = f"finite and at least {low}" if high == math.inf else f"from {low} to {high}"
        raise argparse.ArgumentTypeError(f"must be {span}, not {value}")


def add_threads(parser: argparse._ActionsContainer) -> None:
    """``--threads``, which `main` applies to the whole command."""
    parser.add_argument(
        "--threads", type=whole_number(), metavar="N", help="threads to use (default: one per core)"
    )


def add_seed(parser: argparse._ActionsContainer) -> None:
    """``--seed``, for an estimator's ``random_state``."""
    parser.add_argument(
        "--seed", type=whole_number(0), default=0, metavar="N", help="random seed (default: 0)"
    )


def add_scene(parser: argparse.ArgumentParser, about: str = "a folder of posed photos") -> None:
    """``SCENE`` and the options of `pyfoe.load_scene`, which `scene_options` collects."""
    parser.add_argument("scene", type=Path, metavar="SCENE", help=about)
    group = parser.add_argument_group("reading the scene")
    group.add_argument(
        "--downscale",
        type=real_number(1),
        metavar="N",
        help="divide the size at which the cameras were calibrated by N "
        "(default: the largest size available, up to 1600 pixels a side)",
    )
    group.add_argument(
        "--images", type=Path, metavar="DIR", help="the photos, if they are not in a usual place"
    )
    group.add_argument(
        "--masks", type=Path, metavar="DIR", help="likewise the masks; black pixels are ignored"
    )
    group.add_argument(
        "--background",
        type=color,
        metavar="COLOR",
        help="the colour behind transparent pixels, such as black or '#336699' (default: white)",
    )
    group.add_argument(
        "--alpha",
        choices=("background", "mask"),
        help="render transparent pixels as the background (default), or ignore them",
    )
    group.add_argument(
        "--pixel-center",
        type=real_number(0, 1),
        metavar="X",
        help="where files of bare matrices put the first pixel's centre: 0 (default), 0.5 or 1",
    )


def scene_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `pyfoe.load_scene` that the user gave."""
    return given(args, "downscale", "images", "masks", "background", "alpha", "pixel_center")


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that the user gave."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def color(text: str) -> tuple[float, ...]:
    """An argparse type: a CSS colour, as red, green and blue from 0 to 1."""
    return tuple(level / 255 for level in ImageColor.getrgb(text)[:3])
