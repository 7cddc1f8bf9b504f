"""Checks on where a command will write, made before it starts the work."""

import os
from collections.abc import Iterable
from pathlib import Path

from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse output files that cannot be written, or that are an input under any name or link."""
    read = {_identity(path): path for path in inputs if path is not None and Path(path).exists()}
    folders = set()
    for path in map(Path, outputs):
        if ".." in path.parts:  # it may lead through folders that do not exist yet
            path = path.resolve()
        folders.add(path.parent)
        if path.is_dir():
            raise InputError(f"{path} is a folder, and a file is to be written; change -o")
        if path.exists() and _identity(path) in read:
            raise InputError(
                f"writing {path} would overwrite the input {read[_identity(path)]}; change -o"
            )
    for folder in folders:
        _check_folder(folder)


def _identity(path: PathLike) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino


def _check_folder(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, and a folder is needed there; change -o")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"the folder {existing} is read-only; change -o")
