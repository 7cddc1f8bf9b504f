"""Filling holes."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Floats, Mask
from pyfoe.base.errors import InputError
from pyfoe.base.progress import track
from pyfoe.base.threads import thread_map, use_threads
from pyfoe.prior import FoEPrior, UnrolledPrior
from pyfoe.prior.crops import bounded_image
from pyfoe.restoration.channels import (
    Prior,
    apply_prior,
    check_prior,
    distinct_channels,
    with_colors,
)
from pyfoe.restoration.minimize import most_probable_fill
from pyfoe.restoration.tiles import Box, Tile, grid, with_margin

_CONTEXT = 64  # known pixels around the holes that play a part
_TILE, _MARGIN = 256, 12
_SIGMAS = np.geomspace(30, 4, 12) / 255  # as shares of the image's range
_RELAXATIONS = 12
_LEVELS = 2  # of the pyramid, at which the prior is used: at coarser ones it invents edges
_MOMENTUM = 0.5
_ROUNDS, _ROUND_ITER = 3, 40  # with a FoEPrior


def inpaint(
    image: ArrayLike, mask: ArrayLike, prior: Prior | None = None, *, n_threads: int | None = None
) -> np.ndarray:
    """Fill the masked pixels of a grey or colour image from their surroundings.

    Edges are carried across scratches and text. A large hole gets a smooth fill, without texture.
    Time grows with the area in and near the holes.

    Parameters
    ----------
    image
        As for `denoise`. What the masked pixels hold is ignored, and may be NaN.
    mask
        Of the image's height and width; boolean, grey or RGB. True or bright marks what to fill:
        a pixel whose brightest channel is over half of the mask's greatest value.
    prior
        By default a shipped `UnrolledPrior`. A `FoEPrior` has its energy minimised in the holes.

    Returns
    -------
    An array of the image's shape and type, equal to it outside the mask.
    """
    result = np.array(image)
    check_prior(prior)
    holes = as_holes(mask, result.shape)
    if not holes.any():
        return result
    box = with_margin(_bounds(holes), _CONTEXT).outer
    part, holes = result[box], holes[box]
    known = part.copy()
    known[holes] = 0
    colors = distinct_channels(bounded_image(known), prior)
    with use_threads(n_threads):
        filled = apply_prior(partial(_fill, holes), colors, prior)
    part[holes] = with_colors(part, filled)[holes]
    return result


def as_holes(mask: ArrayLike, image_shape: tuple[int, ...]) -> Mask:
    """The pixels that a mask marks, as `inpaint` reads it."""
    marks = np.asarray(mask)
    if len(image_shape) not in (2, 3):
        raise InputError(f"image has shape {image_shape}; expected 2 or 3 axes, channels last")
    if marks.ndim not in (2, 3) or marks.shape[:2] != image_shape[:2] or marks.size == 0:
        raise InputError(
            f"the mask has shape {marks.shape} and the image {image_shape}; "
            "give a mask of the same, non-zero, height and width"
        )
    if marks.dtype.kind not in "buif" or not np.isfinite(marks).all():
        raise InputError("the mask must hold booleans or finite numbers")
    if marks.ndim == 3:
        marks = _mark_strength(np.moveaxis(marks, 2, 0))
    holes = marks if marks.dtype == bool else marks > max(marks.max() / 2, 0)
    if holes.all():
        raise InputError(
            "the mask covers the whole image, which leaves nothing to fill it from; "
            "mark the holes in white (or True) on black"
        )
    return holes


def _mark_strength(planes: np.ndarray) -> np.ndarray:
    if len(planes) not in (2, 4):
        return np.maximum.reduce(list(planes))
    brightness, alpha = np.maximum.reduce(list(planes[:-1])), planes[-1]
    visible = brightness * alpha.astype(np.float32)
    return visible if visible.any() or alpha.all() else alpha  # black strokes on a clear layer


def _bounds(holes: Mask, top: int = 0, left: int = 0) -> Box:
    rows, columns = np.flatnonzero(holes.any(1)) + top, np.flatnonzero(holes.any(0)) + left
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _fill(holes: Mask, image: Floats, prior: Prior, level: int = 0) -> Floats:
    """Fill the image at half the size, enlarge that as a first guess, and refine it."""
    coarse, coarse_holes = _halved(image, holes)
    if coarse_holes.any():
        coarse = _fill(coarse_holes, coarse, prior, level + 1)
    image = image.copy()
    _guess(image, holes, coarse)
    if level >= _LEVELS:
        return image
    boxes = [box for box in grid(holes.shape, _TILE) if holes[box].any()]
    tiles = [with_margin(_bounds(holes[box], box[0].start, box[1].start), _MARGIN) for box in boxes]
    if isinstance(prior, FoEPrior):
        _lower_energy(prior, image, holes, tiles)
    else:
        _denoise_repeatedly(prior, image, holes, tiles)
    return image


def _lower_energy(prior: FoEPrior, image: Floats, holes: Mask, tiles: list[Tile]) -> None:
    """Minimise tile by tile, in a few rounds, so that neighbouring tiles come to agree."""

    def minimised(tile: Tile) -> Floats:
        part = most_probable_fill(prior, image[tile.outer], holes[tile.outer], _ROUND_ITER)
        return part[tile.kept][holes[tile.inner]]

    for _ in track(range(_ROUNDS), "filling"):
        _write(thread_map(minimised, tiles), image, holes, tiles)


def _denoise_repeatedly(
    prior: UnrolledPrior, image: Floats, holes: Mask, tiles: list[Tile]
) -> None:
    """Treat the error of the fill as ever fainter noise, keeping the known pixels as they are."""

    contrast = float(np.ptp(image)) or 1.0

    def denoised(sigma: float, tile: Tile) -> Floats:
        part = prior.remove_noise(image[tile.outer] / contrast, sigma, holes[tile.outer])
        return contrast * part[tile.kept][holes[tile.inner]]

    values = [image[tile.inner][holes[tile.inner]] for tile in tiles]
    for sigma in track(_SIGMAS, "filling"):
        previous, values = values, thread_map(partial(denoised, sigma), tiles)
        ahead = [new + _MOMENTUM * (new - old) for new, old in zip(values, previous, strict=True)]
        _write(ahead, image, holes, tiles)
    _write(values, image, holes, tiles)


def _write(values: list[Floats], image: Floats, holes: Mask, tiles: list[Tile]) -> None:
    for tile, tile_values in zip(tiles, values, strict=True):
        image[tile.inner][holes[tile.inner]] = tile_values


def _halved(image: Floats, holes: Mask) -> tuple[Floats, Mask]:
    """The mean of the known pixels in each 2x2 block, and the blocks that have none."""
    shape = ((holes.shape[0] + 1) // 2, (holes.shape[1] + 1) // 2)
    sums, counts = np.zeros((*shape, image.shape[2]), np.float32), np.zeros(shape, np.uint8)
    for row, column in np.ndindex(2, 2):
        known = ~holes[row::2, column::2]
        reached = tuple(map(slice, known.shape))
        sums[reached] += image[row::2, column::2] * known[..., None]
        counts[reached] += known
    sums /= np.maximum(counts, 1)[..., None]
    return sums, counts == 0


def _guess(image: Floats, holes: Mask, coarse: Floats) -> None:
    """Copy the coarse image into the holes, and average each pixel with its neighbours.

    That removes the step at a hole's rim, which the prior would otherwise keep as an edge.
    """
    height, width = holes.shape
    places = np.flatnonzero(holes)
    rows, columns = np.divmod(places, width)
    neighbours = [
        places - width * (rows > 0),
        places + width * (rows < height - 1),
        places - (columns > 0),
        places + (columns < width - 1),
    ]
    pixels = image.reshape(height * width, -1)
    values = coarse[rows // 2, columns // 2]
    for _ in range(_RELAXATIONS):
        pixels[places] = values
        for neighbour in neighbours:
            values += pixels.take(neighbour, 0)
        values /= 5
    pixels[places] = values
