"""A fitted synthesizer as one archive. docs/renderer.md describes the format."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyfoe.base.arrays import Bytes
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import check_number
from pyfoe.base.storage import PathLike, load_archive, save_archive
from pyfoe.candidates.placement import DepthMap
from pyfoe.prior import load_prior
from pyfoe.scene import Scene
from pyfoe.solvers.driver import Prior

KIND, FORMAT_VERSION = "synthesizer", 1


class State(NamedTuple):
    settings: dict[str, Any]
    scene: Scene
    prior: Prior | None
    prior_weight: float
    depth_maps: dict[int, DepthMap]


def save(path: PathLike, state: State) -> None:
    """The number of threads belongs to a machine, and a generator's state is not kept."""
    settings = {**state.settings, "prior": state.settings["prior"] is not None, "n_threads": None}
    if not isinstance(settings["random_state"], Integral):
        settings["random_state"] = None
    scene, arrays = state.scene.to_archive()
    arrays |= {f"depth_{index}": depth.inverse_depth for index, depth in state.depth_maps.items()}
    if state.prior is not None:
        arrays["prior"] = _as_bytes(state.prior)
    header = {
        "settings": settings,
        "scene": scene,
        "prior_weight": state.prior_weight,
        "depth_steps": {index: depth.step for index, depth in state.depth_maps.items()},
    }
    save_archive(path, KIND, FORMAT_VERSION, header, arrays)


@contextmanager
def reading(path: PathLike) -> Iterator[State]:
    """The state in a file. Whatever is wrong with it inside the block is blamed on the file."""
    header, arrays = load_archive(path, KIND, FORMAT_VERSION)
    try:
        prior = _from_bytes(arrays["prior"]) if "prior" in arrays else None
        settings = {**header["settings"], "prior": prior if header["settings"]["prior"] else None}
        depth_maps = {
            int(index): DepthMap(arrays[f"depth_{index}"], step)
            for index, step in header["depth_steps"].items()
        }
        weight = check_number("prior_weight", header["prior_weight"])
        yield State(
            settings, Scene.from_archive(header["scene"], arrays), prior, weight, depth_maps
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}); fit and save it again") from error


def _as_bytes(prior: Prior) -> Bytes:
    """A prior's own file, so that its format and version are defined in one place."""
    with tempfile.TemporaryDirectory() as folder:
        prior.save(Path(folder, "prior.npz"))
        return np.fromfile(Path(folder, "prior.npz"), np.uint8)


def _from_bytes(stored: Bytes) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        stored.tofile(Path(folder, "prior.npz"))
        return load_prior(Path(folder, "prior.npz"))
