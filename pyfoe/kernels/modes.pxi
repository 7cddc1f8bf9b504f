# Colour modes. Lanes are neighbouring pixels of the new view, and only their depths are in memory.
#
# With c_i the colour of photo i at a depth, a colour c costs mean_i min(|c - c_i|^2, limit) there.

from libc.math cimport INFINITY

cdef enum:
    MEAN_SHIFTS = 2
    FAR_AWAY = 100  # the red of a sample that its photo does not show, which agrees with nothing


cdef struct Color:
    vfloat red, green, blue


cdef struct Mode:
    Color color
    vfloat cost


cdef inline vfloat squared_gap(Color a, Color b) noexcept nogil:
    cdef vfloat red = a.red - b.red, green = a.green - b.green, blue = a.blue - b.blue
    return red * red + green * green + blue * blue


cdef inline Color select_color(vint mask, Color a, Color b) noexcept nogil:
    return Color(
        vselect(mask, a.red, b.red), vselect(mask, a.green, b.green), vselect(mask, a.blue, b.blue)
    )


cdef inline Color read_color(const Texture* texture, Point point) noexcept nogil:
    cdef Sample sample = bilinear(texture, point.x, point.y)
    cdef vint shown = vless(splat(0), point.depth_ratio) & vless(splat(0.002), sample.channel[3])
    return Color(
        vselect(shown, sample.channel[0], splat(FAR_AWAY)), sample.channel[1], sample.channel[2]
    )


cdef inline vint is_shown(Color sample) noexcept nogil:
    return vless(sample.red, splat(FAR_AWAY / 2.0))


cdef inline Color cheapest_sample(const Color* samples, int count, float limit) noexcept nogil:
    """The shown sample of least cost: a seed inside the largest cluster."""
    cdef vfloat costs[VIEWS]
    cdef vfloat cost, least = splat(INFINITY)
    cdef Color best = samples[0]
    cdef vint better
    cdef int i, j
    for i in range(count):
        costs[i] = splat(0)
        for j in range(i):
            cost = vmin(squared_gap(samples[i], samples[j]), splat(limit))
            costs[i] += cost
            costs[j] += cost
    for i in range(count):
        better = vless(costs[i], least) & is_shown(samples[i])
        least = vselect(better, costs[i], least)
        best = select_color(better, samples[i], best)
    return best


cdef inline Mode find_mode(const Color* samples, int count, float limit) noexcept nogil:
    """Move a seed to the mean of its inliers. The cost is infinite if no photo shows the point."""
    cdef Color total, color = cheapest_sample(samples, count, limit)
    cdef Mode mode
    cdef vint inlier
    cdef vfloat inliers, share, cost = splat(0)
    cdef int _, i
    for _ in range(MEAN_SHIFTS):
        total.red = total.green = total.blue = inliers = splat(0)
        for i in range(count):
            inlier = vless(squared_gap(color, samples[i]), splat(limit))
            share = vselect(inlier, splat(1), splat(0))
            total.red += share * samples[i].red
            total.green += share * samples[i].green
            total.blue += share * samples[i].blue
            inliers += share
        share = splat(1) / inliers
        color = Color(total.red * share, total.green * share, total.blue * share)
    for i in range(count):
        cost += vmin(squared_gap(color, samples[i]), splat(limit))
    mode.color = color
    mode.cost = vselect(is_shown(color), cost / splat(count), splat(INFINITY))
    return mode


cdef inline void keep_local_minima(Mode* modes, Py_ssize_t n_depths) noexcept nogil:
    cdef vfloat cost, before = splat(INFINITY), after
    cdef Py_ssize_t depth
    for depth in range(n_depths):
        cost = modes[depth].cost
        after = modes[depth + 1].cost if depth + 1 < n_depths else splat(INFINITY)
        modes[depth].cost = vselect(
            vless(cost, before) & ~vless(after, cost), cost, splat(INFINITY)
        )
        before = cost


cdef inline Mode take_cheapest(
    Mode* modes, const float* depths, Py_ssize_t n_depths, float merge_limit, vfloat* depth
) noexcept nogil:
    """Remove and return the cheapest mode. Those of nearly its colour go with it."""
    cdef Mode best
    cdef Py_ssize_t i
    cdef vint chosen
    best.color.red = best.color.green = best.color.blue = splat(0)
    best.cost = depth[0] = splat(INFINITY)
    for i in range(n_depths):
        chosen = vless(modes[i].cost, best.cost)
        best.color = select_color(chosen, modes[i].color, best.color)
        best.cost = vmin(modes[i].cost, best.cost)
        depth[0] = vselect(chosen, splat(depths[i]), depth[0])
    for i in range(n_depths):
        chosen = vless(splat(merge_limit), squared_gap(modes[i].color, best.color))
        modes[i].cost = vselect(chosen, modes[i].cost, splat(INFINITY))
    return best


def color_modes(
    list photos,  # IN, up to MAX_VIEWS textures whose fourth byte is 0 where they show nothing
    const float[:, :, ::1] matrices,  # IN (photos, 3, 4), from rays to each texture
    const float[:, :, :] rays,  # IN (h, w, 2 or more)
    const float[::1] planes,  # IN, the depths to try
    float limit, float merge_limit,  # squared distances between colours
    float[:, :, :, ::1] colors,  # OUT (h, w, n, 3)
    float[:, :, ::1] costs,  # OUT (h, w, n), rising; infinite past a pixel's last mode
    float[:, :, ::1] depths,  # OUT (h, w, n)
    Py_ssize_t start, Py_ssize_t stop,
):
    """Rows start..stop of the cube of the cheapest distinct local minima over depth."""
    cdef Texture textures[VIEWS]
    cdef Color samples[VIEWS]
    cdef float ray_x[LANES]
    cdef float ray_y[LANES]
    cdef int view, lane, n_views = len(photos)
    cdef Py_ssize_t y, x, block, plane, label, width = rays.shape[1], n_planes = planes.shape[0]
    cdef float[::1] scratch = aligned((n_planes * sizeof(Mode) // sizeof(float),))
    cdef Mode* modes = <Mode*> &scratch[0]
    cdef Mode mode
    cdef vfloat depth
    for view in range(n_views):
        textures[view] = as_texture(photos[view])
    with nogil:
        for y in range(start, stop):
            for block in range(blocks(width)):
                x = block * LANES
                for lane in range(LANES):
                    ray_x[lane] = rays[y, min(x + lane, width - 1), 0]
                    ray_y[lane] = rays[y, min(x + lane, width - 1), 1]
                for plane in range(n_planes):
                    for view in range(n_views):
                        samples[view] = read_color(&textures[view], project(
                            &matrices[view, 0, 0], vload(ray_x), vload(ray_y),
                            splat(1 / planes[plane]),
                        ))
                    modes[plane] = find_mode(samples, n_views, limit)
                keep_local_minima(modes, n_planes)
                for label in range(costs.shape[2]):
                    mode = take_cheapest(modes, &planes[0], n_planes, merge_limit, &depth)
                    for lane in range(min(<Py_ssize_t> LANES, width - x)):
                        colors[y, x + lane, label, 0] = vlane(mode.color.red, lane)
                        colors[y, x + lane, label, 1] = vlane(mode.color.green, lane)
                        colors[y, x + lane, label, 2] = vlane(mode.color.blue, lane)
                        costs[y, x + lane, label] = vlane(mode.cost, lane)
                        depths[y, x + lane, label] = vlane(depth, lane)
