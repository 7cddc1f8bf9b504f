"""Commands as processes of their own: stopped, killed, short of disk or short of an extra."""

import signal
import subprocess
import sys
import time
from urllib.request import ProxyHandler, build_opener

import pytest

from pyfoe.io import read_image


def start(*arguments, before="pass"):
    code = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"{before}; from pyfoe.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_render_leaves_whole_frames(capture, tmp_path, stop, status):
    process = start("render", capture, "--frames", 400, "-o", tmp_path / "tour.mp4")
    frames = tmp_path / "tour.mp4.frames"
    while process.poll() is None and not (frames / "0003.png").exists():
        time.sleep(0.01)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status and not (tmp_path / "tour.mp4").exists()
    assert {read_image(frame).shape for frame in frames.glob("*.png")} == {(48, 64, 3)}


@pytest.mark.parametrize("name", ["tour.mp4", "tour.gif"])
def test_a_full_disk_keeps_the_old_video_and_the_new_frames(succeeds, capture, tmp_path, name):
    video = tmp_path / name
    video.write_text("the old video")
    command = ("render", capture, "--frames", 30, "--size", "32x24", "-o", video)
    process = start(
        *command, before="import resource as r; r.setrlimit(r.RLIMIT_FSIZE, [3000] * 2)"
    )
    errors = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in errors
    assert f"pyfoe: error: {video}: cannot write here" in errors
    assert video.read_text() == "the old video" and not list(tmp_path.glob(".*"))
    assert "30 kept" in succeeds(*command)


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("aiohttp", "viewer", ["view"]),
        ("distributed", "cluster", ["render", "-o", "out", "--scheduler", "unused"]),
    ],
)
def test_a_missing_extra_is_named(fails, capture, tmp_path, monkeypatch, module, extra, arguments):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "pyfoe.viewer", raising=False)
    assert f'pip install ".[{extra}]"' in fails(*arguments, capture)


def test_view_serves_until_ctrl_c(capture):
    process = start("view", capture, "--port", 0, "--no-browser")
    try:
        url = next(word for word in process.stdout.readline().split() if word.startswith("http"))
        with build_opener(ProxyHandler({})).open(url) as response:
            assert b"<canvas" in response.read()
    finally:
        process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1] and process.returncode == 0
