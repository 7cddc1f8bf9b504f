"""Image priors: the Field of Experts, and the ways to learn, sample and store it."""

from pyfoe.prior.files import load_prior, shipped, shipped_unrolled
from pyfoe.prior.library import PatchLibrary
from pyfoe.prior.model import PAPER_SCHEDULE, FoEPrior
from pyfoe.prior.unrolled import UnrolledPrior

__all__ = [
    "PAPER_SCHEDULE",
    "FoEPrior",
    "PatchLibrary",
    "UnrolledPrior",
    "load_prior",
    "shipped",
    "shipped_unrolled",
]
