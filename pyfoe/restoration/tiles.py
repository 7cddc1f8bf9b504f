"""Parts of an image, with the surroundings that each needs."""

import math
from itertools import pairwise, product
from typing import NamedTuple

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

    def cuts(length: int) -> list[slice]:
        count = math.ceil(length / side)
        edges = (length * index // count for index in range(count + 1))
        return [slice(start, stop) for start, stop in pairwise(edges)]

    return list(product(cuts(shape[0]), cuts(shape[1])))
