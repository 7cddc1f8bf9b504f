"""The range of depths that a camera sees."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyfoe.base.arrays import Doubles
from pyfoe.scene.camera import Camera
from pyfoe.scene.photo import Photo


class DepthRanges:
    def __init__(
        self,
        photos: Sequence[Photo],
        cameras: Sequence[Camera],
        bounds: Doubles | None,
        points: Doubles | None,
        observations: Sequence[NDArray[np.intp]] | None,
    ) -> None:
        self.bounds = bounds

    def of(self, camera: Camera) -> tuple[float, float]:
        assert self.bounds is not None
        return 0.9 * float(self.bounds.min()), 1.1 * float(self.bounds.max())
