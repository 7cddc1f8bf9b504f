import numpy as np
import pytest
from skimage.restoration import inpaint_biharmonic

from pyfoe import InputError, inpaint
from pyfoe.prior import shipped


def scratches(shape):
    rows, columns = np.indices(shape[:2])
    return ((rows + columns // 3) % 24 < 4) | (columns == 0)


@pytest.mark.parametrize("generative", [False, True])
def test_scratches_are_filled_better_than_by_a_smooth_surface(photo, generative):
    holes, color = scratches(photo.shape), photo.ndim == 3
    result = inpaint(photo, holes, shipped(3 if color else 1) if generative else None)
    smooth = inpaint_biharmonic(photo, holes, channel_axis=-1 if color else None)
    np.testing.assert_array_equal(result[~holes], photo[~holes])
    assert np.square(result - photo).mean() < np.square(smooth - photo).mean()


def test_what_the_holes_hold_and_the_threads_play_no_part(photo):
    photo, holes = photo[:30, :40], scratches((30, 40))
    damaged = photo.copy()
    damaged[holes] = np.nan
    expected = inpaint(photo, holes, n_threads=1)
    np.testing.assert_array_equal(inpaint(damaged, holes, n_threads=3), expected)
    assert np.isnan(damaged[holes]).all()


def test_types_give_the_same_result(photo):
    levels, holes = np.rint(photo[:30, :40] * 255).astype(np.uint8), scratches((30, 40))
    expected = inpaint(levels / 255, holes).clip(0, 1)
    for image, white in [(levels, 255), (levels.astype(np.uint16) * 257, 65535)]:
        result = inpaint(image, holes)
        assert result.dtype == image.dtype
        np.testing.assert_allclose(result / white, expected, atol=0.5 / white + 1e-5)


def test_the_scale_of_the_intensities_plays_no_part(photo):
    photo, holes = photo[:30, :40], scratches((30, 40))
    np.testing.assert_allclose(inpaint(photo * 255, holes) / 255, inpaint(photo, holes), atol=1e-4)


def test_every_form_of_mask_means_the_same():
    image, holes = np.random.default_rng(0).random((12, 14)), scratches((12, 14))
    white, opaque = holes.astype(np.uint8) * 255, np.full(holes.shape, 255, np.uint8)
    masks = [holes.astype(int), holes * 0.4, white | 3, np.dstack([white, 0 * white, 0 * white])]
    masks += [np.dstack([white, white, white, opaque]), np.dstack([opaque, opaque, opaque, white])]
    masks += [np.dstack([0 * white, 0 * white, 0 * white, white])]
    expected = inpaint(image, holes)
    for mask in masks:
        np.testing.assert_array_equal(inpaint(image, mask), expected)


def test_a_large_hole_continues_a_ramp_across_tiles():
    ramp = np.tile(np.linspace(0.2, 0.8, 300), (90, 1))
    holes = np.zeros(ramp.shape, bool)
    holes[15:75, 110:190] = True
    np.testing.assert_allclose(inpaint(ramp, holes), ramp, atol=0.02)


def test_the_rim_of_a_large_hole_is_not_made_an_edge():
    stripes = np.tile(np.arange(96) // 8 % 2 / 2, (64, 1))
    holes = np.zeros(stripes.shape, bool)
    holes[16:48, 16:80] = True
    assert np.abs(inpaint(stripes, holes) - stripes)[16, 16:80].mean() < 0.05


def test_one_known_pixel_fills_the_image():
    holes = np.ones((9, 21), bool)
    holes[8, 20] = False
    np.testing.assert_array_equal(inpaint(np.where(holes, 0, 90).astype(np.uint8), holes), 90)


def test_an_empty_mask_returns_a_copy(photo):
    result = inpaint(photo, np.zeros(photo.shape[:2]))
    np.testing.assert_array_equal(result, photo)
    assert not np.shares_memory(result, photo)


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        (np.eye(9), np.ones((9, 9)), "whole image"),
        (np.eye(9), np.eye(8), "same"),
        (np.eye(9), np.full((9, 9), np.nan), "finite"),
        (np.full((9, 9), np.nan), np.eye(9), "NaN"),
        (np.ones(9), np.ones(9), "axes"),
    ],
)
def test_bad_input_is_refused(image, mask, message):
    with pytest.raises(InputError, match=message):
        inpaint(image, mask)
