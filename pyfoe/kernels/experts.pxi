# A Field of Experts over a flat buffer of pixels.
#
# A site is a vector of LANES patches whose corners are neighbours in memory, and a tap is the
# distance from a patch's corner to one of its values. The tables of sites and taps decide whether
# lanes are neighbouring pixels of one image or the same pixel of several: see experts.py.
#
# An expert with response r has influence r u P(u), where u = 1 / (1 + r^2 / 2) and the polynomial
# P is its shape. The constant P = alpha is the Student-t expert, of energy -alpha log u.

cimport cython

cdef extern from *:
    enum: SITES "(LANES == 16 ? 4 : 2)"  # with BLOCK, as many sums as the registers hold

cdef enum:
    BLOCK = 5  # experts or taps computed together; both are padded to a multiple of it
    MOST_SITES = 4
    RUN = 32  # sites whose responses are kept at once

EXPERT_BLOCK = BLOCK
EXPERT_RUN = RUN


cdef struct SiteRun:
    Py_ssize_t count  # a multiple of SITES, reached with sites that have no live lane
    Py_ssize_t corners[RUN]
    vint live[RUN]


cdef inline void weigh_block(
    const float** sources, const Py_ssize_t* offsets, Py_ssize_t n_terms, const float* weights,
    vfloat* out,
) noexcept nogil:
    """out[b, s] = sum over t of weights[t, b] sources[s][offsets[t]]."""
    cdef vfloat sums[BLOCK * MOST_SITES]
    cdef vfloat values[MOST_SITES]
    cdef Py_ssize_t _term
    cdef int b, s
    for b in range(BLOCK):
        for s in range(SITES):
            sums[b * SITES + s] = splat(0)
    for _term in range(n_terms):
        for s in range(SITES):
            values[s] = vload(sources[s] + offsets[0])
        for b in range(BLOCK):
            for s in range(SITES):
                sums[b * SITES + s] += values[s] * splat(weights[b])
        weights += BLOCK
        offsets += 1
    for b in range(BLOCK):
        for s in range(SITES):
            out[b * SITES + s] = sums[b * SITES + s]


cdef inline void vincrease(float* address, vfloat amount) noexcept nogil:
    vstore(address, vload(address) + amount)


cdef inline vfloat closeness(vfloat response) noexcept nogil:
    """u, which falls from 1 to 0 as the response grows."""
    return splat(2) / (splat(2) + response * response)


cdef inline vfloat student_energy(vfloat response) noexcept nogil:
    return vlog(splat(1) + splat(0.5) * response * response)


@cython.final
cdef class Experts:
    """Experts bound to a layout. Scratch is (2, RUN, experts, LANES), one for each thread."""

    cdef const float[:, :, ::1] by_expert  # (experts / BLOCK, taps, BLOCK)
    cdef const float[:, :, ::1] by_tap  # (taps / BLOCK, experts, BLOCK)
    cdef const float[::1] biases
    cdef const float[:, ::1] shapes  # (experts, terms), the constant term first
    cdef const Py_ssize_t[::1] taps, slots, corners, live  # slots: of each expert in the scratch
    cdef Py_ssize_t n_experts, n_taps, n_terms  # with padding, which `slots` and `shapes` lack
    cdef Py_ssize_t used_experts, used_taps

    def __init__(self, by_expert, by_tap, biases, shapes, taps, used_taps, slots, corners, live):
        self.by_expert, self.by_tap, self.biases, self.shapes = by_expert, by_tap, biases, shapes
        self.taps, self.slots, self.corners, self.live = taps, slots, corners, live
        self.n_experts, self.n_taps, self.n_terms = len(biases), len(taps), shapes.shape[1]
        self.used_experts, self.used_taps = len(slots), used_taps

    cdef inline void begin(
        self, SiteRun* run, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t most
    ) noexcept nogil:
        cdef float lanes[LANES]
        cdef Py_ssize_t s, site
        for s in range(LANES):
            lanes[s] = s
        run.count = min(most, (stop - first + SITES - 1) // SITES * SITES)
        for s in range(run.count):
            site = min(first + s, stop - 1)
            run.corners[s] = self.corners[site]
            run.live[s] = vless(vload(lanes), splat(self.live[site] if first + s < stop else 0))

    cdef void respond(
        self, const SiteRun* run, const float* pixels, float bias_weight, float* out
    ) noexcept nogil:
        """out[site, expert] = J . patch + bias_weight b, or zero in lanes that are not live."""
        cdef vfloat sums[BLOCK * MOST_SITES]
        cdef const float* sources[MOST_SITES]
        cdef Py_ssize_t group, site, block, expert
        cdef int b, s
        for group in range(run.count // SITES):
            for s in range(SITES):
                sources[s] = pixels + run.corners[group * SITES + s]
            for block in range(self.n_experts // BLOCK):
                weigh_block(
                    sources, &self.taps[0], self.used_taps, &self.by_expert[block, 0, 0], sums
                )
                for s in range(SITES):
                    site = group * SITES + s
                    for b in range(BLOCK):
                        expert = block * BLOCK + b
                        vstore(out + (site * self.n_experts + expert) * LANES, vselect(
                            run.live[site],
                            sums[b * SITES + s] + splat(bias_weight * self.biases[expert]),
                            splat(0),
                        ))

    cdef void spread(self, const SiteRun* run, const float* amounts, float* pixels) noexcept nogil:
        """The transpose of `respond`: patch += sum over experts of amounts[site, expert] J."""
        cdef vfloat sums[BLOCK * MOST_SITES]
        cdef const float* sources[MOST_SITES]
        cdef float* targets[MOST_SITES]
        cdef Py_ssize_t group, block, tap
        cdef int b, s
        for group in range(run.count // SITES):
            for s in range(SITES):
                sources[s] = amounts + (group * SITES + s) * self.n_experts * LANES
                targets[s] = pixels + run.corners[group * SITES + s]
            for block in range(self.n_taps // BLOCK):
                weigh_block(
                    sources, &self.slots[0], self.used_experts, &self.by_tap[block, 0, 0], sums
                )
                for b in range(BLOCK):
                    if block * BLOCK + b == self.used_taps:
                        break
                    tap = self.taps[block * BLOCK + b]
                    for s in range(SITES):
                        vincrease(targets[s] + tap, sums[b * SITES + s])

    cdef void collect(
        self, const SiteRun* run, const float* amounts, const float* pixels, float* totals
    ) noexcept nogil:
        """totals[expert, tap] += sum over sites of amounts[site, expert] patch[tap]."""
        cdef vfloat sums[BLOCK * MOST_SITES]
        cdef vfloat values[MOST_SITES]
        cdef Py_ssize_t taps[MOST_SITES]
        cdef Py_ssize_t block, group, site, n_taps = self.n_taps
        cdef const float* amount
        cdef int b, s
        for block in range(self.n_experts // BLOCK):
            for group in range((n_taps + SITES - 1) // SITES):
                for s in range(SITES):
                    taps[s] = self.taps[min(group * SITES + s, n_taps - 1)]
                    for b in range(BLOCK):
                        sums[b * SITES + s] = splat(0)
                for site in range(run.count):
                    amount = amounts + (site * self.n_experts + block * BLOCK) * LANES
                    for s in range(SITES):
                        values[s] = vload(pixels + run.corners[site] + taps[s])
                    for b in range(BLOCK):
                        for s in range(SITES):
                            sums[b * SITES + s] += values[s] * vload(amount + b * LANES)
                for s in range(SITES):
                    if group * SITES + s < n_taps:
                        for b in range(BLOCK):
                            vincrease(
                                totals + ((block * BLOCK + b) * n_taps + group * SITES + s) * LANES,
                                sums[b * SITES + s],
                            )

    cdef void influence(self, const SiteRun* run, float* responses) noexcept nogil:
        """Replace each response by its expert's influence."""
        cdef vfloat u[MOST_SITES]
        cdef vfloat value[MOST_SITES]
        cdef Py_ssize_t group, expert, term, step = self.n_experts * LANES
        cdef float* slot
        cdef int s
        for group in range(run.count // SITES):
            for expert in range(self.used_experts):
                slot = responses + group * SITES * step + expert * LANES
                for s in range(SITES):
                    u[s] = closeness(vload(slot + s * step))
                    value[s] = splat(self.shapes[expert, self.n_terms - 1])
                for term in range(self.n_terms - 2, -1, -1):
                    for s in range(SITES):
                        value[s] = value[s] * u[s] + splat(self.shapes[expert, term])
                for s in range(SITES):
                    vstore(slot + s * step, vload(slot + s * step) * u[s] * value[s])

    cdef void sweep(
        self, const float* pixels, float* gradient, float* energies, float* scratch,
        Py_ssize_t start, Py_ssize_t stop,
    ) noexcept nogil:
        cdef SiteRun run
        cdef Py_ssize_t s, expert
        cdef vfloat total
        while start < stop:
            self.begin(&run, start, stop, SITES)
            self.respond(&run, pixels, 1, scratch)
            if energies != NULL:
                for s in range(min(run.count, stop - start)):
                    total = splat(0)
                    for expert in range(self.used_experts):
                        total += splat(self.shapes[expert, 0]) * student_energy(
                            vload(scratch + (s * self.n_experts + expert) * LANES)
                        )
                    vstore(energies + (start + s) * LANES, total)
            if gradient != NULL:
                self.influence(&run, scratch)
                self.spread(&run, scratch, gradient)
            start += run.count

    def evaluate(
        self,
        const float[::1] pixels,  # IN
        float[::1] gradient,  # IN OUT, added to; or None
        float[::1] energies,  # OUT (sites * LANES), of Student-t experts; or None
        float[::1] scratch, Py_ssize_t start, Py_ssize_t stop,
    ):
        """The energies of the patches at sites start..stop, and the gradient of their sum."""
        cdef float* gradient_out = NULL if gradient is None else &gradient[0]
        cdef float* energies_out = NULL if energies is None else &energies[0]
        with nogil:
            self.sweep(&pixels[0], gradient_out, energies_out, &scratch[0], start, stop)

    def leapfrog(
        self,
        float[::1] pixels, float[::1] momenta,  # IN OUT
        float[::1] gradient,  # IN at the start, OUT at the end
        float[::1] energies,  # OUT at the end
        float[::1] scratch, float leap_size, Py_ssize_t n_leaps,
    ):
        """Follow Hamilton's equations. The half kicks of consecutive leaps are merged."""
        cdef Py_ssize_t leap, i, size = pixels.shape[0]
        cdef float* x = &pixels[0]
        cdef float* v = &momenta[0]
        cdef float* g = &gradient[0]
        cdef float kick = leap_size / 2
        with nogil:
            for leap in range(n_leaps):
                for i in range(size):
                    v[i] -= kick * g[i]
                    x[i] += leap_size * v[i]
                    g[i] = 0
                kick = leap_size
                self.sweep(x, g, &energies[0] if leap == n_leaps - 1 else NULL, &scratch[0],
                           0, self.corners.shape[0])
            kick = leap_size / 2
            for i in range(size):
                v[i] -= kick * g[i]

    def differentiate_energy(
        self,
        const float[::1] pixels,  # IN
        float[::1] d_filters, float[::1] d_biases, float[::1] d_alphas,  # IN OUT, lanes last
        float[::1] scratch,
    ):
        """Add the derivatives of the total Student-t energy by the parameters."""
        cdef SiteRun run
        cdef Py_ssize_t s, expert, start = 0, stop = self.corners.shape[0]
        cdef const float* slot
        cdef float* responses = &scratch[0]
        with nogil:
            while start < stop:
                self.begin(&run, start, stop, RUN)
                self.respond(&run, &pixels[0], 1, responses)
                for s in range(run.count):
                    for expert in range(self.used_experts):
                        slot = responses + (s * self.n_experts + expert) * LANES
                        vincrease(&d_alphas[expert * LANES], student_energy(vload(slot)))
                self.influence(&run, responses)
                for s in range(run.count):
                    for expert in range(self.used_experts):
                        slot = responses + (s * self.n_experts + expert) * LANES
                        vincrease(&d_biases[expert * LANES], vload(slot))
                self.collect(&run, responses, &pixels[0], &d_filters[0])
                start += run.count

    cdef void bend(
        self, const SiteRun* run, float* responses, float* probes, float* d_biases, float* d_shapes
    ) noexcept nogil:
        """Replace responses r by the influence f(r), and probes q by q f'(r).

        With r^2 u = 2 (1 - u):  f'(r) = u (P - 2 (1 - u) (P + u P')).
        """
        cdef vfloat u[MOST_SITES]
        cdef vfloat value[MOST_SITES]
        cdef vfloat slope[MOST_SITES]
        cdef vfloat moment[MOST_SITES]
        cdef vfloat total, bent
        cdef Py_ssize_t group, expert, term, at, step = self.n_experts * LANES
        cdef int s
        for group in range(run.count // SITES):
            for expert in range(self.used_experts):
                at = group * SITES * step + expert * LANES
                for s in range(SITES):
                    u[s] = closeness(vload(responses + at + s * step))
                    moment[s] = vload(responses + at + s * step) * vload(probes + at + s * step)
                    value[s] = slope[s] = splat(0)
                for term in range(self.n_terms):
                    total = splat(0)
                    for s in range(SITES):
                        slope[s] = slope[s] * u[s] + value[s]
                        value[s] = value[s] * u[s] + splat(
                            self.shapes[expert, self.n_terms - 1 - term]
                        )
                        moment[s] *= u[s]
                        total += moment[s]
                    vincrease(d_shapes + (expert * self.n_terms + term) * LANES, total)
                total = splat(0)
                for s in range(SITES):
                    bent = vload(probes + at) * u[s] * (
                        value[s] - splat(2) * (splat(1) - u[s]) * (value[s] + u[s] * slope[s])
                    )
                    total += bent
                    vstore(probes + at, bent)
                    vstore(responses + at, vload(responses + at) * u[s] * value[s])
                    at += step
                vincrease(d_biases + expert * LANES, total)

    def differentiate_gradient(
        self,
        const float[::1] pixels, const float[::1] direction,  # IN
        float[::1] d_pixels,  # IN OUT, or None
        float[::1] d_filters, float[::1] d_biases, float[::1] d_shapes,  # IN OUT, lanes last
        float[::1] scratch,
    ):
        """Add the derivatives of direction . gradient = sum of (J . direction) f(r)."""
        cdef SiteRun run
        cdef Py_ssize_t start = 0, stop = self.corners.shape[0]
        cdef float* responses = &scratch[0]
        cdef float* probes = responses + RUN * self.n_experts * LANES
        cdef float* pixels_out = NULL if d_pixels is None else &d_pixels[0]
        with nogil:
            while start < stop:
                self.begin(&run, start, stop, RUN)
                self.respond(&run, &pixels[0], 1, responses)
                self.respond(&run, &direction[0], 0, probes)
                self.bend(&run, responses, probes, &d_biases[0], &d_shapes[0])
                self.collect(&run, responses, &direction[0], &d_filters[0])
                self.collect(&run, probes, &pixels[0], &d_filters[0])
                if pixels_out != NULL:
                    self.spread(&run, probes, pixels_out)
                start += run.count
