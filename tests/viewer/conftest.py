import pytest

from pyfoe import NovelViewSynthesizer, Scene
from pyfoe.scene.synthetic import make_scene
from pyfoe.viewer import Viewer


@pytest.fixture(scope="session")
def synthesizer():
    made = make_scene(8, 160, 120)
    names = ["<img src=x onerror=alert(1)>.png", *made.names[1:]]
    return NovelViewSynthesizer().fit(Scene(made.images, made.cameras, names, points=made.points))


@pytest.fixture(scope="module")
def viewer(synthesizer):
    with Viewer(synthesizer, port=0) as running:
        yield running
