"""Which photos to match a photo against, and which to make a new view from."""

from collections.abc import Sequence

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.candidates.geometry import focal_length
from pyfoe.scene import Camera

MIN_ANGLE = np.radians(1.0)  # photos closer than this say little about depth


class Rig:
    """A scene's pinhole cameras as arrays, to compare all of them with a view at once."""

    def __init__(self, cameras: Sequence[Camera]) -> None:
        self.centers = np.array([camera.center for camera in cameras])
        self.focals = np.array([focal_length(camera) for camera in cameras])
        # From the world, relative to the centre, to a frame that runs from 0 to 1.
        self.to_frame = np.array([c.K @ c.rotation / [[c.width], [c.height], [1]] for c in cameras])

    def sources(
        self, camera: Camera, depth_range: tuple[float, float], count: int
    ) -> tuple[list[int], Doubles]:
        """The photos that best cover a pinhole view, and a weight for each, at most 1.

        A photo's weight reaches 0 as it leaves the list, so a moving camera sees no jump.
        """
        importance = self._importance(camera, depth_range)
        order = np.argsort(-importance, kind="stable")
        chosen = order[:count]
        runner_up = importance[order[count]] if len(order) > count else 0
        weights = 1 - runner_up / importance[chosen] + 1e-6
        return chosen.tolist(), np.minimum(1.5 * weights / weights.max(), 1)

    def neighbors(
        self, index: int, camera: Camera, depth_range: tuple[float, float], count: int
    ) -> list[int]:
        """The photos to match one against: those that cover it best and stand apart."""
        spacing = MIN_ANGLE * np.sqrt(depth_range[0] * depth_range[1])
        distances = np.linalg.norm(self.centers - self.centers[index], axis=1)
        for least in (spacing, spacing / 4, spacing / 1000):  # closer only if there are too few
            usable = distances > least
            importance = self._importance(camera, depth_range, usable)
            chosen: list[int] = []
            while usable.any() and len(chosen) < count:
                chosen.append(int(np.argmax(np.where(usable, importance, -1))))
                usable &= np.linalg.norm(self.centers - self.centers[chosen[-1]], axis=1) > least
            if len(chosen) == min(count, len(usable) - 1):
                break
        return chosen

    def _importance(
        self, camera: Camera, depth_range: tuple[float, float], usable: np.ndarray | bool = True
    ) -> Doubles:
        """Photos share out each of a grid of points by how like the view they see it. A photo's
        importance is the root mean square of its shares, so being the only one at the rim counts.
        """
        near, far = depth_range
        grid = np.meshgrid(
            np.linspace(0.02, 0.98, 9) * camera.width, np.linspace(0.02, 0.98, 9) * camera.height
        )
        pixels = np.stack(grid, axis=-1).reshape(-1, 2)
        depths = 1 / np.array([[0.7, 0.3], [0.2, 0.8]]).dot([1 / near, 1 / far])
        points = np.concatenate([camera.unproject(pixels, np.full(len(pixels), z)) for z in depths])
        from_view, from_photos = points - camera.center, points - self.centers[:, None]
        view_range = np.linalg.norm(from_view, axis=-1)
        photo_range = np.linalg.norm(from_photos, axis=-1) + 1e-12 * near
        cosine = (from_photos * from_view).sum(axis=-1) / (view_range * photo_range)
        blur = np.log(photo_range / view_range * (self.focals.max() / self.focals)[:, None])
        unlikeness = 2 * (1 - cosine).clip(0) + 0.1 * np.log(photo_range / view_range) ** 2
        unlikeness = (unlikeness + (MIN_ANGLE / 2) ** 2) * np.exp(0.5 * blur.clip(0))
        in_frame = from_photos @ self.to_frame.transpose(0, 2, 1)
        position = in_frame[..., :2] / np.maximum(in_frame[..., 2:], 1e-9 * near)
        inside = (np.minimum(position, 1 - position).min(axis=-1) * 10 + 0.8).clip(0, 1)
        inside *= in_frame[..., 2] > 0
        merit = (inside + 1e-3) * np.reshape(usable, (-1, 1)) / unlikeness**2
        shares = merit / (merit.sum(axis=0) + 1)  # 1 is the merit of a photo at 60 degrees
        return np.sqrt(((shares * (inside + 1e-3)) ** 2).mean(axis=1))
