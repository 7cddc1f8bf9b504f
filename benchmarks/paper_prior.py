"""Learn a prior by the paper's schedule, on the training views of fern and horns, and save it.

python benchmarks/paper_prior.py DATA OUTPUT.npz
"""

import argparse
import time
from pathlib import Path

from common import machine, print_table

import pyfoe
from pyfoe.prior import PAPER_SCHEDULE


def views(data: Path, *, held_out: bool) -> list:
    """The training or the held-out photos of both scenes, at 504x378."""
    scenes = [pyfoe.load_scene(data / "llff" / name, downscale=8) for name in ("fern", "horns")]
    return [image for scene in scenes for image in scene.split(hold_out=8)[held_out].images]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    prior = pyfoe.FoEPrior(**PAPER_SCHEDULE, random_state=0).fit(views(args.data, held_out=False))
    prior.save(args.output)
    print(machine())
    print_table(prior.learning_curve_.dtype.names, prior.learning_curve_.tolist())
    print(f"{time.process_time() / 60:.1f} minutes of processor time")


if __name__ == "__main__":
    main()
