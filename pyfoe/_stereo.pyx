"""Kernels that match and warp photos. They trust their arguments: Python callers check them."""

include "kernels/simd.pxi"
