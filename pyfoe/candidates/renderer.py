"""Candidates with soft visibility: a few layers for each pixel, with learned costs and colours."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyfoe.base.arrays import Floats
from pyfoe.candidates import blending
from pyfoe.candidates.layers import Layers
from pyfoe.candidates.planes import widened
from pyfoe.candidates.sources import Sources
from pyfoe.candidates.warping import Warps, Witnesses
from pyfoe.kernels.network import shipped
from pyfoe.scene import Camera

LEVELS = (0.04, 0.27, 0.5, 0.73, 0.96)  # the quantiles that the shipped costs were trained on
