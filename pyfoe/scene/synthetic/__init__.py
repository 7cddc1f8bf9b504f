"""A seeded still life in a room, whose true picture and depth are known for any camera."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfoe.base.arrays import Doubles, Floats, to_bytes
from pyfoe.base.errors import InputError
from pyfoe.base.threads import thread_map
from pyfoe.scene.camera import Camera, checked_size, intrinsic_matrix, look_at
from pyfoe.scene.lens import Lens
from pyfoe.scene.scene import Scene
from pyfoe.scene.synthetic.world import World, still_life

__all__ = ["LAYOUTS", "SyntheticScene", "make_scene"]

LAYOUTS = ("forward", "around", "room", "walk")
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


class SyntheticScene(Scene):
    """A `Scene` that also knows the right answer. Its subsets are plain scenes."""

    def __init__(
        self, world: World, images: Sequence[Any], cameras: Sequence[Camera], **options: Any
    ) -> None:
        super().__init__(images, cameras, **options)
        self._world = world

    def true_image(self, camera: Camera) -> Floats:
        """What this camera sees: (h, w, 3) intensities, without noise."""
        return self._world.picture(camera)

    def true_depth(self, camera: Camera) -> Floats:
        """The depth along z at each pixel's centre, (h, w); infinite where there is nothing."""
        return self._world.depth(camera)


def make_scene(
    n_views: int = 12,
    width: int = 96,
    height: int = 72,
    *,
    layout: str = "forward",
    lens: Lens | None = None,
    backdrop: bool = True,
    points: bool = True,
    noise: float = 0.0,
    random_state: int = 0,
) -> SyntheticScene:
    """Photograph balls, boxes and poles on a wooden floor. The world's y axis points down.

    Parameters
    ----------
    n_views, width, height : the number and size of the 8-bit photographs.
    layout : "forward" spreads the cameras over a disc that faces the objects, with view 0 in the
        middle. "around" circles them, and needs 24 views or more to render well. "room" circles
        them looking outwards. "walk" moves towards them.
    lens : the cameras' distortion.
    backdrop : whether there is a room. Without it the objects float on black.
    points : whether the scene has sparse points, as a COLMAP model does.
    noise : the standard deviation of the photographs' noise, for intensities from 0 to 1.
    random_state : the seed of the textures and the noise.
    """
    if layout not in LAYOUTS:
        raise InputError(f"layout must be one of {', '.join(LAYOUTS)}, not {layout!r}")
    width, height = checked_size(width, height)
    focal = 0.95 * max(width, height)
    K = intrinsic_matrix(focal, focal, width / 2, height / 2)
    cameras = [
        Camera(width, height, K, _pose(layout, index, n_views), lens or Lens())
        for index in range(n_views)
    ]
    world = still_life(random_state, focal, backdrop)

    def photograph(index: int) -> Any:
        image = world.picture(cameras[index])
        if noise:
            image += np.random.default_rng([random_state, index]).normal(0, noise, image.shape)
        return to_bytes(image)

    images = thread_map(photograph, range(n_views))
    names = [f"view_{index:03d}.png" for index in range(n_views)]
    sparse = _sparse_points(world, cameras, random_state) if points and cameras else {}
    return SyntheticScene(world, images, cameras, names=names, **sparse)


def _pose(layout: str, index: int, count: int) -> Doubles:
    share = index / count
    if layout == "forward":
        radius, angle = np.sqrt(share), index * _GOLDEN_ANGLE
        center = (0.8 * radius * np.cos(angle), -1.7 + 0.45 * radius * np.sin(angle), -4.4)
        return look_at(center, (0, -0.75, 0.6))
    if layout == "walk":
        center = (0.3 * np.sin(5 * share), -1.5, -5.4 + 2 * share)
        return look_at(center, np.add(center, (0, 0.2, 1)))
    outward = np.array([np.sin(2 * np.pi * share), 0, -np.cos(2 * np.pi * share)])
    bob = 0.12 * (-1) ** index
    if layout == "room":
        center = 2.2 * outward + (0, -1.7 + bob, 0)
        return look_at(center, center + outward + (0, 0.1, 0))
    return look_at(4.6 * outward + (0, -2.2 + bob, 0), (0, -0.6, 0))


def _sparse_points(world: World, cameras: Sequence[Camera], seed: int) -> dict[str, Any]:
    """Surface points behind random pixels, and which of them each camera sees."""
    rng = np.random.default_rng(seed)
    found = []
    for camera in cameras:
        pixels = rng.random((max(4, 1500 // len(cameras)), 2)) * (camera.width, camera.height)
        depth = world.trace(camera.center, camera.rays_at(pixels) @ camera.rotation)[0]
        found.append(camera.unproject(pixels[np.isfinite(depth)], depth[np.isfinite(depth)]))
    points = np.concatenate(found)

    def seen_by(camera: Camera) -> Any:
        reached = world.trace(camera.center, points - camera.center)[0] > 0.999
        return np.flatnonzero(reached & camera.project(points)[2])

    return {"points": points, "observations": [seen_by(camera) for camera in cameras]}
