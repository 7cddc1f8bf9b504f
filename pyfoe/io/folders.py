"""Folders that appear whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """A hidden folder beside `path`, which takes its name only if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{path} exists and is not an empty folder; choose a new one")
    partial = target.parent / f".{secrets.token_hex(8)}.partial"
    try:
        partial.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot make {path} ({error.strerror}); choose another place") from error
    try:
        yield partial
        if target.exists():  # it may be somebody's working directory, so it stays
            for child in partial.iterdir():
                child.rename(target / child.name)
        else:
            partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
