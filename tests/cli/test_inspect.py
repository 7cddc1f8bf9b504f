import json

import numpy as np
import pytest

from pyfoe import Scene
from pyfoe.cli import main
from pyfoe.io import read_image, write_scene
from pyfoe.scene.camera import GL_FLIP
from pyfoe.scene.synthetic import make_scene


@pytest.fixture(scope="module")
def made():
    return make_scene(6)


def test_a_good_capture(made, tmp_path, capsys):
    write_scene(tmp_path / "scene", made, "colmap")
    assert main(["inspect", str(tmp_path / "scene"), "-o", str(tmp_path / "plan.png")]) == 0
    text = capsys.readouterr().out
    for fact in ("COLMAP text", "6 with poses", "96x72", "pinhole", "sparse points", "agree with"):
        assert fact in text
    assert text.split("line of sight)")[1].count("o") == 6
    assert 0.002 < np.mean(read_image(tmp_path / "plan.png") < 200) < 0.2
    assert main(["inspect", str(tmp_path / "scene"), "--json", "--downscale", "2"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["sizes"] == {"48x36": 6} and facts["problem"] is None


def test_wrong_axes_fail_after_the_report(made, tmp_path, capsys):
    cameras = [camera.with_pose(GL_FLIP @ camera.cam_from_world) for camera in made.cameras]
    write_scene(tmp_path, Scene(made.images, cameras))
    assert main(["inspect", str(tmp_path)]) == 1
    output = capsys.readouterr()
    assert "DISAGREE" in output.out and "other camera axes" in output.err


@pytest.mark.filterwarnings("error")
def test_one_photo_and_no_overwriting(made, tmp_path, capsys):
    write_scene(tmp_path / "scene", made[:1])
    command = ["inspect", str(tmp_path / "scene"), "-o"]
    assert main([*command, str(tmp_path / "plan.png")]) == 0
    assert main([*command, str(tmp_path / "scene/images/view_000.png")]) == 1
    assert "would overwrite" in capsys.readouterr().err
