# Relabel pixels of a colour cube under a Field of Experts (equations 6 and 7).
#
# Lanes are experts. Filters are scaled by 1 / sqrt(2), so an expert's energy is alpha log(1 + r^2).
# A tile keeps the responses of its patches while it is worked on. Another colour at one pixel adds
# a rank-one term to the responses of the patches around it, and their factors 1 + r^2 are
# multiplied, so that a label needs one logarithm for each expert.

cimport cython
from libc.math cimport INFINITY, expf
from libc.stdlib cimport free, malloc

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


cdef struct ResponseCache:
    Box patches  # named by their top left pixels
    Py_ssize_t groups  # in a row
    float* responses  # (rows, groups * PATCH_GROUP, experts)
    uint8_t* known  # (rows, groups)


cdef struct Cliques:  # the patches that hold one pixel
    int count
    float* responses[LARGEST_PATCH * LARGEST_PATCH]
    const float* taps[LARGEST_PATCH * LARGEST_PATCH]  # (channels, experts) weights of that pixel


cdef struct Tally:
    Py_ssize_t changed, evaluated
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
    """A number in [0, 1) from the SplitMix64 sequence, so that no order of visits matters."""
    cdef uint64_t z = key + index * 0x9e3779b97f4a7c15ULL
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL
    return <float> ((z ^ (z >> 31)) >> 40) / <float> (1 << 24)


cdef inline void label_block(
    const Cliques* cliques, const float* alphas, Py_ssize_t n_experts, int safe_factors,
    const float* shifts, float* energies, int n_labels, int channels,
) noexcept nogil:
    """The energy of the cliques with the pixel's colour moved by each of (n_labels, channels)
    shifts. The last two arguments are constants at each call.

    Products start at 2^-126, and give up their exponents after every `safe_factors` factors.
    """
    cdef vfloat totals[LABEL_GROUP]
    cdef vfloat products[LABEL_GROUP]
    cdef vint exponents[LABEL_GROUP]
    cdef vfloat response, mantissa
    cdef Py_ssize_t expert = 0
    cdef int label, channel, clique, first
    for label in range(n_labels):
        totals[label] = splat(0)
    while expert < n_experts:
        for label in range(n_labels):
            products[label] = vfrombits(isplat(1 << 23))
            exponents[label] = isplat(0)
        first = 0
        while first < cliques.count:
            for clique in range(first, min(first + safe_factors, cliques.count)):
                for label in range(n_labels):
                    response = vload(cliques.responses[clique] + expert)
                    for channel in range(channels):
                        response += splat(shifts[label * channels + channel]) * vload(
                            cliques.taps[clique] + channel * n_experts + expert
                        )
                    products[label] *= splat(1) + response * response
            for label in range(n_labels):
                exponents[label] += (vbits(products[label]) >> 23) - isplat(1)
                products[label] = vfrombits(
                    vbits(products[label]) & isplat(MANTISSA) | isplat(1 << 23)
                )
            first += safe_factors
        for label in range(n_labels):
            mantissa = vfrombits(vbits(products[label]) | vbits(splat(1)))
            totals[label] += vload(alphas + expert) * (
                vlog(mantissa) + vconvert(exponents[label]) * splat(0.69314718)
            )
        expert += LANES
    for label in range(n_labels):
        energies[label] = vsum(totals[label])


cdef inline void label_blocks(
    const Cliques* cliques, const float* alphas, Py_ssize_t n_experts, int safe_factors,
    const float* shifts, float* energies, int n_labels, int channels,
) noexcept nogil:
    cdef int done = 0
    while n_labels - done >= LABEL_GROUP:
        label_block(cliques, alphas, n_experts, safe_factors,
                    shifts + done * channels, energies + done, LABEL_GROUP, channels)
        done += LABEL_GROUP
    shifts += done * channels
    energies += done
    if n_labels - done == 3:
        label_block(cliques, alphas, n_experts, safe_factors, shifts, energies, 3, channels)
    elif n_labels - done == 2:
        label_block(cliques, alphas, n_experts, safe_factors, shifts, energies, 2, channels)
    elif n_labels - done == 1:
        label_block(cliques, alphas, n_experts, safe_factors, shifts, energies, 1, channels)


cdef inline int draw_label(
    const float* changes, int count, float temperature, float uniform
) noexcept nogil:
    """An index drawn with probability proportional to exp(-change / temperature)."""
    cdef float cumulative[MOST_LABELS]
    cdef float least = 0, total = 0
    cdef int i
    for i in range(count):
        least = min(least, changes[i])
    for i in range(count):
        if changes[i] - least <= 20 * temperature:
            total += expf((least - changes[i]) / temperature)
        cumulative[i] = total
    for i in range(count):
        if cumulative[i] > uniform * total:
            return i
    return 0


@cython.final
cdef class Labeller:
    """A cube, its labelling and a prior. Tiles that share no patch may be relaxed at once."""

    cdef const float[:, :, :, ::1] colors
    cdef const float[:, :, ::1] costs
    cdef int32_t[:, ::1] labels
    cdef float[:, :, ::1] image
    cdef uint8_t[:, ::1] active
    cdef const float[:, :, :, ::1] filters
    cdef const float[::1] biases, alphas
    cdef double weight
    cdef int safe_factors
    cdef Py_ssize_t height, width, size, channels, n_experts

    def __init__(
        self,
        colors,  # IN (h, w, n, channels)
        costs,  # IN (h, w, n)
        labels,  # IN OUT (h, w)
        image,  # IN OUT (h, w, channels), the labels' colours, with IMAGE_OVERRUN floats after it
        active,  # OUT (h, w), set where a pixel's conditional energies have changed
        filters,  # IN (size, size, channels, experts), experts a multiple of VECTOR_WIDTH
        biases, alphas,  # IN (experts)
        weight,
        safe_factors,  # how many factors 1 + r^2 are sure to multiply to less than 2^250
    ):
        self.colors, self.costs, self.labels, self.image = colors, costs, labels, image
        self.active, self.filters, self.biases, self.alphas = active, filters, biases, alphas
        self.weight, self.safe_factors = weight, safe_factors
        self.height, self.width = labels.shape
        self.size, self.channels, self.n_experts = filters.shape[1:]

    cdef void respond(self, Py_ssize_t y, Py_ssize_t x, float* out) noexcept nogil:
        """The (PATCH_GROUP, experts) responses of the patches from (y, x) rightward."""
        cdef vfloat sums[PATCH_GROUP]
        cdef const float* pixels
        cdef const float* tap
        cdef Py_ssize_t row, offset, expert = 0
        cdef int patch
        while expert < self.n_experts:
            tap = &self.filters[0, 0, 0, expert]
            for patch in range(PATCH_GROUP):
                sums[patch] = vload(&self.biases[expert])
            for row in range(self.size):
                pixels = &self.image[y + row, x, 0]
                for offset in range(self.size * self.channels):
                    for patch in range(PATCH_GROUP):
                        sums[patch] += splat(pixels[offset + patch * self.channels]) * vload(tap)
                    tap += self.n_experts
            for patch in range(PATCH_GROUP):
                vstore(out + patch * self.n_experts + expert, sums[patch])
            expert += LANES

    cdef void find_cliques(
        self, ResponseCache* cache, Py_ssize_t y, Py_ssize_t x, Cliques* cliques
    ) noexcept nogil:
        """List the patches that hold a pixel, and compute the responses that are not yet known."""
        cdef Box box = patches_over(Box(y, x, y + 1, x + 1), self.size, self.height, self.width)
        cdef Py_ssize_t first = box.left - cache.patches.left, columns = box.right - box.left
        cdef Py_ssize_t row, column, group, start, n_experts = self.n_experts
        cdef Py_ssize_t tap_step = self.channels * n_experts
        cdef float* responses
        cdef const float* tap
        cdef int count = 0
        for row in range(box.top, box.bottom):
            start = (row - cache.patches.top) * cache.groups
            responses = cache.responses + start * PATCH_GROUP * n_experts
            for group in range(first // PATCH_GROUP, (first + columns - 1) // PATCH_GROUP + 1):
                if not cache.known[start + group]:
                    cache.known[start + group] = True
                    self.respond(row, cache.patches.left + group * PATCH_GROUP,
                                 responses + group * PATCH_GROUP * n_experts)
            tap = &self.filters[y - row, x - box.left, 0, 0]
            for column in range(columns):
                cliques.responses[count] = responses + (first + column) * n_experts
                cliques.taps[count] = tap - column * tap_step
                count += 1
        cliques.count = count

    cdef void prior_energies(
        self, const Cliques* cliques, const float* shifts, float* energies, int count
    ) noexcept nogil:
        """The cliques' energy for each shift of colour; the first shift is zero."""
        cdef const float* alphas = &self.alphas[0]
        cdef Py_ssize_t n_experts = self.n_experts
        cdef int safe = self.safe_factors
        label_block(cliques, alphas, n_experts, safe, shifts, energies, 1, 0)
        shifts += self.channels
        if self.channels == 3:
            label_blocks(cliques, alphas, n_experts, safe, shifts, energies + 1, count - 1, 3)
        elif self.channels == 1:
            label_blocks(cliques, alphas, n_experts, safe, shifts, energies + 1, count - 1, 1)
        else:
            label_blocks(cliques, alphas, n_experts, safe, shifts, energies + 1, count - 1,
                         self.channels)

    cdef void relabel(
        self, const Cliques* cliques, Py_ssize_t y, Py_ssize_t x, int label, const float* shift
    ) noexcept nogil:
        """Change a label, update the responses, and wake every pixel that shares a patch."""
        cdef Box mates = clique_mates(y, x, self.size, self.height, self.width)
        cdef Py_ssize_t clique, channel, row, expert, n_experts = self.n_experts
        cdef Py_ssize_t channels = self.channels
        cdef const float* tap
        cdef float* responses
        cdef vfloat step
        self.labels[y, x] = label
        for channel in range(channels):
            self.image[y, x, channel] = self.colors[y, x, label, channel]
            step = splat(shift[channel])
            for expert in range(n_experts // LANES):
                for clique in range(cliques.count):
                    responses = cliques.responses[clique] + expert * LANES
                    tap = cliques.taps[clique] + channel * n_experts + expert * LANES
                    vstore(responses, vload(responses) + step * vload(tap))
        for row in range(mates.top, mates.bottom):
            memset(&self.active[row, mates.left], True, mates.right - mates.left)

    cdef void visit(
        self, ResponseCache* cache, Py_ssize_t y, Py_ssize_t x, float temperature, uint64_t key,
        Tally* tally,
    ) noexcept nogil:
        """Give a pixel its best label or, above zero temperature, a sampled one."""
        cdef int options[MOST_LABELS]
        cdef float shifts[MOST_LABELS * MOST_CHANNELS]
        cdef float energies[MOST_LABELS]
        cdef float changes[MOST_LABELS]
        cdef Cliques cliques
        cdef const float* costs = &self.costs[y, x, 0]
        cdef int label, i, channel, count = 1, choice = 0, current = self.labels[y, x]
        cdef float least
        options[0] = current
        for label in range(self.costs.shape[2]):
            if label != current and costs[label] < INFINITY:
                options[count] = label
                for channel in range(self.channels):
                    shifts[count * self.channels + channel] = (
                        self.colors[y, x, label, channel] - self.image[y, x, channel]
                    )
                count += 1
        if count == 1:
            return
        self.find_cliques(cache, y, x, &cliques)
        self.prior_energies(&cliques, shifts, energies, count)
        tally.evaluated += count
        for i in range(count):
            changes[i] = (
                costs[options[i]] - costs[current] + self.weight * (energies[i] - energies[0])
            )
        if temperature > 0:
            choice = draw_label(changes, count, temperature, keyed_uniform(key, y * self.width + x))
        else:
            least = -1e-6 * self.weight * (energies[0] + 10)  # smaller gains are rounding errors
            for i in range(1, count):
                if changes[i] < least:
                    least, choice = changes[i], i
        if choice:
            self.relabel(&cliques, y, x, options[choice], shifts + choice * self.channels)
            tally.changed += 1
            tally.energy_change += changes[choice]

    cdef void sweep(
        self, ResponseCache* cache, Box tile, uint8_t* pending, float temperature, uint64_t key,
        Tally* tally,
    ) noexcept nogil:
        """Visit the pending pixels in stipple order. Rows a patch apart are independent, so each
        goes through all its phases while its responses are in the nearest cache."""
        cdef Py_ssize_t row_phase, column_phase, y, x
        for row_phase in range(self.size):
            y = tile.top + row_phase
            while y < tile.bottom:
                for column_phase in range(self.size):
                    x = tile.left + column_phase
                    while x < tile.right:
                        if pending[y * self.width + x]:
                            self.visit(cache, y, x, temperature, key, tally)
                            pending[y * self.width + x] = False
                        x += self.size
                y += self.size

    def relax(
        self,
        uint8_t[:, ::1] pending,  # IN OUT (h, w), the pixels to visit; may be `active` itself
        float temperature, uint64_t key, int max_sweeps,
        Py_ssize_t top, Py_ssize_t left, Py_ssize_t bottom, Py_ssize_t right,
    ):
        """Sweep a tile until it is still. Returns labels changed, labels scored, energy change."""
        cdef Box tile = Box(top, left, bottom, right)
        cdef Tally tally = Tally(0, 0, 0)
        cdef ResponseCache cache
        cdef Py_ssize_t _, changed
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
                self.sweep(&cache, tile, &pending[0, 0], temperature, key, &tally)
                if tally.changed == changed:
                    break
            free(memory)
        return tally.changed, tally.evaluated, tally.energy_change

    def score_patches(
        self,
        const uint8_t[:, ::1] wanted,  # IN (h - size + 1, w - size + 1)
        float[:, ::1] energies,  # OUT, the same shape; written only where wanted
        Py_ssize_t start, Py_ssize_t stop,
    ):
        """The prior's energy of patches in rows start..stop (equation 3)."""
        cdef Py_ssize_t y, x, patch, expert, width = wanted.shape[1]
        cdef vfloat total, response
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
                    self.respond(y, x, responses)
                    for patch in range(min(<Py_ssize_t> PATCH_GROUP, width - x)):
                        if wanted[y, x + patch]:
                            total = splat(0)
                            for expert in range(self.n_experts // LANES):
                                response = vload(responses + patch * self.n_experts + expert * LANES)
                                total += vload(&self.alphas[expert * LANES]) * vlog(
                                    splat(1) + response * response
                                )
                            energies[y, x + patch] = vsum(total)
                    x += PATCH_GROUP
            free(responses)
