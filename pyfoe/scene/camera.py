"""A posed camera. Axes: x right, y down, z forward. The first pixel's centre is (0.5, 0.5)."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from pyfoe.base.arrays import Doubles, Floats, Mask
from pyfoe.base.errors import InputError
from pyfoe.base.threads import for_rows
from pyfoe.scene.lens import Lens

MAX_SIDE = 32768
MAX_PIXELS = 250_000_000
# Negating y and z turns a camera with OpenGL's axes (y up, z backward) into ours, and back.
GL_FLIP = np.diag([1.0, -1.0, -1.0, 1.0])

_POINTS_PER_CHUNK = 8192
_RAY_DEGREE = 24


def finite_array(values: ArrayLike, name: str, *shapes: tuple[int, ...]) -> Doubles:
    """A float64 copy that has one of these shapes, and no NaN or absurdly large number."""
    wanted = " or ".join("x".join(map(str, shape)) for shape in shapes)
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be {wanted} numbers") from error
    if array.shape not in shapes:
        raise InputError(f"{name} has shape {array.shape}; expected {wanted} numbers")
    if not (np.abs(array) < 1e30).all():
        raise InputError(f"{name} holds NaN, infinite or huge values")
    return array


def rigid_transform(matrix: ArrayLike, name: str = "cam_from_world") -> Doubles:
    """A 3x4 or 4x4 pose as a 4x4 one, with the rounding errors of its rotation removed."""
    given = finite_array(matrix, name, (3, 4), (4, 4))
    if len(given) == 4 and np.abs(given[3] - (0, 0, 0, 1)).max() > 1e-4:
        raise InputError(f"the last row of {name} is {given[3]}, not 0 0 0 1; is it transposed?")
    pose = np.vstack([given[:3], (0, 0, 0, 1)])
    rotation = pose[:3, :3]
    error = np.abs(rotation @ rotation.T - np.eye(3)).max()
    if error > 0.02:
        raise InputError(f"the first three columns of {name} are scaled or sheared, not a rotation")
    if np.linalg.det(rotation) < 0:
        raise InputError(
            f"{name} is a reflection, not a rotation: one camera axis has the wrong sign, "
            "or the world is left-handed; negate that axis"
        )
    if error > 1e-12:
        left, _, right = np.linalg.svd(rotation)
        pose[:3, :3] = left @ right
    return pose


def invert_pose(pose: Doubles) -> Doubles:
    """The inverse of a 4x4 rigid transform."""
    inverse = np.eye(4)
    inverse[:3, :3] = pose[:3, :3].T
    inverse[:3, 3] = -pose[:3, :3].T @ pose[:3, 3]
    return inverse


def intrinsic_matrix(fx: float, fy: float, cx: float, cy: float) -> Doubles:
    """K for these focal lengths and this principal point, in pixels."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)


def look_at(center: ArrayLike, target: ArrayLike, up: ArrayLike = (0, -1, 0)) -> Doubles:
    """The cam_from_world of a camera at `center` that faces `target`, with `up` at the top."""
    forward = np.subtract(target, center, dtype=float)
    right = np.cross(forward, np.asarray(up, float))
    if not np.linalg.norm(right) > 0:
        raise InputError("a camera cannot look at its own centre, or straight along `up`")
    axes = np.array([right, np.cross(forward, right), forward])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return rigid_transform(np.column_stack([axes, -axes @ np.asarray(center, float)]))


@dataclass(frozen=True, eq=False, repr=False)
class Camera:
    """An immutable camera. Cameras compare and hash by value.

    Parameters
    ----------
    width, height : size of the picture in pixels.
    K : 3x3 matrix ``[[fx, skew, cx], [0, fy, cy], [0, 0, 1]]`` in pixels.
    cam_from_world : 3x4 or 4x4 matrix ``[R | t]``, which takes a world point X to R X + t.
        It is kept as 4x4.
    lens : the distortion; by default, none.
    """

    width: int
    height: int
    K: Doubles
    cam_from_world: Doubles
    lens: Lens = field(default_factory=Lens)

    def __post_init__(self) -> None:
        width, height = checked_size(self.width, self.height)
        K = finite_array(self.K, "K", (3, 3))
        if np.abs([K[1, 0], K[2, 0], K[2, 1], K[2, 2] - 1]).max() > 1e-6:
            raise InputError(f"K is {K.tolist()}, not [[fx, skew, cx], [0, fy, cy], [0, 0, 1]]")
        if min(K[0, 0], K[1, 1]) < 1e-6:
            raise InputError(f"focal lengths must be positive, not {K[0, 0]:g} and {K[1, 1]:g}")
        if not isinstance(self.lens, Lens):
            raise InputError(f"lens must be a pyfoe.scene.Lens, not {self.lens!r}")
        K[1, 0], K[2] = 0, (0, 0, 1)
        pose = rigid_transform(self.cam_from_world)
        K.flags.writeable = pose.flags.writeable = False
        self.__dict__.update(width=width, height=height, K=K, cam_from_world=pose)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Camera":
        """The inverse of `to_dict`."""
        return cls(**{**fields, "lens": Lens(**fields["lens"])})

    def to_dict(self) -> dict[str, Any]:
        """The camera as plain values that JSON holds exactly."""
        arrays = {"K": self.K.tolist(), "cam_from_world": self.cam_from_world.tolist()}
        return {"width": self.width, "height": self.height, **arrays, "lens": asdict(self.lens)}

    @cached_property
    def _key(self) -> tuple[object, ...]:
        return (self.width, self.height, self.lens, *self.K.flat, *self.cam_from_world.flat)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Camera) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return Camera, (self.width, self.height, self.K, self.cam_from_world, self.lens)

    def __repr__(self) -> str:
        center = ", ".join(f"{value + 0:.4g}" for value in self.center)
        return (
            f"<Camera {self.width}x{self.height}, {self.lens.name}, "
            f"focal {self.K[0, 0]:.1f}, at ({center})>"
        )

    @property
    def rotation(self) -> Doubles:
        """R, whose rows are the camera's right, down and forward directions in the world."""
        return self.cam_from_world[:3, :3]

    @property
    def translation(self) -> Doubles:
        return self.cam_from_world[:3, 3]

    @property
    def center(self) -> Doubles:
        """The camera's position in the world."""
        return -self.rotation.T @ self.translation

    @property
    def world_from_cam(self) -> Doubles:
        return invert_pose(self.cam_from_world)

    @property
    def is_pinhole(self) -> bool:
        """Whether K alone describes the projection."""
        return self.lens.name == "pinhole"

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of the same picture after it is resampled to this size."""
        width, height = checked_size(width, height)
        scale = np.array([[width / self.width], [height / self.height], [1]])
        return replace(self, width=width, height=height, K=self.K * scale)

    def with_pose(self, cam_from_world: ArrayLike) -> "Camera":
        """The same camera in another place."""
        return replace(self, cam_from_world=rigid_transform(cam_from_world))

    def project(self, points: ArrayLike) -> tuple[Doubles, Doubles, Mask]:
        """The pixels (..., 2), depths along z (...) and validity (...) of world points (..., 3).

        A point is valid if it lands inside the picture. Its pixel is NaN if it is behind the
        camera, or so far off the axis that the lens would fold it back.
        """
        points = np.asarray(points)
        if points.shape[-1:] != (3,):
            raise InputError(f"points have shape {points.shape}; expected (..., 3)")
        flat = points.reshape(-1, 3)
        pixels, depth = np.empty((len(flat), 2)), np.empty(len(flat))
        valid = np.empty(len(flat), bool)
        (fx, skew, cx), (_, fy, cy) = self.K[:2]
        with np.errstate(all="ignore"):
            for start in range(0, len(flat), _POINTS_PER_CHUNK):
                chunk = slice(start, start + _POINTS_PER_CHUNK)
                x, y, z = self.rotation @ flat[chunk].T + self.translation[:, None]
                inverse = np.where(z > 0, 1 / z, np.nan)
                x, y = self.lens.distort(x * inverse, y * inverse)
                x, y = fx * x + skew * y + cx, fy * y + cy
                pixels[chunk, 0], pixels[chunk, 1], depth[chunk] = x, y, z
                valid[chunk] = (x >= 0) & (x <= self.width) & (y >= 0) & (y <= self.height)
        shape = points.shape[:-1]
        return pixels.reshape(*shape, 2), depth.reshape(shape), valid.reshape(shape)

    def rays_at(self, pixels: ArrayLike) -> Doubles:
        """The rays (..., 3) through pixel positions (..., 2), in the camera's frame with z = 1."""
        pixels = np.asarray(pixels, np.float64)
        u, v = self._undistorted(pixels[..., 0], pixels[..., 1])
        return np.stack([u, v, u * 0 + 1], axis=-1)

    def unproject(self, pixels: ArrayLike, depth: ArrayLike) -> Doubles:
        """The world points at these pixel positions (..., 2) and depths along z (...)."""
        in_camera = self.rays_at(pixels) * np.asarray(depth, np.float64)[..., None]
        return in_camera @ self.rotation + self.center

    def rays(self) -> Floats:
        """The ray through each pixel's centre, (height, width, 3), NaN where the lens has none."""
        rays = np.empty((self.height, self.width, 3), np.float32)
        x, y = np.arange(self.width) + 0.5, np.arange(self.height) + 0.5
        series = self._ray_series()
        if series is not None:
            degree = series.shape[-1] - 1
            across = chebyshev.chebvander(2 * x / self.width - 1, degree)
            down = chebyshev.chebvander(2 * y / self.height - 1, degree).astype(np.float32)
            rows = np.zeros((degree + 1, self.width, 3), np.float32)
            rows[..., :2] = np.moveaxis(series @ across.T, 0, -1)
            rows[0, :, 2] = 1
            np.matmul(down, rows.reshape(degree + 1, -1), out=rays.reshape(self.height, -1))
            return rays

        def solve_rows(start: int, stop: int) -> None:
            for row in range(start, stop, 4):
                band = slice(row, min(row + 4, stop))
                rays[band] = self.rays_at(np.stack(np.meshgrid(x, y[band]), axis=-1))

        for_rows(solve_rows, self.height)
        return rays

    def _undistorted(self, x: Doubles, y: Doubles) -> tuple[Doubles, Doubles]:
        (fx, skew, cx), (_, fy, cy) = self.K[:2]
        y = (y - cy) / fy
        return self.lens.undistort((x - cx - skew * y) / fx, y)

    def _ray_series(self) -> Doubles | None:
        """Chebyshev coefficients (2, n, n) of the rays over the picture, if they are that smooth.

        Inverting a lens takes iterations. A series needs them at a few hundred points only.
        """
        degree = 1 if self.is_pinhole else _RAY_DEGREE
        nodes = chebyshev.chebpts2(degree + 1)
        grid = np.meshgrid((nodes + 1) / 2 * self.width, (nodes + 1) / 2 * self.height)
        fit = np.linalg.inv(chebyshev.chebvander(nodes, degree))
        series = fit @ np.array(self._undistorted(*grid)) @ fit.T
        tail = np.abs(series[:, -2:]).sum() + np.abs(series[:, :, -2:]).sum()
        return series if self.is_pinhole or tail * self.K[0, 0] < 1e-3 else None


def checked_size(width: Any, height: Any) -> tuple[int, int]:
    """The size of a picture as integers, if it is within the limits."""
    if not all(isinstance(n, Real) and n % 1 == 0 and not n < 1 for n in (width, height)):
        raise InputError(f"a picture's size must be whole and positive, not {width!r}x{height!r}")
    width, height = int(width), int(height)
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(
            f"a picture of {width}x{height} is past the limit of {MAX_SIDE} pixels a side "
            f"and {MAX_PIXELS // 10**6} megapixels; use a smaller one"
        )
    return width, height
