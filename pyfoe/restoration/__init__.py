"""The prior on its own: denoising and inpainting."""

from pyfoe.restoration.denoising import denoise
from pyfoe.restoration.inpainting import inpaint
from pyfoe.restoration.noise import estimate_noise

__all__ = ["denoise", "estimate_noise", "inpaint"]
