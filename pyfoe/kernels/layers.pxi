# From the photos' depth maps to a few depths for each pixel of a new view. Inverse depth 0 means
# that nothing is known.

def scatter(
    const float[:, ::1] inverse_depth,  # IN (h, w) of a photo, w >= VECTOR_WIDTH
    const float[:, ::1] matrix,  # IN (3, 4): from (column, row, 1, inverse depth) to `out`
    float magnification,  # the ratio of the focal lengths
    float[:, ::1] out,  # IN and OUT: the nearest surface so far
):
    """Draw each pixel as a square, a little larger than it looks so that no cracks open."""
    cdef Py_ssize_t y, x, block, row, column, lane, width = inverse_depth.shape[1]
    cdef float[LANES] lanes
    cdef int[4][LANES] edges
    cdef vfloat q, radius
    cdef Point point
    cdef float value
    with nogil:
        for y in range(inverse_depth.shape[0]):
            for block in range(blocks(width)):
                x = block_start(block, width)
                q = vmax(vload(&inverse_depth[y, x]), splat(0))
                point = project(&matrix[0, 0], columns_from(x), splat(y), q)
                radius = vclip(point.depth_ratio * splat(0.6 * magnification), 0.5, 6)
                vstore(lanes, q * point.depth_ratio)
                store_edge(edges[0], point.x - radius, out.shape[1])
                store_edge(edges[1], point.x + radius, out.shape[1])
                store_edge(edges[2], point.y - radius, out.shape[0])
                store_edge(edges[3], point.y + radius, out.shape[0])
                for lane in range(LANES):
                    value = lanes[lane]
                    for row in range(edges[2][lane], edges[3][lane]):
                        for column in range(edges[0][lane], edges[1][lane]):
                            out[row, column] = max(value, out[row, column])


cdef inline void store_edge(int* out, vfloat position, Py_ssize_t size) noexcept nogil:
    """The first pixel past a position, from 0 to `size`."""
    vstore(<float*> out, vfrombits(vtruncate(vclip(position + splat(1), 0, size))))


def quantiles(
    const float[:, :, ::1] surfaces,  # IN (views, h + 2 reach, w + 2 reach), from `scatter`
    const float[::1] weights,  # IN (views,), at most MAX_VIEWS
    const float[::1] levels,  # IN (layers,), from 0 to 1
    float[:, :, ::1] out,  # OUT (layers, h, w), w >= VECTOR_WIDTH
    Py_ssize_t start, Py_ssize_t stop,
):
    """Weighted quantiles of three proposals from each photo: its surface at the pixel, and its
    nearest and farthest within reach. A depth edge that is misplaced then still offers both sides.
    """
    cdef Py_ssize_t y, x, block, view, row, column, i, j, layer, width = out.shape[2]
    cdef Py_ssize_t n = 3 * surfaces.shape[0], reach = (surfaces.shape[2] - width) // 2
    cdef vfloat values[3 * VIEWS]
    cdef vfloat shares[3 * VIEWS]
    cdef vfloat nearer[3 * VIEWS]
    cdef vfloat q, near, far, total, found
    cdef vfloat huge = splat(3e38), zero = splat(0)
    with nogil:
        for y in range(start, stop):
            for block in range(blocks(width)):
                x = block_start(block, width)
                total = zero
                for view in range(surfaces.shape[0]):
                    near, far = zero, huge
                    for row in range(2 * reach + 1):
                        for column in range(2 * reach + 1):
                            q = vload(&surfaces[view, y + row, x + column])
                            near = vmax(near, q)
                            far = vmin(far, vselect(vless(zero, q), q, huge))
                    values[3 * view] = vload(&surfaces[view, y + reach, x + reach])
                    values[3 * view + 1] = near
                    values[3 * view + 2] = vmin(far, near)
                    for i in range(3 * view, 3 * view + 3):
                        shares[i] = vselect(
                            vless(zero, values[i]),
                            splat(weights[view] * (2 if i == 3 * view else 1)), zero,
                        )
                        total += shares[i]
                for i in range(n):
                    found = zero
                    for j in range(n):
                        found += vselect(vless(values[i], values[j]), shares[j], zero)
                    nearer[i] = found
                for layer in range(levels.shape[0]):
                    found = huge
                    for i in range(n):
                        found = vmin(found, vselect(
                            vless(nearer[i], total * splat(levels[layer])), values[i], huge
                        ))
                    vstore(&out[layer, y, x], vselect(vless(zero, total), found, zero))
