"""Train the priors that pyfoe ships, and write them to pyfoe/prior/weights.

    python scripts/train_priors.py DATA [NAME ...]

Grey priors learn from the first 368 images of Train400; the last 32 are kept for validation.
Colour priors learn from the training views (all but every 8th) of the scenes below, and from three
of scikit-image's public-domain samples. No benchmark image is read.
"""

import argparse
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

import pyfoe
from pyfoe.base.progress import show_progress
from pyfoe.io.images import list_images, read_image
from pyfoe.prior import FoEPrior, UnrolledPrior
from pyfoe.prior.base import WEIGHTS

SCENES = [
    "llff/fern", "llff/horns", "colmap/room", "colmap/ollie", "colmap/real_flower",
    "colmap/table_text", "nerf/fox", "strecha/fountain-P11",
]  # fmt: skip
VIEWS_PER_SCENE = 6
LONG_SIDE = 504  # reducing the photos removes their own noise and JPEG blocks


def grey_images(data: Path) -> list[np.ndarray]:
    return [read_image(path) for path in list_images(data / "restoration" / "Train400")[:368]]


def color_images(data: Path) -> list[np.ndarray]:
    images = 2 * [skimage.data.astronaut(), skimage.data.chelsea(), skimage.data.coffee()]
    for name in SCENES:
        train, _ = pyfoe.load_scene(data / name).split(hold_out=8)
        for index in np.linspace(0, len(train.names) - 1, VIEWS_PER_SCENE).astype(int):
            photo = Image.fromarray(train.images[index])
            photo.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
            images.append(np.asarray(photo))
    return images


RECIPES = {
    "grey": (FoEPrior(25, fit_biases=False), grey_images),
    "color": (FoEPrior(30, fit_biases=False), color_images),
    "grey_unrolled": (UnrolledPrior(25, 7, 8, max_iter=5000, n_crops=24000), grey_images),
    "color_unrolled": (UnrolledPrior(40, 5, 6, max_iter=3500), color_images),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(RECIPES)} (default: all)")
    args = parser.parse_args()
    for name in args.names or RECIPES:
        model, images = RECIPES[name]
        with show_progress():
            model.set_params(random_state=0).fit(images(args.data))
        model.save(WEIGHTS / f"{name}.npz")
        print(name, model.learning_curve_, sep="\n")


if __name__ == "__main__":
    main()
