"""Procedural materials, with the edges and the falling spectrum of natural pictures."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw

from pyfoe.base.arrays import Floats

PALETTE = np.array(
    [
        (0.86, 0.25, 0.20), (0.97, 0.70, 0.18), (0.13, 0.55, 0.55), (0.17, 0.32, 0.62),
        (0.95, 0.92, 0.84), (0.45, 0.68, 0.28), (0.93, 0.50, 0.22), (0.16, 0.17, 0.24),
    ],
    np.float32,
)  # fmt: skip


def stretch(values: Floats, shape: tuple[int, int]) -> Floats:
    """A 2-D array, smoothly resampled."""
    return np.asarray(Image.fromarray(values).resize(shape[::-1], Image.Resampling.BICUBIC))


class Canvas:
    """The texels of a rectangle whose sides are given in world units."""

    def __init__(self, width: float, height: float, density: float, seed: tuple[int, ...]) -> None:
        self.width, self.height, self.density, self.seed = width, height, density, seed
        self.shape = max(4, round(height * density)), max(4, round(width * density))
        rows, columns = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in self.shape)
        self.x, self.y = columns[None] * np.float32(width), rows[:, None] * np.float32(height)

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, *purpose])

    def noise(self, purpose: int, cell: tuple[float, float], falloff: float = 0.7) -> Floats:
        """Fractal noise of about unit variance, from cells of this size down to the texels."""
        total = np.zeros((2, 2), np.float32)
        for octave in range(max(1, int(np.log2(min(cell) * self.density / 1.2)) + 1)):
            shape = [int(2**octave * n) + 2 for n in (self.height / cell[1], self.width / cell[0])]
            detail = self.rng(purpose, octave).standard_normal(shape, np.float32)
            total = stretch(total, detail.shape) + np.float32(falloff**octave) * detail
        return stretch(total, self.shape) * np.float32(np.sqrt(1 - falloff**2))

    def courses(self, length: float, height: float) -> tuple[Floats, Floats]:
        """Staggered rows of blocks: a random number for each, and how far inside a texel is."""
        row, down = np.divmod(self.y, np.float32(height))
        shift = self.rng(0).random(256, np.float32)[row.astype(int) % 256]
        along = self.x / np.float32(length) + shift
        column = along.astype(np.int32)
        across = (along - column.astype(np.float32)) * np.float32(length)
        inside = np.minimum(np.minimum(across, length - across), np.minimum(down, height - down))
        return self.rng(1).random(4096, np.float32)[(row.astype(int) * 61 + column) % 4096], inside

    def step(self, distance: Floats) -> Floats:
        """0 where the distance is negative and 1 where it is positive, without aliasing."""
        return np.clip(distance * np.float32(self.density / 1.5) + 0.5, 0, 1)


Material = Callable[[Canvas], Floats]  # (3, rows, columns) intensities


def _blend(first: object, second: object, share: Floats) -> Floats:
    start, end = (np.asarray(color, np.float32) for color in (first, second))
    start, end = (color[:, None, None] if color.ndim == 1 else color for color in (start, end))
    return start + (end - start) * share


def planks(canvas: Canvas) -> Floats:
    tone, inside = canvas.courses(1.9, 0.42)
    grain = canvas.noise(2, (0.7, 0.16), 0.85)
    wood = _blend((0.58, 0.38, 0.22), (0.88, 0.70, 0.48), 0.15 + 0.7 * tone + 0.22 * grain)
    wood *= 1 + 0.05 * canvas.noise(3, (0.3, 0.3), 0.9)
    return _blend((0.28, 0.18, 0.11), wood, canvas.step(inside - 0.006))


def bricks(canvas: Canvas) -> Floats:
    tone, inside = canvas.courses(0.7, 0.3)
    grit = canvas.noise(2, (0.5, 0.5), 0.85)
    clay = _blend((0.22, 0.45, 0.52), (0.58, 0.78, 0.76), tone + 0.2 * grit)
    return _blend((0.88, 0.87, 0.82), clay, canvas.step(inside - 0.015)) * (1 + 0.05 * grit)


def marble(first: int, second: int) -> Material:
    """Swirls of two of the palette's colours."""

    def paint(canvas: Canvas) -> Floats:
        swirl = np.sin(9 * canvas.y + 2.6 * canvas.noise(0, (0.55, 0.55), 0.5))
        stone = _blend(PALETTE[first], PALETTE[second], np.clip(0.5 + 1.4 * swirl, 0, 1))
        return stone * (1 + 0.07 * canvas.noise(1, (0.2, 0.2), 0.9))

    return paint


def confetti(ground: int) -> Material:
    """Overlapping discs of all sizes (the "dead leaves" model) on one of the palette's colours."""

    def paint(canvas: Canvas) -> Floats:
        rng, fine = canvas.rng(0), 3
        size = fine * canvas.shape[1], fine * canvas.shape[0]
        image = Image.new("RGB", size, tuple(int(255 * level) for level in PALETTE[ground]))
        draw = ImageDraw.Draw(image)
        count = int(45 * canvas.width * canvas.height) + 1
        radii = np.sort(0.04 / np.sqrt(rng.uniform(0.02, 1, count)))[::-1] * fine * canvas.density
        centers = rng.random((count, 2)) * size
        colors = 255 * PALETTE[rng.integers(len(PALETTE), size=count)]
        for radius, (x, y), color in zip(radii, centers, colors.astype(int).tolist(), strict=True):
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), tuple(color))
        discs = np.moveaxis(np.asarray(image.reduce(fine), np.float32) / 255, 2, 0)
        discs *= 1 + 0.06 * canvas.noise(1, (0.3, 0.3), 0.9)
        return discs.astype(np.float32, copy=False)

    return paint
