# The conditional energies of one pixel's labels under a Field of Experts (equations 6 and 7).
#
# Lanes are experts. Filters are scaled by 1 / sqrt(2), so an expert's energy is alpha log(1 + r^2).
# Another colour at one pixel adds a rank-one term to the responses of the patches around it, and
# their factors 1 + r^2 are multiplied, so that a label needs one logarithm for each expert.

cdef extern from *:
    # The return type of a function that must be compiled afresh for each call's constants.
    ctypedef void specialized "__attribute__((always_inline)) void"

cdef enum:
    PATCH_GROUP = 8  # neighbouring patches whose responses are computed together
    LABEL_GROUP = 4  # labels whose products stay in registers together
    LARGEST_PATCH = 32
    MOST_CHANNELS = 4
    MOST_LABELS = 1024
    MANTISSA = 0x7fffff

LABELLING_LIMITS = {"patch_size": LARGEST_PATCH, "channels": MOST_CHANNELS}
IMAGE_OVERRUN = PATCH_GROUP * MOST_CHANNELS  # floats that may be read past the picture's end


cdef struct Box:
    Py_ssize_t top, left, bottom, right


cdef struct Cliques:  # the patches that hold one pixel
    int rows, columns, count
    float* responses  # of the first patch
    const float* taps  # that pixel's (channels, experts) weights in the first patch
    int response_offsets[LARGEST_PATCH * LARGEST_PATCH]  # from the first patch to each
    int tap_offsets[LARGEST_PATCH * LARGEST_PATCH]


cdef struct ResponseCache:
    Box patches  # named by their top left pixels
    Py_ssize_t groups  # in a row
    float* responses  # (rows, groups * PATCH_GROUP, experts)
    uint8_t* known  # (rows, groups)
    Cliques cliques  # of the pixel visited last


cdef struct Rivals:  # the labels that may yet replace a pixel's own
    const float* colors  # of all its labels
    const float* own_color
    float bars[MOST_LABELS]  # by label: the change in energy that it must stay below
    int count
    int labels[MOST_LABELS]
    float changes[MOST_LABELS]  # in energy; too low until every expert has been added


cdef struct Lanes:  # one vector of experts
    Py_ssize_t first, n_experts
    const float* weights  # their alphas times lambda
    int safe_factors


cdef struct Tally:
    Py_ssize_t changed, visited
    double energy_change


cdef inline Box patches_over(
    Box pixels, Py_ssize_t size, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    """The patches that lie wholly inside the picture and hold any of these pixels."""
    return Box(
        max(pixels.top - size + 1, 0), max(pixels.left - size + 1, 0),
        min(pixels.bottom, height - size + 1), min(pixels.right, width - size + 1),
    )


cdef inline Box clique_mates(
    Py_ssize_t y, Py_ssize_t x, Py_ssize_t size, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    """The pixels that share a patch with this one."""
    return Box(
        max(y - size + 1, 0), max(x - size + 1, 0), min(y + size, height), min(x + size, width)
    )


cdef inline float keyed_uniform(uint64_t key, uint64_t index) noexcept nogil:
    """A number in (0, 1) from the SplitMix64 sequence, so that no order of visits matters."""
    cdef uint64_t z = key + index * 0x9e3779b97f4a7c15ULL
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL
    return <float> <int> ((z ^ (z >> 31)) >> 40 | 1) / <float> (1 << 24)


cdef inline specialized clique_energies(
    const Cliques* cliques, const Lanes* lanes, const float* shifts, float* energies,
    int n_labels, int channels,
) noexcept nogil:
    """One vector of experts' energy of the cliques, with the pixel's colour moved by each of
    (n_labels, channels) shifts. The last two arguments are constants at each call.

    Products start at 2^-126, and give up their exponents after every `safe_factors` factors.
    """
    cdef const float* responses = cliques.responses + lanes.first
    cdef const float* taps = cliques.taps + lanes.first
    cdef vfloat products[LABEL_GROUP]
    cdef vint exponents[LABEL_GROUP]
    cdef vfloat response, logarithm
    cdef int label, channel, clique, done = 0
    for label in range(n_labels):
        products[label] = vfrombits(isplat(1 << 23))
        exponents[label] = isplat(0)
    while done < cliques.count:
        for clique in range(done, min(done + lanes.safe_factors, cliques.count)):
            for label in range(n_labels):
                response = vload(responses + cliques.response_offsets[clique])
                for channel in range(channels):
                    response += splat(shifts[label * channels + channel]) * vload(
                        taps + cliques.tap_offsets[clique] + channel * lanes.n_experts
                    )
                products[label] *= splat(1) + response * response
        for label in range(n_labels):
            exponents[label] += (vbits(products[label]) >> 23) - isplat(1)
            products[label] = vfrombits(vbits(products[label]) & isplat(MANTISSA) | isplat(1 << 23))
        done += lanes.safe_factors
    for label in range(n_labels):
        logarithm = vlog(vfrombits(vbits(products[label]) | vbits(splat(1))))
        logarithm += vconvert(exponents[label]) * splat(0.69314718)
        energies[label] = vsum(vload(lanes.weights) * logarithm)


cdef inline specialized sift_group(
    const Cliques* cliques, const Lanes* lanes, Rivals* rivals, int first, int n_labels,
    int channels,
) noexcept nogil:
    """Add these experts' energy to some rivals, and append those still below their bars."""
    cdef float shifts[LABEL_GROUP * MOST_CHANNELS]
    cdef float energies[LABEL_GROUP]
    cdef float changes[LABEL_GROUP]
    cdef int labels[LABEL_GROUP]
    cdef int i, channel, kept = rivals.count
    for i in range(n_labels):
        labels[i], changes[i] = rivals.labels[first + i], rivals.changes[first + i]
        for channel in range(channels):
            shifts[i * channels + channel] = (
                rivals.colors[labels[i] * channels + channel] - rivals.own_color[channel]
            )
    clique_energies(cliques, lanes, shifts, energies, n_labels, channels)
    for i in range(n_labels):
        rivals.labels[kept], rivals.changes[kept] = labels[i], changes[i] + energies[i]
        kept += changes[i] + energies[i] < rivals.bars[labels[i]]
    rivals.count = kept


cdef inline specialized sift_rivals(
    const Cliques* cliques, const Lanes* lanes, Rivals* rivals, int channels
) noexcept nogil:
    cdef int first = 0, count = rivals.count
    rivals.count = 0
    while count - first >= LABEL_GROUP:
        sift_group(cliques, lanes, rivals, first, LABEL_GROUP, channels)
        first += LABEL_GROUP
    if count - first == 3:
        sift_group(cliques, lanes, rivals, first, 3, channels)
    elif count - first == 2:
        sift_group(cliques, lanes, rivals, first, 2, channels)
    elif count - first == 1:
        sift_group(cliques, lanes, rivals, first, 1, channels)


cdef inline int best_rival(const Rivals* rivals) noexcept nogil:
    """The one that is furthest below its bar."""
    cdef int i, best = 0
    cdef float margin, widest = 0
    for i in range(rivals.count):
        margin = rivals.bars[rivals.labels[i]] - rivals.changes[i]
        if margin > widest:
            widest, best = margin, i
    return best


cdef inline void draw_bars(
    Rivals* rivals, int n_labels, int own, float temperature, uint64_t key, uint64_t pixel
) noexcept nogil:
    """Raise each label's bar by Gumbel noise. The best label is then a draw from equation 7."""
    cdef int label, vector, n_vectors = (n_labels + LANES - 1) // LANES
    cdef vfloat uniform, noise, own_noise
    cdef float* bars = rivals.bars
    vstore(bars + (n_vectors - 1) * LANES, splat(0.5))
    for label in range(n_labels):
        bars[label] = keyed_uniform(key, pixel * n_labels + label)
    for vector in range(n_vectors):
        uniform = vload(bars + vector * LANES)
        vstore(bars + vector * LANES, vlog(splat(0) - vlog(uniform)))
    own_noise = splat(bars[own])
    for vector in range(n_vectors):
        noise = vload(bars + vector * LANES)
        vstore(bars + vector * LANES, splat(temperature) * (own_noise - noise))
