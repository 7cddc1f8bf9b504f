"""Scores of pictures, and of a synthesizer on held-out photos."""

from pyfoe.evaluation.held_out import Evaluation, Score, error_map, evaluate, nearest_photo
from pyfoe.evaluation.scores import psnr, ssim

__all__ = ["Evaluation", "Score", "error_map", "evaluate", "nearest_photo", "psnr", "ssim"]
