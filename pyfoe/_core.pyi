from pyfoe.base.arrays import Bytes, Floats, Ints, Mask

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

# kernels/experts.pxi
EXPERT_BLOCK: int
EXPERT_RUN: int

class Experts:
    def __init__(self, *tables: object) -> None: ...
    def evaluate(
        self,
        pixels: Floats,
        gradient: Floats | None,
        energies: Floats | None,
        scratch: Floats,
        start: int,
        stop: int,
    ) -> None: ...
    def leapfrog(
        self,
        pixels: Floats,
        momenta: Floats,
        gradient: Floats,
        energies: Floats,
        scratch: Floats,
        leap_size: float,
        n_leaps: int,
    ) -> None: ...
    def differentiate_energy(
        self, pixels: Floats, d_filters: Floats, d_biases: Floats, d_alphas: Floats, scratch: Floats
    ) -> None: ...
    def differentiate_gradient(
        self,
        pixels: Floats,
        direction: Floats,
        d_pixels: Floats | None,
        d_filters: Floats,
        d_biases: Floats,
        d_shapes: Floats,
        scratch: Floats,
    ) -> None: ...

# kernels/labelling.pxi
IMAGE_OVERRUN: int
LABELLING_LIMITS: dict[str, int]

class Labeller:
    def __init__(
        self,
        colors: Floats,
        costs: Floats,
        labels: Ints,
        image: Floats,
        active: Mask,
        movable: Mask,
        filters: Floats,
        biases: Floats,
        alphas: Floats,
        weight: float,
        safe_factors: int,
    ) -> None: ...
    def relax(
        self,
        pending: Mask,
        temperature: float,
        key: int,
        max_sweeps: int,
        top: int,
        left: int,
        bottom: int,
        right: int,
    ) -> tuple[int, int, float]: ...
    def score_patches(self, wanted: Mask, energies: Floats, start: int, stop: int) -> None: ...

# kernels/splice.pxi
def splice(
    colors: Floats,
    costs: Floats,
    old_labels: Ints,
    old_energies: Floats,
    labels: Ints,
    image: Floats,
    energies: Floats,
    differs: Mask,
    touched: Mask,
    members: Ints,
    weight: float,
) -> tuple[int, float]: ...

# kernels/regions.pxi
class RegionGrower:
    def __init__(
        self,
        colors: Floats,
        costs: Floats,
        features: Floats,
        labels: Ints,
        image: Floats,
        states: Bytes,
        movable: Mask,
        size: int,
        stiffness: float,
        drift: bool,
    ) -> None: ...
    def grow(self, seeds: Ints, max_size: int, key: int) -> None: ...
