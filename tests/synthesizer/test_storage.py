"""Saved synthesizers, and the cache of depth maps."""

import json

import numpy as np
import pytest

from pyfoe import InputError, NovelViewSynthesizer, PatchLibrary, Scene
from pyfoe.candidates import depth_cache, sources
from pyfoe.prior import shipped


def render_afresh(scene, camera, **settings):
    """As a new command would: with only the disk to remember by."""
    sources._depth_maps.clear()
    return NovelViewSynthesizer(**settings).fit(scene).predict(camera)


def test_depth_is_reused_until_something_changes(scene, sweeps):
    few, camera = scene[1:5], scene.cameras[0]
    first = render_afresh(few, camera)
    np.testing.assert_array_equal(render_afresh(few, camera), first)
    assert len(sweeps) == 4
    images, cameras = [image.copy() for image in few.images], list(few.cameras)
    images[2][5, 5, 0] ^= 1
    cameras[1] = cameras[1].with_pose(cameras[1].cam_from_world + np.eye(4, k=3) * 1e-4)
    same = {"points": few.points, "observations": few.observations}
    for changed, settings in [
        (Scene(images, few.cameras, **same), {}),
        (Scene(few.images, cameras, **same), {}),
        (Scene(few.images, few.cameras, bounds=(2, 20)), {}),
        (scene[1:4], {}),
        (few, {"effort": "best"}),
    ]:
        sweeps.clear()
        render_afresh(changed, camera, **settings)
        assert len(sweeps) == len(changed)


def test_a_damaged_cache_is_made_again(scene, sweeps):
    first = render_afresh(scene[1:4], scene.cameras[0])
    cut, flipped, _ = sorted(depth_cache.folder().iterdir())
    cut.write_bytes(cut.read_bytes()[:999])
    flipped.write_bytes(flipped.read_bytes()[:5000] + b"????" + flipped.read_bytes()[5004:])
    np.testing.assert_array_equal(render_afresh(scene[1:4], scene.cameras[0]), first)
    assert len(sweeps) == 5


def test_a_cache_that_cannot_be_written_costs_only_time(scene, sweeps, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    render_afresh(scene[1:4], scene.cameras[0])
    assert len(sweeps) == 3


def test_the_cache_is_bounded_and_deletes_only_its_own(scene, sweeps, monkeypatch):
    depth_cache.folder().mkdir(parents=True)
    (depth_cache.folder() / "mine.npz").write_bytes(bytes(99_999))
    monkeypatch.setattr(depth_cache, "MAX_BYTES", 60_000)
    render_afresh(scene[1:6], scene.cameras[0])
    assert len(list(depth_cache.folder().glob("*.depth.npz"))) == 2
    assert (depth_cache.folder() / "mine.npz").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "prior": shipped(),
            "solver": "sa",
            "prior_weight": 0.01,
            "max_iter": 2,
            "random_state": 1,
        },
        {"prior": PatchLibrary(), "prior_weight": 0.1, "max_iter": 1},
    ],
)
def test_a_saved_synthesizer_is_complete(scene, sweeps, tmp_path, monkeypatch, settings):
    synthesizer = NovelViewSynthesizer(**settings).fit(scene[1:4])
    camera = scene.cameras[0].resized(32, 24)
    expected = synthesizer.predict(camera)
    synthesizer.save(tmp_path / "fitted.npz")
    monkeypatch.setenv("PYFOE_CACHE", str(tmp_path / "elsewhere"))
    sources._depth_maps.clear()
    loaded = NovelViewSynthesizer.load(tmp_path / "fitted.npz")
    np.testing.assert_array_equal(loaded.predict(camera), expected)
    assert len(sweeps) == 3


@pytest.mark.parametrize("fault", ["cut", "shape", "nan", "setting", "newer"])
def test_a_damaged_file_is_named(scene, tmp_path, fault):
    path = tmp_path / "fitted.npz"
    NovelViewSynthesizer().fit(scene[1:4]).prepare().save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    header["version"] += fault == "newer"
    header["settings"]["n_views"] = 99 if fault == "setting" else None
    arrays["depth_0"] = arrays["depth_0"][fault == "shape" :] * (np.nan if fault == "nan" else 1)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match=r"fitted\.npz"):
        NovelViewSynthesizer.load(path)
