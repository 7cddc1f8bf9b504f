# A bank of filters over planar images. Lanes are neighbouring pixels, and a block of
# FILTERS x SPAN vectors of sums stays in registers.

cdef enum:
    FILTERS = 4 + 4 * (LANES // 16)  # the widest vectors come with twice the registers
    SPAN = 3

FILTER_BLOCK = FILTERS


cdef struct Window:
    Py_ssize_t channels, rows, columns  # of a filter
    Py_ssize_t channel_step, row_step, column_step  # between its taps in the image, in floats


cdef inline void correlate_block(
    const float* corner, const Window* window, const float* weights, const float* biases,
    vfloat* sums, int span,
) noexcept nogil:
    """sums[filter, vector] for `span` vectors of pixels; `span` is a constant at each call."""
    cdef Py_ssize_t channel, row, column
    cdef int f, v
    cdef const float* tap
    cdef vfloat pixels[SPAN]
    for f in range(FILTERS):
        for v in range(span):
            sums[f * SPAN + v] = splat(biases[f])
    for row in range(window.rows):
        for column in range(window.columns):
            tap = corner + row * window.row_step + column * window.column_step
            for channel in range(window.channels):
                for v in range(span):
                    pixels[v] = vload(tap + v * LANES)
                for f in range(FILTERS):
                    for v in range(span):
                        sums[f * SPAN + v] += pixels[v] * splat(weights[f])
                weights += FILTERS
                tap += window.channel_step


cdef inline void correlate_span(
    const float* corner, const Window* window, const float* weights, const float* biases,
    float* out, Py_ssize_t plane_step, Py_ssize_t n_filters, float floor, int span,
) noexcept nogil:
    cdef vfloat sums[FILTERS * SPAN]
    cdef Py_ssize_t block, taps = window.channels * window.rows * window.columns
    cdef int f, v
    for block in range((n_filters + FILTERS - 1) // FILTERS):
        correlate_block(
            corner, window, weights + block * taps * FILTERS, biases + block * FILTERS, sums, span
        )
        for f in range(FILTERS):
            if block * FILTERS + f < n_filters:
                for v in range(span):
                    vstore(
                        out + (block * FILTERS + f) * plane_step + v * LANES,
                        vmax(splat(floor), sums[f * SPAN + v]),
                    )


def correlate(
    const float[:, :, :] planes,  # IN (channels, h, w), rows contiguous
    const float[:, :, :, :, ::1] weights,  # IN (blocks, rows, columns, channels, FILTER_BLOCK)
    const float[::1] biases,  # IN (blocks * FILTER_BLOCK)
    float[:, :, :] out,  # OUT (filters, h', w'), rows contiguous, w' >= VECTOR_WIDTH
    Py_ssize_t dilation, bint rectify, Py_ssize_t start, Py_ssize_t stop,
):
    """Rows start..stop of the responses to every window wholly inside the image."""
    cdef Window window = Window(
        weights.shape[3], weights.shape[1], weights.shape[2],
        planes.strides[0] // 4, dilation * (planes.strides[1] // 4), dilation,
    )
    cdef Py_ssize_t y, x, width = out.shape[2], plane_step = out.strides[0] // 4
    cdef float floor = 0 if rectify else float("-inf")
    cdef const float* packed = &weights[0, 0, 0, 0, 0]
    with nogil:
        for y in range(start, stop):
            x = 0
            while x < width:  # the last span of a row overlaps the one before it
                if width >= SPAN * LANES and width - x > LANES:
                    x = min(x, width - SPAN * LANES)
                    correlate_span(&planes[0, y, x], &window, packed, &biases[0],
                                   &out[0, y, x], plane_step, out.shape[0], floor, SPAN)
                    x += SPAN * LANES
                else:
                    x = min(x, width - LANES)
                    correlate_span(&planes[0, y, x], &window, packed, &biases[0],
                                   &out[0, y, x], plane_step, out.shape[0], floor, 1)
                    x += LANES
