# Semi-global aggregation (Hirschmueller 2008) along eight directions. Lanes are depths:
# path(p, d) = cost(p, d) + min(last(d), last(d +- 1) + step, min last + jump) - min last.

cdef enum:
    SHORTS = 2 * LANES
    WALL = 16000  # stands beside each pixel's depths, and above any path's cost


cdef inline short extend_path(
    const short* costs, const short* last, short last_least, short* path, short* total,
    Py_ssize_t depths, short step, short jump,
) noexcept nogil:
    """Write one pixel's path costs, add them to its total, and return their least."""
    cdef vshort value, least = ssplat(WALL)
    cdef Py_ssize_t chunk, d
    for chunk in range(depths // SHORTS):
        d = chunk * SHORTS
        value = smin(sload(last + d - 1), sload(last + d + 1)) + ssplat(step)
        value = smin(smin(value, sload(last + d)) - ssplat(last_least), ssplat(jump))
        value += sload(costs + d)
        sstore(path + d, value)
        sstore(total + d, sload(total + d) + value)
        least = smin(least, value)
    return sleast(least)


cdef inline float best_depth(const short* total, Py_ssize_t depths) noexcept nogil:
    """The index of the least total, refined by a parabola."""
    cdef vshort least = sload(total)
    cdef Py_ssize_t chunk, d = 0
    for chunk in range(1, depths // SHORTS):
        least = smin(least, sload(total + chunk * SHORTS))
    cdef short lowest = sleast(least)
    while sleast(sload(total + d)) != lowest:
        d += SHORTS
    while total[d] != lowest:
        d += 1
    if d == 0 or d == depths - 1:
        return d
    return d + <float> (total[d - 1] - total[d + 1]) / (
        2 * (total[d - 1] + total[d + 1] - 2 * lowest)
    )


def aggregate(
    const short[:, :, ::1] costs,  # IN (h, w, depths), depths a multiple of 2 * VECTOR_WIDTH
    const uint8_t[:, ::1] grey,  # IN (h + 2, w + 2), with its rim repeated
    short step,
    const short[::1] jumps,  # IN (256,): the price of a jump, by the change in grey
    float[:, ::1] best,  # OUT (h, w): the index of each pixel's depth
):
    """Follow four directions down the image and four up it."""
    cdef Py_ssize_t height = costs.shape[0], width = costs.shape[1], depths = costs.shape[2]
    cdef short[:, :, ::1] totals = np.empty((height, width, depths), np.int16)
    cdef short[:, :, :, ::1] paths  # (row parity, column, direction, depth), walled
    cdef short[:, :, ::1] least
    cdef Py_ssize_t[4] ups = [0, 1, 1, 1], lefts = [1, 1, 0, -1]
    cdef Py_ssize_t sign, i, j, y, x, way, row, column
    cdef short jump
    for sign in (1, -1):
        paths = np.full((2, width + 2, 4, depths + 2 * SHORTS), WALL, np.int16)
        least = np.full((2, width + 2, 4), WALL, np.int16)
        with nogil:
            for i in range(height):
                y = i if sign > 0 else height - 1 - i
                for j in range(width):
                    x = j if sign > 0 else width - 1 - j
                    if sign > 0:
                        memset(&totals[y, x, 0], 0, depths * sizeof(short))
                    for way in range(4):
                        row, column = (i + ups[way]) & 1, j + 1 - lefts[way]
                        jump = jumps[abs(
                            <int> grey[y + 1, x + 1]
                            - <int> grey[y + 1 - sign * ups[way], x + 1 - sign * lefts[way]]
                        )]
                        least[i & 1, j + 1, way] = extend_path(
                            &costs[y, x, 0], &paths[row, column, way, SHORTS],
                            least[row, column, way], &paths[i & 1, j + 1, way, SHORTS],
                            &totals[y, x, 0], depths, step, jump,
                        )
                    if sign < 0:
                        best[y, x] = best_depth(&totals[y, x, 0], depths)


def median(
    const float[:, ::1] padded,  # IN (h + 2, w + 2), w >= VECTOR_WIDTH
    float[:, ::1] out,  # OUT (h, w)
):
    """The median of each 3x3 window: that of its rows' highest low, middle middle, lowest high."""
    cdef Py_ssize_t y, x, block, row, width = out.shape[1]
    cdef vfloat a, b, c
    cdef vfloat lows[3]
    cdef vfloat middles[3]
    cdef vfloat highs[3]
    with nogil:
        for y in range(out.shape[0]):
            for block in range(blocks(width)):
                x = block_start(block, width)
                for row in range(3):
                    a = vload(&padded[y + row, x])
                    b = vload(&padded[y + row, x + 1])
                    c = vload(&padded[y + row, x + 2])
                    lows[row] = vmin(vmin(a, b), c)
                    middles[row] = middle(a, b, c)
                    highs[row] = vmax(vmax(a, b), c)
                vstore(&out[y, x], middle(
                    vmax(vmax(lows[0], lows[1]), lows[2]),
                    middle(middles[0], middles[1], middles[2]),
                    vmin(vmin(highs[0], highs[1]), highs[2]),
                ))


cdef inline vfloat middle(vfloat a, vfloat b, vfloat c) noexcept nogil:
    return vmax(vmin(a, b), vmin(vmax(a, b), c))
