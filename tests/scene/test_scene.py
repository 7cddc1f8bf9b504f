import pickle

import numpy as np
import pytest

from pyfoe import InputError, Scene
from pyfoe.base.storage import load_archive, save_archive
from pyfoe.scene.synthetic import make_scene


@pytest.fixture(scope="module")
def made():
    return make_scene(10, 64, 48)


def test_synthetic_photos_agree_with_their_depth(made):
    own, other = made.cameras[:2]
    points = own.rays() * made.true_depth(own)[..., None] @ own.rotation + own.center
    pixels, _, valid = other.project(points)
    columns, rows = pixels[valid].astype(int).T
    errors = np.abs(made.images[1][rows, columns] / 255 - made.true_image(own)[valid])
    assert np.median(errors) < 0.03 < np.median(np.abs(made.images[1] / 255 - made.true_image(own)))


def test_synthetic_scenes_follow_their_seed(made):
    assert make_scene(10, 64, 48).digest(3) == made.digest(3)
    assert make_scene(10, 64, 48, random_state=1).digest(3) != made.digest(3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 257,
        lambda image: (image.astype(np.uint16) * 257).astype(">u2"),
        lambda image: image / 255,
        lambda image: np.asfortranarray(image),
        lambda image: image.repeat(2, axis=1)[:, ::2],
        lambda image: np.dstack([image, np.full(image.shape[:2], 255, np.uint8)]),
    ],
)
def test_arrays_of_any_type_and_layout(made, convert):
    image = Scene([convert(made.images[0])], made.cameras[:1]).images[0]
    white = np.iinfo(image.dtype).max if image.dtype.kind == "u" else 1
    np.testing.assert_allclose(image / white, made.images[0] / 255, atol=1e-6)
    assert image.flags.c_contiguous and not image.flags.writeable


def test_arrays_are_copied_and_left_alone(made):
    gray = np.zeros((48, 64), np.uint8)
    scene = Scene([gray], made.cameras[:1])
    gray[:] = 9
    assert scene.images[0].shape == (48, 64, 3) and not scene.images[0].any()


def test_alpha_goes_over_the_background(made):
    image = np.full((48, 64, 4), (1.0, 0, 0, 0.25))
    scene = Scene([image], made.cameras[:1], background=(0, 0, 1))
    assert scene.images[0][0, 0].tolist() == [0.25, 0, 0.75]
    assert (scene.alpha(0) == 0.25).all() and scene.mask(0) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"images": []}, "from 1 to"),
        ({"images": [np.zeros((48, 64))] * 2}, "2 images but 1 cameras"),
        ({"images": [np.zeros((64, 48))]}, "48x64, but its camera is 64x48"),
        ({"images": [np.zeros((3, 48, 64))]}, "shape"),
        ({"images": [np.zeros((0, 0))]}, "shape"),
        ({"images": [np.full((48, 64), np.nan)]}, "NaN"),
        ({"images": [np.full((48, 64), 200.0)]}, "divide by 255"),
        ({"images": [np.zeros((48, 64), np.int64)]}, "int64"),
        ({"images": ["photo.jpg"]}, "read files with"),
        ({"cameras": [np.zeros((3, 4))]}, "singular"),
        ({"masks": [np.ones((2, 2))]}, "mask"),
        ({"bounds": (3, 2)}, "near <= far"),
        ({"points": [(0, 0, np.inf)]}, "infinite"),
        ({"points": [(0, 0, 1)], "observations": [[1]]}, "indices"),
        ({"background": "white"}, "background"),
    ],
)
def test_bad_scenes_are_refused(made, change, cause):
    with pytest.raises(InputError, match=cause):
        Scene(**{"images": made.images[:1], "cameras": made.cameras[:1], **change})


def test_splits(made):
    train, test = made.split()
    assert test.names == [made.names[0], made.names[8]] and len(train) == 8
    own = Scene(made.images, made.cameras, splits=["train"] * 6 + ["val"] + ["test"] * 3)
    assert list(map(len, own.split())) == [6, 3]
    with pytest.raises(InputError, match="one photo"):
        made[:1].split()


def test_a_subset_drops_points_that_need_other_views(made):
    points = [(0, 0, 0), (1, 0, 0), (2, 0, 0)]
    scene = Scene(
        made.images[:3], made.cameras[:3], points=points, observations=[[0, 1], [0, 2], [1, 2]]
    )
    subset = scene[[2, 1]]
    assert subset.points.tolist() == [[2, 0, 0]] and subset.cameras == made.cameras[2:0:-1]


def test_digest_follows_photo_mask_and_camera(made):
    image, camera = made.images[0], made.cameras[0]
    changed = image.copy()
    changed[5, 5, 1] ^= 1
    scenes = [
        Scene([image], [camera]),
        Scene([changed], [camera]),
        Scene([image], made.cameras[1:2]),
        Scene([image], [camera], masks=[image[..., 0] > 9]),
    ]
    assert len({scene.digest(0) for scene in scenes}) == 4
    assert scenes[0].digest(0) == made.digest(0)


def test_archives_and_pickles_hold_the_whole_scene(made, tmp_path):
    images = [np.dstack([image, image[..., 0]]) for image in made.images]
    masks = [made.images[0][..., 1] > 99] + [None] * 9
    scene = Scene(
        images,
        made.cameras,
        masks=masks,
        points=made.points,
        observations=made.observations,
        background=0,
    )
    expected = scene.depth_range(made.cameras[0])
    save_archive(tmp_path / "scene.npz", "scene", 1, *scene.to_archive())
    header, arrays = load_archive(tmp_path / "scene.npz", "scene", 1)
    for copy in (Scene.from_archive(header, arrays), pickle.loads(pickle.dumps(scene))):
        assert [copy.digest(i) for i in range(10)] == [scene.digest(i) for i in range(10)]
        assert copy.depth_range(made.cameras[0]) == expected and copy.background == (0, 0, 0)
    del arrays["color_3"]
    with pytest.raises(InputError, match="damaged"):
        Scene.from_archive(header, arrays)


def test_projection_matrices_in_a_left_handed_world(made):
    matrices = np.array([camera.K @ camera.cam_from_world[:3] for camera in made.cameras])
    np.testing.assert_allclose(
        Scene(made.images, -matrices).cameras[4].center, made.cameras[4].center
    )
    for points in (None, made.points * (1, 1, -1)):
        with pytest.warns(UserWarning, match="left-handed"):
            scene = Scene(made.images, matrices * (1, 1, -1, 1), points=points)
        np.testing.assert_allclose(
            scene.cameras[4].cam_from_world, made.cameras[4].cam_from_world, atol=1e-9
        )


def test_projective_frames_get_a_warning(made):
    shear = np.eye(4) + np.diag([0.5, 0, 0], 1)
    with pytest.warns(UserWarning, match="projective"):
        Scene(made.images, [c.K @ c.cam_from_world[:3] @ shear for c in made.cameras])
