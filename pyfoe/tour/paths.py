"""Smooth camera paths that stay among the photos.

Every path is a list of pinhole cameras, and takes these keywords:

frames : how many cameras. By default 120, or more if the path is too long to look calm in 120.
size : (width, height). By default the photos' size.
fov : the vertical field of view in degrees. By default the widest that the photos cover.
"""

from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import PurePosixPath

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import check_count
from pyfoe.scene import Camera, Scene
from pyfoe.tour.capture import Capture, Size, reframed, unit

MAX_FRAMES = 100_000
DEFAULT_FRAMES = 120
_MAX_DEFAULT_FRAMES = 600
_CALM_STEP = np.radians(2)  # motion from frame to frame, as `_steps` measures it

Poses = Callable[[int], Sequence[Doubles]]  # a path's cam_from_world, for any number of frames


def default_path(
    scene: Scene, frames: int | None = None, *, size: Size | None = None, fov: float | None = None
) -> list[Camera]:
    """The path that suits the capture: see `default_kind`."""
    return PATHS[default_kind(scene)](scene, frames, size=size, fov=fov)


def default_kind(scene: Scene) -> str:
    """A spiral in a sheet of photos that face one way, an orbit round a subject, else the walk.

    A spiral or an orbit is passed over if it would stray from the photos.
    """
    capture = Capture(scene)
    if capture.faces_focus:
        ahead = unit(capture.forwards.mean(axis=0))
        offsets = capture.centers - capture.centers.mean(axis=0)
        advance = offsets @ ahead
        sideways = offsets - np.outer(advance, ahead)
        narrow, wide = np.linalg.eigvalsh(sideways.T @ sideways)[1:]
        one_way = capture.spread < 30
        suits = {
            "spiral": one_way and narrow > 0.02 * wide and advance @ advance < wide,
            "orbit": not one_way or advance @ advance < wide,
        }
        for kind in suits:
            if suits[kind] and capture.supports(PATHS[kind](scene, 32)):
                return kind
    return "stabilize"


def spiral(
    scene: Scene, frames: int | None = None, *, size: Size | None = None, fov: float | None = None
) -> list[Camera]:
    """A closed spiral inside the cloud of camera positions, facing the subject."""
    capture = Capture(scene)
    middle = capture.centers.mean(axis=0)
    axes = _inner_ellipsoid(capture.centers - middle)

    def poses(count: int) -> list[Doubles]:
        phase = 2 * np.pi * np.arange(count) / count
        radius = 0.8 + 0.2 * np.cos(phase)
        offsets = [radius * np.cos(2 * phase), radius * np.sin(2 * phase), 0.5 * np.sin(phase)]
        return [capture.facing_focus(center) for center in middle + np.transpose(offsets) @ axes]

    return _cameras(capture, poses, frames, size, fov)


def _inner_ellipsoid(offsets: Doubles) -> Doubles:
    """Three semi-axes, longest first, such that the first two stay inside the points' hull."""
    variances, directions = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    deviations, directions = np.sqrt(variances.clip(0))[::-1], directions.T[::-1]
    directions *= np.where(directions @ offsets[0] < 0, -1, 1)[:, None]  # eigh gives either sign
    used = np.flatnonzero(deviations[:2] > 1e-6 * deviations[0])
    whitened = offsets @ directions[used].T / deviations[used]
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    probes = unit(np.column_stack([np.cos(angles), np.sin(angles)])[:, used])
    reach = (whitened @ probes.T).max(axis=0)[probes.any(axis=1)].min(initial=1.25)
    return 0.8 * reach * deviations[:, None] * directions


def orbit(
    scene: Scene, frames: int | None = None, *, size: Size | None = None, fov: float | None = None
) -> list[Camera]:
    """A circle round the subject, at the photos' height and distance.

    If the photos do not go all the way round, it swings to and fro over the part that they cover.
    """
    capture = Capture(scene)
    offsets = capture.centers - capture.focus
    front = unit(np.cross(np.cross(capture.axis, offsets[0]), capture.axis))
    basis = np.array([front, np.cross(capture.axis, front), capture.axis])
    x, y, heights = basis @ offsets.T
    azimuths, distances = np.arctan2(y, x), np.linalg.norm(offsets, axis=1)
    elevations = np.arctan2(heights, np.hypot(x, y))
    ordered = np.sort(azimuths)
    gaps = np.diff(ordered, append=ordered[0] + 2 * np.pi)
    covered = 2 * np.pi - gaps.max()
    middle = ordered[gaps.argmax()] - covered / 2

    def poses(count: int) -> list[Doubles]:
        angles = 2 * np.pi * np.arange(count) / count
        if gaps.max() > np.radians(65):
            angles = middle + 0.4 * covered * np.sin(angles)
        # Each frame takes the distance and elevation of the photos within some 30 degrees.
        weights = np.exp(4 * np.cos(angles[:, None] - azimuths))
        distance, elevation = [distances, elevations] @ weights.T / weights.sum(axis=1)
        level = distance * np.cos(elevation)
        local = [level * np.cos(angles), level * np.sin(angles), distance * np.sin(elevation)]
        return [capture.facing_focus(c) for c in capture.focus + np.transpose(local) @ basis]

    return _cameras(capture, poses, frames, size, fov)


def interpolate(
    scene: Scene,
    frames: int | None = None,
    *,
    through: Sequence[int | str | Camera] | None = None,
    size: Size | None = None,
    fov: float | None = None,
) -> list[Camera]:
    """A smooth spline through photos, given by index or name, or through any cameras.

    By default it visits the photos in the order of the walk. With at least three frames from each
    stop to the next, every stop is a frame.
    """
    capture = Capture(scene)
    stops = capture.route() if through is None else [_stop(scene, stop) for stop in through]
    if not stops:
        raise InputError("there is nothing to interpolate; name at least one photo")
    places = _as_places([camera.cam_from_world for camera in stops], capture.distance)
    steps = _steps(places)
    progress = np.append(0, np.cumsum(np.maximum(steps, 0.1 * steps.sum() / len(stops) + 1e-9)))

    def poses(count: int) -> list[Doubles]:
        from scipy.interpolate import CubicSpline  # slow to import

        if len(stops) == 1 or count == 1:
            return [stops[0].cam_from_world] * count
        times = progress / progress[-1] * (count - 1)
        if count == len(stops):
            times = np.arange(count)
        elif np.diff(times).min() >= 3:
            times = np.rint(times)
        spline = CubicSpline(times, places, bc_type="natural")
        return _as_poses(spline(np.arange(count)), capture.distance)

    return _cameras(capture, poses, frames, size, fov)


def _stop(scene: Scene, stop: int | str | Camera) -> Camera:
    if isinstance(stop, Camera):
        return stop
    if isinstance(stop, Integral):
        return scene.cameras[check_count("a photo's index", stop, 0, len(scene) - 1)]
    named = [
        camera
        for name, camera in zip(map(PurePosixPath, scene.names), scene.cameras, strict=True)
        if stop in (str(name), name.name, name.stem)
    ]
    if len(named) != 1:
        raise InputError(
            f"{len(named) or 'no'} photos are named {stop!r}; "
            f"give an index, or a whole name such as {scene.names[0]!r}"
        )
    return named[0]


def stabilize(
    scene: Scene, frames: int | None = None, *, size: Size | None = None, fov: float | None = None
) -> list[Camera]:
    """The photographer's own walk, at an even pace and without the shake."""
    capture = Capture(scene)
    places = _as_places([camera.cam_from_world for camera in capture.route()], capture.distance)
    # Pace is measured along a first smoothing, so that shake does not count as progress.
    sigma = np.clip(len(places) / 20, 0.5, 8)
    progress = np.append(0, np.cumsum(_steps(_smoothed(places, sigma / 2)) + 1e-9))
    dense = _resampled(places, progress, 16 * len(places))
    if capture.faces_focus:  # go round the subject where photos are missing, not towards it
        focus = capture.focus / capture.distance
        radii = np.linalg.norm(places[:, :3] - focus, axis=1, keepdims=True)
        dense[:, :3] = focus + unit(dense[:, :3] - focus) * _resampled(radii, progress, len(dense))
    smooth = _smoothed(dense, 16 * sigma)

    def poses(count: int) -> list[Doubles]:
        return _as_poses(
            _resampled(smooth, np.linspace(0, 1, len(smooth)), count), capture.distance
        )

    return _cameras(capture, poses, frames, size, fov)


def _resampled(rows: Doubles, times: Doubles, count: int) -> Doubles:
    wanted = np.linspace(times[0], times[-1], count)
    return np.column_stack([np.interp(wanted, times, column) for column in rows.T])


def _smoothed(rows: Doubles, sigma: float) -> Doubles:
    """A Gaussian blur, and a second of what it removed, so that bends do not shrink."""
    from scipy.ndimage import gaussian_filter1d  # slow to import

    margin = int(8 * sigma) + 1
    padded = np.pad(rows, [(margin, margin), (0, 0)], "reflect", reflect_type="odd")
    blurred = gaussian_filter1d(padded, sigma, axis=0)
    return (blurred + gaussian_filter1d(padded - blurred, sigma, axis=0))[margin:-margin]


def _as_places(poses: Sequence[Doubles], distance: float) -> Doubles:
    """Rows that can be blended: the centre in units of `distance`, then twice the quaternion.

    In these units, a small step along any axis moves the subject by about that angle.
    """
    from scipy.spatial.transform import Rotation  # slow to import

    stacked = np.array(poses)
    centers = -np.einsum("nji,nj->ni", stacked[:, :3, :3], stacked[:, :3, 3])
    quaternions = Rotation.from_matrix(stacked[:, :3, :3]).as_quat()
    flips = np.where(np.sum(quaternions[1:] * quaternions[:-1], axis=1) < 0, -1, 1)
    quaternions[1:] *= np.cumprod(flips)[:, None]
    return np.hstack([centers / distance, 2 * quaternions])


def _as_poses(places: Doubles, distance: float) -> list[Doubles]:
    from scipy.spatial.transform import Rotation

    rotations = Rotation.from_quat(places[:, 3:]).as_matrix()
    return list(np.dstack([rotations, -rotations @ places[:, :3, None] * distance]))


def _steps(places: Doubles) -> Doubles:
    return np.linalg.norm(np.diff(places, axis=0), axis=1)


def _cameras(
    capture: Capture, poses: Poses, frames: int | None, size: Size | None, fov: float | None
) -> list[Camera]:
    template = reframed(capture.template, size, fov)
    if frames is None:
        length = _steps(_as_places(poses(DEFAULT_FRAMES), capture.distance)).sum()
        frames = int(np.clip(length / _CALM_STEP, DEFAULT_FRAMES, _MAX_DEFAULT_FRAMES))
    return [template.with_pose(p) for p in poses(check_count("frames", frames, 1, MAX_FRAMES))]


PATHS: dict[str, Callable[..., list[Camera]]] = {
    path.__name__: path for path in (spiral, orbit, interpolate, stabilize)
}
