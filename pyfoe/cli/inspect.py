"""Say what a capture holds, draw its cameras, and check that the photos agree with the poses.

The exit status is 1 if they do not, and the message names the likely cause.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pyfoe.cli.options import add_scene, add_threads, scene_options
from pyfoe.cli.outputs import check_outputs
from pyfoe.cli.problems import printable
from pyfoe.io import image_format, load_scene, write_image
from pyfoe.io.drawing import plan_as_picture, plan_as_text
from pyfoe.scene import PoseReport, Scene, assess_poses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PNG", help="also draw the cameras in this picture"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object instead")
    add_threads(parser)


def run(args: argparse.Namespace) -> None:
    scene = load_scene(args.scene, **scene_options(args))
    if args.output:
        image_format(args.output)
        check_outputs([args.output], scene.files)
    report = assess_poses(scene, thorough=True)
    facts = describe(scene, report)
    if args.json:
        print(json.dumps(facts))
    else:
        for label, text in _rows(facts):
            print(f"{label:<9}{printable(text)}")
        print(f"\n{plan_as_text(scene, report.doubtful)}", flush=True)
    if args.output:
        write_image(args.output, plan_as_picture(scene, report.doubtful))
    report.enforce(scene)


def describe(scene: Scene, report: PoseReport) -> dict[str, Any]:
    """The facts that the command prints."""
    cameras, shares = scene.cameras, list(report.shares.values())
    ranges = [scene.depth_range(camera) for camera in cameras[:: len(scene) // 4 + 1]]
    focals = [float(camera.K[0, 0]) for camera in cameras]
    origin = "sparse points" if scene.points is not None else "matching the photos"
    return {
        "format": scene.source.format,
        "cameras_file": str(scene.source.files[0]),
        "photos_folder": str(scene.source.folder),
        "views": len(scene),
        "splits": Counter(scene.splits or []),
        "masks": sum(len(photo.files) > 1 for photo in scene.images.photos),
        "sizes": Counter(f"{camera.width}x{camera.height}" for camera in cameras),
        "calibrated_size": "{}x{}".format(*scene.source.full_size or ()),
        "lenses": Counter(camera.lens.name for camera in cameras),
        "focal_range": [min(focals), max(focals)],
        "points": 0 if scene.points is None else len(scene.points),
        "depth_range": [min(near for near, _ in ranges), max(far for _, far in ranges)],
        "depth_from": "stored bounds" if scene.bounds is not None else origin,
        "confirmed_share": float(np.median(shares)) if shares else 0.0,
        "problem": report.problem,
        "doubtful": [scene.names[view] for view in report.doubtful],
        "notes": scene.source.notes,
    }


def _rows(facts: dict[str, Any]) -> Iterable[tuple[str, str]]:
    def counted(counts: Counter[str]) -> str:
        common = [f"{name} ({count})" for name, count in counts.most_common(4)]
        return (
            next(iter(counts))
            if len(counts) == 1
            else ", ".join(common) + ", ..." * (len(counts) > 4)
        )

    yield "Format", f"{facts['format']}, from {facts['cameras_file']}"
    masks = f", {facts['masks']} with masks" if facts["masks"] else ""
    yield "Photos", f"{facts['views']} with poses{masks}, in {facts['photos_folder']}"
    if len(facts["splits"]) > 1:
        yield "Split", counted(facts["splits"])
    yield "Size", f"{counted(facts['sizes'])}, calibrated at {facts['calibrated_size']}"
    focal = " to ".join(dict.fromkeys(f"{value:.0f}" for value in facts["focal_range"]))
    yield "Lens", f"{counted(facts['lenses'])}, focal length {focal} pixels"
    points = f"{facts['points']} " if facts["depth_from"] == "sparse points" else ""
    yield (
        "Depth",
        "{:.4g} to {:.4g}, from ".format(*facts["depth_range"]) + points + facts["depth_from"],
    )
    if facts["problem"]:
        verdict = "DISAGREE with the photos"
    elif facts["confirmed_share"] > 0.25:
        verdict = "agree with the photos"
    else:
        verdict = "not confirmed, since the photos overlap little or have little detail"
    yield "Poses", f"{verdict} ({facts['confirmed_share']:.0%} of patches match in three photos)"
    for note in facts["notes"]:
        yield "Note", note
