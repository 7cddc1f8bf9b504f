"""Hold some photos out, render their views from the others, and score the renders.

Scores are over the whole frame of 8-bit output, averaged over views. SSIM has a Gaussian window.
"""

import argparse
import json
import math
import time
import warnings
from pathlib import Path
from typing import Any

from pyfoe import __version__
from pyfoe.base.arrays import Bytes
from pyfoe.base.storage import atomic_write
from pyfoe.cli.options import whole_number
from pyfoe.cli.outputs import check_outputs
from pyfoe.cli.problems import printable
from pyfoe.cli.synthesis import Job, add_synthesis
from pyfoe.evaluation import Evaluation, Score, error_map, evaluate
from pyfoe.io import write_image
from pyfoe.tour.store import file_stems


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hold-out",
        type=whole_number(2),
        metavar="N",
        help="hold out photos 0, N, 2N... (default: 8), unless the data set has its own split",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="save renders, error maps and scores here"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    add_synthesis(parser)


def run(args: argparse.Namespace) -> None:
    start = time.perf_counter()
    job = Job(args)
    train, test = job.scene.split(args.hold_out or 8)
    if args.hold_out and test.splits and "train" not in test.splits:
        warnings.warn(f"{args.scene} has its own split, which replaces --hold-out", stacklevel=1)
    folder = args.output or Path()
    renders = [folder / f"{stem}.png" for stem in file_stems(test.names)]
    errors = [folder / "errors" / render.name for render in renders]
    if args.output:
        check_outputs([*renders, *errors, folder / "scores.json"], job.inputs())

    def save(index: int, image: Bytes) -> None:
        write_image(renders[index], image)
        write_image(errors[index], error_map(image, test.images[index]))

    synthesizer = job.fit(train)
    evaluation = evaluate(synthesizer, test, save if args.output else None)
    views = zip(evaluation.names, evaluation.scores, strict=True)
    report = _numbers(evaluation.mean) | {
        "total_seconds": time.perf_counter() - start,
        "n_train": len(train),
        "n_test": len(test),
        "synthesizer": repr(synthesizer),
        "version": __version__,
        "views": [{"name": name} | _numbers(score) for name, score in views],
    }
    text = json.dumps(report, indent=2)
    if args.output:
        with atomic_write(folder / "scores.json") as file:
            file.write(f"{text}\n".encode())
    print(text if args.json else _table(evaluation))


def _numbers(score: Score) -> dict[str, Any]:
    """JSON has no infinity, so the PSNR of a perfect picture is null."""
    return {key: value if math.isfinite(value) else None for key, value in score._asdict().items()}


def _table(evaluation: Evaluation) -> str:
    names = [*map(printable, evaluation.names), "mean"]
    width = max(map(len, names))
    rows = [
        f"{name:{width}}  {score.psnr:7.2f}  {score.ssim:5.3f}  "
        f"{score.nearest_photo_psnr:13.2f}  {score.seconds:7.2f}"
        for name, score in zip(names, [*evaluation.scores, evaluation.mean], strict=True)
    ]
    return "\n".join([f"{'view':{width}}  PSNR dB   SSIM  nearest photo  seconds", *rows])
