"""Seeded masks of text and scratches, for inpainting."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def text_mask(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Lines of bold random letters, 20 pixels high."""
    rng = np.random.default_rng(seed)
    canvas = Image.new("L", shape[1::-1])
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(20)
    for top in range(4, shape[0], 30):
        line = "".join(rng.choice(list(string.ascii_letters + 12 * " "), shape[1] // 8))
        draw.text((4, top), line, 255, font, stroke_width=1)
    return np.asarray(canvas) > 127


def scratch_mask(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Twelve straight scratches, 2 to 6 pixels wide."""
    rng = np.random.default_rng(seed)
    canvas = Image.new("L", shape[1::-1])
    for _ in range(12):
        ends = rng.random((2, 2)) * shape[1::-1]
        ImageDraw.Draw(canvas).line(ends.ravel().tolist(), 255, int(rng.integers(2, 7)))
    return np.asarray(canvas) > 127
