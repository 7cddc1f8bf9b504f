"""New views of a scene from posed photographs, with Fields of Experts.

Names are imported on first use, so that the command line starts without loading NumPy.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Camera": "scene",
    "ColorCube": "cube",
    "FoEPrior": "prior",
    "InputError": "base.errors",
    "NotFittedError": "base.errors",
    "NovelViewSynthesizer": "synthesizer",
    "PatchLibrary": "prior",
    "Result": "solvers",
    "Scene": "scene",
    "denoise": "restoration",
    "inpaint": "restoration",
    "load_scene": "io",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pyfoe' has no attribute {name!r}")
    return getattr(import_module(f"pyfoe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
