"""Files that are never left half-written, and versioned archives of arrays that hold no pickle."""

import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pyfoe.base.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, which replaces `path` only if the block succeeds."""
    path = Path(path)
    partial = path.parent / f".{secrets.token_hex(8)}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is None:
            raise
        reason = f"cannot write here ({error.strerror}); choose another place"
        raise OSError(error.errno, reason, str(path)) from error


def save_archive(
    path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write an .npz file whose `header` entry is JSON that names its kind and format version."""
    text = json.dumps({"kind": kind, "version": version, **header}, default=np.generic.item)
    with atomic_write(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_archive(
    path: PathLike, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and arrays of an archive of this kind, of at most this format version."""
    damage = (ValueError, KeyError, TypeError, EOFError, MemoryError, RuntimeError, OSError)
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {name: np.asarray(archive[name]) for name in archive.files}
            header = json.loads(arrays.pop("header").tobytes())
            found_kind, found_version = header["kind"], int(header["version"])
        except (*damage, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path} is damaged or is not a saved pyfoe {kind}; save it again"
            ) from error
    if found_kind != kind:
        raise InputError(f"{path} holds a {found_kind}, not a {kind}; choose another file")
    if found_version > version:
        raise InputError(
            f"{path} has format version {found_version}, and this pyfoe reads up to {version}; "
            "upgrade pyfoe"
        )
    return header, arrays
