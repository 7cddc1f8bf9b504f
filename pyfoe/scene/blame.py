"""Saying where bad input came from."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyfoe.base.errors import InputError


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Start the message of any InputError in the block with a file, a line or the like."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
