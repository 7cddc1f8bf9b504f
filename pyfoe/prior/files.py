"""Priors from files: the user's, and those that come with pyfoe."""

from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike
from pyfoe.prior.base import WEIGHTS, read_prior_file
from pyfoe.prior.ceres import is_foe
from pyfoe.prior.model import FoEPrior
from pyfoe.prior.unrolled import UnrolledPrior


def load_prior(path: PathLike) -> FoEPrior | UnrolledPrior:
    """Read a prior of either class."""
    unrolled = not is_foe(path) and read_prior_file(path)[0]["class"] == UnrolledPrior.__name__
    return UnrolledPrior.load(path) if unrolled else FoEPrior.load(path)


def shipped(channels: int = 3) -> FoEPrior:
    """The ready-made 5x5 Field of Experts for grey (1) or colour (3) images."""
    return FoEPrior.load(WEIGHTS / f"{_kind(channels)}.npz")


def shipped_unrolled(channels: int = 3) -> UnrolledPrior:
    """The ready-made prior that `denoise` and `inpaint` use for grey (1) or colour (3) images."""
    return UnrolledPrior.load(WEIGHTS / f"{_kind(channels)}_unrolled.npz")


def _kind(channels: int) -> str:
    if channels not in (1, 3):
        raise InputError(
            f"the image has {channels} channels, and the shipped priors are for 1 or 3; "
            "put the channels on the last axis, or pass a prior of your own"
        )
    return "grey" if channels == 1 else "color"
