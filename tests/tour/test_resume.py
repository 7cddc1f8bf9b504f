import copy

import numpy as np
import pytest

from pyfoe import InputError, NovelViewSynthesizer
from pyfoe.io import read_image
from pyfoe.tour import render_path


@pytest.mark.parametrize("name", ["frames", "tour.webp", "cloud.ply"])
def test_an_interrupted_run_resumes_to_the_same_files(synthesizer, path, tmp_path, name):
    def contents(folder):
        return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}

    def interrupt(self, camera):
        if camera == path[3]:
            raise KeyboardInterrupt
        return optimize(self, camera)

    optimize = NovelViewSynthesizer.optimize
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(NovelViewSynthesizer, "optimize", interrupt)
        render_path(synthesizer, path, tmp_path / "broken" / name)
    assert not (tmp_path / "broken" / name).is_file()
    assert render_path(synthesizer, path, tmp_path / "broken" / name) == 2
    render_path(synthesizer, path, tmp_path / "whole" / name)
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


def test_only_missing_and_damaged_frames_are_rendered_again(synthesizer, path, tmp_path):
    render_path(synthesizer, path, tmp_path, depth=True)
    truncated = tmp_path / "0001.png"
    before = read_image(truncated)
    truncated.write_bytes(truncated.read_bytes()[:-200])
    (tmp_path / "0002.png").write_text("not a picture")
    (tmp_path / "depth/0004.npy").unlink()
    assert render_path(synthesizer, path, tmp_path, depth=True) == 3
    assert np.array_equal(read_image(truncated), before)
    one_thread = copy.copy(synthesizer).set_params(n_threads=1)
    assert render_path(one_thread, path, tmp_path, depth=True) == 0


def test_frames_of_other_cameras_settings_or_photos_are_not_kept(
    synthesizer, scene, path, tmp_path
):
    render_path(synthesizer, path[:2], tmp_path)
    assert render_path(synthesizer, [path[0], path[2]], tmp_path) == 1
    plain = copy.copy(synthesizer).set_params(prior_weight=0)
    assert render_path(plain, [path[0], path[2]], tmp_path) == 2
    assert render_path(plain.fit(scene[1:]), [path[0], path[2]], tmp_path) == 2


def test_frames_left_from_a_longer_path_are_kept_and_pointed_out(synthesizer, path, tmp_path):
    render_path(synthesizer, path[:3], tmp_path)
    with pytest.warns(UserWarning, match="0002.png and the frames after it"):
        render_path(synthesizer, path[:2], tmp_path)
    assert (tmp_path / "0002.png").exists()


def test_two_runs_cannot_mix_their_frames_into_one_video(synthesizer, path, tmp_path, monkeypatch):
    def start_another(self, cameras):
        monkeypatch.undo()
        with pytest.raises(InputError, match="another run is writing"):
            render_path(synthesizer, path[::-1], tmp_path / "tour.webp")
        refused.append(True)

    refused = []
    monkeypatch.setattr(NovelViewSynthesizer, "prepare", start_another)
    assert render_path(synthesizer, path, tmp_path / "tour.webp") == len(path)
    assert refused and [file.name for file in tmp_path.iterdir()] == ["tour.webp"]
