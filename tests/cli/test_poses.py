from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial import procrustes

from pyfoe import load_scene
from pyfoe.cli import main
from pyfoe.io import list_images, read_image, sfm, write_image
from pyfoe.io.sfm.gathering import extract_frames
from pyfoe.scene.synthetic import make_scene

needs_colmap = pytest.mark.skipif(not find_spec("pycolmap"), reason="needs the sfm extra")


@needs_colmap
def test_photos_become_a_scene(tmp_path):
    made = make_scene(5, 320, 240, points=False)
    (tmp_path / "photos").mkdir()
    for view, pixels in enumerate(made.images):
        image = Image.fromarray(np.rot90(pixels))  # as a phone stores them
        image.getexif()[274] = 6
        image.save(tmp_path / "photos" / f"{view}.jpg", exif=image.getexif(), quality=95)
    assert (
        main(["poses", str(tmp_path / "photos"), "-o", str(tmp_path / "scene"), "--threads", "1"])
        == 0
    )
    scene = load_scene(tmp_path / "scene")
    assert np.abs(scene.images[2] - made.images[2].astype(int)).mean() < 6
    assert procrustes(*([camera.center for camera in s.cameras] for s in (made, scene)))[2] < 0.01


@needs_colmap
def test_failures_leave_nothing_behind(tmp_path, capsys):
    command = ["poses", str(tmp_path / "photos"), "-o", str(tmp_path / "scene")]
    for count, cause in ((2, "3 or more"), (3, "no poses were found")):
        for view in range(count):
            write_image(tmp_path / "photos" / f"{view}.png", np.zeros((32, 32)))
        assert main(command) == 1 and cause in capsys.readouterr().err
        assert [path.name for path in tmp_path.iterdir()] == ["photos"]


def test_a_missing_extra_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sfm.sys.modules, "pycolmap", None)
    assert main(["poses", str(tmp_path), "-o", str(tmp_path / "scene")]) == 1
    assert "'sfm' extra" in capsys.readouterr().err


def test_the_sharpest_frames_of_a_video_are_taken(tmp_path):
    av = pytest.importorskip("av")
    sharp = make_scene(1).images[0]
    with av.open(tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 25, width=96, height=72, bit_rate=10**7)
        for index in range(12):
            pixels = sharp if index in (1, 6, 11) else ndimage.gaussian_filter(sharp, (2, 2, 0))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    assert extract_frames(tmp_path / "clip.mp4", tmp_path / "frames", 3) == 3
    frames = list_images(tmp_path / "frames")
    assert [int(path.stem[-6:]) for path in frames] == [1, 6, 11]
    assert np.abs(read_image(frames[0]) - sharp.astype(int)).mean() < 12
