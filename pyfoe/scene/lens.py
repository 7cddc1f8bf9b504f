"""Lens distortion, between the plane z = 1 and the plane that K maps to pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError

# Rays this near to 90 degrees off the axis have no useful depth along it.
MAX_ANGLE = np.radians(89.0)
_TOLERANCE = 1e-10
_MAX_ITERATIONS = 30


@dataclass(frozen=True, kw_only=True)
class Lens:
    """One formula that covers COLMAP's radial, OpenCV and fisheye models. `Lens()` is a pinhole.

    A point (u, v) at radius r moves to::

        (u, v) (1 + k1 r^2 + k2 r^4 + ...) / (1 + d1 r^2 + d2 r^4 + ...)
        + (2 p1 u v + p2 (r^2 + 2 u^2), 2 p2 u v + p1 (r^2 + 2 v^2)) + (s1, s2) r^2

    Parameters
    ----------
    radial : k1, k2, ...
    denominator : d1, d2, ..., which OpenCV calls k4, k5, k6.
    tangential : p1, p2.
    prism : s1, s2.
    fisheye : whether (u, v) is first scaled so that r is the angle from the axis.
    """

    radial: tuple[float, ...] = ()
    denominator: tuple[float, ...] = ()
    tangential: tuple[float, ...] = (0.0, 0.0)
    prism: tuple[float, ...] = (0.0, 0.0)
    fisheye: bool = False

    def __post_init__(self) -> None:
        for name in ("radial", "denominator", "tangential", "prism"):
            values = np.array(getattr(self, name), float, ndmin=1)
            paired = name in ("tangential", "prism")
            if values.ndim > 1 or (len(values) != 2 if paired else len(values) > 6):
                wanted = "2" if paired else "up to 6"
                raise InputError(f"a lens has {wanted} {name} terms, not {values.tolist()}")
            if not (np.abs(values) < 1e12).all():
                raise InputError(f"the lens's {name} terms {values.tolist()} are out of range")
            values[np.abs(values) < 1e-30] = 0
            kept = values if paired else np.trim_zeros(values, "b")
            object.__setattr__(self, name, tuple(kept.tolist()))
        object.__setattr__(self, "fisheye", bool(self.fisheye))

    @property
    def name(self) -> str:
        """The family of the lens: pinhole, radial, opencv or fisheye."""
        if self.fisheye:
            return "fisheye"
        if self.denominator or self._is_decentered:
            return "opencv"
        return "radial" if self.radial else "pinhole"

    @property
    def _is_decentered(self) -> bool:
        return any(self.tangential + self.prism)

    @cached_property
    def max_radius(self) -> float:
        """The r at which the distorted radius stops rising, and the picture would fold back."""
        top, bottom = Polynomial((1, *self.radial)), Polynomial((1, *self.denominator))
        square = Polynomial((0, 1))
        slope = top * bottom + 2 * square * (top.deriv() * bottom - top * bottom.deriv())
        roots = np.concatenate([slope.trim().roots(), bottom.roots()])
        folds = np.sqrt(roots.real[(roots.imag == 0) & (roots.real > 0)])
        return float(folds.min(initial=MAX_ANGLE if self.fisheye else np.tan(MAX_ANGLE)))

    def distort(self, u: Doubles, v: Doubles) -> tuple[Doubles, Doubles]:
        """Where the lens puts the rays (u, v, 1); NaN past `max_radius`."""
        if self.name == "pinhole":
            return u, v
        with np.errstate(all="ignore"):
            if self.fisheye:
                u, v = _rescale_radius(u, v, np.arctan)
            return self._polynomial(*self._within_reach(u, v))

    def undistort(self, x: Doubles, y: Doubles) -> tuple[Doubles, Doubles]:
        """The inverse of `distort`; NaN where no ray lands on (x, y)."""
        if self.name == "pinhole":
            return x, y
        with np.errstate(all="ignore"):
            u, v = self._within_reach(*self._invert_polynomial(x, y))
            return _rescale_radius(u, v, np.tan) if self.fisheye else (u, v)

    def _within_reach(self, u: Doubles, v: Doubles) -> tuple[Doubles, Doubles]:
        reached = u * u + v * v < self.max_radius**2
        return np.where(reached, u, np.nan), np.where(reached, v, np.nan)

    def _gain(self, square: Doubles) -> Doubles:
        gain = _series(self.radial, square)
        return gain / _series(self.denominator, square) if self.denominator else gain

    def _polynomial(self, u: Doubles, v: Doubles) -> tuple[Doubles, Doubles]:
        square = u * u + v * v
        gain = self._gain(square)
        if not self._is_decentered:
            return u * gain, v * gain
        (p1, p2), (s1, s2) = self.tangential, self.prism
        gain += 2 * p1 * v + 2 * p2 * u
        return u * gain + (p2 + s1) * square, v * gain + (p1 + s2) * square

    @cached_property
    def _radius_table(self) -> tuple[Doubles, Doubles]:
        """Distorted radii, which rise, and the radii that they come from."""
        radii = np.tan(np.linspace(0, np.arctan(self.max_radius), 1024, endpoint=False))
        return radii * self._gain(radii * radii), radii

    def _invert_polynomial(self, x: Doubles, y: Doubles) -> tuple[Doubles, Doubles]:
        """Newton's method, started from the inverse of the radial part."""
        shape = np.shape(x)
        x, y = np.ravel(x), np.ravel(y)
        u, v = _rescale_radius(x, y, lambda radius: np.interp(radius, *self._radius_table))
        solved = np.full((2, x.size), np.nan)
        pending = np.arange(x.size)
        for _ in range(_MAX_ITERATIONS):
            at_x, at_y = self._polynomial(u, v)
            miss = np.abs(x - at_x) + np.abs(y - at_y)
            done = miss < _TOLERANCE
            solved[:, pending[done]] = u[done], v[done]
            going = ~done & (u * u + v * v < 1.1 * self.max_radius**2)
            if not going.any():
                break
            pending = pending[going]
            x, y, u, v, at_x, at_y = (values[going] for values in (x, y, u, v, at_x, at_y))
            step = 1e-7
            x_u, y_u = np.subtract(self._polynomial(u + step, v), (at_x, at_y)) / step
            x_v, y_v = np.subtract(self._polynomial(u, v + step), (at_x, at_y)) / step
            determinant = x_u * y_v - x_v * y_u
            u = u + (y_v * (x - at_x) - x_v * (y - at_y)) / determinant
            v = v + (x_u * (y - at_y) - y_u * (x - at_x)) / determinant
        return solved[0].reshape(shape), solved[1].reshape(shape)


def _series(coefficients: tuple[float, ...], square: Doubles) -> Doubles:
    """1 + c1 square + c2 square^2 + ..., in place, which NumPy's polyval is not."""
    total = np.zeros_like(square)
    for coefficient in reversed(coefficients):
        total += coefficient
        total *= square
    total += 1
    return total


def _rescale_radius(
    u: Doubles, v: Doubles, function: Callable[[Doubles], Doubles]
) -> tuple[Doubles, Doubles]:
    radius = np.maximum(np.sqrt(u * u + v * v), 1e-12)
    scale = function(radius) / radius
    return u * scale, v * scale
