import json
from dataclasses import replace

import numpy as np
import pytest
from formats.captures import assert_same_cameras, colmap_binary

from pyfoe import InputError, Scene, load_scene
from pyfoe.io import load_cameras, write_colmap, write_scene, write_transforms
from pyfoe.scene import Lens


@pytest.mark.parametrize("format", ["colmap", "transforms"])
def test_scenes_round_trip(distorted, tmp_path, format):
    masks = [None, distorted.images[0][..., 0] > 99, None, None]
    names = ["a 1.jpg", "b/é", "c.png", "d/../../e.png"]
    write_scene(
        tmp_path / "new", Scene(distorted.images, distorted.cameras, names, masks=masks), format
    )
    scene = load_scene(tmp_path / "new")
    assert scene.names == ["a 1.png", "b/é.png", "c.png", "d/e.png"]
    assert_same_cameras(scene.cameras, distorted.cameras)
    np.testing.assert_array_equal(scene.images, distorted.images)
    np.testing.assert_array_equal(scene.mask(1), masks[1])


@pytest.mark.parametrize(
    "lens", [Lens(), Lens(radial=(0.1, 0, 0.3)), Lens(fisheye=True, radial=(0.1,))]
)
@pytest.mark.parametrize("write", [write_colmap, write_transforms])
def test_cameras_round_trip(made, tmp_path, write, lens):
    cameras = [
        replace(camera, lens=lens).resized(50 + i, 40) for i, camera in enumerate(made.cameras)
    ]
    write(tmp_path / "out.json", cameras, made.names)
    found, names = load_cameras(tmp_path / "out.json")
    assert names == made.names
    assert_same_cameras(found, cameras)


def test_each_key_is_written_at_one_level(made, tmp_path):
    for cameras in (made.cameras, [made.cameras[0], made.cameras[1].resized(9, 9)]):
        write_transforms(tmp_path / "a.json", cameras)
        document = json.loads((tmp_path / "a.json").read_text())
        assert not document.keys() & document["frames"][0].keys()


@pytest.mark.parametrize("write", [write_colmap, write_transforms])
def test_skew_is_not_dropped(made, tmp_path, write):
    skewed = replace(made.cameras[0], K=made.cameras[0].K + np.diag([0.5, 0], 1))
    with pytest.raises(InputError, match="skew"):
        write(tmp_path / "out", [skewed])
    assert not list(tmp_path.iterdir())


def test_nothing_is_written_over_or_beside_another_capture(made, tmp_path):
    model = colmap_binary(tmp_path, made).parent
    with pytest.raises(InputError, match=r"cameras.bin, which would be read instead"):
        write_colmap(model, made.cameras)
    with pytest.raises(InputError, match="not an empty folder"):
        write_scene(tmp_path, made)
