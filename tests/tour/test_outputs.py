import sys

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from pyfoe import InputError, NotFittedError, NovelViewSynthesizer
from pyfoe.base.arrays import to_bytes
from pyfoe.base.errors import MissingExtraError
from pyfoe.evaluation import psnr
from pyfoe.io import read_image
from pyfoe.tour import Tour, render_path, spiral
from pyfoe.tour.frame import Stereo
from pyfoe.tour.store import file_stems


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_frames_and_layers_are_those_of_the_synthesizer(synthesizer, path, tmp_path):
    assert render_path(synthesizer, path, tmp_path, depth=True, confidence=True) == len(path)
    assert len(listing(tmp_path)) == 4 * len(path)
    result = synthesizer.optimize(path[3])
    assert np.array_equal(read_image(tmp_path / "0003.png"), to_bytes(result.image))
    assert np.array_equal(np.load(tmp_path / "depth/0003.npy"), result.depth)
    assert np.array_equal(read_image(tmp_path / "confidence/0003.png"), to_bytes(result.confidence))
    brightness = read_image(tmp_path / "depth/0003.png").mean(axis=2)
    assert np.corrcoef(brightness.ravel(), 1 / result.depth.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("size", [(64, 48), (63, 47)])
def test_mp4_plays_the_frames_at_their_rate(synthesizer, scene, tmp_path, size):
    path = spiral(scene, 4, size=size)
    render_path(synthesizer, path, tmp_path / "tour.mp4", fps=29.97)
    with av.open(str(tmp_path / "tour.mp4")) as video:
        stream = video.streams.video[0]
        codec = stream.codec_context
        assert (codec.width, codec.height, codec.pix_fmt) == (64, 48, "yuv420p")
        assert float(stream.average_rate) == pytest.approx(29.97, abs=0.01)
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(stream)]
    for frame, camera in zip(frames, path, strict=True):
        assert psnr(frame[: size[1], : size[0]], synthesizer.predict(camera)) > 24
    assert [entry.name for entry in tmp_path.iterdir()] == ["tour.mp4"]


@pytest.mark.parametrize("name", ["tour.webp", "tour.GIF"])
def test_animations_loop_through_the_frames(synthesizer, path, tmp_path, name):
    render_path(synthesizer, path, tmp_path / name)
    with Image.open(tmp_path / name) as animation:
        assert animation.info["loop"] == 0
        milliseconds = 0
        for frame, camera in zip(ImageSequence.Iterator(animation), path, strict=True):
            assert psnr(np.asarray(frame.convert("RGB")), synthesizer.predict(camera)) > 24
            milliseconds += frame.info["duration"]
    assert milliseconds == pytest.approx(1000 * len(path) / 30, abs=5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("v.jpg", ["v-confidence.jpg", "v-depth.jpg", "v-depth.npy", "v.jpg"]),
        ("v.webp", ["v-confidence.webp", "v-depth.webp", "v-depth/0000.npy", "v.webp"]),
    ],
)
def test_layers_lie_beside_a_single_file(synthesizer, scene, path, tmp_path, name, expected):
    tour = Tour(scene, path[:1], tmp_path / name, depth=True, confidence=True)
    tour.render(synthesizer)
    assert listing(tmp_path) == expected
    assert {tmp_path / file for file in expected} <= set(tour.files())


def test_a_cloud_lies_on_the_true_surfaces_without_repeats(synthesizer, scene, path, tmp_path):
    render_path(synthesizer, path, tmp_path / "cloud.ply")
    header, body = (tmp_path / "cloud.ply").read_bytes().split(b"end_header\n")
    vertices = np.frombuffer(body, [("position", "<f4", 3), ("color", "u1", 3)])
    assert f"\nelement vertex {len(vertices)}\n" in header.decode()
    assert 0.4 < len(vertices) / (64 * 48) < 2
    pixels, depth, seen = path[0].project(vertices["position"])
    x, y = pixels[seen].astype(int).T
    assert np.median(np.abs(depth[seen] / scene.true_depth(path[0])[y, x] - 1)) < 0.05
    colors = scene.true_image(path[0])[y, x]
    assert np.median(np.abs(vertices["color"][seen] / 255 - colors)) < 0.04


def test_eyes_agree_at_the_convergence_depth_and_cross_in_front_of_it(path):
    left, right = Stereo("anaglyph", baseline=0.2, convergence=5).eyes(path[0])
    assert (right.center - left.center) @ path[0].rotation.T == pytest.approx((0.2, 0, 0))
    points = path[0].unproject([(10, 10), (10, 10)], [5, 2])
    at_screen, in_front = left.project(points)[0] - right.project(points)[0]
    assert at_screen == pytest.approx((0, 0), abs=1e-9)
    assert in_front[0] > 1 and in_front[1] == pytest.approx(0, abs=1e-9)


def test_an_anaglyph_has_the_left_eye_in_red(synthesizer, path, tmp_path):
    for layout in ("side-by-side", "anaglyph"):
        render_path(synthesizer, path[:1], tmp_path / f"{layout}.png", stereo=layout, baseline=0.4)
    left, right = np.hsplit(read_image(tmp_path / "side-by-side.png"), 2)
    anaglyph = read_image(tmp_path / "anaglyph.png")
    assert psnr(left, right) < 25
    assert np.array_equal(anaglyph[..., 1:], right[..., 1:])
    assert psnr(anaglyph[..., 0], np.asarray(Image.fromarray(left).convert("L"))) > 50


@pytest.mark.parametrize(
    ("names", "stems"),
    [
        (["./test/r_0", "images/a.b.JPG", "v1.5", "c:\\x\\d.png"], ["r_0", "a.b", "v1.5", "d"]),
        (["left/0.png", "right/0.png", "1.png"], ["left_0", "right_0", "1"]),
        (["a.png", "A.jpg", "a-2", "a"], ["a", "A-2", "a-2-2", "a-3"]),
        (["../../x", "/tmp/x", "..", ""], ["x", "tmp_x", "view", "view-2"]),
    ],
)
def test_names_become_distinct_files_inside_the_folder(names, stems):
    found = file_stems(names)
    assert len({stem.casefold() for stem in found}) == len(names)
    assert found == stems


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tour.avi", {}, "does not write .avi"),
        ("one.png", {}, "holds one picture"),
        ("tour.gif", {"fps": 60}, "frame rate"),
        ("cloud.ply", {"stereo": "anaglyph"}, "no use for stereo"),
        ("frames", {"stereo": "crossed"}, "side-by-side or anaglyph"),
        ("frames", {"names": ["a"]}, "5 cameras but 1 names"),
    ],
)
def test_impossible_outputs_are_refused_before_rendering(scene, path, name, options, message):
    with pytest.raises(InputError, match=message):
        Tour(scene, path, name, **options)


def test_a_video_needs_views_of_one_size(scene, path):
    with pytest.raises(InputError, match="2 sizes"):
        Tour(scene, [path[0], path[1].resized(32, 24)], "tour.webp")


def test_mp4_names_its_extra_before_rendering(scene, path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=r"\[video\]"):
        Tour(scene, path, "tour.mp4")


def test_the_synthesizer_must_be_fitted(path, tmp_path):
    with pytest.raises(NotFittedError):
        render_path(NovelViewSynthesizer(), path, tmp_path)
