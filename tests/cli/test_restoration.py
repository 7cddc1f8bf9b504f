import numpy as np
import pytest
from PIL import ImageCms

import pyfoe
from pyfoe.cli import main
from pyfoe.io import Picture, read_image, read_picture, write_image
from pyfoe.prior import UnrolledPrior, load_prior

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture(autouse=True)
def picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    levels = np.random.default_rng(0).normal(30000, 3000, (30, 40, 4)).astype(np.uint16)
    picture = Picture(levels[..., :3], levels[..., 3], PROFILE)
    write_image("in.png", picture)
    write_image("mask.png", np.eye(30, 40))
    return picture


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("denoise in.png", pyfoe.denoise),
        ("denoise in.png --sigma 1000", lambda pixels: pyfoe.denoise(pixels, 1000)),
        ("inpaint in.png mask.png", lambda pixels: pyfoe.inpaint(pixels, np.eye(30, 40))),
    ],
)
def test_depth_alpha_and_profile_are_kept(picture, command, function):
    assert main([*command.split(), "-o", "out.png"]) == 0
    result = read_picture("out.png")
    np.testing.assert_array_equal(result.pixels, function(picture.pixels))
    np.testing.assert_array_equal(result.alpha, picture.alpha)
    assert result.icc_profile == PROFILE


@pytest.mark.parametrize(
    ("options", "kind", "channels"),
    [
        ("-o p.npz", pyfoe.FoEPrior, 3),
        ("-o p.foe", pyfoe.FoEPrior, 1),
        ("-o p.npz --method unrolled --grey", UnrolledPrior, 1),
    ],
)
def test_a_learned_prior_can_be_used(capsys, options, kind, channels):
    small = "--experts 4 --patch-size 2 --iterations 3 --picture filters.png"
    assert main(f"learn in.png {small} {options}".split()) == 0
    assert "held-out loss" in capsys.readouterr().out
    name = options.split()[1]
    prior = load_prior(name)
    assert (type(prior), prior.channels, prior.n_experts) == (kind, channels, 4)
    np.testing.assert_array_equal(read_image("filters.png"), prior.filter_picture())
    assert main(["denoise", "in.png", "--prior", name, "--prior-weight", "1", "-o", "o.png"]) == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("denoise in.png -o in.png", "overwrite"),
        ("denoise in.png -o out.xyz", "out.xyz"),
        ("denoise in.png --prior mask.png -o out.png", "mask.png"),
        ("inpaint in.png mask.png -o mask.png", "overwrite"),
        ("inpaint in.png small.png -o out.png", "small.png"),
        ("learn in.png small.png -o out.npz", "small.png is 3x3"),
        ("learn -o out.png in.png", "named as a picture"),
        ("learn in.png --method unrolled -o out.foe", "cannot hold"),
    ],
)
def test_mistakes_are_explained_and_nothing_is_written(capsys, tmp_path, command, message):
    write_image("small.png", np.zeros((3, 3, 3)))
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out*"))
