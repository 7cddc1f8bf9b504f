# The cost of each depth for each pixel of a photo. Lanes are depths. The fourth byte of a texel is
# its high-passed brightness, or 0 where the photo shows nothing.

cdef enum:
    TILE = 32  # the side of a square of pixels, whose sums stay in cache
    BLOCK = 16  # depths are tried or left out in such blocks, in every build
    COST_UNIT = 256  # a complete mismatch

MATCH_TILE, MISMATCH = TILE, COST_UNIT


cdef struct Neighbor:
    Texture colors, depths  # depths.texels is NULL while its depth is unknown
    Placement placement


cdef inline vfloat mismatch(vint a, vint b, const float* strictness) noexcept nogil:
    """From 0 to 1: half for colour and half for detail, each truncated."""
    cdef vint distance = vdistance(a, b)
    cdef vint color = (
        (distance & isplat(255)) + ((distance >> 8) & isplat(255))
        + ((distance >> 16) & isplat(255))
    )
    return (
        vmin(vconvert(color) * splat(strictness[0]), splat(0.5))
        + vmin(byte(distance, 3) * splat(strictness[1]), splat(0.5))
    )


cdef inline vfloat likeness(vfloat cost) noexcept nogil:
    """(1 - 3/4 cost)^8. Averaged over photos, it makes a soft minimum that forgives occlusion."""
    cdef vfloat value = splat(1) - splat(0.75) * cost
    value *= value
    value *= value
    return value * value


cdef inline vfloat cost_of(vfloat mean_likeness) noexcept nogil:
    return (splat(1) - vsqrt(vsqrt(vsqrt(mean_likeness)))) * splat(1 / 0.75)


cdef inline void store_cost(short* address, vfloat cost) noexcept nogil:
    sstore_narrow(address, vtruncate(cost * splat(COST_UNIT) + splat(0.5)))


cdef inline vfloat window(vfloat before, vfloat center, vfloat after) noexcept nogil:
    return splat(0.2) * (before + after) + splat(0.6) * center


cdef inline void match_row(
    const Neighbor* neighbor, const uint32_t* reference, const float* strictness,
    Py_ssize_t left, Py_ssize_t y, Py_ssize_t columns, vfloat q, vfloat* across, vfloat* weights,
) noexcept nogil:
    """Costs smoothed across one row, which lag by a pixel, and the weights of the neighbour.

    Short loops let the processor overlap many pixels; one long loop takes twice the time.
    """
    cdef Neighbor local = neighbor[0]  # a copy that no store can alias stays in registers
    cdef bint guided = local.depths.texels != NULL
    cdef vint texels[TILE + 2]
    cdef vint indices[TILE + 2]
    cdef vfloat gaps[TILE + 2]
    cdef vfloat cost, weight, last = splat(0), before_last = splat(0)
    cdef Point point
    cdef Py_ssize_t x
    for x in range(columns):
        point = project(local.placement.matrix, splat(left + x), splat(y), q)
        texels[x] = nearest_index(&local.colors, point.x, point.y)
        texels[x] &= vless(splat(0), point.depth_ratio)
        if guided:
            indices[x] = map_index(&local.depths, &local.placement, point)
            gaps[x] = q * point.depth_ratio
    for x in range(columns):
        texels[x] = vgather(local.colors.texels, texels[x])
    for x in range(columns if guided else 0):
        gaps[x] = clearance(&local.depths, &local.placement, indices[x], gaps[x])
    for x in range(columns):
        cost = mismatch(texels[x], isplat(reference[x]), strictness + 2 * x)
        weight = vmin(byte(texels[x], 3), splat(1))
        if guided:
            weight *= vclip(gaps[x] + splat(2), 0.15, 1)
            cost = vmin(cost + splat(0.1) * vclip(vabs(gaps[x]) - splat(0.5), 0, 1), splat(1))
        across[x], weights[x] = window(before_last, last, cost), weight
        before_last = last
        last = cost


def match(
    const uint32_t[:, ::1] reference,  # IN (h + 2, w + 2): the photo, with its rim repeated
    const float[:, :, ::1] strictness,  # IN (h + 2, w + 2, 2): cost per level of colour, of detail
    list textures, list depth_maps, const float[:, ::1] placements,  # IN, of the neighbours
    const float[::1] inverse_depths,  # IN, a multiple of 2 * VECTOR_WIDTH
    const int[:, :, ::1] windows,  # IN (rows of tiles, tiles, 2): the first and last depth to try
    short[:, :, ::1] costs,  # OUT (h, w, depths), from 0 to MISMATCH
    Py_ssize_t band,
):
    """One row of tiles of the costs over 3x3 windows. Depths that are not tried cost the most.

    Given depth maps, a neighbour counts for little where its own surface hides the point, and adds
    a penalty unless its surface is at the point.
    """
    cdef Photos photos
    gather_photos(&photos, textures, depth_maps, placements)
    cdef Py_ssize_t width = costs.shape[1], start = band * TILE
    cdef Py_ssize_t rows = min(<Py_ssize_t> TILE, costs.shape[0] - start)
    cdef float[:, :, ::1] ring = aligned((2 * 3, TILE + 2, LANES))  # the last three rows
    cdef float[:, :, ::1] sums = aligned((rows, 2 * TILE, LANES))  # of likeness, and of weight
    cdef vfloat* across[3]
    cdef vfloat* weights[3]
    cdef vfloat* total
    cdef Py_ssize_t tile, left, columns, chunk, first, view, y, x
    cdef vfloat q, cost, weight
    cdef Neighbor neighbor
    for y in range(3):
        across[y], weights[y] = <vfloat*> &ring[y, 0, 0], <vfloat*> &ring[3 + y, 0, 0]
    with nogil:
        for tile in range((width + TILE - 1) // TILE):
            left = tile * TILE
            columns = min(<Py_ssize_t> TILE, width - left)
            for chunk in range(costs.shape[2] // LANES):
                first = chunk * LANES // BLOCK * BLOCK
                if first > windows[band, tile, 1] or first + BLOCK <= windows[band, tile, 0]:
                    for y in range(rows):
                        for x in range(columns):
                            store_cost(&costs[start + y, left + x, chunk * LANES], splat(1))
                    continue
                q = vload(&inverse_depths[chunk * LANES])
                for y in range(rows):
                    total = <vfloat*> &sums[y, 0, 0]
                    for x in range(columns):  # a weak vote for "poor", where few photos look
                        total[2 * x] = splat(0.4) * likeness(splat(0.6))
                        total[2 * x + 1] = splat(0.4)
                for view in range(photos.count):
                    neighbor = Neighbor(
                        photos.colors[view], photos.depths[view], photos.placements[view]
                    )
                    for y in range(rows + 2):
                        match_row(
                            &neighbor, &reference[start + y, left], &strictness[start + y, left, 0],
                            left - 1, start + y - 1, columns + 2, q, across[y % 3], weights[y % 3],
                        )
                        if y < 2:
                            continue
                        total = <vfloat*> &sums[y - 2, 0, 0]
                        for x in range(columns):
                            cost = window(
                                across[(y - 2) % 3][x + 2], across[(y - 1) % 3][x + 2],
                                across[y % 3][x + 2],
                            )
                            weight = weights[(y - 1) % 3][x + 1]
                            total[2 * x] += weight * likeness(cost)
                            total[2 * x + 1] += weight
                for y in range(rows):
                    total = <vfloat*> &sums[y, 0, 0]
                    for x in range(columns):
                        cost = cost_of(total[2 * x] / total[2 * x + 1])
                        store_cost(&costs[start + y, left + x, chunk * LANES], cost)


def cross_check(
    const float[:, ::1] inverse_depth,  # IN (h, w), w >= VECTOR_WIDTH
    list textures, list depth_maps, const float[:, ::1] placements,  # IN, of the neighbours
    float[:, ::1] support,  # OUT (h, w)
):
    """Count the neighbours whose own surface lies within a step of each pixel's point."""
    cdef Photos photos
    gather_photos(&photos, textures, depth_maps, placements)
    cdef Py_ssize_t y, x, block, view, width = support.shape[1]
    cdef vfloat q, count, gap, shown
    cdef Point point
    with nogil:
        for y in range(support.shape[0]):
            for block in range(blocks(width)):
                x = block_start(block, width)
                q, count = vload(&inverse_depth[y, x]), splat(0)
                for view in range(photos.count):
                    point = project(photos.placements[view].matrix, columns_from(x), splat(y), q)
                    gap = clearance_at(&photos, view, point, q)
                    shown = vmin(byte(nearest(&photos.colors[view], point.x, point.y), 3), splat(1))
                    count += vselect(vless(vabs(gap), splat(1)), shown, splat(0))
                vstore(&support[y, x], count)
