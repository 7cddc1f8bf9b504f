import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from pyfoe import InputError
from pyfoe.io import Picture, list_images, read_image, read_picture, resample, write_image
from pyfoe.io.images import stored_size


def noise(shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(np.iinfo(dtype).max, size=shape, dtype=dtype)


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3)])
def test_depth_alpha_and_profile_survive(tmp_path, suffix, dtype, shape):
    path, pixels = tmp_path / f"é 1.{suffix}", noise(shape, dtype)
    for alpha in [None] if suffix == "ppm" else [None, noise(shape[:2], dtype)[::-1]]:
        write_image(path, Picture(pixels, alpha, b"profile"))
        picture = read_picture(path)
        np.testing.assert_array_equal(picture.pixels, pixels, strict=True)
        np.testing.assert_array_equal(picture.alpha, alpha)
        assert picture.icc_profile == (None if suffix == "ppm" else b"profile")


def test_deep_png_is_what_other_decoders_expect(tmp_path):
    write_image(tmp_path / "a.png", noise((5, 7, 3)))
    with Image.open(tmp_path / "a.png") as image:
        np.testing.assert_array_equal(image, noise((5, 7, 3)) >> 8)


@pytest.mark.parametrize(
    "options",
    [{"byteorder": ">"}, {"compression": "zlib", "predictor": True}, {"planarconfig": "separate"}],
)
def test_tiffs_of_other_programs(tmp_path, options):
    pixels = noise((5, 7, 3))
    stored = np.moveaxis(pixels, 2, 0) if "planarconfig" in options else pixels
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", **options)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), pixels, strict=True)


def test_float_tiffs(tmp_path):
    pixels = noise((5, 7, 3)) / np.float32(65535)
    write_image(tmp_path / "a.tif", Picture(pixels))
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), pixels, strict=True)


def test_ten_bit_ppm_is_scaled_to_white(tmp_path):
    (tmp_path / "a.ppm").write_bytes(b"P6 1 1 1023\n\x03\xff\x00\x00\x01\x55")
    assert read_image(tmp_path / "a.ppm").tolist() == [[[65535, 0, 21845]]]


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_on_request_only(tmp_path, suffix, orientation):
    path, pixels = tmp_path / f"a.{suffix}", noise((5, 7, 3), np.uint8)
    image = Image.fromarray(pixels)
    image.getexif()[274] = orientation
    image.save(path, exif=image.getexif())
    np.testing.assert_array_equal(read_image(path), ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(read_image(path, upright=False), pixels)
    assert stored_size(path) == (7, 5)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("P", "png"), ("CMYK", "tif"), ("RGB", "bmp"), ("RGB", "jpg")]
)
def test_other_modes_become_rgb(tmp_path, mode, suffix):
    Image.new("RGB", (8, 8), (255, 51, 0)).convert(mode).save(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read_image(tmp_path / f"a.{suffix}")[0, 0], (255, 51, 0), atol=2)


def test_edited_pixels_keep_the_files_depth():
    assert Picture(noise((1, 2))).with_pixels([[0.5, 1.2]]).pixels.tolist() == [[32768, 65535]]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("size", [(20, 10), (23, 13)])
def test_resampling_keeps_positions(dtype, size):
    ramp = np.tile(np.arange(60)[:, None] * 4 + 2, (30, 1, 3)).astype(dtype)
    small = resample(ramp, size)
    assert small.dtype == dtype and small.shape == (*size[::-1], 3)
    expected = (np.arange(size[0]) + 0.5) * 240 / size[0]
    np.testing.assert_allclose(small[3, 1:-1, 0], expected[1:-1], atol=0.7)


def test_listing_is_in_string_order_without_hidden_files(tmp_path):
    for name in (
        "2.png",
        "10.png",
        "B.JPG",
        "a.jpeg",
        "._a.jpeg",
        "notes.txt",
        "sub/c.png",
        ".trash/d.png",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = [path.name for path in list_images(tmp_path, recursive=True)]
    assert found == ["10.png", "2.png", "B.JPG", "a.jpeg", "c.png"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a picture"),
        (b"P5 9 9 255\nabc", "truncated"),
        (b"P5 30000 30000 255\n", "past the limit"),
    ],
)
def test_bad_files_are_named(tmp_path, content, cause):
    (tmp_path / "a.ppm").write_bytes(content)
    with pytest.raises(InputError, match=f"a.ppm .*{cause}"):
        read_image(tmp_path / "a.ppm")


def test_a_failed_write_leaves_nothing(tmp_path):
    for name, image in {"a.xyz": np.zeros((2, 2)), "a.png": np.full((2, 2), np.nan)}.items():
        with pytest.raises(InputError):
            write_image(tmp_path / name, image)
    assert not list(tmp_path.iterdir())
