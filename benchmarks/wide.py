"""Every command and public function on a small and a large input: time, memory and stages.

    python benchmarks/wide.py CAPTURE [--only PART ...]

CAPTURE is any scene with photos at least 1600 pixels wide. It is read 400 and 1600 pixels wide, so
the large input has 16 times the pixels. Each case runs in a new process, and the cache of depth
maps starts empty. `pyfoe view` is timed by viewer.py, and `pyfoe poses` is COLMAP's time.
"""

import argparse
import io
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import Counter
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import best_time, in_fresh_process, machine, print_table, timed
from masks import text_mask

import pyfoe
from pyfoe import cli, evaluation, kernels, restoration, solvers, tour
from pyfoe.base.threads import thread_map
from pyfoe.candidates.modes import color_modes
from pyfoe.io import resample, write_colmap, write_image, write_scene
from pyfoe.prior import shipped
from pyfoe.prior.library import PatchLibrary
from pyfoe.scene.synthetic import make_scene

WIDTHS = (400, 1600)
PACKAGE = Path(pyfoe.__file__).parent

# In this order: the first fills the cache of depth maps for the next two.
COMMANDS = [
    "fit SCENE -o fitted.npz",
    "render SCENE -o view.png",
    "render fitted.npz -o cloud.ply --frames 1",
    "render SCENE -o tour.mp4 --frames 4 --preset fast",
    "render SCENE -o tour.gif --frames 4 --preset preview --depth",
    "evaluate SCENE --preset fast",
    "inspect SCENE",
    "learn photo.png -o prior.npz --iterations 100",
    "denoise noisy.png -o clean.png",
    "inpaint photo.png mask.png -o filled.png",
]


@cache
def stage_of_file(name):
    file = Path(name)
    if file.is_relative_to(PACKAGE) and file.parent.name not in ("base", "kernels"):
        return f"{file.parent.name}.{file.stem}"
    return "imports" if "importlib" in name else None


def stage_of(frame):
    """The innermost module on a stack that has a subject of its own; None for a waiting thread."""
    if frame.f_code.co_name in ("wait", "_wait_for_tstate_lock"):
        return None
    stages = (stage_of_file(caller.f_code.co_filename) for caller, _ in traceback.walk_stack(frame))
    return next(filter(None, stages), None)


@contextmanager
def sampling():
    """Count the stages that the threads are in, 100 times a second."""
    counts, done = Counter(), threading.Event()

    def sample():
        while not done.wait(0.01):
            counts.update(filter(None, map(stage_of, sys._current_frames().values())))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield counts
    finally:
        done.set()
        sampler.join()


def profiled(set_up, *arguments):
    """Seconds and main stages of the call that `set_up` returns."""
    call = set_up(*arguments)
    with sampling() as counts, redirect_stdout(io.StringIO()):
        _, seconds = timed(call)
    shares = (f"{stage} {n / counts.total():.0%}" for stage, n in counts.most_common(2))
    return seconds, ", ".join(shares)


def measure(set_up, *arguments):
    (seconds, stages), _, megabytes = in_fresh_process(profiled, set_up, *arguments)
    print(f"{seconds:7.2f} s, {megabytes:4.0f} MB:", *arguments, file=sys.stderr)
    return seconds, round(megabytes), stages


def command(line, folder):
    def call():
        os.chdir(folder)
        if cli.main([*shlex.split(line), "--quiet"]):
            raise RuntimeError(f"pyfoe {line} failed")

    return call


def function(name, capture, downscale):
    """A call of a public function, with its input made ready."""
    scene = pyfoe.load_scene(capture, downscale)
    photo, camera, prior = scene.images[0], scene.cameras[len(scene) // 2], shipped()
    if name in solvers.SOLVERS:
        cube = color_modes(scene, camera, n_views=4, n_depths=16)
        weight = solvers.guess_prior_weight([cube], prior)
        return partial(solvers.solve, cube, prior, weight, name, max_iter=2, random_state=0)
    return partial(FUNCTIONS[name], scene, photo, camera, prior)


FUNCTIONS = {
    "FoEPrior.energy": lambda scene, photo, camera, prior: prior.energy(photo),
    "FoEPrior.energy_map": lambda scene, photo, camera, prior: prior.energy_map(photo),
    "FoEPrior.gradient": lambda scene, photo, camera, prior: prior.gradient(photo),
    "FoEPrior.sample": lambda scene, photo, camera, prior: prior.sample(photo, n_leaps=5),
    "PatchLibrary.fit": lambda scene, photo, *_: PatchLibrary().fit([photo]),
    "estimate_noise": lambda scene, photo, *_: restoration.estimate_noise(photo),
    "psnr": lambda scene, photo, *_: evaluation.psnr(photo, photo[::-1]),
    "ssim": lambda scene, photo, *_: evaluation.ssim(photo, photo[::-1]),
    "color_modes": lambda scene, photo, camera, _: color_modes(scene, camera, n_depths=64),
    "default_path": lambda scene, *_: tour.default_path(scene),
    "write_scene": lambda scene, *_: write_scene(Path(tempfile.mkdtemp(), "copy"), scene),
}


def downscales(capture):
    return [pyfoe.load_scene(capture, 1).cameras[0].width / width for width in WIDTHS]


def print_pairs(title, cases):
    """One row for each name with its small and its large measurement."""
    rows = [
        [name, f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}", small_peak, peak, stages]
        for name, (small, small_peak, _), (large, peak, stages) in cases
    ]
    header = [title, "small s", "large s", "ratio", "small MB", "large MB", "stages when large"]
    print_table(header, rows)


def commands(capture, work):
    runs = []
    for downscale in downscales(capture):
        folder, photo = work / str(downscale), pyfoe.load_scene(capture, downscale).images[0]
        write_image(folder / "photo.png", photo)
        write_image(folder / "noisy.png", np.random.default_rng(0).normal(photo / 255, 0.1))
        write_image(folder / "mask.png", text_mask(photo.shape, 0))
        scene = f"{shlex.quote(str(capture))} --downscale {downscale}"
        runs.append([measure(command, line.replace("SCENE", scene), folder) for line in COMMANDS])
    print_pairs("pyfoe", zip(COMMANDS, *runs, strict=True))


def functions(capture, work):
    names, sizes = [*FUNCTIONS, "icm", "sa", "clo", "cluster"], downscales(capture)
    print_pairs(
        "Function", ([n, *(measure(function, n, capture, s) for s in sizes)] for n in names)
    )


def write_crowd(folder, count):
    """A capture of this many different 504x378 photos, enlarged from quickly made ones."""
    made = make_scene(count, 84, 63, random_state=77)
    names = [f"{view:04d}.jpg" for view in range(count)]

    def write(view):
        write_image(folder / "images" / names[view], resample(made.images[view], (504, 378)))

    thread_map(write, range(count))
    write_colmap(folder / "sparse", [c.resized(504, 378) for c in made.cameras], names, made.points)


def extremes(capture, work):
    for count in (60, 600):
        write_crowd(work / f"{count}-photos", count)
    small = f"{shlex.quote(str(capture))} --downscale {downscales(capture)[0]}"
    lines = [
        "demo",
        "render 60-photos -o 60.webp --frames 6 --preset fast",
        "render 600-photos -o 600.webp --frames 6 --preset fast",
        "render SMALL -o 30.mp4 --frames 30 --size 160x120 --preset preview",
        "render SMALL -o 300.mp4 --frames 300 --size 160x120 --preset preview",
        "render SMALL -o large.png --size 4032x3024",
    ]
    rows = [[line, *measure(command, line.replace("SMALL", small), work)] for line in lines]
    asking = partial(subprocess.run, [sys.executable, "-m", "pyfoe", "--help"], capture_output=True)
    print_table(
        ["pyfoe", "seconds", "peak MB", "stages"], [["--help", best_time(asking), "", ""], *rows]
    )


def builds(capture, work):
    scene, rows = pyfoe.load_scene(capture, downscales(capture)[0]), []
    render = partial(pyfoe.NovelViewSynthesizer().fit(scene).predict, tour.default_path(scene)[0])
    render()
    for build in kernels.available():
        kernels.select(build)
        rows.append([build, best_time(render, 2)])
    kernels.select(kernels.available()[0])
    print_table(["Kernels", "seconds for a small view"], rows)


def shapes(capture, work):
    """Arithmetic rates for other patch sizes, experts, channels and labels, and in each build."""
    import labelling
    import prior

    prior.rates(None)
    labelling.sizes(None)


def main():
    parts = {part.__name__: part for part in (commands, functions, extremes, builds, shapes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("capture", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as work:
        os.environ.update(PYFOE_CACHE=str(Path(work, "cache")), TMPDIR=work)
        for name in args.only:
            parts[name](args.capture.absolute(), Path(work))


if __name__ == "__main__":
    main()
