"""Photographs with their cameras."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfoe.base.arrays import Doubles, Floats, Mask, as_intensities
from pyfoe.base.errors import InputError
from pyfoe.base.threads import thread_map
from pyfoe.scene.blame import blaming
from pyfoe.scene.camera import Camera, checked_size, finite_array
from pyfoe.scene.depth import DepthRanges
from pyfoe.scene.photo import WHITE, ArrayPhoto, Layers, Photo, Pixels, as_color
from pyfoe.scene.projection import (
    MIRROR,
    camera_from_projection,
    mirrored,
    warn_if_projective,
    world_is_mirrored,
)

MAX_VIEWS = 100_000
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Source:
    """Where a scene came from, and what is needed to bring other cameras into its world."""

    format: str = "arrays"
    files: tuple[Path, ...] = ()  # those that hold the cameras and points
    folder: Path | None = None  # the one that holds the photographs
    notes: tuple[str, ...] = ()  # choices that were made, and things that were passed over
    full_size: tuple[int, int] | None = None  # at which the first camera was calibrated
    mirrored: bool = False  # whether the z axis of a left-handed world was negated
    applied_transform: list[list[float]] | None = None  # nerfstudio's, from its COLMAP model


class Images(Sequence[Pixels]):
    """A scene's photographs as read-only (h, w, 3) arrays, decoded when they are asked for."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self.photos = tuple(photos)

    def __len__(self) -> int:
        return len(self.photos)

    @overload
    def __getitem__(self, index: int) -> Pixels: ...
    @overload
    def __getitem__(self, index: slice) -> "Images": ...
    def __getitem__(self, index: int | slice) -> "Pixels | Images":
        if isinstance(index, slice):
            return Images(self.photos[index])
        return self.photos[index].layers().color

    def __iter__(self) -> Iterator[Pixels]:
        return (photo.layers().color for photo in self.photos)


class Scene:
    """Photographs of one still scene, each with its camera. Immutable, and safe among threads.

    Parameters
    ----------
    images : grey, RGB or RGBA arrays, channels last: uint8, uint16, or floats from 0 to 1.
        They are copied. Sizes may differ.
    cameras : a `Camera` or a 3x4 projection matrix for each image.
    names : a name for each image; by default 0000, 0001...
    masks : for each image None, or an (h, w) array that is false where pixels must be ignored.
    points : (n, 3) world points on the scene's surfaces, which set the depths to search.
    observations : for each image, the indices of the points that it sees.
    bounds : (near, far) depths along z, for all images or for each. With neither `points` nor
        `bounds`, depths are found by matching the images.
    splits : "train", "val" or "test" for each image, if the data set has its own split.
    background : the colour behind transparent pixels.
    source : where the scene came from; `load_scene` fills it in.
    """

    def __init__(
        self,
        images: Sequence[ArrayLike | Photo] | NDArray[Any],
        cameras: Sequence[Camera | ArrayLike] | NDArray[Any],
        names: Sequence[str] | None = None,
        *,
        masks: Sequence[ArrayLike | None] | None = None,
        points: ArrayLike | None = None,
        observations: Sequence[ArrayLike] | None = None,
        bounds: ArrayLike | None = None,
        splits: Sequence[str] | None = None,
        background: ArrayLike = WHITE,
        source: Source | None = None,
    ) -> None:
        count = len(images)
        if not 0 < count <= MAX_VIEWS:
            raise InputError(f"a scene needs from 1 to {MAX_VIEWS} images, not {count}")
        _check_counts(
            count, cameras=cameras, names=names, masks=masks, observations=observations,
            splits=splits,
        )  # fmt: skip
        if splits is not None and not set(splits) <= set(SPLITS):
            raise InputError(f"each of splits must be one of {', '.join(SPLITS)}")
        self.background = as_color(background)
        self.names = [f"{i:04d}" for i in range(count)] if names is None else list(map(str, names))
        self.splits = None if splits is None else list(splits)
        self.bounds = None if bounds is None else _checked_bounds(bounds, count)
        self.points, self.observations = _checked_points(points, observations)
        self.images = Images(self._as_photos(images, masks))
        self.cameras = self._as_cameras(cameras)
        self.source = source or Source()
        if not any(isinstance(camera, Camera) for camera in cameras):
            self._settle_handedness()
        self._depths = DepthRanges(
            self.images.photos, self.cameras, self.bounds, self.points, self.observations
        )

    def _as_photos(self, images: Any, masks: Sequence[ArrayLike | None] | None) -> list[Photo]:
        if masks is None and isinstance(images, Images):
            return list(images.photos)
        return [
            image
            if isinstance(image, Photo)
            else ArrayPhoto.copy_of(
                image, None if masks is None else masks[i], self.background, f"image {name}"
            )
            for i, (image, name) in enumerate(zip(images, self.names, strict=True))
        ]

    def _as_cameras(self, given: Any) -> list[Camera]:
        cameras = []
        for camera, photo, name in zip(given, self.images.photos, self.names, strict=True):
            if not isinstance(camera, Camera):
                with blaming(f"the camera of image {name}"):
                    camera = camera_from_projection(camera, *photo.size)
            if photo.size != (camera.width, camera.height):
                raise InputError(
                    f"image {name} is {photo.size[0]}x{photo.size[1]}, but its camera is "
                    f"{camera.width}x{camera.height}; if it was resampled, use Camera.resized"
                )
            cameras.append(camera)
        return cameras

    def _settle_handedness(self) -> None:
        """Projection matrices do not say which way their cameras face; the scene does."""
        warn_if_projective(self.cameras)
        if world_is_mirrored(self.cameras, self.images.photos, self.points):
            warnings.warn(
                "the projection matrices describe a left-handed world, so its z axis is negated",
                stacklevel=3,
            )
            self.cameras = [mirrored(camera) for camera in self.cameras]
            self.points = None if self.points is None else self.points @ MIRROR[:3, :3]
            self.source = replace(self.source, mirrored=True)

    @property
    def files(self) -> list[Path]:
        """Every file that the scene is read from."""
        return [*self.source.files, *(file for photo in self.images.photos for file in photo.files)]

    def __len__(self) -> int:
        return len(self.cameras)

    def __repr__(self) -> str:
        sizes = {photo.size for photo in self.images.photos}
        size = "{}x{}".format(*sizes.pop()) if len(sizes) == 1 else f"{len(sizes)} sizes"
        return f"<Scene of {len(self)} photo{'s' * (len(self) > 1)}, {size}>"

    def __getitem__(self, selection: Sequence[int] | NDArray[Any] | slice) -> "Scene":
        """The scene of some of the views. It keeps no point that needs the others to be placed."""
        if isinstance(selection, Integral):
            raise TypeError(
                f"select views with a list or a slice, as in scene[[{selection}]]; "
                "single views are in scene.images and scene.cameras"
            )
        chosen = np.arange(len(self))[
            selection if isinstance(selection, slice | np.ndarray) else list(selection)
        ]

        def pick(values: Any) -> Any:
            return None if values is None else [values[index] for index in chosen]

        points, observations = self.points, pick(self.observations)
        if points is not None and observations:
            kept = np.bincount(np.concatenate(observations), minlength=len(points)) >= 2
            renumbered = np.cumsum(kept) - 1
            points = points[kept]
            observations = [renumbered[seen[kept[seen]]] for seen in observations]
        return Scene(
            pick(self.images.photos),
            pick(self.cameras),
            pick(self.names),
            points=points,
            observations=observations,
            bounds=pick(self.bounds),
            splits=pick(self.splits),
            background=self.background,
            source=self.source,
        )

    def mask(self, index: int) -> Mask | None:
        """True where this photograph's pixels may be used; None if all may."""
        return self.images.photos[index].layers().mask

    def alpha(self, index: int) -> Floats | None:
        """How much of each pixel the scene covers, from 0 to 1; None for an opaque photograph."""
        alpha = self.images.photos[index].layers().alpha
        return None if alpha is None else as_intensities(alpha, "alpha")

    def depth_range(self, camera: Camera) -> tuple[float, float]:
        """The nearest and farthest depth along z at which any camera should look for surfaces."""
        return self._depths.of(camera)

    def surface_points(self, views: Iterable[int]) -> Doubles:
        """World points (n, 3) that these views see: sparse points, or else matched ones."""
        return np.concatenate(self._depths.vouched_for(list(views)))

    def split(self, hold_out: int = 8) -> tuple["Scene", "Scene"]:
        """The views to render from and those to test on.

        The data set's own split is used if it has one. Otherwise views 0, `hold_out`,
        2 `hold_out`... are held out.
        """
        if not isinstance(hold_out, Integral) or hold_out < 2:
            raise InputError(f"hold_out must be a whole number, 2 or more, not {hold_out!r}")
        roles = np.array(self.splits or [], str)
        train = roles == "train"
        test = roles == ("test" if "test" in roles else "val")
        if not (train.any() and test.any()):
            test = np.arange(len(self)) % hold_out == 0
            train = ~test
        if not train.any():
            raise InputError("a scene of one photo cannot be split; add photos")
        return self[train], self[test]

    def digest(self, index: int) -> str:
        """A hash of one view's photograph, mask and camera, which needs no decoding."""
        camera = json.dumps(self.cameras[index].to_dict()).encode()
        return hashlib.sha256(self.images.photos[index].digest() + camera).hexdigest()

    def to_archive(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The whole scene, pixels included, as a header fit for JSON and arrays of numbers."""
        header = {
            "names": self.names,
            "cameras": [camera.to_dict() for camera in self.cameras],
            "splits": self.splits,
            "background": self.background,
            "full_size": self.source.full_size,
            "mirrored": self.source.mirrored,
            "applied_transform": self.source.applied_transform,
        }
        arrays: dict[str, Any] = {"points": self.points, "bounds": self.bounds}
        for index, layers in enumerate(thread_map(lambda p: p.layers(), self.images.photos)):
            arrays |= {f"{name}_{index}": layer for name, layer in layers._asdict().items()}
        arrays |= {f"seen_{index}": seen for index, seen in enumerate(self.observations or [])}
        return header, {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_archive(cls, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Scene":
        """The inverse of `to_archive`. Other entries are ignored."""
        try:
            views = range(len(header["cameras"]))
            return cls(
                [_stored_photo(arrays, index) for index in views],
                [Camera.from_dict(fields) for fields in header["cameras"]],
                header["names"],
                points=arrays.get("points"),
                observations=[arrays[f"seen_{i}"] for i in views] if "seen_0" in arrays else None,
                bounds=arrays.get("bounds"),
                splits=header["splits"],
                background=header["background"],
                source=Source(
                    full_size=header["full_size"] and checked_size(*header["full_size"]),
                    mirrored=header["mirrored"],
                    applied_transform=header["applied_transform"],
                ),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the saved scene is damaged ({error}); save it again") from error


def _stored_photo(arrays: Mapping[str, NDArray[Any]], index: int) -> Photo:
    name = f"image {index}"
    photo = ArrayPhoto.copy_of(arrays[f"color_{index}"], arrays.get(f"mask_{index}"), WHITE, name)
    alpha = arrays.get(f"alpha_{index}")
    if alpha is not None:
        finite_array(as_intensities(alpha, name), f"the alpha of {name}", photo.size[::-1])
    return ArrayPhoto(Layers(photo.layers().color, alpha, photo.layers().mask))


def _check_counts(count: int, **sequences: Any) -> None:
    for name, values in sequences.items():
        if values is not None and len(values) != count:
            raise InputError(f"there are {count} images but {len(values)} {name}; give one each")


def _checked_bounds(bounds: ArrayLike, count: int) -> Doubles:
    pairs = np.broadcast_to(finite_array(bounds, "bounds", (2,), (count, 2)), (count, 2))
    if not ((pairs[:, 0] > 0) & (pairs[:, 0] <= pairs[:, 1])).all():
        raise InputError("bounds must be pairs of depths with 0 < near <= far")
    return pairs


def _checked_points(
    points: Any, observations: Sequence[ArrayLike] | None
) -> tuple[Doubles | None, list[NDArray[np.intp]] | None]:
    if points is None or np.size(points) == 0:
        return None, None
    checked = finite_array(points, "points", (*np.shape(points)[:1], 3))
    checked.flags.writeable = False
    if observations is None:
        return checked, None
    indices = [np.array(seen, np.intp).ravel() for seen in observations]
    if any(((seen < 0) | (seen >= len(checked))).any() for seen in indices):
        raise InputError(f"observations must be indices of the {len(checked)} points")
    return checked, indices
