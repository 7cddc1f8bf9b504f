"""What the page can ask for: a description of the scene, pictures of it, and paths through it."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyfoe.base.arrays import to_bytes
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import check_count, check_number
from pyfoe.evaluation import psnr
from pyfoe.io import encode_image, resample
from pyfoe.io.false_color import depth_map, heat_map
from pyfoe.prior import FoEPrior, shipped
from pyfoe.scene import Camera
from pyfoe.solvers import Result
from pyfoe.synthesizer import NovelViewSynthesizer
from pyfoe.tour import interpolate
from pyfoe.tour.camera_path import DEFAULT_FPS, camera_path_json
from pyfoe.tour.capture import Capture

LAYERS = ("color", "depth", "confidence", "energy")
MAX_KEYFRAMES = 200
MAX_SECONDS = 600
_MIN_SIDE = 16
_WARM_PHOTOS = 64


@dataclass(frozen=True)
class Wish:
    """A checked request for one picture."""

    camera: Camera
    photo: int | None  # the photo that the camera belongs to
    leave_out: bool  # whether to render without that photo
    preview: bool
    layer: str
    experts: bool


class Answer(NamedTuple):
    data: bytes
    media_type: str
    facts: dict[str, float]


class Views:
    """Renders for the page. One thread at a time may call `render` and `warm_up`."""

    def __init__(self, synthesizer: NovelViewSynthesizer) -> None:
        synthesizer._require_fit()
        self.scene, self.capture = synthesizer.scene_, Capture(synthesizer.scene_)
        self._full = synthesizer
        preview = NovelViewSynthesizer.from_preset("preview", n_threads=synthesizer.n_threads)
        self._preview = preview.fit(self.scene)
        self._left_out: dict[int, NovelViewSynthesizer] = {}
        self._last_camera = self.capture.cameras[self.capture.home]

    def describe(self) -> dict[str, Any]:
        """What the page needs to steer a camera through this scene."""
        capture = self.capture
        photos = zip(self.scene.names, self.scene.cameras, strict=True)
        extent = np.linalg.norm(np.ptp(capture.centers, axis=0)) / capture.distance
        return {
            "width": capture.template.width,
            "height": capture.template.height,
            "home": _pose(capture.cameras[capture.home]),
            "up": capture.axis.tolist(),
            "distance": capture.distance,
            "orbits": capture.faces_focus,
            "reach": float(np.clip(extent, 0.2, 3)),  # the angle that the photos span
            "photos": [{"name": name, "pose": _pose(camera)} for name, camera in photos],
        }

    def photo(self, index: int) -> Answer:
        check_count("photo", index, 0, len(self.scene) - 1)
        return Answer(encode_image(self.scene.images[index]), "image/png", {})

    def wish(self, fields: dict[str, Any]) -> Wish:
        """Check the JSON of a request for a picture."""
        layer, photo = fields.get("layer", "color"), fields.get("photo")
        if layer not in LAYERS:
            raise InputError(f"layer must be one of {', '.join(LAYERS)}")
        if photo is None:
            camera = self._camera(fields.get("pose"))
        else:
            camera = self.scene.cameras[check_count("photo", photo, 0, len(self.scene) - 1)]
        scale = check_number("scale", fields.get("scale", 1), 0, 1)
        scale = min(1, max(scale, _MIN_SIDE / min(camera.width, camera.height)))
        return Wish(
            camera.resized(round(camera.width * scale), round(camera.height * scale)),
            photo,
            leave_out=photo is not None and bool(fields.get("leaveOut")),
            preview=bool(fields.get("preview")),
            layer=layer,
            experts=bool(fields.get("experts", True)),
        )

    def render(self, wish: Wish) -> Answer:
        self._last_camera = wish.camera
        result = self._synthesizer(wish).optimize(wish.camera)
        picture = self._layer(result, wish.layer)
        if wish.preview:
            return Answer(encode_image(picture, "JPEG", quality=88), "image/jpeg", {})
        facts = {}
        if wish.photo is not None:
            photo = resample(self.scene.images[wish.photo], (wish.camera.width, wish.camera.height))
            facts["psnr"] = min(psnr(to_bytes(result.image), photo), 99)
        return Answer(encode_image(picture), "image/png", facts)

    def warm_up(self) -> None:
        """Make the preview's depth maps around the last view, so that moving does not wait."""
        distances = np.linalg.norm(self.capture.centers - self._last_camera.center, axis=1)
        for index in np.argsort(distances)[:_WARM_PHOTOS]:
            self._preview.prepare([self.capture.cameras[index]])

    def path(self, fields: dict[str, Any]) -> Answer:
        """The camera_path.json of a spline through the request's keyframes."""
        poses = fields.get("keyframes")
        if not isinstance(poses, list) or not 2 <= len(poses) <= MAX_KEYFRAMES:
            raise InputError(f"a path needs from 2 to {MAX_KEYFRAMES} keyframes")
        seconds = check_number("the length in seconds", fields.get("seconds"), 0.1, MAX_SECONDS)
        stops = [self._camera(pose) for pose in poses]
        cameras = interpolate(self.scene, round(seconds * DEFAULT_FPS), through=stops)
        return Answer(camera_path_json(cameras).encode(), "application/json", {})

    def _camera(self, cam_from_world: Any) -> Camera:
        return self.capture.template.with_pose(cam_from_world)

    def _synthesizer(self, wish: Wish) -> NovelViewSynthesizer:
        if wish.preview:
            synthesizer = self._preview
        elif wish.leave_out and wish.photo is not None:
            synthesizer = self._without(wish.photo)
        else:
            synthesizer = self._full
        return synthesizer if wish.experts else copy.copy(synthesizer).set_params(prior_weight=0)

    def _without(self, photo: int) -> NovelViewSynthesizer:
        if photo not in self._left_out:
            others = self.scene[np.arange(len(self.scene)) != photo]
            alike = NovelViewSynthesizer(**self._full.get_params(deep=False))
            self._left_out = {photo: alike.fit(others)}
        return self._left_out[photo]

    def _layer(self, result: Result, layer: str) -> NDArray[Any]:
        if layer == "depth":
            return depth_map(np.asarray(result.depth), *self.capture.depths)
        if layer == "confidence":
            return np.asarray(result.confidence)
        if layer == "energy":
            low, high = self._usual_energies
            return heat_map((self._prior.energy_map(result.image) - low) / (high - low + 1e-9))
        return result.image

    @cached_property
    def _prior(self) -> FoEPrior:
        return self._full.prior_ if isinstance(self._full.prior_, FoEPrior) else shipped()

    @cached_property
    def _usual_energies(self) -> tuple[float, float]:
        """Those of a real photo, so that the colours mean the same in every view."""
        low, high = np.quantile(self._prior.energy_map(self.scene.images[0]), [0.01, 0.995])
        return float(low), float(high)


def _pose(camera: Camera) -> list[list[float]]:
    return camera.cam_from_world[:3].tolist()
