import pytest

from pyfoe.io import write_scene
from pyfoe.scene import Lens
from pyfoe.scene.synthetic import make_scene


@pytest.fixture(scope="session")
def made():
    return make_scene(4, 64, 48)


@pytest.fixture(scope="session")
def distorted():
    return make_scene(4, 64, 48, lens=Lens(radial=(0.1, -0.05), tangential=(0.002, 0.001)))


@pytest.fixture
def colmap(made, tmp_path):
    write_scene(tmp_path / "capture", made, "colmap")
    return tmp_path / "capture"


@pytest.fixture
def nerf(made, tmp_path):
    write_scene(tmp_path / "capture", made, "transforms")
    return tmp_path / "capture"
