"""Priors from files: the user's, and those that come with pyfoe."""

from typing import Any

from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike
from pyfoe.prior.base import WEIGHTS, LearnedPrior, read_prior_file
from pyfoe.prior.ceres import is_foe
from pyfoe.prior.library import PatchLibrary
from pyfoe.prior.model import FoEPrior
from pyfoe.prior.unrolled import UnrolledPrior

_CLASSES: dict[str, type[LearnedPrior]] = {
    kind.__name__: kind for kind in (FoEPrior, PatchLibrary, UnrolledPrior)
}


def load_prior(path: PathLike) -> Any:
    """Read a prior of whichever class the file holds."""
    name = None if is_foe(path) else read_prior_file(path)[0]["class"]
    return _CLASSES.get(str(name), FoEPrior).load(path)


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
