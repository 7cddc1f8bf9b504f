"""From the options that scene commands share to a fitted synthesizer."""

import argparse
from pathlib import Path
from typing import Any

from pyfoe.base.errors import InputError
from pyfoe.cli.options import add_scene, add_seed, add_threads, given, real_number, scene_options
from pyfoe.io import list_images, load_scene
from pyfoe.prior import load_prior
from pyfoe.scene import Scene
from pyfoe.synthesizer import PRESETS, SOLVERS, NovelViewSynthesizer

SAVED_SUFFIX = ".npz"


def add_synthesis(parser: argparse.ArgumentParser) -> None:
    """``SCENE``, and how to read and render it."""
    add_scene(parser, "a folder of posed photos, or a file that 'pyfoe fit' saved")
    group = parser.add_argument_group("rendering")
    group.add_argument("--preset", choices=PRESETS, help="a trade of speed for quality")
    group.add_argument("--solver", choices=SOLVERS, help="how to choose each pixel's colour")
    group.add_argument("--prior", type=Path, metavar="FILE", help="a prior from 'pyfoe learn'")
    group.add_argument(
        "--prior-weight",
        type=weight,
        metavar="X",
        help="the weight of the prior: auto (default), or a number; 0 turns all experts off",
    )
    add_threads(group)
    add_seed(group)
    parser.set_defaults(seed=None)  # so that a saved file keeps its own


def weight(text: str) -> float | str:
    """An argparse type: "auto", or a number that is not negative."""
    return text if text == "auto" else real_number()(text)


class Job:
    """The scene and the settings that a command was given. Making one reads no photo."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._overrides: dict[str, Any] = given(args, "solver", "prior_weight")
        if args.seed is not None:
            self._overrides["random_state"] = args.seed
        if args.prior is not None:
            self._overrides["prior"] = load_prior(args.prior)
        self._saved = self._load_saved() if is_saved(args.scene) else None
        if self._saved is None:
            self.scene = load_scene(args.scene, **scene_options(args))
        else:
            self.scene = self._saved.scene_

    def _load_saved(self) -> NovelViewSynthesizer:
        if options := scene_options(self._args):
            raise InputError(
                f"{self._args.scene} holds its photos as they were read, so "
                f"--{next(iter(options)).replace('_', '-')} cannot apply; give it to 'pyfoe fit'"
            )
        return NovelViewSynthesizer.load(self._args.scene)

    def inputs(self) -> list[Path]:
        """The files that no output may replace, with the scene's photos at other sizes."""
        scene, prior = self._args.scene, self._args.prior
        copies = [path for folder in scene.glob("images*") for path in list_images(folder)]
        return [scene, *self.scene.files, *copies, *([prior] if prior else [])]

    def fit(self, scene: Scene | None = None) -> NovelViewSynthesizer:
        """A synthesizer of the whole scene, or of this part of it."""
        if self._saved is None or self._args.preset:
            preset = self._args.preset or "default"
            synthesizer = NovelViewSynthesizer.from_preset(preset, random_state=0)
        elif scene is None and all(map(_keeps_the_fit, self._overrides.items())):
            return self._saved.set_params(**self._overrides)
        else:
            synthesizer = NovelViewSynthesizer(**self._saved.get_params(deep=False))
        return synthesizer.set_params(**self._overrides).fit(self.scene if scene is None else scene)


def _keeps_the_fit(setting: tuple[str, Any]) -> bool:
    return setting[0] == "prior_weight" and setting[1] != "auto"


def is_saved(path: Path) -> bool:
    """Whether SCENE is a saved synthesizer, not a capture's folder or file of cameras."""
    return path.suffix.lower() == SAVED_SUFFIX and path.is_file()
