import numpy as np
from numpy.typing import NDArray

from pyfoe.base.arrays import Bytes, Floats, Ints

_Words = NDArray[np.uint32]
_Shorts = NDArray[np.int16]

VECTOR_WIDTH: int
MAX_VIEWS: int
MATCH_TILE: int
MISMATCH: int
N_LAYER_MEASURES: int
N_PHOTO_MEASURES: int
N_OVERVIEW: int

def smooth(plane: Floats, taps: Floats, out: Floats) -> None: ...
def resample(texels: _Words, positions: Floats, out: _Words, start: int, stop: int) -> None: ...
def match(
    reference: _Words,
    strictness: Floats,
    textures: list[_Words],
    depth_maps: list[Floats],
    placements: Floats,
    inverse_depths: Floats,
    windows: Ints,
    costs: _Shorts,
    band: int,
) -> None: ...
def cross_check(
    inverse_depth: Floats,
    textures: list[_Words],
    depth_maps: list[Floats],
    placements: Floats,
    support: Floats,
) -> None: ...
def aggregate(costs: _Shorts, grey: Bytes, step: int, jumps: _Shorts, best: Floats) -> None: ...
def median(padded: Floats, out: Floats) -> None: ...
def scatter(inverse_depth: Floats, matrix: Floats, magnification: float, out: Floats) -> None: ...
def quantiles(
    surfaces: Floats, weights: Floats, levels: Floats, out: Floats, start: int, stop: int
) -> None: ...
def measure_layers(
    textures: list[_Words],
    depth_maps: list[Floats],
    placements: Floats,
    rays: Floats,
    layers: Floats,
    steps: float,
    colors: Floats,
    measures: Floats,
    start: int,
    stop: int,
) -> None: ...
def warp_photos(
    textures: list[_Words],
    depth_maps: list[Floats],
    placements: Floats,
    rays: Floats,
    depths: Floats,
    backdrop: _Words,
    baseline: float,
    focal: float,
    warps: Floats,
    measures: Floats,
    overview: Floats,
    start: int,
    stop: int,
) -> None: ...

# kernels/modes.pxi
def color_modes(
    photos: list[_Words],
    matrices: Floats,
    rays: Floats,
    planes: Floats,
    limit: float,
    merge_limit: float,
    colors: Floats,
    costs: Floats,
    depths: Floats,
    start: int,
    stop: int,
) -> None: ...
