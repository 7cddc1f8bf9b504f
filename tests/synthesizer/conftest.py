import pytest

from pyfoe.candidates import sources, stereo
from pyfoe.scene.synthetic import make_scene


@pytest.fixture(scope="package")
def scene():
    return make_scene(n_views=10)


@pytest.fixture
def sweeps(monkeypatch, tmp_path):
    """Empty caches, and a list that grows with each fine depth map that is computed."""
    monkeypatch.setenv("PYFOE_CACHE", str(tmp_path / "cache"))
    sources._depth_maps.clear()
    calls, fine_depth = [], stereo.fine_depth
    monkeypatch.setattr(stereo, "fine_depth", lambda *a: calls.append(a) or fine_depth(*a))
    return calls
