import numpy as np
import pytest

from pyfoe import FoEPrior, InputError
from pyfoe.prior import shipped

MODEL = "2 1\n0 0 1 1\n0 1 0 1\n0.5\n0.1 0.2 -0.7 0.4\n"  # values run down the columns


@pytest.mark.parametrize("text", [MODEL, "\ufeff" + MODEL.replace("\n", "\r\n")])
def test_offsets_and_scale_are_those_of_ceres(tmp_path, text):
    (tmp_path / "a.foe").write_bytes(text.encode())
    response = 0.1 * 10 + 0.2 * 30 - 0.7 * 20 + 0.4 * 90
    energy = FoEPrior.load(tmp_path / "a.foe").energy(np.array([[10, 20], [30, 90]], np.uint8))
    assert energy == pytest.approx(0.5 * np.log1p(response**2 / 2), rel=1e-6)


def test_round_trip(tmp_path):
    shipped(1).save(tmp_path / "a.FOE")
    loaded = FoEPrior.load(tmp_path / "a.FOE")
    np.testing.assert_array_equal(loaded.filters_, shipped(1).filters_)
    np.testing.assert_array_equal(loaded.alphas_, shipped(1).alphas_)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "nan 1",
        MODEL + "1",
        MODEL[:-4],
        MODEL.replace("0.5", "x"),
        MODEL.replace("0.5", "-1"),
        MODEL.replace("0 0 1 1", "0 0 1 2"),
        "99999999 99999999",
        MODEL.replace("0.4", "inf"),
    ],
)
def test_malformed_files_are_named(tmp_path, text):
    (tmp_path / "a.foe").write_text(text)
    with pytest.raises(InputError, match=r"a\.foe"):
        FoEPrior.load(tmp_path / "a.foe")


def test_priors_that_do_not_fit_are_not_written(tmp_path):
    for prior in (shipped(3), FoEPrior.from_arrays(np.ones((1, 2, 2)), [1], [1])):
        with pytest.raises(InputError, match="only grey"):
            prior.save(tmp_path / "a.foe")
    assert not list(tmp_path.iterdir())
