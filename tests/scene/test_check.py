from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pyfoe import Camera, InputError, Scene
from pyfoe.scene import assess_poses, check_poses
from pyfoe.scene.camera import GL_FLIP, intrinsic_matrix, look_at
from pyfoe.scene.synthetic import make_scene

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def made():
    return make_scene(12, 128, 96, points=False)


def with_poses(scene, change):
    return Scene(scene.images, [camera.with_pose(change(camera)) for camera in scene.cameras])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda camera: GL_FLIP @ camera.cam_from_world, "other camera axes: negate y and z"),
        (lambda camera: camera.world_from_cam, "poses are inverted"),
        (lambda camera: camera.world_from_cam @ GL_FLIP, "inverted"),
        (lambda camera: np.column_stack([camera.rotation, camera.center]), "centres"),
    ],
)
def test_wrong_conventions_are_named(made, change, cause):
    with pytest.raises(InputError, match=cause):
        check_poses(with_poses(made, change))


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ([*range(1, 12), 0], "out of step"),
        (range(11, -1, -1), "reversed"),
        ([0, 1, 9, 3, 4, 5, 6, 7, 8, 2, 10, 11], "view_002.png fits the pose of view_009.png"),
        ([7, 3, 10, 0, 8, 11, 2, 9, 5, 1, 4, 6], "wrong order"),
    ],
)
def test_wrong_pairing_is_named(made, order, cause):
    with pytest.raises(InputError, match=cause):
        check_poses(Scene([made.images[i] for i in order], made.cameras, made.names))


def test_names_sorted_as_text_are_noticed(made):
    order = sorted(range(12), key=str)
    with pytest.raises(InputError, match="pad the names"):
        check_poses(
            Scene([made.images[i] for i in order], made.cameras, [f"{i}.jpg" for i in order])
        )


@pytest.mark.parametrize(
    ("views", "change", "cause"),
    [
        ([4], lambda image: np.rot90(image, 2), "view_004.png is rotated by 180"),
        ([4], np.fliplr, "view_004.png is mirrored"),
        (range(12), lambda image: np.rot90(image, 2), "photos are rotated by 180"),
    ],
)
def test_turned_photos_are_named(made, views, change, cause):
    images = [change(image) if i in views else image for i, image in enumerate(made.images)]
    with pytest.raises(InputError, match=cause):
        check_poses(Scene(images, made.cameras, made.names))


def test_intrinsics_of_another_size_are_named(made):
    cameras = [replace(camera, K=camera.K * [[4], [4], [1]]) for camera in made.cameras]
    with pytest.raises(InputError, match="another size"):
        check_poses(Scene(made.images, cameras))


def test_one_misplaced_camera_is_only_a_warning(made):
    tilt = Rotation.from_euler("xz", (8, 25), degrees=True).as_matrix()
    cameras = list(made.cameras)
    cameras[5] = cameras[5].with_pose(tilt @ cameras[5].cam_from_world[:3])
    with pytest.warns(UserWarning, match="pose of view_005.png"):
        check_poses(Scene(made.images, cameras, made.names))


def test_a_good_capture_is_confirmed(made):
    assert min(check_poses(made).shares.values()) > 0.6


@pytest.mark.parametrize(
    "options",
    [
        {"n_views": 1},
        {"n_views": 2},
        {"n_views": 4, "width": 12, "height": 9},
        {"n_views": 6, "noise": 0.25},
        {"n_views": 5, "layout": "around", "backdrop": False},
        {"n_views": 12, "layout": "room"},
        {"n_views": 6, "layout": "walk"},
    ],
    ids=str,
)
def test_hard_captures_are_not_refused(options):
    assert check_poses(make_scene(points=False, **options)).problem is None


NOISE = ndimage.gaussian_filter(
    np.random.default_rng(0).normal(0.5, 1, (256, 256)), 1.5, mode="wrap"
)
WALLS = {
    "checks": lambda x, y: (np.floor(3 * x) + np.floor(3 * y)) % 2,
    "waves": lambda x, y: 0.5 + 0.25 * np.sin(9 * x) + 0.25 * np.sin(7 * y),
    "stripes": lambda x, y: 0.5 + 0.5 * np.sin(12 * x + 3 * y),
    "tiles": lambda x, y: ndimage.map_coordinates(
        NOISE[:24, :24], [30 * x, 30 * y], mode="grid-wrap"
    ),
    "ramp": lambda x, y: 0.5 + 0.1 * x,
    "blank": lambda x, y: 0 * x,
}


@pytest.mark.parametrize("rig", ["row", "grid", "converging"])
@pytest.mark.parametrize("wall", WALLS)
def test_repeating_and_smooth_walls_are_not_refused(wall, rig):
    cameras, images = [], []
    for view in range(6):
        x, y = (
            (0.3 * view - 0.75, 0) if rig == "row" else (0.4 * (view % 3 - 1), 0.35 * (view // 3))
        )
        pose = look_at((x, y, -4), (0, 0, 0) if rig == "converging" else (x, y, 0))
        cameras.append(camera := Camera(96, 72, intrinsic_matrix(100, 100, 48, 36), pose))
        rays = camera.rays() @ camera.rotation
        hits = camera.center + 4 * rays / rays[..., 2:]
        images.append(WALLS[wall](hits[..., 0], hits[..., 1]))
    assert check_poses(Scene(images, cameras)).problem is None


def test_imperfect_real_captures_are_not_refused(made):
    rng = np.random.default_rng(0)
    exposed = [image / 255 * rng.uniform(0.5, 1.4) for image in made.images]
    walked_through = [image.copy() for image in made.images]
    for view, image in enumerate(walked_through):
        image[30:70, 6 * view : 6 * view + 25] = 255 * NOISE[:40, :25, None].clip(0, 1)
    shaky = with_poses(
        made,
        lambda camera: (
            Rotation.from_rotvec(rng.normal(0, 0.004, 3)).as_matrix() @ camera.cam_from_world[:3]
        ),
    )
    for scene in (
        Scene(exposed, made.cameras),
        Scene(walked_through, made.cameras),
        shaky,
        made[[0] * 4],
    ):
        assert assess_poses(scene).problem is None


def test_a_turntable_in_a_still_room_is_not_refused():
    made = make_scene(18, layout="around", backdrop=False, points=False)
    room = 255 * NOISE[:72, :96, None].clip(0, 1)
    images = [
        np.where(image.any(axis=2, keepdims=True), image, room) / 255 for image in made.images
    ]
    assert assess_poses(Scene(images, made.cameras)).problem is None
