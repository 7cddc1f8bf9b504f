# Photos packed as one word a texel (red, green, blue and a fourth byte), and their cameras.

cdef enum:
    VIEWS = 16

MAX_VIEWS = VIEWS


cdef struct Texture:
    const uint32_t* texels
    int width, height


cdef struct Point:  # in a photo; texel centres lie at whole numbers
    vfloat x, y
    vfloat depth_ratio  # depth in the new view over depth in the photo; not positive behind it


cdef struct Sample:
    vfloat channel[4]  # each from 0 to 1


cdef inline Texture as_texture(const uint32_t[:, ::1] texels) noexcept:
    return Texture(&texels[0, 0], texels.shape[1], texels.shape[0])


cdef inline Point project(const float* m, vfloat x, vfloat y, vfloat q) noexcept nogil:
    """Where the 3x4 matrix `m` takes the point at inverse depth `q` on the ray (x, y, 1)."""
    cdef vfloat ratio = splat(1) / (
        splat(m[8]) * x + splat(m[9]) * y + splat(m[10]) + splat(m[11]) * q
    )
    return Point(
        (splat(m[0]) * x + splat(m[1]) * y + splat(m[2]) + splat(m[3]) * q) * ratio,
        (splat(m[4]) * x + splat(m[5]) * y + splat(m[6]) + splat(m[7]) * q) * ratio,
        ratio,
    )


cdef inline vint nearest_index(const Texture* texture, vfloat x, vfloat y) noexcept nogil:
    """Of the nearest texel; outside the texture, of one on its rim."""
    cdef vint column = vtruncate(vclip(x + splat(0.5), 0, texture.width - 1))
    cdef vint row = vtruncate(vclip(y + splat(0.5), 0, texture.height - 1))
    return row * isplat(texture.width) + column


cdef inline vint nearest(const Texture* texture, vfloat x, vfloat y) noexcept nogil:
    return vgather(texture.texels, nearest_index(texture, x, y))


cdef inline vfloat byte(vint words, int index) noexcept nogil:
    return vconvert((words >> (8 * index)) & isplat(255))


cdef inline Sample bilinear(const Texture* texture, vfloat x, vfloat y) noexcept nogil:
    """Interpolate a texture of at least 2x2 texels; its rim extends outward."""
    cdef vint column = vtruncate(vclip(x, 0, texture.width - 2))
    cdef vint row = vtruncate(vclip(y, 0, texture.height - 2))
    cdef vfloat across = vclip(x - vconvert(column), 0, 1), down = vclip(y - vconvert(row), 0, 1)
    cdef vint index = row * isplat(texture.width) + column
    cdef const uint32_t* below = texture.texels + texture.width
    cdef vint a = vgather(texture.texels, index), b = vgather(texture.texels + 1, index)
    cdef vint c = vgather(below, index), d = vgather(below + 1, index)
    cdef vfloat lower = down * splat(1.0 / 255), upper = splat(1.0 / 255) - lower
    cdef vfloat weight_b = upper * across, weight_d = lower * across
    cdef Sample sample
    cdef int i
    for i in range(4):
        sample.channel[i] = (
            byte(a, i) * (upper - weight_b) + byte(b, i) * weight_b
            + byte(c, i) * (lower - weight_d) + byte(d, i) * weight_d
        )
    return sample


def resample(
    const uint32_t[:, ::1] texels,  # IN
    const float[:, :, ::1] positions,  # IN (2, h, w), w >= VECTOR_WIDTH: x and y in the texture
    uint32_t[:, ::1] out,  # OUT (h, w)
    Py_ssize_t start, Py_ssize_t stop,
):
    """Rows start..stop of a texture read at other positions."""
    cdef Texture texture = as_texture(texels)
    cdef Py_ssize_t y, x, block, width = out.shape[1]
    cdef Sample sample
    cdef vint word
    cdef int i
    with nogil:
        for y in range(start, stop):
            for block in range(blocks(width)):
                x = block_start(block, width)
                sample = bilinear(&texture, vload(&positions[0, y, x]), vload(&positions[1, y, x]))
                word = isplat(0)
                for i in range(4):
                    word |= vtruncate(sample.channel[i] * splat(255) + splat(0.5)) << (8 * i)
                vstore(<float*> &out[y, x], vfrombits(word))
