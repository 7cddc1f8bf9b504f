# Several photos with their depth maps, placed relative to one view.

cdef struct Placement:  # of a photo relative to the view that reads it; one row of `placements`
    float matrix[12]  # from (x, y, 1, inverse depth) of a ray to the texture
    float to_map[4]  # scale and offset in x, then in y, from the texture to the depth map
    float center[3]  # in the new camera's frame, in typical baselines
    float steps  # pixels of parallax in its depth map, per unit of inverse depth
    float magnification  # the new view's focal length over the photo's
    float weight


cdef struct Photos:
    Py_ssize_t count
    Texture colors[VIEWS]
    Texture depths[VIEWS]
    Placement placements[VIEWS]


cdef void gather_photos(
    Photos* photos, list textures, list depth_maps, const float[:, ::1] placements
):
    """At most MAX_VIEWS photos. `depth_maps` may be empty."""
    cdef Py_ssize_t view
    memset(photos, 0, sizeof(Photos))
    photos.count = len(textures)
    for view in range(photos.count):
        photos.colors[view] = as_texture(textures[view])
        if depth_maps:
            photos.depths[view] = as_texture(depth_maps[view].view(np.uint32))
        memcpy(&photos.placements[view], &placements[view, 0], sizeof(Placement))


cdef inline vint map_index(
    const Texture* depths, const Placement* placement, Point point
) noexcept nogil:
    return nearest_index(
        depths,
        point.x * splat(placement.to_map[0]) + splat(placement.to_map[1]),
        point.y * splat(placement.to_map[2]) + splat(placement.to_map[3]),
    )


cdef inline vfloat clearance(
    const Texture* depths, const Placement* placement, vint index, vfloat q_in_photo
) noexcept nogil:
    """How many steps a point lies in front of the photo's own surface."""
    cdef vfloat surface = vabs(vfrombits(vgather(depths.texels, index)))
    return (q_in_photo - surface) * splat(placement.steps)


cdef inline vfloat clearance_at(
    const Photos* photos, Py_ssize_t view, Point point, vfloat q
) noexcept nogil:
    cdef const Placement* placement = &photos.placements[view]
    cdef vint index = map_index(&photos.depths[view], placement, point)
    return clearance(&photos.depths[view], placement, index, q * point.depth_ratio)
