import numpy as np
import pytest
from scipy import ndimage

from pyfoe import ColorCube, InputError, Scene, kernels
from pyfoe.base.threads import use_threads
from pyfoe.candidates.modes import color_modes
from pyfoe.evaluation.scores import psnr
from pyfoe.scene import Lens
from pyfoe.scene.synthetic import make_scene

LIMIT, MERGE_LIMIT = 0.3**2, 0.1**2


@pytest.fixture(scope="module")
def scene():
    return make_scene(9)


def picture(cube):
    return cube.image(cube.cheapest())


def plain_modes(photos, matrices, ray, planes):
    """(cost, depth, colour) of one ray's modes, cheapest first."""
    modes = []
    for depth in planes:
        samples = []
        for photo, matrix in zip(photos, matrices, strict=True):
            x, y, z = matrix @ (*ray, 1 / depth)
            where = np.array([[y / z] * 4, [x / z] * 4, range(4)])
            *color, shown = ndimage.map_coordinates(photo / 255, where, order=1, mode="nearest")
            if z > 0 and shown > 0.002:
                samples.append(color)
        samples, mode = np.reshape(samples, (-1, 3)), (np.inf, depth, None)

        def gaps(color, samples=samples):
            return np.square(samples - color).sum(1)

        if len(samples):
            color = min(samples, key=lambda color: gaps(color).clip(0, LIMIT).sum().round(6))
            for _ in range(2):
                color = samples[gaps(color) < LIMIT].mean(0)
            cost = LIMIT + (gaps(color).clip(0, LIMIT) - LIMIT).sum() / len(photos)
            mode = cost, depth, color
        modes.append(mode)
    costs = [np.inf, *(mode[0] for mode in modes), np.inf]
    minima = [mode for i, mode in enumerate(modes) if costs[i] > mode[0] <= costs[i + 2]]
    kept = []
    for mode in sorted(minima, key=lambda mode: mode[0]):
        if all(np.square(mode[2] - other[2]).sum() > MERGE_LIMIT for other in kept):
            kept.append(mode)
    return kept


def test_the_kernel_equals_numpy(build):
    rng = np.random.default_rng(0)
    photos = rng.integers(70, 190, (7, 12, 14, 4), np.uint8)
    photos[0, :6, :, 3] = photos[1, :, :9, 3] = 0
    matrices = np.tile(np.float32([[9, 0, 2, 0], [0, 8, 2, 0], [0, 0, 1, 0]]), (7, 1, 1))
    matrices[:, :2, 3] = rng.normal(0, 4, (7, 2))
    matrices[2, 2, 3] = -1.5  # the nearer planes are behind this photo
    rays = np.dstack([rng.random((2, 19, 2)), np.ones((2, 19))]).astype(np.float32)
    planes = 1 / np.linspace(0.1, 1, 12, dtype=np.float32)
    colors, costs, depths = (np.empty((2, 19, 4, *more), np.float32) for more in ([3], [], []))
    textures = list(photos.view(np.uint32)[..., 0])
    kernels.stereo.color_modes(
        textures, matrices, rays, planes, LIMIT, MERGE_LIMIT, colors, costs, depths, 0, 2
    )
    assert np.isinf(costs).any() and np.isfinite(costs[..., 2]).any()
    for pixel in np.ndindex(2, 19):
        expected = plain_modes(photos, matrices, rays[pixel], planes)[:4]
        assert np.isfinite(costs[pixel]).sum() == len(expected)
        for label, mode in enumerate(expected):
            found = [costs[pixel][label], depths[pixel][label], *colors[pixel][label]]
            np.testing.assert_allclose(found, np.hstack(mode), atol=1e-5)


def test_the_true_colour_and_depth_are_among_the_candidates(scene):
    camera = scene.cameras[0]
    cube, truth = color_modes(scene[1:], camera), scene.true_image(camera)
    ColorCube(cube.colors, cube.costs, cube.depths, cube.confidence)
    errors = np.square(cube.colors - truth[:, :, None]).sum(-1) + np.isinf(cube.costs)
    assert psnr(cube.image(errors.argmin(-1)), truth) > psnr(picture(cube), truth) + 1.5 > 24
    assert np.median(np.abs(cube.depths[..., 0] / scene.true_depth(camera) - 1)) < 0.06
    with use_threads(1):
        np.testing.assert_array_equal(color_modes(scene[1:], camera).colors, cube.colors)


@pytest.mark.parametrize("lens", [Lens(radial=(0.4,)), Lens(fisheye=True)])
def test_lenses_of_the_photos_and_of_the_new_view_are_honoured(scene, lens):
    bent = make_scene(9, lens=lens)
    for photos, view in [(bent, scene), (scene, bent)]:
        image = picture(color_modes(photos[1:], view.cameras[0]))
        right, wrong = (psnr(image[4:-4, 4:-4], s.images[0][4:-4, 4:-4]) for s in (view, photos))
        assert right > max(22, wrong + 2)


def test_masked_pixels_reach_no_candidate(scene):
    mask = np.ones((72, 96), bool)
    mask[20:50, 30:60] = False

    def cube_with(paint):
        images = [np.where(mask[..., None], image, np.uint8(paint)) for image in scene.images]
        masked = Scene(images, scene.cameras, masks=[mask] * len(scene), points=scene.points)
        return color_modes(masked, scene.cameras[0], n_depths=16)

    np.testing.assert_array_equal(cube_with(0).colors, cube_with(255).colors)


def test_what_no_photo_shows_is_filled_and_has_no_confidence(scene):
    camera = scene.cameras[0]
    away = camera.with_pose(np.diag([-1, 1, -1, 1]) @ camera.cam_from_world)
    cube = color_modes(scene, away, n_depths=8)
    assert (np.isfinite(cube.costs).sum(-1) == 1).all() and np.isinf(cube.depths).all()
    assert cube.confidence.max() == 0
    np.testing.assert_allclose(picture(cube) - scene.background, 0, atol=1e-6)


@pytest.mark.parametrize("views", [[0], [0, 0]])
def test_one_photo_or_identical_ones_give_that_photo(scene, views):
    few = Scene([scene.images[0]] * len(views), [scene.cameras[0]] * len(views), bounds=(1, 9))
    image = picture(color_modes(few, scene.cameras[0]))
    np.testing.assert_allclose(image[1:-1, 1:-1], scene.images[0][1:-1, 1:-1] / 255, atol=1e-3)


def test_a_view_of_one_pixel(scene):
    assert color_modes(scene, scene.cameras[0].resized(1, 1), 1, 1, 3).shape == (1, 1, 3, 3)


@pytest.mark.parametrize(
    "setting", [{"n_views": 17}, {"n_depths": 0}, {"n_labels": 1.5}, {"truncation": 50}]
)
def test_bad_settings_are_named(scene, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        color_modes(scene, scene.cameras[0], **setting)


def test_a_cube_past_the_limit_is_refused(scene):
    with pytest.raises(InputError, match="lower n_labels"):
        color_modes(scene, scene.cameras[0].resized(8000, 6000), n_labels=32)
