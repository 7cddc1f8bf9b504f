import os
import subprocess
import sys
import warnings

import pytest

from pyfoe import InputError
from pyfoe.cli import COMMANDS, demo, main
from pyfoe.cli.outputs import check_outputs


def test_help_lists_the_commands_without_loading_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "pyfoe", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in COMMANDS)
    assert "argparse" in done.stderr and "numpy" not in done.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"usage: pyfoe {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("bad \x1b[2J.png"), 1, "pyfoe: error: bad \\x1b[2J.png"),
        (OSError(28, "No space left", "out.png"), 1, "pyfoe: error: out.png: No space left"),
        (MemoryError(), 1, "not enough memory"),
        (KeyboardInterrupt(), 130, "pyfoe: interrupted"),
    ],
)
def test_problems_are_one_line_each(error, status, message, monkeypatch, capsys):
    def run(args):
        warnings.warn("careful", stacklevel=1)
        raise error

    monkeypatch.setattr(demo, "run", run)
    assert main(["demo"]) == status
    warning, *_, last = capsys.readouterr().err.splitlines()
    assert warning == "pyfoe: warning: careful" and message in last


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_protected_under_any_name(tmp_path, link):
    photo = tmp_path / "photo.png"
    photo.touch()
    link(photo, tmp_path / "other.png")
    check_outputs([tmp_path / "new" / "photo.png"], [photo, None])
    with pytest.raises(InputError, match="would overwrite the input"):
        check_outputs([tmp_path / "other.png"], [photo])


def test_an_input_is_protected_from_a_way_through_a_folder_yet_to_be_made(tmp_path):
    (tmp_path / "photo.png").touch()
    with pytest.raises(InputError, match="would overwrite the input"):
        check_outputs([tmp_path / "new" / ".." / "photo.png"], [tmp_path / "photo.png"])


def test_places_that_cannot_be_written_are_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a folder"):
        check_outputs([tmp_path])
    with pytest.raises(InputError, match="is a file"):
        check_outputs([tmp_path / "file" / "deeper" / "x.png"])
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root could write anywhere
    with pytest.raises(InputError, match="read-only"):
        check_outputs([tmp_path / "x.png"])
