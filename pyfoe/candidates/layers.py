"""A few depths for each pixel of a new view, from the depth maps of its photos."""

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Floats
from pyfoe.base.threads import for_rows, thread_map
from pyfoe.candidates.geometry import cropped, focal_length, from_indices, scaled
from pyfoe.candidates.planes import fill, smooth
from pyfoe.candidates.warping import Witnesses

REACH = 2  # pixels by which a depth edge may be misplaced


class Layers:
    """Quantiles of the depths that the photos propose, nearest first.

    They are found in a pinhole view that is no finer than the depth maps.
    """

    def __init__(self, witnesses: Witnesses, levels: tuple[float, ...]) -> None:
        photos = [witnesses.sources.depth_cameras[index] for index in witnesses.indices]
        finest = max(map(focal_length, witnesses.sources.depth_cameras))
        scale = finest / focal_length(witnesses.pinhole)
        self.camera = camera = scaled(witnesses.pinhole, scale if scale < 0.75 else 1)
        wide = cropped(camera, -REACH, -REACH, camera.width + 2 * REACH, camera.height + 2 * REACH)
        surfaces = np.zeros((len(photos), wide.height, wide.width), np.float32)

        def scatter(rank: int) -> None:
            matrix = from_indices(photos[rank], wide).astype(np.float32)
            zoom = focal_length(camera) / focal_length(photos[rank])
            kernels.stereo.scatter(witnesses.maps[rank].inverse_depth, matrix, zoom, surfaces[rank])

        thread_map(scatter, range(len(photos)))
        self.planes = np.empty((len(levels) + 1, camera.height, camera.width), np.float32)
        layers = self.planes[:-1]
        weights, shares = witnesses.voices.astype(np.float32), np.array(levels, np.float32)
        for_rows(kernels.stereo.quantiles, camera.height, surfaces, weights, shares, layers)
        known = (layers[-1] > 0).astype(np.float32)
        self.planes[-1] = np.minimum(4 * smooth(known, 3), 1)
        if not known.all():  # a hole is more likely to show what is behind than what is in front
            behind = fill(layers[-1], known, 1 / witnesses.depth_range[1])
            np.copyto(layers, behind, where=known == 0)

    def along(self, rays: Floats) -> tuple[Floats, Floats]:
        """For (2, h, w) rays: inverse depths (layers, h, w), and whether a surface is near."""
        (fx, skew, cx), (_, fy, cy) = self.camera.K[:2].astype(np.float32)
        columns = (fx * rays[0] + skew * rays[1] + cx).clip(0, self.camera.width - 1)
        rows = (fy * rays[1] + cy).clip(0, self.camera.height - 1)
        index = rows.astype(np.intp) * self.camera.width + columns.astype(np.intp)
        planes = self.planes.reshape(len(self.planes), -1).take(index, axis=1)
        return planes[:-1], planes[-1]
