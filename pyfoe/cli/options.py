"""Options that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path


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


def add_threads(parser: argparse.ArgumentParser) -> None:
    """``--threads``, which `main` applies to the whole command."""
    parser.add_argument(
        "--threads", type=whole_number(), metavar="N", help="threads to use (default: one per core)"
    )


def add_seed(parser: argparse.ArgumentParser) -> None:
    """``--seed``, for an estimator's ``random_state``."""
    parser.add_argument(
        "--seed", type=whole_number(0), default=0, metavar="N", help="random seed (default: 0)"
    )


def add_scene(parser: argparse.ArgumentParser, about: str = "a folder of posed photos") -> None:
    """``SCENE`` and ``--downscale``, the arguments of `pyfoe.load_scene`."""
    parser.add_argument("scene", type=Path, metavar="SCENE", help=about)
    parser.add_argument(
        "--downscale",
        type=whole_number(),
        metavar="N",
        help="divide the size at which the cameras were calibrated by N "
        "(default: the largest size available, up to 1600 pixels a side)",
    )
