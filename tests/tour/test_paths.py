import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from pyfoe import Camera, InputError, Scene
from pyfoe.io import load_cameras
from pyfoe.scene import Lens
from pyfoe.scene.camera import intrinsic_matrix, look_at
from pyfoe.tour import default_kind, interpolate, orbit, save_camera_path, spiral, stabilize
from pyfoe.tour.camera_path import frame_rate
from pyfoe.tour.paths import PATHS, default_path

K = intrinsic_matrix(20, 20, 8, 6)


def posed(poses, bounds=(2, 8), lens=None):
    cameras = [Camera(16, 12, K, pose, lens or Lens()) for pose in poses]
    return Scene(np.zeros((len(cameras), 12, 16, 3), np.uint8), cameras, bounds=bounds)


def ahead(centers):
    return posed(look_at(center, np.add(center, (0, 0, 1))) for center in centers)


def grid():
    return ahead((x, y, 0) for y in (-0.3, 0, 0.3) for x in (-0.6, -0.2, 0.2, 0.6))


def ring(degrees=range(0, 360, 15), up=(0, -1, 0)):
    places = [(4 * np.sin(a), -1, -4 * np.cos(a)) for a in np.radians(degrees)]
    return posed(look_at(place, (0, 0, 0), up) for place in places)


def centers(cameras):
    return np.array([camera.center for camera in cameras])


def turns(cameras):
    rotations = Rotation.from_matrix([camera.rotation for camera in cameras])
    return np.degrees((rotations[1:] * rotations[:-1].inv()).magnitude())


@pytest.mark.parametrize(
    ("scene", "kind"),
    [
        (grid(), "spiral"),
        (ring(), "orbit"),
        (ring([*range(0, 40, 4), *range(120, 160, 4)]), "stabilize"),
        (ring(range(-40, 41, 10)), "orbit"),
        (ahead((0, 0, z) for z in np.linspace(0, 2, 10)), "stabilize"),
        (ahead((x, 0, 0) for x in np.linspace(0, 20, 40)), "stabilize"),
        (
            posed(look_at((0, 0, 0), (np.sin(a), 0, np.cos(a))) for a in np.arange(20) / 4),
            "stabilize",
        ),
    ],
)
def test_the_default_suits_the_capture(scene, kind):
    assert default_kind(scene) == kind
    assert default_path(scene, 7) == PATHS[kind](scene, 7)


def test_a_spiral_stays_among_the_photos_of_a_lopsided_capture():
    scene = ahead([(0, 0, 0), (0.1, 0, 0), (0, 0.1, 0), (0.1, 0.1, 0), (1, 0, 0), (0, 0.6, 0)])
    path = centers(spiral(scene))
    assert (Delaunay(centers(scene.cameras)[:, :2]).find_simplex(path[:, :2]) >= 0).all()
    assert np.ptp(path[:, 0]) > 0.2


def test_an_orbit_circles_the_subject_and_closes():
    path = orbit(ring(), 60)
    assert np.linalg.norm(centers(path), axis=1) == pytest.approx(np.hypot(4, 1), rel=0.01)
    assert turns([*path, path[0]]) == pytest.approx(6, abs=0.1)
    assert np.array([c.project((0, 0, 0))[0] for c in path]) - (8, 6) == pytest.approx(0, abs=0.1)


def test_an_orbit_keeps_to_the_arc_that_was_photographed():
    x, _, z = centers(orbit(ring(range(140, 221, 10)))).T
    angles = np.degrees(np.arctan2(x, -z)) % 360
    assert 140 < angles.min() < 155 and 205 < angles.max() < 220


@pytest.mark.parametrize("quarters", [0, 1, 2, 3])
def test_an_orbit_is_held_as_the_photos_were(quarters):
    roll = np.eye(4)
    roll[:3, :3] = Rotation.from_euler("z", 90 * quarters, degrees=True).as_matrix()
    scene = posed(roll @ camera.cam_from_world for camera in ring().cameras)
    assert turns([orbit(scene, 24)[0], scene.cameras[0]])[0] < 1


def test_interpolation_passes_smoothly_through_the_chosen_photos():
    scene = ring()
    path = interpolate(scene, 50, through=[0, "0002", scene.cameras[3], 7])
    for index in (0, 2, 3, 7):
        pose = scene.cameras[index].cam_from_world
        assert min(np.abs(camera.cam_from_world - pose).max() for camera in path) < 1e-9
    velocity = np.diff(centers(path), axis=0)
    assert np.abs(np.diff(velocity, axis=0)).max() < 0.15 * np.abs(velocity).max()
    assert turns(path).max() < 3


def test_interpolation_turns_the_short_way_all_round_a_ring():
    assert turns(interpolate(ring(), 116)) == pytest.approx(3, abs=0.3)


def test_stabilizing_removes_shake_and_keeps_the_walk():
    rng = np.random.default_rng(0)
    walk = np.linspace((0, 0, 0), (12, 0, 0), 80) + rng.normal(0, 0.03, (80, 3))
    scene = posed(look_at(place, place + rng.normal((0, 0, 1), 0.02)) for place in walk)
    path = stabilize(scene, 80)
    assert turns(path).mean() < 0.15 * turns(scene.cameras).mean()
    assert centers(path)[[0, -1]] == pytest.approx(walk[[0, -1]], abs=0.01)
    assert np.diff(centers(path)[:, 0]) == pytest.approx(12 / 79, rel=0.15)


def test_stabilizing_goes_round_the_subject_where_photos_are_missing():
    path = stabilize(ring([*range(0, 40, 4), *range(120, 160, 4)]))
    assert np.linalg.norm(centers(path), axis=1) == pytest.approx(np.hypot(4, 1), rel=0.02)


def test_photos_in_no_order_are_walked_without_leaps():
    shuffled = ring(np.random.default_rng(0).permutation(np.arange(0, 300, 15)))
    assert np.linalg.norm(centers(stabilize(shuffled)), axis=1).min() > 4


@pytest.mark.parametrize("make", [*PATHS.values(), default_path])
class TestEveryPath:
    def test_follows_the_world_when_it_is_moved_turned_and_scaled(self, make):
        rng = np.random.default_rng(1)
        places = centers(grid().cameras) + rng.normal(0, 0.05, (12, 3))
        scene = posed(look_at(place, (0, 0, 4)) for place in places)
        turn, shift, scale = Rotation.from_rotvec((1, 2, 0.5)).as_matrix(), (5e3, 1e3, -2e3), 100
        moved = posed(
            (
                look_at(scale * turn @ place + shift, scale * turn @ (0, 0, 4) + shift, -turn[:, 1])
                for place in places
            ),
            bounds=(2 * scale, 8 * scale),
        )
        expected = scale * centers(make(scene, 9)) @ turn.T + shift
        assert centers(make(moved, 9)) == pytest.approx(expected, abs=0.1)

    @pytest.mark.parametrize("count", [1, 2])
    @pytest.mark.parametrize("frames", [1, 4])
    def test_stands_still_if_the_photos_do(self, make, count, frames):
        path = make(ahead([(1, 2, 3)] * count), frames)
        assert centers(path) == pytest.approx(np.tile((1, 2, 3), (frames, 1)))

    def test_takes_a_size_and_a_field_of_view(self, make):
        scene = posed((c.cam_from_world for c in grid().cameras), lens=Lens(radial=(-0.1,)))
        (wide,) = make(scene, 1, size=(64, 24))
        assert wide.is_pinhole
        np.testing.assert_allclose(wide.K, intrinsic_matrix(80, 80, 32, 12))
        (square,) = make(scene, 1, size=(10, 10), fov=90)
        np.testing.assert_allclose(square.K, intrinsic_matrix(5, 5, 5, 5))

    @pytest.mark.parametrize(
        "options", [{"frames": 0}, {"frames": 10**9}, {"fov": 180}, {"size": (10**6, 1)}]
    )
    def test_refuses_what_is_out_of_range(self, make, options):
        with pytest.raises(InputError):
            make(grid(), **options)


@pytest.mark.parametrize("through", [[], [0, 99], [0, "nowhere"]])
def test_unknown_stops_are_refused(through):
    with pytest.raises(InputError):
        interpolate(grid(), through=through)


def test_a_saved_path_reads_back_even_beside_another_tools_transform(tmp_path):
    path, file = orbit(ring(), 6), tmp_path / "camera_path.json"
    save_camera_path(file, path, fps=12)
    (tmp_path / "dataparser_transforms.json").write_text(
        f'{{"scale": 2, "transform": {np.eye(4)[:3].tolist()}}}'
    )
    for read, saved in zip(load_cameras(file).cameras, path, strict=True):
        np.testing.assert_allclose(read.cam_from_world, saved.cam_from_world, atol=1e-12)
        np.testing.assert_allclose(read.K, saved.K)
    assert frame_rate(file) == 12
