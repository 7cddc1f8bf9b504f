"""Image priors: the Field of Experts, and the ways to learn, sample and store it."""

from pyfoe.prior.model import PAPER_SCHEDULE, FoEPrior, shipped

__all__ = ["PAPER_SCHEDULE", "FoEPrior", "shipped"]
