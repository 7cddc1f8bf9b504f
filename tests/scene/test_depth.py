import numpy as np
import pytest
from scipy import ndimage

from pyfoe import Scene, kernels
from pyfoe.base.arrays import to_bytes
from pyfoe.scene import Lens
from pyfoe.scene.camera import GL_FLIP, look_at
from pyfoe.scene.synthetic import make_scene
from pyfoe.scene.thumbnail import Thumbnail


def test_line_correlation_matches_numpy(build):
    rng = np.random.default_rng(0)
    gray = rng.random((20, 30), np.float32)
    patches, offsets = rng.normal(size=(6, 9)), rng.normal(size=(9, 3)) * (2, 2, 0.01)
    patches -= patches.mean(axis=1, keepdims=True)
    starts, steps = rng.random((6, 3)) * (30, 20, 2), rng.normal(size=(6, 3)) * (1, 1, 0.01)
    counts, scores = np.int32([0, 1, 5, 16, 17, 32]), np.zeros((6, 32), np.float32)
    quads = Thumbnail(gray, gray > -1, None).quads
    kernels.core.correlate_along_lines(
        quads, *map(np.float32, (patches, offsets, starts, steps)), counts, scores
    )
    for point, count in enumerate(counts):
        x, y, scale = (starts[point] + np.arange(count)[:, None] * steps[point]).T[..., None]
        at = [
            y + scale * (offsets[:, 1] - y * offsets[:, 2]),
            x + scale * (offsets[:, 0] - x * offsets[:, 2]),
        ]
        values = ndimage.map_coordinates(to_bytes(gray), at, float, order=1, mode="nearest")
        expected = values @ patches[point] / np.sqrt(9 * (values.var(axis=1) + 1))
        np.testing.assert_allclose(scores[point, :count], expected, atol=2e-3)


def coverage_and_width(made, scene, camera):
    depth = made.true_depth(camera)
    depth = depth[np.isfinite(depth)]
    near, far = scene.depth_range(camera)
    return np.mean((near <= depth) & (depth <= far)), (1 / near - 1 / far) / np.ptp(1 / depth)


@pytest.mark.parametrize("points", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {"n_views": 3},
        {"n_views": 8, "noise": 0.03},
        {"n_views": 8, "lens": Lens(fisheye=True, radial=(-0.1,))},
        {"n_views": 16, "layout": "around"},
        {"n_views": 16, "layout": "around", "backdrop": False},
        {"n_views": 8, "layout": "walk"},
    ],
    ids=str,
)
def test_ranges_are_complete_and_tight(options, points):
    made = make_scene(points=points, **options)
    coverage, width = coverage_and_width(made, made[:-1], made.cameras[-1])
    assert coverage > 0.97 and width < 2


def test_a_camera_far_from_the_views():
    made = make_scene(8, backdrop=False, points=False)
    coverage, width = coverage_and_width(
        made, made, made.cameras[0].with_pose(look_at((0, -3, -12), (0, -1, 0)))
    )
    assert coverage > 0.97 and width < 3


def test_dense_video_is_matched_with_distant_frames():
    made = make_scene(1, points=False)
    cameras = [
        made.cameras[0].with_pose(look_at((x, -1.7, -4.4), (0, -0.75, 0.6)))
        for x in np.arange(30) * 0.01
    ]
    scene = Scene([made.true_image(camera) for camera in cameras], cameras)
    coverage, width = coverage_and_width(made, scene, cameras[0])
    assert coverage > 0.95 and width < 2


@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_ranges_are_in_the_users_units(unit):
    made = make_scene(5, points=False)
    moved = [
        camera.with_pose(
            np.column_stack(
                [camera.rotation, unit * (camera.translation + camera.rotation @ (3e4, 0, 5e5))]
            )
        )
        for camera in made.cameras
    ]
    expected = unit * np.array(made.depth_range(made.cameras[0]))
    np.testing.assert_allclose(
        1 / np.array(Scene(made.images, moved).depth_range(moved[0])), 1 / expected, rtol=0.01
    )


def test_stray_points_are_ignored():
    made = make_scene(5)
    camera = made.cameras[0]
    strays = camera.unproject(
        np.random.default_rng(0).random((12, 2)) * 70, np.linspace(0.3, 2, 12)
    )
    scene = Scene(made.images, made.cameras, points=np.concatenate([made.points, strays]))
    assert scene.depth_range(camera)[0] > 2


def test_stored_bounds_win_and_follow_the_camera():
    made = make_scene(5)
    scene, camera = (
        Scene(made.images, made.cameras, points=made.points, bounds=(2, 20)),
        made.cameras[0],
    )
    assert scene.depth_range(camera) == pytest.approx((1.8, 22), rel=0.05)
    ahead = camera.with_pose(np.column_stack([camera.rotation, camera.translation - (0, 0, 1)]))
    assert scene.depth_range(ahead) == pytest.approx((0.9, 21), rel=0.1)


def test_ranges_change_smoothly_along_a_path():
    made = make_scene(12)
    cameras = [
        made.cameras[0].with_pose(look_at((x, -1.7, -4.4), (0, -0.75, 0.6)))
        for x in np.linspace(-0.8, 0.8, 60)
    ]
    nearness = 1 / np.array([made.depth_range(camera) for camera in cameras])
    assert np.abs(np.diff(nearness, axis=0)).max() < 0.03 * nearness.max()


@pytest.mark.filterwarnings("error")
def test_every_camera_gets_a_range_from_any_scene():
    made = make_scene(4, points=False)
    first = made.cameras[0]
    scenes = [
        made,
        made[:1],
        made[[0, 0, 0]],
        Scene(np.zeros((4, 72, 96)), made.cameras),
        Scene(made.images, made.cameras, masks=np.zeros((4, 72, 96))),
        Scene(np.ones((4, 1, 1)), [camera.resized(1, 1) for camera in made.cameras]),
    ]
    inside = first.with_pose(look_at((-0.95, -0.55, -0.35), (0, 0, 1)))
    for scene in scenes:
        for camera in (first, first.with_pose(GL_FLIP @ first.cam_from_world), inside):
            near, far = scene.depth_range(camera)
            assert 0 < near < far < np.inf
