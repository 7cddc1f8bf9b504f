"""The time of one depth map and of one view of fern at 504x378, beside the PyTorch prototypes.

python benchmarks/renderer.py DATA [--prototypes FOLDER]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import best_time, machine, print_table, timed

import pyfoe


def prototype_times(folder: Path, data: Path, work: str) -> tuple[float, float]:
    """Seconds for a depth map, and for a view with learned costs. Neither depends on the values."""
    flags = ["-O3", "-march=native", "-ffast-math", "-shared", "-fPIC"]
    subprocess.run(["gcc", *flags, folder / "sgm.c", "-o", Path(work, "sgm.so")], check=True)
    os.environ.update(DATA=str(data), WORK=work)
    sys.path.insert(0, str(folder))
    import costs
    import depth
    import torch

    scene = depth.Scene("fern")
    inverse_depth, depth_seconds = timed(lambda: depth.depth(scene, 1))
    maps = dict.fromkeys(scene.train, torch.from_numpy(inverse_depth))

    @torch.no_grad()
    def view() -> None:
        network = costs.Cost()
        for rows in costs.candidates(scene, 8, maps)[0].split(8192):
            network(rows)

    return depth_seconds, timed(view)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--prototypes", type=Path)
    args = parser.parse_args()
    print(machine())
    train, test = pyfoe.load_scene(args.data / "llff/fern", downscale=8).split()
    with tempfile.TemporaryDirectory() as work:
        os.environ["PYFOE_CACHE"] = work
        synthesizer = pyfoe.NovelViewSynthesizer().fit(train)
        ours = [timed(synthesizer.prepare)[1] / len(train)]
        ours.append(best_time(lambda: synthesizer.predict(test.cameras[1]), 5))
        columns = {"step": ["one depth map", "one more view"], "seconds": ours}
        if args.prototypes:
            theirs = prototype_times(args.prototypes, args.data, work)
            columns["prototype"] = theirs
            columns["ratio"] = [slow / fast for slow, fast in zip(theirs, ours, strict=True)]
    print_table(list(columns), zip(*columns.values(), strict=True))


if __name__ == "__main__":
    main()
