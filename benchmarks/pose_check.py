"""Time to load and check real captures, and which planted mistakes the check finds.

python benchmarks/pose_check.py CAPTURE[:DOWNSCALE]...
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import machine, print_table, timed

from pyfoe import Scene, load_scene
from pyfoe.io import resample
from pyfoe.scene import assess_poses
from pyfoe.scene.camera import GL_FLIP


def spoiled(scene: Scene) -> Iterator[tuple[str, Scene, str]]:
    """A name, a small copy of the scene with one mistake, and words that its cause must hold."""
    shrink = max(1, max(scene.images.photos[0].size) // 240)
    cameras = [c.resized(c.width // shrink, c.height // shrink) for c in scene.cameras]
    images = [resample(i, (c.width, c.height)) for i, c in zip(scene.images, cameras, strict=True)]
    turned = [np.rot90(image, 2) for image in images]
    swapped = [images[0], images[-2], *images[2:-2], images[1], images[-1]]
    shuffled = [images[i] for i in np.random.default_rng(0).permutation(len(images))]
    flipped = [camera.with_pose(GL_FLIP @ camera.cam_from_world) for camera in cameras]
    yield "axes", Scene(images, flipped), "negate y and z"
    yield "inverted", Scene(images, [c.with_pose(c.world_from_cam) for c in cameras]), "inverted"
    yield "all turned", Scene(turned, cameras), "rotated"
    yield "one turned", Scene([*images[:3], turned[3], *images[4:]], cameras), "rotated"
    yield "off by one", Scene([*images[1:], images[0]], cameras), "wrong order"
    yield "two swapped", Scene(swapped, cameras), "wrong order"
    yield "shuffled", Scene(shuffled, cameras), "wrong order"


def measure(capture: str, plant: bool) -> list[object]:
    path, _, downscale = capture.partition(":")
    scene, loading = timed(lambda: load_scene(path, float(downscale) if downscale else None))
    report, checking = timed(lambda: assess_poses(scene))
    bare = Scene(scene.images, scene.cameras)
    _, matching = timed(lambda: bare.depth_range(scene.cameras[0]))
    _, again = timed(lambda: bare.depth_range(scene.cameras[0]))
    share = np.median(list(report.shares.values()))
    row = [Path(path).name, len(scene), "{}x{}".format(*scene.images.photos[0].size)]
    row += [f"{loading:.2f}", f"{checking:.2f}", f"{matching:.2f}", f"{1000 * again:.1f}"]
    row.append("REFUSED" if report.problem else f"{share:.0%}")
    if plant:
        missed = [
            name
            for name, bad, cause in spoiled(scene)
            if cause not in (assess_poses(bad).problem or "")
        ]
        row.append(", ".join(missed) or "none")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="+")
    parser.add_argument("--plant", action="store_true", help="also plant seven mistakes in each")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    header = [
        "capture",
        "photos",
        "size",
        "load s",
        "check s",
        "first range s",
        "next ms",
        "confirmed",
    ]
    print_table(header + ["missed"] * args.plant, (measure(c, args.plant) for c in args.captures))


if __name__ == "__main__":
    main()
