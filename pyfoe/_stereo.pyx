"""Kernels that match and warp photos. They trust their arguments: Python callers check them."""

import numpy as np

include "kernels/simd.pxi"
include "kernels/rows.pxi"
include "kernels/texture.pxi"
include "kernels/photos.pxi"
include "kernels/match.pxi"
include "kernels/aggregate.pxi"
include "kernels/layers.pxi"
include "kernels/warp.pxi"
include "kernels/modes.pxi"
