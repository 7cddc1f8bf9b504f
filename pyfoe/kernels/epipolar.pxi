# Comparing patches of one photograph with every position along their epipolar lines in another.

cdef inline vfloat sample_quads(
    const uint32_t* quads, int width, int height, vfloat x, vfloat y
) noexcept nogil:
    """Bilinear interpolation, clamped. Each word packs the four bytes around one position."""
    x = vclip(x, 0, width - 1)
    y = vclip(y, 0, height - 1)
    cdef vint column = vtruncate(x), row = vtruncate(y), byte = isplat(255)
    cdef vint quad = vgather(quads, row * isplat(width) + column)
    cdef vfloat across = x - vconvert(column)
    cdef vfloat upper = vconvert(quad & byte), lower = vconvert((quad >> 16) & byte)
    upper = upper + (vconvert((quad >> 8) & byte) - upper) * across
    lower = lower + (vconvert((quad >> 24) & byte) - lower) * across
    return upper + (lower - upper) * (y - vconvert(row))


def correlate_along_lines(
    const uint32_t[:, ::1] quads,  # IN (height, width): the photograph that is searched
    const float[:, ::1] patches,  # IN (points, samples), of zero mean and unit length
    const float[:, ::1] offsets,  # IN (samples, 3): H (dx, dy, 0), H the homography at infinity
    const float[:, ::1] starts,  # IN (points, 3): x, y and 1 / w of each line's first position
    const float[:, ::1] steps,  # IN (points, 3): their change from one position to the next
    const int32_t[::1] counts,  # IN (points,): the positions on each line
    float[:, ::1] scores,  # OUT (points, a multiple of LANES that no count exceeds)
):
    """Normalised cross-correlation with each patch as it would look if it faced its own camera.

    To first order, a sample with homogeneous offset o lands at (x, y) + (o.xy - (x, y) o.z) / w.
    """
    cdef int height = quads.shape[0], width = quads.shape[1], samples = patches.shape[1]
    cdef int point, block, sample, lane
    cdef float lanes[LANES]
    cdef vfloat position, x, y, scale, shrink, value, total, squares, product
    for lane in range(LANES):
        lanes[lane] = lane
    with nogil:
        for point in range(patches.shape[0]):
            for block in range((counts[point] + LANES - 1) // LANES):
                position = vload(lanes) + splat(block * LANES)
                x = splat(starts[point, 0]) + position * splat(steps[point, 0])
                y = splat(starts[point, 1]) + position * splat(steps[point, 1])
                scale = splat(starts[point, 2]) + position * splat(steps[point, 2])
                total = squares = product = splat(0)
                for sample in range(samples):
                    shrink = splat(1) - scale * splat(offsets[sample, 2])
                    value = sample_quads(
                        &quads[0, 0], width, height,
                        x * shrink + scale * splat(offsets[sample, 0]),
                        y * shrink + scale * splat(offsets[sample, 1]),
                    ) - splat(128)
                    total = total + value
                    squares = squares + value * value
                    product = product + value * splat(patches[point, sample])
                # One grey level of noise keeps flat patches from matching anything.
                squares = squares - total * total / splat(samples) + splat(samples)
                vstore(&scores[point, block * LANES], product / vsqrt(squares))
