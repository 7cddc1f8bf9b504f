# Relabel a tile of a colour cube. The tile keeps its patches' responses while it is worked on.

cimport cython
from libc.stdlib cimport free, malloc


cdef extern from * nogil:
    void __builtin_prefetch(const void* address)


@cython.final
cdef class Labeller:
    """A cube, its labelling and a prior. Tiles that share no patch may be relaxed at once."""

    cdef const float[:, :, :, ::1] colors
    cdef const float[:, :, ::1] costs
    cdef int32_t[:, ::1] labels
    cdef float[:, :, ::1] image
    cdef uint8_t[:, ::1] active
    cdef const uint8_t[:, ::1] movable
    cdef const float[:, :, :, ::1] filters
    cdef const float[::1] biases, alphas, weights
    cdef float total_weight
    cdef int safe_factors
    cdef Py_ssize_t height, width, size, channels, n_experts

    def __init__(
        self,
        colors,  # IN (h, w, n, channels)
        costs,  # IN (h, w, n)
        labels,  # IN OUT (h, w)
        image,  # IN OUT (h, w, channels), the labels' colours, with IMAGE_OVERRUN floats after it
        active,  # OUT (h, w), set where a pixel's conditional energies have changed
        movable,  # IN (h, w), the pixels that may change
        filters,  # IN (size, size, channels, experts), experts a multiple of VECTOR_WIDTH
        biases, alphas,  # IN (experts)
        weight,
        safe_factors,  # how many factors 1 + r^2 are sure to multiply to less than 2^250
    ):
        self.colors, self.costs, self.labels, self.image = colors, costs, labels, image
        self.active, self.movable = active, movable
        self.filters, self.biases, self.alphas = filters, biases, alphas
        weights = alphas * weight
        self.weights, self.total_weight, self.safe_factors = weights, weights.sum(), safe_factors
        self.height, self.width = labels.shape
        self.size, self.channels, self.n_experts = filters.shape[1:]

    def relax(
        self,
        uint8_t[:, ::1] pending,  # IN OUT (h, w), the pixels to visit; may be `active` itself
        float temperature, uint64_t key, int max_sweeps,
        Py_ssize_t top, Py_ssize_t left, Py_ssize_t bottom, Py_ssize_t right,
    ):
        """Sweep a tile until it is still. Returns labels changed, pixels visited, energy change."""
        cdef Box tile = Box(top, left, bottom, right)
        cdef Tally tally = Tally(0, 0, 0)
        cdef ResponseCache cache
        cdef Py_ssize_t _, changed
        cache.cliques.rows = cache.cliques.columns = cache.cliques.count = 0
        cache.patches = patches_over(tile, self.size, self.height, self.width)
        cache.groups = (cache.patches.right - cache.patches.left - 1) // PATCH_GROUP + 1
        cdef size_t n_groups = cache.groups * (cache.patches.bottom - cache.patches.top)
        cdef size_t n_floats = n_groups * PATCH_GROUP * self.n_experts
        cdef uint8_t* memory = <uint8_t*> malloc(n_groups + 64 + n_floats * sizeof(float))
        if not memory:
            raise MemoryError
        with nogil:
            cache.known = <uint8_t*> memset(memory, False, n_groups)
            cache.responses = <float*> ((<size_t> memory + n_groups + 63) // 64 * 64)
            for _ in range(max_sweeps):
                changed = tally.changed
                sweep_tile(self, &cache, tile, &pending[0, 0], temperature, key, &tally)
                if tally.changed == changed:
                    break
            free(memory)
        return tally.changed, tally.visited, tally.energy_change

    def score_patches(
        self,
        const uint8_t[:, ::1] wanted,  # IN (h - size + 1, w - size + 1)
        float[:, ::1] energies,  # OUT, the same shape; written only where wanted
        Py_ssize_t start, Py_ssize_t stop,
    ):
        """The prior's energy of patches in rows start..stop (equation 3)."""
        cdef Py_ssize_t y, x, patch, expert, width = wanted.shape[1]
        cdef vfloat total, r
        cdef float* responses = <float*> malloc(PATCH_GROUP * self.n_experts * sizeof(float))
        if not responses:
            raise MemoryError
        with nogil:
            for y in range(start, stop):
                x = 0
                while x < width:
                    if not wanted[y, x]:
                        x += 1
                        continue
                    respond_group(self, y, x, responses)
                    for patch in range(min(<Py_ssize_t> PATCH_GROUP, width - x)):
                        if wanted[y, x + patch]:
                            total = splat(0)
                            for expert in range(self.n_experts // LANES):
                                r = vload(responses + patch * self.n_experts + expert * LANES)
                                total += vload(&self.alphas[expert * LANES]) * vlog(
                                    splat(1) + r * r
                                )
                            energies[y, x + patch] = vsum(total)
                    x += PATCH_GROUP
            free(responses)


cdef void respond_group(Labeller field, Py_ssize_t y, Py_ssize_t x, float* out) noexcept nogil:
    """The (PATCH_GROUP, experts) responses of the patches from (y, x) rightward."""
    cdef vfloat sums[PATCH_GROUP]
    cdef const float* pixels
    cdef const float* tap
    cdef Py_ssize_t row, offset, expert = 0
    cdef int patch
    while expert < field.n_experts:
        tap = &field.filters[0, 0, 0, expert]
        for patch in range(PATCH_GROUP):
            sums[patch] = vload(&field.biases[expert])
        for row in range(field.size):
            pixels = &field.image[y + row, x, 0]
            for offset in range(field.size * field.channels):
                for patch in range(PATCH_GROUP):
                    sums[patch] += splat(pixels[offset + patch * field.channels]) * vload(tap)
                tap += field.n_experts
        for patch in range(PATCH_GROUP):
            vstore(out + patch * field.n_experts + expert, sums[patch])
        expert += LANES


cdef inline void find_cliques(
    Labeller field, ResponseCache* cache, Py_ssize_t y, Py_ssize_t x, Cliques* cliques
) noexcept nogil:
    """Point at the patches that hold a pixel, and compute the responses not yet known."""
    cdef Box box = patches_over(Box(y, x, y + 1, x + 1), field.size, field.height, field.width)
    cdef int rows = box.bottom - box.top, columns = box.right - box.left
    cdef Py_ssize_t top = box.top - cache.patches.top, left = box.left - cache.patches.left
    cdef Py_ssize_t row, column, group, index, row_step = cache.groups * PATCH_GROUP
    for row in range(top, top + rows):
        for group in range(left // PATCH_GROUP, (left + columns - 1) // PATCH_GROUP + 1):
            index = row * cache.groups + group
            if not cache.known[index]:
                cache.known[index] = True
                respond_group(
                    field, cache.patches.top + row, cache.patches.left + group * PATCH_GROUP,
                    cache.responses + index * PATCH_GROUP * field.n_experts,
                )
    cliques.responses = cache.responses + (top * row_step + left) * field.n_experts
    cliques.taps = &field.filters[y - box.top, x - box.left, 0, 0]
    if rows == cliques.rows and columns == cliques.columns:
        return
    cliques.rows, cliques.columns, cliques.count = rows, columns, rows * columns
    for row in range(rows):
        for column in range(columns):
            index = row * columns + column
            cliques.response_offsets[index] = (row * row_step + column) * field.n_experts
            cliques.tap_offsets[index] = (
                -(row * field.size + column) * field.channels * field.n_experts
            )


cdef inline specialized find_rivals(
    Labeller field, const Cliques* cliques, Py_ssize_t y, Py_ssize_t x, float temperature,
    uint64_t key, Rivals* rivals, int channels,
) noexcept nogil:
    """The labels that are better than a pixel's own, after any noise.

    No expert's energy is negative, so a label that has lost is dropped before the rest see it.
    """
    cdef const float* costs = &field.costs[y, x, 0]
    cdef Lanes lanes = Lanes(0, field.n_experts, NULL, field.safe_factors)
    cdef int label, vector, count = 0, own = field.labels[y, x]
    cdef float change, share, energy = 0
    __builtin_prefetch(&field.colors[y, x, 0, 0])
    __builtin_prefetch(&field.colors[y, x, field.costs.shape[2] - 1, 0])
    __builtin_prefetch(costs)
    if temperature > 0:
        draw_bars(rivals, field.costs.shape[2], own, temperature, key, y * field.width + x)
    for vector in range(field.n_experts // LANES):
        lanes.first, lanes.weights = vector * LANES, &field.weights[vector * LANES]
        clique_energies(cliques, &lanes, NULL, &share, 1, 0)
        energy += share
    rivals.colors, rivals.own_color = &field.colors[y, x, 0, 0], &field.colors[y, x, own, 0]
    for label in range(field.costs.shape[2]):
        if temperature == 0:  # smaller gains may be rounding errors
            rivals.bars[label] = <float> -1e-6 * (energy + field.total_weight)
        change = costs[label] - costs[own] - energy
        rivals.labels[count], rivals.changes[count] = label, change
        count += (change < rivals.bars[label]) & (label != own)
    rivals.count = count
    for vector in range(field.n_experts // LANES):
        lanes.first, lanes.weights = vector * LANES, &field.weights[vector * LANES]
        sift_rivals(cliques, &lanes, rivals, channels)


cdef inline specialized relabel(
    Labeller field, const Cliques* cliques, Py_ssize_t y, Py_ssize_t x, int label, int channels,
) noexcept nogil:
    """Change a label, update the responses, and wake every pixel that shares a patch."""
    cdef Box mates = clique_mates(y, x, field.size, field.height, field.width)
    cdef Py_ssize_t clique, channel, row, vector, n_experts = field.n_experts
    cdef const float* taps
    cdef float* responses
    cdef float shift[MOST_CHANNELS]
    cdef vfloat response
    field.labels[y, x] = label
    for channel in range(channels):
        shift[channel] = field.colors[y, x, label, channel] - field.image[y, x, channel]
        field.image[y, x, channel] = field.colors[y, x, label, channel]
    for vector in range(n_experts // LANES):
        for clique in range(cliques.count):
            responses = cliques.responses + cliques.response_offsets[clique] + vector * LANES
            taps = cliques.taps + cliques.tap_offsets[clique] + vector * LANES
            response = vload(responses)
            for channel in range(channels):
                response += splat(shift[channel]) * vload(taps + channel * n_experts)
            vstore(responses, response)
    for row in range(mates.top, mates.bottom):
        memset(&field.active[row, mates.left], True, mates.right - mates.left)


cdef inline specialized visit_pixel(
    Labeller field, ResponseCache* cache, Py_ssize_t y, Py_ssize_t x, float temperature,
    uint64_t key, Tally* tally, int channels,
) noexcept nogil:
    """Give a pixel its best label or, above zero temperature, a sampled one."""
    cdef Rivals rivals
    cdef int choice
    find_cliques(field, cache, y, x, &cache.cliques)
    find_rivals(field, &cache.cliques, y, x, temperature, key, &rivals, channels)
    tally.visited += 1
    if rivals.count:
        choice = best_rival(&rivals)
        relabel(field, &cache.cliques, y, x, rivals.labels[choice], channels)
        tally.changed += 1
        tally.energy_change += rivals.changes[choice]


cdef void sweep_tile(
    Labeller field, ResponseCache* cache, Box tile, uint8_t* pending, float temperature,
    uint64_t key, Tally* tally,
) noexcept nogil:
    """Visit the pending pixels in stipple order. Rows a patch apart are independent, so each
    goes through all its phases while its responses are in the nearest cache."""
    cdef Py_ssize_t row_phase, column_phase, y, x
    for row_phase in range(field.size):
        y = tile.top + row_phase
        while y < tile.bottom:
            for column_phase in range(field.size):
                x = tile.left + column_phase
                while x < tile.right:
                    if pending[y * field.width + x] and field.movable[y, x]:
                        if field.channels == 3:
                            visit_pixel(field, cache, y, x, temperature, key, tally, 3)
                        elif field.channels == 1:
                            visit_pixel(field, cache, y, x, temperature, key, tally, 1)
                        else:
                            visit_pixel(field, cache, y, x, temperature, key, tally, field.channels)
                    pending[y * field.width + x] = False
                    x += field.size
            y += field.size
