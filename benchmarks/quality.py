"""Scores on held-out views: of every sample scene, of each preset, and of each stage.

python benchmarks/quality.py DATA [--only PART ...] [-o FOLDER]

Every run starts in a new process with an empty cache, so its time and memory are the whole job's.
"""

import argparse
import os
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

from common import in_fresh_process, machine, print_table

import pyfoe
from pyfoe.candidates.renderer import EFFORTS
from pyfoe.evaluation import evaluate
from pyfoe.evaluation.held_out import Score, error_map
from pyfoe.io import write_image

LLFF = [("llff/fern", 8), ("llff/horns", 8)]
SCENES = [
    *LLFF, ("llff/fern", 4), ("colmap/room", 2), ("colmap/ollie", 2), ("colmap/real_flower", 2),
    ("colmap/table_text", 2), ("nerf/fox", 3), ("nerf/lego", 1), ("middlebury/templeRing", 1),
    ("strecha/fountain-P11", 4),
]  # fmt: skip
UNSEEN = [("colmap/ollie", 2), ("strecha/fountain-P11", 4)]  # by the shipped weights' training
DEFAULT = EFFORTS["default"]
UNLEARNED = replace(DEFAULT, cost_network=None, learned_blend=False)
STAGES = {
    "layers, cheapest label": (UNLEARNED, {"solver": "none", "prior_weight": 0}),
    "mean of the layers": (UNLEARNED, {}),
    "+ learned costs": (replace(DEFAULT, learned_blend=False), {}),
    "+ backdrop and learned blend": (DEFAULT, {"prior_weight": 0}),
    "+ guided experts (the default)": (DEFAULT, {}),
}


def score(folder: Path, downscale: int, preset: str, output: Path | None) -> tuple[str, Score]:
    """The size of the views, and their mean score."""
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as os.environ["PYFOE_CACHE"]:
        train, test = pyfoe.load_scene(folder, downscale=downscale).split()

        def keep(index, image):
            if output is not None:
                stem = output / f"{folder.name}-{downscale}-{preset}" / str(index)
                write_image(f"{stem}.png", image)
                write_image(f"{stem}-error.png", error_map(image, test.images[index]))

        synthesizer = pyfoe.NovelViewSynthesizer.from_preset(preset, random_state=0).fit(train)
        size = f"{test.cameras[0].width}x{test.cameras[0].height}"
        return size, evaluate(synthesizer, test, keep).mean


def runs(args: argparse.Namespace, scenes: list[tuple[str, int]], presets: list[str]) -> None:
    rows = []
    for preset in presets:
        for name, downscale in scenes:
            job = args.data / name, downscale, preset, args.output
            (size, mean), seconds, megabytes = in_fresh_process(score, *job)
            rows.append([
                Path(name).name, size, preset, f"{mean.psnr:.2f}", f"{mean.ssim:.3f}",
                f"{mean.nearest_photo_psnr:.2f}", f"{seconds:.0f}", f"{mean.seconds:.2f}",
                f"{megabytes:.0f}",
            ])  # fmt: skip
    header = ["scene", "size", "preset", "PSNR", "SSIM", "nearest photo", "s in all", "s a view"]
    print_table([*header, "MB"], rows)


def stages(args: argparse.Namespace) -> None:
    columns = []
    for name, downscale in LLFF + UNSEEN:
        train, test = pyfoe.load_scene(args.data / name, downscale=downscale).split()
        means = []
        for EFFORTS["default"], settings in STAGES.values():
            means.append(evaluate(pyfoe.NovelViewSynthesizer(**settings).fit(train), test).mean)
        columns.append([f"{mean.psnr:.2f} / {mean.ssim:.3f}" for mean in means])
    names = [Path(name).name for name, _ in LLFF + UNSEEN]
    print_table(["stage", *names], zip(STAGES, *columns, strict=True))


PARTS = {
    "scenes": lambda args: runs(args, SCENES, ["default"]),
    "presets": lambda args: runs(args, LLFF, ["preview", "fast", "best"]),
    "paper": lambda args: runs(args, LLFF, ["paper"]),
    "stages": stages,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("-o", "--output", type=Path, help="a folder for renders and error maps")
    args = parser.parse_args()
    print(machine())
    for part in args.only:
        PARTS[part](args)


if __name__ == "__main__":
    main()
