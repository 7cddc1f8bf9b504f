"""Parts of an image, with the surroundings that each needs."""

from itertools import product
from typing import NamedTuple

from pyfoe.base.arrays import cuts

Box = tuple[slice, slice]


class Tile(NamedTuple):
    """`inner` and the larger `outer` index the image; `kept` is `inner` within `outer`."""

    inner: Box
    outer: Box
    kept: Box


def with_margin(box: Box, margin: int) -> Tile:
    """A box with `margin` pixels around it, as far as the image goes."""
    (rows, columns), (top, left) = box, (max(0, side.start - margin) for side in box)
    return Tile(
        box,
        (slice(top, rows.stop + margin), slice(left, columns.stop + margin)),
        (
            slice(rows.start - top, rows.stop - top),
            slice(columns.start - left, columns.stop - left),
        ),
    )


def grid(shape: tuple[int, ...], side: int) -> list[Box]:
    """Nearly equal boxes that cover an image, none longer than `side`."""
    rows, columns = ([slice(*cut) for cut in cuts(length, side)] for length in shape[:2])
    return list(product(rows, columns))
