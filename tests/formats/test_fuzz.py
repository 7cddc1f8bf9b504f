"""A damaged file loads or raises an InputError, and nothing else. PYFOE_FUZZ sets the rounds."""

import json
import os
import random
import re

import numpy as np
import pytest
from formats import captures

from pyfoe import InputError, load_scene
from pyfoe.io import load_cameras, read_picture, write_image
from pyfoe.io.formats.arrays import read_ply_points

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

ROUNDS = int(os.environ.get("PYFOE_FUZZ", 40))
TOKENS = b'0 -1 1e308 1e-320 1e29 nan inf NaN null true [] {} "" "x" [[1]] \x00 \xff'.split()
TOKENS.append(b"9" * 30)


def mutate(data, rng):
    start = rng.randrange(len(data))
    words = list(re.finditer(rb'"[^"]*"|[\w.+-]+', data))
    kind = rng.randrange(6)
    if kind == 0:
        return data[:start]
    if kind == 1:
        return data[:start] + data[start + rng.randrange(1, 30) :]
    if kind == 2 or not words:
        return data[:start] + bytes([rng.randrange(256)]) + data[start + 1 :]
    if kind == 3:
        return data[:start] + rng.choice([b"\xff", b"\0", b"\x7f"]) * 8 + data[start + 8 :]
    word = rng.choice(words)
    return data[: word.start()] + rng.choice(TOKENS) + data[word.end() :]


def fuzz(paths, read):
    read()
    rng, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        path = rng.choice(paths)
        whole = path.read_bytes()
        path.write_bytes(mutate(whole, rng))
        try:
            read()
        except InputError as error:
            assert str(path.parents[2]) in str(error)  # a file is named
            refused += 1
        path.write_bytes(whole)
    assert refused


@pytest.mark.parametrize("write", captures.WRITERS)
def test_camera_files(made, tmp_path, write):
    captures.save_photos(tmp_path / "images", made)
    folder = write(tmp_path, made).parent
    fuzz(sorted(path for path in folder.iterdir() if path.is_file()), lambda: load_scene(tmp_path))


def test_transforms_with_every_key(nerf):
    extras = {
        "k1": 0.1,
        "applied_transform": np.eye(4).tolist(),
        "ply_file_path": "a.ply",
        "test_filenames": ["a"],
        "distortion_params": [0] * 6,
    }
    captures.edit_json(nerf / "transforms.json", lambda d: d.update(extras, frames=d["frames"][:1]))
    fuzz([nerf / "transforms.json"], lambda: load_scene(nerf))


def test_camera_paths(tmp_path):
    entry = {"camera_to_world": np.eye(4).ravel().tolist(), "fov": 50}
    documents = {
        "path.json": {"render_width": 64, "render_height": 48, "camera_path": [entry]},
        "dataparser_transforms.json": {"transform": np.eye(4)[:3].tolist(), "scale": 2},
    }
    paths = [captures.save(tmp_path / name, json.dumps(value)) for name, value in documents.items()]
    fuzz(paths, lambda: load_cameras(paths[0]))


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian"])
def test_point_clouds(tmp_path, form):
    columns = "".join(f"property float {axis}\n" for axis in "xyz")
    text = f"ply\nformat {form} 1.0\nelement vertex 2\n{columns}end_header\n{'1.5 ' * 6}"
    path = captures.save(tmp_path / "points.ply", text)
    fuzz([path], lambda: read_ply_points(path))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "ppm"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_pictures(tmp_path, suffix, dtype):
    path = tmp_path / f"picture.{suffix}"
    write_image(path, np.arange(36, dtype=dtype).reshape(3, 4, 3))
    fuzz([path], lambda: read_picture(path))
