"""COLMAP itself as the authority, in a child process: it does not mix with Pillow."""

import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from formats.captures import assert_same_cameras

from pyfoe.io import load_cameras, write_colmap
from pyfoe.io.formats.colmap_models import MODELS

pytestmark = pytest.mark.skipif(not find_spec("pycolmap"), reason="needs the sfm extra")

VALUES = {
    "f": 500,
    "fx": 500,
    "fy": 520,
    "cx": 310,
    "cy": 250,
    "k1": 0.11,
    "k2": -0.04,
    "k3": 0.02,
    "k4": 0.005,
}
VALUES |= {
    "p1": 0.003,
    "p2": -0.002,
    "d1": 0.05,
    "d2": 0.01,
    "d3": -0.003,
    "s1": 0.004,
    "s2": -0.001,
}
SCRIPT = """
import json, sys, numpy, pycolmap
points, model = numpy.array(json.load(sys.stdin)), pycolmap.Reconstruction(sys.argv[1])
model.write_binary(sys.argv[2])
pixels = {i.name: [i.project_point(p).tolist() for p in points] for i in model.images.values()}
json.dump(pixels, sys.stdout)
"""


def ask_colmap(model, binary, points):
    binary.mkdir()
    command = [sys.executable, "-c", SCRIPT, model, binary]
    return json.loads(
        subprocess.check_output(command, input=json.dumps(points.tolist()), text=True)
    )


def test_every_model_projects_as_in_colmap(tmp_path):
    cameras, images = [], []
    for number, (model, names) in enumerate(MODELS.items(), 1):
        if names:
            cameras.append(
                f"{number} {model} 640 480 {' '.join(str(VALUES[n]) for n in names.split())}\n"
            )
            images.append(
                f"{number} 0.98 0.08 -0.18 0.0282842712474619 0.5 0.2 3 {number} {model}\n\n"
            )
    for name, lines in {"cameras": cameras, "images": images, "points3D": []}.items():
        (tmp_path / f"{name}.txt").write_text("".join(lines))
    points = np.random.default_rng(0).uniform(-1, 1, (40, 3))
    ours, names = load_cameras(tmp_path)
    write_colmap(tmp_path / "written", ours, names, points)
    for model in (tmp_path, tmp_path / "written"):
        expected = ask_colmap(model, model / "binary", points)
        for camera, name in zip(ours, names, strict=True):
            np.testing.assert_allclose(
                camera.project(points)[0], expected[name], atol=1e-6, err_msg=name
            )
            depths = camera.project(points)[1]
            np.testing.assert_allclose(camera.unproject(expected[name], depths), points, atol=1e-7)
        assert_same_cameras(load_cameras(model / "binary").cameras, ours)
