"""A small ray caster. Light is painted into the textures, so it is the same from anywhere."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfoe.base.arrays import Doubles, Floats
from pyfoe.scene.camera import Camera
from pyfoe.scene.synthetic import textures
from pyfoe.scene.synthetic.textures import Canvas, Material

_TOWARDS_LIGHT = np.array([-0.5, -0.75, -0.43])
_RAYS_PER_BAND = 32768
_MAX_FOCAL = 1200  # larger pictures than this magnify the textures


def _floats(values: Any) -> Floats:
    return np.asarray(values, np.float32)


class Surface(ABC):
    """A shape with texture coordinates from 0 to 1. Rays come as (3, n) directions."""

    material: Material
    extent: tuple[float, float]  # of the texture, in world units
    sharpness = 1.0  # texels per unit, relative to the objects'

    @abstractmethod
    def hit(self, origin: Floats, rays: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Which rays meet the surface, and at what multiple of their length."""

    @abstractmethod
    def coordinates(self, points: Floats) -> Floats:
        """The texture coordinates (2, n) of points (3, n) on the surface."""

    @abstractmethod
    def geometry(self, u: Doubles, v: Doubles) -> tuple[Doubles, Doubles]:
        """The points (..., 3) and normals at texture coordinates (..., 1)."""


class Panel(Surface):
    """A rectangle, visible from the side on which `across` runs right and `down` runs down."""

    def __init__(
        self, corner: ArrayLike, across: ArrayLike, down: ArrayLike, material: Material
    ) -> None:
        self.corner, self.sides = _floats(corner), _floats([across, down])
        lengths = np.linalg.norm(self.sides, axis=1)
        self.normal = np.cross(self.sides[1], self.sides[0]) / lengths.prod()
        self.to_texture = self.sides / lengths[:, None] ** 2
        self.material, self.extent = material, tuple(lengths.tolist())
        self.sharpness = 0.7 if lengths.max() > 4 else 1.0

    def hit(self, origin: Floats, rays: Floats) -> tuple[NDArray[np.intp], Floats]:
        offset = origin - self.corner
        height = self.normal @ offset
        if height <= 0:
            return np.empty(0, np.intp), np.empty(0, np.float32)
        # u and v times the ray's speed towards the plane are linear in the ray.
        scaled = height * self.to_texture - np.outer(self.to_texture @ offset, self.normal)
        u, v, speed = np.vstack([scaled, -self.normal]) @ rays
        slack = 1e-5 * speed  # leaves no crack between neighbouring panels
        hits = np.flatnonzero((np.minimum(u, v) > -slack) & (np.maximum(u, v) < speed + slack))
        return hits, height / speed[hits]

    def coordinates(self, points: Floats) -> Floats:
        return self.to_texture @ (points - self.corner[:, None])

    def geometry(self, u: Doubles, v: Doubles) -> tuple[Doubles, Doubles]:
        return self.corner + u * self.sides[0] + v * self.sides[1], self.normal


class Ball(Surface):
    def __init__(self, center: ArrayLike, radius: float, material: Material) -> None:
        self.center, self.radius, self.material = _floats(center), radius, material
        self.extent = 2 * np.pi * radius, np.pi * radius

    def hit(self, origin: Floats, rays: Floats) -> tuple[NDArray[np.intp], Floats]:
        offset = self.center - origin
        towards, square = offset @ rays, np.einsum("in,in->n", rays, rays)
        gap = towards * towards - square * (offset @ offset - np.float32(self.radius**2))
        hits = np.flatnonzero((gap > 0) & (towards > 0) & (gap < towards * towards))
        return hits, (towards[hits] - np.sqrt(gap[hits])) / square[hits]

    def coordinates(self, points: Floats) -> Floats:
        x, y, z = (points - self.center[:, None]) / np.float32(self.radius)
        return np.stack([np.arctan2(x, -z) / 2 + np.pi / 2, np.arccos(np.clip(-y, -1, 1))]) / np.pi

    def geometry(self, u: Doubles, v: Doubles) -> tuple[Doubles, Doubles]:
        around, down = (2 * u - 1) * np.pi, v * np.pi
        normals = np.dstack(
            [np.sin(around) * np.sin(down), -np.cos(down), -np.cos(around) * np.sin(down)]
        )
        return self.center + self.radius * normals, normals


class World:
    """Surfaces, and the balls (x, y, z, radius) that stand in for them when casting shadows."""

    def __init__(self, seed: int, focal: float, backdrop: bool) -> None:
        self._arguments = seed, focal, backdrop
        self.seed, self.density = seed, min(focal, _MAX_FOCAL) / 4
        objects, self.shadow_casters = _objects()
        self.surfaces = objects + (_room() if backdrop else [])
        self._textures: dict[int, Floats] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return still_life, self._arguments

    def trace(self, origin: Doubles, rays: Doubles | Floats) -> tuple[Floats, NDArray[np.int8]]:
        """How many of its lengths each ray (n, 3) travels, and the surface that it meets, or -1."""
        start, directions = origin.astype(np.float32), np.ascontiguousarray(rays.T, np.float32)
        nearest, owner = np.full(len(rays), np.inf, np.float32), np.full(len(rays), -1, np.int8)
        for index, surface in enumerate(self.surfaces):
            hits, distance = surface.hit(start, directions)
            if len(hits):
                closer = distance < nearest[hits]
                hits = hits[closer]
                nearest[hits], owner[hits] = distance[closer], index
        return nearest, owner

    def depth(self, camera: Camera) -> Floats:
        bands = [self.trace(camera.center, rays)[0] for rays in _bands(camera)]
        return np.concatenate(bands).reshape(camera.height, camera.width)

    def picture(self, camera: Camera) -> Floats:
        """The mean of four rays in each pixel."""
        fine = camera.resized(2 * camera.width, 2 * camera.height)
        bands = []
        for rays in _bands(fine):
            colors = self._colors(camera.center, rays).reshape(-1, 2, camera.width, 2, 3)
            pairs = colors[:, 0] + colors[:, 1]
            bands.append((pairs[:, :, 0] + pairs[:, :, 1]) / 4)
        return np.concatenate(bands)

    def _colors(self, origin: Doubles, rays: Floats) -> Floats:
        distance, owner = self.trace(origin, rays)
        colors = np.zeros((len(rays), 3), np.float32)
        for index in np.flatnonzero(np.bincount(owner + 1)[1:]).tolist():
            hits = np.flatnonzero(owner == index)
            points = rays.take(hits, axis=0).T * distance[hits] + _floats(origin)[:, None]
            u, v = self.surfaces[index].coordinates(points)
            colors[hits] = _sample(self._texture(index), u, v).T
        return colors

    def _texture(self, index: int) -> Floats:
        if index not in self._textures:
            surface = self.surfaces[index]
            canvas = Canvas(*surface.extent, self.density * surface.sharpness, (self.seed, index))
            lit = surface.material(canvas) * textures.stretch(self._light(surface), canvas.shape)
            self._textures[index] = np.ascontiguousarray(lit.clip(0, 1), np.float32)
        return self._textures[index]

    def _light(self, surface: Surface) -> Floats:
        """Light from the sky and from one soft lamp, on a coarse grid."""
        counts = (int(5 * side) + 6 for side in surface.extent)
        u, v = np.meshgrid(*((np.arange(count) + 0.5) / count for count in counts))
        points, normals = surface.geometry(u[..., None], v[..., None])
        centers, radii = self.shadow_casters[:, :3], self.shadow_casters[:, 3]
        offsets = centers - points[:, :, None]
        square = np.einsum("...i,...i", offsets, offsets)
        facing = np.einsum("...ki,...i->...k", offsets, normals).clip(0) / np.sqrt(square)
        sky = np.prod(1 - 0.8 * facing * np.minimum(radii**2 / square, 1), axis=-1)
        along = offsets @ _TOWARDS_LIGHT
        miss = np.sqrt(np.maximum(square - along**2, 0)) - radii
        passed = np.clip(0.5 + miss / (0.15 + 0.25 * along.clip(0)), 0, 1)
        lamp = np.where((along > 0) & (facing > 0), passed, 1).prod(axis=-1)
        return _floats(0.66 * sky + 0.48 * lamp * np.maximum(normals @ _TOWARDS_LIGHT, 0))


@lru_cache(maxsize=2)
def still_life(seed: int, focal: float, backdrop: bool) -> World:
    """The world, with textures about as fine as the pixels of cameras of this focal length."""
    return World(seed, focal, backdrop)


def _bands(camera: Camera) -> Iterator[Floats]:
    """The camera's rays in the world, (n, 3), for an even number of rows at a time."""
    rays, rotation = camera.rays(), camera.rotation.astype(np.float32)
    rows = 2 * max(1, _RAYS_PER_BAND // (2 * camera.width))
    for start in range(0, camera.height, rows):
        yield rays[start : start + rows].reshape(-1, 3) @ rotation


def _sample(texture: Floats, u: Floats, v: Floats) -> Floats:
    """Bilinear interpolation of all channels at once, several times faster than SciPy's."""
    _, rows, columns = texture.shape
    x = np.clip(u * columns - 0.5, 0, columns - 1.01)
    y = np.clip(v * rows - 0.5, 0, rows - 1.01)
    left, top = np.floor(x), np.floor(y)
    first = top.astype(np.intp) * columns + left.astype(np.intp)
    texels = texture.reshape(3, -1)
    a, b, c, d = (texels.take(first + step, axis=1) for step in (0, 1, columns, columns + 1))
    upper, lower = a + (b - a) * (x - left), c + (d - c) * (x - left)
    return upper + (lower - upper) * (y - top)


def _box(
    x: float, z: float, width: float, height: float, turn: float, material: Material
) -> list[Surface]:
    """The sides and lid of a square box that stands on the floor."""
    down = np.array([0, height, 0])
    angles = turn + np.pi / 4 + np.pi / 2 * np.arange(5)
    corners = np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)]) * width / np.sqrt(2)
    corners += (x, -height, z)
    sides = [Panel(corners[i], corners[i + 1] - corners[i], down, material) for i in range(4)]
    return [*sides, Panel(corners[1], corners[0] - corners[1], corners[2] - corners[1], material)]


def _objects() -> tuple[list[Surface], Doubles]:
    balls = [
        Ball((-0.95, -0.55, -0.35), 0.55, textures.marble(0, 1)),
        Ball((0.75, -1.38, 0.45), 0.38, textures.marble(3, 4)),
        Ball((0.35, -0.3, -1.05), 0.3, textures.marble(2, 4)),
        Ball((1.45, -0.24, -0.6), 0.24, textures.marble(6, 7)),
        Ball((-0.2, -1.72, -0.1), 0.17, textures.marble(1, 4)),
    ]
    surfaces = [
        *balls,
        *_box(0.75, 0.45, 1.0, 1.0, 0.5, textures.confetti(4)),
        *_box(-0.85, 1.25, 0.7, 1.6, -0.3, textures.marble(5, 4)),
        *_box(-0.2, -0.1, 0.08, 1.6, 0.3, textures.marble(7, 0)),
    ]
    boxes = [(0.75, -0.5, 0.45, 0.62), (-0.85, -0.4, 1.25, 0.44), (-0.85, -1.15, 1.25, 0.44)]
    return surfaces, np.array([*((*ball.center, ball.radius) for ball in balls), *boxes])


def _room(half: float = 6.0, height: float = 5.0) -> list[Surface]:
    side, down = 2 * half, np.array([0, height, 0])
    surfaces: list[Surface] = [
        Panel((-half, 0, half), (side, 0, 0), (0, 0, -side), textures.planks),
        Panel((-half, -height, -half), (side, 0, 0), (0, 0, side), textures.planks),
    ]
    corners = np.array([(-1, 0, 1), (1, 0, 1), (1, 0, -1), (-1, 0, -1), (-1, 0, 1)]) * half - down
    for wall in range(4):
        corner, across = corners[wall], corners[wall + 1] - corners[wall]
        surfaces.append(Panel(corner, across, down, textures.bricks))
        for start, ground in ((0.14, 1), (0.66, 3)):
            hung = (corner + start * across + 0.45 * down) * (0.99, 1, 0.99)
            surfaces.append(Panel(hung, 0.2 * across, 0.36 * down, textures.confetti(ground)))
    return surfaces
