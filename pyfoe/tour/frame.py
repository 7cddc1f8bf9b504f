"""One frame of a path, for one eye or two."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyfoe.base.arrays import Bytes, Floats, to_bytes
from pyfoe.base.errors import InputError
from pyfoe.scene import Camera
from pyfoe.synthesizer import NovelViewSynthesizer

STEREO_LAYOUTS = ("side-by-side", "anaglyph")
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Frame(NamedTuple):
    """What is kept of a render. Layers that nobody asked for are None."""

    image: Bytes
    depth: Floats | None
    confidence: Bytes | None


@dataclass(frozen=True)
class Stereo:
    """Two parallel cameras `baseline` apart, whose pictures agree at the depth `convergence`."""

    layout: str
    baseline: float
    convergence: float

    def __post_init__(self) -> None:
        if self.layout not in STEREO_LAYOUTS:
            raise InputError(f"stereo must be {' or '.join(STEREO_LAYOUTS)}, not {self.layout!r}")

    def eyes(self, camera: Camera) -> list[Camera]:
        """Left and right. Their frames are shifted, not turned, so that rows stay aligned."""
        eyes = []
        for offset in (-self.baseline / 2, self.baseline / 2):
            K, pose = camera.K.copy(), camera.cam_from_world.copy()
            K[0, 2] += K[0, 0] * offset / self.convergence
            pose[0, 3] -= offset
            eyes.append(replace(camera, K=K, cam_from_world=pose))
        return eyes

    def combine(self, left: Frame, right: Frame) -> Frame:
        """Side by side; or, for red-cyan glasses, the left eye's brightness in place of red."""
        if self.layout == "anaglyph":
            brightness = np.rint(left.image @ _LUMA).astype(np.uint8)
            return left._replace(image=np.dstack([brightness, right.image[..., 1:]]))
        pairs = zip(left, right, strict=True)
        return Frame._make(None if a is None or b is None else np.hstack([a, b]) for a, b in pairs)


@dataclass(frozen=True)
class Recipe:
    """Everything but the synthesizer and the camera that decides what a frame holds."""

    stereo: Stereo | None = None
    depth: bool = False
    confidence: bool = False

    @property
    def layers(self) -> list[str]:
        """The pictures that a frame has besides its colours."""
        return [layer for layer in ("depth", "confidence") if getattr(self, layer)]

    def cameras(self, camera: Camera) -> list[Camera]:
        """The views that make up the frame of this camera."""
        return self.stereo.eyes(camera) if self.stereo else [camera]

    def render(self, synthesizer: NovelViewSynthesizer, camera: Camera) -> Frame:
        frames = []
        for eye in self.cameras(camera):
            result = synthesizer.optimize(eye)
            depth = np.asarray(result.depth, np.float32) if self.depth else None
            confidence = to_bytes(np.asarray(result.confidence)) if self.confidence else None
            frames.append(Frame(to_bytes(result.image), depth, confidence))
        return self.stereo.combine(*frames) if self.stereo else frames[0]
