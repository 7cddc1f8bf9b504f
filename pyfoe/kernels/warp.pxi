# Read the photos along a new view's rays, at a few depths a pixel, and measure how well they agree.
# The fourth byte of a texel fades to 0 toward the edge of what the photo shows.

cdef enum:
    LAYER_MEASURES = 10
    PHOTO_MEASURES = 10
    OVERVIEW = 16

N_LAYER_MEASURES, N_PHOTO_MEASURES, N_OVERVIEW = LAYER_MEASURES, PHOTO_MEASURES, OVERVIEW


cdef struct Sight:  # what one photo says of one point
    vfloat color[3]
    vfloat shown  # it is in the frame
    vfloat seen  # and nothing hides it
    vfloat vote  # and the photo's own surface is there
    vfloat depth_ratio


cdef inline Sight look(
    const Photos* photos, Py_ssize_t view, vfloat x, vfloat y, vfloat q
) noexcept nogil:
    cdef const Placement* placement = &photos.placements[view]
    cdef Point point = project(placement.matrix, x, y, q)
    cdef Sample sample = bilinear(&photos.colors[view], point.x, point.y)
    cdef vfloat gap = vclip(clearance_at(photos, view, point, q), -99, 99)
    cdef vfloat closeness = splat(4) / (splat(4) + gap * gap)
    cdef Sight sight
    cdef int channel
    for channel in range(3):
        sight.color[channel] = sample.channel[channel]
    sight.shown = vselect(vless(splat(0), point.depth_ratio), sample.channel[3], splat(0))
    sight.vote = sight.shown * closeness * closeness
    sight.seen = vselect(vless(splat(0), gap), sight.shown, sight.vote)
    sight.depth_ratio = vclip(point.depth_ratio, 1e-2, 1e2)
    return sight


cdef inline void parallax(
    const Photos* photos, vfloat x, vfloat y, vfloat* across, vfloat* down, vfloat* nearness
) noexcept nogil:
    """How each photo shifts with depth on this ray; and weights, of sum 1, for shifting little."""
    cdef vfloat total = splat(0)
    cdef const Placement* photo
    cdef Py_ssize_t view
    for view in range(photos.count):
        photo = &photos.placements[view]
        across[view] = splat(photo.center[0]) - x * splat(photo.center[2])
        down[view] = splat(photo.center[1]) - y * splat(photo.center[2])
        nearness[view] = splat(photo.weight) / vclip(
            across[view] * across[view] + down[view] * down[view]
            + splat(0.15 * photo.center[2] * photo.center[2] + 1e-4), 1e-4, 1e6,
        )
        total += nearness[view]
    for view in range(photos.count):
        nearness[view] /= total


cdef inline vfloat trust(const Sight* sight) noexcept nogil:
    """A hidden point keeps a little weight: the depth map that hides it may be wrong."""
    return splat(0.5) * (sight.seen + sight.vote) + splat(0.03) * sight.shown + splat(1e-7)


cdef inline vfloat brightness(const vfloat* color) noexcept nogil:
    return (color[0] + color[1] + color[2]) * splat(1.0 / 3)


cdef inline vfloat squared_distance(const vfloat* a, const vfloat* b) noexcept nogil:
    cdef vfloat red = a[0] - b[0], green = a[1] - b[1], blue = a[2] - b[2]
    return (red * red + green * green + blue * blue) * splat(1.0 / 3)


cdef inline vfloat log_error(vfloat squared) noexcept nogil:
    """A squared colour difference on a scale of about -1 to 1."""
    return vlog(squared + splat(2e-5)) * splat(0.3) + splat(2)


cdef inline vfloat squash(vfloat x) noexcept nogil:
    return splat(2) * x / (splat(1) + vabs(x))


cdef inline void mix(
    const Sight* sights, const vfloat* weights, Py_ssize_t count, vfloat* color
) noexcept nogil:
    cdef Py_ssize_t view, channel
    for channel in range(3):
        color[channel] = splat(0)
        for view in range(count):
            color[channel] += weights[view] * sights[view].color[channel]


cdef inline void share_out(
    const Sight* sights, const vfloat* nearness, Py_ssize_t count, vfloat* shares
) noexcept nogil:
    cdef vfloat total = splat(1e-30)
    cdef Py_ssize_t view
    for view in range(count):
        shares[view] = nearness[view] * trust(&sights[view])
        total += shares[view]
    total = splat(1) / total
    for view in range(count):
        shares[view] *= total


def measure_layers(
    list textures, list depth_maps, const float[:, ::1] placements,  # IN, at most MAX_VIEWS
    const float[:, :, ::1] rays,  # IN (2, h, w), w >= VECTOR_WIDTH
    const float[:, :, ::1] layers,  # IN (layers, h, w) inverse depths
    float steps,  # planes per unit of inverse depth
    float[:, :, :, ::1] colors,  # OUT (layers, 3, h, w)
    float[:, :, :, ::1] measures,  # OUT (layers, N_LAYER_MEASURES, h, w)
    Py_ssize_t start, Py_ssize_t stop,
):
    """Each layer's colour, and the evidence for it. blending.py names the measures."""
    cdef Photos photos
    gather_photos(&photos, textures, depth_maps, placements)
    cdef Py_ssize_t y, x, block, view, turn, layer, i, width = rays.shape[2]
    cdef Py_ssize_t n_layers = layers.shape[0], middle_layer = n_layers // 2
    cdef Sight sights[VIEWS]
    cdef vfloat across[VIEWS]
    cdef vfloat down[VIEWS]
    cdef vfloat nearness[VIEWS]
    cdef vfloat voices[VIEWS]
    cdef vfloat shares[VIEWS]
    cdef vfloat color[3]
    cdef vfloat m[LAYER_MEASURES]
    cdef vfloat ray_x, ray_y, q, total, error, voice, middle_q, middle_brightness, zero = splat(0)
    with nogil:
        for y in range(start, stop):
            for block in range(blocks(width)):
                x = block_start(block, width)
                ray_x, ray_y = vload(&rays[0, y, x]), vload(&rays[1, y, x])
                parallax(&photos, ray_x, ray_y, across, down, nearness)
                total = zero
                for view in range(photos.count):  # far photos count for more as witnesses
                    voices[view] = vsqrt(nearness[view] * splat(photos.placements[view].weight))
                    total += voices[view]
                for view in range(photos.count):
                    voices[view] /= total
                middle_q, middle_brightness = vload(&layers[middle_layer, y, x]), splat(0.5)
                for turn in range(n_layers):  # the middle one first: others are relative to it
                    layer = (middle_layer + turn) % n_layers
                    q = vload(&layers[layer, y, x])
                    for view in range(photos.count):
                        sights[view] = look(&photos, view, ray_x, ray_y, q)
                    share_out(sights, nearness, photos.count, shares)
                    mix(sights, shares, photos.count, color)
                    for i in range(LAYER_MEASURES):
                        m[i] = zero
                    total = splat(1e-6)
                    for view in range(photos.count):
                        error = squared_distance(sights[view].color, color)
                        voice = voices[view] * sights[view].shown
                        m[0] += voice
                        m[1] += voices[view] * sights[view].vote
                        m[2] += voices[view] * (sights[view].seen - sights[view].vote)
                        m[3] += voice * splat(2e-3) / (splat(2e-3) + error)
                        m[4] += voice * error
                        m[5] += voices[view] * trust(&sights[view]) * error
                        total += voices[view] * trust(&sights[view])
                        m[6] += nearness[view] * sights[view].seen
                        m[7] += nearness[view] * sights[view].vote
                    for i in range(1, 5):
                        m[i] /= m[0] + splat(0.02)
                    m[4], m[5] = log_error(m[4]), log_error(m[5] / total)
                    m[8] = squash((q - middle_q) * splat(0.5 * steps))
                    m[9] = squash((brightness(color) - middle_brightness) * splat(6 if turn else 2))
                    if turn == 0:
                        middle_brightness = brightness(color)
                    for i in range(3):
                        vstore(&colors[layer, i, y, x], color[i])
                    for i in range(LAYER_MEASURES):
                        vstore(&measures[layer, i, y, x], m[i])


cdef inline Sight mean_sight(Sight a, Sight b) noexcept nogil:
    cdef vfloat share = trust(&b) / (trust(&a) + trust(&b)), half = splat(0.5)
    cdef int channel
    for channel in range(3):
        a.color[channel] += share * (b.color[channel] - a.color[channel])
    a.shown, a.seen = half * (a.shown + b.shown), half * (a.seen + b.seen)
    a.vote = half * (a.vote + b.vote)
    return a


cdef inline void extrapolation(
    const vfloat* across, const vfloat* down, const vfloat* shares, Py_ssize_t count, vfloat* out
) noexcept nogil:
    """Fit colour as a linear function of parallax, and read it at zero, where the new view is:
    each photo's weight then grows by the factor 1 + out."""
    cdef vfloat mean_x = splat(0), mean_y = splat(0), xx = splat(0), xy = splat(0), yy = splat(0)
    cdef vfloat dx, dy, ridge
    cdef Py_ssize_t view
    for view in range(count):
        mean_x += shares[view] * across[view]
        mean_y += shares[view] * down[view]
    for view in range(count):
        dx, dy = across[view] - mean_x, down[view] - mean_y
        xx += shares[view] * dx * dx
        xy += shares[view] * dx * dy
        yy += shares[view] * dy * dy
    ridge = splat(0.05) * (xx + yy) + splat(0.3) * (mean_x * mean_x + mean_y * mean_y) + splat(1e-6)
    xx, yy = xx + ridge, yy + ridge
    dx = (yy * mean_x - xy * mean_y) / (xx * yy - xy * xy)
    dy = (xx * mean_y - xy * mean_x) / (xx * yy - xy * xy)
    for view in range(count):
        out[view] = dx * (mean_x - across[view]) + dy * (mean_y - down[view])


cdef inline void see_through(
    const Sight* sights, const Sample* behind, const vfloat* shares, Py_ssize_t count, vfloat* out
) noexcept nogil:
    """Where a surface is partly open, each photo's colour holds some of the backdrop behind it.

    Gives the backdrop that the blend holds (3), then the covariance over the photos of colour with
    backdrop, and the backdrop's variance. Their ratio is how open the surface is.
    """
    cdef vfloat voices[VIEWS]
    cdef vfloat total = splat(0), mean, deviation
    cdef Py_ssize_t view, channel
    for view in range(count):
        voices[view] = vsqrt(shares[view])
        total += voices[view]
    for channel in range(3):
        mean = splat(0)
        for view in range(count):
            out[channel] += shares[view] * behind[view].channel[channel]
            mean += voices[view] * behind[view].channel[channel]
        mean /= total
        for view in range(count):
            deviation = behind[view].channel[channel] - mean
            out[3] += voices[view] * deviation * sights[view].color[channel]
            out[4] += voices[view] * deviation * deviation
    out[3], out[4] = out[3] / total, out[4] / total


def warp_photos(
    list textures, list depth_maps, const float[:, ::1] placements,  # IN, at most MAX_VIEWS
    const float[:, :, ::1] rays,  # IN (2, h, w), w >= VECTOR_WIDTH
    const float[:, :, ::1] depths,  # IN (3, h, w), inverse: two of the surface, then the backdrop's
    const uint32_t[:, ::1] backdrop,  # IN (h, w), at least 2x2
    float baseline, float focal,  # the unit of the photos' centres; the new view's focal length
    float[:, :, :, ::1] warps,  # OUT (views, 4, h, w): colour, and share of the blend
    float[:, :, :, ::1] measures,  # OUT (views, at least N_PHOTO_MEASURES, h, w)
    float[:, :, ::1] overview,  # OUT (N_OVERVIEW, h, w)
    Py_ssize_t start, Py_ssize_t stop,
):
    """Each photo as the new view would see it. blending.py names the outputs."""
    cdef Photos photos
    gather_photos(&photos, textures, depth_maps, placements)
    cdef Texture scenery = as_texture(backdrop)
    cdef Py_ssize_t y, x, block, view, i, width = rays.shape[2]
    cdef Sight sights[VIEWS]
    cdef Sample behind[VIEWS]
    cdef vfloat across[VIEWS]
    cdef vfloat down[VIEWS]
    cdef vfloat nearness[VIEWS]
    cdef vfloat shares[VIEWS]
    cdef vfloat leaning[VIEWS]
    cdef vfloat errors[VIEWS]
    cdef vfloat m[PHOTO_MEASURES]
    cdef vfloat o[OVERVIEW]
    cdef vfloat ray_x, ray_y, q, gap, shift
    cdef float ahead
    with nogil:
        for y in range(start, stop):
            for block in range(blocks(width)):
                x = block_start(block, width)
                ray_x, ray_y = vload(&rays[0, y, x]), vload(&rays[1, y, x])
                q = vload(&depths[0, y, x])
                gap = (vload(&depths[2, y, x]) - q) * splat(baseline * focal)
                parallax(&photos, ray_x, ray_y, across, down, nearness)
                for view in range(photos.count):
                    sights[view] = mean_sight(
                        look(&photos, view, ray_x, ray_y, q),
                        look(&photos, view, ray_x, ray_y, vload(&depths[1, y, x])),
                    )
                    ahead = baseline * photos.placements[view].center[2]
                    shift = gap / (splat(1) - q * splat(ahead))
                    behind[view] = bilinear(
                        &scenery,
                        columns_from(x) + shift * across[view], splat(y) + shift * down[view],
                    )
                share_out(sights, nearness, photos.count, shares)
                extrapolation(across, down, shares, photos.count, leaning)
                memset(o, 0, sizeof(o))
                mix(sights, shares, photos.count, o)
                see_through(sights, behind, shares, photos.count, o + 11)
                for view in range(photos.count):
                    errors[view] = squared_distance(sights[view].color, o)
                    for i in range(3):
                        o[3 + i] += shares[view] * leaning[view] * sights[view].color[i]
                        vstore(&warps[view, i, y, x], sights[view].color[i])
                    vstore(&warps[view, 3, y, x], shares[view])
                    o[6] += shares[view] * errors[view]
                    o[7] += nearness[view] * sights[view].seen
                    o[8] += shares[view] * shares[view]
                    o[9] += shares[view] * sights[view].vote
                    o[10] += splat(photos.placements[view].weight) * sights[view].shown
                o[6], o[10] = log_error(o[6]), vmin(o[10], splat(1))
                for i in range(OVERVIEW):
                    vstore(&overview[i, y, x], o[i])
                for view in range(photos.count):
                    m[0] = vlog(shares[view] + splat(1e-3)) * splat(0.5) + splat(1.5)
                    m[1] = vlog(nearness[view] + splat(1e-3)) * splat(0.5) + splat(1.5)
                    m[2], m[3], m[4] = sights[view].shown, sights[view].seen, sights[view].vote
                    m[5] = squash(leaning[view])
                    m[6] = squash(splat(3) * vlog(
                        sights[view].depth_ratio / splat(photos.placements[view].magnification)
                    ))
                    m[7] = squash((brightness(sights[view].color) - brightness(o)) * splat(15))
                    m[8], m[9] = log_error(errors[view]) - o[6], o[6]
                    for i in range(PHOTO_MEASURES):
                        vstore(&measures[view, i, y, x], m[i])
