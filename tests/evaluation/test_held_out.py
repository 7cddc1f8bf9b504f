import numpy as np
import pytest

from pyfoe import InputError, NovelViewSynthesizer
from pyfoe.evaluation import error_map, evaluate, nearest_photo, psnr, ssim
from pyfoe.scene.camera import look_at
from pyfoe.scene.synthetic import make_scene


@pytest.fixture(scope="module")
def scene():
    return make_scene(10, 64, 48)


def test_scores_are_means_over_the_eight_bit_renders(scene):
    train, test = scene.split(5)
    renders = {}
    evaluation = evaluate(NovelViewSynthesizer().fit(train), test, renders.__setitem__)
    assert evaluation.names == test.names and renders[0].dtype == np.uint8
    for name, score in (("psnr", psnr), ("ssim", ssim)):
        expected = np.mean([score(renders[i], test.images[i]) for i in range(2)])
        assert getattr(evaluation.mean, name) == pytest.approx(expected)
    assert evaluation.mean.psnr > evaluation.mean.nearest_photo_psnr + 3


def test_photos_that_were_fitted_on_are_not_scored(scene):
    with pytest.raises(InputError, match=r"fitted on view_003\.png"):
        evaluate(NovelViewSynthesizer().fit(scene[1:]), scene[[0, 3]])


def test_the_nearest_photo_faces_the_same_way():
    scene = make_scene(8, 16, 12, layout="room", points=False)
    place = scene.cameras[2].center
    assert nearest_photo(scene, scene.cameras[2]) == 2
    turned = scene.cameras[2].with_pose(look_at(place, place + scene.cameras[6].rotation[2]))
    assert nearest_photo(scene, turned) in (5, 6, 7)


def test_error_maps_brighten_with_the_error():
    errors = np.linspace(0, 0.25, 30)[None]
    brightness = error_map(errors, np.zeros_like(errors))[0] @ (0.3, 0.6, 0.1)
    assert brightness[0] < 2 and brightness[-1] > 240 and (np.diff(brightness) > 0).all()
