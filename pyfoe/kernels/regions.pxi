# Proposals for cluster moves: regions that grow from seeds, each toward one value of a feature.

from libc.math cimport INFINITY

cdef enum:
    FREE = 0
    QUEUED = 1
    TAKEN = 2  # in a region, or in a patch with a pixel that may move with one


cdef struct Bond:
    int32_t y, x
    const float* target  # the feature that this pixel should move toward


@cython.final
cdef class RegionGrower:
    """Relabels regions so far apart that each is a fragment of its own."""

    cdef const float[:, :, :, ::1] colors
    cdef const float[:, :, :, :] features
    cdef const float[:, :, ::1] costs
    cdef int32_t[:, ::1] labels
    cdef float[:, :, ::1] image
    cdef uint8_t[:, ::1] states, movable
    cdef Py_ssize_t size
    cdef float stiffness
    cdef bint drift

    def __init__(
        self,
        colors, costs,  # IN (h, w, n, channels), (h, w, n)
        features,  # IN (h, w, n, any): what the candidates of a region have in common
        labels, image,  # IN OUT (h, w), (h, w, channels)
        states,  # scratch (h, w), zeros
        movable,  # OUT (h, w), set at the regions and their four neighbours
        size,  # of a patch
        stiffness,  # the cost worth paying to come a unit of squared distance nearer the target
        drift,  # whether the target is the feature of the adjacent member, or always the seed's
    ):
        self.colors, self.costs, self.features = colors, costs, features
        self.labels, self.image, self.states, self.movable = labels, image, states, movable
        self.size, self.stiffness, self.drift = size, stiffness, drift

    cdef inline int nearest_label(self, Bond bond) noexcept nogil:
        cdef int label, best = self.labels[bond.y, bond.x]
        cdef Py_ssize_t axis
        cdef float score, gap, least = INFINITY
        for label in range(self.costs.shape[2]):
            score = self.costs[bond.y, bond.x, label]
            for axis in range(self.features.shape[3]):
                gap = self.features[bond.y, bond.x, label, axis] - bond.target[axis]
                score += self.stiffness * gap * gap
            if score < least:
                least, best = score, label
        return best

    cdef inline void reserve(self, Py_ssize_t y, Py_ssize_t x) noexcept nogil:
        """Let a member and its neighbours move, and keep other regions out of their patches."""
        cdef Py_ssize_t row, height = self.labels.shape[0], width = self.labels.shape[1]
        cdef Box mates = clique_mates(y, x, self.size + 1, height, width)
        for row in range(mates.top, mates.bottom):
            memset(&self.states[row, mates.left], TAKEN, mates.right - mates.left)
        self.movable[y, x] = True
        self.movable[max(y - 1, 0), x] = self.movable[min(y + 1, height - 1), x] = True
        self.movable[y, max(x - 1, 0)] = self.movable[y, min(x + 1, width - 1)] = True

    cdef void grow_region(
        self, Bond* queue, int label, Py_ssize_t max_size, uint64_t key
    ) noexcept nogil:
        """Give the first pixel in the queue this label, and spread through the neighbours that
        change theirs to follow it. Members gather at the front of the queue."""
        cdef Py_ssize_t i, y, x, channel, side, count = 0, head = 0, tail = 1
        cdef Bond bond
        self.states[queue[0].y, queue[0].x] = QUEUED
        while head < tail and count < max_size:
            i = head + <Py_ssize_t> (keyed_uniform(key, head) * ((tail - head) // 2))  # ragged rims
            bond, queue[i] = queue[i], queue[head]
            head += 1
            if count:
                label = self.nearest_label(bond)
            if label == self.labels[bond.y, bond.x]:
                self.states[bond.y, bond.x] = FREE
                continue
            queue[count] = bond
            count += 1
            self.labels[bond.y, bond.x] = label
            for channel in range(self.image.shape[2]):
                self.image[bond.y, bond.x, channel] = self.colors[bond.y, bond.x, label, channel]
            if self.drift or count == 1:
                bond.target = &self.features[bond.y, bond.x, label, 0]
            for side in range(4):
                y, x = bond.y + (side == 0) - (side == 1), bond.x + (side == 2) - (side == 3)
                if 0 <= y < self.labels.shape[0] and 0 <= x < self.labels.shape[1]:
                    if self.states[y, x] == FREE:
                        self.states[y, x] = QUEUED
                        queue[tail].y, queue[tail].x, queue[tail].target = y, x, bond.target
                        tail += 1
        for i in range(head, tail):
            self.states[queue[i].y, queue[i].x] = FREE
        for i in range(count):
            self.reserve(queue[i].y, queue[i].x)

    def grow(
        self,
        const int32_t[:, ::1] seeds,  # IN (count, 3): row, column and new label
        Py_ssize_t max_size,  # of a region, in pixels
        uint64_t key,
    ):
        """Grow a region from each seed in turn, unless an earlier one is too near."""
        cdef Bond* queue = <Bond*> malloc((4 * max_size + 1) * sizeof(Bond))
        cdef Py_ssize_t i
        if not queue:
            raise MemoryError
        with nogil:
            for i in range(seeds.shape[0]):
                if self.states[seeds[i, 0], seeds[i, 1]] == FREE:
                    queue[0].y, queue[0].x = seeds[i, 0], seeds[i, 1]
                    self.grow_region(queue, seeds[i, 2], max_size, key + (<uint64_t> i << 32))
            free(queue)
