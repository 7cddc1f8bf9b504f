import pytest

from pyfoe import NovelViewSynthesizer
from pyfoe.scene.synthetic import make_scene
from pyfoe.tour import spiral


@pytest.fixture(scope="session")
def scene():
    return make_scene(8, 64, 48)


@pytest.fixture(scope="session")
def synthesizer(scene):
    return NovelViewSynthesizer.from_preset("fast", random_state=0).fit(scene)


@pytest.fixture(scope="session")
def path(scene):
    return spiral(scene, 5)
