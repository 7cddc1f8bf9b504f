"""A contact sheet of filters."""

import math

import numpy as np

from pyfoe.base.arrays import Bytes, Floats, to_bytes


def filter_sheet(filters: Floats, zoom: int) -> Bytes:
    """Filters in a grid on white, each scaled to full contrast about mid-grey, which is zero."""
    count, side, _, channels = filters.shape
    if channels not in (1, 3):
        filters, channels = filters.mean(3, keepdims=True), 1
    peaks = np.abs(filters).max((1, 2, 3), keepdims=True)
    tiles = to_bytes(0.5 + 0.5 * filters / np.where(peaks > 0, peaks, 1))
    columns = math.ceil(math.sqrt(count))
    pitch = side + 1
    shape = (math.ceil(count / columns) * pitch + 1, columns * pitch + 1, channels)
    sheet = np.full(shape, 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = (1 + pitch * place for place in divmod(index, columns))
        sheet[top : top + side, left : left + side] = tile
    sheet = sheet.repeat(zoom, 0).repeat(zoom, 1)
    return sheet if channels == 3 else sheet[..., 0]
