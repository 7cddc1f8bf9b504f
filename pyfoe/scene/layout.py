"""Which of a scene's views are near one another."""

from collections.abc import Sequence

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.scene.camera import Camera

N_PARTNERS = 3


class Layout:
    """Where a scene's cameras stand and face."""

    def __init__(self, cameras: Sequence[Camera]) -> None:
        self.centers = np.array([camera.center for camera in cameras])
        self.axes = np.array([camera.rotation[2] for camera in cameras])
        self.extent = float(np.linalg.norm(np.ptp(self.centers, axis=0)))
        # Centres that are closer than this differ by rounding alone.
        self.resolution = 1e-6 * self.extent + 1e-12 * float(np.abs(self.centers).max()) + 1e-30

    def distances(self, center: Doubles) -> Doubles:
        return np.linalg.norm(self.centers - center, axis=1)

    def unlikeness(self, center: Doubles, axis: Doubles) -> Doubles:
        """How far each view is from a camera in this pose, counting the angle between them."""
        angle = np.degrees(np.arccos(np.clip(self.axes @ axis, -1, 1)))
        distance = (self.distances(center) + self.resolution) * (1 + (angle / 30) ** 2)
        return distance + (self.extent + self.resolution) * (angle / 75) ** 6

    def partners(self, index: int, beyond: float = 0) -> list[int]:
        """Views farther than `beyond` to match this one with.

        A view that nearly repeats this one shows no parallax, and one that nearly repeats another
        partner would repeat its mistakes too. Both come last.
        """
        center, axis = self.centers[index], self.axes[index]
        order, distance = np.argsort(self.unlikeness(center, axis)), self.distances(center)
        order = order[distance[order] > max(beyond, self.resolution)][: 3 * N_PARTNERS]
        usual = distance[order[: N_PARTNERS + 1]].max(initial=0)
        distinct: list[int] = []
        repeats: list[int] = []
        for view in order.tolist():
            gaps = np.linalg.norm(self.centers[[index, *distinct]] - self.centers[view], axis=1)
            (distinct if gaps.min() > 0.15 * usual else repeats).append(view)
            if len(distinct) == N_PARTNERS:
                break
        return (distinct + repeats)[:N_PARTNERS]
