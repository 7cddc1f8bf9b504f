"""Denoising and inpainting beside their peers.

python benchmarks/restoration.py DATA [ceres] [grey] [color] [inpainting] [large]

The peers are the packages bm3d, scikit-image with PyWavelets, and opencv-python-headless. Noise is
seeded and not clipped; results are clipped to 0..1; PSNR is averaged over images.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import in_fresh_process, machine, print_table, timed
from masks import scratch_mask, text_mask

import pyfoe
from pyfoe.io import list_images, read_image
from pyfoe.prior import shipped

# Ceres Solver 2.1 on its own sample: prior energy of the noisy image, and final cost at sigma 20.
CERES = {
    "2x2": (107433.192, 12945.72),
    "3x3": (188101.046, 20216.32),
    "5x5": (278267.491, 22323.23),
}
SIGMA = 25 / 255
BM3D_IMAGES = 4  # it takes seconds for each


def images_in(folder: Path) -> list[np.ndarray]:
    return [read_image(path) / 255 for path in list_images(folder)]


def decibels(errors: np.ndarray) -> float:
    return float(-10 * np.log10(np.mean(np.square(errors))))


def denoising_row(name: str, method: Callable, images: list, sigma: float = SIGMA) -> list:
    scores, seconds = [], []
    for index, truth in enumerate(images):
        noisy = truth + np.random.default_rng(index).normal(0, sigma, truth.shape)
        result, taken = timed(partial(method, noisy, sigma))
        scores.append(decibels(result.clip(0, 1) - truth))
        seconds.append(taken)
    return [name, len(images), round(255 * sigma), np.mean(scores), np.median(seconds)]


def print_denoising(images: list, peer_rows: list) -> None:
    rows = [denoising_row("pyfoe", pyfoe.denoise, images, s / 255) for s in (5, 15, 25, 50)]
    rows.append(denoising_row("pyfoe, sigma estimated", lambda y, _: pyfoe.denoise(y), images))
    print_table(["method", "images", "sigma", "dB", "seconds an image"], rows + peer_rows)


def solve_ceres_example(folder: Path, name: str) -> tuple[float, float]:
    noisy, sigma = read_image(folder / "ceres_noisy.pgm") / 255, 20 / 255
    prior = pyfoe.FoEPrior.load(folder / f"{name}.foe")
    result = pyfoe.denoise(noisy, sigma, prior, prior_weight=1)
    objective = np.sum(np.square(result - noisy)) / (2 * sigma**2) + prior.energy(result)
    return prior.energy(noisy), objective / 2


def ceres(data: Path) -> None:
    rows = []
    for name, quoted in CERES.items():
        (energy, cost), *usage = in_fresh_process(solve_ceres_example, data / "ceres_foe", name)
        rows.append([name, f"{energy:.3f}", str(quoted[0]), f"{cost:.2f}", str(quoted[1]), *usage])
    print_table(["prior", "energy", "Ceres", "final cost", "Ceres", "seconds", "peak MB"], rows)


def grey(data: Path) -> None:
    import bm3d

    images = images_in(data / "BSD68")
    methods = {"pyfoe": pyfoe.denoise, "bm3d": bm3d.bm3d}
    print_denoising(
        images, [denoising_row(*pair, images[:BM3D_IMAGES]) for pair in methods.items()]
    )


def color(data: Path) -> None:
    from skimage.restoration import denoise_nl_means

    def non_local_means(strength: float, noisy: np.ndarray, sigma: float) -> np.ndarray:
        return denoise_nl_means(noisy, 5, 6, strength * sigma, sigma=sigma, channel_axis=-1)

    images = images_in(data / "CBSD24")
    peers = [
        denoising_row(f"non-local means, h = {h} sigma", partial(non_local_means, h), images)
        for h in (0.5, 0.6, 0.8)
    ]
    print_denoising(images, peers)


def inpainting(data: Path) -> None:
    import cv2
    from skimage.restoration import inpaint_biharmonic

    def telea(image: np.ndarray, holes: np.ndarray) -> np.ndarray:
        levels = np.rint(255 * image).astype(np.uint8)
        return cv2.inpaint(levels, holes.astype(np.uint8), 3, cv2.INPAINT_TELEA) / 255

    methods = {
        "pyfoe": pyfoe.inpaint,
        "pyfoe, prior=shipped(1)": partial(pyfoe.inpaint, prior=shipped(1)),
        "biharmonic": inpaint_biharmonic,
        "Telea": telea,
    }
    images, rows = images_in(data / "Set12"), []
    for name, method in methods.items():
        rows.append([name])
        for make_mask in (text_mask, scratch_mask):
            results = []
            for index, truth in enumerate(images):
                holes = make_mask(truth.shape, index)
                filled, seconds = timed(partial(method, truth * ~holes, holes))
                results.append((decibels((filled.clip(0, 1) - truth)[holes]), seconds))
            rows[-1] += np.mean(results, 0).tolist()
    print_table(["method", "text, dB", "seconds", "scratches, dB", "seconds"], rows)


def restore_large(job: str, height: int, width: int) -> float:
    image = np.random.default_rng(0).integers(100, 150, (height, width, 3), np.uint8)
    if job == "denoise":
        return timed(partial(pyfoe.denoise, image))[1]
    holes = np.zeros((height, width), bool)
    if job == "inpaint a 300x300 hole":
        holes[400:700, 400:700] = True
    else:
        holes = scratch_mask(holes.shape, 0)
    return timed(partial(pyfoe.inpaint, image, holes))[1]


def large(data: Path) -> None:
    rows = []
    for job in ("denoise", "inpaint a 300x300 hole", "inpaint 12 scratches"):
        for height, width in ((1265, 1897), (4000, 6000)):
            seconds, _, megabytes = in_fresh_process(restore_large, job, height, width)
            rows.append([job, f"{width}x{height}", seconds, megabytes])
    print_table(["job", "8-bit colour image", "seconds", "peak MB"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (ceres, grey, color, inpainting, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)} (default: all)")
    args = parser.parse_args()
    print(machine(), end="\n\n")
    for name in args.parts or parts:
        parts[name](args.data / "restoration")


if __name__ == "__main__":
    main()
