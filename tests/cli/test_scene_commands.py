import json
import shutil

import numpy as np
import pytest

from pyfoe import load_scene
from pyfoe.cli import demo, main
from pyfoe.evaluation import psnr
from pyfoe.io import read_image, write_image, write_transforms
from pyfoe.tour import save_camera_path, spiral


def test_render_names_and_sizes_pictures_after_the_cameras(succeeds, capture, still_life, tmp_path):
    cameras = [spiral(still_life, 3)[1], spiral(still_life, 3, size=(41, 37))[2]]
    write_transforms(tmp_path / "views.json", cameras, ["./test/r_0", "b.jpg"])
    succeeds("render", capture, "--cameras", tmp_path / "views.json", "-o", tmp_path / "out")
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["b.png", "r_0.png"]
    for name, camera in zip(["r_0.png", "b.png"], cameras, strict=True):
        assert psnr(read_image(tmp_path / "out" / name), still_life.true_image(camera)) > 22


def test_render_points_out_cameras_in_other_coordinates(capture, still_life, tmp_path, capsys):
    usual = still_life.cameras[1]
    for camera, strays in ((usual, False), (usual.with_pose(np.diag([1, -1, -1, 1])), True)):
        write_transforms(tmp_path / "views.json", [camera])
        views = ["--cameras", str(tmp_path / "views.json")]
        assert main(["render", str(capture), *views, "-o", str(tmp_path)]) == 0
        assert ("scene's own coordinates" in capsys.readouterr().err) == strays


def test_render_resumes(succeeds, capture, tmp_path):
    command = ("render", capture, "--path", "orbit", "--frames", 3, "--size", "32x20")
    succeeds(*command, "-o", tmp_path)
    (tmp_path / "0001.png").unlink()
    assert "2 kept" in succeeds(*command, "-o", tmp_path)
    assert read_image(tmp_path / "0001.png").shape == (20, 32, 3)


def test_render_interpolates_by_index_and_name(succeeds, capture, still_life, tmp_path):
    succeeds("render", capture, "--through", "2, view_005", "--frames", 2, "-o", tmp_path)
    for name, index in (("0000.png", 2), ("0001.png", 5)):
        assert psnr(read_image(tmp_path / name), still_life.images[index]) > 27


def test_render_follows_a_saved_path_at_its_rate(succeeds, capture, still_life, tmp_path):
    import av

    save_camera_path(tmp_path / "path.json", spiral(still_life, 3), fps=12)
    succeeds("render", capture, "--path", tmp_path / "path.json", "-o", tmp_path / "tour.mp4")
    with av.open(str(tmp_path / "tour.mp4")) as video:
        assert (video.streams.video[0].frames, video.streams.video[0].average_rate) == (3, 12)


@pytest.mark.parametrize(("name", "start"), [("view.png", b"\x89PNG"), ("cloud.ply", b"ply\n")])
def test_render_needs_nothing_but_the_outputs_name(succeeds, capture, tmp_path, name, start):
    succeeds("render", capture, "-o", tmp_path / name)
    assert [file.read_bytes()[:4] for file in tmp_path.iterdir()] == [start]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--path", "zigzag"], "nor one of spiral"),
        (["--frames", "0"], "must be from 1"),
        (["--size", "640"], "like 640x480"),
        (["--size", "99999x99999"], "past the limit"),
        (["--fov", "nan"], "must be from"),
        (["--prior-weight", "-1"], "at least 0"),
        (["--prior", "absent.npz"], "absent.npz"),
        (["--cameras", "absent.json"], "absent.json"),
        (["--cameras", "a.json", "--frames", "3"], "leave out --frames"),
        (["--path", "orbit", "--through", "0,1"], "--through"),
        (["--through", "0,nowhere"], "no photos are named 'nowhere'"),
        (["--baseline", "1"], "add --stereo"),
    ],
)
def test_render_refuses_bad_options_and_writes_nothing(fails, capture, tmp_path, options, message):
    assert message in fails("render", capture, "-o", tmp_path / "out", *options)
    assert not list(tmp_path.iterdir())


def test_no_command_overwrites_the_photos(fails, capture, tmp_path):
    folder = shutil.copytree(capture, tmp_path / "capture")
    shutil.copytree(folder / "images", folder / "images_old")
    for photos in (folder / "images", folder / "images_old"):
        views = ["--cameras", folder / "transforms.json"]
        assert "would overwrite" in fails("render", folder, *views, "-o", photos)
        assert "would overwrite" in fails("evaluate", folder, "-o", photos)


def test_evaluate_reports_the_scores_of_the_files_it_saves(succeeds, capture, tmp_path):
    report = json.loads(succeeds("evaluate", capture, "--json", "-o", tmp_path))
    assert report == json.loads((tmp_path / "scores.json").read_text())
    names = ["view_000.png", "view_008.png"]
    assert [view["name"] for view in report["views"]] == names
    scores = [psnr(read_image(tmp_path / n), read_image(capture / "images" / n)) for n in names]
    assert report["psnr"] == pytest.approx(np.mean(scores))
    assert report["psnr"] > report["nearest_photo_psnr"] + 3 and 0.5 < report["ssim"] < 1
    assert read_image(tmp_path / "errors" / names[0]).shape == (48, 64, 3)
    assert f"{report['psnr']:.2f}" in succeeds("evaluate", capture).splitlines()[-1]


def test_held_out_photos_reach_nothing_but_the_score(succeeds, capture, tmp_path):
    spoiled = shutil.copytree(capture, tmp_path / "spoiled")
    for index in (0, 5):
        write_image(spoiled / "images" / f"view_00{index}.png", np.zeros((48, 64, 3)))
    for folder, name in ((capture, "a"), (spoiled, "b")):
        succeeds("evaluate", folder, "--hold-out", 5, "-o", tmp_path / name)
    assert (tmp_path / "a/view_005.png").read_bytes() == (tmp_path / "b/view_005.png").read_bytes()


def test_a_fitted_file_stands_in_for_its_scene(succeeds, fails, capture, tmp_path, monkeypatch):
    def render(scene, *options):
        succeeds("render", scene, "-o", tmp_path / "view.png", *options)
        return read_image(tmp_path / "view.png")

    folder, saved = shutil.copytree(capture, tmp_path / "capture"), tmp_path / "fitted.npz"
    succeeds("fit", folder, "--preset", "best", "-o", saved)
    shutil.rmtree(folder)
    best, plain = (render(capture, "--preset", "best", *o) for o in ([], ["--prior-weight", 0]))
    score = json.loads(succeeds("evaluate", capture, "--preset", "best", "--json"))["psnr"]
    monkeypatch.setenv("PYFOE_CACHE", str(tmp_path / "another machine"))
    assert np.array_equal(render(saved), best) and not np.array_equal(best, plain)
    assert np.array_equal(render(saved, "--prior-weight", 0), plain)
    assert json.loads(succeeds("evaluate", saved, "--json"))["psnr"] == score
    assert "give it to 'pyfoe fit'" in fails("evaluate", saved, "--downscale", 2)
    assert "would overwrite" in fails("fit", saved, "-o", saved)
    saved.write_bytes(saved.read_bytes()[:5000])
    assert "damaged" in fails("evaluate", saved)


def test_the_demo_writes_a_render_beside_the_truth(succeeds, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "WIDTH", 80)
    monkeypatch.setattr(demo, "HEIGHT", 60)
    printed = succeeds("demo", "-o", tmp_path)
    score = psnr(read_image(tmp_path / "render.png"), read_image(tmp_path / "truth.png"))
    assert score > 24 and f"PSNR {score:.1f} dB" in printed
    assert len(load_scene(tmp_path / "still-life")) == demo.N_PHOTOS
