# Optimal splicing of two labellings (section 3.3, and equation 8 with the lambda of equation 1).


cdef Py_ssize_t grow_fragment(
    uint8_t[:, ::1] differs, Py_ssize_t size, int32_t* members, Py_ssize_t seed
) noexcept nogil:
    """List, and clear, the differing pixels that a chain of shared patches links to the seed."""
    cdef Py_ssize_t height = differs.shape[0], width = differs.shape[1]
    cdef Py_ssize_t y, x, done = 0, count = 1
    cdef Box mates
    members[0] = seed
    differs[seed // width, seed % width] = False
    while done < count:
        mates = clique_mates(members[done] // width, members[done] % width, size, height, width)
        for y in range(mates.top, mates.bottom):
            for x in range(mates.left, mates.right):
                if differs[y, x]:
                    differs[y, x] = False
                    members[count] = y * width + x
                    count += 1
        done += 1
    return count


def splice(
    const float[:, :, :, ::1] colors,  # IN (h, w, n, channels)
    const float[:, :, ::1] costs,  # IN (h, w, n)
    const int32_t[:, ::1] old_labels,  # IN (h, w)
    float[:, ::1] old_energies,  # IN OUT, of each patch: under the old labels, then the result
    int32_t[:, ::1] labels,  # IN OUT (h, w): the new labels, then the result
    float[:, :, ::1] image,  # IN OUT (h, w, channels), the colours of `labels`
    const float[:, ::1] energies,  # IN, of each touched patch under the new labels
    uint8_t[:, ::1] differs,  # IN (h, w), where the labels differ; cleared
    uint8_t[:, ::1] touched,  # IN, the patches that hold such a pixel; cleared
    int32_t[::1] members,  # scratch, one for each differing pixel
    double weight,
):
    """Undo each fragment that does not lower the energy. Returns labels kept, energy change."""
    cdef Py_ssize_t height = labels.shape[0], width = labels.shape[1]
    cdef Py_ssize_t size = height - energies.shape[0] + 1
    cdef Py_ssize_t seed, count, i, y, x, row, column, channel, kept = 0
    cdef const uint8_t* unvisited = &differs[0, 0]
    cdef double change, total_change = 0
    cdef Box box
    with nogil:
        for seed in range(height * width):
            if not unvisited[seed]:
                continue
            count = grow_fragment(differs, size, &members[0], seed)
            change = 0
            for i in range(count):
                y, x = members[i] // width, members[i] % width
                change += <double> costs[y, x, labels[y, x]] - costs[y, x, old_labels[y, x]]
                box = patches_over(Box(y, x, y + 1, x + 1), size, height, width)
                for row in range(box.top, box.bottom):
                    for column in range(box.left, box.right):
                        if touched[row, column]:
                            touched[row, column] = False
                            change += weight * (energies[row, column] - old_energies[row, column])
            for i in range(count):
                y, x = members[i] // width, members[i] % width
                if change < 0:
                    box = patches_over(Box(y, x, y + 1, x + 1), size, height, width)
                    for row in range(box.top, box.bottom):
                        for column in range(box.left, box.right):
                            old_energies[row, column] = energies[row, column]
                else:
                    labels[y, x] = old_labels[y, x]
                    for channel in range(image.shape[2]):
                        image[y, x, channel] = colors[y, x, labels[y, x], channel]
            if change < 0:
                kept += count
                total_change += change
    return kept, total_change
