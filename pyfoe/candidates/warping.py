"""The photos chosen for one new view, placed so that kernels can read them along its rays."""

from typing import NamedTuple

import numpy as np

from pyfoe import kernels
from pyfoe.base.arrays import Floats, to_bytes
from pyfoe.base.threads import for_rows, thread_map
from pyfoe.candidates.geometry import focal_length, from_rays, pinhole_cover, scaled
from pyfoe.candidates.placement import Placed, kernel_arguments
from pyfoe.candidates.sources import Sources
from pyfoe.candidates.textures import words
from pyfoe.scene import Camera

MAX_TEXELS = 6_000_000  # larger photos are oversampled less than twice


class Warps(NamedTuple):
    """What `Witnesses.warp` gives; warp.pxi has the details."""

    photos: Floats  # (views, 4, h, w): colour, and share of the blend
    measures: Floats  # (views, n, h, w), of which the kernel fills N_PHOTO_MEASURES
    overview: Floats  # (N_OVERVIEW, h, w), of which the first three are the blend


class Witnesses:
    """The photos that a new view is made from."""

    def __init__(self, sources: Sources, camera: Camera, count: int) -> None:
        self.sources = sources
        self.pinhole = pinhole_cover(camera)
        self.depth_range = sources.scene.depth_range(camera)
        self.indices, self.weights = sources.choose(camera, count)
        self.maps = sources.depth_maps(self.indices)
        offsets = (sources.rig.centers[self.indices] - camera.center) @ camera.rotation.T
        distances = np.linalg.norm(offsets, axis=1)
        baseline = np.average(distances, weights=self.weights) + 1e-9 * self.depth_range[0]
        self.baseline, self.centers = baseline, offsets / baseline
        self.voices = self.weights / np.sqrt((distances / baseline) ** 2 + 0.05)
        self.steps = float(np.average([1 / m.step for m in self.maps], weights=self.voices))
        self._arguments = kernel_arguments(thread_map(self._place, range(len(self.indices))))

    def _place(self, rank: int) -> Placed:
        """A photo's texture, prefiltered if the view is much coarser, and its `Placement`."""
        index = self.indices[rank]
        photo = self.sources.cameras[index]
        distance = np.sqrt(self.depth_range[0] * self.depth_range[1])
        subject = self.pinhole.center + distance * self.pinhole.rotation[2]
        magnification = focal_length(self.pinhole) / focal_length(photo)
        zoom = magnification * np.linalg.norm(subject - photo.center) / distance
        half_octaves = max(0, int(-2 * np.log2(max(zoom, 1e-3)) + 0.1))
        largest = max(1, np.sqrt(MAX_TEXELS / (photo.width * photo.height)))
        detail = 2 ** (-half_octaves / 2)
        fine = scaled(photo, min(largest, 2 * detail))
        return Placed(
            self.sources.texture(index, fine, detail),
            self.maps[rank],
            from_rays(self.pinhole, fine),
            self.centers[rank],
            magnification / detail,
            self.weights[rank],
        )

    def measure(self, rays: Floats, layers: Floats) -> tuple[Floats, Floats]:
        """The colours (layers, 3, h, w) and the evidence (layers, n, h, w) of each layer."""
        count, height, width = layers.shape
        colors = np.empty((count, 3, height, width), np.float32)
        measures = np.empty((count, kernels.stereo.N_LAYER_MEASURES, height, width), np.float32)
        arguments = *self._arguments, rays, layers, self.steps, colors, measures
        for_rows(kernels.stereo.measure_layers, height, *arguments)
        return colors, measures

    def warp(self, rays: Floats, depths: Floats, backdrop: Floats, n_features: int) -> Warps:
        """Each photo as the new view would see it.

        `depths` are two inverse depths of the surface, and that of the (3, h, w) `backdrop`.
        """
        count, (height, width) = len(self.indices), rays.shape[1:]
        channels = np.zeros((max(height, 2), width, 4), np.uint8)
        for channel, plane in enumerate(backdrop):
            channels[..., channel] = to_bytes(plane)
        out = Warps(
            np.empty((count, 4, height, width), np.float32),
            np.empty((count, n_features, height, width), np.float32),
            np.empty((kernels.stereo.N_OVERVIEW, height, width), np.float32),
        )
        scenery = words(channels), self.baseline, focal_length(self.pinhole)
        for_rows(kernels.stereo.warp_photos, height, *self._arguments, rays, depths, *scenery, *out)
        return out
