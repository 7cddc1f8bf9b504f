import pytest

from pyfoe.cli import main
from pyfoe.io import write_image, write_transforms
from pyfoe.scene.synthetic import make_scene


@pytest.fixture(scope="session")
def still_life():
    return make_scene(10, 64, 48)


@pytest.fixture(scope="session")
def capture(still_life, tmp_path_factory):
    """The still life as a folder with a transforms.json."""
    folder = tmp_path_factory.mktemp("capture")
    names = [f"images/{name}" for name in still_life.names]
    for name, image in zip(names, still_life.images, strict=True):
        write_image(folder / name, image)
    write_transforms(folder / "transforms.json", still_life.cameras, names)
    return folder


@pytest.fixture
def succeeds(capsys):
    """Run a command that must work, and return what it prints."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def fails(capsys):
    """Run a command that must fail cleanly, and return its message."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as usage:
            status = usage.code
        printed = capsys.readouterr()
        assert status in (1, 2) and printed.out == ""
        return printed.err.splitlines()[-1]

    return run
