# Rows at least one vector wide, covered by vectors of which the last overlaps the one before.

cdef inline Py_ssize_t blocks(Py_ssize_t width) noexcept nogil:
    return (width + LANES - 1) // LANES


cdef inline Py_ssize_t block_start(Py_ssize_t block, Py_ssize_t width) noexcept nogil:
    return min(block * LANES, width - LANES)


cdef inline vfloat columns_from(Py_ssize_t x) noexcept nogil:
    cdef float lanes[LANES]
    cdef int lane
    for lane in range(LANES):
        lanes[lane] = lane
    return splat(x) + vload(lanes)


def smooth(
    const float[:, ::1] plane,  # IN (h, w), w >= VECTOR_WIDTH
    const float[::1] taps,  # IN, an odd number
    float[:, ::1] out,  # OUT (h, w)
):
    """Correlate down and across with the same taps, repeating the rim."""
    cdef Py_ssize_t height = plane.shape[0], width = plane.shape[1], radius = taps.shape[0] // 2
    cdef float[::1] row = np.empty(width + 2 * radius, np.float32)
    cdef Py_ssize_t y, x, block, tap
    cdef const float* source
    cdef vfloat total
    with nogil:
        for y in range(height):
            for block in range(blocks(width)):
                x = block_start(block, width)
                total = splat(0)
                for tap in range(2 * radius + 1):
                    source = &plane[min(max(y + tap - radius, 0), height - 1), x]
                    total += splat(taps[tap]) * vload(source)
                vstore(&row[radius + x], total)
            for tap in range(radius):
                row[tap] = row[radius]
                row[radius + width + tap] = row[radius + width - 1]
            for block in range(blocks(width)):
                x = block_start(block, width)
                total = splat(0)
                for tap in range(2 * radius + 1):
                    total += splat(taps[tap]) * vload(&row[x + tap])
                vstore(&out[y, x], total)


cdef object aligned(tuple shape):
    """Uninitialised floats that start on a cache line."""
    size = int(np.prod(shape))
    spare = np.empty(size + 16, np.float32)
    skip = (64 - spare.ctypes.data % 64) // 4
    return spare[skip : skip + size].reshape(shape)
