import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfoe import Camera, InputError
from pyfoe.scene import Lens
from pyfoe.scene.camera import look_at
from pyfoe.scene.projection import camera_from_projection

K = np.array([[90, 0.7, 43.5], [0, 95, 27.25], [0, 0, 1]])
POSE = look_at((1, -2, -3), (0.2, 0, 1))
LENSES = [
    Lens(),
    Lens(radial=(-0.2,)),
    Lens(radial=(0.058, -0.081), tangential=(0.002, -0.003)),
    Lens(radial=(0.3, 0.1, 0.01), denominator=(0.5, 0.1, 0.02), tangential=(0.001, 0.001)),
    Lens(fisheye=True),
    Lens(fisheye=True, radial=(-0.03, 0.01), tangential=(0.001, 0.002), prism=(0.002, -0.001)),
]


def pixel_centers(camera):
    return np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), -1) + 0.5


def test_axes_and_origin():
    camera = Camera(80, 60, [[100, 0, 40], [0, 100, 30], [0, 0, 1]], np.eye(4))
    pixels, depth, valid = camera.project([(0.2, 0.1, 2), (0, 0, -1), (5, 0, 1)])
    assert pixels[0].tolist() == [50, 35] and pixels[2].tolist() == [540, 30]
    assert np.isnan(pixels[1]).all()
    assert depth.tolist() == [2, -1, 1] and valid.tolist() == [True, False, False]
    assert camera.rays()[0, 0] == pytest.approx((-0.395, -0.295, 1))


@pytest.mark.parametrize("lens", LENSES)
def test_rays_project_to_their_pixels(lens):
    camera = Camera(80, 60, K, POSE, lens)
    rays = camera.rays()
    assert rays.dtype == np.float32 and (rays[..., 2] == 1).all()
    pixels, depth, valid = camera.project(3 * rays @ camera.rotation + camera.center)
    np.testing.assert_allclose(pixels, pixel_centers(camera), atol=1e-3)
    np.testing.assert_allclose(depth, 3)
    assert valid.all()


@pytest.mark.parametrize("lens", [Lens(radial=(-0.9,)), Lens(fisheye=True, radial=(-0.9,))])
def test_pixels_past_the_fold_have_no_ray(lens):
    camera = Camera(80, 60, K, np.eye(4), lens)
    rays = camera.rays()
    assert np.isnan(rays[-1, 0]).all() and np.isfinite(rays[30, 20:60]).all()
    pixels, _, valid = camera.project(rays)
    np.testing.assert_allclose(pixels[valid], pixel_centers(camera)[valid], atol=1e-3)


def test_points_far_off_the_axis_do_not_fold_back():
    assert Lens(radial=(-0.12,)).max_radius == pytest.approx(np.sqrt(1 / 0.36))
    camera = Camera(80, 60, K, np.eye(4), LENSES[2])
    assert camera.lens.max_radius == pytest.approx(1.34, abs=0.01)
    assert not camera.project((1.98, 0, 1))[2]  # the polynomial is back at the centre here


@given(st.sampled_from(LENSES), st.integers(1, 500), st.integers(1, 500))
def test_resizing_keeps_projections_aligned(lens, width, height):
    camera, point = Camera(80, 60, K, POSE, lens), (0.5, 0.3, 1)
    expected = camera.project(point)[0] * (width / 80, height / 60)
    np.testing.assert_allclose(camera.resized(width, height).project(point)[0], expected)


@pytest.mark.parametrize("scale", [1, -1, 1e-8, -3e6])
def test_projection_matrices_of_any_scale_and_sign(scale):
    camera = camera_from_projection(scale * K @ POSE[:3], 80, 60)
    np.testing.assert_allclose(camera.K, K, atol=1e-9)
    np.testing.assert_allclose(camera.cam_from_world, POSE, atol=1e-9)


def test_cameras_are_immutable_values():
    camera = Camera(80, 60, K, POSE.round(5), LENSES[-1])
    copies = [
        pickle.loads(pickle.dumps(camera)),
        Camera.from_dict(json.loads(json.dumps(camera.to_dict()))),
    ]
    assert len({camera, *copies}) == 1
    assert camera != replace(camera, lens=Lens())
    with pytest.raises(ValueError, match="read-only"):
        copies[0].K[0, 0] = 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"width": 0}, "whole and positive"),
        ({"width": 1.5}, "whole and positive"),
        ({"width": 30000, "height": 30000}, "past the limit"),
        ({"K": K.T}, "not \\[\\[fx"),
        ({"K": K * (-1, 1, 1)}, "must be positive"),
        ({"K": K * np.nan}, "NaN"),
        ({"cam_from_world": POSE.T}, "transposed"),
        ({"cam_from_world": 2 * POSE[:3]}, "scaled"),
        ({"cam_from_world": -POSE[:3]}, "reflection"),
        ({"cam_from_world": np.eye(3)}, "shape"),
        ({"lens": "fisheye"}, "Lens"),
    ],
)
def test_bad_cameras_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        replace(Camera(80, 60, K, POSE), **change)
