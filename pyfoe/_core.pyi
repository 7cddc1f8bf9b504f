from pyfoe.base.arrays import Floats, Ints

VECTOR_WIDTH: int

# kernels/correlate.pxi
FILTER_BLOCK: int

def correlate(
    planes: Floats,
    weights: Floats,
    biases: Floats,
    out: Floats,
    dilation: int,
    rectify: bool,
    start: int,
    stop: int,
) -> None: ...

# kernels/similarity.pxi
def similarity(
    first: Floats, second: Floats, taps: Floats, out: Floats, channels: int, start: int, stop: int
) -> None: ...
def correlate_along_lines(
    quads: object,
    patches: Floats,
    offsets: Floats,
    starts: Floats,
    steps: Floats,
    counts: Ints,
    scores: Floats,
) -> None: ...
