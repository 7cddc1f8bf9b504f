"""Scores of pictures, and of a synthesizer on held-out photos."""

from pyfoe.evaluation.scores import psnr, ssim

__all__ = ["psnr", "ssim"]
