"""What the renderer makes of scenes whose true pictures are known."""

from dataclasses import replace

import numpy as np
import pytest

from pyfoe import Camera, NovelViewSynthesizer, Scene, kernels
from pyfoe.candidates import renderer, sources
from pyfoe.candidates.geometry import cropped
from pyfoe.evaluation.scores import psnr
from pyfoe.prior import shipped
from pyfoe.scene import Lens
from pyfoe.scene.camera import look_at
from pyfoe.scene.synthetic import make_scene


def held_out_score(scene, synthesizer, index=0):
    others = scene[[other for other in range(len(scene)) if other != index]]
    return psnr(synthesizer.fit(others).predict(scene.cameras[index]), scene.images[index])


@pytest.mark.parametrize(
    ("preset", "least"),
    [("preview", 27), ("fast", 29), ("default", 30), ("best", 30), ("paper", 24)],
)
def test_each_preset_renders_a_held_out_view(scene, preset, least):
    settings = {"max_iter": 3, "prior": shipped()} if preset == "paper" else {}
    synthesizer = NovelViewSynthesizer.from_preset(preset, random_state=0, **settings)
    assert held_out_score(scene, synthesizer) > least


def test_the_experts_improve_the_picture(scene):
    without = held_out_score(scene, NovelViewSynthesizer(prior_weight=0))
    assert held_out_score(scene, NovelViewSynthesizer()) > without + 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"layout": "around", "n_views": 24, "backdrop": False, "points": False},
        {"layout": "walk"},
        {"lens": Lens(radial=(-0.2, 0.03), tangential=(0.01, 0))},
        {"lens": Lens(fisheye=True)},
    ],
)
def test_other_layouts_and_lenses(options):
    assert held_out_score(make_scene(**options), NovelViewSynthesizer(), 4) > 25


def test_depth_is_in_scene_units_and_confidence_marks_errors(scene):
    result = NovelViewSynthesizer().fit(scene[1:]).optimize(scene.cameras[0])
    truth = scene.true_depth(scene.cameras[0])
    assert np.median(np.abs(result.depth / truth - 1)) < 0.03
    error = np.abs(result.image - scene.images[0] / 255).mean(axis=-1)
    doubtful = result.confidence < np.quantile(result.confidence, 0.2)
    assert error[doubtful].mean() > 1.5 * error[~doubtful].mean()


@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_units_and_origin_do_not_matter(scene, unit):
    def moved(camera):
        center = unit * (camera.center + 1e4)
        return camera.with_pose(np.column_stack([camera.rotation, -camera.rotation @ center]))

    bounds = np.array(scene.depth_range(scene.cameras[0]))
    here = Scene(scene.images, scene.cameras, bounds=bounds)
    there = Scene(scene.images, [moved(camera) for camera in scene.cameras], bounds=unit * bounds)
    scores = [held_out_score(version, NovelViewSynthesizer()) for version in (here, there)]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)


def test_a_view_at_a_photo_gives_the_photo(scene):
    assert psnr(NovelViewSynthesizer().fit(scene).predict(scene.cameras[3]), scene.images[3]) > 38


def test_masked_pixels_reach_no_view(scene):
    mask = np.ones((72, 96), bool)
    mask[20:50, 30:60] = False
    spoiled = [
        np.where(mask[..., None], image, [255, 0, 255]).astype("u1") for image in scene.images
    ]
    masks = [mask if index % 2 else None for index in range(len(scene))]
    images = [spoiled[i] if i % 2 else scene.images[i] for i in range(len(scene))]
    masked = Scene(images[1:], scene.cameras[1:], masks=masks[1:], points=scene.points)
    assert psnr(NovelViewSynthesizer().fit(masked).predict(scene.cameras[0]), scene.images[0]) > 28


def test_transparent_photos_give_the_background_at_infinite_depth():
    scene = make_scene(24, layout="around", backdrop=False)
    alphas = [255 * np.isfinite(scene.true_depth(camera)) for camera in scene.cameras]
    images = [np.dstack(pair).astype(np.uint8) for pair in zip(scene.images, alphas, strict=True)]
    cut_out = Scene(images, scene.cameras, points=scene.points, background=(0, 0, 1))
    result = NovelViewSynthesizer().fit(cut_out[1:]).optimize(scene.cameras[0])
    assert psnr(result.image, cut_out.images[0]) > 20
    np.testing.assert_allclose(result.image[0, 0], (0, 0, 1), atol=1e-5)
    assert result.depth[0, 0] == np.inf


def test_what_no_photo_saw_is_filled_and_marked(scene):
    result = NovelViewSynthesizer().fit(scene).optimize(cropped(scene.cameras[0], -150, 0, 246, 72))
    assert result.confidence[:, :40].max() < 0.01 < 0.5 < np.median(result.confidence[:, 150:])
    assert np.abs(result.image[:, :40].mean() - result.image[:, 150:].mean()) < 0.2


def test_a_small_view_is_not_aliased():
    fine = make_scene(8, 256, 192)
    camera = fine.cameras[0].resized(64, 48)
    truth = fine.images[0].reshape(48, 4, 64, 4, 3).mean(axis=(1, 3)) / 255
    assert psnr(NovelViewSynthesizer.from_preset("fast").fit(fine[1:]).predict(camera), truth) > 29


def test_tiles_leave_no_seams(scene, monkeypatch):
    synthesizer = NovelViewSynthesizer().fit(scene[1:])
    whole = synthesizer.predict(scene.cameras[0])
    monkeypatch.setattr(renderer, "TILE", 40)
    assert psnr(synthesizer.predict(scene.cameras[0]), whole) > 48


def test_weights_change_smoothly_as_photos_come_and_go(scene):
    choose = NovelViewSynthesizer().fit(scene)._sources.choose
    start, end = scene.cameras[-1], scene.cameras[-2]
    weights = np.zeros((200, len(scene)))
    for row, share in zip(weights, np.linspace(0, 1, 200), strict=True):
        center = start.center + share * (end.center - start.center)
        indices, row[indices] = choose(start.with_pose(look_at(center, (0, 0, 0))), 4)
    assert (weights > 0).any(axis=0).sum() > 5
    assert np.abs(np.diff(weights, axis=0)).max() < 0.35


def test_every_build_gives_the_same_picture(scene, sweeps, monkeypatch, tmp_path):
    before, pictures = kernels.active, []
    try:
        for build in kernels.available():
            kernels.select(build)
            monkeypatch.setenv("PYFOE_CACHE", str(tmp_path / build))
            sources._depth_maps.clear()
            pictures.append(NovelViewSynthesizer().fit(scene[1:]).predict(scene.cameras[0]))
    finally:
        kernels.select(before)
    assert len(sweeps) == 9 * len(pictures)
    assert all(psnr(picture, pictures[0]) > 48 for picture in pictures)


AWKWARD = {
    "facing away": lambda c: c.with_pose(np.diag([-1, 1, -1, 1]) @ c.cam_from_world),
    "inside an object": lambda c: c.with_pose(look_at((0, 0, 0), (0, 0, 1))),
    "far away": lambda c: c.with_pose(look_at((0, 0, -1e9), (0, 0, 0))),
    "one pixel": lambda c: c.resized(1, 1),
    "one row": lambda c: c.resized(300, 1),
    "narrow": lambda c: Camera(20, 20, [[1e6, 0, 10], [0, 1e6, 10], [0, 0, 1]], c.cam_from_world),
    "wide": lambda c: Camera(20, 20, [[0.1, 0, 10], [0, 0.1, 10], [0, 0, 1]], c.cam_from_world),
    "folded lens": lambda c: replace(c, lens=Lens(radial=(-1.5,))),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("preset", ["default", "preview"])
@pytest.mark.filterwarnings("error")
def test_awkward_cameras_get_a_finite_picture(scene, name, preset):
    camera = AWKWARD[name](scene.cameras[0])
    result = NovelViewSynthesizer.from_preset(preset).fit(scene).optimize(camera)
    assert result.image.shape == (camera.height, camera.width, 3)
    assert 0 <= result.image.min() <= result.image.max() <= 1
    assert 0 <= result.confidence.min() <= result.confidence.max() <= 1
    assert (result.depth > 0).all()
    assert np.isfinite(result.energy)


@pytest.mark.parametrize("photos", [[2], [2, 2, 2]])
@pytest.mark.filterwarnings("error")
def test_photos_from_one_place_give_that_view_back(scene, photos):
    picture = NovelViewSynthesizer().fit(scene[photos]).predict(scene.cameras[2])
    assert psnr(picture, scene.images[2]) > 35


@pytest.mark.filterwarnings("error")
def test_tiny_photos(scene):
    cameras = [camera.resized(4, 3) for camera in scene.cameras]
    tiny = Scene([np.full((3, 4), 0.25)] * len(scene), cameras, bounds=(2, 9))
    np.testing.assert_allclose(
        NovelViewSynthesizer().fit(tiny).predict(cameras[0]), 0.25, atol=0.02
    )
