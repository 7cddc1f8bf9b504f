# Structural similarity (Wang et al., 2004). With s = x + y and d = x - y, four local means
# suffice where the usual form needs five:
#   4 mean(x) mean(y) = mean(s)^2 - mean(d)^2     2 (mean(x)^2 + mean(y)^2) = mean(s)^2 + mean(d)^2
#   4 cov(x, y) = var(s) - var(d)                 2 (var(x) + var(y)) = var(s) + var(d)

cdef enum:
    SIMILARITY_TAPS = 11


cdef inline void blur_moments_down(
    const float* first, const float* second, const float* taps, Py_ssize_t length, float* moments,
) noexcept nogil:
    """One vector of s, d, s^2 and d^2, blurred down the columns, into four rows of `moments`."""
    cdef vfloat sums[4]
    cdef vfloat s, d
    cdef int tap, k
    for k in range(4):
        sums[k] = splat(0)
    for tap in range(SIMILARITY_TAPS):
        # s is centred on mid-grey, which keeps the variance's cancellation small
        s = vload(first + tap * length) + vload(second + tap * length) - splat(1)
        d = vload(first + tap * length) - vload(second + tap * length)
        sums[0] += splat(taps[tap]) * s
        sums[1] += splat(taps[tap]) * d
        sums[2] += splat(taps[tap]) * s * s
        sums[3] += splat(taps[tap]) * d * d
    for k in range(4):
        vstore(moments + k * length, sums[k])


cdef inline vfloat similarity_across(
    const float* moments, const float* taps, Py_ssize_t length, Py_ssize_t channels,
) noexcept nogil:
    cdef vfloat means[4]
    cdef int tap, k
    for k in range(4):
        means[k] = splat(0)
        for tap in range(SIMILARITY_TAPS):
            means[k] += splat(taps[tap]) * vload(moments + k * length + tap * channels)
    cdef vfloat bright = (means[0] + splat(1)) * (means[0] + splat(1)) + splat(2 * 0.01 * 0.01)
    cdef vfloat shift = means[1] * means[1]
    cdef vfloat spread = means[2] - means[0] * means[0] + splat(2 * 0.03 * 0.03)
    cdef vfloat mismatch = means[3] - shift
    return (bright - shift) * (spread - mismatch) / ((bright + shift) * (spread + mismatch))


def similarity(
    const float[:, ::1] first,  # IN (h, w * channels)
    const float[:, ::1] second,  # IN, the same shape
    const float[::1] taps,  # IN (11)
    float[:, ::1] out,  # OUT (h - 10, (w - 10) * channels), at least VECTOR_WIDTH wide
    Py_ssize_t channels, Py_ssize_t start, Py_ssize_t stop,
):
    """Rows start..stop of the similarity of every window wholly inside the images."""
    cdef Py_ssize_t y, x, block, length = first.shape[1], width = out.shape[1]
    cdef float[::1] moments = memoryview(bytearray(16 * length)).cast("f")
    with nogil:
        for y in range(start, stop):  # the last vector of a row overlaps the one before it
            for block in range((length + LANES - 1) // LANES):
                x = min(block * LANES, length - LANES)
                blur_moments_down(&first[y, x], &second[y, x], &taps[0], length, &moments[x])
            for block in range((width + LANES - 1) // LANES):
                x = min(block * LANES, width - LANES)
                vstore(&out[y, x], similarity_across(&moments[x], &taps[0], length, channels))
