"""Depth maps kept on disk between commands. Losing them costs only time, so no fault is fatal."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from pyfoe.base.errors import InputError
from pyfoe.base.storage import load_archive, save_archive
from pyfoe.candidates.placement import DepthMap

KIND, FORMAT_VERSION = "depth map", 1
MAX_BYTES = 2 << 30


def folder() -> Path:
    """``depth`` in the folder that PYFOE_CACHE names, or else in the user's cache folder."""
    return Path(os.environ.get("PYFOE_CACHE") or user_cache_path("pyfoe"), "depth")


def checked(inverse_depth: np.ndarray, step: float, shape: tuple[int, int]) -> DepthMap:
    """A map that came from a file, if kernels can safely read it."""
    if inverse_depth.shape != shape or not (np.isfinite(inverse_depth).all() and step > 0):
        raise InputError("a depth map does not fit its photo")
    return DepthMap(np.ascontiguousarray(inverse_depth, np.float32), float(step))


def load(key: str, shape: tuple[int, int]) -> DepthMap | None:
    """The map stored under a key; None if it is missing or damaged."""
    path = _path(key)
    try:
        header, arrays = load_archive(path, KIND, FORMAT_VERSION)
        found = checked(arrays["inverse_depth"], header["step"], shape)
    except (OSError, InputError, KeyError, TypeError):
        return None
    with suppress(OSError):
        os.utime(path)
    return found


def store(key: str, depth: DepthMap) -> None:
    with suppress(OSError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        arrays = {"inverse_depth": depth.inverse_depth}
        save_archive(_path(key), KIND, FORMAT_VERSION, {"step": depth.step}, arrays)


def trim() -> None:
    """Delete the maps that were used longest ago, down to `MAX_BYTES`."""
    with suppress(OSError):
        files = [(path.stat(), path) for path in folder().glob(_path("*").name)]
        total = 0
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            total += status.st_size
            if total > MAX_BYTES:
                path.unlink()


def _path(key: str) -> Path:
    return folder() / f"{key}.depth.npz"
