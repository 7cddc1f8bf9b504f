"""Kernels of the Field of Experts. They trust their arguments: Python callers check them."""

include "kernels/simd.pxi"
include "kernels/correlate.pxi"
include "kernels/similarity.pxi"
include "kernels/epipolar.pxi"
include "kernels/experts.pxi"
include "kernels/labelling.pxi"
include "kernels/splice.pxi"
