import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from formats import captures
from formats.captures import assert_same_cameras, edit_json, save
from PIL import Image

from pyfoe import InputError, Scene, load_scene
from pyfoe.base.memory import MemoryCache
from pyfoe.io import photos, resample, write_image, write_scene

pytestmark = pytest.mark.filterwarnings("error")


def add_copy(root, folder, size, rename=False):
    for view in range(4):
        name = f"image{view:03d}.png" if rename else f"view_{view:03d}.jpg"
        save(root / folder / name, np.full((*size[::-1], 3), 50 * view, np.uint8))


@pytest.mark.parametrize("rename", [False, True])
def test_reduced_copies_are_used_at_their_real_size(made, colmap, rename):
    add_copy(colmap, "images_3", (22, 16), rename)
    scene = load_scene(colmap, downscale=3)
    assert_same_cameras(scene.cameras, [camera.resized(22, 16) for camera in made.cameras])
    assert scene.images[2].mean() == 100 and scene.names == made.names
    np.testing.assert_array_equal(
        load_scene(colmap, 2).images[1], resample(made.images[1], (32, 24))
    )


def test_the_default_size(made, tmp_path):
    large = Scene(
        np.zeros((1, 300, 4000), np.uint8), [made.cameras[0].resized(4000, 300)], made.names[:1]
    )
    write_scene(tmp_path, large)
    assert load_scene(tmp_path).cameras[0].width == 1333
    for factor in (2, 4, 8):
        add_copy(tmp_path, f"images_{factor}", (4000 // factor, 300 // factor))
    assert load_scene(tmp_path).source.folder.name == "images_4"
    shutil.rmtree(tmp_path / "images")
    with pytest.raises(InputError, match="downscale of 2 or more"):
        load_scene(tmp_path, 1)


def test_a_neighbouring_capture_is_not_a_reduced_copy(made, tmp_path):
    captures.middlebury(tmp_path / "temple", made)
    captures.save_photos(tmp_path / "temple", made)
    add_copy(tmp_path, "temple_2", (32, 24))
    assert load_scene(tmp_path / "temple", 2).source.folder.name == "temple"


@pytest.mark.parametrize("size", [(25, 19), (50, 38), (33, 25), (12, 9)])
def test_jpeg_decoded_small_stays_aligned(tmp_path, size):
    write_image(tmp_path / "a.jpg", np.tile((np.arange(101) + 0.5) / 101, (75, 1)))
    row = photos.FilePhoto(tmp_path / "a.jpg", size).layers().color[4, :, 0]
    np.testing.assert_allclose(
        row[1:-2], ((np.arange(size[0]) + 0.5) / size[0] * 255)[1:-2], atol=2
    )


def test_portrait_beside_landscape_and_deep_beside_plain(made, tmp_path):
    images = [made.images[0], np.full((64, 48), 1000, np.uint16)]
    write_scene(
        tmp_path, Scene(images, [made.cameras[0], replace(made.cameras[1], width=48, height=64)])
    )
    first, second = load_scene(tmp_path, 2).images
    assert first.shape == (24, 32, 3) and second.shape == (32, 24, 3) and (second == 1000).all()


def test_exif_rotation_is_not_applied(made, colmap):
    image = Image.fromarray(made.images[1])
    image.getexif()[274] = 6
    image.save(colmap / "images/view_001.png", exif=image.getexif())
    np.testing.assert_array_equal(load_scene(colmap).images[1], made.images[1])


@pytest.mark.parametrize(("shape", "cause"), [((64, 48), "rotated"), ((40, 64), "cropped")])
def test_photos_of_the_wrong_shape_are_named(colmap, shape, cause):
    save(colmap / "images/view_002.png", np.zeros(shape, np.uint8))
    with pytest.raises(InputError, match=f"view_002.png is .* {cause}"):
        load_scene(colmap)


def test_alpha_as_background_or_mask(colmap):
    image = np.full((48, 64, 4), (200, 0, 0, 255), np.uint8)
    image[:, :33] = (0, 255, 0, 0)  # a colour that must never show
    save(colmap / "images/view_000.png", image)
    scene = load_scene(colmap, 2, background=(0, 0, 1))
    np.testing.assert_allclose(
        scene.images[0][0, 15:18], [(0, 0, 255), (100, 0, 128), (200, 0, 0)], atol=1
    )
    assert (
        scene.alpha(0)[0, 15:18] == pytest.approx([0, 0.5, 1], abs=0.01) and scene.alpha(1) is None
    )
    assert load_scene(colmap, 2, alpha="mask").mask(0)[0, 15:18].tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("masks/view_001.png.png", (0, 255)),
        ("masks/view_001.png", (0, 1)),
        ("masks/view_001.jpg", (0, 255)),
        ("images/dynamic_mask_view_001.png", (255, 0)),
        ("listed/a.png", (0, 255)),
    ],
)
def test_mask_files(nerf, name, levels):
    usable = np.tile(np.arange(64) >= 21, (48, 1))
    save(nerf / name, np.uint8(levels)[usable.astype(int)])
    if name.startswith("listed"):
        edit_json(nerf / "transforms.json", lambda d: d["frames"][1].update(mask_path=name))
    scene = load_scene(nerf)
    assert scene.mask(0) is None and nerf / name in scene.files
    np.testing.assert_array_equal(scene.mask(1), usable)
    np.testing.assert_array_equal(load_scene(nerf, 2).mask(1), usable[::2, ::2])


def test_photos_are_lazy_and_follow_their_files(made, colmap):
    path = colmap / "images/view_001.png"
    path.write_bytes(path.read_bytes()[:200])
    scene = pickle.loads(pickle.dumps(load_scene(colmap)))
    before = scene.digest(1)
    assert scene[[0, 2, 3]].surface_points(range(3)).size
    with pytest.raises(InputError, match=r"view_001.png is truncated"):
        scene.images[1]
    save(path, made.images[3])
    np.testing.assert_array_equal(scene.images[1], made.images[3])
    assert before != scene.digest(1) != load_scene(colmap, 2).digest(1)
    path.unlink()
    with pytest.raises(InputError, match="can no longer be read"):
        scene.images[1]


def test_the_cache_is_bounded(colmap, monkeypatch):
    monkeypatch.setattr(photos, "_cache", MemoryCache(2, lambda layers: 1))
    images = load_scene(colmap).images
    first = images[0]
    assert images[0] is first
    list(images)
    assert images[0] is not first
