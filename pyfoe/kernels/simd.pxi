# Vectors and their elementary functions. Cython takes the vector types for scalars, so that
# + - * / & | << >> pass through to C. Wrap scalars in splat(), and compare with vless().

from libc.stdint cimport int16_t, int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from "simd.h" nogil:
    enum: LANES
    ctypedef float vfloat
    ctypedef int vint
    ctypedef unsigned int vuint
    ctypedef short vshort
    vfloat vload(const float* address)
    void vstore(float* address, vfloat value)
    vfloat splat(float value)
    vint isplat(int value)
    vshort ssplat(short value)
    vint vless(vfloat a, vfloat b)  # all bits set where true
    vint vequal(vint a, vint b)
    vfloat vselect(vint mask, vfloat if_set, vfloat otherwise)
    vint vbits(vfloat a)
    vfloat vfrombits(vint a)
    vint vtruncate(vfloat a)
    vfloat vconvert(vint a)
    float vlane(vfloat a, int index)
    vfloat vmin(vfloat a, vfloat b)
    vfloat vmax(vfloat a, vfloat b)
    vfloat vsqrt(vfloat a)
    vshort sload(const short* address)
    void sstore(short* address, vshort value)
    void sstore_narrow(short* address, vint value)
    vshort smin(vshort a, vshort b)
    short sleast(vshort a)  # of lanes that are not negative
    vint vdistance(vint a, vint b)  # absolute differences, byte by byte
    vint vgather(const void* table, vint index)  # of 32-bit words

VECTOR_WIDTH = LANES


cdef inline vfloat vabs(vfloat x) noexcept nogil:
    return vfrombits(vbits(x) & isplat(0x7fffffff))


cdef inline vfloat vclip(vfloat x, float low, float high) noexcept nogil:
    """NaN becomes `low`."""
    return vmin(vmax(x, splat(low)), splat(high))


cdef inline float vsum(vfloat x) noexcept nogil:
    """Added in halves, which is quicker than one chain."""
    cdef float parts[LANES]
    cdef int lane
    vstore(parts, x)
    for lane in range(LANES // 2):
        parts[lane] += parts[lane + LANES // 2]
    for lane in range(LANES // 4):
        parts[lane] += parts[lane + LANES // 4]
    for lane in range(1, LANES // 4):
        parts[0] += parts[lane]
    return parts[0]


cdef inline vfloat vlog(vfloat x) noexcept nogil:
    """Logarithm of positive normal numbers: x = 2^e m, log m = 2 atanh((m - 1) / (m + 1))."""
    cdef vint exponent = (vbits(x) - isplat(0x3f3504f3)) >> 23  # puts m within [0.707, 1.414)
    cdef vfloat m = vfrombits(vbits(x) - exponent * isplat(1 << 23))
    cdef vfloat s = (m - splat(1)) / (m + splat(1))
    cdef vfloat z = s * s
    cdef vfloat series = splat(2.0 / 3) + z * (splat(0.39977542) + z * splat(0.29871728))
    return vconvert(exponent) * splat(0.69314718) + s * (splat(2) + z * series)


cdef inline vfloat vexp(vfloat x) noexcept nogil:
    """Exponential to 4e-6, with x clipped to the range of normal results."""
    cdef vfloat power = vclip(x, -87, 87) * splat(1.44269504)
    cdef vint biased = vtruncate(power + splat(127.5))
    cdef vfloat f = (power - vconvert(biased - isplat(127))) * splat(0.69314718)
    cdef vfloat tail = splat(1.0 / 6) + f * (splat(1.0 / 24) + f * splat(1.0 / 120))
    return vfrombits(biased << 23) * (splat(1) + f * (splat(1) + f * (splat(0.5) + f * tail)))
