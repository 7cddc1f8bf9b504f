"""Render new views of a scene: along a path that suits it, or from given cameras.

An interrupted run keeps its finished frames; run the same command again to resume.
"""

import argparse
import re
import warnings
from pathlib import Path

from pyfoe.base.errors import InputError
from pyfoe.cli.options import given, real_number, whole_number
from pyfoe.cli.outputs import check_outputs
from pyfoe.cli.synthesis import Job, add_synthesis
from pyfoe.io import load_cameras
from pyfoe.scene import Camera, Scene
from pyfoe.tour import Tour, default_path, interpolate
from pyfoe.tour.camera_path import DEFAULT_FPS, frame_rate
from pyfoe.tour.capture import Capture, Size, evenly, reframed
from pyfoe.tour.destination import output_kind
from pyfoe.tour.frame import STEREO_LAYOUTS
from pyfoe.tour.paths import MAX_FRAMES, PATHS

CLOUD_VIEWS = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help="a folder for PNG frames; an .mp4, .webp or .gif video; "
        "one .png or .jpg picture; or a .ply point cloud",
    )
    _add_views(parser.add_argument_group("views"))
    _add_outputs(parser.add_argument_group("outputs"))
    add_synthesis(parser)
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="render on the Dask cluster with this scheduler"
    )


def _add_views(group: argparse._ArgumentGroup) -> None:
    source = group.add_mutually_exclusive_group()
    source.add_argument(
        "--cameras",
        type=Path,
        metavar="FILE",
        help="views in the scene's coordinates, such as a transforms.json; "
        "each picture is named after its file_path",
    )
    source.add_argument(
        "--path",
        metavar="KIND",
        help=f"{', '.join(PATHS)}, or a camera_path.json (default: what suits the capture)",
    )
    group.add_argument(
        "--through",
        metavar="A,B,...",
        help="the photos to interpolate through, by name or by index from 0 (default: all)",
    )
    group.add_argument(
        "--frames",
        type=whole_number(1, MAX_FRAMES),
        metavar="N",
        help="the number of frames (default: 120, or up to 600 for a long path)",
    )
    group.add_argument("--size", type=size, metavar="WxH", help="in pixels (default: the photos')")
    group.add_argument(
        "--fov",
        type=real_number(0.1, 179),
        metavar="DEGREES",
        help="the vertical field of view (default: the widest that the photos cover)",
    )


def _add_outputs(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--fps", type=real_number(0.1), help=f"a video's frames a second (default: {DEFAULT_FPS})"
    )
    group.add_argument(
        "--depth", action="store_true", help="also write depth, in scene units and as a picture"
    )
    group.add_argument("--confidence", action="store_true", help="also write the confidence")
    group.add_argument("--stereo", choices=STEREO_LAYOUTS, help="render a view for each eye")
    group.add_argument(
        "--baseline",
        type=real_number(),
        metavar="X",
        help="between the eyes, in scene units (default: 1/30 of the nearest depth)",
    )


def size(text: str) -> Size:
    """An argparse type: a width and a height."""
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise argparse.ArgumentTypeError(f"must be a width and a height like 640x480, not {text!r}")
    return int(match[1]), int(match[2])


def run(args: argparse.Namespace) -> None:
    file = _cameras_file(args)
    _check_options(args, file)
    job = Job(args)
    options = given(args, "fps", "depth", "confidence", "stereo", "baseline")
    if file is None:
        cameras = _path(job.scene, args)
    else:
        cameras, options["names"] = load_cameras(file, job.scene, **given(args, "pixel_center"))
        cameras = [reframed(camera, args.size, args.fov) for camera in cameras]
        options.setdefault("fps", frame_rate(file))
        if Capture(job.scene).strays(cameras):
            warnings.warn(
                f"the cameras of {file} are far from the photos, or face away from what those "
                "show; they must be in the scene's own coordinates",
                stacklevel=1,
            )
    tour = Tour(job.scene, cameras, args.output, **options)
    check_outputs(tour.files(), [*job.inputs(), file])
    kept = len(cameras) - tour.render(job.fit(), scheduler=args.scheduler)
    resumed = f" ({kept} kept from an earlier run)" if kept else ""
    print(f"Wrote {len(cameras)} view{'s' * (len(cameras) > 1)} to {args.output}{resumed}")


def _cameras_file(args: argparse.Namespace) -> Path | None:
    if args.path is None or args.path in PATHS:
        return args.cameras
    if not Path(args.path).is_file():
        raise InputError(f"--path {args.path} is not a file, nor one of {', '.join(PATHS)}")
    return Path(args.path)


def _check_options(args: argparse.Namespace, file: Path | None) -> None:
    if file is not None and args.frames is not None:
        raise InputError(f"{file} has one camera for each frame; leave out --frames")
    if args.through is not None and (file or args.path not in (None, "interpolate")):
        raise InputError("--through chooses the photos of --path interpolate; leave one out")
    if args.baseline is not None and args.stereo is None:
        raise InputError("--baseline is the distance between two eyes; add --stereo")


def _path(scene: Scene, args: argparse.Namespace) -> list[Camera]:
    kind = output_kind(args.output)
    frames = args.frames or (1 if kind == "picture" else None)
    view = {"size": args.size, "fov": args.fov}
    if args.through is not None:
        stops = [_photo(stop.strip()) for stop in args.through.split(",")]
        return interpolate(scene, frames, through=stops, **view)
    if kind == "cloud" and args.path is None:
        return [reframed(camera, **view) for camera in evenly(scene.cameras, frames or CLOUD_VIEWS)]
    return PATHS.get(args.path, default_path)(scene, frames, **view)


def _photo(text: str) -> int | str:
    """A number is an index, unless it has leading zeros, as the stem of a name may."""
    return int(text) if re.fullmatch(r"0|[1-9]\d*", text) else text
