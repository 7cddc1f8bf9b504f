"""Errors and warnings as one line each, in place of a traceback."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pyfoe.base.errors import InputError, MissingExtraError

EXPECTED_ERRORS = (InputError, MissingExtraError, OSError, MemoryError)


def describe(error: BaseException) -> str:
    """What went wrong, in words for the user."""
    if isinstance(error, MemoryError):
        return "there is not enough memory for this; use smaller pictures (see --downscale)"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Inside the block, a warning shows its message without a line of source code."""

    def show(message: Warning | str, *_origin: object, **_more: object) -> None:
        print(f"pyfoe: warning: {printable(str(message))}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def printable(text: str) -> str:
    """Text from a file, with anything that a terminal would act on written as an escape."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
